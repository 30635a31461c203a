"""The table's rows as `suggest` compares them. Labels do not move them, so each is placed only once."""

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.featurizer import Featurizer
from fewlabel._compute.machine import Machine
from fewlabel._learn.batch_choice import ChoiceSpace
from fewlabel._learn.model.chunks import LazyRows
from fewlabel._spectral.pool import draw_pool


class PlacedRows:
    """The space is fitted on the rows `sample`."""

    def __init__(
        self,
        features: pa.Table,
        featurizer: Featurizer,
        sample: Ints,
        seed: int,
        machine: Machine,
        *,
        classes: bool,
    ) -> None:
        self.made_for = len(sample), classes
        self._table = LazyRows(features, features.num_rows, featurizer, machine)
        pool = draw_pool(self._table.subset(sample), sample[:0], featurizer.layout, seed)
        self._space = ChoiceSpace.fit(pool, classes=classes)
        self._points = dict(zip(sample[pool.positions].tolist(), self._space(pool.rows), strict=True))

    def __getitem__(self, rows: Ints) -> Floats:
        if new := [row for row in rows.tolist() if row not in self._points]:
            self._points.update(zip(new, self._space(self._table.subset(np.array(new))), strict=True))
        return np.array([self._points[row] for row in rows.tolist()])
