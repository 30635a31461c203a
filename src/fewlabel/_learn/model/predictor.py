"""All that a fitted model needs in order to predict."""

from collections.abc import Callable
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.layout import JoinedText
from fewlabel._compute.progress import progress
from fewlabel._learn.assess.calibration import Calibration, ConformalScores, ErrorScale, TagCalibration
from fewlabel._learn.assess.novelty import Novelty, trust_in
from fewlabel._learn.assess.support import Support
from fewlabel._spectral.functions import Function
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel._target.tasks import TargetTask

# Rows that are exact copies of labeled ones, such as a record that was entered twice.

_CHANCE_COPIES = 0.1  # that a row may expect in the table, for a real copy to be told from a coincidence
_PRIOR_AGREEING, _PRIOR_CONFLICTING = 9, 1
_UNSCREENED_BITS = 51
_LEAST_TRUST = 0.6  # Above a half, the twin's class wins.


@fitted("Twins")
class Twins:
    multipliers: NDArray[np.uint64]  # of the hash, one per column
    hashes: NDArray[np.uint64]  # of labeled rows, ascending
    classes: Ints
    trust: float  # the share of a copy's probability that goes to its twin's class
    text: JoinedText | None = None  # which must be equal too, since the matrix has only its summary

    @classmethod
    def fit(cls, pool: Pool, labels: Labels, counted: Bools, held_out: Floats) -> "Twins | None":
        """None unless some row to fill is such a copy. Linked rows differ by more than their columns."""
        matrix = pool.rows.matrix[: pool.n_labeled + pool.n_unlabeled]
        if pool.links is not None or not matrix.shape[1]:
            return None
        multipliers = np.asarray(pool.rng("twins").integers(2**64, size=matrix.shape[1], dtype=np.uint64) | 1)
        texts = _texts(pool.rows, pool.layout.text)[: len(matrix)]
        hashes = _with_texts(row_hashes(matrix, multipliers), texts)
        rows, classes = labels.rows[counted], labels.targets.argmax(axis=1)[counted]
        if not np.isin(hashes[pool.n_labeled :], hashes[rows]).any():
            return None
        expected = _chance_copies(matrix, hashes, rows, pool.layout.source, multipliers)
        if texts:  # A text is far rarer than one table can show: it holds about a bit in each byte.
            expected *= np.minimum(len(matrix) * 0.5 ** np.array([len(texts[row]) for row in rows]), 1)
        rare = expected < _CHANCE_COPIES
        known, first, group, sizes = np.unique(
            hashes[rows[rare]], return_index=True, return_inverse=True, return_counts=True
        )
        classes = classes[rare]
        agree = np.bincount(group, classes != classes[first][group], len(known)) == 0
        if not np.isin(hashes[pool.n_labeled :], known[agree]).any():
            return None
        # Labeled twins show how far a twin's label can be trusted.
        trust = (agree[sizes > 1].sum() + _PRIOR_AGREEING) / (
            (sizes > 1).sum() + _PRIOR_AGREEING + _PRIOR_CONFLICTING
        )
        # Where they conflict, a label may be a worse guide to its copies than the model is.
        accuracy = np.mean((held_out.argmax(axis=1) == labels.targets.argmax(axis=1))[counted])
        twins = cls(multipliers, known[agree], classes[first][agree], float(trust), pool.layout.text)
        return twins if trust >= _LEAST_TRUST and (agree.all() or trust > accuracy) else None

    def __call__(self, rows: Rows, probabilities: Floats) -> Floats:
        hashes = _with_texts(row_hashes(rows.matrix, self.multipliers), _texts(rows, self.text))
        # A table of the hashes' leading bits spares most rows the search.
        leading, known = (each >> _UNSCREENED_BITS for each in (hashes, self.hashes))
        copies = np.flatnonzero(
            np.bincount(known.view(np.int64), minlength=2 ** (64 - _UNSCREENED_BITS))[leading.view(np.int64)]
        )
        nearest = np.searchsorted(self.hashes, hashes[copies]).clip(max=len(self.hashes) - 1)
        same = self.hashes[nearest] == hashes[copies]
        probabilities[copies[same]] *= 1 - self.trust
        probabilities[copies[same], self.classes[nearest[same]]] += self.trust
        return probabilities


def row_hashes(matrix: Floats, multipliers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    with np.errstate(over="ignore"):
        bits = (matrix.astype(np.float32) + np.float32(0)).view(np.uint32)  # Adding zero turns -0 into 0.
    return np.einsum("ij,j->i", bits, multipliers)


def _texts(rows: Rows, text: JoinedText | None) -> list[bytes]:
    return [each.lower().encode() for each in text.texts(rows.contents).to_pylist()] if text else []


def _with_texts(hashes: NDArray[np.uint64], texts: list[bytes]) -> NDArray[np.uint64]:
    return hashes ^ np.fromiter(map(crc32, texts), np.uint64) if texts else hashes


def _chance_copies(
    matrix: Floats, hashes: NDArray[np.uint64], rows: Ints, source: Ints, multipliers: NDArray[np.uint64]
) -> Floats:
    """How many copies each of these rows would have if the table's columns were shuffled one by one.

    In a table of a few categories most rows have some, and one label says less than the model does.
    """
    _, first, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    expected = np.full(len(rows), float(len(matrix)))
    for columns in np.split(np.arange(len(source)), np.flatnonzero(np.diff(source)) + 1):
        values = row_hashes(matrix[np.ix_(first, columns)], multipliers[columns])
        _, value, counts = np.unique(values, return_inverse=True, return_counts=True)
        expected *= counts[value[distinct[rows]]] / len(first)
    return expected


# All that a fitted model needs in order to predict.

_BATCH_ROWS = 8192
# Per row: this many float64 copies of the matrix, for the spaces, and some room for narrow ones.
_COPIES, _SPARE_COLUMNS = 12, 200


def in_batches(
    work: Callable[[Rows], NDArray[Any]],
    rows: Rows,
    outputs: int,
    into: NDArray[Any] | None = None,
    *,
    verbose: bool = False,
) -> NDArray[Any]:
    """Spreads batches of rows over the threads, so that no space is ever held for the whole table."""
    machine, result = rows.machine, np.empty((len(rows), outputs)) if into is None else into
    bytes_per_row = 8 * _COPIES * (rows.matrix.shape[1] + outputs + _SPARE_COLUMNS) + rows.content_bytes
    # Each call to a GPU has a fixed cost, so there only the memory budget holds a batch back.
    target = machine.memory if machine.device.place else min(_BATCH_ROWS * bytes_per_row, 2**27)
    size = min(machine.tile_rows(bytes_per_row, target), max(-(-len(rows) // machine.threads), 512))
    with progress("Predicting", len(rows), show=verbose) as advance:

        def run(batch: slice) -> None:
            result[batch] = work(rows.part(batch))
            advance(batch.stop - batch.start)

        machine.for_tiles(run, len(rows), size)
    return result


@fitted("ClassPredictor")
class ClassPredictor:
    scores: Function
    calibration: Calibration
    shares: Floats
    support: Support
    conformal: ConformalScores  # 1 - the held-out probability of the true class
    novelty: Novelty | None = None
    twins: Twins | None = None

    def __call__(self, rows: Rows) -> Floats:
        """Rows × classes of probabilities."""
        return self._probabilities(rows, self.support.familiarity(rows))

    def decisive(self, rows: Rows) -> Floats:
        """Outputs that decide alike, but cost less: doubt changes no class, so novelty is not checked."""
        return self._supported(rows, self.support.familiarity(rows))

    def answers(self, rows: Rows, task: TargetTask, coverage: float) -> dict[str, Any]:
        inside = self.support.familiarity(rows)
        outputs, unfamiliar = self._probabilities(rows, inside), _unfamiliar(rows, self.novelty, inside)
        return {
            "value": task.decide(outputs),
            "confidence": task.confidence(outputs),
            "unfamiliar": unfamiliar,
        }

    def unfamiliar(self, rows: Rows) -> Bools:
        return _unfamiliar(rows, self.novelty, self.support.familiarity(rows))

    def copies(self, rows: Rows) -> Bools:
        """The rows that get a labeled twin's class, whatever their scores."""
        none = np.zeros((len(rows), len(self.shares)))
        return (self.twins(rows, none) if self.twins else none).max(axis=1) > 0

    def sets(self, probabilities: Floats, coverage: float) -> Bools:
        # The likeliest class is always in: an empty set would answer nothing.
        least = np.minimum(1 - self.conformal.bound(coverage), probabilities.max(axis=1, keepdims=True))
        return probabilities >= least

    def _supported(self, rows: Rows, inside: Floats) -> Floats:
        chances = _towards(self.shares, self.calibration(self.scores(rows)), 1 - inside)
        return chances if self.twins is None else self.twins(rows, chances)

    def _probabilities(self, rows: Rows, inside: Floats) -> Floats:
        # Towards equal chances: the classes' shares could make a row surer than it was.
        doubt = inside * (1 - trust_in(rows, self.novelty))
        return _towards(1 / len(self.shares), self._supported(rows, inside), doubt)


@fitted("TagPredictor")
class TagPredictor:
    scores: Function  # an output for each tag, and a last one for having none
    calibration: TagCalibration
    shares: Floats
    support: Support
    novelty: Novelty | None = None

    def __call__(self, rows: Rows) -> Floats:
        """Rows × tags of probabilities."""
        return _towards(
            self.shares, self.calibration(self.scores(rows)[:, :-1]), 1 - self.support.familiarity(rows)
        )

    decisive = __call__

    def answers(self, rows: Rows, task: TargetTask, coverage: float) -> dict[str, Any]:
        """Doubt lowers only the confidence. Drawn towards even chances, every rare tag would abound."""
        outputs = self(rows)
        return {
            "value": task.decide(outputs),
            "probabilities": outputs,
            "confidence": task.confidence(outputs) * trust_in(rows, self.novelty),
            "unfamiliar": self.unfamiliar(rows),
        }

    def unfamiliar(self, rows: Rows) -> Bools:
        return _unfamiliar(rows, self.novelty, self.support.familiarity(rows))


def _towards(goal: Floats | float, chances: Floats, doubt: Floats) -> Floats:
    """Moves the rows in doubt, which are few, in place."""
    rows = np.flatnonzero(doubt)
    chances[rows] = (1 - doubt[rows, None]) * chances[rows] + doubt[rows, None] * goal
    return chances


def _unfamiliar(rows: Rows, novelty: Novelty | None, inside: Floats) -> Bools:
    return (trust_in(rows, novelty) < 1) | (inside < 0.5)


@fitted("QuantityPredictor")
class QuantityPredictor:
    scores: Function
    mean: float
    unit: float  # negative where the scores run against the target
    limits: Floats  # in the target's units
    never_negative: bool
    error_scale: ErrorScale
    conformal: ConformalScores  # held-out absolute errors, each over its row's scale
    never_positive: bool = False
    novelty: Novelty | None = None

    def __call__(self, rows: Rows) -> Floats:
        """Rows × 1 of quantities."""
        return self.in_units(self.scores(rows))

    decisive = __call__

    def answers(self, rows: Rows, task: TargetTask, coverage: float) -> dict[str, Any]:
        scores, bound = self.scores(rows), self.conformal.bound(coverage)
        values, half = self.in_units(scores), bound * self.error_scale(rows.matrix, scores, rows.machine)
        reach = (half / trust_in(rows, self.novelty))[:, None] * [-1, 1]
        ends = reach if np.isinf(bound) else self._signed(values + abs(self.unit) * reach)
        return {
            "value": values[:, 0],
            "low": ends[:, 0],
            "high": ends[:, 1],
            "unfamiliar": self.unfamiliar(rows),
        }

    def unfamiliar(self, rows: Rows) -> Bools:
        return trust_in(rows, self.novelty) < 1

    def in_units(self, scores: Floats) -> Floats:
        return self._signed((self.mean + self.unit * scores).clip(*self.limits))

    def _signed(self, values: Floats) -> Floats:
        return values.clip(0 if self.never_negative else -np.inf, 0 if self.never_positive else np.inf)


Predictor = ClassPredictor | QuantityPredictor | TagPredictor
