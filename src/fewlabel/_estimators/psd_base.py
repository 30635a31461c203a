"""What the PSD estimators share: their settings, and the report of the fit."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel._arguments import check_count, check_number
from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.featurizer import Featurizer
from fewlabel._estimators.base import Estimator, TableEstimator, seed_from
from fewlabel._messages import InputError, Notice, warn
from fewlabel._psd.convex_problem import PSDSettings, SolverReport
from fewlabel._psd.curve_fit import CurveSearch, Examples, gaussian_candidates
from fewlabel._psd.curves import Curves, FeatureMap, GaussianFeatures, GivenFeatures
from fewlabel._psd.solvers import search_rows
from fewlabel._target.label_arrays import (
    as_quantities,
    as_weights,
    check_enough_labels,
    check_one_per_row,
    check_row_order,
    values_and_mask,
)
from fewlabel._target.leakage import GivenLabels


class PSDEstimator(Estimator):
    """Solves for a matrix A ⪰ 0.

    Parameters
    ----------
    trace_penalty : float or "auto"
        The weight of tr(AK). "auto" chooses it on held-out rows.
    max_iter : int
        The most L-BFGS steps.

    Attributes
    ----------
    objective_, gap_ : float
        The value reached, and how far above the optimum it is at most.
    converged_ : bool
        Whether the gap is within `tol`.
    trace_penalty_, frobenius_penalty_ : float
        As given or chosen.
    rank_ : int
        The rank of A.
    trace_ : float
        tr(AK).
    n_iter_ : int
        The steps taken.
    """

    def _settings(self) -> PSDSettings:
        if not _is_auto(self.n_centres):
            check_count(self.n_centres, "n_centres", 1)
        check_number(self.tol, "tol", above=0)
        check_count(self.max_iter, "max_iter", 1)
        return PSDSettings(
            width=_auto_or_number("width", self.width),
            trace=_auto_or_number("trace_penalty", self.trace_penalty, zero=True),
            frobenius=_auto_or_number("frobenius_penalty", self.frobenius_penalty, zero=True),
            n_centres=None if _is_auto(self.n_centres) else int(self.n_centres),
            tolerance=float(self.tol),
            max_steps=int(self.max_iter),
        )

    def _keep_report(self, report: SolverReport) -> None:
        self.trace_penalty_, self.frobenius_penalty_ = report.penalty.trace, report.penalty.frobenius
        optimum, self.rank_, self.trace_ = report.optimum, report.rank, report.trace
        self.objective_, self.gap_ = optimum.objective, optimum.gap
        self.converged_, self.n_iter_ = optimum.converged, optimum.steps
        if not optimum.converged:
            message = (
                f"{type(self).__name__} did not converge: its objective, {optimum.objective:.4g}, may be "
                f"up to {optimum.gap:.2g} above the optimum. Raise max_iter, tol or the penalties."
            )
            warn(Notice("not-converged", message), ConvergenceWarning)


class PSDCurveEstimator(RegressorMixin, PSDEstimator, TableEstimator):
    """Turns a table and a partly blank y into examples and features, and keeps the curves fitted to them.

    Parameters
    ----------
    features : transformer, optional
        A scikit-learn transformer whose outputs are φ. By default φ is that of a Gaussian kernel.
    width : float or "auto"
        The kernel's width on the standardised columns. "auto" chooses it on held-out rows.
    frobenius_penalty : float or "auto"
        The weight of tr(AKAK) / 2. "auto" is the same as the trace's.
    n_centres : int or "auto"
        The most centres to use.
    tol : float
        The gap to the optimum, as a share of the objective, at which the fit stops.

    Attributes
    ----------
    width_ : float or None
        As given or chosen; None with `features`.
    features_ : transformer
        The fitted copy of `features`, if that was given.
    columns_ : tuple
        How each column was read. Absent with `features`, which reads the table itself.
    """

    _featurizer: Featurizer | None  # type: ignore[assignment]  # None when `features` reads the table
    _curves: Curves
    _origin: float  # a prediction is origin + unit · the curves' value
    _unit: float
    _result = "_curves"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have a label.

        Returns
        -------
        float
            1 for a perfect fit, 0 for one as good as the mean.
        """
        targets, predicted, weights = self._scored(X, y, sample_weight, as_quantities)
        return float(r2_score(targets, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.features is not None:
            tags.input_tags.allow_nan = tags.input_tags.string = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        # A model file holds only fitted estimators, and the fitted copy has the same parameters.
        if hasattr(self, "features_") and repr(self.features) == repr(self.features_):
            return {**state, "features": self.features_}
        return state

    def _settings(self) -> PSDSettings:
        settings = super()._settings()
        if settings.trace == 0 and not settings.frobenius:
            raise InputError("With trace_penalty=0, frobenius_penalty must be a number above 0.")
        return settings

    def _read_targets(self, X: Any, y: Any, sample_weight: Any) -> tuple[Floats, Floats]:
        """Per row of X, its target and its weight, which is 0 where y is blank."""
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        values, known = values_and_mask(y)
        if values.dtype.kind == "c":
            raise InputError("Complex data not supported, and y is complex. Pass its real part.")
        targets, weights = as_quantities(values, known), as_weights(sample_weight, known)
        check_enough_labels(weights)
        return targets, weights / weights.max()

    def _search(
        self, X: Any, targets: Floats, weights: Floats, groups: Ints, settings: PSDSettings
    ) -> CurveSearch:
        seed = seed_from(self.random_state)
        used, rng = weights > 0, np.random.default_rng(seed)
        if self.features is None:
            labels = GivenLabels(used, targets[used])
            rows = self._without_leaks(X, self._fit_columns(X, used, seed), labels, seed)
        else:
            rows = self._fit_encoder(X, used)
        # Rounded, so that another unit gives the very same targets and no choice can tip the other way.
        scaled = ((targets[used] - self._origin) / self._unit).round(10)
        examples = Examples(rows[used], scaled, weights[used], groups[used])
        sample = examples.take(search_rows(len(scaled), rng))
        if self.features is None:
            candidates = gaussian_candidates(examples.rows, sample.rows, settings, rng)
        else:
            candidates = list[FeatureMap]([GivenFeatures.of(sample.rows)])
        return CurveSearch(examples, sample, candidates, settings, self._machine(), self.verbose)

    def _keep_curves(self, curves: Curves, report: SolverReport) -> None:
        self._curves = curves
        self.width_ = curves.features.width if isinstance(curves.features, GaussianFeatures) else None
        self._keep_report(report)

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        if self._featurizer is not None:
            return self._curves(self._matrix(X), self._machine())
        validate_data(self, X, skip_check_array=True, reset=False)
        return self._curves(_encoded(self.features_.transform(X)), self._machine())

    def _fit_encoder(self, X: Any, used: Bools) -> Floats:
        if not (hasattr(self.features, "fit") and hasattr(self.features, "transform")):
            raise InputError(f"features must be None or a scikit-learn transformer, got {self.features!r}.")
        validate_data(self, X, skip_check_array=True)
        # Without y, so that the held-out rows stay held out.
        self._featurizer, self.features_ = None, clone(self.features).fit(X)
        rows = _encoded(self.features_.transform(X))
        check_one_per_row(used, len(rows))
        return rows


class PSDSpreadEstimator(PSDCurveEstimator, ABC):
    """Fits a kernel model for the middle of y, and PSD models for its spread.

    Attributes
    ----------
    ridge_ : float
        As given or chosen.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows that have a `y`."""
        self._forget()
        settings = replace(self._settings(), ridge=_auto_or_number("ridge", self.ridge))
        targets, weights = self._read_targets(X, y, sample_weight)
        self._centre_on(targets[weights > 0])
        curves, report = self._solve(self._search(X, targets, weights, np.zeros(len(targets), int), settings))
        self._keep_curves(curves, report)
        self.ridge_ = report.penalty.ridge
        return self

    @abstractmethod
    def _solve(self, search: CurveSearch) -> tuple[Curves, SolverReport]: ...

    def _centre_on(self, labels: Floats) -> None:
        """The unit is the mean distance from the median, with the few farthest labels held back."""
        self._origin = float(np.median(labels))
        distances = np.abs(labels - self._origin)
        cap = np.quantile(distances, 0.95, method="lower") or distances.max()
        self._unit = float(np.minimum(distances, cap).mean()) or 1e-12


def _encoded(output: Any) -> Floats:
    rows = np.asarray(output.toarray() if issparse(output) else output, dtype=float)
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise InputError(
            f"features gave {rows[row, column]} for row {row} (counting from 0) in its output {column}, "
            "but no NaN or inf is allowed. Add an imputer to it."
        )
    return rows


def _auto_or_number(name: str, value: Any, *, zero: bool = False) -> float | None:
    if _is_auto(value):
        return None
    check_number(value, name, **{"least" if zero else "above": 0})
    return float(value)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
