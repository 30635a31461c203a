"""A width for each source column, by the marginal likelihood of a Gaussian process."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf
from scipy.optimize import minimize

from fewlabel._arrays import Floats, Ints
from fewlabel._spectral.features import inverse_from_factor
from fewlabel._spectral.labels import free_outputs

# More would follow the noise in a few labels.
_EVALUATIONS = 8


@dataclass(frozen=True)
class Evidence:
    """Minus the log posterior of the kernel  Matérn(s∘x) + l·(s∘x)ᵀ(s∘z) + noise + a constant.

    The parameters are log s for each source column, then their common shift, log l and log noise.
    The overall amplitude has a closed form, and is maximised out.
    """

    points: Floats  # scaled so that a typical distance is 1
    source: Ints
    targets: Floats
    weights: Floats

    def maximise(self) -> tuple[Floats, float]:
        """The factor for each coordinate, and l."""
        start = np.zeros(self.source.max() + 4)
        options = {"maxfun": _EVALUATIONS, "maxiter": _EVALUATIONS, "ftol": 1e-4}
        bounds = [(-5, 5)] * len(start)
        best = minimize(self, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        return self._unpack(best)[:2]

    def _unpack(self, parameters: Floats) -> tuple[Floats, float, float]:
        """Each parameter counts in deviations from its prior mean."""
        shift, linear, noise = parameters[-3:]
        factors = np.exp(parameters[self.source] + shift - 0.5)
        return factors, 0.3 * np.exp(1.5 * linear), 0.1 * np.exp(2 * noise)

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        factors, linear, noise = self._unpack(parameters)
        scaled = self.points * factors
        dots = scaled @ scaled.T
        norms = dots.diagonal()
        # Single precision halves the cost of the exponential; the noise term dwarfs its rounding.
        radii = np.sqrt(np.abs(3 * (norms + norms[:, None] - 2 * dots)), dtype=np.float32)
        decay = np.exp(-radii)
        kernel = linear * dots + 1 + (1 + radii) * decay
        noises = (noise + 1e-4) / self.weights
        kernel.flat[:: len(kernel) + 1] += noises
        factor, failed = dpotrf(kernel.T, overwrite_a=True)
        if failed:
            return 1e12, np.zeros_like(parameters)
        log_determinant = 2 * np.log(factor.diagonal()).sum()
        inverse = inverse_from_factor(factor)
        dual = inverse @ self.targets
        misfit = np.vdot(dual, self.targets) + 1e-12
        outputs = free_outputs(self.targets)
        value = outputs / 2 * (len(kernel) * np.log(misfit) + log_determinant)

        slope = outputs / 2 * (inverse - (len(kernel) / misfit * dual) @ dual.T)  # ∂value/∂kernel
        by_linear, by_noise = linear * np.vdot(slope, dots), slope.diagonal() @ (noise / self.weights)
        by_distance = 3 * decay * slope
        mixed = (linear * slope + by_distance) @ scaled - by_distance.sum(axis=1)[:, None] * scaled
        by_source = np.bincount(self.source, 2 * np.einsum("ij,ij->j", mixed, scaled))
        gradient = np.r_[by_source, by_source.sum(), 1.5 * by_linear, 2 * by_noise]
        return value + parameters @ parameters / 2, gradient + parameters
