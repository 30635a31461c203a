"""Splitting delimited text into cells: quickly where it is regular, and with care where not."""

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewlabel._io import limits
from fewlabel._io.conversion import Column
from fewlabel._io.header import Row, are_figures, filled, is_figure
from fewlabel._io.table import Dialect
from fewlabel._messages import InputError, Notice

_BATCH_CELLS = 200_000

Record = tuple[int, list[str]]  # the line on which a row starts, and its cells


class BadQuote(InputError):
    """A cell opens with a quote but does not end with one."""

    unfinished: int | None = None  # the line of its row, if the text ends inside the cell


@dataclass
class ShortRows:
    count: int = 0
    first: int = 0  # its line

    def notices(self, width: int) -> list[Notice]:
        which = f"{self.count:,} lines, from line {self.first}, have"
        which = f"Line {self.first} has" if self.count == 1 else which
        text = f"{which} fewer fields than the header's {width}. The last cells count as blank."
        return [Notice("short-rows", text)] if self.count else []


def split_blocks(
    file: io.BufferedReader, dialect: Dialect, size: int, line: int
) -> Iterator[tuple[int, bytes]]:
    """Blocks of whole rows, of about `size` bytes, each after the number of its first line."""
    text = b""
    # A row longer than a block doubles the block, so that it is not searched again and again.
    while text := text + file.read(max(size - len(text), len(text))):
        end = _end_of_rows(text, dialect, line) if file.peek(1) else len(text)
        if end:
            block, text = text[:end], text[end:]
            yield line, block
            line += _count_lines(block)


def _end_of_rows(text: bytes, dialect: Dialect, line: int) -> int:
    # A last \r may be half of a line end.
    end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
    if len(text) - end > 4 * limits.MAX_LINE_LENGTH:
        raise _too_long(line + _count_lines(text[:end]))
    if not dialect.quoting or b'"' not in text:
        return end
    if not dialect.padded and _is_well_quoted(pa.py_buffer(text)[:end], dialect.delimiter):
        return end
    try:
        deque(read_records(io.BytesIO(text[:end]), dialect, line), maxlen=0)
    except BadQuote as error:
        if error.unfinished is None:
            raise
        return offset_of_line(io.BytesIO(text), error.unfinished - line + 1)
    return end


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def parse_block(
    text: bytes, dialect: Dialect, width: int, line: int, short: ShortRows, regular: bool | None = None
) -> tuple[list[Column], bool]:
    """Also says whether the block is `regular`, which spares a later reading the checks."""
    if regular is None:
        limits.check_shape(_count_lines(text), width)
    if regular is not False and (columns := parse_regular(text, dialect, width, checked=bool(regular))):
        return columns, True
    return _parse_any(read_records(io.BytesIO(text), dialect, line), dialect, width, short), False


def check_nothing_swallowed(
    text: bytes, columns: list[Column], dialect: Dialect, line: int, first_rows: list[Row]
) -> None:
    """A stray quote that a later one happens to close makes one cell of all the rows between them.

    The table's `first_rows` show what its columns hold, which a short block could not.
    """
    mark, width = dialect.delimiter, len(columns)
    if width < 2 or b'"' not in text or _count_lines(text) + (text[-1] not in b"\r\n") <= len(columns[0]):
        return
    usual = [{cell.strip() for row in first_rows for cell in row[at : at + 1]} for at in range(width)]
    numeric = [are_figures(filled([*cells])) for cells in usual]
    for at, column in enumerate(columns):
        breaks = pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
        marks = pc.count_substring(column, mark).to_numpy()
        for cell in column.filter((breaks > 0) & (2 * marks >= breaks * (width - 1))).to_pylist():
            lines = re.split(r"[\r\n]+", cell)
            rows = [each.split(mark) for each in (mark * at + lines[0], *lines[1:])]
            if len(rows[0]) != width or sum(len(row) == width for row in rows[:-1]) < 0.8 * (len(rows) - 1):
                continue
            # Prose has commas too, so what stands between them must be what the other columns hold.
            others = [(j, each.strip()) for row in rows for j, each in enumerate(row[:width]) if j != at][at:]
            known = [each for j, each in others if each in usual[j] or (numeric[j] and is_figure(each))]
            is_telling = len(filled(known)) >= 2 or len(rows) > 3
            # But it has no tabs, nor as many commas on each line, without a space after any.
            rigid = [*map(len, rows)] == [width] * (len(rows) - 1) + [at + 1] and f"{mark} " not in cell
            no_prose = len(others) > 3 and (mark == "\t" or (rigid and len(rows) > 3))
            if no_prose or (is_telling and 3 * len(known) >= len(others)):
                line += _count_lines(text[: max(text.find(cell.replace('"', '""').encode()), 0)])
                raise BadQuote(
                    f'a quote (") on line {line} opens a cell that takes in the rows below it, down to '
                    f"line {line + _count_lines(cell.encode())}. Delete both quotes, or put each of the two "
                    'cells in quotes and double the one inside it: "a 15"" screen".'
                )


def read_records(file: BinaryIO, dialect: Dialect, first_line: int = 1) -> Iterator[Record]:
    csv.field_size_limit(limits.MAX_CELL_LENGTH)
    line, trimmed = first_line, _trimmer(dialect)
    # The reader asks for a line after its row's first only while it is inside quotes.
    lines = (trimmed(text, number > line) for number, text in enumerate(_lines(file, first_line), first_line))
    reader = csv.reader(
        lines,
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded,
        strict=True,
    )
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + first_line
    except csv.Error as error:
        if "field limit" in str(error):
            raise BadQuote(
                f"a cell on line {line} is longer than the limit of {limits.MAX_CELL_LENGTH:,} characters. "
                'Shorten it, or look there for a quote (") that is never closed.'
            ) from None
        refusal = BadQuote(
            f'a cell on line {line} opens with a quote (") but does not end with one. Put the whole cell '
            'in quotes, and double those inside it: "a ""tall"" tree".'
        )
        refusal.unfinished = line if "end of data" in str(error) else None
        raise refusal from None


def _trimmer(dialect: Dialect) -> Callable[[str, bool], str]:
    """Takes from a line the spaces after closing quotes, given whether it starts inside quotes."""
    mark, spaces = re.escape(dialect.delimiter), " \t".replace(dialect.delimiter, "")
    padding = rf"[{spaces}]++(?=[{mark}\r\n]|\Z)"
    any_padding = re.compile(f'"{padding}')
    cell = re.compile(rf'({" *+" * dialect.padded}"(?:[^"]|"")*+"?)(?:{padding})?|([^{mark}]+)')

    def trimmed(line: str, inside: bool) -> str:
        if not dialect.quoting or not any_padding.search(line):
            return line
        return cell.sub(r"\1\2", '"' * inside + line)[inside:]

    return trimmed


def _is_well_quoted(text: pa.Buffer, delimiter: str) -> bool:
    """Whether every cell that opens with a quote ends with one."""
    mark = rf"\x{{{ord(delimiter):x}}}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n][^{mark}\r\n]*|)'
    offsets = pa.array([0, len(text)], pa.int32()).buffers()[1]
    whole = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, text])
    return pc.match_substring_regex(whole, rf"\A{cell}(?:[{mark}\r\n]{cell})*\z")[0].as_py()


def parse_regular(text: bytes, dialect: Dialect, width: int, *, checked: bool = False) -> list[Column] | None:
    """Arrow's fast parser; None unless both would give the same cells."""
    # Arrow forgives a stray quote, and may then swallow the rows after it. It also drops a leading BOM.
    if dialect.padded or not dialect.quoting or text.startswith(codecs.BOM_UTF8):
        return None
    if not (checked or b'"' not in text or _is_well_quoted(pa.py_buffer(text), dialect.delimiter)):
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
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None
    large = (column for column in columns if column.get_total_buffer_size() > limits.MAX_CELL_LENGTH)
    longest = max((pc.max(pc.binary_length(column)).as_py() or 0 for column in large), default=0)
    return columns if longest <= limits.MAX_CELL_LENGTH else None


def _parse_any(records: Iterator[Record], dialect: Dialect, width: int, short: ShortRows) -> list[Column]:
    """Pad short rows, as people leave off the last blanks. A long row has shifted cells, so it is refused."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(records, max(_BATCH_CELLS // width, 100))):
        for line, row in batch:
            if len(row) == width:
                continue
            if not dialect.quoting and row and (row[-1].startswith('"') or row[0].endswith('"')):
                raise BadQuote(f"line {line} is a part of a cell in quotes.")
            if len(row) > width and filled(row):
                if any("\n" in cell for cell in row):
                    raise BadQuote(
                        f"line {line} has {len(row)} fields, but the header has {width}. A cell there runs "
                        'over several lines: look for a stray quote (").'
                    )
                raise InputError(
                    f"line {line} has {len(row)} fields, but the header has {width}. If a cell there "
                    f"holds {dialect.delimiter!r}, put the cell in double quotes."
                )
            if len(filled(row)) > 1:
                short.count, short.first = short.count + 1, short.first or line
            row[:] = row[:width] + [""] * (width - len(row))
        for chunk, cells in zip(chunks, zip(*(row for _, row in batch), strict=True), strict=True):
            chunk.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks]


def offset_of_line(file: BinaryIO, line: int | None) -> int:
    """None stands for the end."""
    return sum(len(earlier.encode()) for earlier in islice(_lines(file, 1), line and line - 1))


def _lines(file: BinaryIO, first: int) -> Iterator[str]:
    with io.TextIOWrapper(file, "utf-8", newline="") as text:
        for number, line in enumerate(iter(lambda: text.readline(limits.MAX_LINE_LENGTH + 1), ""), first):
            if len(line) > limits.MAX_LINE_LENGTH:
                raise _too_long(number)
            yield line


def _too_long(line: int) -> InputError:
    return InputError(
        f"line {line} is longer than the limit of {limits.MAX_LINE_LENGTH:,} characters. "
        "Check that each row has a line of its own."
    )
