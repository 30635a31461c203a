"""A quantity from few labels."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._errors import InputError
from fewlabel._estimators.few_labels import FewLabelEstimator
from fewlabel._learn.outcome import Outcome, for_quantity
from fewlabel._learn.predictor import QuantityPredictor, in_batches
from fewlabel._learn.robust.objective import Objective
from fewlabel._learn.training import Training
from fewlabel._spectral.rows import Rows
from fewlabel._stored import listed
from fewlabel._target.label_arrays import as_quantities


@listed("SpectralRegressor")
class SpectralRegressor(RegressorMixin, FewLabelEstimator):
    """Predicts a quantity from a table in which few rows have a label.

    It has the parameters and attributes of `SpectralClassifier`, without `loss`,
    `logit_adjustment` and `classes_`.
    `assessment_.error` is an RMSE in the target's units.
    """

    _predictor: QuantityPredictor

    def predict(self, X: Any, *, links: Any = None) -> Floats:
        """The expected value for each row."""
        return self._results(type(self)._predict_encoded, X, links)

    def predict_interval(self, X: Any, coverage: float = 0.9, *, links: Any = None) -> Floats:
        """Rows × (low, high): holds the true value for about that share of the rows.

        The bounds are infinite with fewer than coverage / (1 - coverage) labels.
        """
        return self._results(partial(type(self)._intervals, coverage=coverage), X, links, ["low", "high"])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, links: Any = None) -> float:
        """R² on the rows that have a label."""
        labels, predicted, weights = self._labeled_part(X, y, sample_weight, links)
        return float(r2_score(labels.astype(float), predicted, sample_weight=weights))

    def _predict_with_interval(self, X: Any, coverage: float = 0.9, *, links: Any = None) -> Floats:
        """Rows × (value, low, high), from one evaluation of the model."""
        method = partial(type(self)._values_and_intervals, coverage=coverage)
        return self._results(method, X, links, ["value", "low", "high"])

    def _intervals(self, rows: Rows, coverage: float) -> Floats:
        return self._values_and_intervals(rows, coverage)[:, 1:].copy()

    def _values_and_intervals(self, rows: Rows, coverage: float) -> Floats:
        self._predictor.misses.bound(coverage)  # refuses a bad one even if no row is at hand yet
        work = partial(self._predictor.values_and_intervals, coverage=coverage)
        return in_batches(work, rows, 3, verbose=self.verbose)

    def _predict_encoded(self, rows: Rows) -> Floats:
        return in_batches(self._predictor.values, rows, 1, verbose=self.verbose)[:, 0]

    def _objective(self, groups: Ints | None) -> Objective:
        objective = super()._objective(groups)
        if objective.per_class:
            raise InputError("per_class=True needs classes. Leave it out for a quantity.")
        return objective

    def _encode(self, values: NDArray[Any], known: Bools, used: Bools) -> Floats:
        return as_quantities(values, known)

    def _decode(self, encoded: NDArray[Any]) -> Floats:
        return encoded.copy()

    def _targets(self, encoded: NDArray[Any]) -> tuple[Floats, float]:
        mean, unit = _scale(encoded)
        # Rounded, so that another unit gives the very same targets and no choice can tip the other way.
        return ((encoded - mean) / (unit or 1)).round(10)[:, None], round(-mean / (unit or 1), 10)

    def _conclude(
        self, training: Training, table: Rows, encoded: NDArray[Any], groups: Sequence[Any]
    ) -> Outcome[Any]:
        mean, unit = _scale(encoded[training.pool.positions[training.labels.rows]])
        outcome = for_quantity(training, mean, unit, groups)
        self._predictor = outcome.predictor
        return outcome

    def _as_labels(self, held_out: Floats) -> tuple[NDArray[Any], Any]:
        return held_out[:, 0].astype(float), np.nan


def _scale(values: Floats) -> tuple[float, float]:
    """The mean and the deviation, without squaring huge or tiny values."""
    if values.min() == values.max():
        return float(values[0]), 0.0
    size = np.abs(values).max()
    return float(size * np.mean(values / size)), float(size * np.std(values / size))
