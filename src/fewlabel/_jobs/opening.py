"""From what the user named to a job, with its outputs settled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewlabel._columns.photos_and_vectors import UNREAD_PHOTOS
from fewlabel._compute.progress import showing_inner_progress
from fewlabel._io.folders import list_parts
from fewlabel._io.formats import open_for_memory, open_source, read_table
from fewlabel._io.safe_writing import current_run, guarded_run
from fewlabel._io.source import Source
from fewlabel._io.table import COMES_BACK_AS, ReadOptions, format_of, split_suffix
from fewlabel._io.workbook.sheet_writer import check_fits_sheet, check_sheet_size
from fewlabel._jobs.cluster import cluster_job
from fewlabel._jobs.declaring import is_path
from fewlabel._jobs.frames import UserFrame
from fewlabel._jobs.job import Job, batch_bytes
from fewlabel._jobs.options import FileOptions, JobOptions
from fewlabel._jobs.outputs import (
    check_keepable,
    check_outputs,
    check_table_name,
    kept_workbook,
    table_output,
)
from fewlabel._messages import InputError, Notice, silenced
from fewlabel._pretrained.encoder_choice import WITHOUT_ENCODER


@contextmanager
def open_job(
    table: Any,
    reading: ReadOptions,
    options: JobOptions,
    tag: str,
    other_inputs: Sequence[Path | None] = (),
    other_outputs: Sequence[Path | None] = (),
    *,
    whole: bool = False,
    same_rows: bool = True,
) -> Iterator[Job]:
    """`table` is a path or a frame. The outputs are settled first; the usual one is NAME.tag.EXT.

    A job that needs all rows at once asks for the `whole` table. With `same_rows` its output has the
    table's rows, so those must fit the output's format.
    """
    # Pretrained encoders show their progress, and leave it to the summary to tell of unreadable photos.
    with guarded_run(), showing_inner_progress(options.progress), silenced(UNREAD_PHOTOS, *WITHOUT_ENCODER):
        budget, inputs = options.machine().memory, tuple(filter(None, other_inputs))
        keep_workbook = vars(options).get("keep_workbook", False)  # None means yes, for one .xlsx file.
        scheduler, verbose = options.scheduler, options.progress
        if not is_path(table):
            if keep_workbook:
                check_keepable(None, None)
            frame, output = UserFrame.of(table), _frame_output(options)
            check_outputs([output, *other_outputs], inputs, force=options.force)
            yield Job(Source.of(frame.table), output, budget, verbose, frame, inputs)
            return
        listing = list_parts(Path(table))
        current_run().watch_inputs(listing.parts)
        inputs += tuple(listing.files)
        output = (
            table_output(options.output, listing, tag, in_parts=bool(scheduler)) if options.output else None
        )
        if keep_workbook:
            check_keepable(listing, output)
        check_outputs(
            [output, *other_outputs], inputs, force=options.force, folder=output if scheduler else None
        )
        if scheduler is not None:
            if output is None:
                raise InputError(
                    "With `scheduler=` the workers write the result. Name a folder with `output=`."
                )
            with cluster_job(scheduler, listing, reading, output, budget, verbose=verbose) as job:
                yield replace(job, inputs=inputs)
            return
        if output is None:
            source = Source.of(read_table(listing.path, reading), listing.path)
        elif whole:
            source = open_for_memory(listing, reading)
        else:
            source = open_source(listing, reading, batch_bytes(budget), verbose=verbose)
        if output is not None and format_of(listing.first_part) in COMES_BACK_AS:
            came, goes = (split_suffix(each)[1] for each in (listing.first_part, output))
            notice = Notice("format-changed", f"{came} files are only read, so the output is a {goes} file.")
            source = replace(source, empty=replace(source.empty, notices=(*source.empty.notices, notice)))
        job = Job(source, output, budget, verbose, inputs=inputs)
        to_workbook = output is not None and format_of(output) == "xlsx"
        if to_workbook and same_rows:
            check_sheet_size(len(source), len(source.empty.names))
            job, cells = job.in_memory()
            check_fits_sheet(cells)
        if source.empty.format == "xlsx" and not listing.is_folder and (to_workbook or output is None):
            job = replace(job, workbook=kept_workbook(source, keep_workbook))
        yield job


def _frame_output(options: JobOptions) -> Path | None:
    if idle := options.given(["scheduler", *FileOptions.declared()]):
        raise InputError(f"`{idle[0]}=` is for a table in files, but this one is a frame. Leave it out.")
    if isinstance(options.output, bool):
        raise InputError("A frame has no file to name the output after. Give `output=` a path.")
    if options.output is not None:
        check_table_name(options.output)
    return options.output
