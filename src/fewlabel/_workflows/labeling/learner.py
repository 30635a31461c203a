"""The slow work behind the page: encoding rows, refitting on a sample of them, and choosing the next."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Bools, Ints
from fewlabel._columns.rules import ColumnRules
from fewlabel._compute.machine import Machine
from fewlabel._errors import InputError
from fewlabel._estimators.suggest import suggest
from fewlabel._io.table import Table
from fewlabel._target.target_column import Task, read_target
from fewlabel._workflows.filling.fill_options import FillOptions
from fewlabel._workflows.labeling.outlook import Outlook
from fewlabel._workflows.labeling.row_search import EncodedRows
from fewlabel._workflows.roles.label_reader import read_labels

SAMPLE_ROWS = 1_500
_CHOICES = 12


@dataclass(frozen=True, eq=False)
class Lesson:
    """The labels at one moment."""

    table: Table
    target: str
    task: Task
    labeled: Bools
    free: Bools  # the rows that may be chosen


class Learner:
    """One thread calls its methods; any may read its attributes. A fit only takes rows that are encoded."""

    def __init__(self, features: pa.Table, rules: ColumnRules, options: FillOptions, *, photos: bool) -> None:
        self._features, self._rules = features, rules
        self._options = replace(options, effort="fast", quiet=True, max_error=None)
        machine = Machine.from_settings(options.memory, None, options.device or "cpu")
        self.encoded = EncodedRows(features, rules, options.seed, machine, photos=photos)
        self.outlook: Outlook | None = None
        self.problem: str | None = None  # why there is no model, other than too few labels
        self._rows: Ints = np.zeros(0, int)
        self._sampled = 0

    @property
    def notices(self) -> tuple[str, ...]:
        return self.encoded.featurizer.notices if self.encoded.count else ()

    def encode_more(self, *, urgent_only: bool) -> bool:
        """Urgent are the rows of the sample."""
        if self.encoded.count >= min(self.encoded.most, SAMPLE_ROWS if urgent_only else self.encoded.most):
            return False
        try:
            self.encoded.grow()
        except InputError as error:
            self.problem, self.encoded.most = str(error), self.encoded.count
        return True

    def sample_has_grown(self) -> bool:
        full = min(self.encoded.most, SAMPLE_ROWS)
        return self._sampled < full and self.encoded.count >= min(3 * self._sampled + 1, full)

    def fit(self, lesson: Lesson) -> None:
        sample = self.encoded.rows(SAMPLE_ROWS)
        self._sampled, self._rows = len(sample), np.union1d(sample, np.flatnonzero(lesson.labeled))
        if not len(sample) or not self._can_learn(lesson):
            self.outlook = None
            return
        options = replace(self._options, task=lesson.task)
        try:
            self.outlook = Outlook.of(lesson.table, lesson.target, self._rows, lesson.labeled, options)
            self.problem = None
        except InputError as error:
            self.outlook, self.problem = None, str(error)

    def choose(self, lesson: Lesson) -> list[int]:
        """From the sample of the last fit, best first."""
        rows = self._rows[(lesson.free | lesson.labeled)[self._rows]]
        if self.problem or not lesson.free[rows].any():
            return []
        y = np.where(lesson.labeled[rows], "labeled", np.array(None))
        if self.outlook and lesson.task == "classify":
            y = self.outlook.fit.problem.target.values[np.isin(self._rows, rows)]
        X = self._features.take(rows)
        chosen = suggest(
            X, y, _CHOICES, task="classify", preprocess=self._rules, random_state=self._options.seed
        )
        return rows[chosen].tolist()

    def _can_learn(self, lesson: Lesson) -> bool:
        """Not from no labels or one class, which is how every sitting starts."""
        try:
            column = read_labels(lesson.table, lesson.target, self._rules).column
            read_target(column.filter(lesson.labeled), lesson.target, lesson.task, self._rules)
        except InputError:
            return False
        return True
