"""The spaces in which priors compare rows. Each is fitted once per pool, however many priors use it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Literal

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.utils.extmath import randomized_svd

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.neighbors import nearest
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Step
from fewlabel.priors._parts.steps import CosineBasis, Project, Ranks, Select, SoftClip, Unskew

Columns = Sequence[str | int] | None
SpaceName = Literal["values", "unskewed", "ranks", "curves", "whitened"]

_PRINCIPAL_COMPONENTS = 128
_SKEW_ROWS = 1000
_SCATTER_ROWS, _SCATTER_NEIGHBORS = 2000, 5
_SCATTER_SHRINKAGE = 0.1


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


def once_per_pool(derive: Callable[[Space], Space]) -> Callable[[Space], Space]:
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


@once_per_pool
def clipped(space: Space) -> Space:
    return space.then(SoftClip()) if space.pool.layout.standardized else space


@once_per_pool
def ranked(space: Space) -> Space:
    return space.then(Ranks.fit(space.points[space.pool.sample()], np.flatnonzero(space.continuous)))


@once_per_pool
def unskewed(space: Space) -> Space:
    step = Unskew.fit(space.points[space.pool.sample(_SKEW_ROWS)], space.continuous, space.points)
    return space.then(step).then(SoftClip())


def cosines_fit(space: Space) -> bool:
    """Whether memory allows `with_cosines`: six float64 values per quantity, in up to three spaces."""
    return 3 * 6 * 8 * int(space.continuous.sum()) * len(space.pool) <= space.pool.machine.memory


@once_per_pool
def with_cosines(space: Space) -> Space:
    """The space, followed by a few cosines of the rank of each quantity that has over two values."""
    sample = space.points[space.pool.sample()]
    steps = np.diff(np.sort(sample[:: -(-len(sample) // 1000)], axis=0), axis=0)
    columns = np.flatnonzero(space.continuous & (np.count_nonzero(steps, axis=0) > 1))
    cosines = CosineBasis(
        columns, Ranks.fit(sample[:, columns], np.arange(len(columns))), 1.0 / np.arange(2, 7)
    )
    copies = np.r_[np.arange(len(space.source)), np.tile(columns, len(cosines.amplitudes))]
    return Space(space.pool, (*space.route, cosines), space.source[copies], space.continuous[copies])


@once_per_pool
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


@once_per_pool
def whitened(space: Space) -> Space:
    """Shrinks the directions in which neighbours differ: those vary within a class, not between classes."""
    space = compact(space)
    pool = space.pool
    sample, few = space.points[pool.sample()], space.points[pool.sample(_SCATTER_ROWS)].astype(np.float64)
    origin, width = sample.mean(axis=0, dtype=np.float64), sample.shape[1]
    scatter = np.zeros((width, width))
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
