"""What the objectives without labels share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.layout import Layout
from fewlabel._compute.machine import slices
from fewlabel._errors import InputError
from fewlabel._neural.ordering import Ordering, mixed, of_views
from fewlabel._neural.run_settings import LoopSettings, RunSettings
from fewlabel._neural.task import TrainingTask
from fewlabel._neural.torch_state import on_device, on_host
from fewlabel._neural.towers import Tower
from fewlabel._neural.view_sampler import ViewSampler
from fewlabel._spectral.view_pairs import ViewMoments
from fewlabel.augment import _Stage

_ROWS_TO_CHECK = 4096
_SAMPLE_ROWS, _SAMPLE_CELLS = 10_000, 2**23
_ROWS_TO_ORDER, _VIEWS_TO_ORDER = 20_000, 40_000


@dataclass(frozen=True)
class DeviceMatrix:
    """A matrix of rows, on the host and on the device."""

    matrix: Floats
    layout: Layout
    tensor: Tensor
    sample: Floats

    @classmethod
    def of(
        cls, matrix: Floats, layout: Layout, device: torch.device, rng: np.random.Generator
    ) -> "DeviceMatrix":
        size = min(len(matrix), _SAMPLE_ROWS, max(_SAMPLE_CELLS // matrix.shape[1], 1000))
        sample = matrix if size == len(matrix) else matrix[rng.choice(len(matrix), size, replace=False)]
        return cls(matrix, layout, on_device(matrix, device), sample)

    def __getitem__(self, rows: Ints) -> Tensor:
        return self.tensor.index_select(0, on_device(rows, self.tensor.device))

    def tower(self, settings: LoopSettings, outputs: int, network: Any, columns: Ints | None = None) -> Tower:
        columns = np.arange(self.matrix.shape[1]) if columns is None else columns
        tower = Tower(self.sample, self.layout.continuous, columns, outputs, settings.hidden, network)
        return tower.to(self.tensor.device)

    def samplers(self, settings: RunSettings, rng: np.random.Generator) -> list[ViewSampler]:
        stage = _Stage(self.sample, self.layout.source, self.layout.continuous)
        return [ViewSampler(augmentation, stage, rng) for augmentation in settings.augmentations()]


class PretextTask(TrainingTask):
    """One objective on one table. Its members are the priors or augmentations that it learns from."""

    settings: RunSettings
    held_out: Ints
    towers: list[Tower]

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


def to_measure(rows: Ints, tile_rows: int = 1024) -> tuple[list[Ints], int]:
    """Even batches of enough rows to order the outputs, and the number of views to draw of each row."""
    rows = rows[:_ROWS_TO_ORDER]
    views = int(np.clip(_VIEWS_TO_ORDER // len(rows), 4, 32))
    return np.array_split(rows, -(-len(rows) // tile_rows)), views
