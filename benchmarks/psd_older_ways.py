"""Three older ways to keep a model on Gaussian features v(x) from going negative.

exp:   exp(θᵀv), whose integral needs a grid.
grid:  θᵀv, held at or above 0 on a grid of points.
NW:    Σαᵢvᵢ with α ≥ 0 (Nadaraya–Watson), which is never narrower than its kernel.
"""

import warnings
from itertools import product

import cvxpy as cp
import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel

WAYS = ("exp", "grid", "NW")
BROAD_SHARE = 1e-3  # as in PSDDensity; without it one negative value would make a mean log density -inf


def kernel_on(X, size):
    """From a width to the features."""
    centres = np.unique(X, axis=0)
    if len(centres) > size:
        centres = KMeans(size, n_init=1, max_iter=20, random_state=0).fit(X[:10_000]).cluster_centers_
    return lambda width: lambda rows: rbf_kernel(rows, centres, gamma=0.5 / width**2)


def grid_around(X, points, margin):
    """The points, and the volume of a cell."""
    steps = round(points ** (1 / X.shape[1]))
    axes = np.linspace(X.min(axis=0) - margin, X.max(axis=0) + margin, steps).T
    return np.array(list(product(*axes))), np.prod(axes[:, 1] - axes[:, 0])


def exp_density(features, X, width, ridge):
    grid, cell = grid_around(X, 1600, 1.0)
    on_grid, mean = features(grid), features(X).mean(axis=0)
    base = norm.logpdf(grid).sum(axis=1)

    def loss(theta):
        logs = on_grid @ theta + base
        value = logsumexp(logs) - mean @ theta + ridge * theta @ theta / 2
        return value, softmax(logs) @ on_grid - mean + ridge * theta

    theta = minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    total = logsumexp(on_grid @ theta + base) + np.log(cell)
    return lambda rows: np.exp(features(rows) @ theta + norm.logpdf(rows).sum(axis=1) - total)


def grid_density(features, X, width, ridge):
    volume, on_rows = (2 * np.pi * width**2) ** (X.shape[1] / 2), features(X)
    on_grid = features(grid_around(X, 400, 0.5)[0])
    theta = cp.Variable(on_rows.shape[1])
    loss = -cp.sum(cp.log(on_rows @ theta + 1e-6)) / len(X) + ridge * cp.sum_squares(theta)
    if not _solved(loss, [cp.sum(theta) == 1, on_grid @ theta >= 0]):
        return lambda rows: np.zeros(len(rows))
    return lambda rows: features(rows) @ theta.value / volume


def nw_density(features, X, width, ridge):
    on_rows = features(X) + 1e-300
    shares = np.full(on_rows.shape[1], 1 / on_rows.shape[1])
    for _ in range(50):
        shares *= (1 / (on_rows @ shares)) @ on_rows / len(X)
    return lambda rows: features(rows) @ shares / (2 * np.pi * width**2) ** (X.shape[1] / 2)


def log_density(density, rows):
    broad = norm.pdf(rows, scale=1.5).prod(axis=1)
    return np.log((1 - BROAD_SHARE) * np.maximum(density(rows), 0) + BROAD_SHARE * broad)


def tuned_density(way, X):
    """For standardised, shuffled rows. None where there are too many columns for a grid."""
    if way != "NW" and X.shape[1] > 2:
        return None
    fit = {"exp": exp_density, "grid": grid_density, "NW": nw_density}[way]
    size, cut = (100 if way == "NW" else 30), len(X) * 3 // 4
    widths = np.geomspace(0.1, 1.1, 8) if way == "NW" else (0.15, 0.3, 0.6)
    ridges = {"exp": (1e-2, 1e-4), "grid": (0.1,), "NW": (0,)}[way]
    kernel = kernel_on(X[:cut], size)

    def held_out(setting):
        return log_density(fit(kernel(setting[0]), X[:cut], *setting), X[cut:]).mean()

    width, ridge = max(product(widths, ridges), key=held_out)
    return fit(kernel_on(X, size)(width), X, width, ridge)


def regression(way, features, X, y, ridge, grid):
    """Each has a constant feature too, and minimises the squared error of y ≥ 0."""

    def design(rows):
        return np.column_stack([features(rows), np.ones(len(rows))])

    V, unit = design(X), y.mean()
    y, ridges = y / unit, ridge * np.append(np.ones(V.shape[1] - 1), 1e-6)
    if way == "exp":

        def loss(theta):
            means = np.exp(np.minimum(V @ theta, 30))
            value = np.mean((means - y) ** 2) + ridges @ theta**2
            return value / 2, (means - y) * means @ V / len(y) + ridges * theta

        theta = minimize(loss, np.zeros(V.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 200}).x
        return lambda rows: unit * np.exp(design(rows) @ theta)
    root = np.linalg.cholesky(V.T @ V / len(y) + np.diag(ridges)).T
    wanted = np.linalg.solve(root.T, y @ V / len(y))
    if way == "NW":
        theta = nnls(root, wanted, maxiter=10_000)[0]
    else:
        unknown = cp.Variable(V.shape[1])
        _solved(cp.sum_squares(root @ unknown - wanted), [design(grid) @ unknown >= 0])
        theta = unknown.value
    return lambda rows: unit * design(rows) @ theta


def _solved(loss, constraints):
    problem = cp.Problem(cp.Minimize(loss), constraints)
    try:
        with warnings.catch_warnings(action="ignore"):
            problem.solve(cp.CLARABEL)
    except cp.SolverError:
        return False
    return problem.status.startswith("optimal")
