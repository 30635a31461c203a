"""All that a fitted model needs in order to predict."""

from collections.abc import Callable

import numpy as np

from fewlabel._arrays import Bools, Floats
from fewlabel._compute.progress import progress
from fewlabel._learn.assess.calibration import Calibration
from fewlabel._learn.assess.conformal import ConformalScores, ErrorScale
from fewlabel._learn.assess.support import Support
from fewlabel._spectral.functions import Function
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

_BATCH_ROWS = 4096
# Per row: this many float64 copies of the matrix, for the spaces, and some room for narrow ones.
_COPIES, _SPARE_COLUMNS = 12, 200


def in_batches(work: Callable[[Rows], Floats], rows: Rows, outputs: int, *, verbose: bool = False) -> Floats:
    """Spreads batches of rows over the threads, so that no space is ever held for the whole table."""
    machine, result = rows.machine, np.empty((len(rows), outputs))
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

    def __call__(self, rows: Rows) -> Floats:
        """Rows × classes of probabilities."""
        familiarity = self.support.familiarity(rows)[:, None]
        return familiarity * self.calibration(self.scores(rows)) + (1 - familiarity) * self.shares

    def likeliest(self, rows: Rows) -> Floats:
        """Rows × (class's index, its probability)."""
        probabilities = self(rows)
        return np.c_[probabilities.argmax(axis=1), probabilities.max(axis=1)]

    def sets(self, probabilities: Floats, coverage: float) -> Bools:
        # The likeliest class is always in: an empty set would answer nothing.
        least = np.minimum(1 - self.conformal.bound(coverage), probabilities.max(axis=1, keepdims=True))
        return probabilities >= least


@fitted("QuantityPredictor")
class QuantityPredictor:
    scores: Function
    mean: float
    unit: float
    limits: Floats  # in the target's units
    never_negative: bool
    error_scale: ErrorScale
    conformal: ConformalScores  # held-out absolute errors, each over its row's scale

    def __call__(self, rows: Rows) -> Floats:
        """Rows × 1 of quantities."""
        return self.in_units(self.scores(rows))

    def values_and_intervals(self, rows: Rows, coverage: float) -> Floats:
        """Rows × (value, low, high)."""
        scores, bound = self.scores(rows), self.conformal.bound(coverage)
        values, half = (
            self.in_units(scores),
            bound * self.error_scale(rows.matrix, scores, rows.machine)[:, None],
        )
        ends = half * [-1, 1] if np.isinf(bound) else self._floored(values + self.unit * half * [-1, 1])
        return np.hstack([values, ends])

    def in_units(self, scores: Floats) -> Floats:
        return self._floored((self.mean + self.unit * scores).clip(*self.limits))

    def _floored(self, values: Floats) -> Floats:
        return values.clip(min=0) if self.never_negative else values
