"""Objectives that learn from a kernel's values."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
from torch import Tensor

from fewlabel._arrays import Floats, Ints
from fewlabel._errors import InputError
from fewlabel._neural import batch_losses, ordering
from fewlabel._neural.pretext import DeviceMatrix, PretextTask, to_measure
from fewlabel._neural.run_settings import RunSettings
from fewlabel._neural.similarities import DenseWalk, KnownPairs, Similarity, Walk
from fewlabel._neural.task import Batch
from fewlabel._neural.torch_state import on_device
from fewlabel._spectral.view_pairs import ViewMoments

# A kernel cut to a few eigenfunctions ripples below zero. One that is negative by design goes far past this.
_MOST_NEGATIVE_SHARE = 0.3


class KernelWalk(PretextTask):
    """Two steps from the same row, each to a row drawn in proportion to the kernel, are its two views."""

    def __init__(
        self,
        settings: RunSettings,
        data: DeviceMatrix,
        kernels: Sequence[Similarity],
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.data, self.rng, self.n_members = settings, data, rng, len(kernels)
        self.kernels = [_walkable(kernel) for kernel in kernels]
        self.trained, self.held_out = settings.split(self.kernels[0].rows, rng)
        self.tower = data.tower(settings, settings.outputs(self.n_members), settings.network)
        self.towers, self.model = [self.tower], self.tower

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        reached, index = np.unique(self.kernels[member].steps(rows, 2, self.rng).T, return_inverse=True)
        return self.data[reached], on_device(index.ravel(), self.data.tensor.device)

    def loss(self, batch: Batch) -> Tensor:
        reached, index = batch
        return self.pair_loss(batch_losses.barlow_twins, *self.tower(reached).index_select(0, index).chunk(2))

    def spectrum(self, shares: Floats) -> ordering.Ordering:
        return self.spectrum_of_views(self.kernels, self._moments, shares)

    def _moments(self, kernel: Walk, rows: Ints) -> ViewMoments:
        def of(batch: Ints) -> ViewMoments:
            reached, index = np.unique(kernel.steps(batch, 32, self.rng), return_inverse=True)
            return ViewMoments.of(self.encoded(self.tower, self.data[reached])[index.reshape(len(batch), -1)])

        return reduce(add, map(of, to_measure(rows)[0]))


class KernelFit(PretextTask):
    """k(x, z) ≈ Φ(x)·Φ(z) + b(x) + b(z), with b the last output.

    Centring removes b and nothing else, so Φ learns the centred kernel even where no row's mean is known.
    """

    def __init__(
        self,
        settings: RunSettings,
        data: DeviceMatrix,
        kernels: Sequence[Similarity],
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.data, self.rng, self.n_members = settings, data, rng, len(kernels)
        samples = [kernel.some_values(rng) / kernel.variance for kernel in kernels]
        self._means = [float(values.mean()) for values in samples]
        self._unit = max(float(values.std()) for values in samples) or 1.0
        if isinstance(known := kernels[0], KnownPairs):
            pairs = settings.split(np.flatnonzero(known.pairs[0] != known.pairs[1]), rng)
            self._kernels: list[Sequence[Similarity]] = [[known.subset(part)] for part in pairs]
            self.trained, self.held_out = (rng.permutation(part[0].rows) for part in self._kernels)
        else:
            self._kernels = [kernels, kernels]
            self.trained, self.held_out = settings.split(known.rows, rng)
        self.tower = data.tower(settings, settings.outputs(self.n_members) + 1, settings.network)
        self.towers, self.model = [self.tower], self.tower

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        kernel, device = self._kernels[held_out][member], self.data.tensor.device
        rows, values, known = kernel.block(rows, self.rng)
        values = (values - self._means[member] * kernel.variance) / (self._unit * kernel.variance)
        return self.data[rows], on_device(values, device), on_device(known, device)

    def loss(self, batch: Batch) -> Tensor:
        return self._error(self.tower(batch[0]), batch)

    def loss_and_shortfall(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if self.n_members == 1:
            return super().loss_and_shortfall(batch)
        # A kernel's own error includes what no encoder of this size could remove.
        outputs = self.tower(batch[0])
        return self._error(outputs, batch), -batch_losses.kernel_captured(
            outputs.detach()[:, :-1], *batch[1:]
        )

    def spectrum(self, shares: Floats) -> ordering.Ordering:
        rows = self.rng.permutation(np.union1d(self.trained, self.held_out))
        outputs = np.vstack([self.encoded(self.tower, self.data[batch]) for batch in to_measure(rows)[0]])
        outputs[:, -1] = 0
        # One kernel keeps its own scale; several are mixed at unit variance.
        unit = self._unit * (self._kernels[0][0].variance if self.n_members == 1 else 1)
        return ordering.of_factors(outputs, unit, self.settings.n_components)

    def _error(self, outputs: Tensor, batch: Batch) -> Tensor:
        _, values, known = batch
        offsets = outputs[:, -1:]
        return batch_losses.kernel_error(outputs[:, :-1], values - offsets - offsets.T, known)


def _walkable(kernel: Similarity) -> Walk:
    values = kernel.some_values(np.random.default_rng(0))
    sparse = isinstance(kernel, KnownPairs)
    if -values.clip(max=0).sum() > (0 if sparse else _MOST_NEGATIVE_SHARE) * np.abs(values).sum():
        raise InputError(
            f"objective='kernel_walk' takes the kernel's values as chances, but they go down to "
            f"{values.min():.3g}. Use objective='kernel', which allows negative values."
        )
    if not values.any():
        raise InputError("The kernel is 0 between different rows, so a walk cannot move. Use a wider one.")
    if isinstance(kernel, KnownPairs):
        return kernel.subset(np.flatnonzero(kernel.values > 0))
    return kernel if kernel.matrix is None else DenseWalk.of(kernel.matrix)
