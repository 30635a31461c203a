"""What the page says of a fit: how wrong, how many of each, how much is safe, and whether to go on."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from fewlabel._estimators.tagger import tagged_rows
from fewlabel._learn.assess.assessment import Assessment
from fewlabel._learn.assess.doubling import doubling
from fewlabel._learn.assess.judging import FEWEST_RANDOM, judging
from fewlabel._learn.assess.powered_means import PoweredMean
from fewlabel._learn.model.conclusions import ClassTotal, bound_for, doubling_for, table_totals
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._report.advice import doubling_sentence
from fewlabel._report.wording import figure, share
from fewlabel._workflows.filling.tags.fitted_tags import TagFit
from fewlabel._workflows.labeling.answers_file import Estimate
from fewlabel._workflows.labeling.sample_fit import SampleFit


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


def figures_of(sample_fit: SampleFit, max_error: float) -> Figures:
    fit, estimate = sample_fit.fit, sample_fit.estimate()
    needed = max(FEWEST_RANDOM - sample_fit.n_random, 0)
    if estimate is None:
        return Figures(None, needed)
    if isinstance(fit, TagFit):
        totals, safe = _tag_totals(sample_fit, fit), None
        doubled = doubling(cast(Assessment, fit.estimator.assessment_), "classify", sample_fit.n_labeled, 0)
    else:
        (totals, safe), doubled = _totals_and_safe(sample_fit, fit.model, max_error), doubling_for(fit.model)
    if doubled is None:
        return Figures(estimate, needed, totals, safe)
    advice = doubling_sentence(doubled, share if sample_fit.names else figure)
    return Figures(estimate, needed, totals, safe, bool(doubled.worth_it), advice)


def _totals_and_safe(
    sample_fit: SampleFit, model: FittedModel, max_error: float
) -> tuple[tuple[Total, ...], SafeShare | None]:
    answers, safe = sample_fit.outputs, None
    if model.task == "classify":
        answers = np.column_stack([answers.argmax(axis=1), answers.max(axis=1)])
        bound = bound_for(model, max_error)
        covered = np.count_nonzero(bound.safe(answers[:, 1]) & sample_fit.familiar) / max(len(answers), 1)
        safe = SafeShare(float(covered), bound.labels_needed, bool(bound.within_reach))
    totals = (
        Total(each.value, each.share, *each.interval)
        if isinstance(each, ClassTotal)
        else Total("", each.mean, *each.interval)
        for each in table_totals(model, answers, sample_fit.n_blanks)
    )
    return tuple(totals), safe


def _tag_totals(sample_fit: SampleFit, fit: TagFit) -> tuple[Total, ...]:
    """Each tag is a choice between two classes: having it, and not."""
    tagged, totals = tagged_rows(fit.estimator), []
    judges, n_blanks = judging(tagged.chosen), sample_fit.n_blanks
    for at, name in enumerate(sample_fit.names):
        has, held_out, ends = tagged.has[judges, at], tagged.probabilities[judges, at], np.zeros(3)
        if len(sample_fit.blanks):
            powered = PoweredMean.fit(
                np.c_[has, ~has] * 1.0, np.c_[held_out, 1 - held_out], np.arange(len(has))
            )
            predicted = sample_fit.outputs[:, at].mean()
            found = powered.overall(np.array([predicted, 1 - predicted]), n_blanks, len(sample_fit.blanks))
            ends = np.array([found.mean[0], found.low[0], found.high[0]])
        counts = tagged.has[:, at].sum() + n_blanks * ends
        totals.append(Total(name, *(counts / (sample_fit.n_labeled + n_blanks)).tolist()))
    return tuple(sorted(totals, key=lambda total: -total.value))
