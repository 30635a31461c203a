"""A long table of text is mostly answered from its words, and only the doubtful rows are encoded.

The student learns the model's probabilities on some unlabeled rows. On others it is given the least margin
at which its answers leave the model's figures as they are.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.text import Terms
from fewlabel._learn.assess.assessment import Assessment
from fewlabel._learn.assess.novelty import TextLimit, own_gaps
from fewlabel._learn.model.predictor import ClassPredictor, Predictor, in_batches
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel._target.tasks import TargetTask

_ROWS, _FEWEST_ROWS, _CHECKED = 10_000, 1000, 0.25
_MOST_CLASSES = 200
_LEAST_SPARED = 0.25  # of the rows, for a student to be kept
_RIDGE = 0.3
_POWERS = np.geomspace(0.5, 16, 60)
# What its answers may cost, by the model's own probabilities: in error, but no more than this share of the
# error's interval; in each class's recall; and in each class's total, in standard errors.
MOST_ERROR, _OF_THE_INTERVAL, _MOST_RECALL, _MOST_SHIFT = 0.003, 0.125, 0.03, 0.5
_GAP_QUANTILE, _RARITY_QUANTILE = 0.95, 0.97


@fitted("Student")
class Student:
    limit: TextLimit
    terms: Terms
    columns: Ints  # the matrix's plain ones, which it reads beside the terms
    weights: Floats  # towards the roots of the probabilities
    offset: Floats
    gap: float  # how far from the known texts it supposes any text to lie, when it checks for strangers
    rarest: Floats  # the greatest mean rarities of words and of n-grams that it vouches for
    least_margin: float = np.inf
    power: float = 2.0
    column_scale: float = 0.1
    farthest_cell: float = 4.0
    least_root: float = 0.01  # so that no class is ever ruled out
    least_familiarity: float = 0.99

    @classmethod
    def fit(cls, predictor: Predictor, assessment: Assessment, pool: Pool, table: Rows) -> "Student | None":
        """None wherever it would not pay. `table` is the fit's sample, of which `pool` is encoded."""
        layout = pool.layout
        if layout.vectors or not (isinstance(predictor, ClassPredictor) and predictor.novelty):
            return None
        limit, n_classes = predictor.novelty.checks[-1], len(predictor.shares)
        if not (isinstance(limit, TextLimit) and limit.text.encoder and n_classes <= _MOST_CLASSES):
            return None
        others = pool.rng("student").permutation(np.delete(np.arange(len(table)), pool.positions))
        order = np.r_[pool.positions[pool.n_labeled :], others]
        count = min(_ROWS, len(order), pool.machine.memory // (table.content_bytes + table.bytes_per_row))
        # A text that comes again is encoded only once anyway.
        uses = pc.value_counts(limit.text.texts(table.subset(order[:count]).contents)).field("counts")
        if count < _FEWEST_ROWS or np.count_nonzero(uses.to_numpy() == 1) < _LEAST_SPARED * count:
            return None

        def chances_of(positions: Ints) -> Floats:
            return in_batches(predictor.decisive, table.subset(positions), n_classes)

        # The last rows check it, since the first are the reference by which a text is familiar.
        lessons, checks = np.split(order[:count], [int((1 - _CHECKED) * count)])
        taught, checked, wanted = chances_of(lessons), table.subset(checks), chances_of(checks)
        gap = float(np.quantile(own_gaps(limit.anchors, pool.machine), _GAP_QUANTILE))
        wording = limit.wording(limit.text.texts(checked.contents))
        rarest = np.quantile(wording[:, :-1], _RARITY_QUANTILE, axis=0)
        columns = layout.select(layout.plain_positions)
        most_error = np.fmin(MOST_ERROR, _OF_THE_INTERVAL * np.ptp(assessment.interval))

        def learned(rows: Rows, chances: Floats) -> "Student | None":
            if not len(terms := Terms.fit(limit.text.texts(rows.contents).unique())):
                return None
            student = cls(limit, terms, columns, np.empty(0), np.empty(0), gap, rarest)._taught(rows, chances)
            return student._limited(checked, predictor, wanted, most_error, pool.n_labeled)

        if (first := learned(table.subset(lessons), taught)) is None:
            return None
        # The rows that it doubts teach it most, and they would be encoded anyway. The second half of the
        # sample is left, so that there are rows to repay the lesson.
        further = order[count : len(order) // 2]
        margins = in_batches(lambda rows: first._roots(rows, predictor)[1][:, None], table.subset(further), 1)
        if not len(doubted := further[(margins[:, 0] >= 0) & (margins[:, 0] < first.least_margin)][:count]):
            return first
        taught = np.vstack([taught, chances_of(doubted)])
        return learned(table.subset(np.r_[lessons, doubted]), taught) or first

    def __call__(self, rows: Rows, predictor: ClassPredictor) -> tuple[Bools, Floats]:
        """Which rows it answers, and the classes' probabilities for all."""
        roots, margins = self._roots(rows, predictor)
        return margins >= self.least_margin, _sharpened(roots, self.power)

    def _features(self, rows: Rows) -> sparse.csr_array:
        terms = self.terms.encode(self.limit.text.texts(rows.contents))
        plain = self.column_scale * rows.matrix[:, self.columns].clip(-self.farthest_cell, self.farthest_cell)
        return sparse.hstack([terms, sparse.csr_array(plain)], format="csr")

    def _taught(self, rows: Rows, chances: Floats) -> "Student":
        """Ridge regression. Conjugate gradients on all classes at once take a quarter of the time."""
        features, roots = self._features(rows), np.sqrt(chances, dtype=np.float32)

        def product(flat: Floats) -> Floats:
            return (features @ (features.T @ flat.reshape(roots.shape))).ravel() + np.float32(_RIDGE) * flat

        system, offset = LinearOperator((roots.size,) * 2, product, dtype=np.float32), roots.mean(axis=0)
        duals = cg(system, (roots - offset).ravel(), rtol=0.01)[0]
        return replace(self, weights=features.T @ duals.reshape(roots.shape), offset=offset)

    def _roots(self, rows: Rows, predictor: ClassPredictor) -> tuple[Floats, Floats]:
        """Also the lead of each row's best class, which is negative where it cannot vouch for the row."""
        features = self._features(rows)
        roots = (features @ self.weights + self.offset).astype(float).clip(min=self.least_root)
        second, first = np.partition(roots, -2, axis=1)[:, -2:].T
        vouched = np.diff(features[:, : len(self.terms.words.idf)].indptr) > 0
        vouched &= predictor.support.familiarity(rows) > self.least_familiarity
        wording = self.limit.wording(self.limit.text.texts(rows.contents))
        vouched &= (wording[:, :-1] <= self.rarest).all(axis=1) & (self.limit.excess(self.gap, wording) <= 0)
        for check in predictor.novelty.checks[:-1] if predictor.novelty else ():
            vouched &= check(rows) <= 0
        return roots, np.where(vouched & ~predictor.copies(rows), first - second, -1)

    def _limited(
        self, rows: Rows, predictor: ClassPredictor, chances: Floats, most_error: float, n_labels: int
    ) -> "Student | None":
        """With the least margin that keeps every cost in bounds, on rows that it has not learned from."""
        roots, margins = self._roots(rows, predictor)
        order, classes = np.argsort(-margins, kind="stable"), np.eye(chances.shape[1])
        roots, margins, chances = roots[order], margins[order], chances[order]
        own = classes[roots.argmax(axis=1)]
        moved = classes[chances.argmax(axis=1)] - own
        # For answering the surest one row, two rows and so on. One row more or less in a class is chance.
        lost, shifts = np.cumsum(moved * chances, axis=0), np.abs(np.cumsum(moved, axis=0))
        standard_errors = len(rows) * np.sqrt(np.mean(chances * (1 - chances), axis=0) / n_labels)
        # The least margin that passes is a lucky one, so the error must pass by its own standard error.
        luck = np.sqrt(np.cumsum(np.square((moved * chances).sum(axis=1))))
        passes = (margins > 0) & (lost.sum(axis=1) + luck <= most_error * len(rows))
        passes &= (lost <= _MOST_RECALL * chances.sum(axis=0) + 1).all(axis=1)
        passes &= (shifts <= _MOST_SHIFT * standard_errors + 1).all(axis=1)
        passes &= np.diff(margins, append=-1) < 0  # Ties go together.
        if (count := np.flatnonzero(passes).max(initial=-1) + 1) < _LEAST_SPARED * len(rows):
            return None
        # On average it is then as sure of its answers as the model is of those same answers.
        sure = (chances * own)[:count].sum(axis=1).mean()
        misses = [abs(_sharpened(roots[:count], power).max(axis=1).mean() - sure) for power in _POWERS]
        return replace(self, least_margin=float(margins[count - 1]), power=float(_POWERS[np.argmin(misses)]))


@dataclass(frozen=True)
class StudentFirst:
    """Stands for the predictor, which gets only the rows that the student hands back."""

    student: Student
    predictor: ClassPredictor

    def __call__(self, rows: Rows) -> Floats:
        answered, chances = self.student(rows, self.predictor)
        if len(rest := np.flatnonzero(~answered)):
            chances[rest] = self.predictor(rows.subset(rest))
        return chances

    decisive = __call__

    def answers(self, rows: Rows, task: TargetTask, coverage: float) -> dict[str, Any]:
        answered, chances = self.student(rows, self.predictor)
        found: dict[str, Any] = {
            "value": task.decide(chances),
            "confidence": task.confidence(chances),
            "unfamiliar": ~answered,
            "by_student": answered,
        }
        if len(rest := np.flatnonzero(~answered)):
            for name, values in self.predictor.answers(rows.subset(rest), task, coverage).items():
                found[name][rest] = values
        return found

    def unfamiliar(self, rows: Rows) -> Bools:
        found = ~self.student(rows, self.predictor)[0]
        if len(rest := np.flatnonzero(found)):
            found[rest] = self.predictor.unfamiliar(rows.subset(rest))
        return found


def _sharpened(roots: Floats, power: float) -> Floats:
    raised = roots**power
    return raised / raised.sum(axis=1, keepdims=True)
