"""The exact dual, with one unknown per row. Each step is an eigendecomposition, so it suits few rows."""

import numpy as np
from scipy.optimize import Bounds, minimize

from fewlabel._arrays import Floats
from fewlabel._psd.convex_problem import ConvexProblem, Optimum, Point
from fewlabel._psd.row_losses import Poisson, Squared


def solve_dual(
    problem: ConvexProblem, row_loss: Squared | Poisson, weights: Floats, tolerance: float, max_steps: int
) -> Optimum:
    """Maximises D(t) = -Σwᵢℓᵢ*(tᵢ) - λ/2 ‖M(t)‖², where M(t) is the positive part of -(Σwᵢtᵢuᵢuᵢᵀ + μI) / λ.

    `problem.loss` is `row_loss` under `weights`, and λ, the Frobenius penalty, is above 0.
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
