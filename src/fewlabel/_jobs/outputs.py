"""Settling where a job will write, before its long work."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fewlabel._io.folders import Listing
from fewlabel._io.safe_writing import check_writable, current_run
from fewlabel._io.source import Source, reading
from fewlabel._io.table import COMES_BACK_AS, format_of, is_table_name, split_suffix
from fewlabel._messages import InputError

if TYPE_CHECKING:
    from fewlabel._io.workbook.kept_workbook import KeptWorkbook


def table_output(chosen: Path | bool | None, source: Listing, tag: str, *, in_parts: bool = False) -> Path:
    """The user's choice, or NAME.tag.EXT beside the source. With `in_parts` it is a folder of Parquet."""
    if not isinstance(chosen, Path):
        path, (stem, suffix) = source.path, split_suffix(source.first_part)
        if source.is_folder:
            path = path.resolve() if path.name in ("", "..") else path
            stem = split_suffix(path)[0] if is_table_name(path) else path.name
        suffix = COMES_BACK_AS.get(format_of(source.first_part), suffix)
        return path.parent / f"{stem}.{tag}{'.parquet' if in_parts else suffix}"
    if not in_parts:
        check_table_name(chosen)
    elif is_table_name(chosen) and format_of(chosen) != "parquet":
        raise InputError(f"`scheduler=` writes a folder of Parquet files, so {chosen} must end in .parquet.")
    if source.is_folder and source.path.resolve() in chosen.resolve().parents:
        raise InputError(f"{chosen} would become a part of the input {source.path}. Write it elsewhere.")
    return chosen


def check_table_name(path: Path) -> None:
    check_writable(path)  # A folder is better refused as a folder than for its suffix.
    if instead := COMES_BACK_AS.get(format_of(path)):
        raise InputError(
            f"{split_suffix(path)[1]} files are only read. Let {path} end in {instead} or .jsonl."
        )


def check_outputs(
    outputs: Sequence[Path | None], inputs: Sequence[Path], *, force: bool, folder: Path | None = None
) -> None:
    """Refuse outputs that cannot be written, or that would take the place of an input or of each other.

    `folder` is the one among them that is a folder of parts. The run watches them from here on, and makes
    none more open than the inputs.
    """
    wanted = [output for output in outputs if output is not None]
    for at, output in enumerate(wanted):
        for source in inputs:
            if _same_file(output, source) or (
                output is folder and output.resolve() in source.resolve().parents
            ):
                raise InputError(f"Writing {output} would overwrite the input {source}. Choose another name.")
        if any(_same_file(output, earlier) for earlier in wanted[:at]):
            raise InputError(f"Two outputs would both be written to {output}. Give each its own name.")
        check_writable(output, folder=output is folder)
        if output.exists() and not force:
            raise InputError(
                f"{output} exists already. Add `force=True` to replace it, or choose another name."
            )
    current_run().watch_outputs(wanted, inputs, force=force)


def _same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)  # Sees through hard links, and through case where the disk ignores it.
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


# `keep_workbook=`: whether the output is a copy of the user's workbook, or a new one.


def check_keepable(listing: Listing | None, output: Path | None) -> None:
    """`listing` is None for a frame."""
    if listing is None or listing.is_folder or format_of(listing.path) != "xlsx":
        raise InputError("`keep_workbook=True` is for a table in one .xlsx file. Leave it out.")
    if output is not None and not (is_table_name(output) and format_of(output) == "xlsx"):
        raise InputError(f"`keep_workbook=True` writes a workbook, so {output} must end in .xlsx.")


def kept_workbook(source: Source, wanted: bool | None) -> "KeptWorkbook | None":
    """None where the output is to be a new workbook."""
    if wanted is False or source.empty.place is None:
        return None
    from fewlabel._io.workbook.kept_workbook import KeptWorkbook

    table, place = source.whole(), source.empty.place
    with reading(source.path):
        kept = KeptWorkbook(source.path.read_bytes(), table, place)
        if not place.header_row and not wanted and kept.is_only_values():
            return None
    if not place.header_row:
        raise InputError(
            f"Sheet {table.sheet!r} has no header, where the added columns' names would go. Add one to get "
            "your workbook back, or pass `keep_workbook=False` for a new one with only this table's values."
        )
    return kept
