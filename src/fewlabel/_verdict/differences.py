"""Which groups differ from the rest of their table by more than chance explains."""

import numpy as np
from scipy.stats import hypergeom, norm, pearson3, skew

from fewlabel._arrays import Floats, Ints

FALSE_MARKS = 0.05  # the chance of any mark in a table whose groups are all alike
_Z = float(norm.ppf(0.95))  # of a 90% interval


def differences(rows: Ints, figures: Floats, labels: Floats | None, n_free: int) -> Ints:
    """Per group and output: 1 above the rest, -1 below it, or else 0.

    `figures` is (groups, outputs, 3): a mean and the ends of its 90% interval. `labels` are a quantity's, and
    None for shares. `n_free` counts the outputs that are not the mirror image of another.
    """
    if len(rows) < 2:
        return np.zeros(figures.shape[:2], int)
    (mean, low, high), own = figures.transpose(2, 0, 1), rows[:, None]
    sums, others = own * mean, rows.sum() - own
    gap = mean - (sums.sum(axis=0) - sums) / others
    # An interval may be lopsided, and then the wider of its half and its side towards the rest counts.
    error = np.maximum(np.where(gap > 0, mean - low, high - mean), (high - low) / 2) / _Z
    spread = np.square(own * (high - low) / (2 * _Z))
    estimation = np.square(error) + (spread.sum(axis=0) - spread).clip(min=0) / np.square(others, dtype=float)
    # Even if every label were known, alike groups would differ by the luck of which rows fell into them.
    luck = norm.isf(_chance_of_gap(own, sums, gap, labels).clip(max=0.5))
    with np.errstate(divide="ignore", invalid="ignore"):
        z = (estimation / np.square(gap) + 1 / np.square(luck)) ** -0.5
    comparisons = n_free * (len(rows) if len(rows) > 2 else 1)
    return np.where(z > norm.isf(FALSE_MARKS / (2 * comparisons)), np.sign(gap), 0).astype(int)


def _chance_of_gap(own: Ints, sums: Floats, gap: Floats, labels: Floats | None) -> Floats:
    """One-sided, if the table's rows were dealt to the groups at random."""
    n_rows = own.sum()
    if labels is None:
        # Too few of a class are too many of the others.
        counts = sums.round()
        count, total = np.where(gap > 0, counts, own - counts), counts.sum(axis=0)
        cases = np.stack(np.broadcast_arrays(count, np.where(gap > 0, total, n_rows - total), own), axis=2)
        # Each chance is slow to work out, and small groups have many in common.
        distinct, at = np.unique(cases.reshape(-1, 3), axis=0, return_inverse=True)
        count, total, size = distinct.T
        return np.asarray(hypergeom.sf(count - 1, n_rows, total, size)[at].reshape(gap.shape))
    if not np.ptp(labels):
        return np.ones_like(gap)
    part = own / n_rows
    size = own * (1 - part)
    lopsided = np.sign(gap) * skew(labels) * (1 - 2 * part) / np.sqrt(size)
    # A short tail gets no credit for being short.
    return np.asarray(pearson3.sf(np.abs(gap) * np.sqrt(size) / labels.std(), lopsided.clip(min=0)))
