"""Quantiles fitted to few rows lie too close together. Held-out rows say by how much."""

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._psd.row_losses import quantiles_of
from fewlabel._stored import fitted


@fitted("Widening")
class Widening:
    """Each level moves by its shift times the row's spread. The shifts ascend, so no two levels cross."""

    shifts: Floats
    least_spread: float  # added to each row's, which may be 0

    @classmethod
    def fit(cls, held_out: Floats, levels: Floats, targets: Floats, weights: Floats) -> "Widening":
        """`held_out` has the (outputs, rows) values from fits that did not see those rows."""
        quantiles = quantiles_of(held_out, levels)
        spreads = quantiles[-1] - quantiles[0]
        least = max(float(spreads.mean()), 1e-9)
        misses = (targets - quantiles) / (spreads + least)
        shifts = np.array([_next_row_quantile(*pair, weights) for pair in zip(misses, levels, strict=True)])
        middle = np.searchsorted(levels, 0.5)
        shifts[middle] = 0
        shifts[middle:] = np.maximum.accumulate(shifts[middle:])
        shifts[middle::-1] = np.minimum.accumulate(shifts[middle::-1])
        return cls(shifts, least)

    def __call__(self, quantiles: Floats) -> Floats:
        return quantiles + self.shifts[:, None] * (quantiles[-1] - quantiles[0] + self.least_spread)


def _next_row_quantile(values: Floats, level: float, weights: Floats) -> float:
    """A new value falls below the k-th of n with the chance k / (n + 1)."""
    order = np.argsort(values)
    weights = weights[order] / weights.mean()
    return float(np.interp(level * (len(values) + 1), np.cumsum(weights) + (1 - weights) / 2, values[order]))
