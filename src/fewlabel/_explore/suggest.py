"""Marking the rows to label next."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Bools
from fewlabel._columns.cells import counted
from fewlabel._estimators.suggest import suggest
from fewlabel._io.table import Table, format_of, split_suffix
from fewlabel._jobs.added_columns import CHECKED, FILL_PARTS, LABELED, TO_CHECK, TO_LABEL, why_tags
from fewlabel._jobs.labels import LabelColumn
from fewlabel._jobs.opening import open_job
from fewlabel._jobs.options import JobOptions, LearningOptions, SuggestOptions
from fewlabel._jobs.search import labels_so_far, rank_table
from fewlabel._messages import InputError, for_command
from fewlabel._target.target_column import read_target
from fewlabel._verdict.finding import Finding
from fewlabel._wording import listed


@dataclass(frozen=True)
class SuggestSummary:
    output: str
    target: str
    mark_column: str
    mark: str
    rows: int
    labeled: int
    suggested: tuple[int, ...]  # rows of the output, as a spreadsheet numbers them
    finding: Finding | None
    notices: tuple[str, ...]

    def lines(self, options: SuggestOptions) -> Iterator[str]:
        if self.finding is not None:
            yield from (*self.finding.lines(), "")
        if not self.suggested:
            yield f"No row is left to mark. Wrote {self.output}"
            return
        yield f"Marked {counted(len(self.suggested), 'row')} to label. Wrote {self.output}"
        yield f"  Rows  {listed([str(row) for row in self.suggested], 30)}"
        yield ""
        every = ", skipping none" * (self.mark == TO_CHECK)
        where = f"into {self.target!r} where {self.mark_column!r} says {self.mark}{every}"
        command = ["fewlabel", "fill", self.output, for_command("`target=`"), self.target]
        command += _repeated(options, ["task", *LearningOptions.declared().keys() - JobOptions.declared()])
        if self.finding is None:
            yield f"Type {where}, then run:"
        else:
            start = "To read on all the same, type" if self.finding.stop else "Type"
            yield f"{start} {self.finding.sought!r} or any other label {where}, then run:"
            command[1] = "suggest"
            command += [*_repeated(options, ["find", "recall"]), "-n", str(options.rows)]
            command += ["-o", str(_next_round(Path(self.output)))]
        yield f"  {shlex.join(command)}"


def _repeated(options: SuggestOptions, names: list[str]) -> Iterator[str]:
    """The flags that give these options their values again."""
    for name in options.given(names):
        flag, value = for_command(f"`{name}=`"), getattr(options, name)
        if isinstance(value, bool):
            yield for_command(f"`{name}={value}`")
        elif isinstance(value, tuple):
            yield from (f"{flag}={each}" for each in value)
        else:
            yield from (flag, str(value))


def _next_round(output: Path) -> Path:
    """A search takes many rounds, and the usual name would grow with each."""
    stem, suffix = split_suffix(output)
    found = re.fullmatch(r"(.*?)(?:\.suggested)?(?:\.round(\d+))?", stem, re.DOTALL)
    assert found is not None
    return output.with_name(f"{found[1]}.round{int(found[2] or 1) + 1}{suffix}")


def suggest_table(path: Path, target: str, options: SuggestOptions) -> SuggestSummary:
    with open_job(path, options.reading(target), options, "suggested", whole=True) as job:
        table, output = job.source.whole(), job.output
        assert output is not None
        finding = None
        if options.find is None:
            labels, chosen, notices = choose_rows(table, target, options)
        else:
            table, labels, order, finding, notices = rank_table(table, target, options)
            labels.added.check_room_for_marks()
            chosen = np.isin(np.arange(len(table)), order[: options.rows])
        marked = _with_marks(table, labels, chosen, random=options.random)
        notices += job.save(marked)
    if job.workbook:  # Its rows stay where they are.
        rows = table.rows[chosen]
    else:
        rows = np.arange(len(table)) + 2
        if format_of(output) in ("csv", "tsv", "xlsx"):  # These hold the copied rows too.
            rows += len(table.copied.above)
            for run, following in table.runs():
                rows[run.stop :] += len(following)
        rows = rows[chosen] - (format_of(output) == "jsonl")
    return SuggestSummary(
        output=str(output),
        target=labels.name,
        mark_column=labels.added.name("suggested"),
        mark=TO_CHECK if options.random else TO_LABEL,
        rows=len(table),
        labeled=labels.counts.labeled,
        suggested=tuple(rows.tolist()),
        finding=finding,
        notices=tuple(notices),
    )


def choose_rows(
    table: Table, target_name: str, options: SuggestOptions
) -> tuple[LabelColumn, Bools, list[str]]:
    """The labels so far, the rows to label next, and notices."""
    count, task = options.rows, options.task
    X, rules, labels, notices = labels_so_far(table, target_name, options)
    name = labels.name
    labels.added.check_room_for_marks()
    pending = (labels.added.marked() if options.random else labels.added.spot_checks()) & ~labels.given
    if pending.any():
        notices.append(f"The marks stay on {counted(pending.sum(), 'row')} that you have not labeled yet.")
    blanks = labels.counts.blank
    if not blanks:
        raise InputError(f"Every row of {name!r} has a label, so there is none to suggest.")
    if blanks < count:
        notices.append(f"Only {blanks:,} of the rows lack a label, so all of those are marked.")

    y = None
    if options.random or why_tags(table, name, task):  # Tags are spread over the table, as quantities are.
        y, task = np.where(labels.given, 0, np.nan), "regress"
    elif labels.given.any():
        try:
            target = read_target(labels.column, name, task, labels.rules, table.rows)
            y, task = target.values, target.task
            notices += target.notices
        except InputError as error:
            # Labels too few to learn from are the very reason to ask for more.
            y, task = np.where(labels.given, "labeled", np.array(None)), "classify"
            notices.append(f"The choice avoids the labeled rows, but cannot use their values yet. {error}")
    chosen, offered = np.zeros(len(table), dtype=bool), np.flatnonzero(~labels.kept)
    rows = suggest(
        X.take(offered) if labels.kept.any() else X,
        None if y is None else y[offered],
        count,
        task="classify" if task == "classify" else "regress",
        random=options.random,
        preprocess=rules,
        random_state=options.seed,
        verbose=options.progress,
    )
    chosen[offered[rows]] = True
    return labels, chosen, notices


def _with_marks(table: Table, labels: LabelColumn, picked: Bools, *, random: bool) -> Table:
    added, given = labels.added, labels.given
    asked = picked | (added.spot_checks() & ~given & random)  # Skipped spot checks are asked for again.
    # A spot check also hides the guess, which would sway the label that is to judge it.
    table = labels.emptied(table, asked, FILL_PARTS if random else ("source",))
    # A new choice replaces the last one's unanswered rows. A spot check's stay, or it would not be random.
    checks = np.where(picked, random, added.spot_checks())
    marked = checks | picked | (added.marked() & (given | random))
    marks = pa.array([TO_LABEL, LABELED, TO_CHECK, CHECKED]).take(pa.array(2 * checks + given, mask=~marked))
    return table.with_column(added.name("suggested"), marks)
