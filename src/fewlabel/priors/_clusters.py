"""The priors under which classes form clouds: clusters, a self-taught metric, and class means."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.sparse import csr_array
from scipy.special import softmax

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._compute.neighbors import kmeans
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._spectral.functions import Function, LinearFunction, RadialExpansion, Sum, positive_eigenpairs
from fewlabel._spectral.kernels import FeatureKernel, Kernel, LearnedKernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted, setting
from fewlabel.priors._base import InSpace, KernelPrior, LearnedPrior, TeacherPrior
from fewlabel.priors._distance import radial
from fewlabel.priors._spaces import SPACES, Project, Select, Space, clipped, compact, principal, raw

# The first steps only have to find the clusters, so each takes a batch of the rows.
_EM_ROWS, _BATCH_ROWS = 5000, 1200
_BATCH_STEPS, _FULL_STEPS = 12, 2
_TILE_ROWS = 1024
# As a share of the mean variance: keeps a cluster of identical rows from collapsing to a point.
_VARIANCE_FLOOR = 1e-2

_COMPONENTS = 20
_MIXTURE_SIZES = (3, 5, 8, 12, 20, 30)
_ROWS_PER_CLUSTER = 10

_SELF_TAUGHT_ROWS, _SELF_TAUGHT_LABELS, _SELF_TAUGHT_STEPS = 2000, 400, 4
_FIRST_PENALTY, _INVERSE_TEMPERATURE = 0.03, 8.0
_SHRINKAGE, _LEAST_SEPARATION = 0.02, 0.1

# As a share of the mean variance: a column that is constant within every class must not decide alone.
_LEAST_VARIANCE = 0.01
_LEAST_SPREAD = 0.01


@fitted("Memberships")
class Memberships:
    """x ↦ p(cluster | x) for several Gaussian mixtures side by side, so that an EM step is two GEMMs."""

    sizes: tuple[int, ...]
    scale: float
    coefficients: Floats  # a log density is linear in the products of pairs of (x, 1)

    @classmethod
    def fit(cls, points: Floats, sizes: Sequence[int], rng: np.random.Generator) -> "Memberships":
        """`points` are centred."""
        scale = float(np.sqrt(np.mean(np.square(points)))) or 1.0
        points = (points[rng.permutation(len(points))[:_EM_ROWS]] / scale).astype(np.float32)
        products = _pair_products(points)
        starts = [kmeans(points, size, rng)[1] == np.arange(size)[:, None] for size in sizes]
        coefficients = _log_densities(np.vstack(starts, dtype=np.float32) @ products.T, points.shape[1])
        batches = np.array_split(products, max(len(points) // _BATCH_ROWS, 1), axis=1)
        for batch in [*islice(cycle(batches), _BATCH_STEPS), *[products] * _FULL_STEPS]:
            shares = _normalise(coefficients.astype(np.float32) @ batch, sizes)
            coefficients = _log_densities(shares @ batch.T, points.shape[1])
        return cls(tuple(sizes), scale, coefficients)

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        shares = np.empty((len(matrix), sum(self.sizes)))
        for tile in slices(len(matrix), _TILE_ROWS):
            logs = self.coefficients @ _pair_products(matrix[tile] / self.scale)
            shares[tile] = _normalise(logs, self.sizes).T
        return shares


def _pair_products(points: Floats) -> Floats:
    """(pairs, rows)"""
    padded = np.vstack([points.T, np.ones(len(points), points.dtype)])
    first, second = np.triu_indices(len(padded))
    return padded[first] * padded[second]


def _normalise(logs: Floats, sizes: Sequence[int]) -> Floats:
    """Softmax, in place, within each mixture's rows of a (clusters, rows) array."""
    for mixture in np.split(logs, np.cumsum(sizes)[:-1]):
        mixture -= mixture.max(axis=0)
        # Denormal shares would slow the next GEMM many times over.
        np.exp(np.maximum(mixture, -40, out=mixture), out=mixture)
        mixture /= mixture.sum(axis=0)
    return logs


def _log_densities(sums: Floats, width: int) -> Floats:
    """The M step: from each cluster's weighted sums of pair products to its log density's coefficients."""
    first, second = np.triu_indices(width + 1)
    moments = np.empty((len(sums), width + 1, width + 1))
    moments[:, first, second] = moments[:, second, first] = sums
    counts = moments[:, -1, -1] + 1e-6
    moments /= counts[:, None, None]
    moments[:, -1, -1] = 1
    moments[:, np.arange(width), np.arange(width)] += _VARIANCE_FLOOR
    # For M = E[(x,1)(x,1)ᵀ]: (x,1)ᵀM⁻¹(x,1) is the squared Mahalanobis distance plus 1, and |M| = |Σ|.
    factors = np.array([dpotrf(matrix)[0] for matrix in moments])
    coefficients = np.array([dpotri(factor)[0] for factor in factors])[:, first, second]
    coefficients[:, -1] += 2 * np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
    coefficients *= np.where(first == second, -0.5, -1.0)
    coefficients[:, -1] += np.log(counts)
    return coefficients


@setting("Clusters")
class Clusters(InSpace, KernelPrior):
    """Rows of one cluster are alike.

    k(x, z) = Σ p(c|x) p(c|z), over the clusters c of several Gaussian mixtures that are fitted to all rows.
    """

    def _uses_unlabeled(self) -> bool:
        return True

    def _kernels(self, pool: Pool) -> list[Kernel]:
        space = principal(self._space(pool))
        leading = (*space.route, Select(np.arange(min(len(space.source), _COMPONENTS))))
        sample = pool.rows[leading][pool.sample()]
        sizes = [size for size in _MIXTURE_SIZES if size * _ROWS_PER_CLUSTER <= len(sample)] or [2]
        return [FeatureKernel.linear(pool, (*leading, Memberships.fit(sample, sizes, pool.rng("clusters"))))]


class SelfTaught(LearnedPrior):
    """A Matérn kernel in the metric of linear discriminant analysis, fitted by EM on pseudo-labels."""

    def _uses_unlabeled(self) -> bool:
        return True

    def _learn(self, pool: Pool, labels: Labels) -> LearnedKernel:
        space = SPACES["whitened"](raw(pool))
        used = labels.sample(_SELF_TAUGHT_LABELS, pool.rng("self-taught"))
        rows = np.union1d(pool.sample(_SELF_TAUGHT_ROWS), used.rows)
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
    for _ in range(_SELF_TAUGHT_STEPS):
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
