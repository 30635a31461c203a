"""An .xlsx file as it is stored: a zip of XML parts, whose sheets are streamed row by row."""

import math
import posixpath
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, pairwise
from pathlib import Path
from string import ascii_letters, digits
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from lxml import etree

from fewlabel._io import limits
from fewlabel._io.conversion import cell_text
from fewlabel._messages import InputError

Element = Any
_TYPES = "[Content_Types].xml"
_ROWS_AT_ONCE = 500
_UNREADABLE = (BadZipFile, zlib.error, EOFError, RuntimeError, etree.LxmlError)
_INCOMPLETE = (KeyError, ValueError, TypeError, AttributeError)  # lxml gives None for whatever is absent.
# What XML cannot hold is written as _xHHHH_, and so is the start of any text that looks like that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Area(NamedTuple):
    rows: range  # counting from 1
    columns: range  # counting from 0

    @classmethod
    def of(cls, reference: str) -> "Area":
        """Such as B2, $B$2:D9, B:D or 2:9."""
        first, _, last = reference.replace("$", "").partition(":")
        last = last or first
        top, bottom = int(first.lstrip(ascii_letters) or 1), int(last.lstrip(ascii_letters) or 2**20)
        left, right = column_number(first.rstrip(digits) or "A"), column_number(last.rstrip(digits) or "XFD")
        rows = range(min(top, bottom), max(top, bottom) + 1)
        return cls(rows, range(min(left, right), max(left, right) + 1))

    def reference(self, fixed: str = "") -> str:
        ends = (f"{fixed}{column_letters(self.columns[end])}{fixed}{self.rows[end]}" for end in (0, -1))
        return ":".join(ends)

    def meets(self, other: "Area") -> bool:
        return bool(overlap(self.rows, other.rows) and overlap(self.columns, other.columns))


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


@cache
def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1])) - 1


@cache
def column_letters(number: int) -> str:
    return column_letters(number // 26 - 1) + chr(65 + number % 26) if number >= 0 else ""


def child(parent: Element, name: str, /, **attributes: str) -> Element:
    """A new last child in the parent's namespace, which differs in Strict Open XML."""
    return etree.SubElement(parent, parent.tag[: parent.tag.find("}") + 1] + name, attributes)


def cells_of(row: Element) -> dict[int, Element]:
    """By column. A cell without an address follows the last, and gets one here."""
    cells, column = {}, -1
    for cell in row.iterchildren("{*}c"):
        if address := cell.get("r"):
            column = column_number(address.rstrip(digits))
        else:
            cell.set("r", column_letters(column := column + 1) + row.get("r"))
        cells[column] = cell
    return cells


def escaped(text: str) -> str:
    return _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def put(cell: Element, value: Any) -> None:
    """Text is stored as text, whatever it looks like. The cell keeps its style."""
    del cell[:]
    for name in ("t", "cm", "vm"):
        cell.attrib.pop(name, None)
    if value is None or value == "" or value != value:
        return
    if isinstance(value, bool):
        cell.set("t", "b")
        child(cell, "v").text = str(int(value))
    elif isinstance(value, int | float) and math.isfinite(value):
        child(cell, "v").text = cell_text(value)
    else:
        cell.set("t", "inlineStr")
        element = child(child(cell, "is"), "t")
        element.text = text = escaped(cell_text(value))
        if text != text.strip() or "\n" in text:
            element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


class Formula(NamedTuple):
    sheet: str
    row: int
    column: int
    text: str  # A shared formula has that of its first cell,
    shift: tuple[int, int]  # from which it is so many rows and columns away.
    array: str | None  # the cells that an array formula fills
    has_result: bool


@dataclass
class Scan:
    """What one pass over a sheet finds."""

    outline: bytes = b""  # its XML without the rows
    formulas: list[Formula] = field(default_factory=list)
    ends: dict[int, int] = field(default_factory=dict)  # the last column of each row that holds something
    n_cells: int = 0  # that hold something

    @cached_property
    def extent(self) -> Area:
        return Area(range(1, max(self.ends, default=0) + 1), range(max(self.ends.values(), default=-1) + 1))


class Sheet:
    def __init__(self, package: "Package", name: str, part: str) -> None:
        self.package, self.name, self.part = package, name, part

    def rows(self, scan: Scan | None = None) -> Iterator[tuple[int, Element]]:
        """Each row with its number. One that the caller does not move elsewhere is freed."""
        with self.package.open(self.part) as file:
            parser = etree.iterparse(file, tag=f"{self.package.namespace}row", resolve_entities="internal")
            number, parsed = 0, (row for _, row in parser)
            # One row behind the parser, which still needs the last.
            for row, _ in pairwise(chain[Element](parsed, [None])):
                number, parent = int(row.get("r") or number + 1), row.getparent()
                row.set("r", str(number))
                yield number, row
                if row.getparent() is parent:
                    row.clear()
                    parent.remove(row)
            if parser.root.find(f"{self.package.namespace}sheetData") is None:
                raise damaged(f"sheet {self.name!r} has no cells")
            if scan is not None:
                scan.outline = etree.tostring(parser.root)

    @cached_property
    def scan(self) -> Scan:
        scan, shared = Scan(), dict[str, tuple[str, int, int]]()
        f, v, inline = (self.package.namespace + name for name in ("f", "v", "is"))
        for number, row in self.rows(scan):
            if not (contents := list(row.iter(f, v, inline))):
                continue
            formulas = list(row.iter(f))
            if not all(each.getparent().get("r") for each in (contents[-1], *formulas)):
                cells_of(row)
            scan.ends[number] = column_number(contents[-1].getparent().get("r").rstrip(digits))
            scan.n_cells += len(contents)
            for formula in formulas:
                cell, kind = formula.getparent(), formula.get("t")
                column = column_number(cell.get("r").rstrip(digits))
                text, top, left = origin = formula.text or "", number, column
                if kind == "shared" and text:
                    shared[formula.get("si")] = origin
                elif kind == "shared":
                    text, top, left = shared.get(formula.get("si"), origin)
                array = formula.get("ref") if kind in ("array", "dataTable") else None
                has_result = cell.get("t") in ("str", "inlineStr") or bool(cell.findtext(v))
                shift = number - top, column - left
                scan.formulas.append(Formula(self.name, number, column, text, shift, array, has_result))
        return scan

    @cached_property
    def outline(self) -> Element:
        return etree.fromstring(self.scan.outline)

    def tables(self) -> dict[str, Element]:
        return {part: self.package.tree(part) for part in self.package.related(self.part, "table")}

    def written(self, rows: Iterable[Element]) -> Iterator[bytes]:
        """The outline, with these rows in it."""
        data = self.outline.find("{*}sheetData")
        data.append(mark := etree.ProcessingInstruction("fewlabel-rows"))
        head, tail = _xml(self.outline).split(etree.tostring(mark))
        yield head
        # Alone, each row would declare all namespaces again.
        batch = etree.Element(data.tag, nsmap=data.nsmap)
        for count, row in enumerate(chain(rows, [None]), 1):
            if row is not None:
                batch.append(row)
            if (row is None or not count % _ROWS_AT_ONCE) and len(batch):
                yield etree.tostring(batch, encoding="UTF-8").partition(b">")[2].rpartition(b"<")[0]
                batch = etree.Element(data.tag, nsmap=data.nsmap)
        yield tail


class Package:
    """Edits stay in memory, and show only in the copy that `save` writes."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive, self._names = archive, {name.lower(): name for name in archive.namelist()}
        self._trees: dict[str, Element] = {}
        self._edited: set[str] = set()
        self.main = next(iter(self.related("", "officeDocument")), "xl/workbook.xml")
        self.workbook = self.tree(self.main)
        self.namespace = f"{{{etree.QName(self.workbook).namespace}}}"
        self.sheets: dict[str, Sheet] = {}
        parts = self._links(self.main, "worksheet")
        for entry in self.workbook.iterfind("{*}sheets/{*}sheet"):
            if part := parts.get("".join(entry.xpath("@*[local-name() = 'id']"))):
                self.sheets[entry.get("name")] = Sheet(self, entry.get("name"), part)

    def open(self, part: str) -> Any:
        return self._archive.open(part)

    def tree(self, part: str) -> Element:
        if part not in self._trees:
            self._trees[part] = etree.fromstring(self._archive.read(part))
        return self._trees[part]

    def edit(self, part: str) -> Element:
        self._edited.add(part)
        return self.tree(part)

    def related(self, part: str, kind: str) -> list[str]:
        return list(self._links(part, kind).values())

    def add(self, kind: str, content: Element) -> tuple[str, dict[str, str]]:
        """A new part of the workbook, and the attribute that refers to it."""
        links, key = self.edit(_links_part(self.main)), f"fewlabel{len(self._names)}"
        while (part := posixpath.join(posixpath.dirname(self.main), f"{key}.xml")).lower() in self._names:
            key += "0"
        schema = next(link.get("Type") for link in links if link.get("Type").endswith("/worksheet"))
        schema = schema.removesuffix("/worksheet")
        child(links, "Relationship", Id=key, Type=f"{schema}/{kind}", Target=f"{key}.xml")
        media = f"application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"
        child(self.edit(_TYPES), "Override", PartName=f"/{part}", ContentType=media)
        self._names[part.lower()], self._trees[part] = part, content
        self._edited.add(part)
        return part, {f"{{{schema}}}id": key}

    def remove(self, kind: str) -> None:
        for key, part in self._links(self.main, kind).items():
            del self._names[part.lower()]
            for entry in (*self.edit(_links_part(self.main)), *self.edit(_TYPES)):
                if entry.get("Id") == key or entry.get("PartName", "").lower() == f"/{part.lower()}":
                    entry.getparent().remove(entry)

    def save(self, file: BinaryIO, sheets: Mapping[str, Iterable[bytes]]) -> None:
        with ZipFile(file, "w", ZIP_DEFLATED) as copy:
            for part in self._names.values():
                with copy.open(part, "w") as target:
                    if part in sheets:
                        target.writelines(sheets[part])
                    elif part in self._edited:
                        target.write(_xml(self._trees[part]))
                    else:
                        with self.open(part) as source:
                            shutil.copyfileobj(source, target)

    def _links(self, part: str, kind: str) -> dict[str, str]:
        name, found = self._names.get(_links_part(part).lower()), {}
        for link in self.tree(name) if name else ():
            if link.get("Type", "").endswith(f"/{kind}"):
                path = posixpath.join("/", posixpath.dirname(part), unquote(link.get("Target", "")))
                if target := self._names.get(posixpath.normpath(path).lstrip("/").lower()):
                    found[link.get("Id")] = target
        return found


@contextmanager
def opened(file: Path | BinaryIO) -> Iterator[Package]:
    try:
        archive = ZipFile(file)
    except (BadZipFile, NotImplementedError, ValueError):
        raise InputError(
            "it is not an .xlsx workbook, or it is damaged or has a password. Open it and save it again."
        ) from None
    with archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.check_unpacked_size(size, limits.MAX_WORKBOOK_BYTES)
        try:
            yield Package(archive)
        except InputError:
            raise
        except (*_UNREADABLE, *_INCOMPLETE) as error:
            raise damaged(error) from None


def damaged(cause: object) -> InputError:
    return InputError(f"the workbook is damaged ({cause}). Open it and save it again.")


def _links_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _xml(root: Element) -> bytes:
    return bytes(etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True))
