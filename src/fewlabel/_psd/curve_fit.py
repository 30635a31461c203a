"""Fitting a non-negative function, and what is made of such functions: quantiles, and a precision."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from fewlabel._arrays import Floats
from fewlabel._compute.kmeans import kmeans
from fewlabel._compute.machine import Machine, single_threaded_blas
from fewlabel._compute.progress import progress
from fewlabel._psd.convex_problem import Penalty
from fewlabel._psd.curves import Curves, FeatureMap, GaussianFeatures, GivenFeatures
from fewlabel._psd.dual import solve_dual
from fewlabel._psd.regression_solver import Examples, Goal, RegressionSolver
from fewlabel._psd.row_losses import NormalLikelihood, Pinball, Poisson, RowLoss, Squared
from fewlabel._psd.search import best_near
from fewlabel._psd.settings import SEARCH_STEPS, SEARCH_TOLERANCE, PSDSettings, SolverReport
from fewlabel._psd.widening import Widening
from fewlabel.risks import Risk

_WIDTHS = 2.0 ** np.arange(-5, 3)  # times the rows' root mean squared distance from their mean
_FIRST_WIDTH = 5
_STRENGTHS = [0.25**power for power in range(1, 11)]
_MOST_CENTRES = 200
_FIRST_CORNER, _LEAST_CORNER = 0.1, 0.005
_CORNER = 0.25  # of the median residual: widens normal quantiles by under 1%


@dataclass(frozen=True, eq=False)
class CurveSearch:
    """The rows of a fit, and its search for a width and a penalty."""

    examples: Examples
    sample: Examples  # the shuffled part of them that choices are made on
    candidates: list[FeatureMap]  # from narrow to wide
    settings: PSDSettings
    machine: Machine
    verbose: bool

    def choose(
        self, among: list[FeatureMap], goal: Goal, penalties: list[Penalty], first: int = _FIRST_WIDTH
    ) -> tuple[FeatureMap, Penalty]:
        if len(among) == len(penalties) == 1:
            return among[0], penalties[0]
        best: dict[int, Penalty] = {}

        def error(at: int) -> float:
            solver = RegressionSolver(among[at], self.sample, self.machine)
            best[at], least = solver.best_penalty(goal, penalties)
            return least

        at = best_near(len(among), min(first, len(among) - 1), error)
        return among[at], best[at]


def gaussian_candidates(
    all_rows: Floats, rows: Floats, settings: PSDSettings, rng: np.random.Generator
) -> list[FeatureMap]:
    """Ever wider kernels on the same centres: the distinct `rows` themselves, if they are few enough."""
    size = settings.n_centres or min(20 + int(np.sqrt(2 * len(rows) * rows.shape[1])), _MOST_CENTRES)
    rows, spread = rows.astype(float), GivenFeatures.of(rows)
    centres = np.unique(rows, axis=0)
    if len(centres) > size:
        centres = np.unique(kmeans(rows - spread.mean, size, rng)[0], axis=0) + spread.mean
    widths = [settings.width] if settings.width else _WIDTHS * spread.length
    low, high = all_rows.min(axis=0), all_rows.max(axis=0)
    return [GaussianFeatures(centres, float(width), low, high) for width in widths]


def fit_non_negative(
    search: CurveSearch, loss: Callable[[Floats], RowLoss], risk: Risk, *, dual: bool
) -> tuple[Curves, SolverReport]:
    examples, settings = search.examples, search.settings
    shares = examples.weights / examples.weights.sum()
    goal = Goal(loss, np.array([max(float(shares @ examples.targets), 0.01)]), has_linear=False, risk=risk)
    with single_threaded_blas(), progress("Fitting", 2, show=search.verbose) as advance:
        features, penalty = search.choose(search.candidates, goal, _penalties(settings, 0.0))
        advance(1)
        solver = RegressionSolver(features, examples, search.machine)
        row_loss = loss(examples.targets)
        if not (dual and isinstance(row_loss, Squared | Poisson)):
            return solver.fit(goal, penalty, settings)
        problem = solver.problem(goal, penalty, shares)
        solution = solve_dual(problem, row_loss, shares, settings.tolerance, settings.max_steps)
        return solver.curves_of(problem, solution)


def fit_quantiles(search: CurveSearch, levels: Floats) -> tuple[Curves, SolverReport, Widening | None]:
    """`levels` ascend and include 0.5. The median alone chooses the width and its ridge."""
    sample, settings, machine = search.sample, search.settings, search.machine
    median = Goal(
        partial(Pinball, levels=np.array([0.5]), corner=_FIRST_CORNER), np.empty(0), has_linear=True
    )
    ridges = [Penalty(0, 0, ridge) for ridge in ([settings.ridge] if settings.ridge else _STRENGTHS)]
    with single_threaded_blas(), progress("Fitting", 3, show=search.verbose) as advance:
        features, penalty = search.choose(search.candidates, median, ridges)
        rough = replace(settings, tolerance=SEARCH_TOLERANCE, max_steps=SEARCH_STEPS)
        curve = RegressionSolver(features, sample, machine).fit(median, penalty, rough)[0]
        residuals = sample.targets - curve(sample.rows, machine)[0]
        noise = max(float(np.median(np.abs(residuals))), _LEAST_CORNER / _CORNER)
        advance(1)
        normal_steps = np.diff(ndtri(levels)) * noise / ndtri(0.75)
        goal = Goal(partial(Pinball, levels=levels, corner=_CORNER * noise), normal_steps, has_linear=True)
        penalties = _penalties(settings, penalty.ridge)
        penalty = search.choose([features], goal, penalties if len(levels) > 1 else penalties[:1])[1]
        widening = None
        if len(levels) > 1:
            solver = RegressionSolver(features, sample, machine)
            held_out, tested = solver.cross_validation(goal)(penalty), solver.tested
            widening = Widening.fit(
                held_out[:, tested], levels, sample.targets[tested], sample.weights[tested]
            )
        advance(1)
        return *RegressionSolver(features, search.examples, machine).fit(goal, penalty, settings), widening


def fit_mean_variance(search: CurveSearch) -> tuple[Curves, SolverReport, float, float]:
    """Also the usual noise, which is the curves' unit, and the floor of their precision.

    A fit of constant variance finds those two, and where the search for the penalties starts.
    """
    sample, settings, machine = search.sample, search.settings, search.machine
    plain = Goal(Squared, np.empty(0), has_linear=True)
    ridges = [settings.ridge] if settings.ridge else _STRENGTHS
    with single_threaded_blas(), progress("Fitting", 3, show=search.verbose) as advance:
        features, penalty = search.choose(search.candidates, plain, [Penalty(0, 0, one) for one in ridges])
        solver = RegressionSolver(features, sample, machine)
        squares = (solver.cross_validation(plain)(penalty)[0] - sample.targets)[solver.tested] ** 2
        variance = max(float(np.average(squares, weights=sample.weights[solver.tested])), _LEAST_CORNER**2)
        # No row's deviation is taken to exceed the largest error, or h / g could be anything.
        noise, floor = np.sqrt(variance), variance / max(float(squares.max()), 4 * variance)
        goal = Goal(partial(NormalLikelihood, noise=noise, floor=floor), np.ones(1), has_linear=True)
        advance(1)
        features, penalty = search.choose([features], goal, _penalties(settings, penalty.ridge))
        if not settings.ridge:
            nearby = [replace(penalty, ridge=penalty.ridge * 4.0**step) for step in range(1, -5, -1)]
            features, penalty = search.choose(
                search.candidates, goal, nearby, search.candidates.index(features)
            )
        advance(1)
        return (
            *RegressionSolver(features, search.examples, machine).fit(goal, penalty, settings),
            noise,
            floor,
        )


def _penalties(settings: PSDSettings, ridge: float) -> list[Penalty]:
    strengths = _STRENGTHS if settings.trace is None else [settings.trace]
    return [settings.penalty(strength, strength, ridge) for strength in strengths]
