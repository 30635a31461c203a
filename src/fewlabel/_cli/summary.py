"""What `fill` did and how far to trust it, for people and for `--json`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fewlabel._columns.cells import counted
from fewlabel._columns.featurizer import ColumnReport
from fewlabel._report.wording import figure, group_name, share, shortened, standing

_DOUBTS_SHOWN = 5
_GROUPS_SHOWN = 12
_PRIORS_SHOWN = 4
_GROUP_RISKS = ("balanced", "worst-group")


@dataclass(frozen=True)
class DoubtfulLabel:
    row: int  # in the input, as a spreadsheet numbers it
    given: str
    likelier: str
    doubt: float


@dataclass(frozen=True)
class GroupResult:
    group: tuple[str | None, ...]  # a value for each column of --groups, then the class if the risk has it
    labeled: int
    score: float  # held-out accuracy, or RMSE
    interval: tuple[float, float]
    plain_score: float | None


@dataclass(frozen=True)
class FillSummary:
    output: str | None
    model: str | None
    report: str | None
    target: str
    task: str
    task_reason: str
    rows: int
    labeled: int
    filled: int
    left_blank: int
    links: int | None
    # An error is a share of rows for classes, and an RMSE for a quantity. None where it cannot be estimated.
    error: float | None
    interval: tuple[float, float] | None
    baseline_error: float | None
    labels_only_error: float | None
    unlabeled_helped: str
    risk: str
    outliers: float
    plain_error: float | None  # with neither --risk nor --outliers, if one was given
    groups: tuple[GroupResult, ...]
    neglected_class: str | None
    recall: dict[str, float | None]
    weights: dict[str, float]
    columns: tuple[ColumnReport, ...]
    doubtful: tuple[DoubtfulLabel, ...]
    warnings: tuple[str, ...]
    notices: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        yield filled_line(self.target, self.filled, self.left_blank, self.output)
        yield self._verdict()
        for warning in self.warnings:
            yield f"Warning: {warning}"
        if self.neglected_class is not None:
            yield (
                f"Warning: The class {shortened(self.neglected_class)!r} is hardly ever predicted. "
                "If it matters as much as the others, add --risk balanced."
            )
        yield ""
        for label, text in self._facts():
            if text:
                yield f"  {label:<10} {text}"
        if self.groups:
            yield ""
            yield from self._group_table()
        if self.doubtful:
            yield ""
            yield "Labels worth a second look (none was changed):"
            for each in self.doubtful[:_DOUBTS_SHOWN]:
                yield f"  row {each.row}: {shortened(each.given)}, but {shortened(each.likelier)} is likelier"
            if len(self.doubtful) > _DOUBTS_SHOWN:
                yield f"  and {len(self.doubtful) - _DOUBTS_SHOWN:,} more, which --json lists"

    def _verdict(self) -> str:
        if self.error is None:
            return "There are too few labels to estimate the error. Add some: `fewlabel suggest` picks rows."
        verdict = f"Estimated error: {self._amount(self.error)}"
        if self.task == "classify":
            verdict += " of predictions wrong" + ", counting those left blank" * bool(self.left_blank)
        else:
            verdict += " as root mean square"
        if self.interval is not None:
            verdict += f" (90% interval {' to '.join(map(self._amount, self.interval))})"
        if self.baseline_error is None:
            return f"{verdict}."
        guess = "the commonest class" if self.task == "classify" else "the mean"
        baseline = f"always guessing {guess} ({self._amount(self.baseline_error)})"
        rank = standing(self.error, self.interval[1] if self.interval else None, self.baseline_error)
        if rank == "better":
            return f"{verdict}. That beats {baseline}."
        traded = ", but --risk trades overall error for the small groups" * (self.risk in _GROUP_RISKS)
        return f"{verdict}. That is {rank} than {baseline}{traded}."

    def _facts(self) -> Iterator[tuple[str, str]]:
        kind = f"{len(self.recall):,} classes" if self.task == "classify" else "a quantity"
        yield "Rows", f"{self.rows:,}, of which {self.labeled:,} labeled"
        yield "Links", f"{self.links:,}" if self.links else ""
        yield "Task", f"{self.task}, {kind}: {self.task_reason}"
        yield "Risk", self._cost_of_risk()
        worst_first = sorted(self.recall.items(), key=lambda item: math.inf if item[1] is None else item[1])
        yield "Recall", listed([f"{shortened(name)}: {share(recall)}" for name, recall in worst_first], 10)
        yield "Columns", by_kind([column for column in self.columns if column.used])
        yield "Left out", by_kind([column for column in self.columns if not column.used])
        heaviest = sorted(self.weights.items(), key=lambda item: -item[1])[:_PRIORS_SHOWN]
        yield "Priors", "; ".join(f"{name} {weight:.0%}" for name, weight in heaviest if weight >= 0.005)
        if self.labels_only_error is not None and self.rows > self.labeled:
            effect = {"yes": "helped", "no": "did not help"}.get(self.unlabeled_helped, "no clear effect")
            yield "Unlabeled", f"{effect}: the labeled rows alone give {self._amount(self.labels_only_error)}"
        yield "Model", self.model or ""
        yield "Report", self.report or ""

    def _cost_of_risk(self) -> str:
        if self.error is None or self.plain_error is None:
            return ""
        chosen = self.risk + f", discounting {share(self.outliers)} of labels" * bool(self.outliers)
        own, plain = self._amount(self.error), self._amount(self.plain_error)
        # The estimate scores every label, so wrong ones hide what discounting them has gained.
        caveat = " (both judged on all labels, wrong ones too)" * bool(self.outliers)
        return f"{chosen}: overall error {own}, against {plain} for a plain fit{caveat}"

    def _group_table(self) -> Iterator[str]:
        yield "Held-out results by group, worst first:"
        rows = [
            ("Group", "Labels", "Right" if self.task == "classify" else "RMSE", "90% interval", "Plain fit")
        ]
        for each in self.groups[:_GROUPS_SHOWN]:
            interval = " to ".join(map(self._amount, each.interval))
            plain = self._amount(each.plain_score or 0)
            rows.append(
                (group_name(each.group), f"{each.labeled:,}", self._amount(each.score), interval, plain)
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        widths = widths[:-1] if self.groups[0].plain_score is None else widths
        for name, *figures in rows:
            yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        if len(self.groups) > _GROUPS_SHOWN:
            yield f"  and {len(self.groups) - _GROUPS_SHOWN:,} more, which --json lists"

    def _amount(self, error: float) -> str:
        return share(error) if self.task == "classify" else figure(error)


def filled_line(target: str, filled: int, left_blank: int, output: str | None) -> str:
    if not filled and not left_blank:
        done = f"Every row of {target!r} has a label, so there was nothing to fill"
    else:
        done = f"Filled {counted(filled, 'blank')} in {target!r}"
        done += f" and left {left_blank:,} below --min-confidence" * bool(left_blank)
    return f"{done}. Wrote {output}" if output else f"{done}."


def listed(items: Sequence[str], most: int) -> str:
    if len(items) <= most + 1:
        return ", ".join(items)
    return f"{', '.join(items[:most])} and {len(items) - most:,} more"


def by_kind(columns: Sequence[ColumnReport]) -> str:
    names: dict[str, list[str]] = {}
    for column in columns:
        names.setdefault(column.kind, []).append(shortened(column.name))
    return "; ".join(f"{listed(alike, 4)} ({kind})" for kind, alike in names.items())
