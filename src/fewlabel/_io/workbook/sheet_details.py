"""What a sheet's values do not show: formulas, dates before 1900, and the currencies in number formats."""

import datetime as dt
import html
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from zipfile import ZipFile

from fewlabel._columns.parse.currencies import currency_of

Position = tuple[int, int]  # row and column, counting from 0

_CELL = rb"<(?:\w+:)?c\s(?=[^<>]*?\br=\"([A-Z]{1,3})(\d{1,7})\")([^<>]*)>\s*"
_FORMULA = rb"<(?:\w+:)?f\b([^<>]*)(?<!/)>([^<]*)</(?:\w+:)?f>|<(?:\w+:)?f\b([^<>]*)/>"
_FORMULA_CELL = re.compile(_CELL + rb"(?:" + _FORMULA + rb")")
_NO_RESULT_CELL = re.compile(_CELL + rb"(?:" + _FORMULA + rb")\s*(?:<(?:\w+:)?v\s*(?:/>|></[\w:]+>)\s*)?</")
_NEGATIVE_CELL = re.compile(_CELL + rb"(?:(?:" + _FORMULA + rb")\s*)?<(?:\w+:)?v>(-\d{1,6}(?:\.\d+)?)<")
_ADDRESS = r"(\$?)([A-Z]{1,3})(?:\$?(\d{1,7}))?"
_REFERENCE = re.compile(
    rf"""(?x) "[^"]*" | \[(?P<column>[^][]*)\](?::\[(?P<last>[^][]*)\])?
    | (?:(?P<sheet>'(?:[^']|'')*+'|(?<![\w.])[\w.]++)!)? (?<![\w.$]){_ADDRESS}(?::{_ADDRESS})?(?![\w(.\[])"""
)
_CHECKED_FORMULAS = 100  # of a column


class SheetDetails:
    """Read from the sheet's XML, and only when asked for."""

    def __init__(self, archive: ZipFile, sheet: str) -> None:
        self._archive, self._sheet = archive, sheet

    def early_dates(self) -> Iterator[tuple[Position, dt.datetime]]:
        """Each negative number as the date that LibreOffice and Google Sheets mean by it."""
        from_1904 = re.search(rb'date1904="(1|true)"', self._part("xl/workbook.xml"))
        epoch = dt.datetime(1904, 1, 1) if from_1904 else dt.datetime(1899, 12, 30)
        for cell in _NEGATIVE_CELL.finditer(self._cells):
            if (days := float(cell[7])) > (dt.datetime.min - epoch).days:
                yield _position(cell), epoch + dt.timedelta(seconds=round(86_400 * days))

    def currencies(self) -> dict[Position, str]:
        """Of the cells whose format shows one. Nothing if the workbook knows only one."""
        styles = self._part("xl/styles.xml")
        marks = {
            each.get("numFmtId"): _currency(each.get("formatCode", "")) for each in _tags(styles, "numFmt")
        }
        marks = dict.fromkeys(["5", "6", "7", "8"], "$") | marks  # built in
        used = _tags(styles.partition(b"cellXfs")[2].partition(b"cellXfs")[0], "xf")
        shown = {str(at): mark for at, each in enumerate(used) if (mark := marks.get(each.get("numFmtId")))}
        if len(set(shown.values())) < 2:
            return {}
        styled = ((cell, _attributes(cell[3]).get("s")) for cell in re.finditer(_CELL, self._cells))
        return {_position(cell): shown[style] for cell, style in styled if style in shown}

    def without_results(self) -> set[int]:
        """The columns with formulas that no program has worked out. Text may well be empty."""
        cells = _NO_RESULT_CELL.finditer(self._cells) if re.search(rb"[<:]f[ >]", self._cells) else ()
        return {_position(cell)[1] for cell in cells if _attributes(cell[3]).get("t") != "str"}

    def totals_rows(self) -> Iterator[int]:
        """Those of the sheet's Excel tables, counting from 1."""
        sheet = PurePosixPath("/", self._path)
        for link in _tags(self._part(f"{sheet.parent}/_rels/{sheet.name}.rels".lstrip("/")), "Relationship"):
            if link.get("Type", "").endswith("/table"):
                part = posixpath.normpath(sheet.parent / link.get("Target", "")).lstrip("/")
                for table in _tags(self._part(part), "table"):
                    if table.get("totalsRowCount") == "1":
                        yield from map(int, re.findall(r"\d{1,7}$", table.get("ref", "")))

    def computed_from(self, source: int, columns: Mapping[int, str], rows: range) -> set[int]:
        """The `columns` whose formulas in these `rows` lead back to column `source`, directly or not."""
        found = {source}
        while more := {
            column
            for column, formulas in self._formulas.items()
            if column not in found and self._refer(formulas, found, columns, rows)
        }:
            found |= more
        return (found - {source}) & columns.keys()

    def _refer(
        self, formulas: list[tuple[int, str, int]], to: set[int], columns: Mapping[int, str], rows: range
    ) -> bool:
        """One odd formula does not make a column."""
        inside = [each for each in formulas if each[0] in rows]
        checked = list(islice(inside, 0, None, len(inside) // _CHECKED_FORMULAS + 1))
        hits = sum(
            any(column in span for span in self._spans(text, shift, columns, rows) for column in to)
            for _, text, shift in checked
        )
        return hits * len(inside) > 0.05 * len(rows) * len(checked)

    def _spans(self, formula: str, shift: int, columns: Mapping[int, str], rows: range) -> Iterator[range]:
        """The columns of each reference to the table's rows. A shared formula is `shift` columns away."""
        named = {name.casefold(): at for at, name in columns.items()}
        for found in _REFERENCE.finditer(formula):
            name, last, sheet, *addresses = found.groups()
            if name is not None:  # as in Flats[[#This Row],[rent]]
                keys = (re.sub(r"^@|'(.)", r"\1", each).strip().casefold() for each in (name, last or name))
                if len(ends := [named[key] for key in keys if key in named]) == 2:
                    yield range(min(ends), max(ends) + 1)
                continue
            corners = [corner for corner in (addresses[:3], addresses[3:]) if corner[1]]
            numbers = [int(number) - 1 for *_, number in corners if number]
            elsewhere = sheet is not None and sheet.strip("'").replace("''", "'") != self._sheet
            in_rows = (
                min(numbers) < rows.stop and max(numbers) >= rows.start if numbers else len(corners) == 2
            )
            if in_rows and not elsewhere:
                ends = [_column(letters) + shift * (not fixed) for fixed, letters, _ in corners]
                yield range(min(ends), max(ends) + 1)

    @cached_property
    def _formulas(self) -> dict[int, list[tuple[int, str, int]]]:
        """Per column, each formula's row, its text, and its distance from the column of that text."""
        formulas: dict[int, list[tuple[int, str, int]]] = defaultdict(list)
        shared: dict[str | None, tuple[str, int]] = {}
        if re.search(rb"[<:]f[ >]", self._cells):
            for cell in _FORMULA_CELL.finditer(self._cells):
                (row, column), about = _position(cell), _attributes(cell[4] or cell[6] or b"")
                if cell[5]:
                    shared[about.get("si")] = html.unescape(cell[5].decode(errors="replace")), column
                text, origin = shared.get(about.get("si"), ("", column))
                # An array formula stands only in the first of the cells that it fills.
                last = re.search(r":[A-Z]+(\d{1,7})$", about.get("ref", "") * (about.get("t") == "array"))
                count = min(int(last[1]) - row, len(self._cells) // 20) if last else 1
                formulas[column] += [(row + step, text, column - origin) for step in range(count)]
        return formulas

    @cached_property
    def _cells(self) -> bytes:
        return self._part(self._path)

    @cached_property
    def _path(self) -> str:
        sheets = _tags(self._part("xl/workbook.xml"), "sheet")
        key = next((each.get("id") for each in sheets if each.get("name") == self._sheet), None)
        links = _tags(self._part("xl/_rels/workbook.xml.rels"), "Relationship")
        target = next((each.get("Target", "") for each in links if each.get("Id") == key), "")
        return str(PurePosixPath("/xl", target)).lstrip("/")

    def _part(self, name: str) -> bytes:
        return self._archive.read(name) if name in self._archive.namelist() else b""


def _tags(xml: bytes, name: str) -> list[dict[str, str]]:
    pattern = rb"<(?:\w+:)?" + name.encode() + rb'\s((?:[^<>"]|"[^"<]*")*+)>'
    return [_attributes(inside) for inside in re.findall(pattern, xml)]


def _attributes(inside: bytes) -> dict[str, str]:
    pairs = re.findall(r'\b(\w+)="([^"]*)"', inside.decode(errors="replace"))
    return {key: html.unescape(value) for key, value in pairs}


def _currency(code: str) -> str:
    """As in `"$"#,##0` and `#,##0 [$€-407]`, whose $ only opens the bracket."""
    shown = re.findall(r'\[\$([^]-]*)[^]]*\]|\[[^]]*\]|"([^"]*)"|[_*].|([^\w\s])', code.partition(";")[0])
    return currency_of(" ".join(map("".join, shown)))


def _position(cell: re.Match[bytes]) -> Position:
    return int(cell[2]) - 1, _column(cell[1].decode())


def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1
