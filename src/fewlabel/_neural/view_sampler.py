"""Views of whole batches, made on the device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel._neural.torch_state import on_device, on_host
from fewlabel.augment import Augmentation, _checked_views, _Stage
from fewlabel.priors._views import FixedViews, OwnViews

_BANK_DRAWS, _BANK_CELLS = 4096, 2**21
_USES_PER_DRAW = 8
_VIEWS_TO_AVERAGE = 32


class ViewSampler:
    """A built-in view is row · factor + shift, whatever the row, so a bank of draws can serve many batches.

    The bank is renewed as it wears, or the network would learn those draws and not their distribution.
    """

    def __init__(self, augmentation: Any, stage: _Stage, rng: np.random.Generator) -> None:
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
