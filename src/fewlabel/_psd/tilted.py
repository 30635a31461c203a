"""Gaussians with full covariances: the part of a density that follows correlated columns.

In the PSD model they are features with a diagonal block of A, so marginals and conditionals stay exact.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, ndtr, softmax
from scipy.stats import multivariate_normal

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.kmeans import kmeans
from fewlabel._stored import fitted

_EM_STEPS = 20
_THINNEST = 1e-10  # of a column's variance: below it, a covariance has no Cholesky factor to speak of
_BOX_ERROR = 5e-5  # the integrator's own estimate, of three standard errors


@fitted("TiltedGaussians")
class TiltedGaussians:
    """Σ exp(log_weights[k]) · N(x; means[k], covariances[k])."""

    log_weights: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def fit(cls, rows: Floats, size: int, least: Floats, rng: np.random.Generator) -> "TiltedGaussians":
        """By EM. In no direction is a component narrower than the variances `least` allow."""
        shares = 1.0 * (kmeans(rows, size, rng)[1] == np.arange(size)[:, None])
        mixture = cls._of_shares(rows, shares, least)
        for _ in range(_EM_STEPS if size > 1 else 0):
            mixture = cls._of_shares(rows, softmax(mixture._logs(rows), axis=0), least)
        # A covariance from few rows is too narrow for the next row.
        counts = np.maximum(len(rows) * np.exp(mixture.log_weights), 1)
        inflation = 1 + (rows.shape[1] + 3) / counts
        return cls(mixture.log_weights, mixture.means, mixture.covariances * inflation[:, None, None])

    @classmethod
    def _of_shares(cls, rows: Floats, shares: Floats, least: Floats) -> "TiltedGaussians":
        counts = np.maximum(shares.sum(axis=1), 1e-9)
        means = shares @ rows / counts[:, None]
        scatters = np.array([(rows - m).T * s @ (rows - m) for m, s in zip(means, shares, strict=True)])
        # Imagined rows at the pooled covariance keep a small component from collapsing.
        imagined, pooled = rows.shape[1] / 2, scatters.sum(axis=0) / len(rows)
        covariances = (scatters + imagined * pooled) / (counts + imagined)[:, None, None]
        floors = np.sqrt(np.maximum(least, _THINNEST * np.einsum("kii->ki", covariances)))
        units = floors[:, :, None] * floors[:, None]
        sizes, axes = np.linalg.eigh(covariances / units)
        covariances = (axes * np.maximum(sizes, 1)[:, None]) @ axes.swapaxes(1, 2) * units
        return cls(np.log(counts / counts.sum()), means, covariances)

    @classmethod
    def joined(cls, parts: Sequence["TiltedGaussians"], shares: Floats) -> "TiltedGaussians":
        return cls(
            np.concatenate([part.log_weights + np.log(s) for part, s in zip(parts, shares, strict=True)]),
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.covariances for part in parts]),
        )

    @property
    def mass(self) -> float:
        return float(np.exp(self.log_weights).sum())

    def log_density(self, rows: Floats) -> Floats:
        return logsumexp(self._logs(rows), axis=0)

    def on(self, columns: Ints) -> "TiltedGaussians":
        covariances = self.covariances[:, columns[:, None], columns]
        return TiltedGaussians(self.log_weights, self.means[:, columns], covariances)

    def given(self, columns: Ints, values: Floats, others: Ints) -> "TiltedGaussians":
        """The slice through `values`, as a function of the `others`. It is not normalised."""
        known, order, cut = self.on(columns), np.concatenate([columns, others]), len(columns)
        # Through the Cholesky factor, since a difference of covariances need not stay positive.
        roots = np.linalg.cholesky(self.on(order).covariances)
        offsets = np.linalg.solve(roots[:, :cut, :cut], (values - known.means)[..., None])
        means, rest = self.means[:, others] + (roots[:, cut:, :cut] @ offsets)[..., 0], roots[:, cut:, cut:]
        return TiltedGaussians(known._logs(values[None])[:, 0], means, rest @ rest.swapaxes(1, 2))

    def probability(self, low: Floats, high: Floats) -> float:
        """Exact if one column is bounded, else by quasi-Monte Carlo."""
        bounded = np.flatnonzero((low > -np.inf) | (high < np.inf))
        if not len(bounded):
            return self.mass
        part = self.on(bounded)
        widths = np.sqrt(np.einsum("kii->ki", part.covariances))
        starts, stops = (low[bounded] - part.means) / widths, (high[bounded] - part.means) / widths
        correlations = part.covariances / (widths[:, :, None] * widths[:, None])
        return float(np.exp(self.log_weights) @ list(map(_box, starts, stops, correlations)))

    def raw_moments(self) -> tuple[Floats, Floats]:
        """∫x f and ∫xxᵀ f."""
        weights = np.exp(self.log_weights)
        second = self.means.T * weights @ self.means + np.tensordot(weights, self.covariances, 1)
        return weights @ self.means, second

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        draws = rng.normal(size=(count, self.means.shape[1]))
        picked = rng.choice(len(self.means), count, p=softmax(self.log_weights))
        for k, root in enumerate(np.linalg.cholesky(self.covariances)):
            draws[picked == k] = self.means[k] + draws[picked == k] @ root.T
        return draws

    def _logs(self, rows: Floats) -> Floats:
        """(components, rows)"""
        roots = np.linalg.cholesky(self.covariances)
        heights = self.log_weights - np.log(np.sqrt(2 * np.pi) * np.einsum("kii->ki", roots)).sum(axis=1)
        pairs = zip(self.means, np.linalg.inv(roots), strict=True)
        squares = [np.square((rows - mean) @ whiten.T).sum(axis=1) for mean, whiten in pairs]
        return heights[:, None] - np.array(squares) / 2


def normal_mass(start: Floats, stop: Floats) -> Floats:
    """Mirrored into the lower tail, where ndtr keeps its digits."""
    return np.where(start > 0, ndtr(-start) - ndtr(-stop), ndtr(stop) - ndtr(start))


def _box(start: Floats, stop: Floats, correlation: Floats) -> float:
    most = float(normal_mass(start, stop).min())
    if len(start) == 1 or most == 0:
        return most
    normal = multivariate_normal(cov=correlation, allow_singular=True, seed=0, abseps=_BOX_ERROR)
    return min(float(normal.cdf(stop, lower_limit=start)), most)
