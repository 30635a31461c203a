"""What surrounds a filled table: drop-downs, Excel tables, filters, widths, print areas and charts."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

from lxml import etree

from fewlabel._io.conversion import cell_text
from fewlabel._io.workbook.package import Area, Element, Sheet, cells_of, child, column_letters, escaped, put
from fewlabel._messages import Notice

_OURS = "fewlabel"  # as the title of an error that is never shown, to know the drop-down again
_CLASSES_SHEET = "fewlabel classes"
_MOST_INLINE = 255  # characters, in Excel
# Picking an entry is like typing it, so one such as =A1 would become a formula.
_RUNS_AS_FORMULA = re.compile(r"\s*([=@]|[-+].*[(|!])", re.DOTALL)
_WIDENED_NAMES = ("_xlnm._FilterDatabase", "_xlnm.Print_Area")
# Excel refuses a file whose elements are out of order.
_FOLLOWS = {
    "calcPr": "sheets functionGroups externalReferences definedNames",
    "cols": "sheetPr dimension sheetViews sheetFormatPr",
    "dataValidations": "sheetData sheetCalcPr sheetProtection protectedRanges scenarios autoFilter sortState "
    "dataConsolidate customSheetViews mergeCells phoneticPr conditionalFormatting",
}


def section(parent: Element, name: str) -> Element:
    """The child of that name, which is made if it is absent."""
    if (found := parent.find(f"{{*}}{name}")) is None:
        earlier = parent.iterchildren(*(f"{{*}}{each}" for each in _FOLLOWS[name].split()))
        parent.insert(max(map(parent.index, earlier), default=-1) + 1, found := child(parent, name))
    return found


class Layout:
    """Of a table in `area`, with its header, beside which come the `added` columns."""

    def __init__(self, sheet: Sheet, area: Area, added: range) -> None:
        self._sheet, self._package, self._outline = sheet, sheet.package, sheet.outline
        self._area, self._added = area, added
        self._classes_part = next(
            (each.part for each in sheet.package.sheets.values() if each.name == _CLASSES_SHEET), None
        )

    def offer(self, classes: Sequence[Any], rows: range, column: int) -> None:
        """In a drop-down. Other values can still be typed, and a rule of the user's own stays as it is."""
        cells = Area(rows, range(column, column + 1))
        for rule in list(self._outline.iter("{*}dataValidation")):
            ranges = (rule.get("sqref") or rule.findtext("{*}sqref") or "").split()
            if any(Area.of(each).meets(cells) for each in ranges):
                if rule.get("errorTitle") != _OURS:
                    return
                rule.getparent().remove(rule)
        rules = section(self._outline, "dataValidations")
        if choices := [each for each in classes if not _RUNS_AS_FORMULA.match(cell_text(each))]:
            rule = child(rules, "dataValidation", type="list", allowBlank="1", errorTitle=_OURS)
            rule.set("sqref", cells.reference())
            child(rule, "formula1").text = _inline(choices) or self._listed(choices)
        rules.set("count", str(len(rules)))
        if not len(rules):
            self._outline.remove(rules)

    def widen(self, names: Sequence[str], widths: Sequence[int]) -> Iterator[Notice]:
        yield from self._extend_tables(names)
        self._extend_ranges()
        self._set_widths(widths)
        self._move_drawings()

    def _listed(self, choices: Sequence[Any]) -> str:
        """In a new column of a hidden sheet."""
        package = self._package
        if self._classes_part is None:
            sheet = etree.Element(self._outline.tag, nsmap={None: package.namespace[1:-1]})
            child(sheet, "sheetData")
            self._classes_part, link = package.add("worksheet", sheet)
            sheets = package.edit(package.main).find("{*}sheets")
            number = str(max(int(each.get("sheetId") or 0) for each in sheets) + 1)
            child(sheets, "sheet", name=_CLASSES_SHEET, sheetId=number, state="hidden", **link)
        sheet = package.edit(self._classes_part)
        etree.strip_elements(sheet, "{*}dimension")
        data = sheet.find("{*}sheetData")
        column = max((at for row in data for at in cells_of(row)), default=-1) + 1
        rows = list(data) + [child(data, "row", r=str(at + 1)) for at in range(len(data), len(choices))]
        for row, choice in zip(rows, choices, strict=False):
            row.attrib.pop("spans", None)
            put(child(row, "c", r=column_letters(column) + row.get("r")), choice)
        cells = Area(range(1, len(choices) + 1), range(column, column + 1))
        return f"'{_CLASSES_SHEET}'!{cells.reference('$')}"

    def _extend_tables(self, names: Sequence[str]) -> Iterator[Notice]:
        for part, table in self._sheet.tables().items():
            rows, columns = area = Area.of(table.get("ref"))
            if not area.meets(self._area):
                continue
            own = table.find("{*}tableColumns")
            taken = [*(column.get("name", "").casefold() for column in own), *map(str.casefold, names)]
            has_header = table.get("headerRowCount") != "0" and rows.start == self._area.rows.start
            # A query's table has a field for each column, which a refresh would miss.
            is_plain = table.get("tableType", "worksheet") == "worksheet" and len(set(taken)) == len(taken)
            if columns.stop != self._added.start or not (has_header and is_plain):
                yield Notice(
                    "table-not-extended",
                    f"The added columns stand beside the table {table.get('displayName')!r}, not in it, so "
                    "sorting it would leave them behind. Resize the table to take them in.",
                )
                continue
            for number, name in enumerate(names, max(int(column.get("id")) for column in own) + 1):
                child(own, "tableColumn", id=str(number), name=escaped(name).replace("\n", "_x000a_"))
            own.set("count", str(len(own)))
            for element in self._package.edit(part).iter("{*}table", "{*}autoFilter", "{*}sortState"):
                if element.get("ref"):
                    element.set("ref", self._widened(element.get("ref")))

    def _extend_ranges(self) -> None:
        for element in self._outline.iter("{*}autoFilter", "{*}sortState"):
            if element.get("ref"):
                element.set("ref", self._widened(element.get("ref")))
        workbook = self._package.edit(self._package.main)
        index = [each.get("name") for each in workbook.find("{*}sheets")].index(self._sheet.name)
        for name in workbook.iter("{*}definedName"):
            sheet, _, cells = (name.text or "").rpartition("!")
            is_ours = name.get("name") in _WIDENED_NAMES and name.get("localSheetId") == str(index)
            if is_ours and cells.startswith("$") and "!" not in sheet:
                name.text = f"{sheet}!{self._widened(cells, '$')}"
        for dimension in self._outline.findall("{*}dimension"):
            rows, columns = self._sheet.scan.extent
            dimension.set("ref", Area(rows, range(max(columns.stop, self._added.stop))).reference())

    def _set_widths(self, widths: Sequence[int]) -> None:
        spans, kept = section(self._outline, "cols"), []
        first, last = self._added.start + 1, self._added.stop  # These count from 1.
        for span in spans.iterfind("{*}col"):
            low, high = int(span.get("min")), int(span.get("max"))
            for start, stop in ((low, min(high, first - 1)), (max(low, last + 1), high)):
                if start <= stop:
                    kept.append(part := deepcopy(span))
                    part.attrib.update({"min": str(start), "max": str(stop)})
        for at, width in enumerate(widths, first):
            kept.append(child(spans, "col", min=str(at), max=str(at), width=str(width), customWidth="1"))
        spans[:] = sorted(kept, key=lambda span: int(span.get("min")))

    def _move_drawings(self) -> None:
        """Charts and pictures to the right of the table would hide the added columns."""
        for part in self._package.related(self._sheet.part, "drawing"):
            starts = self._package.tree(part).iterfind(".//{*}from[{*}col]")
            beside = [start for start in starts if int(start.findtext("{*}col")) >= self._added.start]
            if any(
                int(start.findtext("{*}col")) < self._added.stop
                and int(start.findtext("{*}row")) + 1 < self._area.rows.stop
                for start in beside
            ):
                self._package.edit(part)
                for column in (each for start in beside for each in start.getparent().iterfind("*/{*}col")):
                    column.text = str(int(column.text) + len(self._added))

    def _widened(self, cells: str, fixed: str = "") -> str:
        rows, columns = area = Area.of(cells)
        if not (area.meets(self._area) and self._area.columns.stop <= columns.stop < self._added.stop):
            return cells
        return Area(rows, range(columns.start, self._added.stop)).reference(fixed)


def _inline(choices: Sequence[Any]) -> str | None:
    texts = [cell_text(each) for each in choices]
    fits = len(",".join(texts).encode("utf-16-le")) <= 2 * _MOST_INLINE
    is_plain = not any(re.search(r'[,"\n]', text) or escaped(text) != text for text in texts)
    return f'"{",".join(texts)}"' if fits and is_plain else None
