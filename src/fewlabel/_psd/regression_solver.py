"""Repeated fits of a PSD regression on one set of features."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import Machine, slices
from fewlabel._psd.convex_problem import ConvexProblem, Optimum, Penalty, Point
from fewlabel._psd.curves import Curves, FeatureMap
from fewlabel._psd.design import Basis, Design
from fewlabel._psd.low_rank import solve
from fewlabel._psd.row_losses import RowLoss, weighted
from fewlabel._psd.search import best_along, held_out_masks
from fewlabel._psd.settings import SEARCH_STEPS, SEARCH_TOLERANCE, PSDSettings, SolverReport
from fewlabel._psd.worst_case import solve_worst_case
from fewlabel.risks import Mean, Risk

_RISK_EFFORT = 4  # a risk has its row weights to find as well


@dataclass(frozen=True, eq=False)
class Examples:
    rows: Floats
    targets: Floats  # of about unit size
    weights: Floats
    groups: Ints  # all 0 unless the risk reads them

    def take(self, chosen: Ints) -> "Examples":
        return Examples(self.rows[chosen], self.targets[chosen], self.weights[chosen], self.groups[chosen])


@dataclass(frozen=True, eq=False)
class Goal:
    """What is minimised, and the outputs that it takes."""

    loss_of: Callable[[Floats], RowLoss]  # from the targets
    levels: Floats  # a constant to start each PSD output from
    has_linear: bool
    risk: Risk = field(default_factory=Mean)


class RegressionSolver:
    def __init__(self, features: FeatureMap, examples: Examples, machine: Machine) -> None:
        self.features, self.examples = features, examples
        rows, kernel = examples.rows, features.kernel()
        machine.require(32 * len(kernel) ** 2, f"A PSD model on {len(kernel):,} features")
        parts = (features(rows[tile]) for tile in slices(len(rows), machine.tile_rows(8 * len(kernel))))
        mass = sum((part.T @ part for part in parts), np.zeros(kernel.shape)) / len(rows)
        self._basis = Basis.seen_by_rows(mass, kernel)
        self._constant = kernel[-1] @ self._basis.directions / self._basis.roughness
        self._design = Design.build(lambda tile: features(rows[tile]), len(rows), self._basis, machine, float)
        self._masks = held_out_masks(len(rows))
        self.tested = np.any(self._masks, axis=0)

    def problem(self, goal: Goal, penalty: Penalty, weights: Floats) -> ConvexProblem:
        loss = weighted(goal.loss_of(self.examples.targets), weights / weights.sum())
        return ConvexProblem(self._design, self._basis.roughness, loss, penalty)

    def start(self, goal: Goal) -> Point:
        factors = np.sqrt(goal.levels)[:, None, None] * self._constant
        return Point(factors, np.zeros((int(goal.has_linear), len(self._constant))))

    def solve(
        self, goal: Goal, penalty: Penalty, weights: Floats, start: Point, tolerance: float, max_steps: int
    ) -> Optimum:
        problem = self.problem(goal, penalty, weights)
        if goal.risk == Mean():
            return solve(problem, start, tolerance, max_steps)
        row_loss, groups = goal.loss_of(self.examples.targets), self.examples.groups
        return solve_worst_case(problem, row_loss, goal.risk, groups, weights, start, tolerance, max_steps)

    def fit(self, goal: Goal, penalty: Penalty, settings: PSDSettings) -> tuple[Curves, SolverReport]:
        weights, start = self.examples.weights, self.start(goal)
        solution = self.solve(goal, penalty, weights, start, settings.tolerance, settings.max_steps)
        return self.curves_of(self.problem(goal, penalty, weights), solution)

    def curves_of(self, problem: ConvexProblem, solution: Optimum) -> tuple[Curves, SolverReport]:
        point, back = solution.point, self._basis.directions.T
        return Curves(self.features, point.factors @ back, point.linear @ back), SolverReport.of(
            problem, solution
        )

    def best_penalty(self, goal: Goal, penalties: list[Penalty]) -> tuple[Penalty, float]:
        """The choice among ever weaker `penalties`, and its held-out risk."""
        held_out, examples = self.cross_validation(goal), self.examples
        row_loss, tested = goal.loss_of(examples.targets), examples.weights * self.tested

        def errors(penalty: Penalty) -> Floats:
            losses = np.where(self.tested, row_loss(held_out(penalty))[0], 0)
            return goal.risk(losses, examples.groups, tested)[1] * losses

        return best_along(penalties, errors, standard_errors=0.5)

    def cross_validation(self, goal: Goal) -> Callable[[Penalty], Floats]:
        """From a penalty to the outputs at the `tested` rows. Each call starts where the last one ended."""
        points = [self.start(goal)] * len(self._masks)
        steps = SEARCH_STEPS * (1 if goal.risk == Mean() else _RISK_EFFORT)

        def held_out(penalty: Penalty) -> Floats:
            outputs = np.zeros((len(goal.levels) + goal.has_linear, len(self._design)))
            for fold, mask in enumerate(self._masks):
                weights = self.examples.weights * ~mask
                points[fold] = self.solve(goal, penalty, weights, points[fold], SEARCH_TOLERANCE, steps).point
                outputs[:, mask] = points[fold].outputs(self._design.project(points[fold].vectors))[:, mask]
            return outputs

        return held_out
