"""How good is the model? Everything here comes from held-out predictions."""

from typing import Any, Literal

import numpy as np
from scipy.stats import t as student

from fewlabel._arrays import Floats
from fewlabel._spectral.pool import Labels
from fewlabel._stored import fitted

Helped = Literal["yes", "no", "unclear"]

# Held-out errors share their training labels, so they vary more than independent ones would.
_WIDENING = 1.15
_FEWEST_UNITS = 4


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
    warnings : reasons to trust these figures less.
    """

    error: float
    interval: tuple[float, float]
    baseline_error: float
    labels_only_error: float
    unlabeled_helped: Helped
    weights: dict[str, float]
    recall: dict[Any, float]
    warnings: tuple[str, ...]


def row_errors(scores: Floats, labels: Labels) -> Floats:
    """Per row: 1 for a wrong class, or the squared error."""
    if labels.classify:
        return 1 - labels.targets[np.arange(len(labels)), scores.argmax(axis=1)]
    return np.square(scores - labels.targets)[:, 0]


def overall_error(scores: Floats, labels: Labels) -> float:
    """The error rate, or the RMSE of the standardised target."""
    if labels.units.max() + 1 < _FEWEST_UNITS:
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
    reach = _WIDENING * float(student.ppf(0.95, len(unit_weights) - 1))
    if labels.classify:
        # Wilson's interval, for as many independent rows as the units are worth.
        fewest = len(labels) ** 2 / np.square(unit_weights).sum()
        n = np.clip(mean * (1 - mean) / deviation**2, 1, len(labels)) if deviation > 1e-9 else fewest
        half = reach * np.sqrt(mean * (1 - mean) / n + (reach / n) ** 2 / 4)
        low, high = (mean + reach**2 / (2 * n) + np.array([-half, half])) / (1 + reach**2 / n)
        return float(np.clip(low, 0, mean)), float(np.clip(high, mean, 1))
    # Squared errors have a long tail that few labels tend to miss, so the interval leans upwards.
    relative = max(deviation / (mean or 1), np.sqrt(2 / len(unit_weights)))
    return float(np.sqrt(mean * np.exp(-reach * relative))), float(
        np.sqrt(mean * np.exp(1.3 * reach * relative))
    )


def unlabeled_helped(scores: Floats, labels_only: Floats, labels: Labels, their_weight: float) -> Helped:
    """A paired test on squared errors, which few labels measure far better than they do error rates."""
    if their_weight == 0:
        return "no"
    with_them, without = (np.square(s - labels.targets).sum(axis=1) for s in (scores, labels_only))
    gain, deviation = _mean_and_its_deviation(without - with_them, labels)
    matters = 0.05 * labels.weights @ without / len(labels)
    fewer_errors = overall_error(scores, labels) <= overall_error(labels_only, labels)
    if fewer_errors and gain > max(1.5 * deviation, 2 * matters):
        return "yes"
    return "no" if gain + 1.5 * deviation < matters else "unclear"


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
