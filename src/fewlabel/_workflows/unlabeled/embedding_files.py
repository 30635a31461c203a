"""Reading someone's encoding of a table's rows."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import quoted, read_cells
from fewlabel._columns.frame import plain_array
from fewlabel._columns.parse.number_text import guess_number_format, typed_numbers
from fewlabel._columns.plain_arrays import as_encoding, as_numbers
from fewlabel._columns.rules import ColumnRules
from fewlabel._errors import InputError
from fewlabel._io.formats import read_table
from fewlabel._io.table import Table, format_of


def read_embedding(path: Path, table: Table, target: str | None, rows: Ints) -> tuple[Floats, list[str]]:
    """The encoding of these rows of `table`, and notices."""
    notices = []
    if path.suffix.lower() == ".npy":
        array = as_numbers(_open_array(path), str(path), (1, 2, 3))
        _check_length(path, len(array), table)
        Z = as_encoding(array[rows], str(path))
    else:
        try:
            format_of(path)
        except InputError as error:
            raise InputError(f"{error} An embedding may also be a .npy file.") from None
        stored = read_table(path)
        _check_length(path, len(stored), table, " Its first row must name the columns.")
        Z, left_out = _numbers(path, stored, table, target, rows)
        if left_out:
            notices.append(f"{path}: left out {quoted(left_out)}, as text, row numbers or the table's own.")
    if not (Z[1:] != Z[:-1]).any():
        raise InputError(
            f"Every row of {path} is the same, so it tells nothing about them. Check the encoder."
        )
    Z = Z.astype(np.float64)
    return Z / np.abs(Z).max(), notices


def _open_array(path: Path) -> Floats:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, OverflowError):
        raise InputError(
            f"Cannot read {path}: it is damaged, or not a plain array of numbers. Write it with numpy.save."
        ) from None


def _check_length(path: Path, length: int, table: Table, if_one_short: str = "") -> None:
    if length != len(table):
        raise InputError(
            f"{path} has {length:,} rows, but the table has {len(table):,}. An embedding needs one row for "
            f"each of the table's, in the same order.{if_one_short * (length == len(table) - 1)}"
        )


def _numbers(
    path: Path, stored: Table, table: Table, target: str | None, rows: Ints
) -> tuple[Floats, list[str]]:
    names = [name for name in stored.names if target is None or name != stored.find(target)]
    columns = {name: _sampled(stored, name, rows, str(path)) for name in names}
    # An embedding is often saved beside the columns that it was made from, or their identifier.
    own = {name: values for name, values in columns.items() if not _is_copy(values, table, name, rows)}
    kept = {}
    for name, values in (own or columns).items():
        is_row_number = values.shape[1] == 1 and any((values[:, 0] == rows + first).all() for first in (0, 1))
        if np.isnan(values).all() or is_row_number:
            continue
        if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
            at = int(rows[bad].min())
            raise InputError(
                f"{path}, column {name!r}, row {stored.rows[at]}: {quoted([str(stored.cells[name][at])])} "
                "is not a finite number. An embedding needs one in every cell. Fill it, or drop the column."
            )
        kept[name] = values
    if not kept:
        raise InputError(f"{path} has no column of numbers. Check that it is the embedding.")
    return np.hstack([*kept.values()]), [name for name in stored.names if name not in kept]


def _is_copy(values: Floats, table: Table, name: str, rows: Ints) -> bool:
    # By value, since the two files may differ in format.
    return name in table.names and np.array_equal(
        values, _sampled(table, name, rows, "TABLE"), equal_nan=True
    )


def _sampled(table: Table, name: str, rows: Ints, file: str) -> Floats:
    rules = ColumnRules(decimal=table.dialect.decimal)
    return _column(table.cells[name].take(rows), f"{file}, column {name!r}", rules)


def _column(column: pa.ChunkedArray, where: str, rules: ColumnRules) -> Floats:
    """(rows, 1), or wider for a column of lists. NaN where there is no number."""
    if isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        lengths = pc.unique(pc.list_value_length(column)).to_pylist()
        if len(lengths) > 1 or not lengths[0]:
            raise InputError(f"{where}: every row needs a list of the same length, got {lengths[:4]}.")
        return _column(pc.list_flatten(column), where, rules).reshape(len(column), -1)
    plain = plain_array(column, where)
    if (numbers := typed_numbers(plain)) is None:
        cells = read_cells(plain, ())
        numbers = cells.spread(guess_number_format(cells, rules)[1].values, np.nan)
    return numbers[:, None]
