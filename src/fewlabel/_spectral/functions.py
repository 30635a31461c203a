"""Fitted functions of rows, which a model is made of, and the features that a kernel's functions span."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotri, dpstrf, dtrtri

from fewlabel._arrays import Floats
from fewlabel._compute.tiles import RadialTiles, Shape, kernel_product
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import derived, fitted

# float32 rounds a kernel value by 1e-7, so coefficients past this norm would show in the fifth digit.
_FLOAT32_COEFFICIENT_NORM = 200.0

_NEGLIGIBLE_EIGENVALUE = 1e-10


class Function(ABC):
    @abstractmethod
    def __call__(self, rows: Rows) -> Floats:
        """The (rows, outputs) values."""

    def merged(self, other: "Function") -> "Function | None":
        """The sum of the two, if it is cheaper to evaluate than both."""
        return None

    def times(self, factor: float) -> "Function":
        return Scaled(self, factor)


@fitted("Sum")
class Sum(Function):
    terms: tuple[Function, ...]
    offset: Floats

    @classmethod
    def of(cls, functions: Iterable[Function], offset: Floats) -> "Sum":
        """Flattens nested sums, and merges the terms that can share their distances."""
        terms: list[Function] = []
        for function in functions:
            if isinstance(function, Sum):
                offset = offset + function.offset
            for term in function.terms if isinstance(function, Sum) else [function]:
                for index, earlier in enumerate(terms):
                    if (both := earlier.merged(term)) is not None:
                        terms[index] = both
                        break
                else:
                    terms.append(term)
        return cls(tuple(terms), offset)

    def __call__(self, rows: Rows) -> Floats:
        total = np.tile(self.offset, (len(rows), 1))
        for term in self.terms:
            total += term(rows)
        return total


@fitted("Scaled")
class Scaled(Function):
    inner: Function
    factor: float

    def __call__(self, rows: Rows) -> Floats:
        return self.factor * self.inner(rows)


@fitted("LinearFunction")
class LinearFunction(Function):
    route: Route
    slopes: Floats

    def __call__(self, rows: Rows) -> Floats:
        return rows[self.route] @ self.slopes

    def merged(self, other: Function) -> Function | None:
        if isinstance(other, LinearFunction) and other.route == self.route:
            return replace(self, slopes=self.slopes + other.slopes)
        return None

    def times(self, factor: float) -> Function:
        return replace(self, slopes=factor * self.slopes)


@fitted("RadialExpansion")
class RadialExpansion(Function):
    """Σ over widths and centres of k(x, centre) · coefficient."""

    route: Route
    shape: Shape
    centres: Floats
    widths: tuple[float, ...]
    coefficients: Floats  # (widths, centres, outputs)

    @property
    def precise(self) -> bool:
        """Whether it needs float64."""
        return bool(np.linalg.norm(self.coefficients, axis=1).max() > _FLOAT32_COEFFICIENT_NORM)

    @derived
    def _ready(self) -> dict[object, RadialTiles]:
        return {}

    def __call__(self, rows: Rows) -> Floats:
        terms = self.shape, self.widths, rows[self.route], self.centres, self.coefficients
        return kernel_product(*terms, rows.machine, precise=self.precise, ready=self._ready())

    def merged(self, other: Function) -> Function | None:
        if not isinstance(other, RadialExpansion) or (other.route, other.shape) != (self.route, self.shape):
            return None
        short, long = sorted([self, other], key=lambda each: len(each.centres))
        if not np.array_equal(short.centres, long.centres[: len(short.centres)]):
            return None
        widths = sorted({*self.widths, *other.widths})
        coefficients = np.zeros((len(widths), *long.coefficients.shape[1:]))
        for each in (self, other):
            coefficients[np.searchsorted(widths, each.widths), : len(each.centres)] += each.coefficients
        return replace(long, widths=tuple(widths), coefficients=coefficients)

    def times(self, factor: float) -> Function:
        return replace(self, coefficients=factor * self.coefficients)


@dataclass(frozen=True, eq=False)
class Features:
    values: Floats  # (pool rows, features)
    combine: Callable[[Floats], Function]  # weights ↦ the function features(x) @ weights, for any row

    @classmethod
    def joined(cls, parts: Sequence["Features"]) -> "Features":
        ends = np.cumsum([part.values.shape[1] for part in parts])

        def combine(weights: Floats) -> Function:
            pieces = zip(parts, np.split(weights, ends[:-1]), strict=True)
            return Sum.of([part.combine(piece) for part, piece in pieces], np.zeros(weights.shape[1]))

        return cls(np.hstack([part.values for part in parts]), combine)

    def scaled(self, factors: Floats | float) -> "Features":
        column = np.reshape(factors, (-1, 1))
        return Features(self.values * factors, lambda weights: self.combine(column * weights))

    def mapped(self, matrix: Floats) -> "Features":
        return Features(self.values @ matrix, lambda weights: self.combine(matrix @ weights))

    def centred(self) -> "Features":
        mean = self.values.mean(axis=0, dtype=np.float64)
        values = self.values - mean
        # What is left of a constant feature is rounding, and must not pass for an eigenfunction.
        values[:, np.abs(values).max(axis=0) < 1e-12 * np.abs(mean).max(initial=0)] = 0
        return Features(values, lambda weights: Sum.of([self.combine(weights)], -mean @ weights))

    def eigenfunctions(self, count: int | None = None) -> tuple[Floats, "Features"]:
        """The eigenvalues of features(x)·features(z), descending, and its unit eigenfunctions."""
        values = self.values.astype(np.float64, copy=False)
        eigenvalues, vectors = positive_eigenpairs(values.T @ values / len(values), count)
        return eigenvalues, self.mapped(vectors / np.sqrt(eigenvalues))


def positive_eigenpairs(matrix: Floats, count: int | None = None) -> tuple[Floats, Floats]:
    """Up to `count` eigenpairs of a symmetric matrix, descending, as far as they are clearly positive."""
    if count is None or 4 * count > len(matrix):
        values, vectors = np.linalg.eigh(matrix)
    else:
        values, vectors = eigh(matrix, subset_by_index=(len(matrix) - count, len(matrix) - 1))
    kept = np.flatnonzero(values > _NEGLIGIBLE_EIGENVALUE * values.max(initial=0))[::-1][:count]
    return values[kept], vectors[:, kept]


def inverse_from_factor(factor: Floats) -> Floats:
    """(UᵀU)⁻¹, given the upper Cholesky factor U, which it overwrites."""
    upper = dpotri(factor, overwrite_c=True)[0]
    inverse = upper + upper.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse


def whitener(gram: Floats, rank: int | None = None) -> Floats:
    """W with Wᵀ·gram·W = I: on the `rank` leading directions, or on all that rounding leaves."""
    if rank is not None:
        values, vectors = positive_eigenpairs(gram, rank)
        return vectors / np.sqrt(values)
    # A pivoted Cholesky factor takes a fifth of an eigensolver's time, and stops early on a low rank.
    factor, pivots, found, _ = dpstrf(gram, tol=_NEGLIGIBLE_EIGENVALUE * 10 * max(gram.diagonal().max(), 0))
    whiten = np.zeros((len(gram), found))
    if found:
        whiten[pivots[:found] - 1] = np.triu(dtrtri(factor[:found, :found])[0])
    return whiten
