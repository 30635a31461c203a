"""How good is the model? Everything here comes from held-out predictions."""

from typing import Any, Literal

import numpy as np
from scipy.stats import t as student

from fewlabel._arrays import Floats
from fewlabel._learn.group_scores import GroupScores
from fewlabel._learn.intervals import rate_interval, rmse_interval
from fewlabel._spectral.pool import Labels
from fewlabel._stored import fitted

Helped = Literal["yes", "no", "unclear"]

# Held-out errors share their training labels, so they vary more than independent ones would.
_RATE_WIDENING, _RMSE_WIDENING = 1.3, 1.15
FEWEST_UNITS = 4


@fitted
class Assessment:
    """An estimate of how the model does on the rows without a label.

    Attributes
    ----------
    error : the error rate, or the RMSE in the target's units; NaN if there are too few labels to say.
    interval : holds the true error about 9 times in 10.
    baseline_error : the error of always guessing the commonest class or the mean.
    labels_only_error : the error of the priors that ignore unlabeled rows.
    unlabeled_helped : "yes", "no" or "unclear".
    weights : each prior's weight in the blend, largest first.
    recall : for each class, the share of its labeled rows that was predicted rightly.
    by_group : the held-out score of each group given to `fit`, crossed with the class if the risk is.
    warnings : reasons to trust these figures less.
    """

    error: float
    interval: tuple[float, float]
    baseline_error: float
    labels_only_error: float
    unlabeled_helped: Helped
    weights: dict[str, float]
    recall: dict[Any, float]
    by_group: GroupScores | None
    warnings: tuple[str, ...]


def row_errors(scores: Floats, labels: Labels) -> Floats:
    """Per row: 1 for a wrong class, or the squared error."""
    if labels.classify:
        return 1 - labels.targets[np.arange(len(labels)), scores.argmax(axis=1)]
    return np.square(scores - labels.targets)[:, 0]


def overall_error(scores: Floats, labels: Labels) -> float:
    """The error rate, or the RMSE of the standardised target."""
    if labels.units.max() + 1 < FEWEST_UNITS:
        return np.nan
    mean = float(labels.weights @ row_errors(scores, labels)) / len(labels)
    return mean if labels.classify else mean**0.5


def baseline_error(labels: Labels) -> float:
    mean = labels.weights @ labels.targets / len(labels)
    return overall_error(np.broadcast_to(mean, labels.targets.shape), labels)


def error_interval(scores: Floats, labels: Labels) -> tuple[float, float]:
    if np.isnan(overall_error(scores, labels)):
        return np.nan, np.nan
    mean, deviation = _mean_and_its_deviation(row_errors(scores, labels), labels)
    unit_weights = np.bincount(labels.units, labels.weights)
    reach = float(student.ppf(0.95, len(unit_weights) - 1))
    if labels.classify:
        # As many independent rows as the units are worth.
        fewest = len(labels) ** 2 / np.square(unit_weights).sum()
        n = np.clip(mean * (1 - mean) / deviation**2, 1, len(labels)) if deviation > 1e-9 else fewest
        return rate_interval(mean, float(n), _RATE_WIDENING * reach)
    return rmse_interval(mean, deviation, len(unit_weights), _RMSE_WIDENING * reach)


def unlabeled_helped(scores: Floats, labels_only: Floats, labels: Labels) -> Helped:
    """A paired test on squared errors, which few labels measure far better than they do error rates.

    A small gain is left unclear, as it often fails to show in the error on new rows.
    """
    with_them, without = (np.square(s - labels.targets).sum(axis=1) for s in (scores, labels_only))
    gain, deviation = _mean_and_its_deviation(without - with_them, labels)
    loss = labels.weights @ without / len(labels)
    if gain > max(2 * deviation, 0.2 * loss):
        return "yes"
    return "no" if gain + 2 * deviation < 0.05 * loss else "unclear"


def recall(scores: Floats, labels: Labels) -> Floats:
    weighted = labels.weights[:, None] * labels.targets
    return (1 - row_errors(scores, labels)) @ weighted / weighted.sum(axis=0)


def label_doubt(scores: Floats, labels: Labels, spreads: Floats | None) -> Floats:
    """From 0 to 1. For classes it is the margin of the likeliest other class, and 0.5 is a tie."""
    if spreads is not None:
        sizes = np.abs(scores - labels.targets)[:, 0] / spreads
        # Four robust deviations give 0.8. The floor keeps an almost exact fit from doubting its rounding.
        squared = np.square(sizes / max(1.4826 * float(np.median(sizes)), 0.02))
        return squared / (squared + 4)
    given = (scores * labels.targets).sum(axis=1)
    doubt = (1 + (scores * (1 - labels.targets)).max(axis=1) - given) / 2
    # Without its only label a class cannot be predicted, which says little against that label.
    alone = labels.targets @ (labels.targets.sum(axis=0) == 1) > 0
    return np.where(alone, np.minimum(doubt, 0.75), doubt)


def _mean_and_its_deviation(values: Floats, labels: Labels) -> tuple[float, float]:
    mean = float(labels.weights @ values) / len(labels)
    by_unit = np.bincount(labels.units, labels.weights * (values - mean)) / len(labels)
    return mean, float(np.sqrt(np.square(by_unit).sum() * len(by_unit) / (len(by_unit) - 1)))
