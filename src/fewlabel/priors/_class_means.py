"""The prior under which each class is a cloud of one shared shape around its own mean."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from fewlabel._arrays import Floats
from fewlabel._spectral.functions import Function, LinearFunction, Sum
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel.priors._base import TeacherPrior
from fewlabel.priors._parts.spaces import clipped, compact, raw

# As a share of the mean variance: a column that is constant within every class must not decide alone.
_LEAST_VARIANCE = 0.01
_LEAST_SPREAD = 0.01


class ClassMeans(TeacherPrior):
    """Probabilistic linear discriminant analysis. Its predictors give logits."""

    def _fit(self, pool: Pool, labels: Labels) -> Function:
        space = compact(clipped(raw(pool)))
        slopes, offsets = discriminants(space.points[labels.rows].astype(np.float64), labels)
        return Sum((LinearFunction(space.route, slopes),), offsets)


def discriminants(points: Floats, labels: Labels) -> tuple[Floats, Floats]:
    """The slopes and offsets of the classes' logits.

    Where the covariance within classes is I and that of their means is diagonal, with entries ψ, the mean
    of a class with n labels is expected at nψ / (nψ + 1) times theirs.
    """
    weights, classes, width = labels.weights, np.asarray(labels.y, int), points.shape[1]
    members = csr_array((weights, (classes, np.arange(len(labels)))), labels.targets.shape[::-1])
    counts, origin = members.sum(axis=1), weights @ points / len(labels)
    points = points - origin
    means = members @ points / counts.clip(min=1e-300)[:, None]
    total, gaps = points.T * weights @ points / len(labels), points - means[classes]
    spherical = (np.trace(total) / width + 1e-12) * np.eye(width)
    # As if from as many more rows as there are columns, since classes with one label say nothing of it.
    freedom = len(labels) - np.count_nonzero(counts)
    within = (gaps.T * weights @ gaps + width * spherical / 4) / (freedom + width)
    variances, axes = eigh(total, within + _LEAST_VARIANCE * spherical)
    spreads = (variances - 1).clip(min=_LEAST_SPREAD)
    expected = means @ axes * (1 - 1 / (counts[:, None] * spreads + 1))
    # One predictive variance for all classes, that of the usual count, keeps the logits linear.
    scaled = expected / (1 + spreads / (np.median(counts[counts > 0]) * spreads + 1))
    slopes = axes @ scaled.T
    return slopes, np.log(counts + 1e-12) - (expected * scaled).sum(axis=1) / 2 - origin @ slopes
