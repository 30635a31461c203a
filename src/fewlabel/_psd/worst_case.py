"""Minimising a risk, which is a maximum over row weights and so has corners that stall L-BFGS."""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from fewlabel._arrays import Floats, Ints
from fewlabel._psd.convex_problem import ConvexProblem, Loss, Optimum, Point
from fewlabel._psd.low_rank import descend, grown
from fewlabel._psd.row_losses import RowLoss, weighted
from fewlabel.risks import ImportanceWeighted, Risk, Trimmed

_STEPS_PER_CUT = 15
_WARMEST = 0.02  # the soft maximum's temperature, as a share of the risk
_MOST_CUTS = 60
_NEW_BELIEF, _LEAST_BELIEF = -3.0, -12.0  # logarithms of a cut's share of the mixture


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
    point, cuts, beliefs = start, np.empty((0, len(shares))), np.empty(0)
    kept, excess = shares, np.inf
    for steps in range(_STEPS_PER_CUT, max_steps + _STEPS_PER_CUT, _STEPS_PER_CUT):
        losses = row_loss(problem.outputs(point))[0]
        convex, now_kept = _without_trimming(risk, losses, groups, shares)
        if not np.array_equal(kept, now_kept):
            kept, cuts, beliefs = now_kept, cuts[:0], beliefs[:0]
        value, weights = convex(losses, groups, kept)
        strongest = np.argsort(-beliefs)[: _MOST_CUTS - 1]
        cuts, beliefs = np.vstack([cuts[strongest], weights]), np.append(beliefs[strongest], _NEW_BELIEF)
        temperature = float(np.clip(2 * excess, tolerance * value, _WARMEST * value)) + 1e-9
        soft = replace(problem, loss=_soft_maximum(row_loss, cuts, beliefs, temperature))
        point = descend(soft, point, _STEPS_PER_CUT)[0]

        # The method of multipliers: weight moves to the cuts that bind.
        losses = row_loss(problem.outputs(point))[0]
        beliefs = np.maximum(log_softmax(beliefs + cuts @ losses / temperature), _LEAST_BELIEF)
        mixed = np.exp(log_softmax(beliefs)) @ cuts
        below, gap, gradients = replace(problem, loss=weighted(row_loss, mixed)).certificate(point)
        excess = max(convex(losses, groups, kept)[0] - float(mixed @ losses), 0.0)
        objective, gap = below + excess, gap + excess
        settled = np.array_equal(kept, _without_trimming(risk, losses, groups, shares)[1])
        if settled and problem.is_solved(objective, gap, tolerance):
            return Optimum(point, objective, gap, True, steps)
        last, point = point, grown(problem, point, gradients)
    return Optimum(last, objective, gap, False, steps)


def _without_trimming(risk: Risk, losses: Floats, groups: Ints, shares: Floats) -> tuple[Risk, Floats]:
    """The convex risk inside, and the shares with 0 for the rows that are dropped at these losses."""
    while isinstance(risk, Trimmed):
        shares = shares * (Trimmed(ImportanceWeighted(), risk.drop)(losses, groups, shares)[1] > 0)
        risk = risk.risk
    return risk, shares


def _soft_maximum(row_loss: RowLoss, cuts: Floats, beliefs: Floats, temperature: float) -> Loss:
    def loss(outputs: Floats) -> tuple[float, Floats]:
        losses, slopes = row_loss(outputs)
        logits = beliefs + cuts @ losses / temperature
        total = np.logaddexp.reduce(logits)
        return temperature * float(total), slopes * (np.exp(logits - total) @ cuts)

    return loss
