"""The prior under which rows joined by a chain of near neighbours are alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from fewlabel._arguments import check_count
from fewlabel._arrays import Floats, Ints
from fewlabel._compute.neighbors import nearest
from fewlabel._spectral.functions import Features
from fewlabel._spectral.graph import Graph
from fewlabel._spectral.kernels import FeatureKernel, Kernel
from fewlabel._spectral.labels import Labels, free_outputs
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted, setting
from fewlabel.filters import Filter, InverseLaplacian
from fewlabel.priors._base import InSpace, KernelPrior
from fewlabel.priors._spaces import Space, compact

_EIGENVECTORS = 64
# The graph itself is a rough guess, so finer eigenvectors would buy nothing.
_TOLERANCE = 2e-2
# One less Geary's ratio, for two classes that follow the graph but for a flipped quarter of their labels.
_LEAST_SMOOTHNESS = 0.25


@setting("Neighbors")
class Neighbors(InSpace, KernelPrior):
    """The smoothest eigenvectors of the graph that links each row to its `k` nearest.

    Any row, new or not, takes their mean over the graph's k + 1 nodes nearest to it.

    Parameters
    ----------
    k : int, default 10
        How many neighbours each row is linked to.

    Examples
    --------
    >>> from fewlabel import SpectralClassifier, priors
    >>> X, y = [[1.2], [1.4], [7.9], [8.3]], ["ash", None, "oak", None]
    >>> prior = priors.Neighbors(k=1)
    >>> SpectralClassifier(prior).fit(X, y).predict([[1.3], [8.0]]).tolist()
    ['ash', 'oak']
    """

    k: int = 10

    def _uses_unlabeled(self) -> bool:
        return True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.k, "k", 1)

    def _kernels(self, pool: Pool) -> list[Kernel]:
        space, nodes, found = self._linked(pool)
        walk = _walk(found, len(nodes))
        graph = Graph(csr_array(walk + walk.T), _TOLERANCE)
        eigenvalues, vectors = graph.eigenpairs(_EIGENVECTORS)
        # Divided by the root of the degree, the top eigenvector is constant.
        vectors = vectors * graph.inverse_roots[:, None] * np.sqrt(graph.degrees.sum())
        route = (*space.route, NeighborMean(nodes, found.shape[1], vectors))
        if len(nodes) == len(pool):
            pool.rows.remember(route, walk @ vectors)
        basis = FeatureKernel.linear(pool, route).feature_map
        return [_GraphKernel(pool, basis.scaled(np.sqrt(eigenvalues)), basis, eigenvalues)]

    def _contradicted(self, pool: Pool, labels: Labels) -> bool:
        """Whether labels that lie side by side along the graph differ nearly as often as any two.

        Each node takes the label that is the fewest links away, so chains of unlabeled rows count in full.
        """
        found, n = self._linked(pool)[2], len(labels)
        _, nodes, own = np.intersect1d(pool.sample(), labels.rows, return_indices=True)
        sources = dijkstra(_walk(found, len(found)), False, nodes, True, unweighted=True, min_only=True)[2]
        owners = own[nodes.searchsorted(sources)]  # Nodes out of all labels' reach are linked to no others.
        starts, ranks = np.nonzero(owners[found] != owners[:, None])
        first, second = owners[starts], owners[found[starts, ranks]]
        borders = csr_array((labels.weights[first] * labels.weights[second], (first, second)), (n, n))
        borders, centred = borders + borders.T, labels.targets - labels.mean
        squares = np.vecdot(centred, centred)
        across = borders.sum(axis=1) @ squares - np.vdot(centred, borders @ centred)
        by_chance = borders.sum() * (labels.weights @ squares) / n
        # Among many classes, even labels that seldom agree can do so far more often than by chance.
        least = _LEAST_SMOOTHNESS / free_outputs(labels.targets) - 1 / np.sqrt(n)
        return bool(across > (1 - least) * by_chance)

    def _linked(self, pool: Pool) -> tuple[Space, Floats, Ints]:
        """The space, the nodes in it, and each node's nearest."""
        space = compact(self._space(pool))
        nodes = space.points[pool.sample()]
        return space, nodes, pool.shared(self, lambda: nearest(nodes, nodes, self.k + 1, pool.machine))


@dataclass(frozen=True, eq=False)
class _GraphKernel(FeatureKernel):
    basis: Features
    eigenvalues: Floats

    def filtered(self, filters: Sequence[Filter] | None) -> list[Kernel]:
        filters = filters or (InverseLaplacian(0.98), InverseLaplacian(0.997))
        return [FeatureKernel.from_spectrum(self.pool, self.basis, self.eigenvalues, f) for f in filters]


@fitted("NeighborMean")
class NeighborMean:
    nodes: Floats
    count: int
    values: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return _walk(nearest(matrix, self.nodes, self.count, rows.machine), len(self.nodes)) @ self.values


def _walk(found: Ints, n_nodes: int) -> csr_array:
    """(rows, nodes): equal weights, summing to 1, on the nodes found for each row."""
    starts = np.arange(len(found) + 1) * found.shape[1]
    weights = np.full(found.size, 1 / found.shape[1])
    return csr_array((weights, found.flatten(), starts), shape=(len(found), n_nodes))
