"""Kernels on the rows of a pool."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, Self, cast

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._compute.tiles import Shape, kernel_matrix, sparse_product
from fewlabel._spectral.functions import Features, Function, LinearFunction, RadialExpansion, Sum, whitener
from fewlabel._spectral.pool import LANDMARKS, Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import derived, fitted
from fewlabel.filters import Diffusion, Filter, Identity, InverseLaplacian, TopD

_PROBE_ROWS = 300
_DENSE_FILTERS = (Identity(), Diffusion(2), InverseLaplacian(0.9), TopD(8), TopD(32))

_MOST_TERM_WEIGHTS = 2**22  # With more, a row meets each centre, which is slower but takes no memory.
_SPARSE_TILE_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Kernel(ABC):
    """Rows and centres are positions in the pool."""

    pool: Pool

    #: Whether a head fits its own intercept, or takes the labels' mean.
    fits_intercept: ClassVar[bool] = True

    @abstractmethod
    def gram(self, rows: Ints, centres: Ints) -> Floats:
        """The (rows, centres) kernel matrix, in float64. The caller must not change it."""

    @abstractmethod
    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        """x ↦ k(x, centres) @ coefficients, for any row x."""

    def features(self) -> Features:
        """Nyström features on the pool's first rows: exact when those are all its rows."""
        pool, landmarks = self.pool, self.pool.resolution.landmarks
        if landmarks is None:
            landmarks = LANDMARKS if len(pool) <= LANDMARKS else min(pool.n_labeled + 400, LANDMARKS)
        centres = np.arange(min(landmarks, len(pool)))
        cells = len(pool) * min(len(centres), pool.resolution.rank or len(centres)) + len(centres) ** 2
        pool.machine.worker.require(3 * 8 * cells, f"A basis on {len(centres):,} landmarks")
        whiten = whitener(self.gram(centres, centres), pool.resolution.rank)
        values = self.expand(centres, whiten)(pool.rows)
        return Features(values, lambda weights: self.expand(centres, whiten @ weights))

    def filtered(self, filters: Sequence[Filter] | None) -> list["Kernel"]:
        """The kernel under each of these filters, or under a few that suit it."""
        spectrum = cache(lambda: self.features().eigenfunctions())

        def apply(filter: Filter) -> Kernel:
            if filter == Identity():
                return self
            eigenvalues, basis = spectrum()
            return FeatureKernel.from_spectrum(self.pool, basis, eigenvalues, filter)

        return [apply(filter) for filter in filters or _DENSE_FILTERS]

    def variance(self) -> float:
        """The mean squared distance of the rows' features from their mean: the kernel's scale."""

        def measure() -> float:
            probe = np.arange(min(self.pool.n_labeled or len(self.pool), _PROBE_ROWS))
            gram = self.gram(probe, probe)
            return max(float(gram.diagonal().mean() - gram.mean()), 1e-9 * float(np.abs(gram).max()), 1e-100)

        return self.pool.shared((self, "variance"), measure)


class LearnedKernel(Kernel):
    """A kernel whose parameters were fitted to labels."""

    @abstractmethod
    def averaged(self, others: Sequence[Self]) -> Self:
        """With the mean of its parameters and the others'."""


@dataclass(frozen=True, eq=False)
class FeatureKernel(Kernel):
    """k(x, z) = features(x)·features(z)."""

    feature_map: Features

    @classmethod
    def linear(cls, pool: Pool, route: Route) -> "FeatureKernel":
        return cls(pool, Features(pool.rows[route], lambda slopes: LinearFunction(route, slopes)))

    @classmethod
    def from_spectrum(
        cls, pool: Pool, basis: Features, eigenvalues: Floats, filter: Filter
    ) -> "FeatureKernel":
        """Σ s(λᵢ / λ₁) φᵢ(x) φᵢ(z)."""
        strengths = filter(eigenvalues / eigenvalues.max(initial=1e-300))
        return cls(pool, basis.scaled(np.sqrt(strengths)))

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        return self.feature_map.values[rows] @ self.feature_map.values[centres].T.astype(np.float64)

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        return self.feature_map.combine(self.feature_map.values[centres].T @ coefficients)

    def features(self) -> Features:
        return self.feature_map if self.feature_map.values.shape[1] <= 2 * LANDMARKS else super().features()


@dataclass(frozen=True, eq=False)
class RadialKernel(Kernel):
    route: Route
    shape: Shape
    width: float

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        points = self.pool.rows[self.route]
        if self.shape != "laplace" or not np.array_equal(rows, centres):
            return kernel_matrix(self.shape, self.width, points[rows], points[centres])
        # No GEMM gives these distances, so each pair's is found once for all widths.
        pairs = self.pool.shared((self.route, "L1", rows.tobytes()), lambda: pdist(points[rows], "cityblock"))
        return np.exp(squareform(pairs / -self.width))

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        points = self.pool.rows[self.route][centres]
        return RadialExpansion(self.route, self.shape, points, (self.width,), coefficients[None])


@dataclass(frozen=True, eq=False)
class SumKernel(Kernel):
    members: tuple[Kernel, ...]
    weights: tuple[float, ...]

    @classmethod
    def of_shares(cls, members: Sequence[Kernel], shares: Sequence[float]) -> "SumKernel":
        """Each member contributes its share of the variance, whatever its own scale."""
        weights = tuple(share / member.variance() for member, share in zip(members, shares, strict=True))
        return cls(members[0].pool, tuple(members), weights)

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        total = np.zeros((len(rows), len(centres)))
        for member, weight in zip(self.members, self.weights, strict=True):
            total += weight * member.gram(rows, centres)
        return total

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        weighted = zip(self.members, self.weights, strict=True)
        terms = [member.expand(centres, weight * coefficients) for member, weight in weighted if weight]
        return Sum.of(terms, np.zeros(coefficients.shape[1]))

    def features(self) -> Features:
        # Each member keeps the basis that suits it, so a graph is never forced through landmarks.
        parts = [member.features() for member in self.members]
        return Features.joined([part.scaled(np.sqrt(w)) for part, w in zip(parts, self.weights, strict=True)])


@fitted("SparseRows")
class SparseRows:
    """A CSR array, in parts that a model file can hold."""

    values: Floats
    columns: Ints
    starts: Ints
    width: int

    def __post_init__(self) -> None:
        self.array.check_format()  # SciPy's products trust the indices

    @classmethod
    def of(cls, array: csr_array) -> "SparseRows":
        return cls(array.data, array.indices, array.indptr, int(array.shape[1]))

    @property
    def array(self) -> csr_array:
        return csr_array((self.values, self.columns, self.starts), (len(self.starts) - 1, self.width))


def sparse_points(rows: Rows, route: Route) -> csr_array:
    return cast(csr_array, rows[route])


@dataclass(frozen=True, eq=False)
class SparseKernel(Kernel):
    route: Route

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        def products() -> Floats:
            points = sparse_points(self.pool.rows, self.route)
            return sparse_product(points[rows], points[centres].T.tocsr().astype(float))

        # Many mixtures ask for the same matrix, that of the labeled rows.
        if np.array_equal(rows, centres):
            return self.pool.shared((self.route, "gram", rows.tobytes()), products)
        return products()

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        points = self.pool.shared(
            (self.route, "centres", centres.tobytes()),
            lambda: SparseRows.of(sparse_points(self.pool.rows, self.route)[centres]),
        )
        return SparseExpansion(self.route, points, coefficients)


@fitted("SparseExpansion")
class SparseExpansion(Function):
    """Σ over centres of x·centre times its coefficient."""

    route: Route
    centres: SparseRows
    coefficients: Floats

    @derived
    def _by_term(self) -> csr_array:
        return self.centres.array.T.tocsr().astype(float)

    @derived
    def _weights(self) -> Floats:
        return self._by_term() @ self.coefficients

    def __call__(self, rows: Rows) -> Floats:
        points = sparse_points(rows, self.route)
        if self.centres.width * self.coefficients.shape[1] <= _MOST_TERM_WEIGHTS:
            return points @ self._weights()
        values = np.empty((len(rows), self.coefficients.shape[1]))
        for tile in slices(len(rows), _SPARSE_TILE_ROWS):
            values[tile] = sparse_product(points[tile], self._by_term()) @ self.coefficients
        return values

    def merged(self, other: Function) -> Function | None:
        if isinstance(other, SparseExpansion) and other.centres is self.centres:
            return replace(self, coefficients=self.coefficients + other.coefficients)
        return None
