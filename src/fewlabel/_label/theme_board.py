"""The themes that a table without labels opens on, and the classes that the user makes of them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Ints
from fewlabel._columns.featurizer import Featurizer
from fewlabel._compute.machine import single_threaded_blas
from fewlabel._jobs.options import FillOptions
from fewlabel._label.rows import RowCard
from fewlabel._learn.themes import Theme, ThemeSpace, cluster
from fewlabel._messages import InputError

FEWEST_ROWS = 50
_FEWEST_TO_SPLIT, _DESCRIBING = 6, 8


@dataclass(frozen=True)
class ThemeCard:
    id: int
    name: str
    share: float  # of the sample
    telling: tuple[str, ...]
    typical: list[RowCard]


class ThemeBoard:
    """The themes of the rows `sample`. A theme keeps its id, so that each tab can edit its own list."""

    def __init__(
        self, features: pa.Table, featurizer: Featurizer, sample: Ints, options: FillOptions
    ) -> None:
        X = features.take(sample)
        machine = options.machine()
        self._space = space = ThemeSpace.fit(X, featurizer, machine, options.seed)
        self._rows, found = sample[space.pool.positions], space.model()(space.pool.rows)
        self._themes = space.describe(found)
        self._members = [np.flatnonzero(found == at) for at in range(len(self._themes))]
        self._halves: dict[int | None, range] = {None: range(len(self._themes))}
        self._lock = threading.Lock()

    def parts(self, id: int | None) -> list[tuple[ThemeCard, Ints]]:
        """A theme's two halves, or without one the first themes. Each has its typical rows, to be shown."""
        with self._lock:
            if id is not None and id not in self._halves:
                self._split(id)
            return [
                (
                    ThemeCard(at, theme.name, len(self._members[at]) / len(self._rows), theme.telling, []),
                    self._rows[list(theme.typical)],
                )
                for at in self._halves[id]
                for theme in [self._themes[at]]
            ]

    def description(self, ids: Sequence[int]) -> str:
        """The telling words of these themes, from each in turn."""
        words = chain.from_iterable(zip_longest(*(self._theme(id).telling for id in ids)))
        return ", ".join(list(dict.fromkeys(filter(None, words)))[:_DESCRIBING])

    def rows(self, ids: Sequence[int]) -> list[int]:
        return [row for id in ids for row in self._rows[self._members[id]].tolist()]

    def _theme(self, id: int) -> Theme:
        if not 0 <= id < len(self._themes):
            raise InputError("That is no theme of this table. Load the page again.")
        return self._themes[id]

    def _split(self, id: int) -> None:
        """A half is named by the whole theme's first word, and by what sets it apart from the other."""
        lead, members = self._theme(id).telling[:1], self._members[id]
        with single_threaded_blas():
            points = self._space.points[members]
            sides = (points @ cluster(points, 2).T).argmax(axis=1)
        if len(members) < _FEWEST_TO_SPLIT or not sides.any():
            raise InputError("The rows of that theme are too few, or too much alike, to split it.")
        for side, half in enumerate(self._space.describe(sides, members)):
            telling = tuple(dict.fromkeys([*lead, *half.telling]))
            name = " / ".join(telling[:3]) + f" ({side + 1})" * (len(telling) == len(lead))
            self._themes.append(replace(half, name=name.strip(), telling=telling))
            self._members.append(members[sides == side])
        self._halves[id] = range(len(self._themes) - 2, len(self._themes))
