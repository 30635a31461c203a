"""A quantity that cannot be negative."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from fewlabel._arguments import check_choice
from fewlabel._arrays import Floats, Ints
from fewlabel._errors import InputError
from fewlabel._estimators.base import seed_from
from fewlabel._estimators.psd.psd_curves import PSDCurveEstimator
from fewlabel._psd.curve_fit import fit_non_negative
from fewlabel._psd.row_losses import POISSON_FLOOR, Poisson, Squared
from fewlabel._psd.settings import PSDSettings
from fewlabel._stored import listed
from fewlabel._target.groups import named_groups
from fewlabel.risks import Mean, Risk, _check_risk

_LOSSES: dict[str, type[Squared | Poisson]] = {"squared": Squared, "poisson": Poisson}
_MOST_DUAL_ROWS = 300


@listed("PSDRegressor")
class PSDRegressor(PSDCurveEstimator):
    """Predicts f(x) = φ(x)ᵀAφ(x) with A ⪰ 0, which is at least 0 for every input.

    Parameters
    ----------
    loss : "squared" or "poisson".
    risk : any of `fewlabel.risks`. None is the mean.
    features : None for a Gaussian kernel, or a scikit-learn transformer whose outputs are φ.
    width : the kernel's width on the standardised columns, or "auto" to choose it on held-out rows.
    trace_penalty : the weight of tr(AK), or "auto" to choose it on held-out rows.
    frobenius_penalty : the weight of tr(AKAK) / 2. "auto" is the same as the trace's.
    n_centres : the most centres to use.
    solver : "low_rank", or "dual" for the exact problem on up to 300 rows, each of them a centre.
    tol : the gap, as a share of the objective, at which the fit stops.
    max_iter : the most L-BFGS steps.
    preprocess, memory, n_jobs, random_state, verbose : as for `SpectralClassifier`.

    Attributes
    ----------
    objective_, gap_, converged_ : the value reached, and how far above the optimum it is at most.
    width_, trace_penalty_, frobenius_penalty_ : as given or chosen.
    rank_, trace_, n_iter_ : rank A, tr(AK) and the steps taken.
    """

    _floor: float

    def __init__(
        self,
        loss: str = "squared",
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
        self.loss = loss
        self.risk = risk
        self.features = features
        self.width = width
        self.trace_penalty = trace_penalty
        self.frobenius_penalty = frobenius_penalty
        self.n_centres = n_centres
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.preprocess = preprocess
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None) -> Self:
        """Learn from the rows that have a `y`. `sensitive_features` are the groups of a group risk."""
        self._forget()
        check_choice(self.loss, "loss", list(_LOSSES))
        check_choice(self.solver, "solver", ("low_rank", "dual"))
        risk = Mean() if self.risk is None else self.risk
        targets, weights = self._read_targets(y, sample_weight)
        groups = _groups_for(risk, sensitive_features, len(targets))
        settings = self._settings_for_solver(risk, int(np.count_nonzero(weights)))
        self._set_scale(targets, weights)
        search = self._search(X, targets, weights, groups, settings, seed_from(self.random_state))
        curves, report = fit_non_negative(search, _LOSSES[self.loss], risk, dual=self.solver == "dual")
        self._keep_curves(curves)
        self._keep_report(report)
        return self

    def predict(self, X: Any) -> Floats:
        """The expected value for each row: never negative, and above 0 under the Poisson loss."""
        outputs = self._outputs(X)[0]
        return self._origin + self._unit * (outputs + self._floor)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have a label."""
        targets, predicted, weights = self._labeled_part(X, y, sample_weight)
        return float(r2_score(targets, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def _settings_for_solver(self, risk: Risk, n_labels: int) -> PSDSettings:
        settings = self._settings()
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
        self._floor = POISSON_FLOOR if poisson else 0.0


def _groups_for(risk: Risk, sensitive_features: Any, n_rows: int) -> Ints:
    _check_risk(risk)
    if (group_risk := risk._group_risk()) is None:
        return np.zeros(n_rows, int)
    if group_risk.per_class:
        raise InputError("per_class=True needs classes, but y is a quantity. Leave it out.")
    if sensitive_features is None:
        raise InputError(f"{risk!r} needs groups. Pass them as fit(X, y, sensitive_features=...).")
    return named_groups(sensitive_features, n_rows)[1]
