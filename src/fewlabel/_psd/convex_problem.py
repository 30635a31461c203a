"""The convex problem that every PSD model solves, and the bound on how far a point is from its optimum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._psd.design import Design

# From the (outputs, rows) values of a model to a convex total and its gradient.
TotalLoss = Callable[[Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class Penalty:
    """trace · tr(AK) + frobenius / 2 · tr(AKAK) for each PSD block, and ridge / 2 · θᵀKθ for a linear one."""

    trace: float
    frobenius: float
    ridge: float = 0.0


@dataclass(frozen=True, eq=False)
class Point:
    """Block k's output is ‖factors[k] @ u‖². After the blocks come the linear outputs, linear @ u."""

    factors: Floats  # (blocks, rank, features)
    linear: Floats  # (0 or 1, features)

    @property
    def vectors(self) -> Floats:
        return np.concatenate([*self.factors, self.linear])

    def with_vectors(self, vectors: Floats) -> "Point":
        split = len(vectors) - len(self.linear)
        return Point(vectors[:split].reshape(*self.factors.shape[:2], vectors.shape[1]), vectors[split:])

    def outputs(self, projections: Floats) -> Floats:
        """The (outputs, rows) values, from `vectors` @ Uᵀ."""
        parts = self.with_vectors(projections)
        squares = np.einsum("krn,krn->kn", parts.factors, parts.factors)
        return np.concatenate([squares, parts.linear], dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Optimum:
    point: Point
    objective: float
    gap: float  # the objective is at most this far above its minimum
    converged: bool
    steps: int


@dataclass(frozen=True, eq=False)
class ConvexProblem:
    """Minimise loss + penalty over M ⪰ 0. A density has `unit_trace`; any other loss must be ≥ 0."""

    design: Design
    roughness: Floats  # the diagonal of K in the design's coordinates
    loss: TotalLoss
    penalty: Penalty
    unit_trace: bool = False

    def outputs(self, point: Point) -> Floats:
        return point.outputs(self.design.project(point.vectors))

    def value_and_gradient(self, point: Point) -> tuple[float, Floats]:
        """The objective, and its gradient in `point.vectors`."""
        projections = self.design.project(point.vectors)
        value, slopes = self.loss(point.outputs(projections))
        blocks, parts = len(point.factors), point.with_vectors(projections)
        parts.factors[:] *= (2 * slopes[:blocks, None]).astype(projections.dtype, copy=False)
        parts.linear[:] = slopes[blocks:]
        penalty, gradient = self._penalty(point)
        return value + penalty, self.design.pull_back(projections) + gradient

    def certificate(self, point: Point) -> tuple[float, float, Floats]:
        """The objective, a bound on its excess, and each block's gradient G in M = factorᵀ factor."""
        trace, frobenius, ridge = self.penalty.trace, self.penalty.frobenius, self.penalty.ridge
        value, slopes = self.loss(self.outputs(point))
        objective = value + self._penalty(point)[0]
        blocks, _, size = point.factors.shape
        gradients, gap = np.empty((blocks, size, size)), 0.0
        for k, factor in enumerate(point.factors):
            scaled = factor * self.roughness
            first_order = self.design.moment(slopes[k]) + trace * np.diag(self.roughness)
            gradients[k] = first_order + frobenius * scaled.T @ scaled
            gap += self._block_gap(factor, first_order, gradients[k], objective)
        if len(point.linear):
            by_linear = self.design.pull_back(slopes[blocks:]) + ridge * self.roughness * point.linear
            gap += float(np.sum(by_linear**2 / self.roughness)) / (2 * ridge)
        return objective, max(gap, 0.0), gradients

    def is_solved(self, objective: float, gap: float, tolerance: float) -> bool:
        """`tolerance` is in nats for a density, else a share of the objective."""
        # The targets are of unit size, but an exact fit or an absurd row takes the objective far from that.
        return gap <= tolerance * (1 if self.unit_trace else min(max(objective, 1e-3), 1))

    def _block_gap(self, factor: Floats, first_order: Floats, gradient: Floats, objective: float) -> float:
        """How far the objective could fall if the loss were linear, which by convexity is far enough."""
        trace, frobenius = self.penalty.trace, self.penalty.frobenius
        along = float(np.sum(factor @ gradient * factor))
        if self.unit_trace:
            return along - float(np.linalg.eigvalsh(gradient)[0])
        root = np.sqrt(self.roughness)
        descents = np.minimum(np.linalg.eigvalsh(first_order / np.outer(root, root)), 0)
        if not frobenius:
            # The optimum's trace penalty cannot exceed the whole objective here.
            return along - float(descents[0]) * objective / trace
        gram = (factor * self.roughness) @ factor.T
        return along - frobenius / 2 * float(np.sum(gram**2)) + float(descents @ descents) / (2 * frobenius)

    def _penalty(self, point: Point) -> tuple[float, Floats]:
        trace, frobenius, ridge = self.penalty.trace, self.penalty.frobenius, self.penalty.ridge
        scaled, by_linear = point.factors * self.roughness, ridge * self.roughness * point.linear
        grams = scaled @ point.factors.swapaxes(1, 2)
        value = trace * np.vdot(scaled, point.factors) + frobenius / 2 * np.vdot(grams, grams)
        gradient = 2 * trace * scaled + 2 * frobenius * grams @ scaled
        return float(value + np.vdot(by_linear, point.linear) / 2), np.concatenate([*gradient, by_linear])
