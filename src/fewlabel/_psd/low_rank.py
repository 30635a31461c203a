"""L-BFGS on a thin factor of M, whose rank grows until the certificate holds."""

import numpy as np
from scipy.optimize import minimize

from fewlabel._arrays import Floats
from fewlabel._psd.convex_problem import ConvexProblem, Optimum, Point

_STEPS_PER_ROUND = 30
_FIRST_STALL = 1e-4  # of the tolerance: an easy problem asks for its certificate early
_NEW_ROW_SIZE = 0.05
_FINITE_STEP = 0.05  # the finite difference that measures the loss's curvature
_IDLE_ROW_SIZE = 1e-4  # beside the longest row
# The curvature that the residuals give to even a small row of the factor, beside the largest row's.
_LEAST_CURVATURE = 0.03


def solve(problem: ConvexProblem, start: Point, tolerance: float, max_steps: int) -> Optimum:
    point, steps, rounds = _normalised(problem, start), 0, 0
    while True:
        # Restarts renew the scaling but forget the curvature, so they become rarer.
        allowed = min(_STEPS_PER_ROUND * (1 + rounds // 2), max_steps - steps)
        point, taken = descend(problem, point, allowed, 0 if rounds else _FIRST_STALL * tolerance)
        steps, rounds = steps + taken, rounds + 1
        objective, gap, gradients = problem.certificate(point)
        converged = problem.is_solved(objective, gap, tolerance)
        if converged or steps >= max_steps:
            return Optimum(point, objective, gap, converged, steps)
        point = grown(problem, point, gradients)


def descend(problem: ConvexProblem, start: Point, steps: int, stall: float = 0) -> tuple[Point, int]:
    """Up to `steps` steps at a fixed rank, or until one gains less than `stall`; and their number."""
    scales = _step_sizes(problem, start)

    def objective(flat: Floats) -> tuple[float, Floats]:
        vectors = flat.reshape(scales.shape) * scales
        norm = np.linalg.norm(vectors) if problem.unit_trace else 1.0
        vectors /= norm
        value, gradient = problem.value_and_gradient(start.with_vectors(vectors))
        if problem.unit_trace:
            gradient = (gradient - np.vdot(gradient, vectors) * vectors) / norm
        return value, (gradient * scales).ravel()

    options = {"maxiter": steps, "ftol": stall, "gtol": 1e-12}
    found = minimize(
        objective, (start.vectors / scales).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    end = start.with_vectors(found.x.reshape(scales.shape) * scales)
    # A stalled round counts as well, or the caller's budget would never run out.
    return _orthogonal(_normalised(problem, end)), min(max(found.nit, found.nfev // 2, 10), steps)


def _step_sizes(problem: ConvexProblem, point: Point) -> Floats:
    """1 / √(a rough diagonal of the Hessian), for each entry of `point.vectors`."""
    penalty, roughness, squares = problem.penalty, problem.roughness, point.factors**2
    sizes = squares.sum(axis=2, keepdims=True)
    curvatures, blocks = _curvatures(problem, point), len(squares)
    shares = sizes / (sizes.sum(axis=1, keepdims=True) + 1e-300)
    loss = curvatures[:blocks, None, None] * (shares + _LEAST_CURVATURE)
    frobenius = (squares @ roughness)[..., None] + squares.sum(axis=1, keepdims=True) * roughness
    factors = 2 * loss + roughness * (penalty.trace + penalty.frobenius * frobenius)
    linear = curvatures[blocks:, None] + penalty.ridge * roughness
    return 1 / np.sqrt(Point(2 * factors, linear).vectors)


def _curvatures(problem: ConvexProblem, point: Point) -> Floats:
    """The loss's curvature as each output meets it. Between two quantiles it can differ a thousandfold."""
    if problem.unit_trace:
        return np.ones(1)
    outputs = problem.outputs(point)
    slopes, curvatures = problem.loss(outputs)[1], np.empty(len(outputs))
    for k in range(len(outputs)):
        moved = outputs.copy()
        moved[k] += _FINITE_STEP * (outputs[k] if k < len(point.factors) else 1)
        curvatures[k] = np.sum(problem.loss(moved)[1][k] - slopes[k]) / _FINITE_STEP
    # Where the loss is straight, its slopes still bend a square.
    return np.maximum(curvatures, 0) + _LEAST_CURVATURE * np.abs(slopes).sum(axis=1) + 1e-6


def _normalised(problem: ConvexProblem, point: Point) -> Point:
    return Point(point.factors / np.linalg.norm(point.factors), point.linear) if problem.unit_trace else point


def _orthogonal(point: Point) -> Point:
    """The same M from orthogonal rows, longest first, without those that have died out."""
    if not len(point.factors):
        return point
    _, sizes, rows = np.linalg.svd(point.factors, full_matrices=False)
    rank = max(int((sizes > _IDLE_ROW_SIZE * sizes[:, :1]).sum(axis=1).max()), 1)
    return Point((sizes[..., None] * rows)[:, :rank], point.linear)


def grown(problem: ConvexProblem, point: Point, gradients: Floats) -> Point:
    """Adds small rows along the new directions in which G is negative. Zero rows would never move."""
    blocks, rank, size = point.factors.shape
    added = np.zeros((blocks, min(max(rank, 2), size), size))
    # Measured against the penalty's stiffness, or the roughest directions would always look steepest.
    scales = 1 / np.sqrt(_LEAST_CURVATURE + problem.penalty.trace * problem.roughness)
    for rows, factor, gradient in zip(added, point.factors, gradients, strict=True):
        if problem.unit_trace:
            gradient = gradient - np.sum(factor @ gradient * factor) * np.eye(size)
        slopes, directions = np.linalg.eigh(gradient * np.outer(scales, scales))
        steep = np.flatnonzero(slopes[: len(rows)] < min(slopes[0] / 10, 0))
        lengths = np.minimum(np.sqrt(-slopes[steep] * _LEAST_CURVATURE), _NEW_ROW_SIZE)
        rows[steep] = lengths[:, None] * directions.T[steep] * scales * np.sqrt(_LEAST_CURVATURE)
    return _orthogonal(_normalised(problem, Point(np.hstack([point.factors, added]), point.linear)))
