"""A table in memory, its columns' names, and what it takes to write it back the way it came."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewlabel._arrays import Bools, Ints
from fewlabel._columns.cells import quoted
from fewlabel._compute.machine import slices
from fewlabel._io.conversion import Column, as_text, unescaped, would_run
from fewlabel._messages import InputError, Notice, nearest_names
from fewlabel._target.cell_roles import Role

if TYPE_CHECKING:
    from fewlabel._io.workbook.package import Scan

Mark = Literal[".", ","]
# A table has one of the first four: JSON and the like are typed as Parquet is, and any sheet is "xlsx".
Format = Literal["csv", "tsv", "parquet", "xlsx", "jsonl", "json", "sheets", "ris", "spss", "stata"]
# The formats that are only read.
COMES_BACK_AS = {
    "sheets": ".xlsx",
    "json": ".csv",
    "ris": ".csv",
    "spss": ".csv",
    "stata": ".csv",
}  # only read
# What is raised where a Parquet file has no notes of pandas', or none that pandas could read.
NO_PANDAS_NOTES = TypeError, KeyError, ValueError, AttributeError, OverflowError
_NUMBERED = re.compile(r"(?i)(col(umn)?[ _]?)?\d+")

_TEXT_FORMATS: dict[str, Format] = {".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv"}
_TEXT_FORMATS |= {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".ris": "ris"}
_FORMATS: dict[str, Format] = {
    **_TEXT_FORMATS,
    **{f"{suffix}.gz": format for suffix, format in _TEXT_FORMATS.items()},
    ".gz": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    **dict.fromkeys((".xls", ".xlsb", ".xlsm", ".ods"), "sheets"),
    **dict.fromkeys((".sav", ".zsav"), "spss"),
    ".dta": "stata",
}


class NoRows(InputError):
    """A file holds no data, which is no fault in one part of a folder."""


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. None leaves it to the reader."""

    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None  # counting from 1
    expected: tuple[str, ...] = ()  # names that the caller will look for; they point to the header and sheet
    may_lack: tuple[str, ...] = ()  # columns that some parts of a folder need not have
    header: bool = True  # whether a row names the columns
    tags: tuple[str, ...] = ()  # targets that are known to hold tags


@dataclass(frozen=True)
class Dialect:
    """How delimited text was saved."""

    delimiter: str = ","
    decimal: Mark = "."
    newline: str = "\n"
    bom: bool = False  # Excel reads UTF-8 only after this mark
    sep_line: bool = False  # a first line such as `sep=;`
    quoting: bool = True  # off in tab-separated text whose quotes are ordinary characters
    padded: bool = False  # a space follows each delimiter, even before a quote


@dataclass(frozen=True)
class SheetPlace:
    """Where a table stands on its sheet."""

    header_row: int  # counting from 1; 0 if there is none
    columns: tuple[int, ...]  # counting from 0
    scan: "Scan"  # of the sheet, which spares the writer a pass over it


@dataclass(frozen=True, eq=False)
class FillMarks:
    """What a workbook shows of a filled column, beside its values."""

    predicted: Bools
    classes: tuple[Any, ...]  # for a drop-down
    source: str  # the column that tells fills from labels
    alike: tuple[str, ...]  # added columns with values of the same kind


@dataclass(frozen=True)
class CopiedRows:
    """Rows that are no data, such as units and totals, which go back into text as they were typed."""

    above: tuple[Mapping[str, str], ...] = ()  # each one's cells by column
    below: tuple[Mapping[str, str], ...] = ()
    after: Mapping[int, Sequence[Mapping[str, str]]] = field(default_factory=dict)  # by the row of data above

    def __len__(self) -> int:
        return len(self.above) + len(self.below) + sum(map(len, self.after.values()))


NO_ROWS = CopiedRows()


@dataclass(frozen=True)
class JsonShape:
    """What JSON held that a column does not show, so that it goes back as it came."""

    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of columns that were nested
    literals: frozenset[tuple[str, str]] = frozenset()  # cells of text that were no strings, by column
    listed: frozenset[str] = frozenset()  # columns whose every value stood alone in a list


@dataclass(frozen=True, eq=False)
class Table:
    """The data rows of a file, or a batch of them. Cells of delimited text are strings, exactly as typed."""

    cells: pa.Table
    rows: Ints  # where a spreadsheet shows each row of the file, counting from 1
    format: Format
    dialect: Dialect = Dialect()
    sheet: str | None = None
    notices: tuple[Notice, ...] = ()
    # Header cells that differ from their column's name: blank, repeated, or with spaces around them.
    typed_names: Mapping[str, str] = field(default_factory=dict)
    # A sheet's column may mix numbers, dates and words. `cells` has it as text; these are its own values.
    mixed: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    # Cells and names that a delimited file did not hold, and that may run as formulas: by column and text.
    foreign: frozenset[tuple[str, str]] = frozenset()
    # Columns that are no features unless the user keeps them: formulas on the target, and a range index.
    set_aside: frozenset[str] = frozenset()
    # By target, what its cells meant before answers were put among them or rows were left out.
    cell_roles: Mapping[str, Mapping[str, Role]] = field(default_factory=dict)
    start: int = 0  # of a batch, how many rows of the whole table come before it
    place: SheetPlace | None = None
    fill_marks: Mapping[str, FillMarks] = field(default_factory=dict)  # of a sheet, by filled column
    path: Path | None = None  # of its file or folder, where the relative paths of photos start
    copied: CopiedRows = NO_ROWS
    json_shape: JsonShape = JsonShape()

    @cached_property
    def names(self) -> list[str]:
        return self.cells.column_names

    @cached_property
    def _exact_names(self) -> frozenset[str]:
        return frozenset(self.names)

    @property
    def header(self) -> list[str]:
        return [self.typed_names.get(name, name) for name in self.names]

    @property
    def is_text(self) -> bool:
        return self.format in ("csv", "tsv")

    def __len__(self) -> int:
        return len(self.rows)

    def split(self, most: int) -> Iterator["Table"]:
        """Batches of about equal length. A sheet, whose `mixed` columns can change, stays whole."""
        if len(self) <= most or self.format == "xlsx":
            yield self
            return
        count = -(-len(self) // most)
        for part in slices(len(self), -(-len(self) // count)):
            yield replace(self, cells=self.cells[part], rows=self.rows[part], start=self.start + part.start)

    def runs(self) -> Iterator[tuple[slice, Sequence[Mapping[str, str]]]]:
        """Its rows in runs, each with the copied rows that follow it, such as a subtotal."""
        start, after = 0, self.copied.after
        for last in np.flatnonzero(np.isin(self.rows, list(after))).tolist():
            yield slice(start, last + 1), after[int(self.rows[last])]
            start = last + 1
        yield slice(start, len(self)), ()

    def find(self, wanted: str) -> str | None:
        name = wanted if wanted in self._exact_names else find_name(wanted, self.names)
        if name is None:
            alike = [
                own for own, typed in self.typed_names.items() if typed.strip() and find_name(wanted, [typed])
            ]
            if len(alike) > 1:
                raise InputError(
                    f"Columns {self.names.index(alike[0]) + 1} and {self.names.index(alike[1]) + 1} are both "
                    f"named {wanted.strip()!r}. Rename one of them, or name {alike[0]!r} or {alike[1]!r}."
                )
        return name

    def require(self, wanted: str, option: str) -> str:
        """The column that the user means by giving `wanted` to `option`."""
        name = self.find(wanted)
        if name is None:
            hint = nearest_names(wanted, self.names)
            if self.is_text and len(self.names) == 1:
                hint = f"The only one is {self.names[0][:80]!r}. If that is several, name the `delimiter=`."
            else:
                hint += self.header_hint(wanted)
            raise InputError(f"{option}: there is no column {wanted!r}. {hint}")
        return name

    def header_hint(self, absent: str) -> str:
        """A sentence to append, if a column may be absent because the file has no header."""
        like_data = any(re.fullmatch(r"\W*\d[\d\W]*", each) for each in self.names)
        if self.format != "parquet" and (_NUMBERED.fullmatch(absent) or like_data):
            return " If the file has no header, add `header=False` for 'column 1' and so on."
        return ""

    def with_column(self, name: str, values: pa.Array | pa.ChunkedArray) -> "Table":
        """Replace the column of that name, or add it at the end."""
        foreign = self.foreign
        if name in self.names:
            position = self.names.index(name)
            column = self.cells.field(position).with_type(values.type).with_nullable(True)
            cells = self.cells.set_column(position, column, values)
            if values.type != self.cells.field(position).type:
                cells = _without_noted_type(cells, name)
        else:
            cells, foreign = self.cells.append_column(name, values), foreign | {(name, name)}
        mixed = {key: own for key, own in self.mixed.items() if key != name}
        return replace(self, cells=cells, mixed=mixed, foreign=foreign)

    def bringing(self, texts: Column, names: Sequence[str], own: Sequence[Column]) -> "Table":
        """Note the texts that go into these columns. One that the file has among its `own` stays as typed."""
        if not self.is_text:
            return self
        new = pc.unique(as_text(texts))
        new = new.filter(would_run(new))
        for cells in own if len(new) else ():
            new = new.filter(pc.invert(pc.is_in(new, pc.unique(as_text(cells)))))
        earlier = [text for name, text in self.foreign if name in names]  # which pass for its own by now
        return replace(self, foreign=self.foreign.union(product(names, [*earlier, *new.to_pylist()])))

    def without(self, names: Collection[str]) -> "Table":
        return replace(
            self,
            cells=self.cells.drop_columns(list(names)),
            mixed={key: own for key, own in self.mixed.items() if key not in names},
        )


def with_pandas_notes(cells: pa.Table, changes: Callable[[Any], dict[str, Any]]) -> pa.Table:
    """Edit the notes that pandas keeps in a Parquet file about its index, types and column names."""
    with suppress(*NO_PANDAS_NOTES):
        noted = cells.schema.pandas_metadata
        return cells.replace_schema_metadata(
            {**cells.schema.metadata, b"pandas": json.dumps(noted | changes(noted))}
        )
    return cells


def _without_noted_type(cells: pa.Table, name: str) -> pa.Table:
    """pandas would fail to read a column whose type is no longer the noted one."""
    return with_pandas_notes(
        cells, lambda noted: {"columns": [each for each in noted["columns"] if each["name"] != name]}
    )


@lru_cache(maxsize=2**16)  # Every batch of a wide table looks the same names up.
def folded(name: str) -> str:
    """What `Leaf mm`, `leaf_mm` and `LEAF_MM ` have in common."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", unescaped(name)).casefold()).strip()


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """The name that equals `wanted`, or else differs from it only in case and spacing."""
    for exact in (wanted, wanted.strip()):
        if exact in names:
            return exact
    key = folded(wanted)
    matches = [name for name in names if folded(name) == key]
    if len(matches) > 1:
        raise InputError(f"{wanted!r} could mean {' or '.join(map(repr, matches))}. Type the name exactly.")
    return matches[0] if matches else None


def clean_names(header: Sequence[str], positions: Sequence[int]) -> list[str]:
    """One distinct name per header cell. `positions` count from 0 in the file."""
    names = [typed.strip() or f"(column {at + 1})" for typed, at in zip(header, positions, strict=True)]
    copies, numbers = Counter(names), dict.fromkeys(names, 0)
    for at, name in enumerate(names):
        while copies[name] > 1 and names[at] in copies:
            numbers[name] += 1
            names[at] = f"{name} ({numbers[name]})"
    return names


def repeated_names(header: Sequence[str], names: Sequence[str]) -> list[Notice]:
    renamed = [name for typed, name in zip(header, names, strict=True) if typed.strip() not in ("", name)]
    text = f"Some columns share a name, so they are called {quoted(renamed)} here."
    return [Notice("repeated-names", text)] if renamed else []


def is_table_name(path: Path) -> bool:
    return path.name.lower().endswith(tuple(_FORMATS))


def split_suffix(path: Path) -> tuple[str, str]:
    """`plants.csv.gz` gives `plants` and `.csv.gz`."""
    for suffix in _FORMATS:
        if path.name.lower().endswith(suffix):
            return path.name[: -len(suffix)], path.name[-len(suffix) :]
    raise InputError(
        f"{path} does not end in .csv, .tsv, .csv.gz, .jsonl, .parquet or .xlsx, so its format is unknown. "
        "Use one of those, or to read from, .json, .xls, .xlsb, .xlsm, .ods, .ris, .sav or .dta."
    )


def format_of(path: Path) -> Format:
    return _FORMATS[split_suffix(path)[1].lower()]
