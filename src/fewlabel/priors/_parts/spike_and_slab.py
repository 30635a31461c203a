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
_SLAB_PSEUDO_COUNT = 2


def effect_sizes(points: Floats, targets: Floats, groups: Ints, inclusion: Floats) -> Floats:
    """The posterior mean square of each column's coefficient, up to a common factor.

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
