"""Which of a workbook's sheets holds the table."""

from collections.abc import Sequence
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fewlabel._columns.cells import quoted
from fewlabel._errors import InputError
from fewlabel._io.conversion import cell_text
from fewlabel._io.grid.header import SAMPLE_ROWS, filled, find_header, holds_expected
from fewlabel._io.table import ReadOptions, find_name
from fewlabel._messages import Notice

_MOST_SUMMARY_ROWS = 50


def choose_sheet(book: CalamineWorkbook, options: ReadOptions) -> tuple[str, list[Notice]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is not None:
        return _named_sheet(options.sheet, [sheet.name for sheet in sheets]), []
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not visible:
        raise InputError("it has no visible sheet. Name one with `sheet=`.")
    if len(visible) == 1:
        return visible[0], []
    name, rivals = _likeliest_sheet(book, visible, options)
    also = f" The same column is in {quoted(rivals)}." * bool(rivals)
    text = f"Read sheet {name!r}, one of {len(visible)}.{also} `sheet=` picks another."
    return name, [Notice("sheet-chosen", text)]


def text_rows(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows]


def _named_sheet(wanted: str, names: list[str]) -> str:
    if name := find_name(wanted, names):
        return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"it has no sheet {wanted!r}. Its sheets are {', '.join(map(repr, names))}.")


def _likeliest_sheet(book: CalamineWorkbook, names: list[str], options: ReadOptions) -> tuple[str, list[str]]:
    """The first sheet with an expected column, and the others that have one. Without any, the largest.

    A cover often comes first, and so does a summary or a list of the classes, which is short.
    """
    sizes, heights = {}, {}
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        sample = text_rows(sheet.to_python(nrows=SAMPLE_ROWS))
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
