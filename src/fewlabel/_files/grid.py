"""From the grid of text below a header to the table in it: no blank rows, units, totals or footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Ints
from fewlabel._errors import InputError
from fewlabel._files.cells import Column, is_blank
from fewlabel._files.header import Row, filled, is_figure
from fewlabel._files.names import clean_names, folded

_SUMS = re.compile(r"(grand |sub ?)?(totals?|totale?|totaal|sum|summe|suma|somme|gesamt|合计|合計|итого)\b.*")
_MEANS = re.compile(r"(average|avg|mean)\b.*")
_NO_VALUE = re.compile(r"n[/.]?a\.?|nan|null|none|missing|unknown|[-–—?.]+|#.*", re.IGNORECASE)
_MAX_FOOTER_ROWS = 10


@dataclass(frozen=True, eq=False)
class Body:
    """The part of a grid that is data."""

    cells: pa.Table
    rows: Ints  # as a spreadsheet numbers them
    columns: list[int]  # positions in the grid
    typed_names: dict[str, str]
    notices: tuple[str, ...]


def find_body(top: Sequence[Row], columns: Sequence[Column]) -> Body:
    """`top` ends with the header; `columns` hold every row below it."""
    header = [*top[-1], *[""] * (len(columns) - len(top[-1]))]
    used = [at for at, column in enumerate(columns) if header[at].strip() or not is_blank(column).all()]
    header = [header[at] for at in used]
    names = clean_names(header, used)
    grid = pa.table([columns[at] for at in used], names=names)
    first_row = len(top) + 1

    notices = []
    if titles := [row for row in top[:-1] if filled(row) and not row[0].startswith("sep=")]:
        notices.append(
            f"The header is row {len(top)}. What stands above it ({_quoted(titles[0])}) is left out."
        )
    kept = np.setdiff1d(np.arange(len(grid)), _rows_like(grid, [""] * len(used)), assume_unique=True)
    repeats = _rows_like(grid, header) if len(used) > 1 else kept[:0]
    if len(repeats):
        notices.append(f"Row {first_row + repeats[0]} repeats the header. Such rows are left out.")
        kept = np.setdiff1d(kept, repeats, assume_unique=True)
    for at, what in _margins(grid, kept).items():
        notices.append(f"Row {first_row + at} ({_quoted(_row(grid, at))}) is {what}, and is left out.")
        kept = kept[kept != at]
    if not len(kept):
        raise InputError(f"it has column names ({_quoted(header)}) but no rows below them.")

    unbroken = kept[-1] - kept[0] + 1 == len(kept)
    return Body(
        cells=grid.slice(kept[0], len(kept)) if unbroken else grid.take(kept),
        rows=first_row + kept,
        columns=used,
        typed_names={name: typed for name, typed in zip(names, header, strict=True) if name != typed},
        notices=tuple(notices),
    )


def _rows_like(grid: pa.Table, pattern: Row) -> Ints:
    """The rows that equal `pattern`, spaces aside. Each column is read only where the earlier ones agreed."""
    matches = np.arange(len(grid))
    for column, cell in zip(grid.columns, pattern, strict=True):
        if not len(matches):
            break
        text = pc.utf8_trim_whitespace(column.take(matches))
        matches = matches[pc.equal(text, cell.strip()).to_numpy()]
    return matches


def _margins(grid: pa.Table, rows: Ints) -> dict[int, str]:
    """The rows at the top and bottom that are about the data rather than part of it."""
    found: dict[int, str] = {}
    if len(rows) > 3 and _is_units(_row(grid, rows[0]), grid.take(rows[1:50])):
        found[int(rows[0])] = "a row of units"
    for end in range(len(rows) - 1, max(len(rows) - 1 - _MAX_FOOTER_ROWS, 1), -1):
        row = _row(grid, rows[end])
        if _is_total(row, grid, rows[:end]):
            found[int(rows[end])] = "a summary of the rows above"
        elif _is_footnote(row, grid, rows[: end + 1]):
            found[int(rows[end])] = "a footnote"
        else:
            break
    return found


def _is_units(row: Row, below: pa.Table) -> bool:
    if any(map(is_figure, row)):
        return False
    units = 0
    for cell, column in zip(row, below.columns, strict=True):
        if not cell.strip() or _NO_VALUE.fullmatch(cell.strip()):
            continue
        values = filled(column.to_pylist())
        if values and sum(map(is_figure, values)) >= 0.9 * len(values):
            units += 1
        elif not cell.strip().startswith(("(", "[")):
            return False
    return units > 0 and len(row) > 1


def _is_total(row: Row, grid: pa.Table, above: Ints) -> bool:
    """A firm may be called Total, so the word is not enough: one of the figures must add up."""
    word = filled(row)[0]
    is_sum = _SUMS.fullmatch(folded(word)) is not None
    if not is_sum and not _MEANS.fullmatch(folded(word)):
        return False
    word_column = grid.column([cell.strip() for cell in row].index(word)).take(above)
    if pc.any(pc.equal(pc.utf8_trim_whitespace(word_column), word)).as_py():
        return False  # `average` is also a grade.
    for cell, column in zip(row, grid.columns, strict=True):
        for decimal in ".," if is_figure(cell) else "":
            stated, values = _figures(pa.array([cell]), decimal), _figures(column.take(above), decimal)
            if not len(stated) or len(values) < 2 or not stated[0]:
                continue
            # The row just above may be a summary too.
            for part in (values, values[:-1]):
                if abs((part.sum() if is_sum else part.mean()) - stated[0]) <= 1e-3 * abs(stated[0]):
                    return True
    return False


def _is_footnote(row: Row, grid: pa.Table, rows: Ints) -> bool:
    """A lone remark at the end: marked as a comment, or set off from the data by a blank row."""
    if len(row) < 2 or filled(row) != [row[0].strip()] or is_figure(row[0]):
        return False
    if row[0].startswith(("```", "# ")):
        return True
    for end in range(len(rows) - 1, max(len(rows) - 1 - _MAX_FOOTER_ROWS, 0), -1):
        if len(row) < 3 or len(filled(_row(grid, rows[end]))) > 1:
            break
        if rows[end] - rows[end - 1] > 1:
            return True
    return False


def _figures(text: Column, decimal: str) -> np.ndarray:
    digits = pc.replace_substring(pc.replace_substring_regex(text, rf"[^-\d{decimal}]", ""), decimal, ".")
    numbers = digits.filter(pc.match_substring_regex(digits, r"^-?\d{1,30}(\.\d+)?$"))
    return numbers.cast(pa.float64()).to_numpy()


def _row(grid: pa.Table, at: int) -> list[str]:
    return [column[at].as_py() for column in grid.columns]


def _quoted(row: Row) -> str:
    text = ", ".join(filled(row))
    return repr(text if len(text) <= 40 else text[:37] + "...")
