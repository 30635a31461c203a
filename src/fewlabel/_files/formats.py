"""The one reader and the one writer of tables. A file's suffix gives its format."""

import gzip
import os
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from fewlabel._compute.progress import progress
from fewlabel._errors import InputError
from fewlabel._files.atomic import replacing
from fewlabel._files.cells import as_numbers, is_text
from fewlabel._files.delimited import read_delimited
from fewlabel._files.delimited_writer import write_delimited
from fewlabel._files.parquet import read_parquet, write_parquet
from fewlabel._files.table import Dialect, Format, ReadOptions, Table
from fewlabel._files.workbook import read_workbook
from fewlabel._files.workbook_writer import write_workbook

_TEXT_FORMATS: dict[str, Format] = {".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv"}
_FORMATS: dict[str, Format] = {
    **_TEXT_FORMATS,
    **{f"{suffix}.gz": format for suffix, format in _TEXT_FORMATS.items()},
    ".gz": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}


def split_suffix(path: Path) -> tuple[str, str]:
    """`plants.csv.gz` gives `plants` and `.csv.gz`."""
    for suffix in _FORMATS:
        if path.name.lower().endswith(suffix):
            return path.name[: -len(suffix)], path.name[-len(suffix) :]
    raise InputError(
        f"{path} does not end in .csv, .tsv, .csv.gz, .parquet or .xlsx, so its format is unknown. "
        "Use one of those formats, with its suffix."
    )


def format_of(path: Path) -> Format:
    return _FORMATS[split_suffix(path)[1].lower()]


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    options = options or ReadOptions()
    if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises on a name that is too long)
        raise InputError(f"Cannot read {path}: it is a folder. Name one file in it.")
    format = format_of(path)
    try:
        if options.sheet is not None and format != "xlsx":
            raise InputError("only a workbook has sheets. Leave out --sheet.")
        if format == "parquet":
            return read_parquet(path)
        if format == "xlsx":
            return read_workbook(path, options)
        return read_delimited(path, format, options)
    except FileNotFoundError:
        raise InputError(f"Cannot read {path}: there is no such file.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def write_table(table: Table, path: Path, *, verbose: bool = False) -> list[str]:
    """Write `table` whole or not at all, and return notices about what had to change."""
    format = format_of(path)
    with replacing(path) as file, progress("Writing", len(table), show=verbose) as advance:
        if format == "parquet":
            write_parquet(_with_numbers(table), file)
            return []
        if format == "xlsx":
            write_workbook(_with_numbers(table), file, advance)
            return ["The output is a new workbook of one sheet: values, without formulas or formatting."]
        if path.suffix.lower() != ".gz":
            return write_delimited(table, file, _dialect_for(table, format), advance)
        with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
            return write_delimited(table, packed, _dialect_for(table, format), advance)


def _dialect_for(table: Table, format: Format) -> Dialect:
    if format == "tsv":
        return replace(table.dialect, delimiter="\t", sep_line=False)
    if table.format == "tsv":
        return replace(table.dialect, delimiter=";" if table.dialect.decimal == "," else ",")
    return table.dialect


def _with_numbers(table: Table) -> Table:
    """Delimited text has no types, but a typed file should hold its numbers as numbers."""
    if not table.is_text:
        return table
    columns = [
        as_numbers(column, table.dialect.decimal) if is_text(column.type) else column
        for column in table.cells.columns
    ]
    return replace(table, cells=pa.table(columns, names=table.names))
