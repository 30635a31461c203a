"""Reading one sheet of a workbook."""

import datetime as dt
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetMetadata,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fewlabel._columns.cells import counted, quoted
from fewlabel._columns.notation import currency_of
from fewlabel._io.body import BodyFinder
from fewlabel._io.conversion import as_text, cell_text
from fewlabel._io.delimited import decimal_mark
from fewlabel._io.header import SAMPLE_ROWS, filled, find_header, find_top, holds_expected
from fewlabel._io.limits import MAX_WORKBOOK_BYTES, check_unpacked_size
from fewlabel._io.table import Dialect, ReadOptions, SheetPlace, Table, find_name
from fewlabel._io.workbook.formulas import Formulas
from fewlabel._io.workbook.package import Area, Sheet, cells_of, damaged, opened, overlap
from fewlabel._messages import InputError, Notice

Grid = list[list[Any]]
_Load = Callable[[str], CalamineSheet]
Position = tuple[int, int]  # row and column, counting from 0

# calamine holds every cell up to the furthest value, so the empty ones are limited too.
_MOST_CELLS, _MOST_SPARSE_CELLS, _MOST_CELLS_PER_VALUE = 100_000_000, 5_000_000, 50
_MOST_SUMMARY_ROWS = 50
_MOST_TOTALS_ROWS = 10


def read_workbook(path: Path, options: ReadOptions) -> Table:
    try:
        with opened(path) as package, CalamineWorkbook.from_path(path) as book:
            sheets = [each for each in book.sheets_metadata if each.name in package.sheets]
            name, notices = _choose_sheet(sheets, lambda name: _loaded(book, package.sheets[name]), options)
            values, sheet = _loaded(book, package.sheets[name]), package.sheets[name]
            grid, merges = values.to_python(skip_empty_area=False), values.merged_cell_ranges
            del values
            _restore_early_dates(grid, sheet)
            notices += _fill_merged_cells(grid, merges or [])
            table = _with_formula_findings(_table(grid, options, sheet), options, sheet)
    except CalamineError as error:
        raise damaged(error) from None
    return replace(table, sheet=name, notices=(*notices, *table.notices))


def read_values(path: Path, options: ReadOptions) -> Table:
    """Of a workbook that is no .xlsx file, so that its formulas and formats stay unknown."""

    has_merges = path.suffix.lower() != ".ods"  # calamine cannot read them there

    def load(name: str) -> CalamineSheet:
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
        if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > _MOST_CELLS:
            raise InputError(f"sheet {name!r} spreads over more than {_MOST_CELLS:,} cells. Save it as CSV.")
        return sheet

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as parts:
                check_unpacked_size(sum(each.file_size for each in parts.infolist()), MAX_WORKBOOK_BYTES)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            name, notices = _choose_sheet(sheets, load, options)
            values = load(name)
            grid = values.to_python(skip_empty_area=False)
            notices += _fill_merged_cells(grid, values.merged_cell_ranges or []) if has_merges else []
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"it is not a whole {path.suffix} workbook ({error}). Open it, and save it as .xlsx or CSV."
        ) from None
    table = _table(grid, options, None)
    return replace(table, sheet=name, notices=(*notices, *table.notices))


def _loaded(book: CalamineWorkbook, sheet: Sheet) -> CalamineSheet:
    rows, columns = extent = sheet.scan.extent
    most = min(max(_MOST_SPARSE_CELLS, _MOST_CELLS_PER_VALUE * sheet.scan.n_cells), _MOST_CELLS)
    if len(rows) * len(columns) > most:
        raise InputError(
            f"sheet {sheet.name!r} spreads over {extent.reference()}, and the limit for its content is "
            f"{most:,} cells. Delete any stray cell far from the table, name the `sheet=`, or save as CSV."
        )
    return book.get_sheet_by_name(sheet.name, load_merged_cells=True)


def _choose_sheet(sheets: list[SheetMetadata], load: _Load, options: ReadOptions) -> tuple[str, list[Notice]]:
    if options.sheet is not None:
        return _named_sheet(options.sheet, [sheet.name for sheet in sheets]), []
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not visible:
        raise InputError("it has no visible sheet. Name one with `sheet=`.")
    if len(visible) == 1:
        return visible[0], []
    name, rivals = _likeliest_sheet(visible, load, options)
    also = f" The same column is in {quoted(rivals)}." * bool(rivals)
    text = f"Read sheet {name!r}, one of {len(visible)}.{also} `sheet=` picks another."
    return name, [Notice("sheet-chosen", text)]


def _text_rows(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows]


def _named_sheet(wanted: str, names: list[str]) -> str:
    if name := find_name(wanted, names):
        return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"it has no sheet {wanted!r}. Its sheets are {', '.join(map(repr, names))}.")


def _likeliest_sheet(names: list[str], load: _Load, options: ReadOptions) -> tuple[str, list[str]]:
    """The first sheet with an expected column, and the others that have one. Without any, the largest.

    A cover often comes first, and so does a summary or a list of the classes, which is short.
    """
    sizes, heights = {}, {}
    for name in names:
        sheet = load(name)
        sample = _text_rows(sheet.to_python(nrows=SAMPLE_ROWS))
        if any(map(filled, sample)) and sheet.width > 1:
            header = sample[find_header(sample, ReadOptions(expected=options.expected))]
            if holds_expected(header, options):
                heights[name] = sheet.height
        sizes[name] = sheet.height * sheet.width
    if not heights:
        return max(sizes, key=sizes.__getitem__), []
    enough = min(_MOST_SUMMARY_ROWS, max(heights.values()) / 3)
    chosen = next(name for name, height in heights.items() if height > enough)
    return chosen, [name for name in heights if name != chosen]


def _table(grid: Grid, options: ReadOptions, sheet: Sheet | None) -> Table:
    sample = _text_rows(grid[: SAMPLE_ROWS + (options.header_row or 0)])
    top = find_top(sample, options)
    first_row = top.n_rows + 1
    # Where some numbers were typed as text, the real ones beside them must be spelt the same way.
    typed = (
        [cell if isinstance(cell, str) else "" for cell in row] for row in grid[top.n_rows : len(sample)]
    )
    decimal = decimal_mark(typed, delimiter="")

    values = np.array(grid, dtype=object)[top.n_rows :].T
    texts = [pa.chunked_array([_texts(column, decimal)]) for column in values]
    finder = BodyFinder(top, len(top.header))
    if texts:
        finder.add(texts)
    body = finder.finish(lambda: [(texts, first_row)], options.may_lack)
    cells, rows = body.cut(texts, first_row)
    if sheet and (totals := _totals_rows(sheet, rows.tolist(), body.columns)):
        notes = (
            Notice("total-row", f"Row {row} is the table's row of totals, and is left out.") for row in totals
        )
        body = replace(body, margins=(*body.margins, *totals), notices=(*body.notices, *notes))
        cells, rows = body.cut(texts, first_row)
    columns, mixed, currencies = {}, {}, _currencies(sheet) if sheet else {}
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
    header_row = top.n_rows if top.n_rows > len(top.titles) else 0
    place = SheetPlace(header_row, tuple(body.columns), sheet.scan) if sheet else None
    return replace(table, place=place, copied=body.copied)


def _totals_rows(sheet: Sheet, rows: list[int], columns: list[int]) -> list[int]:
    """Last rows that an Excel table or their formulas mark as totals.

    Their figures need not add up: they may be counts, of filtered rows, or not yet worked out.
    """
    if len(rows) < 3:
        return []
    body = Area(range(rows[0], rows[-1] + 1), range(columns[0], columns[-1] + 1))
    last, formulas = rows[2:][-_MOST_TOTALS_ROWS:], Formulas(sheet.package, wary=False)
    sums = [
        (formula.row, formula.column, area.rows)
        for formula in sheet.scan.formulas
        if formula.row in last and formula.column in columns
        for name, area in formulas.reads(formula)
        if name == sheet.name and area.meets(body) and area.rows.stop <= formula.row
        if 2 * len(overlap(area.rows, body.rows)) > len(body.rows)
    ]
    # A running total also reads most rows above it, but its own earlier results stand in those.
    running = {at for _, at, read in sums if any(own == at and row in read for row, own, _ in sums)}
    marked = {row for row, at, _ in sums if at not in running}
    tables = (table for table in sheet.tables().values() if table.get("totalsRowCount") == "1")
    marked |= {Area.of(table.get("ref")).rows[-1] for table in tables}
    return sorted(takewhile(marked.__contains__, reversed(last)))


def _with_formula_findings(table: Table, options: ReadOptions, sheet: Sheet) -> Table:
    """A column that is computed from the target gives the labels away, and is wrong where they are blank."""
    assert table.place is not None
    names, rows = dict(zip(table.place.columns, table.names, strict=True)), set(table.rows.tolist())
    inside = [each for each in sheet.scan.formulas if each.row in rows and each.column in names]
    if not inside:
        return table
    formulas, notices, aside = Formulas(sheet.package, wary=False), [], set()
    for target in filter(None, map(table.find, options.may_lack)):
        source = table.place.columns[table.names.index(target)]
        if unknown := [each.row for each in inside if each.column == source and not each.has_result]:
            raise InputError(
                f"the formula in column {target!r}, row {unknown[0]} has no stored result, so its label is "
                "unknown. Open the workbook in a spreadsheet program and save it."
            )
        counts: Counter[int] = Counter()
        for formula in formulas.depending_on(sheet.name, {source: table.rows.tolist()}):
            own = formulas.cells(formula)
            if formula.sheet == sheet.name:
                counts.update(dict.fromkeys(own.columns, len(rows.intersection(own.rows))))
        # One odd formula does not make a column.
        if computed := [names[at] for at in names if at != source and counts[at] > 0.05 * len(rows)]:
            text = f"Formulas compute {quoted(computed)} from {target!r}, so that is no feature"
            notices.append(Notice("formula-on-target", f"{text}; `keep=` overrules."))
            aside.update(computed)
    lacking = {each.column for each in inside if not each.has_result}
    if blank := [name for at, name in names.items() if at in lacking and name not in aside]:
        text = (
            f"Formulas in {quoted(blank)} have no stored result, so they read as blanks. To use their "
            "values, open the workbook in a spreadsheet program and save it."
        )
        notices.append(Notice("formulas-without-results", text))
    return replace(table, set_aside=table.set_aside | aside, notices=(*table.notices, *notices))


def _restore_early_dates(grid: Grid, sheet: Sheet) -> None:
    """calamine makes a time of day of the negative numbers by which LibreOffice means dates before 1900."""
    rows = {at + 1: row for at, row in enumerate(grid) if dt.time in set(map(type, row))}
    from_1904 = any(each.get("date1904") in ("1", "true") for each in sheet.package.workbook)
    epoch = dt.datetime(1904, 1, 1) if from_1904 else dt.datetime(1899, 12, 30)
    for number, row in sheet.rows() if rows else ():
        values = rows.get(number, [])
        for column, cell in cells_of(row).items() if values else ():
            stored = cell.findtext("{*}v") if column < len(values) and type(values[column]) is dt.time else ""
            if stored and stored.startswith("-") and float(stored) > (dt.datetime.min - epoch).days:
                moment = epoch + dt.timedelta(seconds=round(86_400 * float(stored)))
                values[column] = moment if moment.time() != dt.time() else moment.date()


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


def _currencies(sheet: Sheet) -> Mapping[Position, str]:
    """Of the cells whose format shows one. Nothing if the workbook knows only one."""
    package, shown = sheet.package, {}
    for styles in map(package.tree, package.related(package.main, "styles")):
        marks = dict.fromkeys(["5", "6", "7", "8"], "$")  # built in
        for each in styles.iterfind("{*}numFmts/{*}numFmt"):
            marks[each.get("numFmtId")] = _currency(each.get("formatCode", ""))
        used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        shown = {str(at): mark for at, each in used if (mark := marks.get(each.get("numFmtId")))}
    return {
        (number - 1, column): shown[cell.get("s")]
        for number, row in (sheet.rows() if len(set(shown.values())) > 1 else ())
        if number in sheet.scan.ends
        for column, cell in cells_of(row).items()
        if cell.get("s") in shown
    }


def _currency(code: str) -> str:
    """As in `"$"#,##0` and `#,##0 [$€-407]`, whose $ only opens the bracket."""
    shown = re.findall(r'\[\$([^]-]*)[^]]*\]|\[[^]]*\]|"([^"]*)"|[_*].|([^\w\s])', code.partition(";")[0])
    return currency_of(" ".join(map("".join, shown)))


def _with_currencies(cells: np.ndarray, marks: list[str], decimal: str) -> pa.Array:
    """Amounts as they are shown, since the bare numbers would pass for those of one currency."""
    shown = (
        mark * (type(cell) in (int, float)) + cell_text(cell, decimal)
        for cell, mark in zip(cells, marks, strict=True)
    )
    return pa.array(shown, pa.string())


def _texts(cells: np.ndarray, decimal: str) -> pa.Array:
    if (typed := _typed(cells)) is not None and typed.type in (pa.string(), pa.int64(), pa.float64()):
        return as_text(typed, decimal)
    return pa.array([cell_text(cell, decimal) for cell in cells], pa.string())


def _typed(cells: np.ndarray) -> pa.Array | None:
    """A column whose cells are all of one kind, as that kind; None if it mixes kinds."""
    values = np.where(blank := cells == "", np.array(None), cells)
    kinds = set(map(type, values.tolist())) - {type(None)}
    if kinds <= {str}:
        return pa.array(values, pa.string())
    if kinds <= {int, float}:
        numbers = np.where(blank, 0, cells).astype(float)
        whole = (np.abs(numbers) < 1e15).all() and (numbers == numbers.round()).all()
        return pa.array(numbers.astype(np.int64) if whole else numbers, mask=blank)
    if kinds == {dt.date, dt.datetime}:  # Midnight arrives as a plain date.
        return pa.array([dt.datetime.combine(v, dt.time()) if type(v) is dt.date else v for v in values])
    return pa.array(values) if len(kinds) == 1 else None
