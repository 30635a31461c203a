"""Kernels on columns that the labels have scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._spectral.functions import Function, LinearFunction, RadialExpansion, Sum
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.rows import Route
from fewlabel.priors._parts.spaces import Space
from fewlabel.priors._parts.steps import Rescale


@dataclass(frozen=True, eq=False)
class Stretch:
    """A space with a factor for each coordinate. Each fold has its own, so only rows asked for are scaled."""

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

    @classmethod
    def mean(cls, stretches: Sequence["Stretch"]) -> "Stretch":
        return replace(stretches[0], factors=np.mean([stretch.factors for stretch in stretches], axis=0))


@dataclass(frozen=True, eq=False)
class StretchedKernel(Kernel):
    """A Matérn kernel of width 1 on one stretch, plus a linear kernel on another."""

    bent: Stretch
    straight: Stretch

    @classmethod
    def mean(cls, learned: Sequence[Kernel]) -> "StretchedKernel":
        own = [kernel for kernel in learned if isinstance(kernel, cls)]
        return cls(own[0].pool, Stretch.mean([k.bent for k in own]), Stretch.mean([k.straight for k in own]))

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        gram = kernel_matrix("matern", 1.0, self.bent[rows], self.bent[centres])
        gram += self.straight[rows] @ self.straight[centres].T
        return gram

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        bent, straight = self.bent, self.straight
        points = bent.space.points[centres] * bent.factors
        curve = RadialExpansion(bent.route, "matern", points, (1.0,), coefficients[None])
        slopes = (straight[centres] * straight.factors).T @ coefficients
        return Sum((curve, LinearFunction(straight.space.route, slopes)), -straight.origin @ slopes)
