"""The objectives without labels: from views of a row, from a kernel's values, and from pairs."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.layout import Layout
from fewlabel._compute.machine import slices
from fewlabel._messages import InputError
from fewlabel._neural import batch_losses
from fewlabel._neural.loop import Batch, TrainingTask, on_device, on_host
from fewlabel._neural.networks import Ordering, mixed, of_factors, of_pairs, of_views
from fewlabel._neural.run_settings import TEMPERATURES, LoopSettings, RunSettings
from fewlabel._neural.similarities import DenseWalk, KnownPairs, Similarity, Walk
from fewlabel._neural.towers import Tower
from fewlabel._spectral.view_pairs import ViewMoments
from fewlabel.augment import Augmentation, _checked_views, _Stage
from fewlabel.priors._views import FixedViews, OwnViews

_BANK_DRAWS, _BANK_CELLS = 4096, 2**21
_USES_PER_DRAW = 8
_VIEWS_TO_AVERAGE = 32

_ROWS_TO_CHECK = 4096
_SAMPLE_ROWS, _SAMPLE_CELLS = 10_000, 2**23
_ROWS_TO_ORDER, _VIEWS_TO_ORDER = 20_000, 40_000

_RUNNING_MEAN_RATE = 0.9
_ROWS_AT_ONCE = 256

# A kernel cut to a few eigenfunctions ripples below zero. One that is negative by design goes far past this.
_MOST_NEGATIVE_SHARE = 0.3


Kernels = Sequence[Similarity]
_PAIR_LOSSES = {
    "spectral_contrastive": batch_losses.spectral_beside_constant,
    "barlow_twins": batch_losses.barlow_twins,
    "vicreg": batch_losses.vicreg,
}


class ViewSampler:
    """A built-in view is row · factor + shift, whatever the row, so a bank of draws can serve many batches.

    The bank is renewed as it wears, or the network would learn those draws and not their distribution.
    """

    def __init__(self, augmentation: Any, stage: _Stage, rng: Generator) -> None:
        self._augmentation, self._stage, self._rng = augmentation, stage, rng
        self._factors = self._shifts = torch.empty(0)
        self._uses_left = 0

    def __call__(self, rows: Tensor, *, fresh: bool = False) -> Tensor:
        """A view of each row. Measurements want `fresh` draws, which are independent of all others."""
        if not isinstance(self._augmentation, Augmentation):
            return on_device(_checked_views(self._augmentation, on_host(rows), self._rng), rows.device)
        count = len(rows)
        if fresh:
            factors, shifts = self._draw(count, rows.device)
            return torch.addcmul(shifts, rows, factors)
        if self._uses_left < count or len(self._factors) < count:
            size = max(2 * count, min(_BANK_DRAWS, _BANK_CELLS // rows.shape[1]))
            self._factors, self._shifts = self._draw(size, rows.device)
            self._uses_left = size * _USES_PER_DRAW
        self._uses_left -= count
        start = int(self._rng.integers(len(self._factors) - count + 1))
        return torch.addcmul(self._shifts[start : start + count], rows, self._factors[start : start + count])

    def frozen(self) -> FixedViews | OwnViews:
        """Views that are a function of the row alone, for `transform` to average over."""
        if isinstance(self._augmentation, Augmentation):
            return FixedViews(*self._augmentation._draw(_VIEWS_TO_AVERAGE, self._stage, self._rng))
        return OwnViews(self._augmentation)

    def _draw(self, count: int, device: torch.device) -> list[Tensor]:
        return [on_device(part, device) for part in self._augmentation._draw(count, self._stage, self._rng)]


@dataclass(frozen=True)
class DeviceMatrix:
    """A matrix of rows, on the host and on the device."""

    matrix: Floats
    layout: Layout
    tensor: Tensor
    sample: Floats

    @classmethod
    def of(cls, matrix: Floats, layout: Layout, device: torch.device, rng: Generator) -> "DeviceMatrix":
        size = min(len(matrix), _SAMPLE_ROWS, max(_SAMPLE_CELLS // matrix.shape[1], 1000))
        sample = matrix if size == len(matrix) else matrix[rng.choice(len(matrix), size, replace=False)]
        return cls(matrix, layout, on_device(matrix, device), sample)

    def __getitem__(self, rows: Ints) -> Tensor:
        return self.tensor.index_select(0, on_device(rows, self.tensor.device))

    def tower(self, settings: LoopSettings, outputs: int, network: Any, columns: Ints | None = None) -> Tower:
        columns = np.arange(self.matrix.shape[1]) if columns is None else columns
        tower = Tower(self.sample, self.layout.continuous, columns, outputs, settings.hidden, network)
        return tower.to(self.tensor.device)


class PretextTask(TrainingTask):
    """One objective on one table. Its members are the priors or augmentations that it learns from."""

    settings: RunSettings
    held_out: Ints
    towers: list[Tower]

    def __init__(
        self, settings: RunSettings, inputs: Sequence[DeviceMatrix], kernels: Kernels, rng: Generator
    ) -> None:
        """`inputs` holds X, and the paired table if there is one."""
        self.settings, self.data, self.inputs, self.rng = settings, inputs[0], inputs, rng
        from_views = not kernels and len(inputs) == 1 and settings.column_sets is None
        stage = _Stage(self.data.sample, self.data.layout.source, self.data.layout.continuous)
        self.samplers = [ViewSampler(a, stage, rng) for a in settings.augmentations()] if from_views else []
        self.n_members = len(kernels or self.samplers) or 1
        self._prepare(kernels)

    def _prepare(self, kernels: Kernels) -> None:
        """Split the rows, and build the towers."""
        self.trained, self.held_out = self.settings.split(np.arange(len(self.data.matrix)), self.rng)
        self._build_tower()

    def _build_tower(self, more_outputs: int = 0) -> None:
        outputs = self.settings.outputs(self.n_members) + more_outputs
        self.model = self.tower = self.data.tower(self.settings, outputs, self.settings.network)
        self.towers = [self.tower]

    @abstractmethod
    def spectrum(self, shares: Floats) -> Ordering:
        """Orders the trained outputs, with the members mixed by these shares."""

    def held_out_check(self) -> Callable[[], float]:
        rows, size = self.held_out, min(self.settings.batch_size, len(self.held_out))
        # Few rows are seen under several draws.
        parts = np.resize(rows, (min(max(_ROWS_TO_CHECK // size, 1), 4 * len(rows) // size), size))
        drawn = [
            [self.draw(member, part, held_out=True) for part in parts] for member in range(self.n_members)
        ]

        def check() -> float:
            each = [torch.stack([self.loss_and_shortfall(batch)[1] for batch in part]) for part in drawn]
            return float(torch.stack(each).mean(dim=1).max())

        return check

    def pair_loss(self, built_in: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
        """The user's objective, if there is one."""
        if self.settings.own_loss is None:
            return built_in(a, b)
        loss = self.settings.own_loss(a, b)
        if not isinstance(loss, Tensor) or loss.numel() != 1 or (a.requires_grad and not loss.requires_grad):
            shape = tuple(np.shape(loss))
            raise InputError(
                "objective(a, b) must return one number, as a tensor computed from a and b by PyTorch, "
                f"but returned {f'shape {shape}' if shape else 'one without a gradient'}."
            )
        return loss.reshape(()).to(a.dtype)

    def averaged(self) -> list[ViewSampler]:
        """The views over which the outputs are averaged to give the eigenfunctions of rows."""
        return []

    def spectrum_of_views(
        self, members: Sequence[Any], moments: Callable[[Any, Ints], ViewMoments], shares: Floats
    ) -> Ordering:
        trained, held_out = (
            mixed([moments(member, rows) for member in members], shares)
            for rows in (self.trained, self.held_out)
        )
        return of_views(trained, held_out, self.settings.n_components)

    def encoded(self, tower: Tower, rows: Tensor) -> Floats:
        tiles = slices(len(rows), 4 * self.settings.batch_size)
        return np.vstack([on_host(tower(rows[tile])) for tile in tiles]).astype(np.float64)


def _to_measure(rows: Ints, tile_rows: int = 1024) -> tuple[list[Ints], int]:
    """Even batches of enough rows to order the outputs, and the number of views to draw of each row."""
    rows = rows[:_ROWS_TO_ORDER]
    views = int(np.clip(_VIEWS_TO_ORDER // len(rows), 4, 32))
    return np.array_split(rows, -(-len(rows) // tile_rows)), views


# Objectives that train one network on views of a row.


class FromViews(PretextTask):
    """A batch starts with two views of each row, one block above the other."""

    def loss(self, batch: Batch) -> Tensor:
        return self.pair_loss(_PAIR_LOSSES[self.settings.objective], *self._pair(batch))

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        return (self.samplers[member](self.data[np.tile(rows, 2)], fresh=held_out),)

    def spectrum(self, shares: Floats) -> Ordering:
        return self.spectrum_of_views(self.samplers, self._moments, shares)

    def averaged(self) -> list[ViewSampler]:
        return self.samplers if self.settings.average_views else []

    @property
    def _temperature(self) -> float:
        return float(self.settings.temperature or TEMPERATURES[self.settings.objective])

    def _pair(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.tower(batch[0]).chunk(2)

    def _moments(self, sampler: ViewSampler, rows: Ints) -> ViewMoments:
        batches, count = _to_measure(rows, _ROWS_AT_ONCE)

        def of(batch: Ints) -> ViewMoments:
            outputs = self.encoded(self.tower, sampler(self.data[batch.repeat(count)], fresh=True))
            return ViewMoments.of(outputs.reshape(len(batch), count, -1))

        return reduce(add, map(of, batches))


class Scarf(FromViews):
    """The first view is the row itself."""

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        clean = self.data[rows]
        return (torch.cat([clean, self.samplers[member](clean, fresh=held_out)]),)

    def loss(self, batch: Batch) -> Tensor:
        return batch_losses.info_nce(*self._pair(batch), self._temperature)


class GlobalContrastive(FromViews):
    def _prepare(self, kernels: Kernels) -> None:
        super()._prepare(kernels)
        self._log_means = self.data.tensor.new_full((self.n_members, len(self.data.matrix)), torch.nan)

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        place = None if held_out else (member, on_device(rows, self._log_means.device))
        return (*super().draw(member, rows, held_out=held_out), place)

    def loss(self, batch: Batch) -> Tensor:
        (a, b), place = self._pair(batch), batch[1]
        before = a.new_full((len(a),), torch.nan) if place is None else self._log_means[place]
        loss, after = batch_losses.global_contrastive(a, b, self._temperature, before, _RUNNING_MEAN_RATE)
        if place is not None:
            self._log_means[place] = after
        return loss


class Reconstruction(FromViews):
    """The decoder is linear, so that what the outputs know of a column, a linear probe can read."""

    def _prepare(self, kernels: Kernels) -> None:
        super()._prepare(kernels)
        shape = self.tower.head.out_features, self.data.matrix.shape[1]
        self._decoder = nn.Linear(*shape, dtype=torch.float32).to(self.data.tensor.device)
        self.model = nn.ModuleList([self.tower, self._decoder])

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        clean = self.data[rows]
        views = self.samplers[member](clean, fresh=held_out)
        return views, self.tower.embedding.values(clean), views != clean

    def loss(self, batch: Batch) -> Tensor:
        views, targets, hidden = batch
        return batch_losses.reconstruction(self._decoder(self.tower(views)), targets, hidden)


# Objectives that learn from a kernel's values.


class KernelWalk(PretextTask):
    """Two steps from the same row, each to a row drawn in proportion to the kernel, are its two views."""

    def _prepare(self, kernels: Kernels) -> None:
        self.kernels = [_walkable(kernel) for kernel in kernels]
        self.trained, self.held_out = self.settings.split(self.kernels[0].rows, self.rng)
        self._build_tower()

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        reached, index = np.unique(self.kernels[member].steps(rows, 2, self.rng).T, return_inverse=True)
        return self.data[reached], on_device(index.ravel(), self.data.tensor.device)

    def loss(self, batch: Batch) -> Tensor:
        reached, index = batch
        return self.pair_loss(batch_losses.barlow_twins, *self.tower(reached).index_select(0, index).chunk(2))

    def spectrum(self, shares: Floats) -> Ordering:
        return self.spectrum_of_views(self.kernels, self._moments, shares)

    def _moments(self, kernel: Walk, rows: Ints) -> ViewMoments:
        def of(batch: Ints) -> ViewMoments:
            reached, index = np.unique(kernel.steps(batch, 32, self.rng), return_inverse=True)
            return ViewMoments.of(self.encoded(self.tower, self.data[reached])[index.reshape(len(batch), -1)])

        return reduce(add, map(of, _to_measure(rows)[0]))


class KernelFit(PretextTask):
    """k(x, z) ≈ Φ(x)·Φ(z) + b(x) + b(z), with b the last output.

    Centring removes b and nothing else, so Φ learns the centred kernel even where no row's mean is known.
    """

    def _prepare(self, kernels: Kernels) -> None:
        settings, rng = self.settings, self.rng
        samples = [kernel.some_values(rng) / kernel.variance for kernel in kernels]
        self._means = [float(values.mean()) for values in samples]
        self._unit = max(float(values.std()) for values in samples) or 1.0
        if isinstance(known := kernels[0], KnownPairs):
            pairs = settings.split(np.flatnonzero(known.pairs[0] != known.pairs[1]), rng)
            self._kernels: list[Kernels] = [[known.subset(part)] for part in pairs]
            self.trained, self.held_out = (rng.permutation(part[0].rows) for part in self._kernels)
        else:
            self._kernels = [kernels, kernels]
            self.trained, self.held_out = settings.split(known.rows, rng)
        self._build_tower(1)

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
        captured = batch_losses.kernel_captured(outputs.detach()[:, :-1], *batch[1:])
        return self._error(outputs, batch), -captured

    def spectrum(self, shares: Floats) -> Ordering:
        rows = self.rng.permutation(np.union1d(self.trained, self.held_out))
        outputs = np.vstack([self.encoded(self.tower, self.data[batch]) for batch in _to_measure(rows)[0]])
        outputs[:, -1] = 0
        # One kernel keeps its own scale; several are mixed at unit variance.
        unit = self._unit * (self._kernels[0][0].variance if self.n_members == 1 else 1)
        return of_factors(outputs, unit, self.settings.n_components)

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


# Spectral CLIP: two towers, one for each half of a pair.


class SpectralClip(PretextTask):
    """The second half is a row of the paired table, other columns of the same row, or a view of it."""

    def _prepare(self, kernels: Kernels) -> None:
        settings, data, self.inputs = self.settings, self.data, (self.data, self.inputs[-1])
        self.trained, self.held_out = settings.split(np.arange(len(data.matrix)), self.rng)
        networks = settings.network if isinstance(settings.network, list | tuple) else [settings.network] * 2
        if len(networks) != 2:
            raise InputError(f"network must be one module or a pair, one per tower; got {len(networks)}.")
        halves = zip(self.inputs, networks, _column_sets(settings, data), strict=True)
        outputs = settings.outputs(self.n_members)
        self.towers = [half.tower(settings, outputs, network, columns) for half, network, columns in halves]
        self.model = nn.ModuleList(self.towers)
        self._columns = [on_device(tower.columns, data.tensor.device) for tower in self.towers]

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        first, second = (data[rows] for data in self.inputs)
        if self.settings.column_sets is not None:
            return first[:, self._columns[0]], second[:, self._columns[1]]
        return first, self.samplers[member](second, fresh=held_out) if self.samplers else second

    def loss(self, batch: Batch) -> Tensor:
        outputs = (tower(half) for tower, half in zip(self.towers, batch, strict=True))
        return self.pair_loss(batch_losses.spectral_beside_constant, *outputs)

    def spectrum(self, shares: Floats) -> Ordering:
        trained, held_out = (self._covariance(rows, shares) for rows in (self.trained, self.held_out))
        return of_pairs(trained, held_out, self.settings.n_components)

    def _covariance(self, rows: Ints, shares: Floats) -> Floats:
        """Of the two towers' outputs, side by side."""
        batches, n_views = _to_measure(rows)

        def outputs(member: int, batch: Ints) -> Floats:
            halves = zip(self.towers, self.draw(member, batch, held_out=True), strict=True)
            return np.hstack([self.encoded(tower, half) for tower, half in halves])

        batches *= n_views if self.samplers else 1
        joint = np.vstack([outputs(member, batch) for member in range(self.n_members) for batch in batches])
        return np.cov(joint.T, aweights=shares.repeat(len(joint) // self.n_members), bias=True)


def _column_sets(settings: RunSettings, data: DeviceMatrix) -> list[Ints | None]:
    if settings.column_sets is None:
        return [None, None]
    first, second = (data.layout.select(list(columns)) for columns in settings.column_sets)
    if len(shared := np.intersect1d(first, second)):
        raise InputError(
            f"Column {data.layout.names[data.layout.source[shared[0]]]!r} is in both column_sets, so the "
            "towers would only learn to copy it. Keep it in one."
        )
    return [first, second]


TASKS: dict[str, type[PretextTask]] = dict.fromkeys(_PAIR_LOSSES, FromViews) | {
    "scarf": Scarf,
    "global_contrastive": GlobalContrastive,
    "reconstruction": Reconstruction,
    "kernel_walk": KernelWalk,
    "kernel": KernelFit,
    "spectral_clip": SpectralClip,
}
