"""Spectral CLIP: two towers, one for each half of a pair."""

import numpy as np
from torch import Tensor, nn

from fewlabel._arrays import Floats, Ints
from fewlabel._errors import InputError
from fewlabel._neural import batch_losses, ordering
from fewlabel._neural.pretext import DeviceMatrix, PretextTask, to_measure
from fewlabel._neural.run_settings import RunSettings
from fewlabel._neural.task import Batch
from fewlabel._neural.torch_state import on_device


class SpectralClip(PretextTask):
    """The second half is a row of the paired table, other columns of the same row, or a view of it."""

    def __init__(
        self, settings: RunSettings, data: DeviceMatrix, paired: DeviceMatrix | None, rng: np.random.Generator
    ) -> None:
        self.settings, self.inputs = settings, (data, paired or data)
        self.samplers = (
            data.samplers(settings, rng) if paired is None and settings.column_sets is None else []
        )
        self.n_members = len(self.samplers) or 1
        self.trained, self.held_out = settings.split(np.arange(len(data.matrix)), rng)
        networks = settings.network if isinstance(settings.network, list | tuple) else [settings.network] * 2
        if len(networks) != 2:
            raise InputError(f"network must be one module or a pair, one per tower; got {len(networks)}.")
        self.towers = [
            half.tower(settings, settings.outputs(self.n_members), network, columns)
            for half, network, columns in zip(
                self.inputs, networks, _column_sets(settings, data), strict=True
            )
        ]
        self.model = nn.ModuleList(self.towers)
        self._columns = [on_device(tower.columns, data.tensor.device) for tower in self.towers]

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        first, second = (data[rows] for data in self.inputs)
        if self.settings.column_sets is not None:
            return first[:, self._columns[0]], second[:, self._columns[1]]
        return first, self.samplers[member](second, fresh=held_out) if self.samplers else second

    def loss(self, batch: Batch) -> Tensor:
        halves = zip(self.towers, batch, strict=True)
        return self.pair_loss(_spectral, *(tower(half) for tower, half in halves))

    def spectrum(self, shares: Floats) -> ordering.Ordering:
        trained, held_out = (self._covariance(rows, shares) for rows in (self.trained, self.held_out))
        return ordering.of_pairs(trained, held_out, self.settings.n_components)

    def _covariance(self, rows: Ints, shares: Floats) -> Floats:
        """Of the two towers' outputs, side by side."""
        batches, n_views = to_measure(rows)

        def outputs(member: int, batch: Ints) -> Floats:
            halves = zip(self.towers, self.draw(member, batch, held_out=True), strict=True)
            return np.hstack([self.encoded(tower, half) for tower, half in halves])

        batches *= n_views if self.samplers else 1
        joint = np.vstack([outputs(member, batch) for member in range(self.n_members) for batch in batches])
        return np.cov(joint.T, aweights=shares.repeat(len(joint) // self.n_members), bias=True)


def _spectral(a: Tensor, b: Tensor) -> Tensor:
    return batch_losses.spectral(batch_losses.with_constant(a), batch_losses.with_constant(b))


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
