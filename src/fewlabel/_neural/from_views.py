"""Objectives that train one network on views of a row."""

from functools import reduce
from operator import add

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel._arrays import Floats, Ints
from fewlabel._neural import batch_losses, ordering
from fewlabel._neural.pretext import DeviceMatrix, PretextTask, to_measure
from fewlabel._neural.run_settings import TEMPERATURES, RunSettings
from fewlabel._neural.task import Batch
from fewlabel._neural.torch_state import on_device
from fewlabel._neural.view_sampler import ViewSampler
from fewlabel._spectral.view_pairs import ViewMoments

_RUNNING_MEAN_RATE = 0.9
_ROWS_AT_ONCE = 256


class FromViews(PretextTask):
    """A batch starts with two views of each row, one block above the other."""

    def __init__(self, settings: RunSettings, data: DeviceMatrix, rng: np.random.Generator) -> None:
        self.settings, self.data, self.samplers = settings, data, data.samplers(settings, rng)
        self.n_members = len(self.samplers)
        self.trained, self.held_out = settings.split(np.arange(len(data.matrix)), rng)
        self.tower = data.tower(settings, settings.outputs(self.n_members), settings.network)
        self.towers, self.model = [self.tower], self.tower

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        return (self.samplers[member](self.data[np.tile(rows, 2)], fresh=held_out),)

    def spectrum(self, shares: Floats) -> ordering.Ordering:
        return self.spectrum_of_views(self.samplers, self._moments, shares)

    def averaged(self) -> list[ViewSampler]:
        return self.samplers if self.settings.average_views else []

    @property
    def _temperature(self) -> float:
        return float(self.settings.temperature or TEMPERATURES[self.settings.objective])

    def _pair(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.tower(batch[0]).chunk(2)

    def _moments(self, sampler: ViewSampler, rows: Ints) -> ViewMoments:
        batches, count = to_measure(rows, _ROWS_AT_ONCE)

        def of(batch: Ints) -> ViewMoments:
            outputs = self.encoded(self.tower, sampler(self.data[batch.repeat(count)], fresh=True))
            return ViewMoments.of(outputs.reshape(len(batch), count, -1))

        return reduce(add, map(of, batches))


class SpectralContrastive(FromViews):
    def loss(self, batch: Batch) -> Tensor:
        return batch_losses.spectral(*batch_losses.with_constant(self.tower(batch[0])).chunk(2))


class BarlowTwins(FromViews):
    def loss(self, batch: Batch) -> Tensor:
        return self.pair_loss(batch_losses.barlow_twins, *self._pair(batch))


class Vicreg(FromViews):
    def loss(self, batch: Batch) -> Tensor:
        return batch_losses.vicreg(*self._pair(batch))


class Scarf(FromViews):
    """The first view is the row itself."""

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        clean = self.data[rows]
        return (torch.cat([clean, self.samplers[member](clean, fresh=held_out)]),)

    def loss(self, batch: Batch) -> Tensor:
        return batch_losses.info_nce(*self._pair(batch), self._temperature)


class GlobalContrastive(FromViews):
    def __init__(self, settings: RunSettings, data: DeviceMatrix, rng: np.random.Generator) -> None:
        super().__init__(settings, data, rng)
        self._log_means = data.tensor.new_full((self.n_members, len(data.matrix)), torch.nan)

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

    def __init__(self, settings: RunSettings, data: DeviceMatrix, rng: np.random.Generator) -> None:
        super().__init__(settings, data, rng)
        shape = self.tower.head.out_features, data.matrix.shape[1]
        self._decoder = nn.Linear(*shape, dtype=torch.float32).to(data.tensor.device)
        self.model = nn.ModuleList([self.tower, self._decoder])

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        clean = self.data[rows]
        views = self.samplers[member](clean, fresh=held_out)
        return views, self.tower.embedding.values(clean), views != clean

    def loss(self, batch: Batch) -> Tensor:
        views, targets, hidden = batch
        return batch_losses.reconstruction(self._decoder(self.tower(views)), targets, hidden)
