"""The prior under which classes share one shape, which the unlabeled rows reveal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._spectral.features import positive_eigenpairs
from fewlabel._spectral.functions import Function, RadialExpansion
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route
from fewlabel.priors._base import LearnedPrior
from fewlabel.priors._distance import radial
from fewlabel.priors._parts.spaces import SPACES, Space, raw
from fewlabel.priors._parts.steps import Project

_ROWS, _TEACHING_LABELS, _EM_STEPS = 2000, 400, 4
_FIRST_PENALTY, _FIRST_SHARPNESS = 0.03, 8.0
_SHRINKAGE, _LEAST_SEPARATION = 0.02, 0.1


class SelfTaught(LearnedPrior):
    """A Matérn kernel in the metric of linear discriminant analysis, fitted by EM on guessed classes."""

    def _uses_unlabeled(self) -> bool:
        return True

    def _learn(self, pool: Pool, labels: Labels) -> Kernel:
        space = SPACES["whitened"](raw(pool))
        teaching = labels.sample(_TEACHING_LABELS, pool.rng("self-taught"))
        rows = np.union1d(pool.sample(_ROWS), teaching.rows)
        first = radial(space, "matern", 1.0).gram(rows, teaching.rows) + 1
        known = np.searchsorted(rows, teaching.rows)
        dual = np.linalg.solve(first[known] + np.diag(_FIRST_PENALTY / teaching.weights), teaching.targets)
        guesses = softmax(_FIRST_SHARPNESS * first @ dual, axis=1)
        return _MetricKernel.of(space, discriminant_metric(space.points[rows], guesses, known, teaching))

    def _average(self, pool: Pool, learned: Sequence[Kernel]) -> Kernel:
        own = [kernel for kernel in learned if isinstance(kernel, _MetricKernel)]
        return _MetricKernel.of(own[0].space, np.mean([kernel.metric for kernel in own], axis=0))


def discriminant_metric(points: Floats, guesses: Floats, known: Ints, labels: Labels) -> Floats:
    """The inverse of the covariance within classes, damped in the directions that do not part them."""
    points = points - points.mean(axis=0)
    total = points.T @ points / len(points)
    floor = (_SHRINKAGE * np.trace(total) / len(total) + 1e-12) * np.eye(len(total))
    log_shares = np.log(labels.weights @ labels.targets / len(labels) + 1e-3)
    for _ in range(_EM_STEPS):
        guesses[known] = labels.targets
        counts = guesses.sum(axis=0) + 1e-6
        means = guesses.T @ points / counts[:, None]
        between = means.T * (counts / len(points)) @ means
        within = total - between + floor
        slopes = np.linalg.solve(within, means.T)
        guesses = softmax(points @ slopes - np.einsum("ij,ji->i", means, slopes) / 2 + log_shares, axis=1)
    # Along a direction that parts the classes by v, this is (v / (1 + v) + the least) / variance within.
    return (1 + _LEAST_SEPARATION) * np.linalg.inv(within) - np.linalg.inv(total + floor)


@dataclass(frozen=True, eq=False)
class _MetricKernel(Kernel):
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

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        return kernel_matrix("matern", 1.0, self._points(rows), self._points(centres))

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        return RadialExpansion(self.route, "matern", self._points(centres), (1.0,), coefficients[None])

    def _points(self, rows: Ints) -> Floats:
        return self.step(self.space.points[rows], self.pool.rows)
