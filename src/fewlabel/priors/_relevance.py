"""The prior under which columns matter to different degrees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf
from scipy.optimize import minimize

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._spectral.functions import Function, LinearFunction, RadialExpansion, Sum, inverse_from_factor
from fewlabel._spectral.kernels import LearnedKernel
from fewlabel._spectral.labels import Labels, free_outputs
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route
from fewlabel._stored import setting
from fewlabel.priors._base import InSpace, LearnedPrior
from fewlabel.priors._spaces import Rescale, Space

# More would follow the noise in a few labels.
_EVALUATIONS = 8

# The marginal likelihood costs the cube of this.
_EVIDENCE_ROWS = 300


@dataclass(frozen=True, eq=False)
class ScaledSpace:
    """A space with a factor for each coordinate. Only the rows asked for are scaled, to save memory."""

    space: Space
    factors: Floats

    @property
    def origin(self) -> Floats:
        return self.space.pool.shared(
            (self.space, "origin"), lambda: self.space.points[:1000].mean(axis=0, dtype=np.float64)
        )

    @cached_property
    def route(self) -> Route:
        """One object for every fit, so that they share their distances."""
        return (*self.space.route, Rescale(self.factors))

    def __getitem__(self, rows: Ints) -> Floats:
        return (self.space.points[rows] - self.origin) * self.factors

    def averaged(self, others: Sequence["ScaledSpace"]) -> "ScaledSpace":
        return replace(self, factors=np.mean([one.factors for one in (self, *others)], axis=0))


@dataclass(frozen=True, eq=False)
class ARDKernel(LearnedKernel):
    """A Matérn kernel of width 1 plus a linear kernel, each with its own scaling."""

    radial: ScaledSpace
    linear: ScaledSpace

    def averaged(self, others: Sequence["ARDKernel"]) -> "ARDKernel":
        radial = self.radial.averaged([kernel.radial for kernel in others])
        return ARDKernel(self.pool, radial, self.linear.averaged([kernel.linear for kernel in others]))

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        gram = kernel_matrix("matern", 1.0, self.radial[rows], self.radial[centres])
        gram += self.linear[rows] @ self.linear[centres].T
        return gram

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        radial, linear = self.radial, self.linear
        points = radial.space.points[centres] * radial.factors
        curve = RadialExpansion(radial.route, "matern", points, (1.0,), coefficients[None])
        slopes = (linear[centres] * linear.factors).T @ coefficients
        return Sum((curve, LinearFunction(linear.space.route, slopes)), -linear.origin @ slopes)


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
        halves = dots.diagonal() / 2
        # Single precision halves the cost of the exponential; the noise term dwarfs its rounding.
        radii = np.sqrt(6 * np.abs((dots - halves - halves[:, None]).astype(np.float32)))
        decay = np.exp(-radii)
        kernel = linear * dots + (1 + (1 + radii) * decay)
        kernel.flat[:: len(kernel) + 1] += (noise + 1e-4) / self.weights
        factor, failed = dpotrf(kernel.T, overwrite_a=True)
        if failed:
            return 1e12, np.zeros_like(parameters)
        log_determinant = 2 * np.log(factor.diagonal()).sum()
        inverse = inverse_from_factor(factor)
        dual = inverse @ self.targets
        misfit = np.vdot(dual, self.targets) + 1e-12
        outputs = free_outputs(self.targets)
        value = outputs / 2 * (len(kernel) * np.log(misfit) + log_determinant)

        slope = inverse - np.dot(len(kernel) / misfit * dual, dual.T)  # ∂value/∂kernel, over outputs / 2
        by_linear, by_noise = linear * np.vdot(slope, dots), slope.diagonal() @ (noise / self.weights)
        by_distance = 3 * decay * slope
        mixed = (linear * slope + by_distance) @ scaled - by_distance.sum(axis=1)[:, None] * scaled
        by_source = np.bincount(self.source, 2 * np.einsum("ij,ij->j", mixed, scaled))
        gradient = outputs / 2 * np.append(by_source, [by_source.sum(), 1.5 * by_linear, 2 * by_noise])
        return value + parameters @ parameters / 2, gradient + parameters


@setting("Relevance")
class Relevance(InSpace, LearnedPrior):
    """A Matérn plus a linear kernel, with each column scaled by how much the labels say it matters."""

    def _learn(self, pool: Pool, labels: Labels) -> LearnedKernel:
        space, labels = self._space(pool), labels.sample(_EVIDENCE_ROWS, pool.rng("relevance"))
        unit = 1 / space.typical_distance()
        points = space.points[labels.rows].astype(np.float64)
        targets = labels.targets - labels.mean
        evidence = Evidence(unit * (points - points.mean(axis=0)), space.source, targets, labels.weights)
        factors, linear_weight = evidence.maximise()
        factors *= unit
        return ARDKernel(
            pool, ScaledSpace(space, factors), ScaledSpace(space, factors * np.sqrt(linear_weight))
        )
