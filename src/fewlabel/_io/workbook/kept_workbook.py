"""Writing a filled table into a copy of the workbook that it came from."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any, BinaryIO, cast

from lxml import etree
from xlsxedit import Cell, Workbook
from xlsxedit.opc.package import OpcPackage
from xlsxedit.oxml.parser import parse_xml

from fewlabel._columns.cells import counted, quoted
from fewlabel._errors import InputError
from fewlabel._io.conversion import cell_text
from fewlabel._io.table import SheetPlace, Table
from fewlabel._io.workbook.drop_downs import add_drop_down
from fewlabel._io.workbook.sheet_cells import MAIN, CellStyles, SheetCells, area, overlap
from fewlabel._io.workbook.sheet_widening import Widening, related
from fewlabel._io.workbook.sheet_writer import check_fits_sheet, check_sheet_size
from fewlabel._messages import Notice

_FORMULA = re.compile(rb"<(\w+:)?f[ >]")
_WIDEST = 80


@dataclass(frozen=True, eq=False)
class KeptWorkbook:
    content: bytes  # the file
    table: Table  # as it was read from there
    place: SheetPlace

    def check(self) -> None:
        """Raise now what `write` would raise only after the long work."""
        try:
            package = OpcPackage.open(BytesIO(self.content), large=True)
            workbook: Any = package.main_document_part()
            CellStyles(workbook.styles_part.element)
            has_sheet = self.table.sheet in dict(workbook.worksheet_parts())
        except (KeyError, AttributeError, TypeError, ValueError, etree.LxmlError):
            has_sheet = False
        if not has_sheet:
            raise InputError("it is saved in an unusual way, such as Strict Open XML. Save it as a usual one")

    def write(self, filled: Table, file: BinaryIO) -> list[Notice]:
        check_fits_sheet(filled)
        edit = _Edit(self, filled)
        notices = list(edit.run())
        # In memory first: a ZipFile that fails halfway would try to finish once it is collected.
        edit.book.save(saved := BytesIO(), include_orphans=True)
        file.write(saved.getbuffer())
        return notices


class _Edit:
    def __init__(self, kept: KeptWorkbook, filled: Table) -> None:
        self.before, self.after, self.place = kept.table, filled, kept.place
        self.package = OpcPackage.open(BytesIO(kept.content), large=True)
        self.book, self.name = Workbook(self.package), kept.table.sheet or ""
        self.workbook = cast(Any, self.package.main_document_part())
        self.part = dict(self.workbook.worksheet_parts())[self.name]
        self.sheet, self.cells = self.part.element, SheetCells(self.part.element)
        self.styles = CellStyles(self.workbook.styles_part.element)
        self.workbook.styles_part.mark_dirty()
        self.rows: list[int] = kept.table.rows.tolist()
        self.span = range(self.place.header_row, self.rows[-1] + 1)
        self.columns = dict(zip(kept.table.names, self.place.columns, strict=True))
        self.last = max(self.place.columns)
        self.added = [name for name in filled.names if name not in self.columns]

    def run(self) -> Iterator[Notice]:
        first = self._first_free_column()
        added = range(first, first + len(self.added))
        check_sheet_size(0, added.stop)
        self.columns |= zip(self.added, added, strict=True)
        self._style_added_columns()
        changes = {name: self._changes(name) for name in self.columns}
        yield from self._drop_formulas(changes)
        yield from self._unmerge(changes)
        for name, cells in changes.items():
            for row, value in cells.items():
                self.cells.put(row, self.columns[name], value)
        for name, marks in self.after.fill_marks.items():
            self._tint(name, marks.predicted.tolist())
            if marks.classes:
                body = range(self.rows[0], self.rows[-1] + 1)
                add_drop_down(self.book, self.workbook, self.sheet, body, self.columns[name], marks.classes)
        if added:
            widening = Widening(self.part, self.span, range(min(self.place.columns), self.last + 1), added)
            yield from widening.extend_tables(self.added)
            widening.extend_ranges(self.workbook.element, self.book.sheetnames.index(self.name))
            widening.set_widths([_width(name, list(changes[name].values())) for name in self.added])
            widening.move_drawings()
        yield from self._what_goes_stale()

    def _first_free_column(self) -> int:
        tables = [parse_xml(part.blob).get("ref") for part in related(self.part, "table")]
        merged = [each.get("ref") for each in self.sheet.iter(f"{MAIN}mergeCell")]
        ends = [columns[-1] for rows, columns in map(area, [*tables, *merged]) if overlap(rows, self.span)]
        return max(self.last, *ends, *self.cells.used_columns(self.span)) + 1

    def _changes(self, name: str) -> dict[int, Any]:
        """By row. A column that is no longer added is emptied, since removing it would shift the others."""
        before, after = self.before, self.after
        if name in before.names and name in after.names and before.cells[name].equals(after.cells[name]):
            return {}
        old, new = (_values(table, name) for table in (before, after))
        changes = {row: now for row, was, now in zip(self.rows, old, new, strict=True) if now != was}
        return {self.place.header_row: name} | changes if name in self.added else changes

    def _drop_formulas(self, changes: dict[str, dict[int, Any]]) -> Iterator[Notice]:
        formulas = list(self.sheet.find(f"{MAIN}sheetData").iter(f"{MAIN}f"))
        cells = [formula.getparent() for formula in formulas]
        changed = {self.columns[name]: (name, rows) for name, rows in changes.items() if rows}
        names = set()
        for formula, cell in zip(formulas, cells, strict=True):
            rows, columns = area((formula.get("t") == "array" and formula.get("ref")) or cell.get("r"))
            for name, own in (changed[column] for column in changed if column in columns):
                if any(row in own for row in rows):
                    names.add(name)
                    Cell(cell, self.book[self.name]).formula = None
        if lost := sum(cell.find(f"{MAIN}f") is None for cell in cells):
            text = f"{counted(lost, 'formula')} in column {quoted(sorted(names))} gave way to values."
            yield Notice("formulas-replaced", text)

    def _unmerge(self, changes: dict[str, dict[int, Any]]) -> Iterator[Notice]:
        """Merged cells show one value, and each of their rows gets its own."""
        changed, undone = {self.columns[name]: rows for name, rows in changes.items() if rows}, []
        for merged in list(self.sheet.iter(f"{MAIN}mergeCell")):
            rows, columns = area(merged.get("ref"))
            if any(row in changed[column] for column in changed if column in columns for row in rows):
                undone.append(merged.get("ref"))
                (others := merged.getparent()).remove(merged)
                others.set("count", str(len(others)))
                if not len(others):
                    self.sheet.remove(others)
        if undone:
            yield Notice("cells-unmerged", f"The merged cells {quoted(undone)} were split, to be filled.")

    def _style_added_columns(self) -> None:
        """Like the table's last column, row by row, so that borders and bands carry on."""
        like = {
            name: self._usual(target) for target, own in self.after.fill_marks.items() for name in own.alike
        }
        usual = self._usual(self.before.names[-1])
        plain = self.styles.fill(usual)
        for row in self.span:
            base = self.cells.style(row, self.last) or usual * (row != self.place.header_row)
            fill = (
                plain if self.styles.fill(base) == self.styles.tint and row != self.place.header_row else None
            )
            for name in self.added:
                shown_as = None if row == self.place.header_row else like.get(name, 0)
                if base or shown_as:
                    style = self.styles.derived(base, fill=fill, shown_as=shown_as)
                    self.cells.cell(row, self.columns[name]).set("s", str(style))

    def _tint(self, name: str, predicted: Sequence[bool]) -> None:
        column, usual, styles = self.columns[name], self._usual(name), self.styles
        # An earlier run's tint goes where the cell is now a label. The user's own colours stay.
        filled_before = self.after.fill_marks[name].source in self.before.names
        for row, is_predicted in zip(self.rows, predicted, strict=True):
            own = self.cells.style(row, column) or usual
            if is_predicted:
                shown_as = (
                    usual if styles.has_number_format(usual) and not styles.has_number_format(own) else None
                )
                style = styles.derived(own, fill=styles.tint, shown_as=shown_as)
            elif filled_before and styles.fill(own) == styles.tint:
                style = styles.derived(own, fill=styles.fill(usual))
            else:
                continue
            self.cells.cell(row, column).set("s", str(style))

    def _usual(self, name: str) -> int:
        """The commonest style of the cells that a column came with."""
        given = (
            row for row, value in zip(self.rows, _values(self.before, name), strict=True) if value is not None
        )
        found = Counter(self.cells.style(row, self.columns[name]) or 0 for row in given)
        return next((s for s, _ in found.most_common() if self.styles.fill(s) != self.styles.tint), 0)

    def _what_goes_stale(self) -> Iterator[Notice]:
        sheets = (part for _, part in self.workbook.worksheet_parts() if part is not self.part)
        if self.sheet.find(f".//{MAIN}c/{MAIN}f") is not None or any(_FORMULA.search(p.blob) for p in sheets):
            self.book.set_full_calc_on_load()  # By default, LibreOffice does not heed it.
            yield Notice(
                "formulas-to-recalculate",
                "Formulas show their results from before the fill until they are recalculated: Excel does "
                "that on opening, and LibreOffice on Ctrl+Shift+F9.",
            )
        kinds = " ".join(part.content_type for part in self.package.iter_parts())
        if "pivotCacheDefinition" in kinds:
            yield Notice("pivot-tables", "Pivot tables show the filled cells once you refresh them.")
        if "digital-signature" in kinds:
            yield Notice(
                "signature-void", "The workbook's digital signature does not hold for the filled copy."
            )


def _values(table: Table, name: str) -> list[Any]:
    if name not in table.names:
        return [None] * len(table)
    own = table.mixed[name].tolist() if name in table.mixed else table.cells[name].to_pylist()
    return [None if value == "" else value for value in own]


def _width(name: str, values: Sequence[Any]) -> int:
    return min(max(len(name) + 2, *(len(cell_text(value)) for value in ["", *values[:200]])) + 3, _WIDEST)
