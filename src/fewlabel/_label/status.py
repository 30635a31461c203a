"""What a sitting tells the page of itself."""

from dataclasses import dataclass
from typing import Literal

from fewlabel._answers.answers_file import Estimate, Label
from fewlabel._label.finder import ShownFinding
from fewlabel._label.rows import RowCard
from fewlabel._label.sample_fit import Figures
from fewlabel._target.target_column import Task


@dataclass(frozen=True)
class Status:
    """All that is always in view."""

    table: str
    target: str
    task: Task
    task_is_open: bool  # There is no label yet.
    themes: Literal["finding", "found"] | None  # while they can become the classes
    rows: int
    columns_left_out: int
    labeled: int
    spot_checks: int
    skipped: int
    open: int  # rows with neither a label nor a skip
    answers: int  # rows that have one, skips included
    classes: list[tuple[str, int]]  # each with its number of labels, in a steady order
    listed: bool  # The user has named the classes, so another is likely a slip.
    descriptions: dict[str, str]
    keys: dict[str, str]  # by class
    upcoming: list[RowCard]  # lent to the tab that asks
    withdrawn: list[int]  # of the rows that it holds, those that are answered or lent to another
    only_spot_checks: bool
    max_error: float
    figures: Figures | None
    sought: str | None  # the class, with `find=`
    finding: ShownFinding | None
    curve: list[Estimate]
    doubtful: int
    refitting: bool
    downloading: list[str]
    encoded: int
    to_encode: int
    problem: str | None
    notices: list[str]


@dataclass(frozen=True)
class RowList:
    cards: list[RowCard]
    total: int


@dataclass(frozen=True)
class Outcome:
    """Of one of a tab's actions."""

    step: int | None = None  # in the answers file
    label: Label | None = None  # as it was stored
    refusal: str | None = None
