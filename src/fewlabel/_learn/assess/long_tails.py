"""Where a quantity has a long tail, a few rows make most of the RMSE, and the labels tend to miss them."""

from dataclasses import replace

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._learn.assess.assessment import Assessment
from fewlabel._messages import Notice
from fewlabel._spectral.labels import Labels

_SKEWS = (1.0, 1.8)  # The labels' skewness at which the interval starts to widen, and is widest.
_DOWN, _UP = 1.0, 3.5  # of the logarithm, times the root of the number of units
_UNSURE_SKEW, _UNSURE_RATIO = 1.5, 1.9  # With normal errors the RMSE is 1.48 times the typical error.
_UNSURE = Notice(
    "long-tail",
    "A few large values make most of the error, and the unlabeled rows may hold larger ones, so the upper "
    "end of the error's interval is unsure. The typical error is steadier.",
)


def with_tail(assessment: Assessment, held_out: Floats, labels: Labels, unit: float) -> Assessment:
    """Adds the typical error, and widens the interval: the errors seen say little of the largest ones."""
    if np.isnan(assessment.error):
        return assessment
    skewness, typical = _skewness(labels), unit * _typical_error(held_out, labels)
    step = np.interp(skewness, _SKEWS, (0, 1)) / np.sqrt(len(np.unique(labels.units)))
    low, high = np.multiply(assessment.interval, np.exp([-_DOWN * step, _UP * step])).tolist()
    unsure = skewness > _UNSURE_SKEW and assessment.error > _UNSURE_RATIO * typical
    warnings = (*assessment.warnings, *[_UNSURE] * unsure)
    return replace(assessment, interval=(low, high), typical_error=typical, warnings=warnings)


def _typical_error(held_out: Floats, labels: Labels) -> float:
    """The weighted median of the absolute errors."""
    sizes = np.abs(held_out - labels.targets)[:, 0]
    order = np.argsort(sizes)
    reached = np.cumsum(labels.weights[order]) - labels.weights[order] / 2
    counted = labels.counted[order]
    return float(np.interp(len(labels) / 2, reached[counted], sizes[order][counted]))


def _skewness(labels: Labels) -> float:
    """Positive for a tail that leads away from zero. One that ends at zero is bounded."""
    centred = (labels.targets - labels.mean)[:, 0]
    variance, third = (labels.weights @ centred**power / len(labels) for power in (2, 3))
    return float(third / variance**1.5) if variance > 1e-12 else 0.0
