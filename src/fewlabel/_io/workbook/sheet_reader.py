"""Reading one sheet of an .xlsx workbook."""

import datetime as dt
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from fewlabel._columns.cells import counted, quoted
from fewlabel._errors import InputError
from fewlabel._io import limits
from fewlabel._io.conversion import cell_text
from fewlabel._io.grid.body import BodyFinder
from fewlabel._io.grid.header import SAMPLE_ROWS, find_top
from fewlabel._io.table import Dialect, ReadOptions, SheetPlace, Table
from fewlabel._io.text.dialect import decimal_mark
from fewlabel._io.workbook.sheet_choice import choose_sheet, text_rows
from fewlabel._io.workbook.sheet_details import Position, SheetDetails
from fewlabel._messages import Notice

Grid = list[list[Any]]


def read_workbook(path: Path, options: ReadOptions) -> Table:
    with _opened(path) as (book, archive):
        name, notices = choose_sheet(book, options)
        sheet, details = book.get_sheet_by_name(name, load_merged_cells=True), SheetDetails(archive, name)
        grid = sheet.to_python(skip_empty_area=False)
        _restore_early_dates(grid, details)
        notices += _fill_merged_cells(grid, sheet.merged_cell_ranges or [])
        table = _table(grid, options, details, is_first=name == book.sheet_names[0])
    return replace(table, sheet=name, notices=(*notices, *table.notices))


def _table(grid: Grid, options: ReadOptions, details: SheetDetails, *, is_first: bool) -> Table:
    sample = text_rows(grid[: SAMPLE_ROWS + (options.header_row or 0)])
    top = find_top(sample, options)
    first_row = top.n_rows + 1
    # Where some numbers were typed as text, the real ones beside them must be spelt the same way.
    typed = (
        [cell if isinstance(cell, str) else "" for cell in row] for row in grid[top.n_rows : len(sample)]
    )
    decimal = decimal_mark(typed, delimiter="")

    values = np.array(grid, dtype=object)[top.n_rows :].T
    texts = [
        pa.chunked_array([[cell_text(cell, decimal) for cell in column]], pa.string()) for column in values
    ]
    finder = BodyFinder(top, len(top.header))
    if texts:
        finder.add(texts)
    body = finder.finish(lambda: [(texts, first_row)])
    cells, rows = body.cut(texts, first_row)
    # Its figures need not add up: they may be counts, of filtered rows, or not yet worked out.
    if len(rows) > 1 and (last := int(rows[-1])) in details.totals_rows():
        notice = Notice("total-row", f"Row {last} is the table's row of totals, and is left out.")
        body = replace(body, margins=(*body.margins, last), notices=(*body.notices, notice))
        cells, rows = body.cut(texts, first_row)
    columns, mixed, currencies = {}, {}, details.currencies()
    for name, position in zip(body.names, body.columns, strict=True):
        own = values[position, rows - first_row]
        column = _typed(own)
        if column is None:
            column, mixed[name] = cells[name], own
        marks = [currencies.get((row - 1, position), "") for row in rows.tolist()] if currencies else []
        if len({mark for mark, cell in zip(marks, own, strict=False) if mark and cell != ""}) > 1:
            column, mixed[name] = _with_currencies(own, marks, decimal), own
        columns[name] = column
    table = Table(
        pa.table(columns), rows, "xlsx", Dialect(bom=True), None, body.notices, body.typed_names, mixed
    )
    is_all = len(rows) == len(grid) - 1 and len(body.columns) == len(grid[0])
    place = SheetPlace(top.n_rows * options.header, tuple(body.columns), is_first and is_all)
    uncomputed = _uncomputed(dict(zip(body.columns, body.names, strict=True)), details)
    table = replace(table, place=place, notices=(*table.notices, *uncomputed))
    for target in filter(None, map(table.find, options.may_lack)):
        table = _without_formulas_on(target, table, dict(zip(body.columns, body.names, strict=True)), details)
    return table


@contextmanager
def _opened(path: Path) -> Iterator[tuple[CalamineWorkbook, zipfile.ZipFile]]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(
            "it is not an .xlsx workbook, or it is damaged or has a password. Open it and save it again."
        ) from None
    try:
        with archive:
            size = sum(part.file_size for part in archive.infolist())
            limits.check_unpacked_size(size, limits.MAX_WORKBOOK_BYTES)
            with CalamineWorkbook.from_path(path) as book:
                yield book, archive
    except (CalamineError, zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError) as error:
        if "limit" in str(error):
            raise InputError(
                f"a sheet is too large ({error}). Delete any stray cell far from the table, or save as CSV."
            ) from None
        raise InputError(f"the workbook is damaged ({error}). Open it and save it again.") from None


def _restore_early_dates(grid: Grid, details: SheetDetails) -> None:
    """calamine makes a time of day of any date before the workbook's first."""
    if not any(dt.time in set(map(type, row)) for row in grid):
        return
    for (row, column), moment in details.early_dates():
        if row < len(grid) and column < len(grid[row]) and type(grid[row][column]) is dt.time:
            grid[row][column] = moment if moment.time() != dt.time() else moment.date()


def _fill_merged_cells(grid: Grid, merges: Sequence[tuple[Position, Position]]) -> list[Notice]:
    """A value that spans several rows is that of each. One that spans columns, as a title does, stays one."""
    in_use = cache(lambda row: any(cell != "" for cell in grid[row]))
    n_filled = 0
    for (top, column), (bottom, _) in merges:
        if top < len(grid) and column < len(grid[top]) and grid[top][column] != "":
            for row in filter(in_use, range(top + 1, min(bottom + 1, len(grid)))):
                grid[row][column] = grid[top][column]
                n_filled += 1
    text = f"A merged cell's value counts for each of its rows ({counted(n_filled, 'more cell')})."
    return [Notice("merged-cells", text)] if n_filled else []


def _with_currencies(cells: np.ndarray, marks: list[str], decimal: str) -> pa.Array:
    """Amounts as they are shown, since the bare numbers would pass for those of one currency."""
    shown = (
        mark * (type(cell) in (int, float)) + cell_text(cell, decimal)
        for cell, mark in zip(cells, marks, strict=True)
    )
    return pa.array(shown, pa.string())


def _uncomputed(names: dict[int, str], details: SheetDetails) -> list[Notice]:
    found = [names[at] for at in sorted(details.without_results()) if at in names]
    text = (
        f"Formulas in {quoted(found)} have no stored result, so they read as blanks. To use their values, "
        "open the workbook in a spreadsheet program and save it."
    )
    return [Notice("formulas-without-results", text)] if found else []


def _without_formulas_on(target: str, table: Table, names: dict[int, str], details: SheetDetails) -> Table:
    """Such a column gives the known labels away, and is wrong wherever the label is blank."""
    source = next(position for position, name in names.items() if name == target)
    rows = range(table.rows[0] - 1, table.rows[-1])
    if not (computed := [names[at] for at in sorted(details.computed_from(source, names, rows))]):
        return table
    text = f"Formulas compute {quoted(computed)} from {target!r}, so that is no feature; `keep=` overrules."
    notices = (*table.notices, Notice("formula-on-target", text))
    return replace(table, set_aside=table.set_aside.union(computed), notices=notices)


def _typed(cells: np.ndarray) -> pa.Array | None:
    """A column whose cells are all of one kind, as that kind; None if it mixes kinds."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pa.array(values, pa.string())
    if kinds <= {int, float}:
        numbers = pa.array([None if value is None else float(value) for value in values], pa.float64())
        whole = all(value is None or (abs(value) < 1e15 and value == int(value)) for value in values)
        return numbers.cast(pa.int64()) if whole else numbers
    if kinds == {dt.date, dt.datetime}:  # Midnight arrives as a plain date.
        return pa.array([dt.datetime.combine(v, dt.time()) if type(v) is dt.date else v for v in values])
    return pa.array(values) if len(kinds) == 1 else None
