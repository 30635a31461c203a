"""From a table's path to a sitting, with its slow work on a thread of its own."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewlabel._answers.answered_table import AnsweredTable
from fewlabel._answers.answers_file import AnswersFile, usual_path
from fewlabel._io.folders import list_parts
from fewlabel._io.formats import read_table
from fewlabel._io.safe_writing import prepare_in_place
from fewlabel._io.table import is_table_name, split_suffix
from fewlabel._jobs.codebook import Codebook
from fewlabel._jobs.features import columns_in, read_features
from fewlabel._jobs.labels import read_labels
from fewlabel._jobs.options import FillOptions
from fewlabel._jobs.outputs import check_outputs, table_output
from fewlabel._jobs.search import PageReading, check_new_column, read_search
from fewlabel._label.finder import with_sought_class
from fewlabel._label.finishing import Outputs
from fewlabel._label.state import Labeling
from fewlabel._messages import InputError
from fewlabel._target.hint_columns import added_classes
from fewlabel._target.leakage import GivenLabels


@contextmanager
def open_labeling(
    path: Path, target: str, options: FillOptions, classes: Iterable[str] = ()
) -> Iterator[Labeling]:
    """It resumes from the answers file, or starts one. No model is fitted until `work` is called."""
    table, listing = read_table(path, options.reading(target)), list_parts(path)
    name = table.find(target) or target.strip()
    if name not in table.names:
        check_new_column(name, table)
    rules, answers = options.rules(table), options.answers or usual_path(path, name)
    read_features(table, name, rules)  # A slip in an option should leave no file behind.
    hints = columns_in(table, options.hints, "hints")
    if name in hints:
        raise InputError(f"`hints=`: {name!r} is the target. Name a column of guesses.")
    options = replace(options, hints=hints)
    output = table_output(options.output, listing, "filled")
    stem = split_suffix(output)[0] if is_table_name(output) else output.name
    stem = stem.removesuffix(".filled")
    outputs = Outputs(output, output.with_name(f"{stem}.report.html"), output.with_name(f"{stem}.model"))
    codebook = [classes.path] if isinstance(classes, Codebook) and classes.path else []
    check_outputs([answers, *vars(outputs).values()], [*listing.files, *codebook], force=True)
    if not answers.exists():
        if options.find is not None:
            labels = read_labels(table, name, rules, options.task)
            read_search(table, labels, options.find, options.task, PageReading(classes=tuple(classes)))
        prepare_in_place(answers, listing.files)
    with closing(AnswersFile(answers, create=True)) as file:
        answered = AnsweredTable(table, name, file, rules, options.task, classes)
        if options.find is not None:
            answered = with_sought_class(answered, options.find, options.task)
        elif hints and answered.task == "classify" and not answered.declared:
            classes = _with_hinted_classes(answered, hints)
            answered = AnsweredTable(table, name, file, rules, options.task, classes)
        answered.column.added.check_room_for_marks()
        prepare_in_place(answers, listing.files)  # Only now is an earlier file known to be this job's.
        answered.record_settings()
        yield Labeling(path, answered, outputs, options)


def _with_hinted_classes(answered: AnsweredTable, hints: Sequence[str]) -> list[str]:
    """The page offers a guess only if it lists the class."""
    names, known = list(answered.classes), answered.labeled()
    codes = [names.index(name) for row in np.flatnonzero(known) for name in answered.label(int(row)) or ()]
    columns, labels = [answered.table.cells[each] for each in hints], GivenLabels(known, np.array(codes, int))
    return [*names, *added_classes(columns, names, labels, answered.rules.missing)]


@contextmanager
def working(labeling: Labeling) -> Iterator[None]:
    """Keeps the model up to date meanwhile. Leaving waits for the piece of work in hand."""
    stopping = threading.Event()

    def keep_working() -> None:
        try:
            while not stopping.is_set():
                labeling.changed.clear()
                if not labeling.work() and not stopping.is_set():
                    labeling.changed.wait(timeout=1)  # Another process's answers set no event.
        except Exception:
            labeling.give_up_work()
            raise

    thread = threading.Thread(target=keep_working, name="refit", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        labeling.changed.set()
        thread.join()
