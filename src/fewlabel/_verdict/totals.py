"""What predicting a table adds up to, and the totals that follow from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel._arrays import Ints
from fewlabel._columns.cells import counted
from fewlabel._learn.model.conclusions import ClassTotal, QuantityTotal, RowSums, Totaller, Totals
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._messages import Notice
from fewlabel._target.tasks import TargetTask
from fewlabel._verdict.differences import differences
from fewlabel._verdict.grouping import ByGroup, Group, Grouping, places_among
from fewlabel._wording import figure

_FEW_LABELS = 20
_SIDES = {1: "higher", -1: "lower"}


@dataclass(frozen=True)
class GroupTotals:
    group: str | Group | None  # None for a blank cell, and a tuple only where `by=` has several columns
    rows: int
    labeled: int  # those that judge
    few_labels: bool
    totals: Totals
    differs: dict[str, str]  # from the other groups beyond chance: "higher" or "lower", by `total_name`

    @property
    def values(self) -> Group:
        return self.group if isinstance(self.group, tuple) else (self.group,)

    def total(self, name: str) -> ClassTotal | QuantityTotal:
        return next(each for each in self.totals if total_name(each) == name)


def total_name(total: ClassTotal | QuantityTotal) -> str:
    return total.value if isinstance(total, ClassTotal) else "mean"


def figures_of(total: ClassTotal | QuantityTotal) -> tuple[float, float, float]:
    """The share or the mean, and the ends of its interval."""
    return total.share if isinstance(total, ClassTotal) else total.mean, *total.interval


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Counts over some rows of one target. Those of a table's batches add up to the table's."""

    rows: int = 0
    labeled: int = 0
    blank: int = 0
    untouched: int = 0  # an earlier run's predictions, which are blanks again
    taken_over: int = 0  # and those that the user changed or confirmed
    spot_checks: int = 0
    skipped: int = 0  # spot checks without a label
    filled: int = 0
    unfamiliar: int = 0
    by_student: int = 0
    unbounded: int = 0  # quantities without a range
    untagged: int = 0
    filled_with: Counter[str] = field(default_factory=Counter)  # each tag
    unread_photos: Counter[str] = field(default_factory=Counter)
    sums: ByGroup = field(default_factory=ByGroup)  # of `RowSums`

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: own + vars(other)[name] for name, own in vars(self).items()})

    @classmethod
    def of_sample(cls, model: FittedModel, answers: NDArray[Any], n_rows: int, n_blank: int) -> "Tally":
        """Of the table that `model` was fitted on, from its `answers` for a random sample of the blanks."""
        return cls(
            rows=n_rows,
            labeled=n_rows - n_blank,
            blank=n_blank,
            filled=n_blank,
            unfamiliar=round(n_blank * answers["unfamiliar"].sum() / max(len(answers), 1)),
            sums=ByGroup({(): RowSums.of(model.task, model.labeled.labels, answers, n_blank)}),
        )


def sums_by_group(
    task: TargetTask,
    groups: Sequence[Group],
    labels: tuple[NDArray[Any], Ints],
    answers: tuple[NDArray[Any], Ints],
) -> ByGroup:
    """`labels` and `answers` each come with their rows' indices in `groups`."""

    def split(values: NDArray[Any], at: Ints) -> list[NDArray[Any]]:
        ends = np.cumsum(np.bincount(at, minlength=len(groups)))[:-1]
        return np.split(values[np.argsort(at, kind="stable")], ends)

    parts = zip(groups, split(*labels), split(*answers), strict=True)
    return ByGroup(
        (group, RowSums.of(task, own, found)) for group, own, found in parts if len(own) or len(found)
    )


def estimate_totals(
    model: FittedModel, tally: Tally, by: Grouping, label_groups: Sequence[Group] | None
) -> tuple[Totals, tuple[GroupTotals, ...], list[Notice]]:
    """Overall, and by group.

    `label_groups` has the group of each of the model's labels, if they are rows of this table.
    """
    merged = by.merged(tally.sums, lambda own: own.n_rows)
    if (totaller := Totaller.of(model)) is None or not merged:
        text = "There are too few labels for totals, so `by=` went unused. Label some random rows."
        return (), (), [Notice("no-totals", text)] * bool(merged and by.columns)
    sums, notices = list(merged.values()), [*by.notices]
    whole = sum(sums[1:], sums[0])
    if whole.n_blank and not totaller.predictions_helped:
        text = "The predictions added next to nothing to the totals, which rest on the labels alone."
        notices.append(Notice("totals-from-labels", text))
    if model.task.name == "classify" and (foreign := round(whole.n_labeled - whole.labels.sum())):
        text = f"The totals do not list {counted(foreign, 'label')} of classes that the model lacks."
        notices.append(Notice("classes-not-in-totals", text))
    if label_groups is not None and len(typos := model.labeled[model.labeled.typos()]):
        shift = figure(abs(float((typos.labels - typos.held_out).sum())))
        text = (
            f"The totals count {counted(len(typos), 'likely typo')} as typed, which moves the sum by about "
            f"{shift}. Correct any that is wrong, and fill again."
        )
        notices.append(Notice("typos-in-totals", text))
    if not by.columns:
        return totaller.overall(whole), (), notices
    groups = np.full(len(model.labeled), -1) if label_groups is None else places_among(label_groups, merged)
    found = totaller.by_group(sums, groups)
    marks = _marks(model, [totals for _, totals in found], [each.n_rows for each in sums])
    names = [group if len(group) > 1 else group[0] for group in merged]
    by_group = tuple(
        GroupTotals(name, own.n_rows, n, n < _FEW_LABELS and own.n_blank > 0, totals, differs)
        for name, own, (n, totals), differs in zip(names, sums, found, marks, strict=True)
    )
    return totaller.overall(whole), by_group, notices


def _marks(model: FittedModel, totals: Sequence[Totals], rows: Sequence[int]) -> list[dict[str, str]]:
    task, names = model.task, model.task.names or ["mean"]
    by_name = [{total_name(each): figures_of(each) for each in own} for own in totals]
    figures = np.array([[own[name] for name in names] for own in by_name])
    n_free = 1 if task.name == "classify" and len(names) == 2 else len(names)
    sides = differences(np.array(rows), figures, None if task.names else model.labeled.labels, n_free)
    return [{name: _SIDES[side] for name, side in zip(names, own, strict=True) if side} for own in sides]
