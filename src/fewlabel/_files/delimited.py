"""Reading CSV and TSV, gzipped or not, into columns of strings."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewlabel._errors import InputError
from fewlabel._files import limits
from fewlabel._files.cells import Column
from fewlabel._files.dialect import SAMPLE_BYTES, decimal_mark, sniff
from fewlabel._files.grid import find_body
from fewlabel._files.header import SAMPLE_ROWS, Row, filled, find_header
from fewlabel._files.table import Dialect, Format, ReadOptions, Table

_BATCH_CELLS = 200_000

Record = tuple[int, list[str]]  # the line on which a row starts, and its cells


def read_delimited(path: Path, format: Format, options: ReadOptions) -> Table:
    text, bom = _read_as_utf8(path, options.encoding)
    dialect = sniff(_first_lines(text), "\t" if format == "tsv" else ",", options.delimiter)
    sample = list(islice(_records(text, dialect), SAMPLE_ROWS + (options.header_row or 0)))
    rows = [row for _, row in sample]
    if dialect.sep_line:
        rows[0] = []
    at = find_header(rows, options)
    width = _width(rows[at], rows[at + 1 :])
    limits.check_shape(max(text.count(b"\n"), text.count(b"\r")), width)

    notices: list[str] = []
    start = _offset_of_line(text, sample[at + 1][0]) if at + 1 < len(sample) else len(text)
    columns = _parse_regular(pa.py_buffer(text)[start:], dialect, width)
    if columns is None:
        columns = _parse_any(islice(_records(text, dialect), at + 1, None), dialect, width, notices)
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


def _lines(text: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")


def _offset_of_line(text: bytes, line: int) -> int:
    return sum(len(earlier.encode()) for earlier in islice(_lines(text), line - 1))


def _records(text: bytes, dialect: Dialect) -> Iterator[Record]:
    csv.field_size_limit(limits.MAX_CELL_LENGTH)
    reader = csv.reader(
        _lines(text), delimiter=dialect.delimiter, skipinitialspace=dialect.padded, strict=True
    )
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"a cell on line {line} is longer than the limit of {limits.MAX_CELL_LENGTH:,} characters. "
                'Shorten it, or look there for a quote (") that is never closed.'
            ) from None
        raise InputError(
            f'a cell on line {line} opens with a quote (") but does not end with one. Put the whole cell '
            'in quotes, and double those inside it: "a ""tall"" tree".'
        ) from None


def _width(header: Row, below: Sequence[Row]) -> int:
    """The header's number of fields, or one more if every row but the header ends with a delimiter."""
    rows = [row for row in below if filled(row)]
    trailing = len(rows) > 1 and all(len(row) == len(header) + 1 and not row[-1].strip() for row in rows)
    return len(header) + trailing


def _parse_regular(text: pa.Buffer, dialect: Dialect, width: int) -> list[Column] | None:
    """Arrow's parser, ten times faster than `_parse_any`; None unless both would give the same cells."""
    # Arrow forgives a stray quote, and may then swallow the rows after it.
    mark = rf"\x{{{ord(dialect.delimiter):x}}}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n][^{mark}\r\n]*|)'
    whole = pa.Array.from_buffers(
        pa.binary(), 1, [None, pa.array([0, len(text)], pa.int32()).buffers()[1], text]
    )
    if dialect.padded or text[:3].to_pybytes() == codecs.BOM_UTF8:
        return None
    if not pc.match_substring_regex(whole, rf"\A{cell}(?:[{mark}\r\n]{cell})*\z")[0].as_py():
        return None
    names = [str(position) for position in range(width)]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            # Each block costs an array per column, so a wide table needs long blocks.
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 22, width << 13)),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    longest = max(pc.max(pc.binary_length(column)).as_py() or 0 for column in columns)
    return columns if longest <= limits.MAX_CELL_LENGTH else None


def _parse_any(records: Iterator[Record], dialect: Dialect, width: int, notices: list[str]) -> list[Column]:
    """Pad short rows, as people leave off the last blanks. A long row has shifted cells, so it is refused."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    short: list[int] = []
    while batch := list(islice(records, max(_BATCH_CELLS // width, 100))):
        for line, row in batch:
            if len(row) == width:
                continue
            if len(row) > width and filled(row):
                raise InputError(
                    f"line {line} has {len(row)} fields, but the header has {width}. If a cell there "
                    f"holds {dialect.delimiter!r}, put the cell in double quotes."
                )
            if len(filled(row)) > 1:
                short.append(line)
            row[:] = row[:width] + [""] * (width - len(row))
        for chunk, cells in zip(chunks, zip(*(row for _, row in batch), strict=True), strict=True):
            chunk.append(pa.array(cells, pa.string()))
    if short:
        which = (
            f"Line {short[0]} has" if len(short) == 1 else f"{len(short):,} lines, from line {short[0]}, have"
        )
        notices.append(f"{which} fewer fields than the header's {width}. The last cells count as blank.")
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
