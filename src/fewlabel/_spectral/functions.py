"""Fitted functions of rows: what a model is made of once the training rows' kernels are gone."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._compute.tiles import Shape, kernel_product
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted

# float32 rounds a kernel value by 1e-7, so coefficients past this norm would show in the fifth digit.
_FLOAT32_COEFFICIENT_NORM = 200.0


class Function(ABC):
    @abstractmethod
    def __call__(self, rows: Rows) -> Floats:
        """The (rows, outputs) values."""

    def merged(self, other: "Function") -> "Function | None":
        """The sum of the two, if it is cheaper to evaluate than both."""
        return None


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


@fitted("RadialExpansion")
class RadialExpansion(Function):
    """Σ over widths and centres of k(x, centre) · coefficient."""

    route: Route
    shape: Shape
    centres: Floats
    widths: tuple[float, ...]
    coefficients: Floats  # (widths, centres, outputs)

    def __call__(self, rows: Rows) -> Floats:
        precise = np.linalg.norm(self.coefficients, axis=1).max() > _FLOAT32_COEFFICIENT_NORM
        points = rows[self.route]
        return kernel_product(
            self.shape, self.widths, points, self.centres, self.coefficients, rows.machine, precise=precise
        )

    def merged(self, other: Function) -> Function | None:
        if not isinstance(other, RadialExpansion) or (other.route, other.shape) != (self.route, self.shape):
            return None
        if not np.array_equal(other.centres, self.centres):
            return None
        widths, index = np.unique(self.widths + other.widths, return_inverse=True)
        coefficients = np.zeros((len(widths), *self.coefficients.shape[1:]))
        np.add.at(coefficients, index, np.concatenate([self.coefficients, other.coefficients]))
        return replace(self, widths=tuple(widths.tolist()), coefficients=coefficients)
