"""The prior under which columns matter to different degrees."""

import numpy as np

from fewlabel._spectral.kernels import LearnedKernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._stored import setting
from fewlabel.priors._base import InSpace, LearnedPrior
from fewlabel.priors._parts.ard import ARDKernel, ScaledSpace
from fewlabel.priors._parts.evidence import Evidence

# The marginal likelihood costs the cube of this.
_EVIDENCE_ROWS = 300


@setting("Relevance")
class Relevance(InSpace, LearnedPrior):
    """A Matérn plus a linear kernel, with each column scaled by how much the labels say it matters.

    Parameters
    ----------
    columns : name, position or sequence of them, optional
        The columns to look at; all by default.
    space : {"values", "unskewed", "ranks", "curves", "whitened"}, default "values"
        How rows are compared; see `Prior`.
    """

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
