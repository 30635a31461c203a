"""The prior under which rows of one cluster are alike."""

import numpy as np

from fewlabel._spectral.kernels import FeatureKernel, Kernel
from fewlabel._spectral.pool import Pool
from fewlabel._stored import setting
from fewlabel.priors._base import InSpace, KernelPrior
from fewlabel.priors._parts.gaussian_mixtures import Memberships
from fewlabel.priors._parts.spaces import principal
from fewlabel.priors._parts.steps import Select

_COMPONENTS = 20
_SIZES = (3, 5, 8, 12, 20, 30)
_ROWS_PER_CLUSTER = 10


@setting("Clusters")
class Clusters(InSpace, KernelPrior):
    """Rows of one cluster are alike.

    k(x, z) = Σ p(c|x) p(c|z), over the clusters c of several Gaussian mixtures that are fitted to all rows.

    Parameters
    ----------
    columns : name, position or sequence of them, optional
        The columns to look at; all by default.
    space : {"values", "unskewed", "ranks", "curves", "whitened"}, default "values"
        How rows are compared; see `Prior`.
    """

    def _uses_unlabeled(self) -> bool:
        return True

    def _kernels(self, pool: Pool) -> list[Kernel]:
        space = principal(self._space(pool))
        leading = (*space.route, Select(np.arange(min(len(space.source), _COMPONENTS))))
        sample = pool.rows[leading][pool.sample()]
        sizes = [size for size in _SIZES if size * _ROWS_PER_CLUSTER <= len(sample)] or [2]
        return [FeatureKernel.linear(pool, (*leading, Memberships.fit(sample, sizes, pool.rng("clusters"))))]
