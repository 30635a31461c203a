"""The bounded part of the training table that a report looks at."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.slicing import take_rows
from fewlabel._columns.sparse import shape_of
from fewlabel._errors import InputError
from fewlabel._estimators.any_size import by_rows
from fewlabel._estimators.base import seed_from
from fewlabel._estimators.linked import _NO_COLUMNS, _symmetric
from fewlabel._learn.select.holdout import labels_of
from fewlabel._report.wording import to_step
from fewlabel._spectral.effort import Effort
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool, draw_pool
from fewlabel._spectral.rows import Rows
from fewlabel._target.label_arrays import as_units, values_and_mask

MOST_LISTED = 10

_ROWS, _FEWEST_ROWS, _CELLS = 2000, 250, 2_000_000  # of labeled rows, and again of unlabeled ones
_REMEDY = "Pass the X and y that were given to fit, with the rows in the same order."


@dataclass(frozen=True, eq=False)
class Sample:
    """Labeled rows, the most doubtful among them, and then unlabeled rows."""

    model: Any
    judge: Any  # the model whose doubts are listed
    known: Bools  # per row of the table
    pool: Pool
    positions: Ints  # per row of the pool, where it stands in the table
    labels: Labels
    zero: float  # where a quantity of 0 lies on the scale of `labels`
    predicted: Floats  # per row of the pool: probabilities, or the quantity

    @property
    def classify(self) -> bool:
        return self.labels.classify

    @property
    def guesses(self) -> NDArray[Any]:
        """Per row of the pool, the index of the predicted class, or the quantity."""
        return self.predicted.argmax(axis=1) if self.classify else self.predicted[:, 0]

    @property
    def given(self) -> NDArray[Any]:
        """The same for the pool's labels."""
        return self.model._filled[self.positions[: len(self.labels)]]

    @property
    def unlabeled(self) -> Ints:
        return np.flatnonzero(~self.known[self.positions])

    @property
    def n_links(self) -> int:
        return int(self.pool.links.size) if isinstance(self.pool.links, csr_array) else 0

    @property
    def spread(self) -> float:
        """The size of one unit of `labels.targets`."""
        return 1.0 if self.classify else float(np.ptp(self.given) / (np.ptp(self.labels.targets) or 1))

    def name(self, encoded: Any) -> str:
        """A class's name, or a predicted quantity with the digits that matter."""
        if self.classify:
            return str(self.model.classes_[encoded])
        return to_step(float(encoded), float(np.fmin(self.spread, self.model.assessment_.error)) / 10)

    def label(self, row: int) -> str:
        """The label of a row of the pool, unrounded."""
        return self.name(self.given[row]) if self.classify else f"{self.given[row]:,.12g}"


def draw_sample(model: Any, judge: Any, X: Any, y: Any, links: Any, units: Any) -> Sample:
    """Refuses an `X` or `y` that is not the fit's."""
    known = _checked_mask(model, X, y)
    rng = np.random.default_rng(seed := seed_from(model.random_state))
    layout = _NO_COLUMNS if model._precomputed() else model._featurizer.layout
    most = int(np.clip(_CELLS // max(len(layout.source), 1), _FEWEST_ROWS, _ROWS))
    labeled = _labeled_rows(judge, most, rng)
    if model._linked_rows:  # A sample of a graph's nodes would have hardly any links.
        kept, table = np.arange(len(known)), _linked_rows(model, X, links)
    else:
        kept = np.union1d(labeled, rng.permutation(np.flatnonzero(~known))[:most])
        table = model._rows(take_rows(by_rows(X), kept), links)
    pool = draw_pool(table, np.searchsorted(kept, labeled), layout, seed, effort=Effort.named(model.effort))
    positions = kept[pool.positions]
    labeled = positions[: pool.n_labeled]
    targets, zero = model._targets(model._filled[labeled])
    units = None if units is None else as_units(units, len(known), labeled)
    labels = labels_of(pool, targets, np.ones(len(labeled)), units)
    sample = Sample(model, judge, known, pool, positions, labels, zero, predict(model, pool.rows))
    if not _looks_like_training_rows(sample):
        raise InputError(f"X holds other values than the model was fitted on. {_REMEDY}")
    return sample


def predict(model: Any, rows: Rows) -> Floats:
    """Rows × classes, or rows × 1."""
    return model._probabilities(rows) if hasattr(model, "classes_") else model._predict_encoded(rows)[:, None]


def _checked_mask(model: Any, X: Any, y: Any) -> Bools:
    values, known = values_and_mask(y, model.unlabeled)
    fitted = len(model.label_doubt_)
    for name, count in ("X", shape_of(X)[0]), ("y", len(known)):
        if count != fitted:
            raise InputError(f"{name} has {count:,} rows, but the model was fitted on {fitted:,}. {_REMEDY}")
    # A row whose weight was 0 has a label but no doubt.
    differs = ~known & ~np.isnan(model.label_doubt_)
    theirs = model._decode(model._filled[known]).astype(object)
    differs[known] = values[known].astype(object) != theirs
    was_blank = np.zeros(fitted, bool)
    if model._unfilled is not None:
        was_blank[model._unfilled[0]] = True
    for row in np.flatnonzero(differs | (known & was_blank)).tolist():
        if was_blank[row] or not known[row] or not _spelt_alike(model, values, row):
            raise InputError(f"y, row {row} (counting from 0) is not what the model was fitted on. {_REMEDY}")
    return known


def _spelt_alike(model: Any, values: NDArray[Any], row: int) -> bool:
    """Such as 3 and "3"."""
    theirs = model._decode(model._filled[[row]])[0]
    try:
        return bool(float(values[row]) == float(theirs))
    except (TypeError, ValueError):
        return str(values[row]) == str(theirs)


def _labeled_rows(model: Any, most: int, rng: np.random.Generator) -> Ints:
    rows = np.flatnonzero(~np.isnan(model.label_doubt_))
    doubtful = rows[np.argsort(-model.label_doubt_[rows], kind="stable")[:MOST_LISTED]]
    return np.union1d(doubtful, rng.permutation(rows)[:most])


def _linked_rows(model: Any, X: Any, links: Any) -> Rows:
    rows: Rows = model._rows(X, links)
    both_ways = _symmetric(rows.links) if isinstance(rows.links, csr_array) else rows.links
    return Rows(rows.matrix, rows.machine, both_ways, rows.table)


def _looks_like_training_rows(sample: Sample) -> bool:
    """A fresh model still has its table. A stored one has only what it predicted for it."""
    model, rows = sample.model, sample.pool.rows
    if model._unfilled is not None:
        theirs = model._unfilled[1].subset(sample.positions)
        same_links = rows.links is None or abs(rows.links - theirs.links).max() <= 1e-6 * rows.links.max()
        return bool(same_links and np.allclose(rows.matrix, theirs.matrix, atol=1e-5))

    def misses(guesses: NDArray[Any], truth: NDArray[Any]) -> Floats:
        return (guesses != truth) * 1.0 if sample.classify else np.abs(guesses - truth) / (sample.spread or 1)

    if len(blank := sample.unlabeled):
        changed = misses(sample.guesses[blank], model._filled[sample.positions[blank]]) > 0.01
        return bool(changed.mean() <= 0.02)
    # With no blank to compare, the labeled rows must fit about as well as they did when held out.
    labeled = sample.positions[: len(sample.labels)]
    fitted = misses(sample.guesses[: len(labeled)], sample.given)
    held_out = model.held_out_[labeled]
    held_out = np.searchsorted(model.classes_, held_out.tolist()) if sample.classify else held_out
    return bool(fitted.mean() <= 1.2 * misses(held_out, sample.given).mean() + 0.1)
