"""Rows at a table's top and bottom that are about the data rather than part of it."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Floats, Ints
from fewlabel._io.conversion import Column
from fewlabel._io.grid.header import filled, is_figure
from fewlabel._io.names import folded

_SUMS = re.compile(r"(grand |sub ?)?(totals?|totale?|totaal|sum|summe|suma|somme|gesamt|合计|合計|итого)\b.*")
_MEANS = re.compile(r"(average|avg|mean)\b.*")
_NO_VALUE = re.compile(r"n[/.]?a\.?|nan|null|none|missing|unknown|[-–—?.]+|#.*", re.IGNORECASE)
_MAX_FOOTER_ROWS, _COMPARED_ROWS = 10, 50
EDGE_ROWS = 2 * _MAX_FOOTER_ROWS + _COMPARED_ROWS  # kept of each end, to find its margins


def is_units(head: pa.Table) -> bool:
    """Whether the first of a table's first rows gives the columns' units."""
    row, below = row_at(head, 0), head.slice(1, _COMPARED_ROWS - 1)
    if len(head) <= 3 or any(map(is_figure, row)):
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


class Footer:
    """Finds totals and footnotes among a table's last rows. `above` reads a column's cells above them, batch by batch."""

    def __init__(self, tail: pa.Table, numbers: Ints, above: Callable[[int], Iterable[Column]]) -> None:
        self._tail, self._numbers, self._above = tail, numbers, above
        self._totals: dict[int, Floats] = {}

    def rows(self) -> Iterator[tuple[int, str]]:
        """The positions of those that are no data, and the code of each one's notice."""
        for end in range(len(self._tail) - 1, max(len(self._tail) - 1 - _MAX_FOOTER_ROWS, 1), -1):
            if self._is_total(end):
                yield end, "total-row"
            elif self._is_footnote(end):
                yield end, "footnote"
            else:
                return

    def _is_total(self, end: int) -> bool:
        """A firm may be called Total, so the word is not enough: the figures must add up."""
        row = row_at(self._tail, end)
        figures, word = [at for at, cell in enumerate(row) if is_figure(cell)], filled(row)[0]
        if len(figures) == len(filled(row)):  # AutoSum writes no word.
            return (
                end >= 10
                and all(_exceeds(row[at], self._tail.column(at)[:end][-_COMPARED_ROWS:]) for at in figures)
                and all(self._sums_up(end, at, mean=False) for at in figures)
            )
        is_sum = _SUMS.fullmatch(folded(word)) is not None
        if not is_sum and not _MEANS.fullmatch(folded(word)):
            return False
        at = [cell.strip() for cell in row].index(word)
        for cells in chain([self._tail.column(at)[:end]], self._above(at)):
            if pc.any(pc.equal(pc.utf8_trim_whitespace(cells), word)).as_py():
                return False  # `average` is also a grade.
        return any(self._sums_up(end, at, mean=not is_sum) for at in figures)

    def _sums_up(self, end: int, at: int, *, mean: bool) -> bool:
        if at not in self._totals:
            self._totals[at] = sum(map(_totals, self._above(at)), np.zeros((2, 2)))
        column = self._tail.column(at)
        for decimal, (total, count) in zip(".,", self._totals[at], strict=True):
            stated, values = _figures(column[end : end + 1], decimal), _figures(column[:end], decimal)
            if stated.any() and count + len(values) > 1:
                # The row just above may be a summary too.
                for part in values, values[:-1]:
                    found = (total + part.sum()) / (count + len(part) if mean else 1)
                    if abs(found - stated[0]) <= 1e-3 * abs(stated[0]):
                        return True
        return False

    def _is_footnote(self, last: int) -> bool:
        """A lone remark at the end: marked as such, or set off from the data by a blank row."""
        row = row_at(self._tail, last)
        if len(row) < 2 or filled(row) != [row[0].strip()] or is_figure(row[0]):
            return False
        if row[0].startswith(("```", "# ", "\x1a")):
            return True
        for end in range(last, max(last - _MAX_FOOTER_ROWS, 0), -1):
            if len(row) < 3 or len(filled(row_at(self._tail, end))) > 1:
                break
            if self._numbers[end] - self._numbers[end - 1] > 1:
                return True
        return False


def _totals(text: Column) -> Floats:
    """The sum and the count of the figures, for each decimal mark."""
    return np.array([(values.sum(), len(values)) for values in (_figures(text, mark) for mark in ".,")])


def _exceeds(cell: str, above: Column) -> bool:
    """Whether a figure exceeds those above it: a quick test that spares reading whole columns."""
    for decimal in ".,":
        values = _figures(above, decimal)
        if np.count_nonzero(values) > 2 and (_figures(pa.array([cell]), decimal) > 2 * values.max()).any():
            return True
    return False


def _figures(text: Column, decimal: str) -> np.ndarray:
    digits = pc.replace_substring(pc.replace_substring_regex(text, rf"[^-\d{decimal}]", ""), decimal, ".")
    numbers = digits.filter(pc.match_substring_regex(digits, r"^-?\d{1,30}(\.\d+)?$"))
    return numbers.cast(pa.float64()).to_numpy()


def row_at(grid: pa.Table, at: int) -> list[str]:
    return [column[at].as_py() for column in grid.columns]
