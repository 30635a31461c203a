"""A table that several estimators are fitted on, and that is encoded only once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fewlabel._arrays import Bools
from fewlabel._learn.model.row_reader import RowReader
from fewlabel._spectral.rows import Rows


@dataclass(eq=False)
class SharedTable:
    """Stands for X in the fits of estimators that differ in nothing but their labels, task and links."""

    X: Any
    labeled: Bools  # targets × rows
    _encoded: tuple[RowReader, Rows] | None = None

    def encoded(self, encode: Callable[[Any, Bools], tuple[RowReader, Rows]]) -> tuple[RowReader, Rows]:
        if self._encoded is None:
            self._encoded = encode(self.X, self.labeled)
        return self._encoded
