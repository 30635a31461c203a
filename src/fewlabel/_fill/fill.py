"""`fill`: fit each target on a sample of the table, and then predict its blanks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fewlabel._answers.answered_table import with_answers
from fewlabel._fill.asking import fit_asking
from fewlabel._fill.filler import fill_blanks
from fewlabel._fill.find import find_rows
from fewlabel._fill.fit import fit_targets
from fewlabel._fill.result import FillResult, conclude
from fewlabel._jobs.opening import open_job
from fewlabel._jobs.options import FillOptions
from fewlabel._jobs.sample import draw_sample
from fewlabel._persist.model_files import save
from fewlabel._target.target_column import Task


def fill_table(table: Any, targets: Mapping[str, Task | None], options: FillOptions) -> FillResult:
    """`table` is a path or a frame. `targets` have their task, if the user has named it."""
    inputs = [options.edges_file, options.answers, options.classes.path if options.classes else None]
    outputs = [options.model, options.report, options.totals]
    reading = options.reading(*targets, tasks=targets.values())
    with open_job(table, reading, options, "filled", inputs, outputs) as job:
        options = replace(options, output=job.output)
        if options.find is not None:
            return find_rows(job, targets, options)
        if options.answers is not None:
            job, targets, options = with_answers(job, targets, options.answers, options)
        sample = draw_sample(job, targets, options)
        fits = fit_targets(sample, options) if options.llm is None else [fit_asking(sample, options)]
        written = fill_blanks(job, [fit.filler for fit in fits])
        verdicts = [fit.verdict_on_fills(tally) for fit, tally in zip(fits, written.counts, strict=True)]
        estimators = {fit.read.name: fit.estimator for fit in fits}
        result, verdicts = conclude(job, written, estimators, verdicts, options)
        if options.model is not None:
            save(result.model, options.model)
        if options.report is not None:
            from fewlabel._report.page import write_report

            subjects = [fit.subject(each, job.name) for fit, each in zip(fits, verdicts, strict=True)]
            write_report(subjects, options.report)
        return result
