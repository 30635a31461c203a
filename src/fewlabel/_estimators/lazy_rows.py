"""A table whose feature matrix is made a chunk at a time, so that a long one never needs all of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewlabel._arrays import Ints
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.slicing import numbered, take_rows
from fewlabel._columns.sparse import Projection
from fewlabel._compute.machine import Machine, slices
from fewlabel._spectral.rows import Rows

_CHUNK_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class LazyRows:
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
            return Rows(self.featurizer.transform(part), self.machine, None, part)

    def owned(self) -> "Rows | LazyRows | None":
        """A copy that later changes to X do not reach, unless it would take over half of the memory."""
        room = self.machine.memory // 2
        if issparse(self.X):
            size = self.X.data.nbytes + self.X.indices.nbytes
            return replace(self, X=self.X.copy()) if size <= room else None
        first = self.subset(slice(1)).matrix
        if first.nbytes * self.n_rows > room:
            return None
        matrix = np.empty((self.n_rows, first.shape[1]), first.dtype)
        for chunk in chunks(self.n_rows, self.featurizer, self.machine):
            matrix[chunk] = self.subset(chunk).matrix
        return Rows(matrix, self.machine)


def chunks(n_rows: int, featurizer: Featurizer | Projection, machine: Machine) -> list[slice]:
    """Each holds a copy of its rows, in the worst case as float64, beside their features."""
    bytes_per_row = 8 * len(featurizer.columns) + 4 * len(featurizer.layout.source) + 8
    return slices(n_rows, min(_CHUNK_BYTES, machine.memory // 8) // bytes_per_row + 1)
