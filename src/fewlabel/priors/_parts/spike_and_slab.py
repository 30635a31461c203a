"""A linear model in which most groups of columns have no effect, by expectation propagation."""

import numpy as np
from scipy.linalg.lapack import dpotrf
from scipy.special import expit, logit

from fewlabel._arrays import Floats, Ints
from fewlabel._spectral.features import inverse_from_factor
from fewlabel._spectral.labels import free_outputs

_SWEEPS = 8
_USUAL_R2 = 0.6
# The slab's first guess counts for this many effects.
_SLAB_PULL = 2


def effect_sizes(points: Floats, targets: Floats, groups: Ints, chances: Floats) -> Floats:
    """The posterior mean square of each column's coefficient, up to a common factor.

    A group's coefficients are all zero or, with its prior chance, all Gaussian. Each coefficient's prior
    is approximated by a Gaussian site, refined in damped parallel sweeps together with the variances of
    the slab and the noise. `points` and `targets` are centred.
    """
    n_rows, outputs = len(points), free_outputs(targets)
    variance = np.square(targets).sum() / (outputs * n_rows) + 1e-9
    spread = np.square(points).mean(axis=0) @ chances[groups] + 1e-12
    first_slab = slab = _USUAL_R2 * variance / spread
    noise, posterior = variance / 2, _Posterior(points, targets)
    precisions, shifts = 1 / (slab * chances[groups]), np.zeros((points.shape[1], targets.shape[1]))
    for _ in range(_SWEEPS):
        means, variances = posterior(precisions, shifts, noise)
        freedom = (1 - precisions * variances).sum()
        # What the labels and the other columns say of a coefficient, without its own site.
        outer_precisions = (1 / variances - precisions).clip(min=1e-8 / slab)
        outer_shifts = means / variances[:, None] - shifts
        in_slab = 1 / (outer_precisions + 1 / slab)
        signal = np.square(outer_shifts).sum(axis=1) * in_slab
        evidence = np.bincount(groups, signal + outputs * np.log(in_slab / slab)) / 2
        included = expit(evidence + logit(chances))[groups]
        sizes = included * in_slab * (1 + signal / outputs)

        means_wanted = (included * in_slab)[:, None] * outer_shifts
        variances_wanted = included * in_slab * (1 + (1 - included) * signal / outputs) + 1e-9 * slab
        wanted = (1 / variances_wanted - outer_precisions).clip(min=0.05 / slab)
        precisions = (precisions + wanted) / 2
        shifts = (shifts + means_wanted * (wanted + outer_precisions)[:, None] - outer_shifts) / 2
        misfit = np.square(targets - points @ means).sum() / outputs
        noise = max(misfit / max(n_rows - 1 - freedom, n_rows / 10), 1e-4 * variance)
        slab = (sizes.sum() + _SLAB_PULL * first_slab) / (included.sum() + _SLAB_PULL)
    # With hundreds of classes and no linear effect, every chance can underflow. Then all count alike.
    return sizes + 1e-200 * slab


class _Posterior:
    """Means and variances of the coefficients under Gaussian sites, through the smaller Gram matrix."""

    def __init__(self, points: Floats, targets: Floats) -> None:
        self._points, self._pull = points, points.T @ targets
        self._gram = points.T @ points if points.shape[1] <= 1.5 * len(points) else None

    def __call__(self, precisions: Floats, shifts: Floats, noise: float) -> tuple[Floats, Floats]:
        pull, roots = self._pull / noise + shifts, 1 / np.sqrt(precisions)
        if self._gram is not None:
            covariance = _inverse_plus_one(self._gram * roots * (roots / noise)[:, None])
            covariance *= roots * roots[:, None]
            return covariance @ pull, covariance.diagonal()
        scaled = self._points * (roots / np.sqrt(noise))
        solved = _inverse_plus_one(scaled @ scaled.T) @ scaled
        pull *= roots[:, None]
        kept = (1 - np.einsum("ij,ij->j", scaled, solved)).clip(min=1e-12)
        return roots[:, None] * (pull - solved.T @ (scaled @ pull)), kept / precisions


def _inverse_plus_one(gram: Floats) -> Floats:
    """(gram + I)⁻¹. It overwrites `gram`."""
    gram.flat[:: len(gram) + 1] += 1
    return inverse_from_factor(dpotrf(gram.T, overwrite_a=True)[0])
