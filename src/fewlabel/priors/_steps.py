"""Fitted maps between the spaces in which priors compare rows."""

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

_CLIP_DEVIATIONS = 4.0
_QUANTILES = 128


@fitted
class Select:
    columns: Ints

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return matrix[:, self.columns]


@fitted
class SoftClip:
    """z / √(1 + (z/4)²), so that one extreme value cannot rule every distance."""

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return matrix / np.sqrt(1 + np.square(matrix / _CLIP_DEVIATIONS))


@fitted
class Rescale:
    factors: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return matrix * self.factors


@fitted
class Project:
    origin: Floats
    directions: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return (matrix - self.origin) @ self.directions


@fitted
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
            ranked[column] = np.interp(ranked[column], knots, ranks)
        return np.ascontiguousarray(ranked.T)


@fitted
class Waves:
    """Appends cosines of the ranks. A linear model on them is a sum of smooth one-column curves."""

    columns: Ints
    amplitudes: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        angles = (matrix[:, self.columns] / np.sqrt(3) + 1) * (np.pi / 2)
        waves = [size * np.cos(angles * order) for order, size in enumerate(self.amplitudes.tolist(), 2)]
        return np.hstack([matrix, *waves])
