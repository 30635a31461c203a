"""Solving the convex problem, and choosing its penalty on held-out rows."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._psd.convex_problem import ConvexProblem, Optimum, Point, TotalLoss
from fewlabel._psd.row_losses import Poisson, RowLoss, Squared, weighted
from fewlabel.risks import Risk, Trimmed

Setting = TypeVar("Setting")

_STEPS_PER_ROUND = 30
_FIRST_STALL = 1e-4  # of the tolerance: an easy problem asks for its certificate early
_NEW_ROW_SIZE = 0.05
_FINITE_STEP = 0.05  # the finite difference that measures the loss's curvature
_IDLE_ROW_SIZE = 1e-4  # beside the longest row
# The curvature that the residuals give to even a small row of the factor, beside the largest row's.
_LEAST_CURVATURE = 0.03

_STEPS_PER_CUT = 15
_HIGHEST_TEMPERATURE = 0.02  # of the soft maximum, as a share of the risk
_MOST_CUTS = 60
# Later, the trimmed rows change only at an optimum: changing them after every cut can cycle for ever.
_EAGER_TRIMMING_STEPS = 300
_NEW_LOG_DUAL, _LEAST_LOG_DUAL = -3.0, -12.0  # a cut's dual variable is its share of the mixture

_FOLDS = 5
_ENOUGH_HELD_OUT = 2000
_MOST_ROWS = 25_000
_PATIENCE = 2


def solve(problem: ConvexProblem, start: Point, tolerance: float, max_steps: int) -> Optimum:
    """L-BFGS on a thin factor of M, whose rank grows until the certificate holds."""
    point, steps, rounds = _normalised(problem, start), 0, 0
    while True:
        # Restarts renew the scaling but forget the curvature, so they become rarer.
        allowed = min(_STEPS_PER_ROUND * (1 + rounds // 2), max_steps - steps)
        point, taken = _descend(problem, point, allowed, 0 if rounds else _FIRST_STALL * tolerance)
        steps, rounds = steps + taken, rounds + 1
        objective, gap, gradients = problem.certificate(point)
        converged = problem.is_solved(objective, gap, tolerance)
        if converged or steps >= max_steps:
            return Optimum(point, objective, gap, converged, steps)
        point = _grown(problem, point, gradients)


def _descend(problem: ConvexProblem, start: Point, steps: int, stall: float = 0) -> tuple[Point, int]:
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


def _grown(problem: ConvexProblem, point: Point, gradients: Floats) -> Point:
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


def solve_dual(
    problem: ConvexProblem, row_loss: Squared | Poisson, weights: Floats, tolerance: float, max_steps: int
) -> Optimum:
    """Maximises D(t) = -Σwᵢℓᵢ*(tᵢ) - λ/2 ‖M(t)‖², where M(t) is the positive part of -(Σwᵢtᵢuᵢuᵢᵀ + μI) / λ.

    `problem.loss` is `row_loss` under `weights`, and λ, the Frobenius penalty, is above 0. There is an
    unknown per row, and each step is an eigendecomposition, so this suits few rows.
    """
    trace, frobenius, root = problem.penalty.trace, problem.penalty.frobenius, np.sqrt(problem.roughness)
    rows = problem.design.matrix / root

    def factor_of(slopes: Floats) -> Floats:
        eigenvalues, directions = np.linalg.eigh(-(rows.T * (weights * slopes)) @ rows)
        rank = max(int(np.count_nonzero(eigenvalues > trace)), 1)
        return (directions * np.sqrt(np.maximum(eigenvalues - trace, 0) / frobenius)).T[-rank:]

    def negated(slopes: Floats) -> tuple[float, Floats]:
        factor, (conjugates, wanted) = factor_of(slopes), row_loss.conjugate(slopes)
        value = weights @ conjugates + frobenius / 2 * np.sum(np.sum(factor**2, axis=1) ** 2)
        return float(value), weights * (wanted - np.sum((rows @ factor.T) ** 2, axis=1))

    options = {"maxiter": max_steps, "ftol": 0, "gtol": 1e-13, "maxcor": 30, "maxls": 100}
    bounds = Bounds(ub=row_loss.largest_slope)
    found = minimize(
        negated, np.zeros(len(rows)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    point = Point((factor_of(found.x) / root)[None], np.empty((0, len(root))))
    objective = problem.value_and_gradient(point)[0]
    gap = max(objective + float(found.fun), 0.0)
    return Optimum(point, objective, gap, problem.is_solved(objective, gap, tolerance), found.nit)


def solve_worst_case(
    problem: ConvexProblem,
    row_loss: RowLoss,
    risk: Risk,
    groups: Ints,
    shares: Floats,
    start: Point,
    tolerance: float,
    max_steps: int,
) -> Optimum:
    """Cutting planes: minimise a soft maximum over the weightings met so far, then ask for the next one.

    A risk is a maximum over row weights, and its corners would stall L-BFGS.
    Any mixture of those weightings gives a loss below the risk, and so a bound on the optimum.
    Trimming is not convex: there the bound is for the rows that are kept in the end.
    """
    point, cuts, log_duals = start, np.empty((0, len(shares))), np.empty(0)
    kept, gap, solved = shares, np.inf, False
    for steps in range(_STEPS_PER_CUT, max_steps + _STEPS_PER_CUT, _STEPS_PER_CUT):
        losses = row_loss(problem.outputs(point))[0]
        convex, now_kept = _without_trimming(risk, losses, groups, shares)
        if (solved or steps <= _EAGER_TRIMMING_STEPS) and not np.array_equal(kept, now_kept):
            kept, cuts, log_duals = now_kept, cuts[:0], log_duals[:0]
        value, weights = convex(losses, groups, kept)
        strongest = np.argsort(-log_duals)[: _MOST_CUTS - 1]
        cuts = np.vstack([cuts[strongest], weights])
        log_duals = np.append(log_duals[strongest], [_NEW_LOG_DUAL])
        # Cooling ahead of the gap makes the problem too stiff for a few steps, and the solver stalls.
        temperature = float(np.clip(2 * gap, tolerance * value, _HIGHEST_TEMPERATURE * value)) + 1e-9
        soft = replace(problem, loss=_soft_maximum(row_loss, cuts, log_duals, temperature))
        point = _descend(soft, point, _STEPS_PER_CUT)[0]

        # The method of multipliers: weight moves to the cuts that bind.
        losses = row_loss(problem.outputs(point))[0]
        log_duals = np.maximum(log_softmax(log_duals + cuts @ losses / temperature), _LEAST_LOG_DUAL)
        mixed = np.exp(log_softmax(log_duals)) @ cuts
        below, gap, gradients = replace(problem, loss=weighted(row_loss, mixed)).certificate(point)
        excess = max(convex(losses, groups, kept)[0] - float(mixed @ losses), 0.0)
        objective, gap = below + excess, gap + excess
        settled = np.array_equal(kept, _without_trimming(risk, losses, groups, shares)[1])
        solved = problem.is_solved(objective, gap, tolerance)
        if settled and solved:
            return Optimum(point, objective, gap, True, steps)
        last, point = point, _grown(problem, point, gradients)
    return Optimum(last, objective, gap, False, steps)


def _without_trimming(risk: Risk, losses: Floats, groups: Ints, shares: Floats) -> tuple[Risk, Floats]:
    """The convex risk inside, and what trimming leaves of the shares at these losses."""
    while isinstance(risk, Trimmed):
        shares = shares.copy()
        counted = shares > 0
        shares[counted] *= risk._kept(losses[counted], groups[counted], shares[counted])
        risk = risk.risk
    return risk, shares


def _soft_maximum(row_loss: RowLoss, cuts: Floats, log_duals: Floats, temperature: float) -> TotalLoss:
    def loss(outputs: Floats) -> tuple[float, Floats]:
        losses, slopes = row_loss(outputs)
        logits = log_duals + cuts @ losses / temperature
        total = np.logaddexp.reduce(logits)
        return temperature * float(total), slopes * (np.exp(logits - total) @ cuts)

    return loss


def search_rows(n_rows: int, rng: np.random.Generator) -> Ints:
    """A shuffled, bounded sample of the rows, so that choosing costs no more on a larger table."""
    return rng.permutation(n_rows)[:_MOST_ROWS]


def held_out_masks(n_rows: int) -> list[Bools]:
    """Five folds of shuffled rows, or as few of them as give a steady mean."""
    folds = min(_FOLDS, n_rows, -(-_FOLDS * _ENOUGH_HELD_OUT // n_rows))
    return [np.arange(n_rows) % _FOLDS == fold for fold in range(folds)]


def best_along(
    settings: Iterable[Setting], errors_of: Callable[[Setting], Floats], standard_errors: float
) -> tuple[Setting, float]:
    """Of ever more flexible settings, the first within `standard_errors` of the best; and its error.

    `errors_of` gives each held-out row's part of the total error.
    """
    tried: list[tuple[Setting, Floats]] = []
    for setting in settings:
        tried.append((setting, errors_of(setting)))
        best = int(np.argmin([errors.sum() for _, errors in tried]))
        if len(tried) - 1 - best >= _PATIENCE:
            break

    def is_close(errors: Floats) -> bool:
        excess = errors - tried[best][1]
        return bool(excess.sum() <= standard_errors * excess.std() * np.sqrt(len(excess)))

    return next((setting, float(errors.sum())) for setting, errors in tried if is_close(errors))


def best_near(count: int, start: int, error: Callable[[int], float]) -> int:
    """Walks downhill over range(count) from `start`, in whichever direction that is."""
    errors, best = {start: error(start)}, start
    for step in (-1, 1):
        while 0 <= best + step < count and best + step not in errors:
            errors[best + step] = error(best + step)
            best = min(errors, key=errors.__getitem__)
    return best
