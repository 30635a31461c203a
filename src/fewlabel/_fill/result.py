"""What the jobs return in Python."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from fewlabel._fill.filler import unused_options
from fewlabel._io.folders import list_parts
from fewlabel._io.formats import as_arrow, open_source, read_table, write_batches
from fewlabel._io.safe_writing import guarded_run
from fewlabel._io.source import Source
from fewlabel._io.table import ReadOptions, Table, format_of, is_table_name
from fewlabel._jobs.job import Job, Written, batch_bytes
from fewlabel._jobs.options import PredictOptions
from fewlabel._jobs.outputs import check_outputs, check_table_name
from fewlabel._messages import warn
from fewlabel._persist.model_files import note_sources
from fewlabel._report.tables import write_totals
from fewlabel._verdict.printed import summary_lines, summary_of
from fewlabel._verdict.verdict import Verdict
from fewlabel._wording import as_json, printable


class TableResult:
    """A job's table, which may still be on disk, and its summary."""

    def __init__(self, job: Job, written: Written, verdict: Any, lines: Iterable[str]) -> None:
        self.verdict, self.lines = verdict, tuple(lines)
        self.summary: dict[str, Any] = as_json(verdict)
        empty, output = job.source.empty, (job.output or Path()).absolute()
        # Only what `table` and `write` need: a job may hold a whole table, or a cluster's connection.
        inputs, no_rows = tuple(part.absolute() for part in job.inputs), Source.of(empty)
        self._job = Job(no_rows, None, job.memory, False, job.frame, inputs, job.workbook)
        self._rows = output if written.table is None else written.table
        same_dialect = empty.is_text and is_table_name(output) and format_of(output) == empty.format
        delimiter = empty.dialect.delimiter if same_dialect else None
        self._reading = ReadOptions(delimiter=delimiter, expected=tuple(empty.names))

    @cached_property
    def table(self) -> Any:
        return (self._job.frame.restore if self._job.frame else as_arrow)(self._whole())

    def write(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the table, as the command would have.

        A CSV file keeps its input's dialect. Of a pandas index, the levels that have names are written.

        Parameters
        ----------
        path : str or path
            Its suffix gives the format: .csv, .tsv, .csv.gz, .jsonl, .parquet or .xlsx.
        force : bool, default=False
            Replace the file if it exists. The input is never replaced.
        """
        path = Path(path)
        check_table_name(path)
        with guarded_run():
            check_outputs([path], self._job.inputs, force=force)
            if isinstance(self._rows, Path) and format_of(path) != "xlsx":
                source = open_source(list_parts(self._rows), self._reading, batch_bytes(self._job.memory))
                notices = write_batches(source.batches(), path)
            else:
                notices = replace(self._job, output=path).save(self._whole())
        for notice in notices:
            warn(notice)

    def __repr__(self) -> str:
        notes = [f"Note: {notice}" for notice in self.verdict.notices]
        return "\n".join(map(printable, [*self.lines, *[""] * bool(notes), *notes]))

    def _repr_html_(self) -> str:
        done, *lines = (escape(printable(line)) for line in (*self.lines, ""))
        gap = lines.index("")
        parts = [f"<p><strong>{done}</strong></p>", *(f"<p>{line}</p>" for line in lines[:gap])]
        if details := "\n".join(lines[gap:]).strip("\n"):
            parts.append(f'<pre style="white-space: pre-wrap">{details}</pre>')
        parts += [f"<p><small>Note: {escape(printable(each))}</small></p>" for each in self.verdict.notices]
        # Jupyter would take what lies between two prices, $5 and $6, for a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _whole(self) -> Table:
        return read_table(self._rows, self._reading) if isinstance(self._rows, Path) else self._rows


class FillResult(TableResult):
    """A filled table, the model that filled it, and how far to trust it.

    Printing it, or ending a notebook cell with it, shows the verdict.

    Attributes
    ----------
    table : pandas.DataFrame, polars.DataFrame or pyarrow.Table
        The table with its blanks filled, and with the columns that tell fills from labels. It is a new
        frame of the kind that was given, with its index and the types of its other columns. For a path it
        is an Arrow table, typed as by `read_table`. What was streamed to `output` is read on first use.
    summary : dict
        What the command prints with `--json`. Rows are numbered as a spreadsheet shows them; those of a
        frame or a Parquet file count from 1. For several targets, `summary["targets"]` lists each one's.
    model : SpectralClassifier, SpectralRegressor or dict
        The fitted estimator, for `predict` or `save`. For several targets, each one's by its name.
    """

    model: Any = None


def conclude(
    job: Job,
    written: Written,
    estimators: dict[str, Any],
    verdicts: Sequence[Verdict],
    options: PredictOptions,
) -> tuple[FillResult, list[Verdict]]:
    """Writes the totals. Also gives each target's verdict, which now tells of the job's files and options."""
    notices = write_totals(verdicts, options.totals, job.source.empty.dialect) if options.totals else []
    paths = {"output": job.output, "totals_file": options.totals}
    paths |= {name: vars(options).get(name) for name in ("model", "report")}
    files: dict[str, Any] = {name: str(path) for name, path in paths.items() if path}
    told = []
    for each in verdicts:
        unused = unused_options(options, each.target, each.task)
        told.append(replace(each, **files, notices=(*each.notices, *unused, *notices, *written.notices)))
    summary = summary_of(told)
    result = FillResult(job, written, summary, summary_lines(summary, verbose=options.verbose))
    result.model = estimators if len(estimators) > 1 else next(iter(estimators.values()))
    note_sources(result.model, job.inputs)
    return result, told
