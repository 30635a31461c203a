"""The prior under which columns matter to different degrees."""

from collections.abc import Sequence

import numpy as np

from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._stored import setting
from fewlabel.priors._base import InSpace, LearnedPrior
from fewlabel.priors._parts.evidence import Evidence
from fewlabel.priors._parts.stretched import Stretch, StretchedKernel

# The marginal likelihood costs the cube of this.
_EVIDENCE_ROWS = 300


@setting("Relevance")
class Relevance(InSpace, LearnedPrior):
    """A Matérn plus a linear kernel, with each column scaled by how much the labels say it matters."""

    def _learn(self, pool: Pool, labels: Labels) -> Kernel:
        space, labels = self._space(pool), labels.sample(_EVIDENCE_ROWS, pool.rng("relevance"))
        unit = 1 / space.typical_distance()
        points = space.points[labels.rows].astype(np.float64)
        targets = labels.targets - labels.weights @ labels.targets / len(labels)
        evidence = Evidence(unit * (points - points.mean(axis=0)), space.source, targets, labels.weights)
        factors, linear = evidence.maximise()
        bent, straight = Stretch(space, unit * factors), Stretch(space, unit * factors * np.sqrt(linear))
        return StretchedKernel(pool, bent, straight)

    def _average(self, pool: Pool, learned: Sequence[Kernel]) -> Kernel:
        return StretchedKernel.mean(learned)
