"""The cells and styles of a sheet, edited in its XML.

xlsxedit's own cell access searches the sheet for each cell, which a whole column cannot afford.
"""

import math
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from lxml import etree
from xlsxedit.oxml.address import col_to_index, index_to_col

from fewlabel._io.conversion import cell_text

Element = Any
MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_TINT = "FFFFF2CC"
# What XML cannot hold is written as _xHHHH_, and so is the start of any text that looks like that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_CORNER = re.compile(r"\$?([A-Za-z]*)\$?(\d*)")


def escaped(text: str) -> str:
    return _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def area(reference: str) -> tuple[range, range]:
    """The rows, from 1, and the columns, from 0, of such as B2, B2:D9 or B:D."""
    corners = reference.split(":")
    (left, top), (right, bottom) = (_CORNER.findall(corner)[0] for corner in (corners[0], corners[-1]))
    rows = range(int(top or 1), int(bottom or 2**20) + 1)
    return rows, range(col_to_index(left or "A"), col_to_index(right or "XFD") + 1)


def reference(rows: range, columns: range, fixed: str = "") -> str:
    corners = ((columns[0], rows[0]), (columns[-1], rows[-1]))
    return ":".join(f"{fixed}{index_to_col(column)}{fixed}{row}" for column, row in corners)


def overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


class SheetCells:
    def __init__(self, sheet: Element) -> None:
        self._data = sheet.find(f"{MAIN}sheetData")
        self._rows: dict[int, Element] = {}
        self._cells: dict[int, dict[int, Element]] = {}
        number = 0
        for row in self._data.iterfind(f"{MAIN}row"):  # A row or a cell without an address follows the last.
            number, column = int(row.get("r") or number + 1), -1
            row.set("r", str(number))
            self._rows[number], cells = row, self._cells.setdefault(number, {})
            for cell in row.iterfind(f"{MAIN}c"):
                if address := cell.get("r"):
                    column = col_to_index(address.rstrip("0123456789"))
                else:
                    cell.set("r", f"{index_to_col(column := column + 1)}{number}")
                cells[column] = cell

    def find(self, row: int, column: int) -> Element | None:
        return self._cells.get(row, {}).get(column)

    def style(self, row: int, column: int) -> int | None:
        cell = self.find(row, column)
        return None if cell is None else int(cell.get("s") or 0)

    def used_columns(self, rows: range) -> Iterator[int]:
        return (column for row in rows for column, cell in self._cells.get(row, {}).items() if len(cell))

    def cell(self, row: int, column: int) -> Element:
        if (cell := self.find(row, column)) is not None:
            return cell
        if row not in self._rows:
            self._rows[row] = _in_order(self._data, self._rows, row, "row")
            self._rows[row].set("r", str(row))
        self._rows[row].attrib.pop("spans", None)  # A hint of the columns in use, which would now be wrong.
        cells = self._cells.setdefault(row, {})
        cells[column] = cell = _in_order(self._rows[row], cells, column, "c")
        cell.set("r", f"{index_to_col(column)}{row}")
        return cell

    def put(self, row: int, column: int, value: Any) -> None:
        """Text is stored as text, whatever it looks like. The cell keeps its style."""
        cell = self.cell(row, column)
        del cell[:]
        for name in ("t", "cm", "vm"):
            cell.attrib.pop(name, None)
        if value is None or value == "" or value != value:
            return
        if isinstance(value, bool):
            cell.set("t", "b")
            etree.SubElement(cell, f"{MAIN}v").text = str(int(value))
        elif isinstance(value, int | float) and math.isfinite(value):
            etree.SubElement(cell, f"{MAIN}v").text = cell_text(value)
        else:
            cell.set("t", "inlineStr")
            text = etree.SubElement(etree.SubElement(cell, f"{MAIN}is"), f"{MAIN}t")
            text.text = escaped(cell_text(value))
            text.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


class CellStyles:
    """New styles are made of those that the workbook has, each only once."""

    def __init__(self, styles: Element) -> None:
        self._formats, self._fills = styles.find(f"{MAIN}cellXfs"), styles.find(f"{MAIN}fills")
        self._all = list(self._formats)
        self._known = {_key(style): at for at, style in reversed(list(enumerate(self._all)))}
        self._made: dict[tuple[int, int | None, int | None], int] = {}
        tint = etree.Element(f"{MAIN}fill")
        pattern = etree.SubElement(tint, f"{MAIN}patternFill", patternType="solid")
        etree.SubElement(pattern, f"{MAIN}fgColor", rgb=_TINT)
        colours = [fill.find(f"{MAIN}patternFill/{MAIN}fgColor") for fill in self._fills]
        found = [at for at, colour in enumerate(colours) if colour is not None and colour.get("rgb") == _TINT]
        self.tint = found[0] if found else len(colours)
        if not found:
            self._fills.append(tint)
            self._fills.set("count", str(len(self._fills)))

    def fill(self, style: int) -> int:
        return int(self._format(style).get("fillId") or 0)

    def has_number_format(self, style: int) -> bool:
        return bool(int(self._format(style).get("numFmtId") or 0))

    def derived(self, base: int, *, fill: int | None = None, shown_as: int | None = None) -> int:
        """`base` with another fill, or with the number format and the alignment of the style `shown_as`."""
        if (key := (base, fill, shown_as)) not in self._made:
            style = deepcopy(self._format(base))
            if fill is not None:
                style.attrib.update({"fillId": str(fill), "applyFill": "1"})
            if shown_as is not None:
                other = self._format(shown_as)
                style.attrib.update({"numFmtId": other.get("numFmtId") or "0", "applyNumberFormat": "1"})
                etree.strip_elements(style, f"{MAIN}alignment")
                if (alignment := other.find(f"{MAIN}alignment")) is not None:
                    style.insert(0, deepcopy(alignment))
                    style.set("applyAlignment", "1")
            if self._known.setdefault(_key(style), len(self._all)) == len(self._all):
                self._all.append(style)
                self._formats.append(style)
                self._formats.set("count", str(len(self._all)))
            self._made[key] = self._known[_key(style)]
        return self._made[key]

    def _format(self, style: int) -> Element:
        return self._all[style if 0 <= style < len(self._all) else 0]


def _key(style: Element) -> object:
    return tuple((each.tag, *sorted(each.attrib.items())) for each in style.iter(etree.Element))


def _in_order(parent: Element, siblings: dict[int, Element], number: int, tag: str) -> Element:
    new = parent.makeelement(MAIN + tag)
    earlier = number - 1 if number - 1 in siblings else max((n for n in siblings if n < number), default=None)
    if earlier is None:
        parent.insert(0, new)
    else:
        siblings[earlier].addnext(new)
    return new
