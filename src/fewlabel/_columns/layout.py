"""What the columns of a feature matrix mean."""

from collections.abc import Sequence

import numpy as np

from fewlabel._arrays import Bools, Ints
from fewlabel._columns.contents import EmbeddedColumn, JoinedText
from fewlabel._errors import InputError, nearest_names
from fewlabel._stored import fitted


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
