"""Quantiles that cannot cross."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import d2_pinball_score

from fewlabel._arrays import Floats
from fewlabel._errors import InputError
from fewlabel._estimators.base import seed_from
from fewlabel._estimators.psd.psd_base import auto_or_number
from fewlabel._estimators.psd.psd_curves import PSDCurveEstimator
from fewlabel._psd.curve_fit import fit_quantiles
from fewlabel._psd.row_losses import quantiles_of
from fewlabel._stored import listed


@listed("PSDQuantileRegressor")
class PSDQuantileRegressor(PSDCurveEstimator):
    """Predicts quantiles of y. The median is a kernel model, and each next level adds or takes off a PSD one.

    Parameters
    ----------
    quantiles : levels between 0 and 1, in any order. A lone number gives 1-d predictions.
    ridge : the penalty on the median, or "auto" to choose it on held-out rows.

    The other parameters, and the attributes, are those of `PSDRegressor`.
    """

    _asked: Floats

    def __init__(
        self,
        quantiles: Any = (0.1, 0.5, 0.9),
        *,
        features: Any = None,
        width: Any = "auto",
        ridge: Any = "auto",
        trace_penalty: Any = "auto",
        frobenius_penalty: Any = "auto",
        n_centres: Any = "auto",
        tol: float = 1e-3,
        max_iter: int = 5000,
        preprocess: Any = "auto",
        memory: str | int = "2GB",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.quantiles = quantiles
        self.features = features
        self.width = width
        self.ridge = ridge
        self.trace_penalty = trace_penalty
        self.frobenius_penalty = frobenius_penalty
        self.n_centres = n_centres
        self.tol = tol
        self.max_iter = max_iter
        self.preprocess = preprocess
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows that have a `y`."""
        self._forget()
        self._asked = _as_levels(self.quantiles)
        settings = replace(self._settings(), ridge=auto_or_number("ridge", self.ridge))
        targets, weights = self._read_targets(y, sample_weight)
        self._origin = float(np.median(targets[weights > 0]))
        self._unit = _usual_size(np.abs(targets[weights > 0] - self._origin))
        groups, seed = np.zeros(len(targets), int), seed_from(self.random_state)
        search = self._search(X, targets, weights, groups, settings, seed)
        curves, report = fit_quantiles(search, self._levels())
        self._keep_curves(curves)
        self._keep_report(report)
        self.ridge_ = report.penalty.ridge
        return self

    def predict(self, X: Any) -> Floats:
        """Rows × levels, in the order asked for. A higher level is never lower, on any row."""
        outputs, levels = self._outputs(X), self._levels()
        return (
            self._origin + self._unit * quantiles_of(outputs, levels)[np.searchsorted(levels, self._asked)].T
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of a constant's pinball loss that is saved on the labeled rows, averaged over levels."""
        targets, predicted, weights = self._labeled_part(X, y, sample_weight)
        columns = zip(self._asked.ravel(), predicted.reshape(len(targets), -1).T, strict=True)
        scores = [
            d2_pinball_score(targets, column, sample_weight=weights, alpha=at) for at, column in columns
        ]
        return float(np.mean(scores))

    def _levels(self) -> Floats:
        return np.union1d(self._asked, [0.5])


def _as_levels(quantiles: Any) -> Floats:
    try:
        levels = np.array(quantiles, dtype=float)
    except (TypeError, ValueError):
        levels = np.empty(0)
    if levels.ndim > 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
        raise InputError(
            f"quantiles must be levels above 0 and below 1, such as [0.1, 0.9], got {quantiles!r}."
        )
    return levels


def _usual_size(distances: Floats) -> float:
    """Their mean, with the few farthest held back: quantiles ignore those, so the unit must too."""
    cap = np.quantile(distances, 0.95, method="lower") or distances.max()
    return float(np.minimum(distances, cap).mean()) or 1e-12
