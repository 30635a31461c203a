"""What the page says of a fit: how wrong, how many of each, how much is safe, and whether to go on."""

from dataclasses import dataclass

import numpy as np

from fewlabel._learn.assess.judging import FEWEST_RANDOM
from fewlabel._learn.model.conclusions import ClassTotal, bound_for, doubling_for, table_totals
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._report.advice import doubling_sentence
from fewlabel._report.wording import figure, share
from fewlabel._workflows.labeling.answers_file import Estimate
from fewlabel._workflows.labeling.outlook import Outlook


@dataclass(frozen=True)
class Total:
    name: str  # empty for a quantity
    value: float  # the share of all rows, or their mean
    low: float
    high: float


@dataclass(frozen=True)
class SafeShare:
    share: float  # of the blanks
    labels_needed: int | None  # for any promise, if there is none yet
    within_reach: bool


@dataclass(frozen=True)
class Figures:
    estimate: Estimate | None
    spot_checks_needed: int  # before they alone judge
    totals: tuple[Total, ...] = ()
    safe: SafeShare | None = None
    worth_going_on: bool | None = None
    advice: str | None = None


def figures_of(outlook: Outlook, max_error: float) -> Figures:
    model, estimate = outlook.model, outlook.estimate()
    needed = max(FEWEST_RANDOM - outlook.n_random, 0) if outlook.n_random < outlook.n_labeled else 0
    if estimate is None or not isinstance(model, FittedModel):
        return Figures(estimate, needed)
    answers, safe = outlook.outputs, None
    if model.task == "classify":
        answers = np.column_stack([answers.argmax(axis=1), answers.max(axis=1)])
        bound = bound_for(model, max_error)
        covered = float(bound.safe(answers[:, 1]).sum() / max(len(answers), 1))
        safe = SafeShare(covered, bound.labels_needed, bound.within_reach)
    totals = tuple(
        Total(each.value, each.share, *each.interval)
        if isinstance(each, ClassTotal)
        else Total("", each.mean, *each.interval)
        for each in table_totals(model, answers, outlook.n_blanks)
    )
    if (doubling := doubling_for(model)) is None:
        return Figures(estimate, needed, totals, safe)
    advice = doubling_sentence(doubling, share if model.task == "classify" else figure)
    # A few labels that happen to be right are no reason to stop.
    worth_it = doubling.worth_it or outlook.n_random < FEWEST_RANDOM
    return Figures(estimate, needed, totals, safe, worth_it, advice)
