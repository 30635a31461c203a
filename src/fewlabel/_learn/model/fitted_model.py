"""All that a fit leaves behind. The estimators, the workflows, the report and the files share it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._learn.assess.assessment import Assessment
from fewlabel._learn.assess.drift import ColumnProfile
from fewlabel._learn.assess.judging import judging
from fewlabel._learn.model.hinted import HintReport
from fewlabel._learn.model.precedents import Precedents
from fewlabel._learn.model.predictor import (
    ClassPredictor,
    Predictor,
    QuantityPredictor,
    TagPredictor,
    in_batches,
)
from fewlabel._learn.model.row_reader import LazyRows, RowReader, in_chunks
from fewlabel._learn.model.student import Student, StudentFirst
from fewlabel._learn.model.targets import TYPO_DOUBT
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted, listed
from fewlabel._target.label_style import Origin
from fewlabel._target.tasks import Answers, Encoded, TargetTask

__all__ = ["Encoded", "FittedModel", "LabeledRows", "Transduction"]

_DISPUTED = 0.25
_PREDICTORS = {"classify": ClassPredictor, "regress": QuantityPredictor, "tags": TagPredictor}


@fitted("LabeledRows")
class LabeledRows:
    """The rows whose labels had weight in the fit, in the table's order."""

    positions: Ints
    labels: Encoded
    held_out: Encoded  # each predicted without its label
    doubt: Floats
    probabilities: Floats | None = None  # held out too; None for a quantity
    chosen: Bools | None = None  # not drawn at random; None if all were
    units: Ints | None = None  # rows that share one were held out together; None if none do
    first: Encoded | None = None  # before any was changed on seeing the guess; -1 for a class that is gone
    left: Floats | None = None  # the share of the rows as hard as each that is still blank; None for all

    @classmethod
    def none(cls) -> "LabeledRows":
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros(0, int), np.zeros(0))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, kept: Bools | Ints) -> "LabeledRows":
        return replace(self, **{name: each[kept] for name, each in vars(self).items() if each is not None})

    @property
    def outputs(self) -> Floats:
        """Held out."""
        return self.held_out[:, None] if self.probabilities is None else self.probabilities

    def random(self) -> "LabeledRows":
        return self.as_first_given()[~self.typos() if self.chosen is None else ~self.chosen & ~self.typos()]

    def judges(self) -> "LabeledRows":
        """The rows that figures on quality rest on."""
        first = self.as_first_given()
        known = ~self.typos() & (first.labels >= 0 if first.labels.dtype.kind == "i" else True)
        return first[known if self.chosen is None else judging(self.chosen) & known]

    def as_first_given(self) -> "LabeledRows":
        """A label that was changed to the model's guess would flatter it."""
        return self if self.first is None else replace(self, labels=self.first, first=None)

    def typos(self) -> Bools:
        """The quantities that the fit left out."""
        return (self.doubt == TYPO_DOUBT) & (self.labels.dtype.kind == "f")


@listed("Transduction")
@dataclass(eq=False)
class Transduction:
    """Per training row, its label or its prediction. Predicting the blanks waits for the first use."""

    values: Encoded
    pending: tuple[Ints, Rows | LazyRows] | None = None  # the blanks, and the table that they are in


@fitted("FittedModel")
class FittedModel:
    """A new field needs a default under which older files predict as they did."""

    reader: RowReader
    predictor: Predictor
    task: TargetTask
    assessment: Assessment
    labeled: LabeledRows
    transduction: Transduction | None = None  # None after a fit on Dask
    origin: Origin | None = None  # None unless a workflow fitted it
    penalties: dict[str, float] | None = None  # of each prior's head
    profile: ColumnProfile | None = None  # of the training rows, to tell when new ones have drifted
    precedents: Precedents | None = None  # for explanations
    hints: HintReport | None = None
    unhinted: "FittedModel | None" = None  # with the figures for a table that lacks the hints
    student: Student | None = None  # spares a long table's texts the encoder

    def __post_init__(self) -> None:
        if not isinstance(self.predictor, _PREDICTORS[self.task.name]):
            raise ValueError("its predictor is for another task")

    def for_prediction(self) -> "FittedModel":
        """Without the arrays that grow with the table, so that it is cheap to send to a worker."""
        return replace(self, labeled=LabeledRows.none(), transduction=None, unhinted=None)

    def without_hints(self) -> "FittedModel":
        return self if self.unhinted is None else replace(self.unhinted, origin=self.origin)

    def without_student(self) -> "FittedModel":
        """For promises and explanations, which are the full model's."""
        return replace(self, student=None)

    @property
    def _answering(self) -> Predictor | StudentFirst:
        if self.student and isinstance(self.predictor, ClassPredictor):
            return StudentFirst(self.student, self.predictor)
        return self.predictor

    def outputs(self, rows: Rows) -> Floats:
        """Per row, the probabilities of the classes or the tags, or the one quantity."""
        return in_batches(self._answering, rows, self.task.n_outputs)

    def margins(self, rows: Rows, outputs: Floats) -> Floats | None:
        """Per row, how little a label is wanted there. A disputed hint is worth settling."""
        if (margins := self.task.margins(outputs)) is None or self.hints is None:
            return margins
        return np.where(self.hints.disputed(rows, self.task.decide(outputs)), _DISPUTED * margins, margins)

    def predict(self, rows: Rows) -> NDArray[Any]:
        return self.task.decode(self.predict_encoded(rows))

    def predict_encoded(self, rows: Rows) -> Encoded:
        like = self.no_answers()["value"]
        encoded = np.empty((len(rows), *like.shape[1:]), like.dtype)
        return in_batches(self.decide, rows, 1, encoded)

    def decide(self, batch: Rows) -> Encoded:
        return self.task.decide(self._answering.decisive(batch))

    def answers(self, rows: Rows, coverage: float) -> Answers:
        """All that the model says of each row: see the task's `answer_fields`."""
        if isinstance(self.predictor, QuantityPredictor):
            self.predictor.conformal.bound(coverage)  # refuses a bad one even if no row is at hand yet

        def answer(part: Rows) -> Answers:
            found = np.zeros(len(part), self.task.answer_fields)
            for name, values in self._answering.answers(part, self.task, coverage).items():
                found[name] = values
            return found

        answers = np.empty(len(rows), self.task.answer_fields)
        return in_batches(answer, rows, len(self.task.answer_fields), answers)

    def no_answers(self) -> Answers:
        return np.empty(0, self.task.answer_fields)

    def unfamiliar(self, rows: Rows) -> Bools:
        return in_batches(self._answering.unfamiliar, rows, 1, np.empty(len(rows), bool))

    def conformal_region(self, rows: Rows, coverage: float) -> Bools | Floats:
        """Rows × classes, true for those in a row's set; or rows × (low, high)."""
        if isinstance(self.predictor, ClassPredictor):
            return self.predictor.sets(self.without_student().outputs(rows), coverage)
        answers = self.answers(rows, coverage)
        return np.column_stack([answers["low"], answers["high"]])

    def finish_transduction(self, *, verbose: bool = False) -> None:
        """Predict the training table's blanks, and let go of that table."""
        if (training := self.transduction) and training.pending:
            blanks, table = training.pending
            work, featurizer = self.predict_encoded, self.reader.featurizer
            training.values[blanks] = in_chunks(work, table, featurizer, blanks, verbose=verbose)
            training.pending = None
