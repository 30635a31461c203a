"""Rows at a table's top and bottom that are about the data rather than part of it."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Ints
from fewlabel._files.cells import Column
from fewlabel._files.header import Row, filled, is_figure
from fewlabel._files.names import folded

_SUMS = re.compile(r"(grand |sub ?)?(totals?|totale?|totaal|sum|summe|suma|somme|gesamt|合计|合計|итого)\b.*")
_MEANS = re.compile(r"(average|avg|mean)\b.*")
_NO_VALUE = re.compile(r"n[/.]?a\.?|nan|null|none|missing|unknown|[-–—?.]+|#.*", re.IGNORECASE)
_MAX_FOOTER_ROWS = 10


def find_margins(grid: pa.Table, rows: Ints) -> dict[int, str]:
    """What each such row is, by its position in the grid. `rows` are those still thought to be data."""
    found: dict[int, str] = {}
    if len(rows) > 3 and _is_units(row_at(grid, rows[0]), grid.take(rows[1:50])):
        found[int(rows[0])] = "a row of units"
    for end in range(len(rows) - 1, max(len(rows) - 1 - _MAX_FOOTER_ROWS, 1), -1):
        row = row_at(grid, rows[end])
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
    """A firm may be called Total, so the word is not enough: the figures must add up."""
    figures = [(cell, column) for cell, column in zip(row, grid.columns, strict=True) if is_figure(cell)]
    word = filled(row)[0]
    if len(figures) == len(filled(row)):  # AutoSum writes no word.
        return len(above) >= 10 and all(
            _towers(cell, column.take(above[-50:])) and _sums_up(cell, column.take(above), np.sum)
            for cell, column in figures
        )
    is_sum = _SUMS.fullmatch(folded(word)) is not None
    if not is_sum and not _MEANS.fullmatch(folded(word)):
        return False
    word_column = grid.column([cell.strip() for cell in row].index(word)).take(above)
    if pc.any(pc.equal(pc.utf8_trim_whitespace(word_column), word)).as_py():
        return False  # `average` is also a grade.
    return any(_sums_up(cell, column.take(above), np.sum if is_sum else np.mean) for cell, column in figures)


def _sums_up(cell: str, above: Column, summary: Callable[[np.ndarray], Any]) -> bool:
    for decimal in ".,":
        stated, values = _figures(pa.array([cell]), decimal), _figures(above, decimal)
        if stated.any() and len(values) > 1:
            # The row just above may be a summary too.
            found = np.array([summary(values), summary(values[:-1])])
            if (np.abs(found - stated) <= 1e-3 * np.abs(stated)).any():
                return True
    return False


def _towers(cell: str, above: Column) -> bool:
    """Whether a figure exceeds those above it: a glance that spares reading whole columns."""
    for decimal in ".,":
        values = _figures(above, decimal)
        if np.count_nonzero(values) > 2 and (_figures(pa.array([cell]), decimal) > 2 * values.max()).any():
            return True
    return False


def _is_footnote(row: Row, grid: pa.Table, rows: Ints) -> bool:
    """A lone remark at the end: marked as such, or set off from the data by a blank row."""
    if len(row) < 2 or filled(row) != [row[0].strip()] or is_figure(row[0]):
        return False
    if row[0].startswith(("```", "# ", "\x1a")):
        return True
    for end in range(len(rows) - 1, max(len(rows) - 1 - _MAX_FOOTER_ROWS, 0), -1):
        if len(row) < 3 or len(filled(row_at(grid, rows[end]))) > 1:
            break
        if rows[end] - rows[end - 1] > 1:
            return True
    return False


def _figures(text: Column, decimal: str) -> np.ndarray:
    digits = pc.replace_substring(pc.replace_substring_regex(text, rf"[^-\d{decimal}]", ""), decimal, ".")
    numbers = digits.filter(pc.match_substring_regex(digits, r"^-?\d{1,30}(\.\d+)?$"))
    return numbers.cast(pa.float64()).to_numpy()


def row_at(grid: pa.Table, at: int) -> list[str]:
    return [column[at].as_py() for column in grid.columns]
