"""The options of `predict` and `fill`, and the checks that need no table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from fewlabel._arguments import check_choice, check_number
from fewlabel._errors import InputError
from fewlabel._target.named_target import class_names
from fewlabel._target.target_column import Task
from fewlabel._workflows.filling.risk_choice import RISK_NAMES
from fewlabel._workflows.job_options import JobOptions, LearningOptions, as_name, as_names, as_path, is_path

TASKS = ("classify", "regress", "tags")
# Options that suit only some tasks. Of several targets, they hold for those that they suit.
_SUITED = {"min_confidence": ("classify", "tags"), "max_error": ("classify",)}


@dataclass(frozen=True, kw_only=True)
class PredictOptions(JobOptions):
    """Which cells to fill and which columns to add, whichever way the model came."""

    keep_workbook: bool | None = None
    min_confidence: float | None = None
    edges: Any = None  # a path or a frame
    id: str | None = None
    max_error: float | None = None
    by: str | None = None
    reasons: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_confidence is not None:
            check_number(self.min_confidence, "`min_confidence=`", least=0, most=1)
        if self.max_error is not None:
            check_number(self.max_error, "`max_error=`, a share such as 0.05,", above=0, below=1)
            self._set("max_error", float(self.max_error))
        if self.by is not None:
            self._set("by", as_name(self.by, "by"))
        if self.id is not None:
            self._set("id", as_name(self.id, "id"))
            if self.edges is None:
                raise InputError("`id=` is for `edges=`. To keep a column out of a fit, use `ignore=`.")
        if self.edges is not None and self.scheduler is not None:
            raise InputError("`edges=` needs the whole graph in one process. Leave out `scheduler=`.")

    @property
    def edges_file(self) -> Path | None:
        return Path(self.edges) if is_path(self.edges) else None

    @property
    def keeps_workbook(self) -> bool | None:
        return self.keep_workbook

    def for_task(self, task: str, all_tasks: Sequence[str]) -> Self:
        """For one of several targets. An option that suits none of them stays, to be refused."""
        if task == "tags":  # Their summary names the options that they go without.
            return self
        others = {name for name, suited in _SUITED.items() if task not in suited and {*suited} & {*all_tasks}}
        unset: dict[str, Any] = {each.name: each.default for each in fields(self) if each.name in others}
        return replace(self, **unset)


@dataclass(frozen=True, kw_only=True)
class FillOptions(PredictOptions, LearningOptions):
    task: Task | None = None
    classes: Sequence[str] | None = None
    answers: Path | None = None
    unit: str | None = None
    groups: Sequence[str] = ()
    risk: str = "mean"
    outliers: float = 0.0
    effort: str = "default"
    model: Path | None = None
    report: Path | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.task is not None:
            check_choice(self.task, "`task=`", TASKS)
        if self.classes is not None:
            self._set("classes", class_names(self.classes))
            if self.task not in (None, "classify"):
                raise InputError(
                    f"`classes=` is for one class a row, not `task={self.task!r}`. Leave one out."
                )
        check_choice(self.risk, "`risk=`", RISK_NAMES)
        check_choice(self.effort, "`effort=`", ("fast", "default", "best"))
        check_number(self.outliers, "`outliers=`", least=0, below=0.5)
        self._set("outliers", float(self.outliers))
        self._set("groups", as_names(self.groups))
        if self.unit is not None:
            self._set("unit", as_name(self.unit, "unit"))
        for name in ("answers", "model", "report"):
            self._set(name, as_path(getattr(self, name), name))
        if self.report is not None and self.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(
                f"`report=`: {self.report} does not end in .html, so a browser would not open it. Add that."
            )
        if self.answers is not None and self.scheduler is not None:
            raise InputError("`answers=` needs the whole table in one process. Leave out `scheduler=`.")
        if self.edges is not None and self.id is None:
            raise InputError("`edges=` needs `id=`: the column of the table that source and target refer to.")
