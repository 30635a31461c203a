"""Reading and writing CSV and TSV, as columns of strings.

A first reading checks every row, finds what is not data, and notes where blocks of whole rows begin.
"""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import webencodings

from fewlabel._columns.categories import lists_choices
from fewlabel._compute.progress import Advance
from fewlabel._io import limits
from fewlabel._io.body import Body, BodyFinder
from fewlabel._io.conversion import Column, as_text, escaped, is_text, text_bytes, would_run
from fewlabel._io.header import SAMPLE_ROWS, Row, Top, filled, find_top, holds_expected
from fewlabel._io.source import Piece, Rows, Source, in_sequence
from fewlabel._io.splitting import (
    BadQuote,
    Record,
    ShortRows,
    check_nothing_swallowed,
    offset_of_line,
    parse_block,
    read_records,
    split_blocks,
)
from fewlabel._io.table import Dialect, Format, Mark, ReadOptions, Table
from fewlabel._messages import InputError, Notice

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES, _SNIFFED_CHARACTERS = 65_536, 16_384
_SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 100_000, 20
_CLEAR_LEAD = 5_000  # in cells that show a decimal mark


@dataclass(frozen=True)
class TextFile:
    """A file as a stream of UTF-8, whatever its encoding, and gzipped or not."""

    path: Path
    encoding: str | None

    @property
    def seekable(self) -> bool:
        return self._codec() == "utf-8" and self.path.suffix.lower() != ".gz"

    @contextmanager
    def open(self, start: int = 0, advance: Advance | None = None) -> Iterator[io.BufferedReader]:
        """From byte `start` of the UTF-8; `advance` counts bytes on disk.

        UTF-8 passes through unchecked. The parser's UnicodeError becomes a message that names the line.
        """
        with self._unpacked(advance) as raw:
            file, codec = raw, self._codec()
            if codec != "utf-8":
                if raw.peek(3).startswith(codecs.BOM_UTF8):
                    raise InputError(f"it is marked as UTF-8, not {self.encoding}. Leave out `encoding=`.")
                file = io.BufferedReader(pa.transcoding_input_stream(pa.PythonFile(raw, "r"), codec, "utf-8"))
            try:
                if file.peek(3).startswith(codecs.BOM_UTF8):
                    start += len(codecs.BOM_UTF8)
                skip = file.seek if self.seekable else file.read
                skip(start)
                yield file
            except UnicodeError:
                raise self._undecodable() from None

    def needs_bom(self) -> bool:
        """Whether Excel needs a byte-order mark to show the UTF-8 as it shows this file."""
        with self._unpacked() as raw:
            return self._codec() != "utf-8" or raw.peek(3).startswith(codecs.BOM_UTF8)

    @contextmanager
    def _unpacked(self, advance: Advance | None = None) -> Iterator[Any]:
        with io.BufferedReader(_CountedFile(self.path, advance)) as disk:
            try:
                yield gzip.GzipFile(fileobj=disk) if self.path.suffix.lower() == ".gz" else disk
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise InputError(f"it is not a whole gzip file ({error}). Copy or pack it again.") from None

    def _codec(self) -> str:
        if self.encoding is None:
            with self._unpacked() as raw:  # UTF-8, unless a byte-order mark names another.
                return codecs.lookup(webencodings.decode(raw.read(4), "utf-8")[1].name).name
        try:
            "".encode(self.encoding)  # Unlike `lookup`, this refuses such codecs as hex.
        except (LookupError, ValueError):
            raise InputError(
                f"`encoding=` {self.encoding!r} is unknown. Usual ones are cp1252 and utf-16."
            ) from None
        return codecs.lookup(self.encoding).name.removesuffix("-sig")

    def _undecodable(self) -> InputError:
        line = 1
        with self._unpacked() as raw:
            try:
                for text in codecs.iterdecode(iter(raw.read1, b""), self._codec()):
                    line += text.count("\n")
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += error.object.count(b"\n", 0, error.start)
        return InputError(
            f"line {line} is not {self.encoding or self._codec().upper()} text. Name the file's encoding, "
            "such as `encoding='cp1252'` (Excel on Windows) or `encoding='utf-16-le'`, or save it as "
            "'CSV UTF-8'. If it is not text, give it the suffix of its format."
        )


class _CountedFile(io.FileIO):
    def __init__(self, path: Path, advance: Advance | None) -> None:
        super().__init__(path)
        self._advance = advance

    def readinto(self, buffer: Any) -> Any:
        size = super().readinto(buffer)
        if self._advance:
            self._advance(size)
        return size


def _sniff(sample: str, usual: str, options: ReadOptions) -> Dialect:
    """`usual` is the delimiter that the file's suffix suggests."""
    declared = re.match(r'"?sep=([,;\t|])"?[,;\t|]*[\r\n]', sample)
    delimiter = options.delimiter or (declared[1] if declared else _delimiter(sample, usual, options))
    line_end = re.search(r"\r\n?|\n", sample)
    return Dialect(
        delimiter=delimiter,
        newline="\r\n" if line_end and line_end[0] == "\r\n" else "\n",
        sep_line=declared is not None,
        padded=f'{delimiter} "' in sample and _is_padded(sample, delimiter),
    )


def decimal_mark(rows: Iterable[Row], delimiter: str) -> Mark:
    """The mark that most numbers use. `1,234` and `1.234` say nothing, since either may be a thousand."""
    lead = 0  # of the point over the comma
    for column in zip_longest(*rows, fillvalue=""):
        text = "".join(column)
        if "," in text and lists_choices(pa.array(set(filled(column)))):  # 1,3 is two answers there.
            continue
        for mark, vote in (".", 1), (",", -1):
            if mark in text:
                lead += vote * sum(_shows_mark(cell, mark) for cell in column)
        if abs(lead) >= _CLEAR_LEAD:
            break
    # Spreadsheets separate fields by semicolons where the comma is taken.
    return "," if lead < 0 or (lead == 0 and delimiter == ";") else "."


def _shows_mark(cell: str, mark: str) -> bool:
    number = re.fullmatch(r"[^\w.,]*(\d+(?:[ .,'\u00a0\u202f]\d{3})*([.,])\d+)[^\w.,]*", cell)
    if not number or number[2] != mark or number[1].count(mark) > 1:
        return False
    return not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number[1])


def _delimiter(sample: str, usual: str, options: ReadOptions) -> str:
    """CleverCSV's choice among the marks that fit best. Left alone, it also splits texts and lists."""

    def fit(mark: str) -> tuple[bool, bool, bool]:
        rows = _sample_rows(sample, mark)
        names_target = any(len(row) > 1 and holds_expected(row, options) for row in rows[:SAMPLE_ROWS])
        splits_most = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        return names_target, splits_most, splits_most and len(set(map(len, rows))) == 1

    fits = {mark: fit(mark) for mark in _DELIMITERS}
    marks = [mark for mark in fits if fits[mark] == max(fits.values()) and any(fits[mark])] or [usual]
    if len(marks) == 1 or (usual == "\t" and usual in marks):
        return usual if usual in marks else marks[0]
    import clevercsv  # It is slow to import, and most files leave no doubt.

    found = clevercsv.Sniffer().sniff(sample[:_SNIFFED_CHARACTERS].replace("\0", ""), delimiters=marks)
    return (found and found.delimiter) or marks[0]


def _sample_rows(sample: str, delimiter: str, *, padded: bool = False) -> list[Row]:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=padded)
    return [row for row in rows if filled(row)]


def _is_padded(sample: str, delimiter: str) -> bool:
    """Whether the rows become more even once spaces before a quote are skipped, or most have such."""
    rows = _sample_rows(sample, delimiter)
    if 2 * sum(any(re.fullmatch(r' +"[^"]*" *', cell) for cell in row) for row in rows) > len(rows):
        return True
    skipping, keeping = (
        set(map(len, _sample_rows(sample, delimiter, padded=padded))) for padded in (True, False)
    )
    return len(skipping) < len(keeping)


@dataclass(frozen=True)
class _Block:
    start: int  # in bytes of UTF-8
    size: int
    line: int
    rows: range  # as a spreadsheet numbers them
    n_rows: int  # of data, and perhaps of margins
    regular: bool


def open_delimited(
    path: Path, format: Format, options: ReadOptions, batch_bytes: int, advance: Advance | None, *, keep: bool
) -> Source:
    """With `keep`, a file of one batch stays in memory."""
    text = TextFile(path, options.encoding)
    with text.open() as file:
        opening = _whole_lines(file.read(_SAMPLE_BYTES + 1))
    dialect = _sniff(opening, "\t" if format == "tsv" else ",", options)
    try:
        return _index(text, format, dialect, options, batch_bytes, advance, keep)
    except BadQuote:
        if dialect.delimiter == "\t" and not dialect.padded:
            with suppress(BadQuote):  # Some of its quotes are real, so the stray one is the fault to name.
                unquoted = replace(dialect, quoting=False)
                return _index(text, format, unquoted, options, batch_bytes, advance, keep)
        raise


def _index(
    text: TextFile,
    format: Format,
    dialect: Dialect,
    options: ReadOptions,
    batch_bytes: int,
    advance: Advance | None,
    keep: bool,
) -> Source:
    top, below, start, first_line = _find_top(text, dialect, options)
    width, rows = _width(top.header, below), range(top.n_rows + 1)
    finder, short, blocks = BodyFinder(top, width), ShortRows(), []
    with text.open(start, advance) as file:
        for line, content in split_blocks(file, dialect, batch_bytes, first_line):
            columns, regular = parse_block(content, dialect, width, line, short)
            check_nothing_swallowed(content, columns, dialect, line, below)
            rows = range(rows.stop, rows.stop + len(columns[0]))
            blocks.append(_Block(start, len(content), line, rows, finder.add(columns), regular))
            start += len(content)
    body = finder.finish(partial(_grids, text, dialect, width, blocks), options.may_lack)

    notices = [*body.notices, *short.notices(width)]
    if more := width - len(top.header):
        extra = f"Rows end with {'one' if more == 1 else more} more {dialect.delimiter!r} than the header."
        notices.append(Notice("trailing-delimiter", f"{extra} That is ignored."))
    decimal = decimal_mark(below, dialect.delimiter)
    saved = replace(dialect, bom=text.needs_bom(), decimal=decimal)
    empty = Table(*body.cut([column[:0] for column in columns], 0), format, saved, None, tuple(notices))
    empty = replace(empty, typed_names=body.typed_names, copied=body.copied)
    if keep and len(blocks) == 1:
        cells, numbers = body.cut(columns, rows.start)
        return replace(Source.of(replace(empty, cells=cells, rows=numbers), text.path), size=start)

    pieces = []
    for run in [[each] for each in blocks] if text.seekable else [blocks]:
        margins = sum(run[0].rows.start <= row < run[-1].rows.stop for row in body.margins)
        n_rows = sum(each.n_rows for each in run) - margins
        pieces.append(Piece(text.path, partial(_rows, text, dialect, body, run), n_rows))
    return Source(text.path, empty, in_sequence(pieces), start)


def _find_top(text: TextFile, dialect: Dialect, options: ReadOptions) -> tuple[Top, list[Row], int, int]:
    """The rows down to the header, some below it, and the byte and line at which those begin."""
    with text.open() as file:
        records = read_records(file, dialect)
        sample = [*islice(records, options.header_row or 0), *_first_records(records)]
        lines = [line for line, _ in [*sample, *islice(records, 1)]]
    rows: list[Row] = [row for _, row in sample]
    limits.check_shape(0, max(map(len, rows), default=0))
    if dialect.sep_line:
        rows[0] = []
    top = find_top(rows, options)
    below = top.n_rows
    line = lines[below] if below < len(lines) else None
    with text.open() as file:
        start = offset_of_line(file, line)
    return top, rows[below:], start, line or 1


def _first_records(records: Iterator[Record]) -> Iterator[Record]:
    """Fewer of a wide table, but enough to outnumber any titles above them."""
    long_rows = 0
    for at, record in enumerate(islice(records, SAMPLE_ROWS), 1):
        yield record
        long_rows += (len(record[1]) - record[1].count("")) * SAMPLE_ROWS > _SAMPLE_CELLS
        if long_rows >= _FEWEST_SAMPLE_ROWS and 2 * long_rows > at:
            return


def _grids(
    text: TextFile, dialect: Dialect, width: int, blocks: Sequence[_Block]
) -> Iterator[tuple[list[Column], int]]:
    """The columns of consecutive blocks, each with the number of its first row."""
    with text.open(blocks[0].start) as file:
        for block in blocks:
            content = file.read(block.size)
            columns, _ = parse_block(content, dialect, width, block.line, ShortRows(), block.regular)
            yield columns, block.rows.start


def _rows(text: TextFile, dialect: Dialect, body: Body, blocks: Sequence[_Block]) -> Iterator[Rows]:
    for columns, row in _grids(text, dialect, len(body.header), blocks):
        yield body.cut(columns, row)


def _whole_lines(opening: bytes) -> str:
    sample = opening[:_SAMPLE_BYTES]
    if len(opening) > _SAMPLE_BYTES:
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"))]
    return sample.decode(errors="ignore")


def _width(header: Row, below: Sequence[Row]) -> int:
    """The header's number of fields, or more if the rows end with delimiters that it lacks.

    A footer need not have them. If only some rows do, a delimiter inside a cell has shifted those.
    """
    rows = [row for row in below if filled(row)]
    long = [row for row in rows if len(row) > len(header)]
    even = sum(len(row) == len(header) for row in rows)
    if len(long) < 2 or even > 0.1 * len(long) or 2 * len(long) <= len(rows):
        return len(header)
    trailing = len(set(map(len, long))) == 1 and not any(filled(row[len(header) :]) for row in long)
    return len(long[0]) if trailing else len(header)


def write_delimited(
    batches: Iterable[Table], file: BinaryIO | gzip.GzipFile, dialect: Dialect
) -> list[Notice]:
    """Write a table as UTF-8, and return notices."""
    counts: Counter[str] = Counter()

    def write_rows(table: Table, cells: pa.Table) -> None:
        fields = []
        for name, column in zip(table.names, cells.combine_chunks().columns, strict=True):
            text, kind = as_text(column.chunk(0), dialect.decimal), column.type
            is_words = is_text(kind) or "binary" in str(kind)
            if is_words and (risky := _to_escape(text, name, table)) is not None:
                text = escaped(text, risky)
                counts[name] += risky.true_count
            fields.append(_quote(text, dialect.delimiter))
        file.write(_joined(fields, dialect))

    def copy(table: Table, rows: Sequence[Mapping[str, str]]) -> None:
        if rows:
            write_rows(table, pa.table({name: [row.get(name, "") for row in rows] for name in table.names}))

    if dialect.bom:
        file.write(codecs.BOM_UTF8)
    if dialect.sep_line:
        file.write(f"sep={dialect.delimiter}{dialect.newline}".encode())
    for at, batch in enumerate(batches):
        if not at:
            write_rows(batch, pa.table([pa.array([name], pa.string()) for name in batch.header], batch.names))
            copy(batch, batch.copied.above)
        for run, following in batch.runs():
            if run.stop > run.start:
                write_rows(batch, batch.cells[run])
            copy(batch, following)
    copy(batch, batch.copied.below)

    if not counts.total():
        return []
    where = ", ".join(map(repr, +counts))
    change = "Text that a spreadsheet would run as a formula now starts with an apostrophe"
    return [Notice("formulas-escaped", f"{change} ({counts.total():,} in {where}).")]


def _to_escape(text: pa.Array, name: str, table: Table) -> pa.BooleanArray | None:
    """Text typed into a CSV file goes back as typed. Text from elsewhere was inert, and must stay so."""
    if not table.is_text:
        return would_run(text)
    if not (brought := [each for column, each in table.foreign if column == name]):
        return None
    foreign = pa.array(brought, pa.string())
    foreign = foreign.filter(would_run(foreign))
    return pc.is_in(text, foreign) if len(foreign) else None


def _quote(text: pa.Array, delimiter: str) -> pa.Array:
    special = f'{delimiter}"\r\n'
    if not any(map(text_bytes(text).__contains__, special.encode())):
        return text
    needed = pc.match_substring_regex(text, "[" + "".join(rf"\x{{{ord(each):x}}}" for each in special) + "]")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, text)


def _joined(fields: list[pa.Array], dialect: Dialect) -> bytes:
    delimiter, newline = (pa.scalar(mark, pa.large_string()) for mark in (dialect.delimiter, dialect.newline))
    lines = pc.binary_join_element_wise(*pa.chunked_array(fields).cast(pa.large_string()).chunks, delimiter)
    text = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), newline)
    return text[0].as_buffer().to_pybytes() + dialect.newline.encode()
