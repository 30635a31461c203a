"""The prior under which classes share one shape, which the unlabeled rows reveal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._spectral.features import positive_eigenpairs
from fewlabel._spectral.functions import Function, RadialExpansion
from fewlabel._spectral.kernels import LearnedKernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route
from fewlabel.priors._base import LearnedPrior
from fewlabel.priors._distance import radial
from fewlabel.priors._parts.spaces import SPACES, Space, raw
from fewlabel.priors._parts.steps import Project

_ROWS, _MOST_LABELS, _EM_STEPS = 2000, 400, 4
_FIRST_PENALTY, _INVERSE_TEMPERATURE = 0.03, 8.0
_SHRINKAGE, _LEAST_SEPARATION = 0.02, 0.1


class SelfTaught(LearnedPrior):
    """A Matérn kernel in the metric of linear discriminant analysis, fitted by EM on pseudo-labels."""

    def _uses_unlabeled(self) -> bool:
        return True

    def _learn(self, pool: Pool, labels: Labels) -> LearnedKernel:
        space = SPACES["whitened"](raw(pool))
        used = labels.sample(_MOST_LABELS, pool.rng("self-taught"))
        rows = np.union1d(pool.sample(_ROWS), used.rows)
        first = radial(space, "matern", 1.0).gram(rows, used.rows) + 1
        known = np.searchsorted(rows, used.rows)
        dual = np.linalg.solve(first[known] + np.diag(_FIRST_PENALTY / used.weights), used.targets)
        posteriors = softmax(_INVERSE_TEMPERATURE * first @ dual, axis=1)
        return _MetricKernel.of(space, discriminant_metric(space.points[rows], posteriors, known, used))


def discriminant_metric(points: Floats, posteriors: Floats, known: Ints, labels: Labels) -> Floats:
    """The inverse of the covariance within classes, damped in the directions that do not part them."""
    points = points - points.mean(axis=0)
    total = points.T @ points / len(points)
    floor = (_SHRINKAGE * np.trace(total) / len(total) + 1e-12) * np.eye(len(total))
    log_shares = np.log(labels.mean + 1e-3)
    for _ in range(_EM_STEPS):
        posteriors[known] = labels.targets
        counts = posteriors.sum(axis=0) + 1e-6
        means = posteriors.T @ points / counts[:, None]
        between = means.T * (counts / len(points)) @ means
        within = total - between + floor
        slopes = np.linalg.solve(within, means.T)
        posteriors = softmax(points @ slopes - np.einsum("ij,ji->i", means, slopes) / 2 + log_shares, axis=1)
    # Along a direction that parts the classes by v, this is (v / (1 + v) + the least) / variance within.
    return (1 + _LEAST_SEPARATION) * np.linalg.inv(within) - np.linalg.inv(total + floor)


@dataclass(frozen=True, eq=False)
class _MetricKernel(LearnedKernel):
    """Matérn of width 1 in the distance √((x - z)ᵀ metric (x - z)). Only the rows asked for are mapped."""

    space: Space
    metric: Floats
    step: Project
    route: Route

    @classmethod
    def of(cls, space: Space, metric: Floats) -> "_MetricKernel":
        sample = space.points[space.pool.sample(200)].astype(np.float64)
        origin = sample.mean(axis=0)
        metric = metric / (2 * np.vdot((sample - origin) @ metric, sample - origin) / len(sample) or 1)
        values, vectors = positive_eigenpairs(metric)
        step = Project(origin, vectors * np.sqrt(values))
        return cls(space.pool, space, metric, step, (*space.route, step))

    def averaged(self, others: Sequence["_MetricKernel"]) -> "_MetricKernel":
        return self.of(self.space, np.mean([kernel.metric for kernel in (self, *others)], axis=0))

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        return kernel_matrix("matern", 1.0, self._points(rows), self._points(centres))

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        return RadialExpansion(self.route, "matern", self._points(centres), (1.0,), coefficients[None])

    def _points(self, rows: Ints) -> Floats:
        return self.step(self.space.points[rows], self.pool.rows)
