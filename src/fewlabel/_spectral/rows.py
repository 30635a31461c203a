"""A batch of rows, and the spaces in which priors look at it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeAlias, TypeVar

from scipy.sparse import csr_array

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import Machine

T = TypeVar("T")

# Sparse: the weights of a graph's links. Dense: the values of a kernel.
Links: TypeAlias = csr_array | Floats


class Step(Protocol):
    """A fitted map from one matrix of rows to another, row by row."""

    def __call__(self, matrix: Floats, machine: Machine) -> Floats: ...


# The steps that lead from the feature matrix to a space. Spaces that start alike share that work.
Route = tuple[Step, ...]


class Memo:
    """Builds each value once, even when several threads ask at the same moment."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __call__(self, key: Hashable, build: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = build()
            return self._values[key]


class Rows:
    """The feature matrix of some rows and, where the user gave them, their links to the training rows."""

    def __init__(self, matrix: Floats, machine: Machine, links: Links | None = None) -> None:
        self.matrix, self.machine, self.links = matrix, machine, links
        self._memo = Memo()

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, route: Route) -> Floats:
        if not route:
            return self.matrix
        return self._memo(route, lambda: route[-1](self[route[:-1]], self.machine))

    def part(self, kept: Ints | slice) -> "Rows":
        """Some of the rows, for one thread to work on."""
        return Rows(self.matrix[kept], self.machine.worker, None if self.links is None else self.links[kept])

    def remember(self, route: Route, points: Floats) -> None:
        """Where fitting a step has already given its result on these rows."""
        self._memo(route, lambda: points)
