"""Text that two conventions read differently: 1.234 and 01/02/2024."""

from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Bools, Floats
from fewlabel._columns.cells import Cells, quoted
from fewlabel._errors import InputError


@dataclass(frozen=True)
class Readings:
    """Each distinct cell under a column's convention and under the other one; NaN where it makes no sense."""

    own: Floats
    other: Floats

    def swapped(self) -> "Readings":
        return Readings(self.other, self.own)

    @property
    def values(self) -> Floats:
        """A cell that makes sense in only one way is read that way, whatever its column's convention."""
        return np.where(np.isnan(self.own), self.other, self.own)

    @property
    def ambiguous(self) -> Bools:
        return (self.own < self.other) | (self.own > self.other)

    @property
    def contrary(self) -> Bools:
        return np.isnan(self.own) & ~np.isnan(self.other)

    @property
    def support(self) -> int:
        """By how many distinct cells the column's convention beats the other."""
        return int(self.swapped().contrary.sum() - self.contrary.sum())

    def fit_a_column(self, cells: Cells) -> bool:
        """Whether the unreadable cells are strays in a column of this kind, and not its real content."""
        readable = ~np.isnan(self.values)
        stray_rows = cells.counts[~readable].sum()
        few_rows = stray_rows <= max(0.1 * cells.counts.sum(), 1 if readable.sum() >= 3 else 0)
        few_words = readable.sum() >= 8 and (~readable).sum() <= max(3, 0.1 * readable.sum())
        return bool(few_rows or few_words)

    def per_row(self, cells: Cells, name: str, expected: str) -> Floats:
        """The column's values. Refuses one that is written unlike the column that the model was fitted on."""
        values = self.values
        unreadable = np.isnan(values)
        if self.support < 0 and self.ambiguous.any():
            raise InputError(
                f"Column {name!r} held {expected} in fitting, but now has "
                f"{quoted(cells.texts(self.contrary))}, so {quoted(cells.texts(self.ambiguous))} would be "
                "misread. Write the column as it was then."
            )
        mostly_unreadable = 2 * cells.counts[unreadable].sum() > cells.counts.sum()
        if unreadable.sum() >= 5 and mostly_unreadable and not self.fit_a_column(cells):
            raise InputError(
                f"Column {name!r} held {expected} in fitting, but now has {quoted(cells.texts(unreadable))}. "
                "Check that it is the same column, and write it as it was then."
            )
        return cells.spread(values, np.nan)
