"""Fitted maps between the spaces in which priors compare rows."""

import numpy as np

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

_QUANTILES = 128
_SHIFTS = (3, 1, 0.3, 0.1, 0.03)  # in deviations
_STEP = 1.6


@fitted("Select")
class Select:
    columns: Ints

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return matrix[:, self.columns]


@fitted("SoftClip")
class SoftClip:
    """z / √(1 + (z/limit)²), so that one extreme value cannot rule every distance."""

    limit: float = 4.0

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return matrix / np.sqrt(1 + np.square(matrix / self.limit))


@fitted("Rescale")
class Rescale:
    factors: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return matrix * self.factors


@fitted("Project")
class Project:
    origin: Floats
    directions: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return (matrix - self.origin) @ self.directions


@fitted("Ranks")
class Ranks:
    """Replaces quantities by their mid-ranks, scaled so that a column without ties has unit variance."""

    columns: Ints
    knots: Floats  # (columns, quantiles), ascending
    ranks: Floats  # the same shape; tied knots share one rank

    @classmethod
    def fit(cls, sample: Floats, columns: Ints) -> "Ranks":
        ordered = np.sort(sample[:, columns].T, axis=1).astype(np.float64)
        knots = ordered[:, np.linspace(0, len(sample) - 1, min(len(sample), _QUANTILES)).round().astype(int)]
        ranks = np.empty_like(knots)
        for index, (values, at) in enumerate(zip(ordered, knots, strict=True)):
            ranks[index] = np.searchsorted(values, at, "left") + np.searchsorted(values, at, "right")
        return cls(columns, knots, (ranks / len(sample) - 1) * np.sqrt(3))

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        ranked = matrix.T.copy()
        for column, knots, ranks in zip(self.columns, self.knots, self.ranks, strict=True):
            order = ranked[column].argsort()  # Sorting costs less than a search for each value.
            ranked[column, order] = np.interp(ranked[column, order], knots, ranks)
        return np.ascontiguousarray(ranked.T)


@fitted("Waves")
class CosineBasis:
    """Appends cosines of the ranks. A linear model on them is a sum of smooth one-column curves."""

    columns: Ints
    ranks: Ranks  # of those columns alone
    amplitudes: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        cosine = np.cos((self.ranks(matrix[:, self.columns], rows) / np.sqrt(3) + 1) * (np.pi / 2))
        before, current, parts = np.ones_like(cosine), cosine, [matrix]
        for amplitude in self.amplitudes.tolist():
            before, current = current, 2 * cosine * current - before  # cos(kθ), for k = 2, 3, ...
            parts.append(amplitude * current)
        return np.hstack(parts)


@fitted("Unskew")
class Unskew:
    """Takes a skewed quantity x to log(shift + distance from its short end), and then scales every column.

    A yes-or-no column gets one fixed step, so that a rare yes does not count for many deviations.
    """

    columns: Ints  # the skewed ones
    signs: Floats  # -1 where the long tail is the lower one
    ends: Floats
    shifts: Floats
    mean: Floats
    factors: Floats

    @classmethod
    def fit(cls, sample: Floats, continuous: Bools, every: Floats) -> "Unskew":
        """The ends come from `every` row, since the logarithm is flat beyond them."""
        sample, low, high = sample.astype(np.float64), every.min(axis=0), every.max(axis=0)
        graded = continuous & ((sample > low) & (sample < high)).any(axis=0) & (np.ptp(sample, axis=0) > 0)
        columns = np.flatnonzero(graded)
        skew = _skewness(sample[:, columns])
        signs = np.where(skew < 0, -1.0, 1.0)
        ends = signs * np.where(skew < 0, high[columns], low[columns])
        beyond = signs * sample[:, columns] - ends
        shifts = np.multiply.outer(_SHIFTS, beyond.std(axis=0))
        best = np.abs([*(_skewness(np.log(beyond + shift)) for shift in shifts), skew]).argmin(axis=0)
        logged = np.flatnonzero(best < len(shifts))
        sample[:, columns[logged]] = signs[logged] * np.log(beyond[:, logged] + shifts[best[logged], logged])
        spans = np.where(continuous & (high > low), high - low, 1)
        factors = 1 / np.where(graded, sample.std(axis=0), spans / _STEP)
        return cls(
            columns[logged],
            signs[logged],
            ends[logged],
            shifts[best[logged], logged],
            sample.mean(0),
            factors,
        )

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        values = matrix.astype(np.float64)
        beyond = (self.signs * values[:, self.columns] - self.ends).clip(min=0)
        values[:, self.columns] = self.signs * np.log(beyond + self.shifts)
        values -= self.mean
        values *= self.factors
        return values.clip(-1e12, 1e12, out=values).astype(matrix.dtype, copy=False)


def _skewness(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    squares = np.square(centred)
    return (squares * centred).mean(axis=0) / (squares.mean(axis=0) ** 1.5 + 1e-300)
