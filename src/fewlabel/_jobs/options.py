"""Every option of every job, declared once: its name, type, default, check and help.

A field is a keyword in Python and, with dashes, a flag of each command whose class has it. To add an option,
add a field here, and give the Python function a parameter and a docstring entry of that name. A rule that
ties two options together goes in `_NEEDS` or `_EXCLUDES`, or else in its class's `__post_init__`.

`--help` reads this module, so it imports NumPy and Arrow only inside functions.
"""

# ruff: noqa: RUF009  (a section and `like` return a `dataclasses.field`)

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel._jobs.declaring import (
    ADDRESS,
    COLUMN,
    COLUMNS,
    DELIMITER,
    OUTPUT,
    SWITCH,
    Kind,
    Options,
    Section,
    as_names,
    file,
    is_path,
    names,
    number,
    one_of,
    whole_number,
    word,
)
from fewlabel._messages import InputError

if TYPE_CHECKING:
    from fewlabel._columns.rules import ColumnRules
    from fewlabel._compute.machine import Machine
    from fewlabel._io.table import Mark, ReadOptions, Table
    from fewlabel._jobs.codebook import Codebook
    from fewlabel._target.target_column import Task

MAIN, RESULT, LEARNING, READING, FILE, RUNNING = Section
TASKS = ("classify", "regress", "tags")
TASK = one_of("auto", *TASKS)
_PICTURE = file(".png", ".svg", ".pdf")

_NEEDS = {
    ("recall", "find"): "`recall=` says when a search can stop. Name its class with `find=`.",
    ("id", "edges"): "`id=` is for `edges=`. To keep a column out of a fit, use `ignore=`.",
    ("llm_rows", "llm"): "`llm_rows=` is for `llm=`. Name the server too, or leave it out.",
    ("color", "plot"): "`color=` is for the map. Add `plot='MAP.png'`, or name the column in `ignore=`.",
}
_EXCLUDES = {
    ("header_row", "header"): "`header_row=` and `header=False` contradict each other. Give one of them.",
    ("edges", "scheduler"): "`edges=` needs the whole graph in one process. Leave out `scheduler=`.",
    ("answers", "scheduler"): "`answers=` needs the whole table in one process. Leave out `scheduler=`.",
    ("find", "random"): "`find=` marks the likeliest rows, and `random=True` any. Give one of them.",
}


# The options that jobs share.


@dataclass(frozen=True, kw_only=True)
class FileOptions(Options):
    """How to read a file."""

    sheet: str | None = FILE(None, word("NAME"), "A sheet, by name or number.")
    encoding: str | None = FILE(None, Kind("NAME"), "For text not in UTF-8, such as cp1252.")
    delimiter: str | None = FILE(None, DELIMITER, "What separates the cells.")
    header_row: int | None = FILE(None, whole_number(1), "The row of column names.")
    header: bool = FILE(True, SWITCH, "Without one, the columns are 'column 1' and so on.")

    def __post_init__(self) -> None:
        super().__post_init__()
        given = set(self.given())
        broken = [text for (name, needed), text in _NEEDS.items() if name in given and needed not in given]
        if broken := broken + [text for both, text in _EXCLUDES.items() if given.issuperset(both)]:
            raise InputError(broken[0])

    def reading(
        self, *targets: str | None, expected: tuple[str, ...] = (), tasks: Iterable[str | None] = ()
    ) -> "ReadOptions":
        """The header is known by the `expected` names, or else by the targets, which have `tasks`."""
        from fewlabel._io.table import ReadOptions

        named, usual = tuple(filter(None, targets)), vars(self).get("task")
        tags = tuple(name for name, task in zip_longest(named, tasks) if (task or usual) == "tags")
        file = self.encoding, self.delimiter, self.sheet, self.header_row
        return ReadOptions(*file, expected or named, named, self.header, tags)


@dataclass(frozen=True, kw_only=True)
class JobOptions(FileOptions):
    """Where a job runs and writes. An `output` of True is the usual name, beside the input."""

    output: Path | bool | None = MAIN(None, OUTPUT, "Where to write. The suffix gives the format.", "-o")
    force: bool = RUNNING(False, SWITCH, "Replace outputs that exist.")
    quiet: bool = RUNNING(False, SWITCH, "Print no progress, notes or text summary.", "-q")
    memory: str | int = RUNNING("2GB", Kind("SIZE"), "The memory budget, such as 500MB.")
    device: str | None = RUNNING(None, Kind("NAME"), "cpu, or a PyTorch device such as cuda.")
    scheduler: str | None = RUNNING(
        None, ADDRESS, "Work on this Dask cluster, or on `local` processes. Writes Parquet parts."
    )

    def machine(self, n_jobs: int | None = None) -> "Machine":
        from fewlabel._compute.machine import Machine

        return Machine.from_settings(self.memory, n_jobs, self.device or "cpu")

    @property
    def progress(self) -> bool:
        return not self.quiet


@dataclass(frozen=True, kw_only=True)
class NumberOptions(JobOptions):
    """For a job that learns from columns of numbers."""

    seed: int = RUNNING(0, whole_number(0, 2**32 - 1), "The same seed gives the same result.")
    ignore: Sequence[str] = MAIN((), COLUMNS, "Do not learn from this column.")
    missing: Sequence[str] = READING((), names("MARK"), "Read this as a blank, such as -999.")
    decimal: "Mark | None" = READING(
        None,
        one_of(".", ",", metavar="MARK"),
        "'.' or ',', for numbers such as 1.234 that could have either.",
    )

    def rules(self, table: "Table") -> "ColumnRules":
        """Where a column's own values leave the decimal mark open, the rest of the file settles it."""
        from fewlabel._columns.rules import ColumnRules

        own: dict[str, Any] = vars(self) | {"decimal": self.decimal or table.dialect.decimal}
        return ColumnRules(**{each.name: own[each.name] for each in fields(ColumnRules) if each.name in own})

    def settings(self, rules: "ColumnRules") -> dict[str, Any]:
        """The same options, as the parameters of an estimator."""
        own = {
            "preprocess": rules,
            "random_state": self.seed,
            "memory": self.memory,
            "verbose": self.progress,
        }
        return own | ({"device": self.device} if self.device else {})


@dataclass(frozen=True, kw_only=True)
class LearningOptions(NumberOptions):
    """For a job that learns from columns of any kind."""

    not_missing: Sequence[str] = READING((), names("MARK"), "Read this mark, such as N/A, as a class.")
    day_first: bool | None = READING(None, SWITCH, "For dates such as 01/02/2024 that could be either.")
    keep: Sequence[str] = READING((), COLUMNS, "Use a column that would be left out.")
    categorical: Sequence[str] = READING((), COLUMNS, "Read this column as categories.")
    text: Sequence[str] = READING((), COLUMNS, "Read this column as text.")
    images: Sequence[str] = READING((), COLUMNS, "Read this column as the paths of photos.")
    encoder: str = READING(
        "auto",
        Kind("NAME|FOLDER|none"),
        "The pretrained model that reads text. auto picks one that suits its language.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        blanks = {mark.strip().casefold() for mark in self.missing}
        if both := [mark for mark in self.not_missing if mark.strip().casefold() in blanks]:
            raise InputError(f"`missing=` and `not_missing=` both name {both[0]!r}. Leave it out of one.")


@dataclass(frozen=True, kw_only=True)
class FindOptions(LearningOptions):
    """For a job that can search for the rows of one class."""

    find: str | None = MAIN(
        None,
        word("CLASS"),
        "Put the likeliest rows of this class first. A sentence may describe it: 'CLASS: sentence'.",
    )
    recall: float | None = RESULT(
        None,
        number("SHARE", "a share such as 0.95", above=0, below=1),
        "With `find=`, say when this share of the class is found, such as 0.95, with 90% confidence.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.find is not None and vars(self).get("task") == "regress":
            raise InputError("`find=` is for a class or a tag, not `task='regress'`. Leave one out.")


_WITH_FIND = set(FindOptions.declared()) - {"scheduler"}
_WITH_FIND |= {"task", "answers", "report", "keep_workbook", "effort", "verbose"}


# The options of each job.


@dataclass(frozen=True, kw_only=True)
class PredictOptions(JobOptions):
    """Which cells to fill and which columns to add, whichever way the model came."""

    max_error: float | None = MAIN(
        None,
        number("SHARE", "a share such as 0.05", above=0, below=1),
        "Fill only as many cells as keep their error within SHARE, such as 0.05, with 90% confidence.",
    )
    min_confidence: float | None = RESULT(
        None,
        number("P", least=0, most=1),
        "Leave a cell blank if its label is less likely than P, such as 0.8.",
    )
    reasons: bool = RESULT(False, SWITCH, "Add COL_reason: the most similar labeled rows, and what decided.")
    by: Sequence[str] = RESULT(
        (), COLUMNS, "Also estimate the totals for each value or period of this column."
    )
    totals: Path | None = RESULT(
        None,
        replace(file(".csv", ".xlsx", ".png", ".svg"), metavar="FILE"),
        "Also write the totals, as a table (.csv, .xlsx) or a chart (.png, .svg).",
    )
    verbose: bool = RESULT(False, SWITCH, "Print every class and group, and how the fit went.")
    keep_workbook: bool | None = RESULT(
        None, SWITCH, "Write into a copy of your workbook (the default), or only the table."
    )
    # A path or a frame.
    edges: Any = LEARNING(
        None, Kind("FILE", typed_as=Path), "Links between rows: source, target and optionally weight."
    )
    id: str | None = LEARNING(None, COLUMN, "The column that `edges=` refers to.")

    @property
    def edges_file(self) -> Path | None:
        return Path(self.edges) if is_path(self.edges) else None


@dataclass(frozen=True, kw_only=True)
class FillOptions(PredictOptions, FindOptions):
    """`task` is that of one target. The front doors take one for each, through `tasks_by_target`."""

    task: "Task | None" = MAIN(
        None,
        replace(TASK, typed_as=list[str]),
        "Classes, a quantity, or tags such as 'a; b'. Give it once, or once per target.",
    )
    classes: "Codebook | None" = MAIN(
        None,
        Kind("A,B,C|FILE"),
        "The classes' names, or a table with class and description. With text, they can stand in for labels.",
    )
    hints: Sequence[str] = LEARNING(
        (), COLUMNS, "A column of guesses at the class, such as a language model's."
    )
    # An address or a function.
    llm: Any = LEARNING(
        None, Kind("URL"), "Get hints from this server with OpenAI's chat API. Rows go there."
    )
    llm_model: str | None = LEARNING(None, Kind("NAME"), "The model that `llm=` is to run.")
    llm_rows: int = LEARNING(500, whole_number(1, 30_000), "The most rows to ask `llm=` about.")
    report: Path | None = MAIN(None, file(".html", ".htm"), "Also write a page with plots.")
    model: Path | None = MAIN(None, file(), "Also save the model, for `predict`.")
    groups: Sequence[str] = RESULT((), names("COL[,COL]"), "Report the error in each group of these columns.")
    audit: bool = RESULT(
        False, SWITCH, "Add COL_doubt and COL_likelier, and estimate the share of wrong labels."
    )
    answers: Path | None = LEARNING(None, file(), "Also take the labels that `label` saved here.")
    unit: str | None = LEARNING(
        None, COLUMN, "Rows that share it, such as one patient's visits, are held out together."
    )
    risk: str = LEARNING(
        "mean",
        one_of("mean", "balanced", "worst-group", "cvar", "chi2", metavar="NAME"),
        "Whose errors count: mean, every row alike; balanced, every class and group alike; worst-group; or "
        "cvar or chi2, the hardest rows.",
    )
    outliers: float = LEARNING(
        0.0,
        number("SHARE", "a share such as 0.1", least=0, below=0.5),
        "Discount this share of the labels as wrong.",
    )
    effort: str = LEARNING(
        "default",
        one_of("fast", "default", "best"),
        "Time against accuracy. best adds two encoders for English text (570 MB, with the extra models), "
        "and elsewhere gains next to nothing.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.classes is not None:
            object.__setattr__(self, "classes", book := _codebook(self.classes, self.encoding))
            if len(book) < 2:
                raise InputError(f"`classes=` needs two names or more, such as 'a,b'; got {list(book)}.")
            if self.task not in (None, "classify"):
                raise InputError(
                    f"`classes=` is for one class a row, not `task={self.task!r}`. Leave one out."
                )
        if self.find is not None and (idle := self.given(self.declared().keys() - _WITH_FIND)):
            raise InputError(f"`find=` ranks rows and fills none, so `{idle[0]}=` has no use. Leave one out.")
        if not callable(self.llm):
            _check_llm(self.llm, self.llm_model)
        if self.edges is not None and self.id is None:
            raise InputError("`edges=` needs `id=`: the column of the table that source and target refer to.")


@dataclass(frozen=True, kw_only=True)
class LabelOptions(FindOptions):
    task: "Task | None" = MAIN(
        None, TASK, "One class, a quantity or several tags. The page asks if it cannot tell."
    )
    classes: str = MAIN("", Kind("A,B,C|FILE"), "Classes or tags to list in this order, or a table of them.")
    hints: Sequence[str] = FillOptions.like("hints")
    max_error: float | None = PredictOptions.like(
        "max_error", "The error that you accept, such as 0.1. The page can change it."
    )
    answers: Path | None = RESULT(None, file(), "Where to keep the answers. By default, NAME.COL.answers.")
    effort: str = FillOptions.like("effort")
    browser: bool = RUNNING(True, SWITCH, "Whether to open the page in the browser.")
    port: int = RUNNING(0, whole_number(0, 65535), "The page's port. By default, a free one.")

    not_taken = ("force", "quiet", "scheduler")

    @property
    def listed(self) -> "Codebook":
        return _codebook(self.classes, self.encoding)

    def for_fill(self) -> FillOptions:
        """The page keeps its own list of classes, which grows."""
        return FillOptions.of(vars(self) | {"classes": None})


@dataclass(frozen=True, kw_only=True)
class SuggestOptions(FindOptions):
    rows: int = MAIN(20, whole_number(1), "How many rows to mark.", "-n")
    random: bool = MAIN(
        False, SWITCH, "Draw them at random, as a spot check. Only such labels judge the model."
    )
    task: "Task | None" = MAIN(None, TASK, "One class, a quantity or several tags. Guessed if not given.")
    keep_workbook: bool | None = PredictOptions.like("keep_workbook")

    not_taken = ("memory", "device", "scheduler")


_KERNELS = ("gaussian", "laplace", "matern", "linear", "neighbors", "clusters", "views")
_NETWORKS = (
    "scarf",
    "vicreg",
    "barlow-twins",
    "spectral-contrastive",
    "global-contrastive",
    "reconstruction",
)


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(LearningOptions):
    dims: int = MAIN(16, whole_number(1, 256), "How many numbers for each row.")
    method: str = MAIN(
        "gaussian",
        one_of(*_KERNELS, *_NETWORKS, metavar="NAME"),
        f"A kernel: {', '.join(_KERNELS)}. Or, with PyTorch, a network: {', '.join(_NETWORKS)}.",
    )
    plot: Path | None = MAIN(None, _PICTURE, "Also draw a map, as .png, .svg or .pdf.")
    color: str | None = MAIN(None, COLUMN, "Color the map by this column, and do not learn from it.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.plot is not None and self.dims < 2:
            raise InputError("`plot=` needs at least 2 dimensions. Raise `dims=`.")


@dataclass(frozen=True, kw_only=True)
class ThemesOptions(LearningOptions):
    number: int | None = MAIN(
        None, whole_number(2, 200), "How many themes. By default, the rows decide.", "-n"
    )
    by: Sequence[str] = MAIN(
        (), COLUMNS, "Count the themes for each value or period of this column, and keep it out of them."
    )
    report: Path | None = FillOptions.like("report", "Also write a page with a map of the themes.")
    codebook: Path | bool | None = RESULT(None, OUTPUT, "Where to list the themes, for `classes=`.")
    llm: str | None = LEARNING(None, Kind("URL"), "A language model's server, to name the themes.")
    llm_model: str | None = FillOptions.like("llm_model")
    keep_workbook: bool | None = PredictOptions.like("keep_workbook")
    verbose: bool = PredictOptions.like("verbose", "Print every theme and group.")

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_llm(self.llm, self.llm_model)


@dataclass(frozen=True, kw_only=True)
class CompareOptions(LearningOptions):
    target: str | None = MAIN(None, COLUMN, "The column of labels. It is not used as a feature.", "-t")
    task: "Task | None" = MAIN(
        None, one_of("classify", "regress"), "Classes or a quantity. Guessed if not given."
    )
    labels: int = MAIN(200, whole_number(2, 2000), "How many labels you plan to have.")
    plot: Path | None = MAIN(None, _PICTURE, "Also draw the comparison, as .png, .svg or .pdf.")

    not_taken = ("output", "memory", "device", "scheduler")


@dataclass(frozen=True, kw_only=True)
class DensityOptions(NumberOptions):
    columns: Sequence[str] = MAIN(
        (), names("A,B"), "The columns to model. By default, all that hold numbers."
    )
    sample: int | None = MAIN(None, whole_number(1, 10**8), "Write N synthetic rows instead of the table.")
    plot: Path | None = MAIN(None, _PICTURE, "Also draw the density, as .png, .svg or .pdf.")

    not_taken = ("memory", "device", "scheduler")


def _check_llm(address: object, model: str | None) -> None:
    if not isinstance(address, str | None):
        raise InputError(f"`llm=` takes a server's address, got a {type(address).__name__}.")
    if (address is None) != (not model):
        raise InputError("`llm=` and `llm_model=` go together: the server's address, and the model's name.")


def _codebook(given: object, encoding: str | None) -> "Codebook":
    from fewlabel._jobs.codebook import read_codebook

    return read_codebook(given, encoding)


def target_names(given: object) -> tuple[str, ...]:
    if not (targets := as_names(given)):
        raise InputError("`target=` names no column. Name the column of labels.")
    return targets


def tasks_by_target(target: object, task: object) -> "dict[str, Task | None]":
    """One `task` holds for every target. A list has one for each."""
    if isinstance(target, dict):  # Its keys would pass for the names, and its values be lost.
        raise InputError("`target=` takes names, not a dict. Give a list, and their tasks in `task=`.")
    targets = target_names(target)
    given: list[Any] = list(task) if isinstance(task, list | tuple) else [task]
    if len(given) not in (1, len(targets)):
        raise InputError(
            f"`task=` has {len(given)} values for {len(targets)} in `target=`. Give one for all, or one for "
            "each in their order."
        )
    tasks = [None if each is None else TASK.check(each, "task") for each in given]
    return dict(zip(targets, tasks * len(targets) if len(tasks) == 1 else tasks, strict=True))
