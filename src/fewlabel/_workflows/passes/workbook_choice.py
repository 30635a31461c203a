"""`keep_workbook=`: whether the output is a copy of the user's workbook, or a new one."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fewlabel._compute.machine import size_text
from fewlabel._errors import InputError
from fewlabel._io.atomic import replacing
from fewlabel._io.folders import Listing
from fewlabel._io.formats import write_table
from fewlabel._io.source import Source, reading
from fewlabel._io.table import Table, format_of, is_table_name
from fewlabel._messages import Notice

if TYPE_CHECKING:
    from fewlabel._io.workbook.kept_workbook import KeptWorkbook

_BYTES_PER_CELL = 1200  # of a sheet's XML as a tree


@dataclass(frozen=True, eq=False)
class WorkbookChoice:
    kept: "KeptWorkbook | None"
    notices: tuple[Notice, ...] = ()  # on why it is not kept

    def write(self, table: Table, path: Path, *, verbose: bool = False) -> list[Notice]:
        if self.kept is None:
            return [*write_table(table, path, verbose=verbose), *self.notices]
        with replacing(path) as file:
            return self.kept.write(table, file)


def check_keepable(listing: Listing | None, output: Path | None) -> None:
    """`listing` is None for a frame."""
    if listing is None or listing.is_folder or format_of(listing.path) != "xlsx":
        raise InputError("`keep_workbook=True` is for a table in one .xlsx file. Leave it out.")
    if output is not None and not (is_table_name(output) and format_of(output) == "xlsx"):
        raise InputError(f"`keep_workbook=True` writes a workbook, so {output} must end in .xlsx.")


def choose_workbook(source: Source, wanted: bool | None, memory: int) -> WorkbookChoice:
    """By default it is kept only where a program that reads the first sheet would see no difference."""
    if wanted is False or source.empty.place is None:
        return WorkbookChoice(None)
    from fewlabel._io.workbook.kept_workbook import KeptWorkbook

    table, place = source.whole(), source.empty.place
    try:
        if not place.header_row:
            raise InputError("the sheet has no header, where the added columns' names would go")
        if (needed := _BYTES_PER_CELL * len(table) * (len(table.names) + 4)) > memory:
            raise InputError(f"that takes about {size_text(needed)} of memory. Raise `memory=`")
        if not (wanted or place.is_bare):
            text = "To get your own workbook back, with its other rows and sheets, add `keep_workbook=True`."
            return WorkbookChoice(None, (Notice("keep-workbook", text),))
        with reading(source.path):
            content = source.path.read_bytes()
        (kept := KeptWorkbook(content, table, place)).check()
    except InputError as error:
        why = f"`keep_workbook=True` cannot give your own workbook back: {error}."
        if wanted:
            raise InputError(why) from None
        return WorkbookChoice(None, (Notice("workbook-not-kept", why),))
    return WorkbookChoice(kept)
