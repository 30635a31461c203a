"""Warn when the labels are one stretch of a table that changes from top to bottom."""

import numpy as np
from scipy.stats import rankdata
from scipy.stats import t as student

from fewlabel._arrays import Floats
from fewlabel._messages import Notice
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool

TRENDING = "trending-rows"

_FEWEST_LABELS, _FEWEST_UNLABELED = 12, 20
_LEAST_BEYOND = 1 / 3  # of the unlabeled rows, before or after the labeled stretch
_FALSE_ALARMS = 0.005
_MOST_CLASSES = 50  # The rarer ones have too few labels to show a trend.
_LEAST_CORRELATION = 0.15  # Thousands of labels can prove a trend that is too weak to matter.


def trend_warnings(pool: Pool, labels: Labels, held_out: Floats) -> list[Notice]:
    """Each held-out row has labeled rows on both sides of it, which the rows further down lack."""
    places, others = pool.positions[labels.rows], pool.positions[pool.n_labeled :][: pool.n_unlabeled]
    if len(places) < _FEWEST_LABELS or len(others) < _FEWEST_UNLABELED:
        return []
    first, last = np.quantile(places, [0.05, 0.95])
    before, after = np.mean(others < first), np.mean(others > last)
    if before + after < _LEAST_BEYOND:
        return []
    # The errors show a trend that the columns' effects would drown, and the labels one that they explain.
    common = np.argsort(-labels.mean, kind="stable")[:_MOST_CLASSES]
    series = np.hstack([labels.targets[:, common] - held_out[:, common], labels.targets[:, common]])
    if not _trends(places.astype(float), series, len(np.unique(labels.units))):
        return []
    stretch = "the first rows" if before < 0.1 else "the last rows" if after < 0.1 else "one stretch"
    text = (
        f"The labels are only {stretch} of the table, and they trend with the rows' order. If that goes "
        "on, the error on the other rows is far larger than estimated. Label rows from all over the table."
    )
    return [Notice(TRENDING, text)]


def _trends(places: Floats, series: Floats, n_units: int) -> bool:
    """Spearman's test of each column of `series` against `places`."""
    ranks = rankdata(np.c_[places, series], axis=0) - (len(places) + 1) / 2
    ranks /= np.linalg.norm(ranks, axis=0).clip(min=1e-12)
    freedom = max(n_units - 2, 1)
    t = student.isf(_FALSE_ALARMS / (2 * series.shape[1]), freedom)
    return bool(
        np.abs(ranks[:, 0] @ ranks[:, 1:]).max() > max(t / np.hypot(t, freedom**0.5), _LEAST_CORRELATION)
    )
