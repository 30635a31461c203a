"""`fill` with `find=`: rank the unread rows, and say how far the search has come.

No blank is filled. The rows are there to be read, and a guess in a cell would pass for one that was.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from fewlabel._answers.answered_table import AnsweredTable
from fewlabel._answers.answers_file import AnswersFile
from fewlabel._answers.search_steps import page_reading
from fewlabel._columns.cells import counted
from fewlabel._fill.result import FillResult
from fewlabel._jobs.job import Job, Written
from fewlabel._jobs.options import FillOptions
from fewlabel._jobs.search import rank_table
from fewlabel._messages import InputError
from fewlabel._target.target_column import Task
from fewlabel._verdict.finding import Finding


@dataclass(frozen=True)
class RankSummary:
    output: str | None
    report: str | None
    target: str
    rank_column: str
    rows: int
    labeled: int
    finding: Finding
    notices: tuple[str, ...]

    @property
    def done(self) -> str:
        ranked = counted(self.finding.unread + self.finding.skipped, "unread row")
        return f"Ranked {ranked} in {self.rank_column!r}, likeliest first. No blank was filled."

    def lines(self) -> Iterator[str]:
        files = ", ".join(filter(None, (self.output, self.report)))
        yield self.done + f" Wrote {files}" * bool(files)
        if self.finding.unread and not self.finding.stop:
            yield (
                f"Next: sort by it, type {self.finding.sought!r} or another label into each blank from the "
                "top down, and rank again."
            )
        yield from self.finding.lines()


class FindResult(FillResult):
    """Its verdict is a `RankSummary`, and it has no model."""


def find_rows(job: Job, targets: Mapping[str, Task | None], options: FillOptions) -> FindResult:
    (target, task), *others = targets.items()
    if others:
        raise InputError("`find=` looks for a class of one column. Name only one in `target=`.")
    job, table = job.in_memory()
    task, page = task or options.task, None
    if options.answers is not None:
        with closing(AnswersFile(options.answers)) as file:
            answered = AnsweredTable(table, target, file, options.rules(table), task)
            task, page = answered.task, page_reading(answered, str(options.find))
        table = replace(answered.edited(), notices=(*table.notices, *answered.notices))
    table, labels, _, finding, notices = rank_table(table, target, replace(options, task=task), page)
    notices += job.save(table)
    if options.report is not None:
        from fewlabel._report.page import write_finding

        write_finding(finding, labels.name, job.name, options.report)
    summary = RankSummary(
        output=str(job.output) if job.output else None,
        report=str(options.report) if options.report else None,
        target=labels.name,
        rank_column=labels.added.name("rank"),
        rows=len(table),
        labeled=finding.read,
        finding=finding,
        notices=tuple(notices),
    )
    return FindResult(job, Written(None, (), table), summary, summary.lines())
