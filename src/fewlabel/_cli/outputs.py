"""Settling where a command will write, before its long work."""

import os
from collections.abc import Sequence
from pathlib import Path

from fewlabel._errors import InputError
from fewlabel._files.atomic import check_writable
from fewlabel._files.formats import format_of, split_suffix
from fewlabel._files.table import Table
from fewlabel._files.workbook_writer import check_fits_sheet


def table_output(chosen: Path | None, source: Path, tag: str) -> Path:
    """The user's choice, or NAME.tag.EXT beside the source."""
    if chosen is None:
        stem, suffix = split_suffix(source)
        return source.with_name(f"{stem}.{tag}{suffix}")
    check_writable(chosen)  # A folder is better refused as a folder than for its suffix.
    split_suffix(chosen)
    return chosen


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path], *, force: bool) -> None:
    """Refuse outputs that cannot be written, or that would take the place of an input or of each other."""
    wanted = [output for output in outputs if output is not None]
    for at, output in enumerate(wanted):
        for source in inputs:
            if _same_file(output, source):
                raise InputError(f"Writing {output} would overwrite the input {source}. Choose another name.")
        if any(_same_file(output, earlier) for earlier in wanted[:at]):
            raise InputError(f"Two outputs would both be written to {output}. Give each its own name.")
        check_writable(output)
        if output.exists() and not force:
            raise InputError(f"{output} exists already. Add --force to replace it, or choose another name.")


def check_report(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report: {path} does not end in .html, so a browser would not open it. Add that.")


def check_room(table: Table, output: Path) -> None:
    if format_of(output) == "xlsx":
        check_fits_sheet(table)


def _same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)  # Sees through hard links, and through case where the disk ignores it.
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
