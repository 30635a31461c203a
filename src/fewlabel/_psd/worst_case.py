"""Minimising a risk, which is a maximum over row weights and so has corners that stall L-BFGS."""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from fewlabel._arrays import Floats, Ints
from fewlabel._psd.convex_problem import ConvexProblem, Optimum, Point, TotalLoss
from fewlabel._psd.low_rank import descend, grown
from fewlabel._psd.row_losses import RowLoss, weighted
from fewlabel.risks import Risk, Trimmed

_STEPS_PER_CUT = 15
_HIGHEST_TEMPERATURE = 0.02  # of the soft maximum, as a share of the risk
_MOST_CUTS = 60
# Later, the trimmed rows change only at an optimum: changing them after every cut can cycle for ever.
_EAGER_TRIMMING_STEPS = 300
_NEW_LOG_DUAL, _LEAST_LOG_DUAL = -3.0, -12.0  # a cut's dual variable is its share of the mixture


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
        log_duals = np.append(log_duals[strongest], _NEW_LOG_DUAL)
        # Cooling ahead of the gap makes the problem too stiff for a few steps, and the solver stalls.
        temperature = float(np.clip(2 * gap, tolerance * value, _HIGHEST_TEMPERATURE * value)) + 1e-9
        soft = replace(problem, loss=_soft_maximum(row_loss, cuts, log_duals, temperature))
        point = descend(soft, point, _STEPS_PER_CUT)[0]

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
        last, point = point, grown(problem, point, gradients)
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
