"""Find the labeled rows of a Dask table, and collect chosen rows, on the workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel._arrays import Ints
from fewlabel._columns.frame import is_dask
from fewlabel._columns.slicing import take_rows
from fewlabel._dask.partitions import UNSTEADY, Partitions, delayed_parts
from fewlabel._dask.workers import dask_module
from fewlabel._errors import InputError
from fewlabel._target.label_arrays import check_length, labeled_positions


@dataclass(frozen=True, eq=False)
class PartitionScan:
    X: Partitions
    columns: Mapping[str, Any]  # y and the other arguments with an entry per row; in memory, or `Partitions`
    unlabeled: Any
    labeled: Ints

    @classmethod
    def of(cls, X: Any, columns: Mapping[str, Any], unlabeled: Any) -> "PartitionScan":
        """Reads each collection once, for the lengths of its partitions and the places of the labels."""
        dask, y = dask_module("dask"), columns.get("y")
        parts = {name: delayed_parts(given) for name, given in {"X": X, **columns}.items() if is_dask(given)}
        lengths, found = dask.compute(
            {name: [part.shape[0] for part in each] for name, each in parts.items()},
            [dask.delayed(labeled_positions)(part, unlabeled) for part in parts.get("y", [])],
        )
        spread = {name: Partitions(parts[name], lengths[name]) for name in parts}
        table, columns = spread.pop("X"), {**columns, **spread}
        if not len(table):
            raise InputError("X has no rows. Check the filters that made it.")
        for name, column in columns.items():
            check_length(name, column, len(table))
        if is_dask(y):
            starts = np.cumsum([0, *lengths["y"][:-1]])
            labeled = np.concatenate([start + rows for start, rows in zip(starts, found, strict=True)])
        else:
            labeled = np.zeros(0, int) if y is None else labeled_positions(y, unlabeled)
        return cls(table, columns, unlabeled, labeled)

    def gather(self, positions: Ints, then: Any = None) -> tuple[Any, dict[str, Any]]:
        """These rows of X, or what the workers make of them by `then`, and of each column."""
        spread = {name: each for name, each in self.columns.items() if isinstance(each, Partitions)}
        rows, taken = dask_module("dask").compute(
            self.X.take(positions, then),
            {name: each.take(positions) for name, each in spread.items()},
        )
        taken |= {name: take_rows(self.columns[name], positions) for name in self.columns.keys() - spread}
        if "y" in spread:
            labeled = positions[labeled_positions(taken["y"], self.unlabeled)]
            if not np.array_equal(labeled, self.labeled):
                raise InputError(UNSTEADY)
        return rows, taken
