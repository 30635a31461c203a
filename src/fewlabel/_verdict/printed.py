"""Verdicts as lines of text, for the terminal and for notebooks.

The short form is about 20 lines: what was filled, how wrong, the next step, and how many of each. Anything
else is one line of `_findings`, or waits for `verbose=True` in `_facts`.
"""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from fewlabel._columns.cells import counted
from fewlabel._columns.featurizer import ColumnReport, by_kind
from fewlabel._io.conversion import Column, as_text
from fewlabel._learn.assess.judging import FEWEST_RANDOM
from fewlabel._learn.model.conclusions import ClassTotal, QuantityTotal
from fewlabel._learn.model.student import MOST_ERROR
from fewlabel._verdict.totals import GroupTotals, total_name
from fewlabel._verdict.verdict import Verdict, total_figures
from fewlabel._wording import group_name, listed, share, shortened

_PRIORS_SHOWN, _WIDTH, _FEW_GROUPS = 4, 100, 12
_FEW_ROWS, _MANY_ROWS = 7, 300  # of a table, without and with `verbose=True`
_MARKS = {"higher": "+", "lower": "-"}


@dataclass(frozen=True)
class Verdicts:
    """The JSON summary of several targets."""

    output: str | None
    model: str | None
    report: str | None
    totals_file: str | None
    rows: int
    targets: tuple[Verdict, ...]
    notices: tuple[str, ...]  # of all targets, each once


def summary_of(verdicts: Sequence[Verdict]) -> Verdict | Verdicts:
    if len(verdicts) == 1:
        return verdicts[0]
    first, notices = verdicts[0], dict.fromkeys(notice for each in verdicts for notice in each.notices)
    files = first.output, first.model, first.report, first.totals_file
    return Verdicts(*files, first.rows, tuple(verdicts), tuple(notices))


def summary_lines(summary: Verdict | Verdicts, *, verbose: bool = False) -> Iterator[str]:
    files = ", ".join(filter(None, (summary.output, summary.model, summary.report, summary.totals_file)))
    if isinstance(summary, Verdict):
        yield from _lines(summary, verbose, f" Wrote {files}" * bool(files))
        return
    for at, each in enumerate(summary.targets):
        yield from [""] * bool(at)
        yield from _lines(each, verbose)
    yield from ("", f"Wrote {files}") * bool(files)


def _lines(verdict: Verdict, verbose: bool, wrote: str = "") -> Iterator[str]:
    yield verdict.done + wrote
    if not verdict.own_table and 0 < verdict.labeled < verdict.rows:
        yield f"Kept the labels that {verdict.labeled:,} of the {verdict.rows:,} rows already had."
    on_errors = verdict.how_wrong, verdict.on_labels, verdict.on_hints, verdict.promise, verdict.audit
    yield from filter(None, (*on_errors, _cost_of_risk(verdict)))
    if step := verdict.next_step:
        yield f"Next: {step}"
    yield from (f"Warning: {caution}" for caution in verdict.cautions)
    most = _MANY_ROWS if verbose else _FEW_ROWS
    totals = [_totals(verdict, most), _each_group(verdict, _MANY_ROWS if verbose else _FEW_GROUPS)]
    if verdict.totals_by and verdict.target_task.names and not verbose:
        totals = [_cross_table(verdict)]
    facts, findings = fact_lines(_facts(verdict) if verbose else ()), _findings(verdict, verbose)
    for section in *totals, _group_scores(verdict, most), facts, findings:
        if lines := list(section):
            yield from ("", *lines)


def _findings(verdict: Verdict, verbose: bool) -> Iterator[str]:
    if verdict.by_student:
        yield (
            f"To save time, {counted(verdict.by_student, 'clear row')} skipped the encoder, which may add "
            f"about {100 * MOST_ERROR:g} points of error. A fit with `effort='best'` encodes every row, but "
            "takes far longer."
        )
    if verbose and (count := verdict.unfamiliar):
        effect = "lower confidence" if verdict.target_task.names else "a wider range"
        others = "any labeled row" if verdict.labeled or not verdict.own_table else "the other rows"
        yield f"{counted(count, 'row')} {'is' if count == 1 else 'are'} unlike {others}, and got {effect}."
    doubts = [
        f"row {each.row}: {shortened(each.given)}, but {shortened(each.likelier)} is likelier"
        for each in verdict.doubtful[:_MANY_ROWS]
    ]
    if doubts and verbose:
        yield "Labels worth a second look (none was changed):"
        yield from (f"  {each}" for each in doubts)
        yield from _more(len(verdict.doubtful) - _MANY_ROWS, _MANY_ROWS)
    elif doubts:
        yield f"Worth a second look: {counted(len(verdict.doubtful), 'label')}, such as {doubts[0]}."
    if verdict.wrong_labels is not None:
        yield "To review the labels, sort the table by the added column of doubts, largest first."
    elif len(doubts) > 1 and not verbose:
        yield "`audit=True` marks them all in the table."


def _cost_of_risk(verdict: Verdict) -> str:
    if verdict.error is None or verdict.plain_error is None:
        return ""
    amount = verdict.target_task.amount
    risk = verdict.risk + f", discounting {share(verdict.outliers)} of labels" * bool(verdict.outliers)
    cost = f"overall error {amount(verdict.error)}, against {amount(verdict.plain_error)} for a plain fit"
    # The estimate scores every label, so wrong ones hide what discounting them has gained.
    return f"Risk {risk}: {cost}{' (both judged on all labels, wrong ones too)' * bool(verdict.outliers)}."


def _facts(verdict: Verdict) -> Iterator[tuple[str, str]]:
    """Of the fit."""
    if not verdict.own_table:
        return
    amount, random = verdict.target_task.amount, verdict.labeled - verdict.chosen
    rows = f"{verdict.rows:,}, of which {verdict.labeled:,} labeled"
    if verdict.chosen and random >= FEWEST_RANDOM:
        rows += (
            f": {random:,} at random, which judge the model, and {verdict.chosen:,} by choice, to train it"
        )
    yield "Rows", rows
    yield "Links", f"{verdict.links:,}" if verdict.links else ""
    count = len(verdict.target_task.names)
    kinds = {"classify": f"classify, {count:,} classes", "regress": "regress, a quantity"}
    yield "Task", f"{kinds.get(verdict.task, counted(count, 'tag'))}: {verdict.task_reason}"
    yield "No tags", f"{verdict.no_tags:,} of the filled rows" * bool(verdict.no_tags)
    if not verdict.tags and any(recall is not None for recall in verdict.recall.values()):
        worst_first = sorted(
            verdict.recall.items(), key=lambda item: math.inf if item[1] is None else item[1]
        )
        yield "Recall", listed([f"{shortened(name)}: {share(recall)}" for name, recall in worst_first], 10)
    yield from on_columns(verdict.columns)
    heaviest = sorted(verdict.weights.items(), key=lambda item: -item[1])[:_PRIORS_SHOWN]
    yield "Priors", "; ".join(f"{name} {weight:.0%}" for name, weight in heaviest if weight >= 0.005)
    if verdict.blanks and verdict.labels_only_error is not None:
        effect = {"yes": "helped", "no": "did not help"}.get(verdict.unlabeled_helped, "no clear effect")
        yield "Unlabeled", f"{effect}: the labeled rows alone give {amount(verdict.labels_only_error)}"


def _totals(verdict: Verdict, most: int) -> Iterator[str]:
    """A tag also has its counts and scores, even where the totals are withheld."""
    figures = {each.value: total_figures(each) for each in verdict.totals if isinstance(each, ClassTotal)}
    yield from filter(None, [verdict.how_many])
    head, rows = [shortened(verdict.target), *("Share", "90% interval", "Rows") * bool(figures)], []
    head += ["Labeled", "Filled", "Precision", "Recall"] * bool(verdict.tags)
    for name in figures or verdict.tags:
        rows.append([shortened(name), *figures.get(name, ())])
        if tag := verdict.tags.get(name):
            scores = verdict.precision.get(name), verdict.recall.get(name)
            rows[-1] += [f"{tag.labeled:,}", f"{tag.filled:,}", *map(share, scores)]
    yield from _table(head, rows, most)


def _cross_table(verdict: Verdict) -> Iterator[str]:
    """The whole table and a line for each group, with as many of the commonest classes as fit."""
    # Of many periods, the latest matter most.
    latest = verdict.by_columns[0] in verdict.periods
    shown = verdict.totals_by[-_FEW_GROUPS:] if latest else verdict.totals_by[:_FEW_GROUPS]
    totals = [each for each in verdict.totals if isinstance(each, ClassTotal)]
    columns = [
        [group_name(verdict.by), "(all, in rows)", "(all)", *(group_name(each.group) for each in shown)]
    ]
    for total in totals:
        cells = (_in_a_cell(each.total(total.value)) + _mark(each, total.value) for each in shown)
        column = [f"{shortened(total.value, 20)}  ", f"{total.count:,}  ", f"{_in_a_cell(total)}  ", *cells]
        if len(columns) > 1 and sum(2 + max(map(len, each)) for each in [*columns, column]) > _WIDTH:
            break
        columns.append(column)
    yield verdict.how_many + " In brackets are 90% intervals." * bool(verdict.blanks)
    yield from aligned(list(zip(*columns, strict=True)))
    yield from left_out(group=len(verdict.totals_by) - len(shown), column=len(totals) + 1 - len(columns))
    yield from _key_to_marks(verdict)


def _in_a_cell(total: ClassTotal | QuantityTotal) -> str:
    low, high = total.interval
    return total_figures(total)[0] + f" ({100 * low:.0f}-{100 * high:.0f})" * (low < high)


def _mark(group: GroupTotals, name: str) -> str:
    return f" {_MARKS.get(group.differs.get(name, ''), ' ')}"


def _key_to_marks(verdict: Verdict) -> Iterator[str]:
    if count := sum(bool(group.differs) for group in verdict.totals_by):
        yield f"  + and - mark what lies above or below the rest beyond chance, in {counted(count, 'group')}."
    elif len(verdict.totals_by) > 1:
        yield "  No group is shown to differ from the rest beyond chance."


def _each_group(verdict: Verdict, most: int) -> Iterator[str]:
    rows = []
    for group in verdict.totals_by:
        labels = f"{group.labeled:,}{' (few)' * group.few_labels}" * verdict.own_table
        name = group_name(group.group)
        for total in group.totals:
            value = "" if isinstance(total, QuantityTotal) else shortened(total.value)
            part, *rest = total_figures(total)
            rows.append((name, value, part + _mark(group, total_name(total)), *rest, labels))
            name = labels = ""
    head = (shortened(verdict.target), "Share  ", "90% interval", "Rows")
    head = head if verdict.target_task.names else ("", "Mean  ", "90% interval", "Sum")
    yield from _table((group_name(verdict.by), *head, "Labels" * verdict.own_table), rows, most, n_names=2)
    yield from _key_to_marks(verdict)


def _group_scores(verdict: Verdict, most: int) -> Iterator[str]:
    if not verdict.groups:
        return
    amount, compared = verdict.target_task.amount, verdict.groups[0].plain_score is not None
    rows = [
        (
            group_name(each.group),
            f"{each.labeled:,}",
            amount(each.score),
            " to ".join(map(amount, each.interval)),
            amount(each.plain_score or 0) * compared,
        )
        for each in verdict.groups
    ]
    score = "Right" if verdict.target_task.names else "RMSE"
    yield "Held-out results by group, worst first:"
    yield from _table(("Group", "Labels", score, "90% interval", "Plain fit" * compared), rows, most)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]], most: int, n_names: int = 1) -> Iterator[str]:
    most += len(rows) == most + 1  # It takes the line that would tell of it.
    yield from aligned([head, *rows[:most]] * bool(rows), range(n_names))
    yield from _more(len(rows) - most, most)


def aligned(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> Iterator[str]:
    """The columns that are not `left` are set to the right. An empty one is left out."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        padded = (f"{cell:{'<' if at in left else '>'}{width}}" for at, (cell, width) in cells if width)
        yield f"  {'  '.join(padded)}".rstrip()


def shown_texts(column: Column) -> list[str]:
    """Cells to quote, with no more digits than anyone reads."""
    if pa.types.is_floating(column.type):
        return [f"{value:.7g}" if value == value else "" for value in column.fill_null(math.nan).to_pylist()]
    return as_text(column).to_pylist()


def fact_lines(facts: Iterable[tuple[str, str | None]]) -> Iterator[str]:
    return (f"  {name:<10} {text}" for name, text in facts if text)


def on_columns(columns: Sequence[ColumnReport]) -> Iterator[tuple[str, str]]:
    yield "Columns", by_kind([column for column in columns if column.used])
    yield "Left out", by_kind([column for column in columns if not column.used])


def left_out(**counts: int) -> Iterator[str]:
    if more := [counted(count, f"more {what}") for what, count in counts.items() if count]:
        yield f"  and {' and '.join(more)}, which `verbose=True` lists"


def _more(count: int, shown: int) -> Iterator[str]:
    if count > 0:
        where = "`verbose=True`" if shown < _MANY_ROWS else "the JSON summary"
        yield f"  and {count:,} more, which {where} lists"
