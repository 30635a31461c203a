"""From what the user named to a job, with its outputs settled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewlabel._compute.machine import Machine
from fewlabel._io.folders import list_parts
from fewlabel._io.formats import open_source
from fewlabel._io.table import ReadOptions, format_of
from fewlabel._io.workbook.sheet_writer import check_fits_sheet, check_sheet_size
from fewlabel._workflows.passes.cluster import cluster_job
from fewlabel._workflows.passes.job import Job, batch_bytes
from fewlabel._workflows.passes.outputs import check_outputs, table_output


@contextmanager
def open_job(
    path: Path,
    reading: ReadOptions,
    output: Path | None,
    tag: str,
    resources: Any,
    results: Any,
    *,
    other_inputs: Sequence[Path | None] = (),
    other_outputs: Sequence[Path | None] = (),
) -> Iterator[Job]:
    """Settles the output, by default NAME.tag.EXT, before it reads the table."""
    scheduler, force, verbose = resources.scheduler, results.force, results.verbose
    budget = Machine.from_settings(resources.memory, None, resources.device or "cpu").memory
    listing = list_parts(path)
    output = table_output(output, listing, tag, in_parts=scheduler is not None)
    inputs = [*listing.parts, *filter(None, other_inputs)]
    check_outputs([output, *other_outputs], inputs, force=force, folder=output if scheduler else None)
    if scheduler is not None:
        with cluster_job(scheduler, listing, reading, output, budget, verbose=verbose) as job:
            yield job
        return
    job = Job(open_source(listing, reading, batch_bytes(budget), verbose=verbose), output, budget, verbose)
    if format_of(output) == "xlsx":
        check_sheet_size(len(job.source), len(job.source.empty.names))
        job, table = job.in_memory()
        check_fits_sheet(table)
    yield job
