"""What the training loop needs to know about the thing that it trains."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from fewlabel._arrays import Ints
from fewlabel._neural.run_settings import LoopSettings

Batch = tuple[Any, ...]


class TrainingTask(ABC):
    settings: LoopSettings
    n_members: int = 1  # priors or augmentations, of which the worst served counts
    trained: Ints  # rows
    model: nn.Module  # all that has parameters

    @abstractmethod
    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch: ...

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    @abstractmethod
    def held_out_check(self) -> Callable[[], float]:
        """Measures the held-out loss, on the same draws each time."""

    def loss_and_shortfall(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The shortfall says how badly the member is served. Minimax lowers the largest."""
        loss = self.loss(batch)
        return loss, loss.detach()
