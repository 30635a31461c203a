"""Offering a column's classes in a drop-down."""

import re
from collections.abc import Sequence
from typing import Any

from lxml import etree

from fewlabel._io.conversion import cell_text
from fewlabel._io.workbook.sheet_cells import MAIN, Element, SheetCells, area, escaped, overlap, reference

_OURS = "fewlabel"  # as the title of an error that is never shown, to know the drop-down again
_CLASSES_SHEET = "fewlabel classes"
_MOST_INLINE = 255  # characters, in Excel
# Excel refuses a sheet whose parts are out of order.
_BEFORE_RULES = (
    *("sheetData", "sheetCalcPr", "sheetProtection", "protectedRanges", "scenarios", "autoFilter"),
    *("sortState", "dataConsolidate", "customSheetViews", "mergeCells", "phoneticPr"),
    "conditionalFormatting",
)
# Picking an entry is like typing it, so one such as =A1 would become a formula.
_RUNS_AS_FORMULA = re.compile(r"\s*([=@]|[-+].*[(|!])", re.DOTALL)


def add_drop_down(
    book: Any, workbook: Any, sheet: Element, rows: range, column: int, classes: Sequence[Any]
) -> None:
    """Other values can still be typed. A rule of the user's own stays as it is."""
    for rule in list(sheet.iter("{*}dataValidation")):
        ranges = (rule.get("sqref") or rule.findtext("{*}sqref") or "").split()
        if any(overlap(own, rows) and column in columns for own, columns in map(area, ranges)):
            if rule.get("errorTitle") != _OURS:
                return
            rule.getparent().remove(rule)
    choices = [each for each in classes if not _RUNS_AS_FORMULA.match(cell_text(each))]
    if (rules := sheet.find(f"{MAIN}dataValidations")) is None:
        earlier = list(sheet.iterchildren(*(MAIN + tag for tag in _BEFORE_RULES)))
        earlier[-1].addnext(rules := etree.Element(f"{MAIN}dataValidations"))
    if choices:
        cells = reference(rows, range(column, column + 1))
        rule = etree.SubElement(rules, f"{MAIN}dataValidation", type="list", allowBlank="1", sqref=cells)
        rule.set("errorTitle", _OURS)
        etree.SubElement(rule, f"{MAIN}formula1").text = _inline(choices) or _listed(book, workbook, choices)
    rules.set("count", str(len(rules)))
    if not len(rules):
        sheet.remove(rules)


def _inline(choices: Sequence[Any]) -> str | None:
    texts = [cell_text(each) for each in choices]
    fits = len(",".join(texts).encode("utf-16-le")) <= 2 * _MOST_INLINE
    is_plain = not any(re.search(r'[,"\n]', text) or escaped(text) != text for text in texts)
    return f'"{",".join(texts)}"' if fits and is_plain else None


def _listed(book: Any, workbook: Any, choices: Sequence[Any]) -> str:
    """In a new column of a hidden sheet."""
    if _CLASSES_SHEET not in book.sheetnames:
        book.add_worksheet(_CLASSES_SHEET)
        workbook.sheet_elements[-1].set("state", "hidden")
    sheet = dict(workbook.worksheet_parts())[_CLASSES_SHEET].element
    etree.strip_elements(sheet, f"{MAIN}sheetViews", f"{MAIN}dimension")  # A new sheet comes selected.
    cells, rows = SheetCells(sheet), range(1, len(choices) + 1)
    column = max(cells.used_columns(range(1, 2)), default=-1) + 1
    for row, choice in zip(rows, choices, strict=True):
        cells.put(row, column, choice)
    return f"'{_CLASSES_SHEET}'!{reference(rows, range(column, column + 1), '$')}"
