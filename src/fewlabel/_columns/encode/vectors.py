"""A column whose cells are vectors, such as embeddings that the user computed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Bools, Floats
from fewlabel._columns.encode.components import LeadingComponents
from fewlabel._columns.parse.number_lists import read_number_lists
from fewlabel._stored import fitted


@fitted("Vectors")
class Vectors:
    name: str
    missing: tuple[str, ...]
    components: LeadingComponents

    @property
    def continuous(self) -> Bools:
        return self.components.continuous

    def vectors(self, column: pa.Array) -> Floats:
        """As they were given, with zeros for a gap."""
        mean = self.components.mean
        return completed(
            read_number_lists(column, self.name, self.missing).matrix(len(mean), self.name), mean
        )

    def encode(self, column: pa.Array, name: str, missing: Sequence[str]) -> Floats:
        return self.components(self.vectors(column))


def completed(matrix: Floats, mean: Floats) -> Floats:
    """A vector that lacks some entries takes the mean's. One that lacks all becomes zeros."""
    absent = np.isnan(matrix)
    np.copyto(matrix, mean, where=absent, casting="same_kind")
    matrix[absent.all(axis=1)] = 0
    return matrix
