"""Making room on a sheet for more columns: tables, filters, widths, print areas and charts."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import count
from typing import Any

from lxml import etree
from xlsxedit.oxml.parser import parse_xml, serialize_xml
from xlsxedit.worksheet_order import insert_worksheet_child

from fewlabel._io.workbook.sheet_cells import MAIN, Element, area, escaped, overlap, reference
from fewlabel._messages import Notice

_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/spreadsheetDrawing}"
_WIDENED_NAMES = ("_xlnm._FilterDatabase", "_xlnm.Print_Area")


class Widening:
    """The `added` columns, beside the `rows` (with the header) and the `columns` of a table."""

    def __init__(self, part: Any, rows: range, columns: range, added: range) -> None:
        self._part, self._sheet = part, part.element
        self._rows, self._columns, self._added = rows, columns, added

    def extend_tables(self, names: Sequence[str]) -> Iterator[Notice]:
        for part in related(self._part, "table"):
            table = parse_xml(part.blob)
            rows, columns = area(table.get("ref"))
            if not (overlap(rows, self._rows) and overlap(columns, self._columns)):
                continue
            own = table.find(f"{MAIN}tableColumns")
            taken = [*(column.get("name", "").casefold() for column in own), *map(str.casefold, names)]
            has_header = table.get("headerRowCount") != "0" and rows.start == self._rows.start
            # A query's table has a field for each column, which a refresh would miss.
            is_plain = table.get("tableType", "worksheet") == "worksheet" and len(set(taken)) == len(taken)
            if columns.stop != self._added.start or not (has_header and is_plain):
                yield Notice(
                    "table-not-extended",
                    f"The added columns stand beside the table {table.get('displayName')!r}, not in it, so "
                    "sorting it would leave them behind. Resize the table to take them in.",
                )
                continue
            ids = count(max(int(column.get("id")) for column in own) + 1)
            for name in names:
                typed = escaped(name).replace("\n", "_x000a_")
                etree.SubElement(own, f"{MAIN}tableColumn", id=str(next(ids)), name=typed)
            own.set("count", str(len(own)))
            for element in table.iter(f"{MAIN}table", f"{MAIN}autoFilter", f"{MAIN}sortState"):
                element.set("ref", self._widened(element.get("ref")))
            rewrite(part, table)

    def extend_ranges(self, workbook: Element, sheet_index: int) -> None:
        for element in self._sheet.iter(f"{MAIN}autoFilter", f"{MAIN}sortState"):
            if element.get("ref"):
                element.set("ref", self._widened(element.get("ref")))
        for name in workbook.iter(f"{MAIN}definedName"):
            sheet, _, cells = (name.text or "").rpartition("!")
            is_ours = name.get("name") in _WIDENED_NAMES and name.get("localSheetId") == str(sheet_index)
            if is_ours and cells.startswith("$") and ",'" not in sheet and "!" not in sheet:
                name.text = f"{sheet}!{self._widened(cells, '$')}"
        if (dimension := self._sheet.find(f"{MAIN}dimension")) is not None:
            rows, columns = area(dimension.get("ref"))
            rows = range(min(rows.start, self._rows.start), max(rows.stop, self._rows.stop))
            dimension.set("ref", reference(rows, range(columns.start, max(columns.stop, self._added.stop))))

    def set_widths(self, widths: Sequence[int]) -> None:
        if (all_columns := self._sheet.find(f"{MAIN}cols")) is None:
            insert_worksheet_child(self._sheet, all_columns := etree.Element(f"{MAIN}cols"))
        first, last = self._added.start + 1, self._added.stop  # These count from 1.
        kept = []
        for span in all_columns.iterfind(f"{MAIN}col"):
            low, high = int(span.get("min")), int(span.get("max"))
            for start, stop in ((low, min(high, first - 1)), (max(low, last + 1), high)):
                if start <= stop:
                    kept.append(part := deepcopy(span))
                    part.attrib.update({"min": str(start), "max": str(stop)})
        for at, width in enumerate(widths, first):
            kept.append(
                etree.Element(f"{MAIN}col", min=str(at), max=str(at), width=str(width), customWidth="1")
            )
        all_columns[:] = sorted(kept, key=lambda span: int(span.get("min")))

    def move_drawings(self) -> None:
        """Charts and pictures to the right of the table would hide the added columns."""
        for part in related(self._part, "drawing"):
            drawing = parse_xml(part.blob)
            beside = [
                start
                for start in drawing.iter(f"{_DRAWING}from")
                if int(start.findtext(f"{_DRAWING}col")) >= self._added.start
            ]
            if any(
                int(start.findtext(f"{_DRAWING}col")) < self._added.stop
                and int(start.findtext(f"{_DRAWING}row")) + 1 < self._rows.stop
                for start in beside
            ):
                for start in beside:
                    for column in start.getparent().iterfind(f"*/{_DRAWING}col"):
                        column.text = str(int(column.text) + len(self._added))
                rewrite(part, drawing)

    def _widened(self, cells: str, fixed: str = "") -> str:
        rows, columns = area(cells)
        ends_at_table = self._columns.stop <= columns.stop < self._added.stop
        if not (overlap(rows, self._rows) and overlap(columns, self._columns) and ends_at_table):
            return cells
        return reference(rows, range(columns.start, self._added.stop), fixed)


def related(part: Any, kind: str) -> list[Any]:
    return [
        link.target_part for link in part.rels if link.reltype.endswith(f"/{kind}") and not link.is_external
    ]


def rewrite(part: Any, content: Element) -> None:
    """xlsxedit holds tables and drawings as bytes, and offers no way to set those."""
    part._blob = serialize_xml(content)
