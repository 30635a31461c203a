"""Working out how delimited text was saved, from its first lines."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest

import pyarrow as pa

from fewlabel._columns.encode.choices import lists_choices
from fewlabel._io.grid.header import SAMPLE_ROWS, Row, filled, holds_expected
from fewlabel._io.table import Dialect, Mark, ReadOptions

DELIMITERS = ",;\t|"
SAMPLE_BYTES = 65_536


def sniff(sample: str, usual: str, options: ReadOptions) -> Dialect:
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
    votes = {".": 0, ",": 0}
    for cell in _outside_lists(rows):
        number = re.fullmatch(r"[^\w.,]*(\d+(?:[ .,'\u00a0\u202f]\d{3})*([.,])\d+)[^\w.,]*", cell)
        if (
            number
            and number[1].count(number[2]) == 1
            and not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number[1])
        ):
            votes[number[2]] += 1
    if votes["."] == votes[","]:
        # Spreadsheets separate fields by semicolons where the comma is taken.
        return "," if delimiter == ";" else "."
    return "." if votes["."] > votes[","] else ","


def _outside_lists(rows: Iterable[Row]) -> Iterator[str]:
    """The cells, but for columns in which 1,3 is two answers."""
    for column in zip_longest(*rows, fillvalue=""):
        distinct = list(set(filled(column)))
        if not (any("," in cell for cell in distinct) and lists_choices(pa.array(distinct))):
            yield from column


def _delimiter(sample: str, usual: str, options: ReadOptions) -> str:
    rows = {mark: _rows(sample, mark) for mark in DELIMITERS}
    naming = [
        mark
        for mark in DELIMITERS
        if any(len(row) > 1 and holds_expected(row, options) for row in rows[mark][:SAMPLE_ROWS])
    ]
    if len(naming) == 1:
        return naming[0]
    widths = {mark: list(map(len, rows[mark])) for mark in DELIMITERS}
    common = [mark for mark, row in widths.items() if 2 * sum(width > 1 for width in row) > len(row)]
    regular = [mark for mark in common if len(set(widths[mark])) == 1]
    candidates = regular or common
    if not candidates or (usual == "\t" and usual in candidates):
        return usual
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv  # It is slow to import, and most files leave no doubt.

    with suppress(clevercsv.exceptions.Error):
        found = clevercsv.Sniffer().sniff(sample[:16_384], delimiters=candidates)
        if found is not None and found.delimiter in candidates:
            return found.delimiter
    return candidates[0]


def _rows(sample: str, delimiter: str, *, padded: bool = False) -> list[Row]:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=padded)
    return [row for row in rows if filled(row)]


def _is_padded(sample: str, delimiter: str) -> bool:
    """Whether the rows become more even once spaces before a quote are skipped, or most have such."""
    rows = _rows(sample, delimiter)
    if 2 * sum(any(re.fullmatch(r' +"[^"]*" *', cell) for cell in row) for row in rows) > len(rows):
        return True
    skipping, keeping = (set(map(len, _rows(sample, delimiter, padded=padded))) for padded in (True, False))
    return len(skipping) < len(keeping)
