"""Fitting a non-negative function, or quantiles that step from the median by such functions."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from fewlabel._arrays import Floats
from fewlabel._compute.kmeans import kmeans
from fewlabel._compute.machine import Machine, single_threaded_blas
from fewlabel._compute.progress import progress
from fewlabel._psd.convex_problem import Penalty
from fewlabel._psd.curves import Curves, Features, GaussianFeatures, GivenFeatures
from fewlabel._psd.dual import solve_dual
from fewlabel._psd.regression_solver import Examples, Goal, RegressionSolver
from fewlabel._psd.row_losses import Pinball, Poisson, Squared
from fewlabel._psd.search import best_near
from fewlabel._psd.settings import SEARCH_STEPS, SEARCH_TOLERANCE, Report, Settings
from fewlabel.risks import Risk

_WIDTHS = 2.0 ** np.arange(-5, 3)  # times the rows' root mean squared distance from their mean
_FIRST_WIDTH = 5
_STRENGTHS = [0.25**power for power in range(1, 11)]
_MOST_CENTRES = 200
_FIRST_CORNER, _LEAST_CORNER = 0.1, 0.005
_CORNER = 0.25  # of the median residual: widens normal quantiles by under 1%


@dataclass(frozen=True, eq=False)
class Material:
    """What a fit works from."""

    examples: Examples
    some: Examples  # the shuffled part of them that choices are made on
    candidates: list[Features]  # from narrow to wide
    settings: Settings
    machine: Machine
    verbose: bool

    def choose(self, among: list[Features], goal: Goal, penalties: list[Penalty]) -> tuple[Features, Penalty]:
        if len(among) == len(penalties) == 1:
            return among[0], penalties[0]
        best: dict[int, Penalty] = {}

        def error(at: int) -> float:
            best[at], least = RegressionSolver(among[at], self.some, self.machine).best_penalty(
                goal, penalties
            )
            return least

        at = best_near(len(among), min(_FIRST_WIDTH, len(among) - 1), error)
        return among[at], best[at]


def gaussian_candidates(
    all_rows: Floats, rows: Floats, settings: Settings, rng: np.random.Generator
) -> list[Features]:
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
    material: Material, loss: type[Squared | Poisson], risk: Risk, *, dual: bool
) -> tuple[Curves, Report]:
    examples, settings = material.examples, material.settings
    shares = examples.weights / examples.weights.sum()
    goal = Goal(loss, np.array([max(float(shares @ examples.targets), 0.01)]), has_linear=False, risk=risk)
    with single_threaded_blas(), progress("Fitting", 2, show=material.verbose) as advance:
        features, penalty = material.choose(material.candidates, goal, _penalties(settings, 0.0))
        advance(1)
        bench = RegressionSolver(features, examples, material.machine)
        if not dual:
            return bench.fit(goal, penalty, settings)
        problem = bench.problem(goal, penalty, shares)
        solution = solve_dual(problem, loss(examples.targets), shares, settings.tolerance, settings.max_steps)
        return bench.concluded(problem, solution)


def fit_quantiles(material: Material, levels: Floats) -> tuple[Curves, Report]:
    """`levels` ascend and include 0.5. The median alone chooses the width and its ridge."""
    some, settings, machine = material.some, material.settings, material.machine
    median = Goal(
        partial(Pinball, levels=np.array([0.5]), corner=_FIRST_CORNER), np.empty(0), has_linear=True
    )
    ridges = [Penalty(0, 0, ridge) for ridge in ([settings.ridge] if settings.ridge else _STRENGTHS)]
    with single_threaded_blas(), progress("Fitting", 3, show=material.verbose) as advance:
        features, penalty = material.choose(material.candidates, median, ridges)
        rough = replace(settings, tolerance=SEARCH_TOLERANCE, max_steps=SEARCH_STEPS)
        medians = RegressionSolver(features, some, machine).fit(median, penalty, rough)[0](
            some.rows, machine
        )[0]
        noise = max(float(np.median(np.abs(some.targets - medians))), _LEAST_CORNER / _CORNER)
        advance(1)
        normal_steps = np.diff(ndtri(levels)) * noise / ndtri(0.75)
        goal = Goal(partial(Pinball, levels=levels, corner=_CORNER * noise), normal_steps, has_linear=True)
        penalties = _penalties(settings, penalty.ridge)
        penalty = material.choose([features], goal, penalties if len(levels) > 1 else penalties[:1])[1]
        advance(1)
        return RegressionSolver(features, material.examples, machine).fit(goal, penalty, settings)


def _penalties(settings: Settings, ridge: float) -> list[Penalty]:
    strengths = _STRENGTHS if settings.trace is None else [settings.trace]
    return [settings.penalty(strength, strength, ridge) for strength in strengths]
