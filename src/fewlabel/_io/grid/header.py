"""Which of a file's first rows names the columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median_high

from fewlabel._errors import InputError
from fewlabel._io.table import NoRows, ReadOptions, folded

Row = Sequence[str]

SAMPLE_ROWS = 200
_FIGURE = re.compile(r"[\W_]*\d[\d\W_]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Top:
    """What stands above a file's data."""

    titles: Sequence[Row]
    header: Row
    n_rows: int  # The header is the last of them, unless the file has none.


def is_figure(cell: str) -> bool:
    """A number, date or time in any punctuation."""
    return _FIGURE.fullmatch(cell) is not None


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def holds_expected(row: Row, options: ReadOptions) -> bool:
    return not _folded_names(options.expected).isdisjoint(map(folded, row))


def find_top(rows: Sequence[Row], options: ReadOptions) -> Top:
    """From the first rows of a file."""
    at = find_header(rows, options)
    if options.header:
        return Top(rows[:at], rows[at], at + 1)
    sizes = [len(filled(row)) for row in rows]
    fewest = 2 if median_high(filter(None, sizes)) > 2 else 1  # A lone cell above wide rows is a title.
    at = next(index for index, size in enumerate(sizes) if size >= fewest)
    if rows[at][0] == "column 1":  # An earlier run wrote this header.
        return Top(rows[:at], rows[at], at + 1)
    data = [row for row in rows[at:] if filled(row)]
    left = min(next(index for index, cell in enumerate(row) if cell.strip()) for row in data)
    return Top(rows[:at], [""] * left + [f"column {n + 1}" for n in range(max(map(len, data)) - left)], at)


def find_header(rows: Sequence[Row], options: ReadOptions) -> int:
    """The header's index among the first rows of a file, past any titles and export details."""
    if options.header_row is not None:
        if not 1 <= options.header_row <= len(rows) or not filled(rows[options.header_row - 1]):
            raise InputError(f"`header_row=` is {options.header_row}, but that row is empty.")
        return options.header_row - 1
    sizes = {index: len(filled(row)) for index, row in enumerate(rows) if filled(row)}
    if not sizes:
        raise NoRows("it is empty. It needs a row of column names, and rows of data below it.")

    # An index column has no name, and that is no sign of a title.
    left = min(next(at for at, cell in enumerate(rows[index]) if cell.strip()) for index in sizes)
    spans = {index: size + (not rows[index][left].strip()) for index, size in sizes.items()}
    usual = median_high(sizes.values())
    header, *later = [index for index in sizes if 2 * spans[index] > usual]
    widest = sizes[header]
    for index in later:
        expected_here, expected_above = (holds_expected(rows[at], options) for at in (index, header))
        wordy = _could_be_names(rows[index])
        if expected_here and not expected_above:
            # A cell of data may equal a name, so a row no fuller must also stand where a header would.
            in_place = index == header + 1 or index - 1 not in sizes
            is_header = sizes[index] > widest or (sizes[index] == widest and wordy and in_place)
        else:
            is_header = (
                sizes[index] > max(widest, spans[header]) and wordy and expected_here == expected_above
            )
        if is_header:
            header = index
        elif sizes[index] > 2 and not wordy:
            break  # The data has begun.
        widest = max(widest, sizes[index])
    return header


def _could_be_names(row: Row) -> bool:
    cells = filled(row)
    return len(set(cells)) == len(cells) and not any(map(is_figure, cells))


@lru_cache(maxsize=1)
def _folded_names(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(folded, names))
