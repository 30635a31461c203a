"""What `fill` did and how far to trust it, for people and for `--json`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fewlabel._features.cells import counted
from fewlabel._features.featurizer import ColumnReport

_DOUBTS_SHOWN = 5
_PRIORS_SHOWN = 4


@dataclass(frozen=True)
class DoubtfulLabel:
    row: int  # in the input, as a spreadsheet numbers it
    given: str
    likelier: str
    doubt: float


@dataclass(frozen=True)
class FillSummary:
    output: str | None
    model: str | None
    target: str
    task: str
    task_reason: str
    rows: int
    labeled: int
    filled: int
    left_blank: int
    # An error is a share of rows for classes, and an RMSE for a quantity. None where it cannot be estimated.
    error: float | None
    interval: tuple[float, float] | None
    baseline_error: float | None
    labels_only_error: float | None
    unlabeled_helped: str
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
        yield ""
        for label, text in self._facts():
            if text:
                yield f"  {label:<10} {text}"
        if self.doubtful:
            yield ""
            yield "Labels worth a second look (none was changed):"
            for each in self.doubtful[:_DOUBTS_SHOWN]:
                yield f"  row {each.row}: {_short(each.given)}, but {_short(each.likelier)} is likelier"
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
        if self.error >= self.baseline_error:
            return f"{verdict}. That is no better than {baseline}."
        if self.interval is None or self.interval[1] >= self.baseline_error:
            return f"{verdict}. That is not clearly better than {baseline}."
        return f"{verdict}. That beats {baseline}."

    def _facts(self) -> Iterator[tuple[str, str]]:
        kind = f"{len(self.recall):,} classes" if self.task == "classify" else "a quantity"
        yield "Rows", f"{self.rows:,}, of which {self.labeled:,} labeled"
        yield "Task", f"{self.task}, {kind}: {self.task_reason}"
        worst_first = sorted(self.recall.items(), key=lambda item: math.inf if item[1] is None else item[1])
        yield "Recall", listed([f"{_short(name)}: {_share(recall)}" for name, recall in worst_first], 10)
        yield "Columns", _by_kind([column for column in self.columns if column.used])
        yield "Left out", _by_kind([column for column in self.columns if not column.used])
        heaviest = sorted(self.weights.items(), key=lambda item: -item[1])[:_PRIORS_SHOWN]
        yield "Priors", "; ".join(f"{name} {weight:.0%}" for name, weight in heaviest if weight >= 0.005)
        if self.labels_only_error is not None and self.rows > self.labeled:
            effect = {"yes": "helped", "no": "did not help"}.get(self.unlabeled_helped, "no clear effect")
            yield "Unlabeled", f"{effect}: the labeled rows alone give {self._amount(self.labels_only_error)}"
        yield "Model", self.model or ""

    def _amount(self, error: float) -> str:
        return _share(error) if self.task == "classify" else _figure(error)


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


def _by_kind(columns: Sequence[ColumnReport]) -> str:
    names: dict[str, list[str]] = {}
    for column in columns:
        names.setdefault(column.kind, []).append(_short(column.name))
    return "; ".join(f"{listed(alike, 4)} ({kind})" for kind, alike in names.items())


def _share(share: float | None) -> str:
    if share is None:
        return "unknown"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.995 <= share < 1 else f"{share:.0%}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def _short(text: str) -> str:
    return text if len(text) <= 40 else text[:37] + "..."
