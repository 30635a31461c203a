"""A quantity from few labels."""

from functools import partial
from typing import Any

from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._estimators.few_labels import FewLabelEstimator
from fewlabel._learn.select.objective import Objective
from fewlabel._stored import listed
from fewlabel._target.label_arrays import as_quantities
from fewlabel._target.tasks import Quantity


@listed("SpectralRegressor")
class SpectralRegressor(RegressorMixin, FewLabelEstimator):
    """Predicts a quantity from a table in which few rows have a label.

    Each prior says which rows are alike. A ridge head is fitted on each, and the heads are blended on
    held-out predictions. The errors in `assessment_` are RMSEs in the target's units.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import SpectralRegressor
    >>> X = np.random.default_rng(0).uniform(0, 10, (60, 1))
    >>> y = 3 * X[:, 0]
    >>> y[20:] = np.nan
    >>> model = SpectralRegressor(effort="fast").fit(X, y)
    >>> model.predict([[2.0], [7.0]]).round().tolist()
    [6.0, 21.0]
    """

    def predict(self, X: Any, *, links: Any = None) -> Floats:
        """Predict the expected value of each row.

        Returns
        -------
        ndarray of shape (n_rows,)
            Never negative if no label was, and never positive if no label was.
        """
        return self._results(self._predicting().predict, X, links)

    def predict_interval(self, X: Any, coverage: float = 0.9, *, links: Any = None) -> Floats:
        """Predict a conformal interval for each row.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The low and the high end. They are infinite with fewer than coverage / (1 - coverage) labels.
        """
        intervals = partial(self._predicting().conformal_region, coverage=coverage)
        return self._results(intervals, X, links, ["low", "high"])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, links: Any = None) -> float:
        """Measure R² on the rows that have a label.

        Returns
        -------
        float
            1 for a perfect fit, and 0 for one as good as their mean.
        """
        labels, predicted, weights = self._scored(X, y, sample_weight, links, as_quantities)
        return float(r2_score(labels, predicted, sample_weight=weights))

    def _objective(self, groups: Ints | None) -> Objective:
        return super()._objective(groups).for_quantity()

    def _encode(self, values: NDArray[Any], known: Bools, used: Bools) -> tuple[Quantity, Floats]:
        return Quantity(), as_quantities(values, known)
