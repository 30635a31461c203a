"""Splitting delimited text into cells: quickly where it is regular, and with care where not."""

import codecs
import csv
import io
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewlabel._errors import InputError
from fewlabel._files import limits
from fewlabel._files.cells import Column
from fewlabel._files.header import filled
from fewlabel._files.table import Dialect

_BATCH_CELLS = 200_000

Record = tuple[int, list[str]]  # the line on which a row starts, and its cells


def read_records(text: bytes, dialect: Dialect) -> Iterator[Record]:
    csv.field_size_limit(limits.MAX_CELL_LENGTH)
    reader = csv.reader(
        _lines(text),
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded,
        strict=True,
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


def is_well_quoted(text: pa.Buffer, delimiter: str) -> bool:
    """Whether every cell that opens with a quote ends with one."""
    mark = rf"\x{{{ord(delimiter):x}}}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n][^{mark}\r\n]*|)'
    offsets = pa.array([0, len(text)], pa.int32()).buffers()[1]
    whole = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, text])
    return pc.match_substring_regex(whole, rf"\A{cell}(?:[{mark}\r\n]{cell})*\z")[0].as_py()


def parse_regular(text: pa.Buffer, dialect: Dialect, width: int) -> list[Column] | None:
    """Arrow's parser, ten times faster than `parse_any`; None unless both would give the same cells."""
    # Arrow forgives a stray quote, and may then swallow the rows after it. It also drops a leading BOM.
    if dialect.padded or text[:3].to_pybytes() == codecs.BOM_UTF8:
        return None
    if not (dialect.quoting and is_well_quoted(text, dialect.delimiter)):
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


def parse_any(records: Iterator[Record], dialect: Dialect, width: int, notices: list[str]) -> list[Column]:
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


def offset_of_line(text: bytes, line: int) -> int:
    return sum(len(earlier.encode()) for earlier in islice(_lines(text), line - 1))


def _lines(text: bytes) -> Iterator[str]:
    file = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    for number, line in enumerate(iter(lambda: file.readline(limits.MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > limits.MAX_LINE_LENGTH:
            raise InputError(
                f"line {number} is longer than the limit of {limits.MAX_LINE_LENGTH:,} characters. "
                "Check that each row has a line of its own."
            )
        yield line
