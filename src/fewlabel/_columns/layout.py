"""What the columns of a feature matrix mean.

Priors read texts, photos and vectors in full, beside their summaries in the matrix. Rows keep these cells as
an Arrow table, with each column named by its index among the columns in use.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import read_cells
from fewlabel._columns.text import plain_text
from fewlabel._compute.machine import Machine
from fewlabel._messages import InputError, nearest_names
from fewlabel._pretrained.text_encoder import TextEncoder
from fewlabel._stored import fitted


@runtime_checkable
class Embedder(Protocol):
    """A column's encoder that can also give each cell's whole vector."""

    def vectors(self, column: pa.Array) -> Floats:
        """On any scale, with zeros for a gap."""


@fitted("EmbeddedColumn")
class EmbeddedColumn:
    column: int
    encoder: Embedder

    def vectors(self, contents: pa.Table, machine: Machine) -> Floats:
        return self.encoder.vectors(contents[str(self.column)].combine_chunks())


@fitted("JoinedText")
class JoinedText:
    """All of a row's texts, read as one."""

    columns: tuple[int, ...]
    encoder: TextEncoder | None  # None leaves the text to n-grams

    def texts(self, contents: pa.Table) -> pa.Array:
        return joined([contents[str(column)].combine_chunks() for column in self.columns])

    def vectors(self, contents: pa.Table, machine: Machine) -> Floats:
        if self.encoder is None:
            return np.zeros((contents.num_rows, 0), np.float32)
        return self.encoder.encode(self.texts(contents).to_pylist(), machine)


def read_texts(column: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Each cell without its markup. A gap is empty."""
    cells = read_cells(column, missing)
    return plain_text(cells.values).take(pa.array(cells.index, mask=~cells.filled)).fill_null("")


def joined(columns: Sequence[pa.Array]) -> pa.Array:
    texts = columns[0]
    for column in columns[1:]:
        both = pc.and_(pc.not_equal(texts, ""), pc.not_equal(column, ""))
        texts = pc.binary_join_element_wise(texts, column, pc.if_else(both, ". ", "").cast(texts.type))
    return texts


@fitted("Layout")
class Layout:
    """Ties each column of the matrix to the source column that it was made from."""

    names: tuple[str, ...]  # the source columns in use
    positions: tuple[int, ...]  # where each of them stood in the table
    source: Ints  # per matrix column, an index into `names`; ascending
    continuous: Bools  # per matrix column: a quantity, as opposed to part of a code or a flag
    standardized: bool  # quantities are z-scores, not the user's own numbers
    text: JoinedText | None = None
    vectors: tuple[EmbeddedColumn, ...] = ()  # the columns of photos and of vectors
    further: tuple[JoinedText, ...] = ()  # the text again, for each encoder that only the priors use

    @property
    def embedded(self) -> tuple[JoinedText | EmbeddedColumn, ...]:
        """All that has an embedding."""
        return (self.text, *self.vectors) if self.text and self.text.encoder else self.vectors

    @property
    def content_columns(self) -> tuple[int, ...]:
        """The texts, photos and vectors, as indices into `names`."""
        return (*(self.text.columns if self.text else ()), *(each.column for each in self.vectors))

    @property
    def plain_positions(self) -> tuple[int, ...]:
        """Where the other columns stood in the table."""
        return tuple(np.delete(self.positions, self.content_columns).tolist())

    def select(self, columns: Sequence[str | int]) -> Ints:
        """The matrix columns made from these source columns, given by name or by position in the table."""
        chosen = []
        for column in columns:
            known: Sequence[str | int] = self.names if isinstance(column, str) else self.positions
            if column not in known:
                hint = nearest_names(str(column), self.names)
                raise InputError(f"Column {column!r} is not among the columns in use. {hint}")
            chosen.append(known.index(column))
        return np.flatnonzero(np.isin(self.source, chosen))
