"""Filters of a sparse graph's spectrum, by matrix-vector products alone."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebmulx
from scipy.fft import dct
from scipy.linalg import qr
from scipy.sparse import csr_array, eye_array

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import Machine, slices
from fewlabel._spectral.rows import Memo
from fewlabel.filters import Filter, TopD

_CHEBYSHEV_NODES = 8192
_DENSE_NODES = 400
_BLOCK_COLUMNS, _MOST_BLOCK_NODES = 64, 2**15
_BYTES_PER_NODE = 48  # for each column of a recurrence
_MOST_SWEEPS, _MOST_DEGREE = 40, 24


class Graph:
    """T = D^(-1/2) W D^(-1/2) for symmetric weights W and degrees D. Its spectrum lies in [-1, 1].

    `tolerance` bounds an eigenpair's residual, and is where a filter's Chebyshev series is cut. The cut
    series is a filter in its own right, used in both fit and predict, so a loose cut costs no consistency.
    """

    def __init__(self, weights: csr_array, tolerance: float = 1e-8) -> None:
        self.degrees: Floats = weights.sum(axis=1, dtype=np.float64)
        linked = self.degrees > 0
        self.inverse_roots: Floats = linked / np.sqrt(np.where(linked, self.degrees, 1))
        self._tolerance = tolerance
        self._dtype: type[np.floating[Any]] = np.float64 if tolerance < 1e-5 else np.float32
        values = weights.data * self.inverse_roots[weights.indices]
        values *= self.inverse_roots.repeat(np.diff(weights.indptr))
        # The two share their indices, and a product is bound by the bytes that it reads.
        index = np.int32 if max(weights.nnz, len(self)) < 2**31 else np.int64
        places = weights.indices.astype(index), weights.indptr.astype(index)
        self.operator = csr_array((values, *places), shape=weights.shape)
        self._twice = csr_array((2 * values.astype(self._dtype), *places), shape=weights.shape)
        self._memo = Memo()

    def __len__(self) -> int:
        return len(self.degrees)

    def gain(self, filter: Filter, signal: Floats) -> Floats:
        """r(T) @ signal, with r(λ) = s(λ) / λ."""
        if isinstance(filter, TopD):
            vectors = self.eigenpairs(filter.d)[1]
            return vectors @ (vectors.T @ signal)
        series = self._series(filter)
        total = np.zeros(signal.shape, self._dtype)
        for coefficient, term in zip(
            series.tolist(), _chebyshev(self._twice, signal, len(series)), strict=True
        ):
            total += coefficient * term
        return total.astype(np.float64)

    def blocks(self, filters: Sequence[Filter], rows: Ints, columns: Ints, machine: Machine) -> Floats:
        """s(T)[rows, columns] for each filter. They share one recurrence, over a few columns at a time."""
        blocks = np.zeros((len(filters), len(rows), len(columns)))
        smooth = {}
        for index, filter in enumerate(filters):
            if isinstance(filter, TopD):
                values, vectors = self.eigenpairs(filter.d)
                blocks[index] = vectors[rows] * values @ vectors[columns].T
            else:
                smooth[index] = chebmulx(self._series(filter))

        def fill(part: slice) -> None:
            spikes = np.zeros((len(self), part.stop - part.start), self._dtype)
            spikes[columns[part], np.arange(spikes.shape[1])] = 1
            for degree, term in enumerate(_chebyshev(self._twice, spikes, max(map(len, smooth.values())))):
                seen = term[rows]
                for index, series in smooth.items():
                    if degree < len(series):
                        blocks[index, :, part] += series[degree] * seen

        if smooth:
            self.for_columns(fill, len(columns), machine)
        return blocks

    def for_columns(self, work: Callable[[slice], None], count: int, machine: Machine) -> None:
        """Spreads blocks of a signal's columns over the threads.

        A product reads the nodes at random, so in a large graph it pays to keep one column in the cache.
        """
        width = _BLOCK_COLUMNS if len(self) <= _MOST_BLOCK_NODES else 1
        machine = machine.shared_by(_BYTES_PER_NODE * len(self))
        machine.map(work, slices(count, min(machine.tile_rows(_BYTES_PER_NODE * len(self)), width)))

    def eigenpairs(self, count: int) -> tuple[Floats, Floats]:
        """Up to `count` of T's largest eigenvalues, the positive ones, with unit eigenvectors."""

        def solve() -> tuple[Floats, Floats]:
            small = len(self) <= max(_DENSE_NODES, 3 * count)
            values, vectors = np.linalg.eigh(self.operator.toarray()) if small else self._iterate(count)
            order = np.argsort(-values)[:count]
            order = order[values[order] > 1e-9]
            return values[order], vectors[:, order].astype(np.float64)

        return self._memo(count, solve)

    def _series(self, filter: Filter) -> Floats:
        return self._memo(filter, lambda: _gain_series(filter, self._tolerance))

    def _iterate(self, count: int) -> tuple[Floats, Floats]:
        """Subspace iteration. Unlike Lanczos, it finds an eigenvalue as often as the graph has pieces."""
        operator = self.operator.astype(self._dtype)
        vectors = np.random.default_rng(0).random((len(self), count + 8), np.float32) - 0.5
        cut = 0.5  # Most graphs have that many eigenvalues above it. Otherwise one sweep is lost.
        for _ in range(_MOST_SWEEPS):
            # The polynomial stays small on [-1, cut] and grows at 1 as far as rounding allows.
            twice = ((4 * operator + (2 - 2 * cut) * eye_array(len(self))) / (1 + cut)).astype(self._dtype)
            growth = -np.log(np.finfo(self._dtype).eps) / 2 / np.arccosh((3 - cut) / (1 + cut))
            [vectors] = deque(_chebyshev(csr_array(twice), vectors, int(min(growth, _MOST_DEGREE)) + 1), 1)
            vectors = qr(vectors, mode="economic", check_finite=False)[0]
            image = operator @ vectors
            values, rotation = np.linalg.eigh(vectors.T @ image)
            vectors, cut = vectors @ rotation, float(np.clip(values[0], -0.5, 0.999))
            residuals = np.linalg.norm(image @ rotation - vectors * values, axis=0)
            if residuals[-count:].max() < self._tolerance:
                break
        return values.astype(np.float64), vectors


def _chebyshev(twice: csr_array, signal: Floats, count: int) -> Iterator[Floats]:
    """T₀(A) @ signal, T₁(A) @ signal, …, given 2A."""
    before = current = signal.astype(twice.dtype, copy=False)
    yield current
    for degree in range(1, count):
        following = twice @ current
        following -= before if degree > 1 else following / 2
        before, current = current, following
        yield current


def _gain_series(filter: Filter, tolerance: float) -> Floats:
    nodes = np.cos(np.pi * (np.arange(_CHEBYSHEV_NODES) + 0.5) / _CHEBYSHEV_NODES)
    series = dct(filter._graph_gain(nodes)) / _CHEBYSHEV_NODES
    series[0] /= 2
    return series[: np.flatnonzero(np.abs(series) > tolerance * np.abs(series).max())[-1] + 1]
