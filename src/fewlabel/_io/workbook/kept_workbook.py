"""Writing a filled table into a copy of the workbook that it came from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
import pyarrow.compute as pc
from lxml import etree

from fewlabel._columns.cells import counted, quoted
from fewlabel._io import limits
from fewlabel._io.conversion import cell_text
from fewlabel._io.table import SheetPlace, Table
from fewlabel._io.workbook.formulas import Formulas, text_of
from fewlabel._io.workbook.package import (
    Area,
    Element,
    Package,
    Sheet,
    cells_of,
    child,
    column_letters,
    opened,
    overlap,
    put,
)
from fewlabel._io.workbook.sheet_layout import Layout, section
from fewlabel._io.workbook.sheet_writer import check_fits_sheet
from fewlabel._messages import InputError, Notice

_TINT = "FFFFF2CC"
_WIDEST = 80
_STYLES_SAMPLED = 50  # of a column's first cells, since reaching its last would take a pass over the sheet
_PLAIN = (
    '<fonts><font/></fonts><fills><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills><borders><border/></borders>'
    '<cellXfs><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellXfs>'
)


@dataclass(frozen=True, eq=False)
class KeptWorkbook:
    content: bytes  # the file
    table: Table  # as it was read from there
    place: SheetPlace

    def is_only_values(self) -> bool:
        """Whether it is one sheet without formulas, of which a new workbook would lose none."""
        with opened(BytesIO(self.content)) as package:
            return len(package.workbook.find("{*}sheets")) == 1 and not self.place.scan.formulas

    def write(self, filled: Table, file: BinaryIO) -> list[Notice]:
        check_fits_sheet(filled)
        try:
            with opened(BytesIO(self.content)) as package:
                edit = _Edit(package, self, filled)
                notices = list(edit.plan())
                # In memory first: a ZipFile that fails halfway would try to finish once it is collected.
                package.save(saved := BytesIO(), edit.sheets())
        except InputError as error:
            raise InputError(f"Cannot write a copy of your workbook: {error}") from None
        file.write(saved.getbuffer())
        return notices


def without_stale_results(before: Table, after: Table) -> Table:
    """In the columns that formulas compute from a target, a result that the changes outdate is emptied."""
    computed = before.set_aside.difference(after.fill_marks).intersection(after.names)
    if not (computed and before.place and before.sheet and before.path and before.path.is_file()):
        return after
    columns = dict(zip(before.names, before.place.columns, strict=False))
    changed = {at: list(_differences(before, after, name)) for name, at in columns.items()}
    with opened(before.path) as package:
        package.sheets[before.sheet].scan = before.place.scan
        formulas = Formulas(package, wary=True)
        stale = [
            formulas.cells(each)
            for each in formulas.depending_on(before.sheet, changed)
            if each.sheet == before.sheet
        ]
    for name in computed:
        rows = [row for area in stale if columns[name] in area.columns for row in area.rows]
        mask, mixed = np.isin(before.rows, rows), after.mixed
        after = after.with_column(name, pc.if_else(mask, None, after.cells[name]))
        if name in mixed:
            after = replace(after, mixed={**mixed, name: np.where(mask, "", mixed[name])})
    return after


class _Edit:
    """`plan` settles what changes, and edits all but the rows. `sheets` then streams those."""

    def __init__(self, package: Package, kept: KeptWorkbook, filled: Table) -> None:
        self.package, self.before, self.after = package, kept.table, filled
        self.sheet, self.styles = package.sheets[kept.table.sheet or ""], _Styles(package)
        self.sheet.scan = kept.place.scan
        self.header, self.rows = kept.place.header_row, kept.table.rows.tolist()
        own = kept.place.columns
        self.area = Area(range(self.header, self.rows[-1] + 1), range(own[0], own[-1] + 1))
        self.new_names = [name for name in filled.names if name not in kept.table.names]
        first = self._first_free_column()
        self.added = range(first, first + len(self.new_names))
        if self.added.stop > limits.MAX_COLUMNS:
            raise InputError(
                f"its cells reach column {column_letters(first - 1)}, which leaves no room for the added "
                "columns. Delete any stray cell there, or write CSV with `output=`."
            )
        self.columns = dict(zip([*kept.table.names, *self.new_names], [*own, *self.added], strict=True))
        self.changes = {at: cells for name, at in self.columns.items() if (cells := self._changes(name))}
        self.usual = self._usual_styles([*filled.fill_marks, kept.table.names[-1]])
        marks = filled.fill_marks.items()
        self.predicted = {name: set(kept.table.rows[each.predicted].tolist()) for name, each in marks}
        self.alike = {
            self.columns.get(name): self.usual[target] for target, each in marks for name in each.alike
        }
        self.stale: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))  # by sheet, row
        self.rewritten: dict[int, dict[int, str | None]] = defaultdict(dict)  # formulas, by row and column

    def plan(self) -> Iterator[Notice]:
        layout = Layout(self.sheet, self.area, self.added)
        yield from self._unmerge()
        for name, marks in self.after.fill_marks.items():
            if marks.classes:
                layout.offer(marks.classes, range(self.rows[0], self.rows[-1] + 1), self.columns[name])
        if self.added:
            widths = [_width(list(self.changes[column].values())) for column in self.added]
            yield from layout.widen(self.new_names, widths)
        yield from self._settle_formulas()
        for part in self.package.related(self.package.main, "pivotCacheDefinition"):
            if self.package.tree(part).find("{*}cacheSource/{*}worksheetSource") is not None:
                self.package.edit(part).set("refreshOnLoad", "1")
        if self.package.related("", "origin"):
            yield Notice(
                "signature-void", "The workbook's digital signature does not hold for the filled copy."
            )

    def sheets(self) -> dict[str, Iterator[bytes]]:
        edited = (self.package.sheets[name] for name in {self.sheet.name, *self.stale})
        return {sheet.part: sheet.written(self._rows(sheet)) for sheet in edited}

    def _first_free_column(self) -> int:
        scan, rows = self.sheet.scan, self.area.rows
        blocks = [*self.sheet.tables().values(), *self.sheet.outline.iter("{*}mergeCell")]
        areas = [self.area, *(Area.of(each.get("ref")) for each in blocks)]
        ends = [area.columns[-1] for area in areas if overlap(area.rows, rows)]
        return max(*ends, *(end for row, end in scan.ends.items() if row in rows)) + 1

    def _changes(self, name: str) -> dict[int, Any]:
        """By row. A column that is no longer added is emptied, since removing it would shift the others."""
        if name in self.before.set_aside and name not in self.after.fill_marks:
            return {}  # Its formulas stay, whatever became of their results.
        changes = _differences(self.before, self.after, name)
        return {self.header: name} | changes if name in self.new_names else changes

    def _changes_any(self, area: Area) -> bool:
        columns = (rows for column, rows in self.changes.items() if column in area.columns)
        return any(row in rows for rows in columns for row in overlap(area.rows, self.area.rows))

    def _unmerge(self) -> Iterator[Notice]:
        """Merged cells show one value, and each of their rows gets its own."""
        for merges in self.sheet.outline.findall("{*}mergeCells"):
            if undone := [each for each in merges if self._changes_any(Area.of(each.get("ref")))]:
                for each in undone:
                    merges.remove(each)
                merges.set("count", str(len(merges)))
                if not len(merges):
                    merges.getparent().remove(merges)
                split = quoted([each.get("ref") for each in undone])
                yield Notice("cells-unmerged", f"The merged cells {split} were split, to be filled.")

    def _settle_formulas(self) -> Iterator[Notice]:
        formulas, own = Formulas(self.package, wary=True), self.sheet.scan.formulas
        replaced = {(each.row, each.column): each for each in own if self._changes_any(formulas.cells(each))}
        for each in own:
            if (each.row, each.column) in replaced:
                self.rewritten[each.row][each.column] = None
            elif (each.row - each.shift[0], each.column - each.shift[1]) in replaced:
                self.rewritten[each.row][each.column] = text_of(each)  # It shared the text of that one.
        if replaced:
            self.package.remove("calcChain")  # Excel builds it again, and refuses one that lists a value.
            columns = {each.column for each in replaced.values()}
            names = quoted([name for name, column in self.columns.items() if column in columns])
            text = f"{counted(len(replaced), 'formula')} in column {names} gave way to values."
            yield Notice("formulas-replaced", text)
        n_stale = 0
        for each in formulas.depending_on(
            self.sheet.name, {at: list(rows) for at, rows in self.changes.items()}
        ):
            if each.sheet != self.sheet.name or (each.row, each.column) not in replaced:
                rows, filled = formulas.cells(each)
                n_stale += 1
                for row in rows:
                    self.stale[each.sheet][row] += filled
        if n_stale:
            section(self.package.edit(self.package.main), "calcPr").set("fullCalcOnLoad", "1")
            text = (
                f"The filled cells feed {counted(n_stale, 'formula')}. A spreadsheet program works them out "
                "on opening; other readers find them empty until it has saved the file."
            )
            yield Notice("results-cleared", text)

    def _rows(self, sheet: Sheet) -> Iterator[Element]:
        stale, data = self.stale.get(sheet.name, {}), set(self.rows)
        for number, row in sheet.rows():
            is_own = sheet is self.sheet
            if number in stale or (is_own and (number in self.area.rows or number in self.rewritten)):
                cells = _Cells(row)
                for cell in (cells[column] for column in stale.get(number, ()) if column in cells):
                    etree.strip_elements(cell, "{*}v", "{*}is")
                    etree.strip_attributes(cell, "t", "vm")
                for column, text in self.rewritten.get(number, {}).items() if is_own else ():
                    formula = cells[column].find("{*}f")
                    formula.clear()
                    formula.text = text
                    if text is None:
                        cells[column].remove(formula)
                        etree.strip_attributes(cells[column], "cm")
                if is_own and number in self.area.rows:
                    self._fill(number, cells, is_data=number in data)
            yield row

    def _fill(self, row: int, cells: "_Cells", *, is_data: bool) -> None:
        styles, is_header = self.styles, row == self.header
        # Added columns look like the table's last, row by row, so that borders and bands carry on.
        usual = self.usual[self.before.names[-1]]
        base = cells.style(self.area.columns[-1]) or usual * (not is_header)
        fill = styles.fill(usual) if styles.fill(base) == styles.tint and not is_header else None
        for column in self.added:
            shown_as = None if is_header else self.alike.get(column, 0)
            if base or shown_as:
                cells[column].set("s", str(styles.derived(base, fill=fill, shown_as=shown_as)))
        for column, values in self.changes.items():
            if row in values:
                put(cells[column], values[row])
        for name, marks in self.after.fill_marks.items() if is_data else ():
            column, usual = self.columns[name], self.usual[name]
            own = cells.style(column) or usual
            if row in self.predicted[name]:
                shown_as = (
                    usual if styles.has_number_format(usual) and not styles.has_number_format(own) else None
                )
                cells[column].set("s", str(styles.derived(own, fill=styles.tint, shown_as=shown_as)))
            elif styles.fill(own) == styles.tint and marks.source in self.before.names:
                # An earlier run's tint goes where the cell is now a label. The user's own colours stay.
                cells[column].set("s", str(styles.derived(own, fill=styles.fill(usual))))

    def _usual_styles(self, names: list[str]) -> dict[str, int]:
        """The commonest style of the cells that each column came with."""
        found = {name: Counter[int]() for name in names}
        values = {name: zip(self.rows, _values(self.before, name), strict=True) for name in found}
        left = {name: {row for row, value in own if value is not None} for name, own in values.items()}
        for number, row in self.sheet.rows():
            for name in (name for name in found if number in left[name]):
                if self.styles.fill(style := _Cells(row).style(self.columns[name])) != self.styles.tint:
                    found[name][style] += 1
                left[name].remove(number)
                if found[name].total() == _STYLES_SAMPLED:
                    left[name].clear()
            if not any(left.values()):
                break
        return {name: max(counts, key=counts.__getitem__, default=0) for name, counts in found.items()}


class _Cells(dict[int, Element]):
    """Of a row, by column. Asking for one that is absent makes it."""

    def __init__(self, row: Element) -> None:
        super().__init__(cells_of(row))
        self._row = row

    def __missing__(self, column: int) -> Element:
        cell = child(self._row, "c", r=column_letters(column) + self._row.get("r"))
        self._row.attrib.pop("spans", None)  # A hint of the columns in use, which may now be wrong.
        if len(self._row) > len(self) + 1 or (self and max(self) > column):
            self._row.insert(sum(other < column for other in self), cell)
        self[column] = cell
        return cell

    def style(self, column: int) -> int:
        return int(self[column].get("s") or 0) if column in self else 0


class _Styles:
    """New styles are made of those that the workbook has, each only once."""

    def __init__(self, package: Package) -> None:
        parts = package.related(package.main, "styles")
        styles = package.edit(parts[0]) if parts else etree.Element(f"{package.namespace}styleSheet")
        if not parts:
            package.add("styles", styles)
        if styles.find("{*}cellXfs/{*}xf") is None or styles.find("{*}fills/{*}fill") is None:
            styles[:] = etree.fromstring(
                f'<styleSheet xmlns="{package.namespace[1:-1]}">{_PLAIN}</styleSheet>'
            )
        self._formats, self._fills = styles.find("{*}cellXfs"), styles.find("{*}fills")
        self._all = list(self._formats)
        self._known = {_key(style): at for at, style in reversed(list(enumerate(self._all)))}
        self._made: dict[tuple[int, int | None, int | None], int] = {}
        colours = [fill.find("{*}patternFill/{*}fgColor") for fill in self._fills]
        found = [at for at, colour in enumerate(colours) if colour is not None and colour.get("rgb") == _TINT]
        self.tint = found[0] if found else len(colours)
        if not found:
            child(child(child(self._fills, "fill"), "patternFill", patternType="solid"), "fgColor", rgb=_TINT)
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
                etree.strip_elements(style, "{*}alignment")
                if (alignment := other.find("{*}alignment")) is not None:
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


def _differences(before: Table, after: Table, name: str) -> dict[int, Any]:
    if name in before.names and name in after.names and before.cells[name].equals(after.cells[name]):
        return {}
    cells = zip(before.rows.tolist(), _values(before, name), _values(after, name), strict=True)
    return {row: now for row, was, now in cells if now != was}


def _values(table: Table, name: str) -> list[Any]:
    if name not in table.names:
        return [None] * len(table)
    own = table.mixed[name].tolist() if name in table.mixed else table.cells[name].to_pylist()
    return [None if value == "" else value for value in own]


def _width(values: Sequence[Any]) -> int:
    """The first is the column's name, which needs room for a filter's button."""
    return min(max(len(values[0]) + 2, *(len(cell_text(value)) for value in values[:200])) + 3, _WIDEST)
