"""What the user fixed about a PSD fit, and what the fit reports back."""

from dataclasses import dataclass

import numpy as np

from fewlabel._psd.convex_problem import ConvexProblem, Optimum, Penalty

# A fit that only ranks settings needs no tight certificate.
SEARCH_TOLERANCE = 1e-2
SEARCH_STEPS = 120


@dataclass(frozen=True)
class PSDSettings:
    """None leaves a value to the fit."""

    width: float | None = None
    trace: float | None = None
    frobenius: float | None = None
    ridge: float | None = None
    n_centres: int | None = None
    tolerance: float = 1e-3
    max_steps: int = 5000

    def penalty(self, trace: float, usual_frobenius: float, ridge: float = 0.0) -> Penalty:
        return Penalty(trace, usual_frobenius if self.frobenius is None else self.frobenius, ridge)


@dataclass(frozen=True)
class SolverReport:
    penalty: Penalty
    optimum: Optimum
    rank: int
    trace: float  # tr(AK), over all blocks

    @classmethod
    def of(cls, problem: ConvexProblem, optimum: Optimum) -> "SolverReport":
        factors = optimum.point.factors
        rank = factors.shape[1] if len(factors) else 0
        return cls(problem.penalty, optimum, rank, float(np.sum(factors**2 * problem.roughness)))
