"""The prior under which only some columns matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._spectral.functions import Function, LinearFunction, RadialExpansion, Sum
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.pool import Labels, Pool
from fewlabel._stored import setting
from fewlabel.priors._base import InSpace, LearnedPrior
from fewlabel.priors._evidence import Evidence
from fewlabel.priors._spaces import Space
from fewlabel.priors._steps import Rescale

# The marginal likelihood costs the cube of this.
_EVIDENCE_ROWS = 300


@setting
class Relevance(InSpace, LearnedPrior):
    """A Matérn plus a linear kernel, with each column scaled by how much the labels say it matters."""

    def _learn(self, pool: Pool, labels: Labels) -> Kernel:
        space, labels = self._space(pool), labels.sample(_EVIDENCE_ROWS, pool.rng("relevance"))
        unit = 1 / space.typical_distance()
        points = space.points[labels.rows].astype(np.float64)
        origin = points.mean(axis=0)
        targets = labels.targets - labels.weights @ labels.targets / len(labels)
        factors, linear = Evidence(unit * (points - origin), space.source, targets, labels.weights).maximise()
        return _ScaledKernel(pool, space, origin, unit * factors, linear)

    def _average(self, pool: Pool, learned: Sequence[Kernel]) -> Kernel:
        scaled = [kernel for kernel in learned if isinstance(kernel, _ScaledKernel)]
        factors = np.mean([kernel.factors for kernel in scaled], axis=0)
        linear = float(np.mean([kernel.linear for kernel in scaled]))
        return _ScaledKernel(pool, scaled[0].space, scaled[0].origin, factors, linear)


@dataclass(frozen=True, eq=False)
class _ScaledKernel(Kernel):
    """Scales only the rows asked for: each fold has its own factors, and the pool is large."""

    space: Space
    origin: Floats
    factors: Floats
    linear: float

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        left, right = ((self.space.points[part] - self.origin) * self.factors for part in (rows, centres))
        return kernel_matrix("matern", 1.0, left, right) + self.linear * left @ right.T

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        points, route = self.space.points[centres], self.space.route
        slopes = self.linear * ((points - self.origin) * self.factors**2).T @ coefficients
        scaled = (*route, Rescale(self.factors))
        curve = RadialExpansion(scaled, "matern", points * self.factors, (1.0,), coefficients[None])
        return Sum((curve, LinearFunction(route, slopes)), -self.origin @ slopes)
