"""Priors from links or kernel values that the user gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._spectral.features import Features
from fewlabel._spectral.functions import Function
from fewlabel._spectral.graph import Graph
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.pool import Labels, Pool
from fewlabel._spectral.rows import Links, Rows
from fewlabel._stored import fitted
from fewlabel.filters import Filter, Identity, InverseLaplacian
from fewlabel.priors._base import KernelPrior, TeacherPrior

SPREAD = InverseLaplacian(0.97)
_FILTERS = (InverseLaplacian(0.9), InverseLaplacian(0.99))
_TOLERANCE = 1e-4


class GivenKernel(KernelPrior):
    def _kernels(self, pool: Pool) -> list[Kernel]:
        return [_DenseKernel(pool)]


class GivenLinks(KernelPrior):
    def _uses_unlabeled(self) -> bool:
        return True

    def _kernels(self, pool: Pool) -> list[Kernel]:
        return [_LinkKernel(pool, (Identity(),), 0)]


@dataclass(frozen=True)
class Spreading(TeacherPrior):
    """Each node takes the mean of the labels, weighted by the filtered graph's kernel."""

    filter: Filter

    def _uses_unlabeled(self) -> bool:
        return True

    def _teach(self, pool: Pool, labels: Labels) -> Function:
        mean = labels.weights @ labels.targets / len(labels)
        weighted = labels.weights[:, None] * np.column_stack([labels.targets - mean, np.ones(len(labels))])
        sums = _LinkKernel(pool, (self.filter,), 0).expand(labels.rows, weighted)
        return Ratio(sums, mean, 1e-3 * float(np.abs(sums.values[:, -1]).mean()) or 1.0)


@dataclass(frozen=True, eq=False)
class _DenseKernel(Kernel):
    def gram(self, rows: Ints, centres: Ints) -> Floats:
        return links_of(self.pool.rows)[np.ix_(rows, self.pool.positions[centres])]

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        return LinkSum(self.pool.positions[centres], coefficients)


@dataclass(frozen=True, eq=False)
class _LinkKernel(Kernel):
    """volume · D^(-1/2) s(T) D^(-1/2). The degrees make its top eigenfunction constant."""

    siblings: tuple[Filter, ...]  # filters whose kernels are worked out together
    index: int

    # Far from the labels this kernel is tiny, and the noise in a fitted intercept would drown it.
    fits_intercept = False

    @property
    def _graph(self) -> Graph:
        return self.pool.shared("graph", lambda: Graph(self.pool.links, _TOLERANCE))

    @property
    def _scaling(self) -> Floats:
        return (self._graph.inverse_roots * np.sqrt(self._graph.degrees.sum()))[:, None]

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        pool, scaling = self.pool, self._scaling
        rows, centres = pool.positions[rows], pool.positions[centres]
        blocks = pool.shared(
            (self.siblings, rows.tobytes(), centres.tobytes()),
            lambda: self._graph.blocks(self.siblings, rows, centres, pool.machine),
        )
        return scaling[rows] * blocks[self.index] * scaling[centres].T

    def expand(self, centres: Ints, coefficients: Floats) -> "LinkMean":
        signal, scaling = np.zeros((len(self._graph), coefficients.shape[1])), self._scaling
        signal[self.pool.positions[centres]] = coefficients
        return LinkMean(scaling * self._graph.gain(self.siblings[self.index], scaling * signal))

    def filtered(self, filters: Sequence[Filter] | None) -> list[Kernel]:
        siblings = tuple(filters or _FILTERS)
        return [_LinkKernel(self.pool, siblings, index) for index in range(len(siblings))]

    def features(self) -> Features:
        eigenvalues, vectors = self._graph.eigenpairs(self.pool.resolution.components + 1)
        nodes = self._scaling * vectors / np.sqrt(eigenvalues)
        return Features(LinkMean(nodes)(self.pool.rows), lambda weights: LinkMean(nodes @ weights))


@fitted
class LinkSum(Function):
    centres: Ints
    coefficients: Floats

    def __call__(self, rows: Rows) -> Floats:
        return links_of(rows)[:, self.centres] @ self.coefficients


@fitted
class LinkMean(Function):
    """The weighted mean of `values` over the nodes that a row links to; 0 without links."""

    values: Floats

    def __call__(self, rows: Rows) -> Floats:
        links = links_of(rows)
        degrees = links.sum(axis=1)
        return links @ self.values / np.where(degrees > 0, degrees, 1)[:, None]

    def merged(self, other: Function) -> Function | None:
        return LinkMean(self.values + other.values) if isinstance(other, LinkMean) else None


@fitted
class Ratio(Function):
    """mean + sums / total, where the last of the sums is the total. Little evidence leaves the mean."""

    sums: Function
    mean: Floats
    little: float

    def __call__(self, rows: Rows) -> Floats:
        sums = self.sums(rows)
        return self.mean + sums[:, :-1] / (np.abs(sums[:, -1:]) + self.little)


def links_of(rows: Rows) -> Links:
    if rows.links is None:
        raise TypeError("These rows came without links.")
    return rows.links
