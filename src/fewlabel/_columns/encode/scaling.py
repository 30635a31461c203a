"""Z-scores for many columns at once."""

from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Floats, Ints

MAX_Z = 1e6  # keeps squared distances finite in float32
_OUTLIER_DISTANCE = 10  # in ranges of the other values
_SCREENED_ROWS = 1024


@dataclass(frozen=True)
class ColumnStatistics:
    """Statistics per column. Those of a column without a finite value are NaN."""

    low: Floats
    high: Floats
    mean: Floats
    scale: Floats  # the standard deviation, or 0 for a constant
    gaps: Ints  # infinities included
    infinities: Ints
    outliers: dict[int, Floats]  # by column, the values kept out of `mean` and `scale`


def measure(block: Floats) -> ColumnStatistics:
    """Describe the columns of a (rows, columns) float64 block, which is overwritten."""
    n_rows, n_columns = block.shape
    low, high = block.min(axis=0), block.max(axis=0)
    gaps = infinities = np.zeros(n_columns, dtype=int)
    is_gap = None
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        is_gap = ~np.isfinite(block)
        gaps, infinities = is_gap.sum(axis=0), np.isinf(block).sum(axis=0)
        block[is_gap] = np.nan
        low, high = np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)

    outliers, floor, ceiling = {}, low.copy(), high.copy()
    for j in _may_have_outliers(block, low, high):
        floor[j], ceiling[j], outside = _ordinary_range(block[:, j])
        if len(outside):
            outliers[int(j)] = outside
            np.clip(block[:, j], floor[j], ceiling[j], out=block[:, j])

    # Moments of values moved into [-1, 1] neither overflow nor lose digits to an offset.
    middle, radius = floor / 2 + ceiling / 2, ceiling / 2 - floor / 2
    varies = radius > np.maximum(np.abs(middle) * np.finfo(float).eps, 1e-300)
    block -= middle
    block *= 1 / np.where(varies, radius, np.inf)
    if is_gap is not None:
        block[is_gap] = 0
    count = np.maximum(n_rows - gaps, 1)
    mean = block.sum(axis=0) / count
    variance = np.maximum(np.einsum("ij,ij->j", block, block) / count - mean**2, 0)
    return ColumnStatistics(
        low, high, middle + radius * mean, radius * np.sqrt(variance), gaps, infinities, outliers
    )


def z_scores(block: Floats, mean: Floats | float, scale: Floats | float) -> Floats:
    """Standardise a float64 block in place; gaps and infinities become 0."""
    is_gap = ~np.isfinite(block)
    with np.errstate(over="ignore"):
        block -= mean
        block /= scale
    if is_gap.any():
        block[is_gap] = 0
    return np.clip(block, -MAX_Z, MAX_Z, out=block)


def flagged_share(gaps: int, n_rows: int) -> float:
    """The share of gaps if they are common enough to get a flag of their own, else 0."""
    return gaps / n_rows if gaps >= max(3, 0.01 * n_rows) else 0.0


def _may_have_outliers(block: Floats, low: Floats, high: Floats) -> Ints:
    """A cheap screen for outliers: a sample leaves much of the range empty, and has over two values."""
    sample = np.vstack([low, high, block[:: -(-len(block) // _SCREENED_ROWS)]]).T / 2
    steps = np.diff(np.sort(np.ascontiguousarray(sample), axis=1), axis=1)
    widest = np.fmax.reduce(steps, axis=1)
    return np.flatnonzero((widest > 0.15 * (high / 2 - low / 2)) & ((steps > 0).sum(axis=1) > 1))


def _ordinary_range(column: Floats) -> tuple[float, float, Floats]:
    """The ends of a column without its outliers, and those values.

    Outliers are a few distinct values, on a minority of rows, cut off by an empty stretch many times the
    others' range. A long tail has no such stretch, and the zeros of a mostly-zero column are no minority.
    """
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    start = len(values) - _count_ordinary(-values[::-1] / 2, counts[::-1])
    stop = _count_ordinary(values / 2, counts)
    if stop - start < 2:
        start, stop = 0, len(values)
    return values[start], values[stop - 1], np.concatenate([values[:start], values[stop:]])


def _count_ordinary(values: Floats, counts: Ints) -> int:
    """How many of the ascending `values` come before the outliers at their upper end."""
    few = max(1, len(values) // 10)
    last = np.arange(max(1, len(values) - 1 - few), len(values) - 1)
    # The other end may have outliers too, so the range starts a few values in.
    extent = values[last] - values[np.minimum(few, last // 3)]
    rows_beyond = counts.sum() - np.cumsum(counts)[last]
    far = (values[last + 1] - values[last]) / _OUTLIER_DISTANCE > extent
    cut = far & (rows_beyond <= 0.25 * counts.sum())
    return int(last[cut][0]) + 1 if cut.any() else len(values)
