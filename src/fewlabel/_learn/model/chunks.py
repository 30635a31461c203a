"""A long table goes through a model a chunk of rows at a time, so its feature matrix is never whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from fewlabel._arrays import Ints
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.slicing import numbered, take_rows
from fewlabel._columns.sparse import Projection
from fewlabel._compute.machine import Machine, slices
from fewlabel._compute.progress import progress
from fewlabel._spectral.rows import Rows

# Gives an entry, or a row of entries, for each row.
RowWise = Callable[[Rows], NDArray[Any]]

_MOST_BYTES, _MOST_ROWS = 2**26, 2**17


def chunk_rows(featurizer: Featurizer | Projection, memory: int, outputs: int = 0) -> int:
    """A chunk holds a copy of its rows, at worst as float64, their features, and `outputs` results each."""
    bytes_per_row = 8 * len(featurizer.columns) + 4 * len(featurizer.layout.source) + 16 * outputs + 8
    return min(min(_MOST_BYTES, memory // 8) // bytes_per_row + 1, _MOST_ROWS)


def featurized(X: Any, featurizer: Featurizer | Projection, machine: Machine) -> Rows:
    return Rows(featurizer.transform(X), machine, table=X, contents=featurizer.contents(X))


@dataclass(frozen=True, eq=False)
class LazyRows:
    """A table whose features are made when some of its rows are asked for."""

    X: Any  # CSR, if it is sparse
    n_rows: int
    featurizer: Featurizer | Projection
    machine: Machine

    def __len__(self) -> int:
        return self.n_rows

    def subset(self, kept: Ints | slice) -> Rows:
        positions = range(self.n_rows)[kept] if isinstance(kept, slice) else kept
        whole = isinstance(kept, slice) and len(positions) == self.n_rows
        part = self.X if whole else take_rows(self.X, positions)
        with numbered(positions):
            return featurized(part, self.featurizer, self.machine)

    def owned(self) -> "Rows | LazyRows | None":
        """A copy that is safe from later changes to X, unless it would take over half of the memory."""
        room = self.machine.memory // 2
        if issparse(self.X):
            size = self.X.data.nbytes + self.X.indices.nbytes
            return replace(self, X=self.X.copy()) if size <= room else None
        first = self.subset(slice(100))
        if (first.matrix.nbytes + first.contents.nbytes) * self.n_rows > room * len(first):
            return None
        # Without preprocessing, a chunk's matrix may be a view of X.
        matrix = in_chunks(lambda rows: rows.matrix.copy(), self, self.featurizer)
        return Rows(matrix, self.machine, contents=self.featurizer.contents(self.X))


def in_chunks(
    work: RowWise,
    table: Rows | LazyRows,
    featurizer: Featurizer | Projection,
    kept: Ints | None = None,
    *,
    verbose: bool = False,
) -> NDArray[Any]:
    """The results for the `kept` rows, or for all."""
    count, results = len(table if kept is None else kept), np.empty(0)
    with progress("Predicting", count, show=verbose) as advance:
        for part in slices(count, chunk_rows(featurizer, table.machine.memory)) or [slice(0, 0)]:
            found = work(table.subset(part if kept is None else kept[part]))
            advance(len(found))
            if len(found) == count:
                return found
            results = results if part.start else np.empty((count, *found.shape[1:]), found.dtype)
            results[part] = found
    return results
