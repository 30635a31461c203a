"""The spaces in which priors compare rows. Each is fitted once per pool, however many priors use it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Literal

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.utils.extmath import randomized_svd

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._compute.neighbors import nearest
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows, Step
from fewlabel._stored import derived, fitted

_QUANTILES, _GRID_CELLS = 128, 512
_TILE_CELLS = 2**14
_SHIFTS = (3, 1, 0.3, 0.1, 0.03)  # in deviations
_YES_OR_NO_STEP = 1.6

Columns = Sequence[str | int] | None
SpaceName = Literal["values", "unskewed", "ranks", "curves", "whitened"]

_PRINCIPAL_COMPONENTS = 128
_SKEW_ROWS = 1000
_SCATTER_ROWS, _SCATTER_ROWS_PER_COLUMN, _SCATTER_NEIGHBORS = 2000, 100, 5
_SCATTER_SHRINKAGE = 0.1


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
        return matrix * self.factors.astype(matrix.dtype)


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
        ranked, curves = matrix.T.copy(), self._curves()
        for part in slices(len(self.columns), _TILE_CELLS // (len(matrix) + 1) + 1):
            ranked[self.columns[part]] = curves(ranked[self.columns[part]], part)
        return np.ascontiguousarray(ranked.T)

    @derived
    def _curves(self) -> "_Polylines":
        return _Polylines(self.knots, self.ranks)


class _Polylines:
    """`np.interp` for many curves at once, several times as fast: a grid takes the place of its search."""

    def __init__(self, knots: Floats, heights: Floats) -> None:
        ends = np.pad(knots[:, 1:], ((0, 0), (0, 1)), constant_values=np.inf)
        distinct = ends > knots
        self._starts, self._ends, self._heights = knots[distinct], ends[distinct], heights[distinct]
        self._slopes = np.diff(heights, append=0)[distinct] / (self._ends - self._starts)
        counts = distinct.sum(axis=1, keepdims=True)
        lower, upper = (self._starts[counts.cumsum(axis=0) - 1 - counts * each // 4] for each in (3, 1))
        self._middle, self._spread = lower / 2 + upper / 2, upper / 2 - lower / 2 + 1e-300
        self._low, self._high = knots[:, :1], knots[:, -1:]
        self._offsets = _GRID_CELLS * (np.arange(len(knots))[:, None] + 0.5)
        cells = self._cells(ends.clip(max=self._high), slice(None))
        self._first = cells[distinct].searchsorted(np.arange(_GRID_CELLS * len(knots)))

    def __call__(self, values: Floats, part: slice) -> Floats:
        """`values` has a row for each curve of `part`."""
        values = values.astype(np.float64).clip(self._low[part], self._high[part])
        segments, flat = self._first.take(self._cells(values, part).ravel()), values.ravel()
        segments += flat >= self._ends.take(segments)
        behind = np.flatnonzero(flat >= self._ends.take(segments))
        while len(behind):  # Few cells hold several knots.
            segments[behind] += 1
            behind = behind[flat[behind] >= self._ends[segments[behind]]]
        flat -= self._starts.take(segments)
        flat *= self._slopes.take(segments)
        flat += self._heights.take(segments)
        return flat.reshape(values.shape)

    def _cells(self, values: Floats, part: slice) -> Ints:
        """They widen away from the middle, so that a long tail leaves enough of them for the bulk."""
        places = values - self._middle[part]
        places /= np.abs(places) + self._spread[part]
        places *= _GRID_CELLS / 2 - 1
        places += self._offsets[part]
        return places.astype(np.intp)


@fitted("Waves")
class CosineBasis:
    """Appends cosines of the ranks. A linear model on them is a sum of smooth one-column curves."""

    columns: Ints
    ranks: Ranks | None  # of those columns alone; None if they are ranks already
    amplitudes: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        ranks = self.ranks(matrix[:, self.columns], rows) if self.ranks else matrix[:, self.columns]
        cosine = np.cos((ranks / 3**0.5 + 1) * (np.pi / 2))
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
        factors = 1 / np.where(graded, sample.std(axis=0), spans / _YES_OR_NO_STEP)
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
    squares, cubes = np.einsum("ij,ij->j", centred, centred), np.einsum("ij,ij,ij->j", *[centred] * 3)
    return cubes / len(columns) / ((squares / len(columns)) ** 1.5 + 1e-300)


@dataclass(frozen=True, eq=False)
class Space:
    pool: Pool
    route: Route
    source: Ints  # per coordinate, which source column it stands for
    continuous: Bools

    @property
    def points(self) -> Floats:
        return self.pool.rows[self.route]

    def then(self, step: Step) -> "Space":
        """After a step that keeps each coordinate's meaning."""
        return Space(self.pool, (*self.route, step), self.source, self.continuous)

    def projected(self, origin: Floats, directions: Floats) -> "Space":
        width = directions.shape[1]
        route = (*self.route, Project(origin, directions))
        return Space(self.pool, route, np.arange(width), np.ones(width, bool))

    def typical_distance(self, metric: str = "euclidean") -> float:
        """The median distance between rows that differ."""

        def measure() -> float:
            distances = pdist(self.points[self.pool.sample(200)], metric)
            distances = distances[distances > 1e-9 * distances.max(initial=0)]
            return float(np.median(distances)) if len(distances) else 1.0

        return self.pool.shared((self, metric), measure)


def _once_per_pool(derive: Callable[[Space], Space]) -> Callable[[Space], Space]:
    return wraps(derive)(lambda space: space.pool.shared((derive, space), lambda: derive(space)))


def raw(pool: Pool, columns: Columns = None) -> Space:
    """The feature matrix, or the part of it that these source columns make."""

    def select() -> Space:
        layout = pool.layout
        if columns is None:
            return Space(pool, (), layout.source, layout.continuous)
        chosen = layout.select(columns)
        source = np.unique(layout.source[chosen], return_inverse=True)[1]
        return Space(pool, (Select(chosen),), source, layout.continuous[chosen])

    return pool.shared((raw, None if columns is None else tuple(columns)), select)


@_once_per_pool
def clipped(space: Space) -> Space:
    return space.then(SoftClip()) if space.pool.layout.standardized else space


@_once_per_pool
def ranked(space: Space) -> Space:
    return space.then(Ranks.fit(space.points[space.pool.sample()], np.flatnonzero(space.continuous)))


@_once_per_pool
def unskewed(space: Space) -> Space:
    step = Unskew.fit(space.points[space.pool.sample(_SKEW_ROWS)], space.continuous, space.points)
    return space.then(step).then(SoftClip())


def cosines_fit(space: Space) -> bool:
    """Whether memory allows `with_cosines`: six float64 values per quantity, in up to three spaces."""
    return 3 * 6 * 8 * int(space.continuous.sum()) * len(space.pool) <= space.pool.machine.memory


@_once_per_pool
def with_cosines(space: Space) -> Space:
    """The space, followed by a few cosines of the rank of each quantity that has over two values."""
    sample = space.points[space.pool.sample()]
    steps = np.diff(np.sort(sample[:: -(-len(sample) // 1000)], axis=0), axis=0)
    columns = np.flatnonzero(space.continuous & (np.count_nonzero(steps, axis=0) > 1))
    is_ranked = any(isinstance(step, Ranks) for step in space.route[-1:])
    ranks = None if is_ranked else Ranks.fit(sample[:, columns], np.arange(len(columns)))
    cosines = CosineBasis(columns, ranks, 1.0 / np.arange(2, 7))
    copies = np.r_[np.arange(len(space.source)), np.tile(columns, len(cosines.amplitudes))]
    return Space(space.pool, (*space.route, cosines), space.source[copies], space.continuous[copies])


@_once_per_pool
def principal(space: Space) -> Space:
    """The leading principal components, in order."""
    sample = space.points[space.pool.sample()]
    origin = sample.mean(axis=0, dtype=np.float64)
    centred = sample - origin
    if centred.shape[1] <= 8 * _PRINCIPAL_COMPONENTS:
        directions = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_PRINCIPAL_COMPONENTS]
    else:
        seed = space.pool.rng.seed
        directions = randomized_svd(centred, _PRINCIPAL_COMPONENTS, n_iter=2, random_state=seed)[2].T
    return space.projected(origin, np.ascontiguousarray(directions))


def compact(space: Space) -> Space:
    """The space itself, unless it is too wide to search."""
    return space if len(space.source) <= _PRINCIPAL_COMPONENTS else principal(space)


@_once_per_pool
def whitened(space: Space) -> Space:
    """Shrinks the directions in which neighbours differ: those vary within a class, not between classes."""
    space = compact(space)
    pool, width = space.pool, len(space.source)
    sample = space.points[pool.sample()]
    few = space.points[pool.sample(min(_SCATTER_ROWS, _SCATTER_ROWS_PER_COLUMN * width))].astype(np.float64)
    origin, scatter = sample.mean(axis=0, dtype=np.float64), np.zeros((width, width))
    for neighbor in nearest(few, sample, _SCATTER_NEIGHBORS + 1, pool.machine)[:, 1:].T:
        differences = few - sample[neighbor]
        scatter += differences.T @ differences
    values, vectors = np.linalg.eigh(scatter)
    if values.sum() <= 0:
        return space
    values = (1 - _SCATTER_SHRINKAGE) * values / values.mean() + _SCATTER_SHRINKAGE
    return space.projected(origin, vectors / np.sqrt(values))


SPACES: dict[SpaceName, Callable[[Space], Space]] = {
    "values": clipped,
    "unskewed": unskewed,
    "ranks": ranked,
    "curves": lambda space: with_cosines(ranked(space)),
    "whitened": lambda space: whitened(clipped(space)),
}
