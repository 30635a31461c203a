"""Have new rows moved away from those that the model was fitted on, and in which columns?"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.layout import Layout
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

COMPARED_ROWS = 2000  # of each table: enough to measure any shift that matters

_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
_LEAST_SHIFT, _SURE_SHIFT = 0.2, 0.05  # as measured; and after taking off what chance can explain
_FALSE_ALARMS = 0.01
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Shift:
    column: str
    size: float  # the largest gap between the two distribution functions: a share of the rows
    direction: str  # "higher", "lower", or "" where the column is no single quantity


@fitted("ColumnProfile")
class ColumnProfile:
    """The share of the training rows that lie above each of a few cuts in every column."""

    cuts: Floats  # (cuts, matrix columns)
    shares: Floats  # per mark
    n_rows: int

    @classmethod
    def fit(cls, table: Rows, layout: Layout, rng: np.random.Generator) -> "ColumnProfile | None":
        if not layout.names or len(table) < _FEWEST_ROWS:
            return None
        matrix = table.matrix[np.sort(rng.permutation(len(table))[:COMPARED_ROWS])]
        ordered = np.sort(matrix.T)  # far quicker than the search for several quantiles
        # The mean separates the two values of a flag, however rare one of them is.
        cuts = np.vstack([np.quantile(ordered, _LEVELS, axis=1), matrix.mean(axis=0)])
        cuts += 1e-4 * matrix.std(axis=0)  # Rounding must not lift a value over a cut that equals it.
        return cls(cuts, _marks(matrix, cuts, layout).mean(axis=0), len(matrix))

    def marks(self, rows: Rows, layout: Layout) -> Bools:
        """Rows × marks. Their sums over any batches are all that `shifts` needs."""
        return _marks(rows.matrix, self.cuts, layout)

    def shifts(self, sums: Ints, n_rows: int, layout: Layout) -> list[Shift]:
        """Those too large for chance and large enough to matter, the largest first."""
        if n_rows < _FEWEST_ROWS:
            return []
        gaps = sums / n_rows - self.shares
        pooled = (sums + self.n_rows * self.shares) / (n_rows + self.n_rows)
        # Shares near 0 or 1 have longer tails than the normal, hence the floor.
        deviations = np.sqrt((pooled * (1 - pooled)).clip(min=0.15) * (1 / n_rows + 1 / self.n_rows))
        chance = norm.isf(_FALSE_ALARMS / (2 * len(gaps))) * deviations
        sizes = np.abs(gaps) * (np.abs(gaps) >= np.maximum(_LEAST_SHIFT, chance + _SURE_SHIFT))
        owners = np.r_[np.tile(layout.source, len(self.cuts)), np.arange(len(layout.names))]
        found = []
        for column in np.unique(owners[sizes > 0]).tolist():
            own = np.flatnonzero(owners == column)
            found.append(
                Shift(layout.names[column], float(sizes[own].max()), self._way(gaps, layout, column))
            )
        return sorted(found, key=lambda shift: -shift.size)

    def _way(self, gaps: Floats, layout: Layout, column: int) -> str:
        quantities = np.flatnonzero((layout.source == column) & layout.continuous)
        if len(quantities) != 1:
            return ""
        own = gaps[: self.cuts.size].reshape(self.cuts.shape)[:, quantities[0]]
        up, down = own.max() >= _LEAST_SHIFT, own.min() <= -_LEAST_SHIFT
        return "" if up == down else "higher" if up else "lower"


def _marks(matrix: Floats, cuts: Floats, layout: Layout) -> Bools:
    """Above each cut; and for each source column, whether its code is all zeros, as a new category's is."""
    above = (matrix[:, None] > cuts).reshape(len(matrix), cuts.size)
    starts = np.searchsorted(layout.source, np.arange(len(layout.names)))
    coded = np.logical_or.reduceat((matrix != 0) | layout.continuous, starts, axis=1)
    return np.hstack([above, coded])
