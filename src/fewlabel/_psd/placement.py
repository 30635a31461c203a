"""Where a density's bumps go and how wide they are.

Mixtures of several sizes each propose their components, so a region gets both fine and coarse bumps.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from fewlabel._arrays import Floats
from fewlabel._compute.kmeans import kmeans
from fewlabel._psd.bumps import Bumps

_EM_STEPS = 25
# A component's variance counts this many imagined rows at the mixture's pooled variance.
_PRIOR_ROWS = 1.2
# Each mixture sees the rows under its own random weights, of this variance, so that the mixtures differ.
_WEIGHT_VARIANCE = 0.3
# A component of few rows has an unsure centre and width, so the next row may fall further out.
_INFLATION_ROWS = 4
_NARROWEST = 1e-4
# Far from the origin, x² - 2xc + c² has no digits for a variance below this share of c².
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Proposal:
    """The components of `n_mixtures` mixtures, and their weights in the average of those."""

    bumps: Bumps
    weights: Floats
    n_mixtures: int

    @classmethod
    def joined(cls, parts: Sequence["Proposal"]) -> "Proposal":
        total = sum(part.n_mixtures for part in parts)
        weights = np.concatenate([part.weights * part.n_mixtures / total for part in parts])
        return cls(Bumps.joined([part.bumps for part in parts]), weights, total)

    def log_density(self, rows: Floats) -> Floats:
        return logsumexp(2 * self.bumps.logs(rows) + np.log(self.weights), axis=1)


def least_variances(rows: Floats) -> Floats:
    """Per column. Narrower bumps would sit on the single values of a rounded column and claim no error.

    At step² / 2π a bump's peak is that of the uniform density over one step.
    """
    steps = [np.diff(np.unique(column)) for column in rows.T]
    usual = np.array([np.median(gaps) if len(gaps) else 1.0 for gaps in steps])
    return np.maximum(usual**2 / (2 * np.pi), _NARROWEST**2)


def propose(rows: Floats, size: int, copies: int, least: Floats, rng: np.random.Generator) -> Proposal:
    """`copies` Gaussian mixtures of `size` axis-aligned components, side by side in each EM step."""
    n_rows, n_columns = rows.shape
    powers = np.column_stack([rows**2, rows, np.ones(n_rows)])
    row_weights = rng.gamma(1 / _WEIGHT_VARIANCE, _WEIGHT_VARIANCE, (copies, 1, n_rows))
    starts = [kmeans(rows, size, rng)[1] == np.arange(size)[:, None] for _ in range(copies)]
    shares = np.array(starts) * row_weights
    for _ in range(_EM_STEPS if size > 1 else 1):
        sums = shares @ powers
        counts = np.maximum(sums[..., -1:], 1e-9)
        centres = sums[..., n_columns:-1] / counts
        scatter = np.maximum(sums[..., :n_columns] - counts * centres**2 * (1 + _ROUNDING), 0)
        total = counts.sum(axis=1, keepdims=True)
        pooled = scatter.sum(axis=1, keepdims=True) / total
        variances = (scatter + _PRIOR_ROWS * pooled) / (counts + _PRIOR_ROWS - 1)
        variances = np.maximum(variances, np.maximum(least, _ROUNDING * centres**2))
        constants = np.log(counts) - (centres**2 / variances + np.log(variances)).sum(axis=2)[..., None] / 2
        shares = np.concatenate([-0.5 / variances, centres / variances, constants], axis=2) @ powers.T
        shares -= shares.max(axis=1, keepdims=True)
        np.exp(np.maximum(shares, -60, out=shares), out=shares)
        shares *= row_weights / shares.sum(axis=1, keepdims=True)
    variances *= 1 + _INFLATION_ROWS / np.maximum(counts, 1)
    bumps = Bumps(centres.reshape(-1, n_columns), variances.reshape(-1, n_columns))
    return Proposal(bumps, (counts / total).ravel() / copies, copies)


def evenly_wide(rows: Floats, size: int, widths: Floats, rng: np.random.Generator) -> Proposal:
    """The Gaussian kernel exp(-‖(x - c) / widths‖² / 2) on k-means centres."""
    centres, nearest = kmeans(rows, min(size, len(rows)), rng)
    used, counts = np.unique(nearest, return_counts=True)
    return Proposal(Bumps(centres[used], np.tile(widths**2 / 2, (len(used), 1))), counts / len(rows), 1)
