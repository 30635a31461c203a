"""The numbers of a table in their own units, as a density needs them."""

from collections.abc import Sequence

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import quoted
from fewlabel._columns.frame import Frame
from fewlabel._columns.parse.number_text import typed_numbers
from fewlabel._errors import InputError


def number_columns(table: Frame, positions: Ints) -> Floats:
    """These columns in float64, with NaN for gaps."""
    rows = np.column_stack([_numbers(table, int(position)) for position in positions]).astype(
        float, copy=False
    )
    if np.isinf(rows).any():
        row, column = np.argwhere(np.isinf(rows))[0]
        raise InputError(
            f"Column {table.names[positions[column]]!r}, row {row} (counting from 0) is {rows[row, column]}, "
            "but a density needs finite numbers. Replace the value, or make it NaN if it is unknown."
        )
    return rows


def check_varied(rows: Floats, names: Sequence[str]) -> None:
    if len(rows) < 2:
        raise InputError(
            f"A density needs 2 rows without a gap, but there is {'1 sample' if len(rows) else 'none'}. "
            "Add rows, or leave out the columns with the most gaps."
        )
    if len(constant := np.flatnonzero(rows.min(axis=0) == rows.max(axis=0))):
        raise InputError(
            f"Column {names[constant[0]]!r} is {rows[0, constant[0]]} in every row, so it has no density. "
            "Leave it out."
        )


def _numbers(table: Frame, position: int) -> Floats:
    if table.holds_numbers(position):
        return np.asarray(table.sources[position])
    column = table.column(position)
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if (numbers := typed_numbers(column)) is None:
        raise InputError(
            f"Column {table.names[position]!r} holds {quoted(column.drop_null()[:4].to_pylist())}, but a "
            "density takes only numbers. Convert the column, or choose others with `columns=`."
        )
    return numbers
