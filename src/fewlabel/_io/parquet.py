"""Reading and writing Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fewlabel._arrays import Ints
from fewlabel._columns.slicing import without_views
from fewlabel._io import limits
from fewlabel._io.conversion import MOST_SPELLINGS, Numerals, as_type, is_list, is_text
from fewlabel._io.source import Piece, Rows, Source, in_sequence
from fewlabel._io.table import NO_PANDAS_NOTES, NoRows, Table, clean_names, repeated_names, with_pandas_notes
from fewlabel._messages import InputError

_MOST_BATCH_ROWS = 2**17  # Repeated text takes far more room in memory than the file admits to.
_MOST_PIECES = 256  # Each reads the file's footer again.
_BYTES = pa.BinaryArray, pa.LargeBinaryArray
_WIDE = 100  # columns, beyond which each remembers fewer spellings


def open_parquet(path: Path, batch_bytes: int, *, keep: bool = False) -> Source:
    with _opened(path) as file:
        about, schema = file.metadata, file.schema_arrow
        groups = [about.row_group(at) for at in range(about.num_row_groups)]
        header, nothing = schema.names, _without_views(pa.Table.from_batches([], schema))
        leaves = [leaf.path for leaf in file.schema if leaf.physical_type == "BYTE_ARRAY"]
    limits.check_shape(0, len(header))
    n_rows, size = sum(group.num_rows for group in groups), sum(group.total_byte_size for group in groups)
    if n_rows <= 0 or not header:
        raise NoRows("it has no rows.")
    _check_dictionaries(path, groups, leaves)
    if index := _range_index(schema, n_rows):
        header, nothing = [*header, index[0]], _with_index(nothing, index[0], range(0))
    names = clean_names(header, range(len(header)))
    step = int(np.clip(batch_bytes // max(size // n_rows, 8 * len(header)), 1, _MOST_BATCH_ROWS))

    pieces, first, start, end = [], 0, 0, 0
    for at, group in enumerate(groups, 1):
        end += group.num_rows
        if end - start >= max(step, n_rows // _MOST_PIECES) or at == len(groups):
            pieces.append(
                Piece(path, partial(_rows, path, names, index, range(first, at), start, step), end - start)
            )
            first, start = at, end
    if keep and n_rows <= step:
        pieces = [replace(piece, read=partial(iter, list(piece.read()))) for piece in pieces]
    typed_names = {name: typed for name, typed in zip(names, header, strict=True) if name != typed}
    empty = Table(_renamed(nothing, names), np.zeros(0, int), "parquet", typed_names=typed_names)
    set_aside = frozenset(names[-1:] if index else ())
    empty = replace(empty, notices=tuple(repeated_names(header, names)), set_aside=set_aside)
    return Source(path, empty, in_sequence(pieces), size)


def holds_values(path: Path, position: int) -> bool:
    """Whether a column has anything but nulls."""
    with _opened(path) as file:
        if position == len(file.schema_arrow):  # a range index
            return True
        batches = file.iter_batches(columns=[file.schema_arrow.names[position]])
        return any(batch.column(0).null_count < len(batch) for batch in batches)


def _rows(
    path: Path, names: list[str], index: tuple[str, range] | None, groups: range, start: int, step: int
) -> Iterator[Rows]:
    with _opened(path) as file:
        for batch in file.iter_batches(step, groups):
            batch.validate(full=True)
            cells = _without_views(pa.Table.from_batches([batch]))
            _check_lengths(cells, start)
            if index:
                cells = _with_index(cells, index[0], index[1][start : start + len(batch)])
            yield _renamed(cells, names), np.arange(len(batch)) + start + 1
            start += len(batch)


def _range_index(schema: pa.Schema, n_rows: int) -> tuple[str, range] | None:
    """A named index of evenly spaced numbers, which pandas saves as a note and not as a column."""
    with suppress(*NO_PANDAS_NOTES):
        [index] = schema.pandas_metadata["index_columns"]
        numbers = range(index["start"], index["stop"], index["step"])
        pa.array([numbers.start, numbers.stop], pa.int64())
        if index["name"] is not None and str(index["name"]) not in schema.names and len(numbers) == n_rows:
            return str(index["name"]), numbers
    return None


def _with_index(cells: pa.Table, name: str, numbers: range) -> pa.Table:
    """As pandas saves any other index."""
    about = {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64"}
    column = {**about, "metadata": None}
    return with_pandas_notes(
        cells.append_column(name, pa.array(numbers, pa.int64())),
        lambda noted: {"index_columns": [name], "columns": [*noted.get("columns", []), column]},
    )


def _text_names(noted: Any) -> dict[str, Any]:
    """Column names noted as numbers, dates or tuples become text, as those of the added columns are."""
    are_text = [level["pandas_type"] for level in noted["column_indexes"]] == ["unicode"]
    return {} if are_text else {"column_indexes": []}


def _check_dictionaries(path: Path, groups: Sequence[pq.RowGroupMetaData], leaves: list[str]) -> None:
    """A long value is stored once however many rows have it, so it must be found before they are unpacked."""
    # `group.column()` would tell which need a look, but it ends the process if the footer is damaged.
    large = [at for at, group in enumerate(groups) if group.total_byte_size > limits.MAX_CELL_LENGTH]
    with _opened(path, read_dictionary=leaves) as file:
        for at, leaf in product(large, leaves):
            # Not every encoding can be read as a dictionary. Damage shows when the rows are read.
            with suppress(pa.ArrowException, OSError):
                first = islice(file.iter_batches(1, [at], [leaf]), 1)  # It comes with the whole dictionary.
                if any(_has_long_entry(column) for batch in first for column in batch.columns):
                    start = sum(group.num_rows for group in groups[:at])
                    for batch in file.iter_batches(_MOST_BATCH_ROWS, [at], [leaf]):
                        batch.validate(full=True)
                        _check_lengths(_without_views(pa.Table.from_batches([batch])), start)
                        start += len(batch)


def _has_long_entry(cells: pa.Array) -> bool:
    if pa.types.is_dictionary(cells.type):
        return bool((_lengths(cells.dictionary) > limits.MAX_CELL_LENGTH).any())
    inner = cells.flatten() if pa.types.is_struct(cells.type) else [getattr(cells, "values", None)]
    return any(_has_long_entry(each) for each in inner if each is not None)


def _check_lengths(cells: pa.Table, start: int) -> None:
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if pa.types.is_primitive(column.type) or not len(column):
            continue
        long = np.concatenate([_lengths(chunk) for chunk in column.chunks]) > limits.MAX_CELL_LENGTH
        if long.any():
            raise InputError(
                f"the cell in column {name!r}, row {start + long.argmax() + 1} is longer than the limit of "
                f"{limits.MAX_CELL_LENGTH:,} characters, bytes or values. Shorten it, or remove the column."
            )


def _lengths(cells: pa.Array) -> Ints:
    """Of each cell: its characters, bytes or values, with all that is nested in it."""
    kind = cells.type
    if isinstance(cells, pa.ExtensionArray):
        return _lengths(cells.storage)
    if pa.types.is_dictionary(kind):
        entries = np.r_[_lengths(cells.dictionary), 0]
        return entries[cells.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    if pa.types.is_struct(kind):
        return sum(map(_lengths, cells.flatten()), np.zeros(len(cells), int))
    if pa.types.is_map(kind):
        return _lengths(cells.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if is_list(kind):
        counts = pc.list_value_length(cells).fill_null(0).to_numpy()
        if pa.types.is_primitive(kind.value_type):
            return counts
        before = np.r_[0, np.cumsum(_lengths(cells.flatten()))]
        return np.diff(before[np.r_[0, np.cumsum(counts)]])
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or isinstance(cells, _BYTES):
        sizes = pc.binary_length(cells).fill_null(0).to_numpy()
        if not is_text(kind) or sizes.max(initial=0) <= limits.MAX_CELL_LENGTH:
            return sizes  # Bytes are quicker to count than characters.
        return pc.utf8_length(cells).fill_null(0).to_numpy()
    return np.ones(len(cells), int)


def _without_views(cells: pa.Table) -> pa.Table:
    schema = without_views(cells.schema)
    return cells if schema == cells.schema else cells.cast(schema)


@contextmanager
def _opened(path: Path, read_dictionary: list[str] | None = None) -> Iterator[pq.ParquetFile]:
    with path.open("rb") as file:
        try:
            # Without a buffer, or with `pre_buffer`, Arrow loads whole row groups however small the batches.
            yield pq.ParquetFile(
                file,
                read_dictionary=read_dictionary,
                buffer_size=2**16,
                pre_buffer=False,
                page_checksum_verification=True,
            )
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            cause = str(error).strip().splitlines()[0].rstrip(".")
            raise InputError(f"it is not a whole Parquet file ({cause}). Copy or export it again.") from None


def write_parquet(batches: Iterable[Table], file: BinaryIO) -> dict[str, Numerals]:
    """Delimited text is written as text. What its columns have shown is returned, for `write_numbers`."""
    found: dict[str, Numerals] = {}

    def cells_of(table: Table) -> pa.Table:
        # Few programs can read a file in which columns share a name.
        names = [
            typed if typed.strip() == own else own
            for own, typed in zip(table.names, table.header, strict=True)
        ]
        most = MOST_SPELLINGS * _WIDE // max(len(names), _WIDE)
        for name, column in zip(names, table.cells.columns, strict=True):
            if table.is_text and is_text(column.type):
                seen = Numerals.of(column, table.dialect.decimal, most)
                found[name] = found[name] + seen if name in found else seen
        return with_pandas_notes(_renamed(table.cells, names), _text_names)

    _write(map(cells_of, batches), file)
    return found


def write_numbers(
    draft: BinaryIO, file: BinaryIO, types: dict[str, pa.DataType | None], decimal: str
) -> None:
    """Copy a file from `write_parquet`, giving these types to the columns that are still text."""

    def typed(cells: pa.Table) -> pa.Table:
        columns: Sequence[pa.ChunkedArray] = [
            as_type(column, decimal, types.get(name) if is_text(column.type) else None)
            for name, column in zip(cells.column_names, cells.columns, strict=True)
        ]
        return pa.table(columns, names=cells.column_names)

    source = pq.ParquetFile(draft, pre_buffer=False)
    _write((typed(source.read_row_group(at)) for at in range(source.num_row_groups)), file)


def _write(tables: Iterator[pa.Table], file: BinaryIO) -> None:
    first = next(tables)
    # A dictionary of a batch's measurements is as long as they are, and takes longer than all the rest.
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with (
        pq.ParquetWriter(file, first.schema, use_dictionary=repeating, write_page_checksum=True) as writer,
        ThreadPoolExecutor(1) as aside,
    ):
        # Arrow writes without the interpreter's lock, so one batch is written while the next is made.
        writing = aside.submit(writer.write_table, first)
        for cells in tables:
            writing.result()
            writing = aside.submit(writer.write_table, cells)
        writing.result()


def _renamed(cells: pa.Table, names: list[str]) -> pa.Table:
    # The metadata tells pandas which column is its index.
    return cells.rename_columns(names).replace_schema_metadata(cells.schema.metadata)
