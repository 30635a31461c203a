"""What twice the labels are likely to buy.

A model that already explains most of its target keeps improving, and one that explains little is limited
by noise. Refits on half of the labels predicted the gain no better than this, and cost time.
"""

import math
from dataclasses import dataclass

from fewlabel._learn.assess.assessment import Assessment

# The fall in log error, for a model that explains nothing and for one that explains all.
_LEAST = {"classify": (0.0, 0.0), "regress": (0.0, 0.02)}
_MOST = {"classify": (0.14, 0.75), "regress": (0.10, 0.25)}
# The least gain that is worth the work: in points of an error rate, or as a share of an RMSE.
_WORTH_IT = {"classify": 0.015, "regress": 0.05}


@dataclass(frozen=True)
class Doubling:
    labels: int  # twice today's
    gain: tuple[float, float]  # the share of the error that is likely to go
    error: tuple[float, float]  # today's estimate, less that
    worth_it: bool


def doubling(assessment: Assessment, task: str, n_labels: int, lone_share: float) -> Doubling | None:
    """`lone_share` of the labels are the only one of their class, which estimates the classes yet unseen."""
    error, baseline = assessment.error, assessment.baseline_error
    if not (math.isfinite(error) and baseline > 0):
        return None
    explained = max(1 - (error / baseline) ** (1 if task == "classify" else 2), 0)
    falls = [none + explained * (whole - none) for none, whole in (_LEAST[task], _MOST[task])]
    unseen = min(lone_share / error, 1) if error else 0
    least, most = (
        round(1 - math.exp(-fall) * (1 - part * unseen), 2)
        for fall, part in zip(falls, (0.2, 0.4), strict=True)
    )
    # Gains bunch at the low end of their range. An unsure estimate counts at its worst.
    usual = least + (most - least) / 3
    worth_it = usual * (assessment.interval[1] if task == "classify" else 1) >= _WORTH_IT[task]
    return Doubling(2 * n_labels, (least, most), (error * (1 - most), error * (1 - least)), worth_it)
