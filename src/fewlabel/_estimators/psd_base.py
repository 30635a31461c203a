"""What the three PSD estimators share: their settings, and the report of the fit."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewlabel._errors import InputError
from fewlabel._psd.settings import Report, Settings


class PSDMixin:
    width: Any
    trace_penalty: Any
    frobenius_penalty: Any
    n_centres: Any
    tol: float
    max_iter: int

    def _settings(self) -> Settings:
        return Settings(
            width=auto_or_number("width", self.width),
            trace=auto_or_number("trace_penalty", self.trace_penalty, zero=True),
            frobenius=auto_or_number("frobenius_penalty", self.frobenius_penalty, zero=True),
            n_centres=None if _is_auto(self.n_centres) else as_count("n_centres", self.n_centres),
            tolerance=_as_number("tol", self.tol, zero=False),
            max_steps=as_count("max_iter", self.max_iter),
        )

    def _keep_report(self, report: Report) -> None:
        self.trace_penalty_, self.frobenius_penalty_ = report.penalty.trace, report.penalty.frobenius
        self.objective_, self.gap_, self.converged_ = report.objective, report.gap, report.converged
        self.rank_, self.trace_, self.n_iter_ = report.rank, report.trace, report.steps
        if not report.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge: its objective, {report.objective:.4g}, may be "
                f"up to {report.gap:.2g} above the optimum. Raise max_iter, tol or the penalties.",
                ConvergenceWarning,
                stacklevel=3,
            )


def auto_or_number(name: str, value: Any, *, zero: bool = False) -> float | None:
    return None if _is_auto(value) else _as_number(name, value, zero=zero)


def as_count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, at least 1, got {value!r}.")
    return int(value)


def _as_number(name: str, value: Any, *, zero: bool) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf or (value == 0 and not zero):
        raise InputError(
            f"{name} must be a finite number, {'at least' if zero else 'above'} 0, got {value!r}."
        )
    return float(value)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
