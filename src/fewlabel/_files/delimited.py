"""Reading CSV and TSV, gzipped or not, into columns of strings."""

import codecs
import gzip
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from fewlabel._errors import InputError
from fewlabel._files import limits
from fewlabel._files.dialect import SAMPLE_BYTES, decimal_mark, sniff
from fewlabel._files.grid import find_body
from fewlabel._files.header import SAMPLE_ROWS, Row, filled, find_header
from fewlabel._files.parsing import is_well_quoted, offset_of_line, parse_any, parse_regular, read_records
from fewlabel._files.table import Format, ReadOptions, Table

_OTHER_FORMATS = (b"PK\x03\x04", b"PAR1", b"\x1f\x8b")  # how a workbook, Parquet and gzip begin


def read_delimited(path: Path, format: Format, options: ReadOptions) -> Table:
    text, bom = _read_as_utf8(path, options.encoding)
    dialect = sniff(_first_lines(text), "\t" if format == "tsv" else ",", options)
    if dialect.delimiter == "\t" and not dialect.padded:
        dialect = replace(dialect, quoting=is_well_quoted(pa.py_buffer(text), "\t"))
    sample = list(islice(read_records(text, dialect), SAMPLE_ROWS + (options.header_row or 0)))
    rows = [row for _, row in sample]
    limits.check_shape(0, max(map(len, rows), default=0))
    if dialect.sep_line:
        rows[0] = []
    at = find_header(rows, options)
    width = _width(rows[at], rows[at + 1 :])
    limits.check_shape(max(text.count(b"\n"), text.count(b"\r")), width)

    notices = []
    if width > len(rows[at]):
        notices.append(f"Rows end with one more {dialect.delimiter!r} than the header. It is ignored.")
    start = offset_of_line(text, sample[at + 1][0]) if at + 1 < len(sample) else len(text)
    columns = parse_regular(pa.py_buffer(text)[start:], dialect, width)
    if columns is None:
        columns = parse_any(islice(read_records(text, dialect), at + 1, None), dialect, width, notices)
    body = find_body(rows[: at + 1], columns)
    decimal = decimal_mark(chain.from_iterable(rows[at + 1 :]), dialect.delimiter)
    return Table(
        body.cells,
        body.rows,
        format,
        replace(dialect, bom=bom, decimal=decimal),
        notices=(*body.notices, *notices),
        typed_names=body.typed_names,
    )


def _read_as_utf8(path: Path, encoding: str | None) -> tuple[bytes, bool]:
    """The file's text, and whether Excel would need a byte-order mark to show it as it shows the file."""
    data = _unpacked(path)
    marked = data.startswith(codecs.BOM_UTF8)
    try:
        text = data.decode(encoding or "utf-8-sig").removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown. Usual ones are cp1252 and utf-16.") from None
    except UnicodeError as error:
        if data.startswith(_OTHER_FORMATS):
            raise InputError("it is not text. Give it the suffix of its format, such as .xlsx.") from None
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"line {line} is not {encoding or 'UTF-8'} text. Name the file's encoding, such as --encoding "
            "cp1252 (Excel on Windows) or --encoding utf-16, or save it as 'CSV UTF-8'."
        ) from None
    recoded = not data.endswith(text)
    if marked and recoded:
        raise InputError(f"it is marked as UTF-8, not {encoding}. Leave out --encoding.")
    return text, marked or recoded


def _unpacked(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        limits.check_unpacked_size(path.stat().st_size, limits.MAX_TEXT_BYTES)
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            # Seeking unpacks without keeping anything.
            limits.check_unpacked_size(file.seek(limits.MAX_TEXT_BYTES + 1), limits.MAX_TEXT_BYTES)
            file.seek(0)
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is not a whole gzip file ({error}). Copy or pack it again.") from None


def _first_lines(text: bytes) -> str:
    sample = text[:SAMPLE_BYTES]
    if len(text) > SAMPLE_BYTES:
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"))]
    return sample.decode(errors="ignore")


def _width(header: Row, below: Sequence[Row]) -> int:
    """The header's number of fields, or one more if every row but the header ends with a delimiter."""
    rows = [row for row in below if filled(row)]
    trailing = len(rows) > 1 and all(len(row) == len(header) + 1 and not row[-1].strip() for row in rows)
    return len(header) + trailing
