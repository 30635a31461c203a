"""The one reader and the one writer of tables, whole or in batches."""

import gzip
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._compute.progress import Advance, progress
from fewlabel._io import limits
from fewlabel._io.conversion import as_numbers, as_text, is_text
from fewlabel._io.delimited import open_delimited, write_delimited
from fewlabel._io.folders import Listing, join_parts, list_parts, photo_table, with_unlisted
from fewlabel._io.header import filled
from fewlabel._io.parquet import open_parquet, write_numbers, write_parquet
from fewlabel._io.records import read_records, write_json_lines
from fewlabel._io.safe_writing import replacing
from fewlabel._io.source import Rows, Source, joined, reading
from fewlabel._io.table import Dialect, Format, NoRows, ReadOptions, Table, find_name, format_of
from fewlabel._io.workbook.sheet_writer import write_workbook
from fewlabel._messages import InputError, Notice

_WHOLE_BATCH_BYTES = 2**28
_WRITTEN_CELLS, _FEWEST_WRITTEN_ROWS = 2_000_000, 2_000  # at a time
_NEW_WORKBOOK = Notice(
    "new-workbook", "The output is a new workbook of one sheet: values, without formulas or formatting."
)


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    return open_for_memory(list_parts(path), options or ReadOptions()).whole()


def open_for_memory(listing: Listing, options: ReadOptions) -> Source:
    if format_of(listing.first_part) in ("csv", "tsv"):
        with reading(listing.path):  # Opening reads all the text, so refuse before that.
            limits.check_unpacked_size(_bytes_on_disk(listing), limits.MAX_TEXT_BYTES)
    return open_source(listing, options, _WHOLE_BATCH_BYTES)


def _bytes_on_disk(listing: Listing) -> int:
    return sum(part.stat().st_size for part in listing.parts)


def open_source(listing: Listing, options: ReadOptions, batch_bytes: int, *, verbose: bool = False) -> Source:
    with reading(listing.path):
        size = _bytes_on_disk(listing)
    with progress("Checking the rows", size, show=verbose) as advance:
        if not listing.is_folder:
            return open_file(listing.path, options, batch_bytes, advance, keep=True).placed()
        if not listing.parts:
            return photo_table(listing.path, listing.photos).placed()
        parts = [open_part(part, options, batch_bytes, advance) for part in listing.parts]
        source = join_parts(listing, parts, options.may_lack)
        return (with_unlisted(source, listing.path, listing.photos) if listing.photos else source).placed()


def open_file(
    path: Path, options: ReadOptions, batch_bytes: int, advance: Advance | None = None, *, keep: bool = False
) -> Source:
    """With `keep`, a file of one batch stays in memory. A workbook and records always do."""
    format = format_of(path)
    with reading(path):
        if format in ("xlsx", "sheets"):
            from fewlabel._io.workbook.sheet_reader import read_values, read_workbook

            source = Source.of((read_workbook if format == "xlsx" else read_values)(path, options), path)
        elif options.sheet is not None:
            raise InputError("only a workbook has sheets. Leave out `sheet=`.")
        elif format == "parquet":
            source = open_parquet(path, batch_bytes, keep=keep)
        elif format in ("csv", "tsv"):
            source = open_delimited(path, format, options, batch_bytes, advance, keep=keep)
        else:
            source = Source.of(read_records(path, format, options), path)
    return reduce(_with_one_column_of_tags, options.tags, source)


def _with_one_column_of_tags(source: Source, target: str) -> Source:
    """An issue tracker exports a row's tags in as many columns of one name."""
    empty = source.empty
    names = [own for own, typed in empty.typed_names.items() if find_name(target, [typed])]
    if len(names) < 2:
        return source
    name = empty.typed_names[names[0]].strip()
    notice = Notice(
        "tags-joined", f"The {len(names)} columns named {name!r} are taken as one column of tags."
    )
    empty = replace(
        empty,
        cells=_joined_tags(empty.cells, names, name),
        typed_names={own: typed for own, typed in empty.typed_names.items() if own not in names},
        mixed={own: cells for own, cells in empty.mixed.items() if own not in names},
        notices=(*(each for each in empty.notices if each.code != "repeated-names"), notice),
    )
    if empty.place is not None:
        places = zip(source.empty.names, empty.place.columns, strict=True)
        kept = tuple(at for own, at in places if own not in names[1:])
        empty = replace(empty, place=replace(empty.place, columns=kept))
    pieces = (replace(each, read=partial(_rows_of_tags, each.read, names, name)) for each in source.pieces)
    return replace(source, empty=empty, pieces=tuple(pieces))


def _rows_of_tags(read: Callable[[], Iterator[Rows]], names: list[str], name: str) -> Iterator[Rows]:
    return ((_joined_tags(cells, names, name), rows) for cells, rows in read())


def _joined_tags(cells: pa.Table, names: list[str], name: str) -> pa.Table:
    rows = zip(*(as_text(cells[each]).to_pylist() for each in names), strict=True)
    tags = pa.array(["; ".join(filled(row)) for row in rows], pa.string())
    return cells.set_column(cells.column_names.index(names[0]), name, tags).drop_columns(names[1:])


def open_part(
    path: Path, options: ReadOptions, batch_bytes: int, advance: Advance | None = None
) -> Source | None:
    """None for a part without rows, which many programs write."""
    try:
        return open_file(path, options, batch_bytes, advance)
    except NoRows:
        return None


def write_table(table: Table, path: Path, *, verbose: bool = False) -> list[Notice]:
    def batches(advance: Advance) -> Iterator[Table]:
        for batch in table.split(max(_WRITTEN_CELLS // len(table.names), _FEWEST_WRITTEN_ROWS)):
            yield batch
            advance(len(batch))

    if format_of(path) == "xlsx":
        return write_batches([table], path, verbose=verbose)
    with progress("Writing", len(table), show=verbose) as advance:
        return write_batches(batches(advance), path)


def write_batches(batches: Iterable[Table], path: Path, *, verbose: bool = False) -> list[Notice]:
    """Write a table whole or not at all, and return notices about what had to change."""
    format, batches = format_of(path), iter(batches)
    first = next(batches)
    batches = chain([first], batches)
    with replacing(path) as file:
        if format == "xlsx":
            table = with_numbers(joined(list(batches)))
            with progress("Writing", len(table), show=verbose) as advance:
                write_workbook(table, file, advance)
            return [_NEW_WORKBOOK]
        if format == "jsonl" and first.is_text:  # Only its last row tells whether a column is all numbers.
            batches = iter([joined(list(batches))])
        if format != "parquet":
            packed = path.suffix.lower() == ".gz"
            with gzip.GzipFile("", "wb", 4, file, mtime=0) if packed else nullcontext(file) as text:
                if format == "jsonl":
                    write_json_lines((replace(each, cells=as_arrow(each)) for each in batches), text)
                    return []
                return write_delimited(batches, text, _dialect_for(first, format))
        if not first.is_text:
            write_parquet(batches, file)
            return []
        # Only its last row tells whether a column of text is all numbers.
        with tempfile.TemporaryFile(dir=path.resolve().parent, prefix=".fewlabel-") as draft:
            types = {name: seen.type() for name, seen in write_parquet(batches, draft).items()}
            write_numbers(draft, file, types, first.dialect.decimal)
        return []


def _dialect_for(table: Table, format: Format) -> Dialect:
    if format == "tsv":
        return replace(table.dialect, delimiter="\t", sep_line=False)
    if table.format == "tsv":
        return replace(table.dialect, delimiter=";" if table.dialect.decimal == "," else ",")
    return table.dialect


def with_numbers(table: Table) -> Table:
    """Delimited text has no types, but a typed file should hold its numbers as numbers."""
    if not table.is_text:
        return table
    columns = [
        as_numbers(column, table.dialect.decimal) if is_text(column.type) else column
        for column in table.cells.columns
    ]
    return replace(table, cells=pa.table(columns, names=table.names))


def as_arrow(table: Table) -> pa.Table:
    """Delimited text gets the types that a Parquet output would have, and nulls for its blanks."""
    cells = with_numbers(table).cells
    if not table.is_text:
        return cells
    columns = [
        pc.if_else(pc.equal(each, ""), None, each) if is_text(each.type) else each for each in cells.columns
    ]
    return pa.table(columns, names=table.names)
