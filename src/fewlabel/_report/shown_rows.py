"""The bounded part of the training table that a report looks at."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.slicing import take_rows
from fewlabel._columns.sparse import shape_of
from fewlabel._estimators.base import seed_from
from fewlabel._estimators.few_labels import FewLabelEstimator, fitted_model
from fewlabel._learn.model.fitted_model import FittedModel, LabeledRows, Transduction
from fewlabel._learn.model.row_reader import by_rows, symmetric
from fewlabel._learn.model.targets import head_targets, mean_and_unit
from fewlabel._learn.select.holdout import labels_of
from fewlabel._messages import InputError
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Effort, Pool, draw_pool
from fewlabel._target.label_arrays import as_units, values_and_mask
from fewlabel._target.tag_cells import TagStyle
from fewlabel._target.tasks import Answers, Encoded, TargetTask
from fewlabel._verdict.verdict import COVERAGE, Verdict
from fewlabel._wording import to_step
from fewlabel.risks import Mean, Risk

MOST_LISTED = 10

_ROWS, _FEWEST_ROWS, _CELLS = 2000, 250, 2_000_000  # of labeled rows, and again of unlabeled ones
_REMEDY = "Pass the X and y that were given to fit, with the rows in the same order."


@dataclass(frozen=True, eq=False)
class Subject:
    """A model to report on, with what it was fitted on."""

    estimator: FewLabelEstimator
    X: Any
    y: Any
    links: Any
    units: Any
    verdict: Verdict | None = None  # on the whole table; without it, a sample of the blanks is judged
    row_numbers: Ints | None = None  # as a spreadsheet shows them; None counts from 0
    label_checker: FittedModel | None = None  # another fit to the same labels, whose doubts are to be listed
    source: str | None = None  # the file's name

    def row(self, position: Any) -> int:
        return int(position if self.row_numbers is None else self.row_numbers[position])


@dataclass(frozen=True, eq=False)
class ShownRows:
    """Labeled rows, the most doubtful among them, and then unlabeled rows."""

    subject: Subject
    model: FittedModel
    checked: LabeledRows  # of the fit whose doubts are listed
    known: Bools  # per row of the table
    pool: Pool
    positions: Ints  # per row of the pool, where it stands in the table
    labels: Labels
    given: Encoded  # the same labels
    believed: Encoded  # likewise, with predictions in place of typos
    zero: float  # where a quantity of 0 lies on the scale of `labels`
    predicted: Floats  # per row of the pool: probabilities, or the quantity

    @property
    def task(self) -> TargetTask:
        return self.model.task

    @property
    def classify(self) -> bool:
        """Whether the labels are classes or tags."""
        return self.labels.classify

    @cached_property
    def answers(self) -> Answers:
        """Per row of the pool."""
        return self.model.answers(self.pool.rows, COVERAGE)

    @property
    def guesses(self) -> Encoded:
        return self.answers["value"]

    @property
    def risk(self) -> Risk:
        return self.subject.estimator.risk or Mean()

    @property
    def unlabeled(self) -> Ints:
        return np.flatnonzero(~self.known[self.positions])

    @property
    def n_links(self) -> int:
        return int(self.pool.links.size) if isinstance(self.pool.links, csr_array) else 0

    @property
    def spread(self) -> float:
        """The size of one unit of `labels.targets`."""
        return 1.0 if self.classify else abs(mean_and_unit(self.believed)[1])

    def name(self, encoded: Any) -> str:
        """A class's name, some tags, or a predicted quantity with the digits that matter."""
        if self.classify:
            (label,) = self.task.decode(np.array([encoded]))
            return TagStyle().text(label) if isinstance(label, list) else str(label)
        return to_step(float(encoded), float(np.fmin(self.spread, self.model.assessment.error)) / 10)

    def number(self, row: int) -> int:
        """Of a row of the pool, as the user counts."""
        return self.subject.row(self.positions[row])

    def guess(self, row: int) -> str:
        return self.name(self.guesses[row])

    def label(self, row: int) -> str:
        """The label of a row of the pool, unrounded."""
        return self.name(self.given[row]) if self.classify else f"{self.given[row]:,.12g}"


def draw_shown_rows(subject: Subject) -> ShownRows:
    """Refuses an `X` or `y` that is not the fit's."""
    estimator, X, model = subject.estimator, subject.X, fitted_model(subject.estimator)
    if (transduction := model.transduction) is None:
        raise InputError(
            "A model fitted on Dask has no report, nor has a tagger from before tags had one. Fit on a table "
            "in memory, or fill the files with `report=` and `scheduler=`."
        )
    values, known = values_and_mask(estimator._checked_labels(X, subject.y), estimator.unlabeled)
    _check_labels(model, transduction, shape_of(X)[0], values, known)
    rng = np.random.default_rng(seed := seed_from(estimator.random_state))
    layout, checked = model.reader.layout, (subject.label_checker or model).labeled
    most = int(np.clip(_CELLS // max(len(layout.source), 1), _FEWEST_ROWS, _ROWS))
    doubtful = checked.positions[np.argsort(-checked.doubt, kind="stable")[:MOST_LISTED]]
    labeled = np.union1d(doubtful, rng.permutation(checked.positions)[:most])
    if model.reader.linked_rows:  # A sample of a graph's nodes would have hardly any links.
        kept = np.arange(len(known))
    else:
        kept = np.union1d(labeled, rng.permutation(np.flatnonzero(~known))[:most])
        X = take_rows(by_rows(X), kept)
    table = estimator._read(X, subject.links).subset(slice(None))
    if isinstance(table.links, csr_array):
        table = replace(table, links=symmetric(table.links))
    pool = draw_pool(
        table, np.searchsorted(kept, labeled), layout, seed, effort=Effort.named(estimator.effort)
    )
    positions = kept[pool.positions]
    labeled = positions[: pool.n_labeled]
    given = transduction.values[labeled]
    # As in the fit, a typo must not set the scale.
    at = np.searchsorted(model.labeled.positions, labeled)
    believed, typos = given.copy(), model.labeled.typos()[at]
    believed[typos] = model.labeled.held_out[at[typos]]
    targets, zero = head_targets(believed, model.task)
    units = None if subject.units is None else as_units(subject.units, len(known), labeled)
    labels = labels_of(pool, targets, np.ones(len(labeled)), units)
    predicted = model.outputs(pool.rows)
    sample = ShownRows(
        subject, model, checked, known, pool, positions, labels, given, believed, zero, predicted
    )
    if not _looks_like_training_rows(sample, transduction):
        raise InputError(f"X holds other values than the model was fitted on. {_REMEDY}")
    return sample


def _check_labels(
    model: FittedModel, transduction: Transduction, n_rows: int, values: NDArray[Any], known: Bools
) -> None:
    fitted_on = len(transduction.values)
    for name, count in ("X", n_rows), ("y", len(known)):
        if count != fitted_on:
            raise InputError(
                f"{name} has {count:,} rows, but the model was fitted on {fitted_on:,}. {_REMEDY}"
            )
    differs = np.zeros(n_rows, bool)
    differs[model.labeled.positions] = True
    theirs = model.task.decode(transduction.values[known])
    differs[known] = [
        not _same_label(*both) for both in zip(values[known].tolist(), theirs.tolist(), strict=True)
    ]
    if transduction.pending:
        blanks = transduction.pending[0]
        differs[blanks] = known[blanks]
    if differs.any():
        row = differs.argmax()
        raise InputError(f"y, row {row} (counting from 0) is not what the model was fitted on. {_REMEDY}")


def _same_label(one: Any, other: Any) -> bool:
    """Even if one is 3 and the other "3"."""
    if isinstance(one, frozenset):
        return one == set(other)
    try:
        return bool(one == other or float(one) == float(other))
    except (TypeError, ValueError):
        return str(one) == str(other)


def _looks_like_training_rows(sample: ShownRows, transduction: Transduction) -> bool:
    """A fresh model still has its table. A stored one has only what it predicted for it."""
    labeled, rows = sample.model.labeled, sample.pool.rows
    if transduction.pending:
        theirs = transduction.pending[1].subset(sample.positions)
        own, stored = rows.links, theirs.links
        if own is not None and stored is not None and abs(own - stored).max() > 1e-6 * own.max():
            return False
        return np.allclose(rows.matrix, theirs.matrix, atol=1e-5)

    def errors(guesses: Encoded, truth: Encoded) -> Floats:
        return sample.task.errors(guesses, truth) / (sample.spread or 1)

    if len(blank := sample.unlabeled):
        changed = errors(sample.guesses[blank], transduction.values[sample.positions[blank]]) > 0.01
        return bool(changed.mean() <= 0.02)
    # With no blank to compare, the labeled rows must fit about as well as they did when held out.
    held_out = labeled.held_out[np.searchsorted(labeled.positions, sample.positions[: len(sample.given)])]
    fitted = errors(sample.guesses[: len(sample.given)], sample.given)
    return bool(fitted.mean() <= 1.2 * errors(held_out, sample.given).mean() + 0.1)
