"""What the PSD estimators share: their settings, and the report of the fit."""

from typing import Any

from sklearn.exceptions import ConvergenceWarning

from fewlabel._arguments import check_count, check_number
from fewlabel._messages import Notice, warn
from fewlabel._psd.settings import PSDSettings, SolverReport


class PSDMixin:
    width: Any
    trace_penalty: Any
    frobenius_penalty: Any
    n_centres: Any
    tol: float
    max_iter: int

    def _forget(self) -> None:
        """A fit that fails halfway must not leave the old model behind the new columns or scale."""
        for name in [name for name in vars(self) if name.endswith("_") or name in ("_curves", "_density")]:
            delattr(self, name)

    def _settings(self) -> PSDSettings:
        if not _is_auto(self.n_centres):
            check_count(self.n_centres, "n_centres", 1)
        check_number(self.tol, "tol", above=0)
        check_count(self.max_iter, "max_iter", 1)
        return PSDSettings(
            width=auto_or_number("width", self.width),
            trace=auto_or_number("trace_penalty", self.trace_penalty, zero=True),
            frobenius=auto_or_number("frobenius_penalty", self.frobenius_penalty, zero=True),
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
            warn(Notice("not-converged", message), stacklevel=3, category=ConvergenceWarning)


def auto_or_number(name: str, value: Any, *, zero: bool = False) -> float | None:
    if _is_auto(value):
        return None
    check_number(value, name, **{"least" if zero else "above": 0})
    return float(value)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
