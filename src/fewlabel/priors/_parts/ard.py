"""Automatic relevance determination: kernels on columns that the labels have scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._spectral.functions import Function, LinearFunction, RadialExpansion, Sum
from fewlabel._spectral.kernels import LearnedKernel
from fewlabel._spectral.rows import Route
from fewlabel.priors._parts.spaces import Space
from fewlabel.priors._parts.steps import Rescale


@dataclass(frozen=True, eq=False)
class ScaledSpace:
    """A space with a factor for each coordinate. Only the rows asked for are scaled, to save memory."""

    space: Space
    factors: Floats

    @property
    def origin(self) -> Floats:
        return self.space.pool.shared(
            (self.space, "origin"), lambda: self.space.points[:1000].mean(axis=0, dtype=np.float64)
        )

    @cached_property
    def route(self) -> Route:
        """One object for every fit, so that they share their distances."""
        return (*self.space.route, Rescale(self.factors))

    def __getitem__(self, rows: Ints) -> Floats:
        return (self.space.points[rows] - self.origin) * self.factors

    def averaged(self, others: Sequence["ScaledSpace"]) -> "ScaledSpace":
        return replace(self, factors=np.mean([one.factors for one in (self, *others)], axis=0))


@dataclass(frozen=True, eq=False)
class ARDKernel(LearnedKernel):
    """A Matérn kernel of width 1 plus a linear kernel, each with its own scaling."""

    radial: ScaledSpace
    linear: ScaledSpace

    def averaged(self, others: Sequence["ARDKernel"]) -> "ARDKernel":
        radial = self.radial.averaged([kernel.radial for kernel in others])
        return ARDKernel(self.pool, radial, self.linear.averaged([kernel.linear for kernel in others]))

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        gram = kernel_matrix("matern", 1.0, self.radial[rows], self.radial[centres])
        gram += self.linear[rows] @ self.linear[centres].T
        return gram

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        radial, linear = self.radial, self.linear
        points = radial.space.points[centres] * radial.factors
        curve = RadialExpansion(radial.route, "matern", points, (1.0,), coefficients[None])
        slopes = (linear[centres] * linear.factors).T @ coefficients
        return Sum((curve, LinearFunction(linear.space.route, slopes)), -linear.origin @ slopes)
