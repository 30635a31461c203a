"""A batch of rows, and the spaces in which priors look at it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.layout import EmbeddedColumn, JoinedText
from fewlabel._columns.slicing import take_rows
from fewlabel._compute.machine import Machine

T = TypeVar("T")

_EMBEDDING_BYTES, _BYTES_PER_BYTE = 16_000, 12

# Sparse: the weights of a graph's links. Dense: the values of a kernel.
Links: TypeAlias = csr_array | Floats


class Step(Protocol):
    """A fitted map from the rows' points in one space to their points in the next, row by row."""

    def __call__(self, matrix: Floats, rows: "Rows") -> Floats: ...


class ContentStep:
    """A step that reads texts, photos and vectors, or what such steps made of them, and never the matrix."""


# The steps that lead from the feature matrix to a space. Spaces that start alike share that work.
Route = tuple[Step, ...]


class Memo:
    """Builds each value once, even when several threads ask at the same moment."""

    def __init__(self) -> None:
        self._values: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}

    def __call__(self, key: object, build: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = build()
            return self._values[key]

    def keep(self, other: "Memo", wanted: Callable[[Any], bool]) -> None:
        self._values |= {key: value for key, value in other._values.items() if wanted(key)}


@dataclass(frozen=True, eq=False)
class Rows:
    """All that is known of each row. Only `subset` and `bytes_per_row` need to know every part."""

    matrix: Floats
    machine: Machine
    links: Links | None = None  # to the training rows, where the user gave them
    table: Any = None  # the user's own X, for encoders that must see it
    picked: Ints | None = None  # which of that table's rows these are; None for all
    contents: pa.Table = field(default_factory=lambda: pa.table({}))  # texts, photos and vectors
    _memo: Memo = field(default_factory=Memo, init=False)

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, route: Route) -> Floats:
        if not route:
            return self.matrix
        return self._memo(route, lambda: route[-1](self[route[:-1]], self))

    def vectors(self, source: JoinedText | EmbeddedColumn, machine: Machine | None = None) -> Floats:
        """As the source's encoder gives them, which runs only once."""
        return self._memo(source, lambda: source.vectors(self.contents, machine or self.machine))

    @property
    def bytes_per_row(self) -> int:
        """In a float64 copy."""
        return 8 * max(int(self.matrix.shape[1]), 1)

    @property
    def content_bytes(self) -> int:
        """Per row, roughly: its embeddings, smoothed and not, its terms, and the work of making them."""
        cells = self.contents.nbytes // max(len(self), 1)
        return _EMBEDDING_BYTES + _BYTES_PER_BYTE * cells if self.contents.num_columns else 0

    def subset(self, kept: Ints | slice) -> "Rows":
        positions = np.arange(*kept.indices(len(self))) if isinstance(kept, slice) else kept
        picked = positions if self.picked is None else self.picked[positions]
        links = None if self.links is None else self.links[kept]
        contents = self.contents.take(positions) if self.contents.num_columns else self.contents
        return replace(self, matrix=self.matrix[kept], links=links, picked=picked, contents=contents)

    def part(self, kept: Ints | slice) -> "Rows":
        """Some of the rows, for one thread to work on."""
        return replace(self.subset(kept), machine=self.machine.worker)

    def with_matrix(self, matrix: Floats) -> "Rows":
        """With other columns. What was worked out from the contents alone is not worked out again."""
        changed = replace(self, matrix=matrix)
        changed._memo.keep(
            self._memo,
            lambda key: not isinstance(key, tuple) or all(isinstance(step, ContentStep) for step in key),
        )
        return changed

    def with_copies(self, sources: Ints, matrix: Floats) -> "Rows":
        """These rows, followed by copies of the rows `sources` that have `matrix` for their columns."""
        both = self.subset(np.r_[np.arange(len(self)), sources])
        return replace(both, matrix=np.vstack([self.matrix, matrix], dtype=self.matrix.dtype))

    def as_given(self) -> Any:
        return self.table if self.picked is None else take_rows(self.table, self.picked)

    def remember(self, route: Route, points: Floats) -> None:
        """Where fitting a step has already given its result on these rows."""
        self._memo(route, lambda: points)
