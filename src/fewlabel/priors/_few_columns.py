"""The prior under which a few columns carry the effect, and the rest none."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf
from scipy.special import expit, logit

from fewlabel._arrays import Floats, Ints
from fewlabel._spectral.functions import inverse_from_factor
from fewlabel._spectral.kernels import LearnedKernel
from fewlabel._spectral.labels import Labels, free_outputs
from fewlabel._spectral.pool import Pool
from fewlabel._stored import setting
from fewlabel.priors._base import InSpace, LearnedPrior
from fewlabel.priors._relevance import ARDKernel, ScaledSpace
from fewlabel.priors._spaces import Space, cosines_fit, ranked, raw, with_cosines

_SWEEPS = 8
_USUAL_R2 = 0.6
# The slab's first guess counts for this many effects.
_SLAB_PSEUDO_COUNT = 2

_EXPECTED_COLUMNS, _HIGHEST_INCLUSION = 5, 0.6
_MOST_CURVES, _MOST_ASSOCIATED_COORDINATES = 40, 512
# A sweep costs the square of the smaller of labels and coordinates, times the larger.
_LABELS, _LABELS_IF_WIDE, _WIDE = 3000, 400, 400
# As a share of the mean: no column is ruled out, since it may act only together with others.
_LEAST_SIZE = 0.05
_WIDTH, _LINEAR_SHARE = 1.65, 0.37


def effect_sizes(points: Floats, targets: Floats, groups: Ints, inclusion: Floats) -> Floats:
    """By expectation propagation, the posterior mean square of each coefficient, up to a common factor.

    A group's coefficients are all zero or, with its prior chance, all Gaussian. Each coefficient's prior
    is approximated by a Gaussian site, refined in damped parallel sweeps together with the variances of
    the slab and the noise. `points` and `targets` are centred.
    """
    n_rows, outputs = len(points), free_outputs(targets)
    variance = np.square(targets).sum() / (outputs * n_rows) + 1e-9
    spread = np.square(points).mean(axis=0) @ inclusion[groups] + 1e-12
    first_slab = slab = _USUAL_R2 * variance / spread
    noise, posterior = variance / 2, _Posterior(points, targets)
    precisions, shifts = 1 / (slab * inclusion[groups]), np.zeros((points.shape[1], targets.shape[1]))
    for _ in range(_SWEEPS):
        means, variances = posterior(precisions, shifts, noise)
        degrees_of_freedom = (1 - precisions * variances).sum()
        # What the labels and the other columns say of a coefficient, without its own site.
        cavity_precisions = (1 / variances - precisions).clip(min=1e-8 / slab)
        cavity_shifts = means / variances[:, None] - shifts
        in_slab = 1 / (cavity_precisions + 1 / slab)
        signal = np.square(cavity_shifts).sum(axis=1) * in_slab
        evidence = np.bincount(groups, signal + outputs * np.log(in_slab / slab)) / 2
        included = expit(evidence + logit(inclusion))[groups]
        sizes = included * in_slab * (1 + signal / outputs)

        tilted_means = (included * in_slab)[:, None] * cavity_shifts
        tilted_variances = included * in_slab * (1 + (1 - included) * signal / outputs) + 1e-9 * slab
        updated = (1 / tilted_variances - cavity_precisions).clip(min=0.05 / slab)
        precisions = (precisions + updated) / 2
        shifts = (shifts + tilted_means * (updated + cavity_precisions)[:, None] - cavity_shifts) / 2
        squared_error = np.square(targets - points @ means).sum() / outputs
        noise = max(squared_error / max(n_rows - 1 - degrees_of_freedom, n_rows / 10), 1e-4 * variance)
        slab = (sizes.sum() + _SLAB_PSEUDO_COUNT * first_slab) / (included.sum() + _SLAB_PSEUDO_COUNT)
    # With hundreds of classes and no linear effect, every chance can underflow. Then all count alike.
    return sizes + 1e-200 * slab


class _Posterior:
    """Means and variances of the coefficients under Gaussian sites, through the smaller Gram matrix."""

    def __init__(self, points: Floats, targets: Floats) -> None:
        self._points, self._projected = points, points.T @ targets
        self._gram = points.T @ points if points.shape[1] <= 1.5 * len(points) else None

    def __call__(self, precisions: Floats, shifts: Floats, noise: float) -> tuple[Floats, Floats]:
        information, roots = self._projected / noise + shifts, 1 / np.sqrt(precisions)
        if self._gram is not None:
            covariance = _inverse_plus_one(self._gram * roots * (roots / noise)[:, None])
            covariance *= roots * roots[:, None]
            return covariance @ information, covariance.diagonal()
        scaled = self._points * (roots / np.sqrt(noise))
        solved = _inverse_plus_one(scaled @ scaled.T) @ scaled
        information *= roots[:, None]
        kept = (1 - np.einsum("ij,ij->j", scaled, solved)).clip(min=1e-12)
        return roots[:, None] * (information - solved.T @ (scaled @ information)), kept / precisions


def _inverse_plus_one(gram: Floats) -> Floats:
    """(gram + I)⁻¹. It overwrites `gram`."""
    gram.flat[:: len(gram) + 1] += 1
    return inverse_from_factor(dpotrf(gram.T, overwrite_a=True)[0])


@setting("FewColumns")
class FewColumns(InSpace, LearnedPrior):
    """A Matérn plus an additive kernel, scaled by the effects that a sparse Bayesian linear model finds.

    A column that is related to other columns starts with a better chance of mattering.
    """

    def _learn(self, pool: Pool, labels: Labels) -> LearnedKernel:
        terms = pool.shared((self, "terms"), lambda: self._terms(pool))
        labels = labels.sample(_LABELS if len(terms.groups) <= _WIDE else _LABELS_IF_WIDE, pool.rng("few"))
        roots, shares = np.sqrt(labels.weights)[:, None], labels.weights / len(labels)
        points, targets = terms.space.points[labels.rows] / terms.units, labels.targets
        points, targets = roots * (points - shares @ points), roots * (targets - shares @ targets)
        return terms.kernel(effect_sizes(points, targets, terms.groups, terms.inclusion) / terms.units**2)

    def _terms(self, pool: Pool) -> "_Terms":
        plain = self._space(pool)
        n_columns, width = plain.source.max() + 1, len(plain.source)
        space = with_cosines(plain) if plain.continuous.sum() < _MOST_CURVES and cosines_fit(plain) else plain
        curves = np.unique(space.source[width:], return_inverse=True)[1]
        # Only a space of the table's own columns has their associations.
        odds = (
            np.ones(n_columns) if self.space == "whitened" else _associations(ranked(raw(pool, self.columns)))
        )
        odds = np.r_[odds / odds.mean(), np.full(curves.max(initial=-1) + 1, 0.5)]
        inclusion = np.minimum(odds * _EXPECTED_COLUMNS / n_columns, _HIGHEST_INCLUSION)
        units = np.ones(len(space.source))
        if not pool.layout.standardized:
            units[:width] = plain.typical_distance() / np.sqrt(2 * width)
        variances = space.points[pool.sample(1000)].var(axis=0, dtype=np.float64) + 1e-12 * units**2
        return _Terms(plain, space, np.r_[plain.source, n_columns + curves], inclusion, units, variances)


@dataclass(frozen=True, eq=False)
class _Terms:
    """What may have an effect: a linear term for each column, and a curved one."""

    plain: Space
    space: Space  # the same, and then the curves
    groups: Ints  # coordinates that matter together or not at all
    inclusion: Floats  # per group, the prior probability of an effect
    units: Floats  # in which lines and curves are of like size, since they share one slab
    variances: Floats

    def kernel(self, sizes: Floats) -> LearnedKernel:
        own, source = self.variances[: len(self.plain.source)], self.plain.source
        by_column = np.bincount(self.space.source, sizes * self.variances) / np.bincount(source, own)
        squares = (by_column + _LEAST_SIZE * by_column.mean())[source]
        radial = np.sqrt(squares / (2 * squares @ own)) / _WIDTH
        linear = np.sqrt(_LINEAR_SHARE * sizes / (2 * sizes @ self.variances))
        return ARDKernel(self.space.pool, ScaledSpace(self.plain, radial), ScaledSpace(self.space, linear))


def _associations(space: Space) -> Floats:
    """Per column, how strongly it goes with the others: the root of its summed RV coefficients."""

    def measure() -> Floats:
        members = np.eye(space.source.max() + 1)[space.source]
        covariance = np.atleast_2d(np.cov(space.points[space.pool.sample(5000)], rowvar=False))
        shared = members.T @ np.square(covariance) @ members
        own = np.sqrt(shared.diagonal()) + 1e-12
        np.fill_diagonal(shared, 0)
        return np.sqrt(shared @ (1 / own) / own) + 0.15

    if len(space.source) > _MOST_ASSOCIATED_COORDINATES:
        return np.ones(space.source.max() + 1)
    return space.pool.shared((space, "associations"), measure)
