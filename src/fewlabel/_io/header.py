"""Which of a file's first rows names the columns, and which describe them, as units do."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median_high

import pyarrow as pa

from fewlabel._io.table import NoRows, ReadOptions, folded
from fewlabel._messages import InputError

Row = Sequence[str]

SAMPLE_ROWS = 200
_FIGURE = re.compile(r"[\W_]*\d[\d\W_]*([eE][-+]?\d+)?")

COMPARED_ROWS = 50
_NO_ANSWER = re.compile(
    r"missing|unknown|refused|declined|skipped|withheld|pending|unsure|tb[acd]|(not|don['’]?t) \w+"
    r"|prefer not to \w+|no (answer|data|response)",
    re.IGNORECASE,
)
NO_VALUE = re.compile(rf"n[/.]?[ad]\.?|nan|null|none|[-–—?.]+|[#<>].*|{_NO_ANSWER.pattern}", re.IGNORECASE)
# Short, or with a sign that no plain word has, or one of the few long names.
_UNIT = re.compile(
    r"\w{1,4}\.?|.*([^\w\s.'’-]|[\d²³]).*|(in|per|deg\w*) .*|(year|month|week|hour|minute|second|\w*gram"
    r"|\w*(met|lit)(er|re)|mile|inch|tonne|pound|dollar|euro|degree|point|unit|count|percent|number)e?s?",
    re.IGNORECASE,
)
_MOST_ROWS = 4
_QUESTION = re.compile(r"(?s).*[?？:]|\{.*\}|(\S+\s+){3}.*|(open-ended )?response", re.IGNORECASE)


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
    return list(filter(None, map(str.strip, row)))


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


def subheadings(head: pa.Table) -> Iterator[tuple[int, str]]:
    """The positions of rows of units or of a survey's questions, and the code of each one's notice."""
    for at in range(min(_MOST_ROWS, len(head) - 3)):
        if head.num_columns < 2 or any(is_figure(column[at].as_py().strip()) for column in head.columns):
            return
        columns = [column.to_pylist() for column in head.slice(0, COMPARED_ROWS).columns]
        row = [column[at].strip() for column in columns]
        # The next rows may be headings too, and would hide what the columns hold.
        start = _MOST_ROWS if len(head) >= 3 * _MOST_ROWS else at + 1
        below = [filled(column[start:]) for column in columns]
        if any(
            _NO_ANSWER.fullmatch(cell) and are_figures(values)
            for cell, values in zip(row, below, strict=True)
        ):
            return  # Only a record says that a figure is not known.
        if not at and _is_units(row, [filled(column[1:]) for column in columns]):
            yield at, "units-row"
        elif _is_heading(row, below):
            is_sure = all(row) or sum(_QUESTION.fullmatch(cell) is not None for cell in row) >= 2
            yield at, "extra-header" if is_sure else "subheading"
        else:
            return


def are_figures(values: list[str]) -> bool:
    return bool(values) and sum(map(is_figure, values)) >= 0.9 * len(values)


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    if all(re.fullmatch(r"[-–—=]*", cell) for cell in row):  # no units, or a line under the header
        return True
    units = 0
    for cell, values in zip(row, below, strict=True):
        if not cell or NO_VALUE.fullmatch(cell):
            continue
        if are_figures(values):
            units += _UNIT.fullmatch(cell) is not None
        elif not cell.startswith(("(", "[")):
            return False
    return units > 0


def _is_heading(row: list[str], below: list[list[str]]) -> bool:
    """Words above figures, and above answers that repeat, a cell that is none of them."""
    over_figures, over_answers = [], []
    for cell, values in zip(row, below, strict=True):
        if not cell or NO_VALUE.fullmatch(cell):
            continue
        if cell.casefold() in map(str.casefold, values):
            return False
        if are_figures(values):
            over_figures += [] if re.match(r"\W*\d[\d.,]*\s?\w{0,4}$", cell) else [cell]  # 1.2K is a figure
        elif values and 2 * len(set(values)) <= len(values):
            like_answers = (
                "?" not in cell and _QUESTION.fullmatch(cell) and any(map(_QUESTION.fullmatch, values))
            )
            over_answers += [] if like_answers else [cell]
    odd = over_figures + over_answers
    questions = sum(_QUESTION.fullmatch(cell) is not None for cell in odd)
    return (
        questions >= 2
        or len(set(over_figures)) >= 2
        or (len(odd) >= 3 and bool(over_figures))
        or len(odd) >= 5
    )
