"""Several full-covariance Gaussian mixtures, fitted at once so that each EM step is two GEMMs."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from fewlabel._arrays import Floats
from fewlabel._compute.kmeans import kmeans
from fewlabel._compute.machine import slices
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

_EM_STEPS = 15
_FIT_ROWS = 5000
_TILE_ROWS = 1024
# As a share of the mean variance: keeps a cluster of identical rows from collapsing to a point.
_VARIANCE_FLOOR = 1e-2


@fitted("Memberships")
class Memberships:
    """x ↦ p(cluster | x), for every cluster of every mixture side by side."""

    sizes: tuple[int, ...]
    scale: float
    coefficients: Floats  # a log density is linear in the products of pairs of (x, 1)

    @classmethod
    def fit(cls, points: Floats, sizes: Sequence[int], rng: np.random.Generator) -> "Memberships":
        """`points` are centred."""
        scale = float(np.sqrt(np.mean(np.square(points)))) or 1.0
        points = (points[rng.permutation(len(points))[:_FIT_ROWS]] / scale).astype(np.float32)
        products = _pair_products(points)
        starts = [kmeans(points, size, rng)[1] == np.arange(size)[:, None] for size in sizes]
        shares: Floats = np.vstack(starts, dtype=np.float32)
        for _ in range(_EM_STEPS):
            coefficients = _log_densities(shares @ products.T, points.shape[1])
            shares = _normalise(coefficients.astype(np.float32) @ products, sizes)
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
    coefficients = np.empty(sums.shape)
    for cluster, matrix in enumerate(moments):
        factor = dpotrf(matrix)[0]
        coefficients[cluster] = dpotri(factor)[0][first, second]
        coefficients[cluster, -1] += 2 * np.log(factor.diagonal()).sum()
    coefficients *= np.where(first == second, -0.5, -1.0)
    coefficients[:, -1] += np.log(counts)
    return coefficients
