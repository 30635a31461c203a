"""The PSD regressors: a quantity that cannot be negative, quantiles that cannot cross, and a variance."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import d2_pinball_score
from sklearn.utils import Tags

from fewlabel._arguments import check_choice, check_function
from fewlabel._arrays import Floats
from fewlabel._estimators.psd_base import PSDCurveEstimator, PSDSpreadEstimator
from fewlabel._learn.select.objective import Objective
from fewlabel._messages import InputError
from fewlabel._psd.convex_problem import PSDSettings, SolverReport
from fewlabel._psd.curve_fit import CurveSearch, fit_mean_variance, fit_non_negative, fit_quantiles
from fewlabel._psd.curves import Curves
from fewlabel._psd.row_losses import (
    POISSON_FLOOR,
    GivenLoss,
    Poisson,
    RowLoss,
    Squared,
    Widening,
    quantiles_of,
)
from fewlabel._stored import listed
from fewlabel._target.label_arrays import as_quantities, check_row_order, named_groups
from fewlabel.risks import Mean, Risk

_LOSSES: dict[str, type[Squared | Poisson]] = {"squared": Squared, "poisson": Poisson}
_MOST_DUAL_ROWS = 300


@listed("PSDRegressor")
class PSDRegressor(PSDCurveEstimator):
    """Predicts f(x) = φ(x)ᵀAφ(x) with A ⪰ 0, which is at least 0 for every input.

    Parameters
    ----------
    loss : {"squared", "poisson"} or callable, default "squared"
        "poisson" suits counts, and takes no negative target. Your own is a function `loss(y, predicted)`
        of two arrays in y's units, convex in `predicted`, that returns each row's loss and its derivative
        in `predicted`. Corners, as of the absolute error, are rounded over 3% of y's deviation.
    risk : Risk, optional
        One of `fewlabel.risks`; the mean by default.
    solver : {"low_rank", "dual"}, default "low_rank"
        "dual" solves the exact problem on up to 300 rows, each of them a centre.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import PSDRegressor
    >>> X = np.linspace(-2, 2, 40)[:, None]
    >>> y = np.maximum(X[:, 0], 0)
    >>> model = PSDRegressor(width=1.0, trace_penalty=1e-3).fit(X, y)
    >>> bool((model.predict(np.linspace(-9, 9, 200)[:, None]) >= 0).all())
    True
    """

    _floor: float
    _only_to_fit = ("loss",)

    def __init__(
        self,
        loss: Any = "squared",
        *,
        risk: Any = None,
        features: Any = None,
        width: Any = "auto",
        trace_penalty: Any = "auto",
        frobenius_penalty: Any = "auto",
        n_centres: Any = "auto",
        solver: str = "low_rank",
        tol: float = 1e-3,
        max_iter: int = 5000,
        preprocess: Any = "auto",
        memory: str | int = "2GB",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None) -> Self:
        """Learn from the rows that have a `y`.

        Parameters
        ----------
        sensitive_features : array of shape (n_rows,), optional
            Each row's group, which a group risk needs.
        """
        self._forget()
        if callable(self.loss):
            check_function(self.loss, "loss must be a function (y, predicted) -> (losses, derivatives)", 2)
        else:
            check_choice(self.loss, "loss", list(_LOSSES))
        check_choice(self.solver, "solver", ("low_rank", "dual"))
        risk = Mean() if self.risk is None else self.risk
        targets, weights = self._read_targets(X, y, sample_weight)
        check_row_order(X=X, sensitive_features=sensitive_features)
        codes = None if sensitive_features is None else named_groups(sensitive_features, len(targets))[1]
        by_groups = Objective(risk, groups=codes).for_quantity().by_groups
        groups = codes if codes is not None and by_groups else np.zeros(len(targets), int)
        settings = self._settings_for_solver(risk, int(np.count_nonzero(weights)))
        self._set_scale(targets, weights)
        search = self._search(X, targets, weights, groups, settings)
        loss: Callable[[Floats], RowLoss] = (
            GivenLoss(self.loss, self._origin, self._unit, search.sample.targets).on
            if callable(self.loss)
            else _LOSSES[self.loss]
        )
        self._keep_curves(*fit_non_negative(search, loss, risk, dual=self.solver == "dual"))
        return self

    def predict(self, X: Any) -> Floats:
        """Predict each row's expected value.

        Returns
        -------
        ndarray of shape (n_rows,)
            Never negative, and above 0 under the Poisson loss.
        """
        outputs = self._outputs(X)[0]
        return self._origin + self._unit * (outputs + self._floor)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def _settings_for_solver(self, risk: Risk, n_labels: int) -> PSDSettings:
        settings = self._settings()
        if callable(self.loss) and (self.solver == "dual" or settings.frobenius == 0):
            raise InputError("Your own loss needs solver='low_rank' and a frobenius_penalty above 0.")
        if self.solver == "low_rank":
            return settings
        if n_labels > _MOST_DUAL_ROWS or risk != Mean() or settings.frobenius == 0:
            raise InputError(
                f"solver='dual' takes up to {_MOST_DUAL_ROWS} labeled rows (there are {n_labels:,}), "
                "the mean risk and a frobenius_penalty above 0. Use solver='low_rank'."
            )
        return replace(settings, n_centres=n_labels)

    def _set_scale(self, targets: Floats, weights: Floats) -> None:
        used, poisson = targets[weights > 0], self.loss == "poisson"
        if poisson and used.min() < 0:
            row = np.flatnonzero((targets < 0) & (weights > 0))[0]
            raise InputError(
                f"y, row {row} (counting from 0) is {targets[row]}, but the Poisson loss takes no negative "
                "value. Correct it, or use loss='squared'."
            )
        # Far above 0 the constraint is idle, and the level would dwarf the variation that is to be fitted.
        self._origin = 0.0 if poisson else max(float(used.min() - np.ptp(used)), 0.0)
        size = float(np.abs(used - self._origin).max())
        relative, shares = (used - self._origin) / (size or 1), weights[weights > 0] / weights.sum()
        self._unit = size * float(shares @ relative if poisson else np.sqrt(shares @ relative**2)) or 1e-12
        self._floor = 0.0 if self.loss == "squared" else POISSON_FLOOR


@listed("PSDQuantileRegressor")
class PSDQuantileRegressor(PSDSpreadEstimator):
    """Predicts quantiles of y that cannot cross.

    The median is a kernel model, and each next level adds or takes off a model φ(x)ᵀAφ(x) with A ⪰ 0.
    The levels are then moved apart until held-out rows fall between them as often as they should.

    Parameters
    ----------
    quantiles : float or sequence of float, default (0.1, 0.5, 0.9)
        Levels between 0 and 1, in any order. A lone number gives 1-d predictions.
    ridge : float or "auto", default "auto"
        The penalty on the median. "auto" chooses it on held-out rows.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import PSDQuantileRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(60, 1))
    >>> y = X[:, 0] + rng.normal(0, 0.2, 60)
    >>> model = PSDQuantileRegressor([0.1, 0.9], width=2.0, ridge=0.01, trace_penalty=0.01).fit(X, y)
    >>> low, high = model.predict(X).T
    >>> bool((low <= high).all())
    True
    """

    _asked: Floats
    _widening: Widening | None = None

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
        self._keep_parameters(locals())

    def predict(self, X: Any) -> Floats:
        """Predict each row's quantiles. A higher level is never lower, on any row.

        Returns
        -------
        ndarray of shape (n_rows, n_levels)
            The levels in the order asked for; of shape (n_rows,) if `quantiles` is a lone number.
        """
        quantiles = quantiles_of(self._outputs(X), self._levels())
        if self._widening is not None:
            quantiles = self._widening(quantiles)
        return self._origin + self._unit * quantiles[np.searchsorted(self._levels(), self._asked)].T

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of a constant's pinball loss that is saved on the labeled rows.

        Returns
        -------
        float
            The mean over the levels; 1 for a perfect fit.
        """
        targets, predicted, weights = self._scored(X, y, sample_weight, as_quantities)
        columns = zip(self._asked.ravel(), predicted.reshape(len(targets), -1).T, strict=True)
        scores = [
            d2_pinball_score(targets, column, sample_weight=weights, alpha=at) for at, column in columns
        ]
        return float(np.mean(scores))

    def _solve(self, search: CurveSearch) -> tuple[Curves, SolverReport]:
        self._asked = _as_levels(self.quantiles)
        curves, report, self._widening = fit_quantiles(search, self._levels())
        return curves, report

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


@listed("PSDMeanVariance")
class PSDMeanVariance(PSDSpreadEstimator):
    """Predicts a normal distribution for y, whose mean and variance both depend on the row.

    The precision is g(x) = φ(x)ᵀAφ(x) + a floor, with A ⪰ 0, and the mean is h(x) / g(x) for a kernel
    model h. The likelihood is convex in the two together, so the fit has no local optimum.

    Parameters
    ----------
    ridge : float or "auto", default "auto"
        The penalty on h. "auto" chooses it on held-out rows.
    tol : float, default 1e-3
        The gap to the optimum, in nats per row, at which the fit stops.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import PSDMeanVariance
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(100, 1))
    >>> y = X[:, 0] + rng.normal(0, 0.05 + 0.5 * X[:, 0])
    >>> model = PSDMeanVariance(width=2.0, ridge=0.001, trace_penalty=0.001).fit(X, y)
    >>> mean, std = model.predict([[0.1], [0.9]], return_std=True)
    >>> bool(std[1] > 2 * std[0])
    True
    """

    _floor: float

    def __init__(
        self,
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
        self._keep_parameters(locals())

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict each row's mean and, on request, its standard deviation.

        Parameters
        ----------
        return_std : bool, default False
            Whether to return the standard deviations too.

        Returns
        -------
        mean : ndarray of shape (n_rows,)
            The expected values.
        std : ndarray of shape (n_rows,)
            Those of y about its mean, always above 0. Only with `return_std`.
        """
        excess, weighted_mean = self._outputs(X)
        precision = excess + self._floor
        mean = self._origin + self._unit * weighted_mean / precision
        return (mean, self._unit / np.sqrt(precision)) if return_std else mean

    def _solve(self, search: CurveSearch) -> tuple[Curves, SolverReport]:
        curves, report, noise, self._floor = fit_mean_variance(search)
        self._unit *= noise
        return curves, report
