"""Reading one sheet of an .xlsx workbook."""

import datetime as dt
import zipfile
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fewlabel._errors import InputError
from fewlabel._io import limits
from fewlabel._io.conversion import cell_text
from fewlabel._io.grid.body import BodyFinder
from fewlabel._io.grid.header import SAMPLE_ROWS, filled, find_header, holds_expected
from fewlabel._io.table import Dialect, ReadOptions, Table, find_name
from fewlabel._io.text.dialect import decimal_mark
from fewlabel._messages import Notice


def read_workbook(path: Path, options: ReadOptions) -> Table:
    sheet, grid, notices = _load_sheet(path, options)
    sample = _as_text(grid[: SAMPLE_ROWS + (options.header_row or 0)])
    at = find_header(sample, options)
    # Where some numbers were typed as text, the real ones beside them must be spelt the same way.
    typed = (cell for cell in chain.from_iterable(grid[at + 1 : len(sample)]) if isinstance(cell, str))
    decimal = decimal_mark(typed, delimiter="")

    values = np.array(grid[at:], dtype=object)[1:].T
    texts = [
        pa.chunked_array([[cell_text(cell, decimal) for cell in column]], pa.string()) for column in values
    ]
    finder = BodyFinder(sample[: at + 1], len(sample[at]))
    if texts:
        finder.add(texts)
    body = finder.finish(lambda: [(texts, at + 2)])
    cells, rows = body.cut(texts, at + 2)
    columns, mixed = {}, {}
    for name, position in zip(body.names, body.columns, strict=True):
        own = values[position, rows - at - 2]
        column = _typed(own)
        if column is None:
            column, mixed[name] = cells[name], own
        columns[name] = column
    return Table(
        pa.table(columns),
        rows,
        "xlsx",
        Dialect(bom=True),
        sheet=sheet,
        notices=(*notices, *body.notices),
        typed_names=body.typed_names,
        mixed=mixed,
    )


def _load_sheet(path: Path, options: ReadOptions) -> tuple[str, list[list[Any]], list[Notice]]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(
            "it is not an .xlsx workbook, or it is damaged or has a password. Open it and save it again."
        ) from None
    limits.check_unpacked_size(size, limits.MAX_WORKBOOK_BYTES)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            if options.sheet is not None:
                name = _named_sheet(options.sheet, [sheet.name for sheet in sheets])
            else:
                name = _likeliest_sheet(book, visible, options)
            grid = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        if "limit" in str(error):
            raise InputError(
                f"a sheet is too large ({error}). Delete any stray cell far from the table, or save as CSV."
            ) from None
        raise InputError(f"the workbook is damaged ({error}). Open it and save it again.") from None
    choice = Notice("sheet-chosen", f"Read sheet {name!r}, one of {len(visible)}. `sheet=` picks another.")
    return name, grid, [choice] if options.sheet is None and len(visible) > 1 else []


def _named_sheet(wanted: str, names: list[str]) -> str:
    if name := find_name(wanted, names):
        return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"it has no sheet {wanted!r}. Its sheets are {', '.join(map(repr, names))}.")


def _likeliest_sheet(book: CalamineWorkbook, names: list[str], options: ReadOptions) -> str:
    """The first sheet with an expected column, else the largest: a cover or notes often come first."""
    if not names:
        raise InputError("it has no visible sheet. Name one with `sheet=`.")
    if len(names) == 1:
        return names[0]
    sizes = {}
    for name in names:
        sheet = book.get_sheet_by_name(name)
        sample = _as_text(sheet.to_python(nrows=SAMPLE_ROWS))
        if any(map(filled, sample)) and sheet.width > 1:
            header = sample[find_header(sample, ReadOptions(expected=options.expected))]
            if holds_expected(header, options):
                return name
        sizes[name] = sheet.height * sheet.width
    return max(sizes, key=sizes.__getitem__)


def _as_text(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows]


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
