"""What a sitting tells the page of itself."""

from dataclasses import dataclass
from pathlib import Path

from fewlabel._target.target_column import Task
from fewlabel._workflows.labeling.answers_file import Estimate
from fewlabel._workflows.labeling.progress_figures import Figures
from fewlabel._workflows.labeling.row_cards import RowCard


@dataclass(frozen=True)
class Status:
    """All that is always in view."""

    table: str
    target: str
    task: Task
    task_is_open: bool  # There is no label yet.
    rows: int
    labeled: int
    spot_checks: int
    skipped: int
    skipped_spot_checks: int
    classes: list[tuple[str, int]]  # each with its number of labels, in a steady order
    upcoming: list[RowCard]
    last_step: int | None
    only_spot_checks: bool
    max_error: float
    figures: Figures | None
    curve: list[Estimate]
    doubtful: int
    refitting: bool
    encoded: int
    to_encode: int
    problem: str | None
    notices: list[str]


@dataclass(frozen=True)
class RowList:
    cards: list[RowCard]
    total: int


@dataclass(frozen=True)
class Outputs:
    table: Path
    report: Path
    model: Path
