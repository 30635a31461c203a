"""The terms of the error bounds. Numbers are those of Zhai's 2024 thesis proposal.

`eigenvalues` are the augmentation's, with the constant's 1 first. S(d) is the sum of the first d.
"""

from dataclasses import dataclass
from math import inf, log, sqrt
from typing import Any

import numpy as np

from fewlabel._arguments import check_count, check_number
from fewlabel._arrays import Floats
from fewlabel._columns.plain_arrays import as_spectrum
from fewlabel._errors import InputError


@dataclass(frozen=True)
class ErrorBoundTerms:
    approximation: float  # infinite where the theorem does not apply
    estimation_without_constant: float
    note: str


@dataclass(frozen=True)
class ApproximationFloor:
    error: float | None  # None where the proposition does not apply
    note: str


@dataclass(frozen=True)
class TraceGapBound:
    """τ² ≤ best + sampling."""

    best: float
    sampling: float
    note: str


def trace_gap(encoder_eigenvalues: Any, eigenvalues: Any) -> float:
    """How far an encoder is from the best one of its size.

    Parameters
    ----------
    encoder_eigenvalues : array of shape (d,)
        μ, from `encoder_moments`.
    eigenvalues : array
        The augmentation's, descending from the constant's 1. They must reach λ_{d+1}. If they are
        themselves estimated through some richer encoder, the result is too low.

    Returns
    -------
    float
        τ², the least S(k + 1) - (μ₁ + … + μ_k) over k ≤ d. It is λ_{d+1} for the best encoder.

    Examples
    --------
    >>> from fewlabel import theory
    >>> theory.trace_gap([1, 0.5], [1, 0.5, 0.25])
    0.25
    """
    own = as_spectrum(encoder_eigenvalues, "encoder_eigenvalues")
    prior = _leading(eigenvalues, len(own))
    # Only noise in estimated eigenvalues can bring it below λ_{d+1}.
    return float(max(np.min(np.cumsum(prior)[1:] - np.cumsum(own)), prior[-1]))


def error_bound_terms(
    eigenvalues: Any,
    dims: int,
    *,
    gap: float,
    kappa: float,
    labels: int,
    epsilon: float,
    norm: float,
    noise: float,
) -> ErrorBoundTerms:
    """Theorem 5, on the squared error of `constrained_probe`.

    error ≤ 9τ²(τ + ε)B² / ((1 - τ²)(1 - ε)) + c₀ κ (B² + σB) √(S(d + 1) / labels) / (1 - ε)

    The constant c₀ and the probability with which this holds are unknown, so the sum is no guarantee.

    Parameters
    ----------
    eigenvalues : array
        The augmentation's, descending from the constant's 1. They must reach λ_{d+1}.
    dims : int
        d, the encoder's dimension.
    gap : float
        τ², the `trace_gap`.
    kappa : float
        κ, the augmentation's `complexity`.
    labels : int
        How many labels the probe has.
    epsilon : float
        ε, the target's `soft_invariance`, from 0 to below 1.
    norm : float
        B, a bound on the target's root mean square.
    noise : float
        σ, the deviation of the labels' noise.

    Returns
    -------
    ErrorBoundTerms
        The terms `approximation`, which is infinite where the theorem does not apply, and
        `estimation_without_constant`; and a `note` on what they promise.
    """
    check_number(epsilon, "epsilon", least=0, below=1)
    for name, size in {"gap": gap, "kappa": kappa, "norm": norm, "noise": noise}.items():
        check_number(size, name, least=0)
    check_count(labels, "labels", 1)
    trace = _leading(eigenvalues, dims).sum()
    estimation = kappa * (norm**2 + noise * norm) * sqrt(trace / labels) / (1 - epsilon)
    note = (
        "No guarantee: the estimation term lacks an unknown constant factor, and the probability "
        "with which the bound holds is unknown too."
    )
    if gap >= 1:
        return ErrorBoundTerms(inf, estimation, f"The theorem needs a trace gap below 1. {note}")
    approximation = 9 * gap * (sqrt(gap) + epsilon) * norm**2 / ((1 - gap) * (1 - epsilon))
    return ErrorBoundTerms(approximation, estimation, note)


def approximation_floor(eigenvalues: Any, dims: int, *, epsilon: float, norm: float) -> ApproximationFloor:
    """Proposition 6: the least worst-case error of any encoder of a given size.

    Parameters
    ----------
    eigenvalues : array
        The augmentation's, descending from the constant's 1. They must reach λ_{d+1}.
    dims : int
        d, the encoder's dimension.
    epsilon : float
        ε, the target's `soft_invariance`, from 0 to below 1.
    norm : float
        B, a bound on the target's root mean square.

    Returns
    -------
    ApproximationFloor
        Its `error` is e B², with e = λ_{d+1} ε / ((1 - λ_{d+1})(1 - ε)), or None if e > ½. Its `note` says
        what that promises.
    """
    check_number(epsilon, "epsilon", least=0, below=1)
    check_number(norm, "norm", least=0)
    following = float(_leading(eigenvalues, dims)[-1])
    share = following * epsilon / ((1 - following) * (1 - epsilon)) if following < 1 else inf
    if share > 0.5:
        return ApproximationFloor(None, f"The proposition needs e ≤ 0.5, but e is {share:.3g}.")
    return ApproximationFloor(
        share * norm**2,
        f"Every encoder of dimension {dims} misses some ε-invariant target by at least this squared error. "
        "The top eigenfunctions miss none by more.",
    )


def trace_gap_bound(
    eigenvalues: Any,
    empirical_eigenvalues: Any,
    *,
    kappa: float,
    rows: int,
    condition: float = 1.0,
    delta: float = 0.05,
) -> TraceGapBound:
    """Theorem 7, on the trace gap of the top d eigenfunctions learned from a sample.

    τ² ≤ λ_{d+1} + (2 + √(2 log(2/δ))) (1/λ_d + √condition / λ̄_d + 2) κ² d / √rows

    Parameters
    ----------
    eigenvalues : array
        The augmentation's, descending from the constant's 1. They must reach λ_{d+1}.
    empirical_eigenvalues : array of shape (d,)
        λ̄, the eigenvalues on the sample.
    kappa : float
        κ, the augmentation's `complexity`.
    rows : int
        The sample's unlabeled rows.
    condition : float
        The condition number of the eigenfunctions' G under the true distribution.
    delta : float
        δ. The bound holds with probability 1 - δ.

    Returns
    -------
    TraceGapBound
        The two terms, `best` and `sampling`, and a `note` on what they promise.
    """
    check_number(kappa, "kappa", least=0)
    check_count(rows, "rows", 1)
    check_number(delta, "delta", above=0, below=1)
    check_number(condition, "condition", least=1)
    empirical = as_spectrum(empirical_eigenvalues, "empirical_eigenvalues")
    dims = len(empirical)
    last, following = map(float, _leading(eigenvalues, dims)[-2:])
    inverses = 1 / last + sqrt(condition) / float(empirical[-1]) if last and empirical[-1] else inf
    sampling = (2 + sqrt(2 * log(2 / delta))) * (inverses + 2) * kappa**2 * dims / sqrt(rows)
    note = f"Holds with probability {1 - delta:g}, if the arguments are exact."
    if following + sampling >= 1:
        note += " It is 1 or more, so it says nothing about the error."
    return TraceGapBound(following, sampling, note)


def _leading(eigenvalues: Any, dims: int) -> Floats:
    """λ₁ to λ_{d+1}."""
    check_count(dims, "dims", 1)
    values = as_spectrum(eigenvalues, "eigenvalues")
    if len(values) <= dims:
        raise InputError(
            f"An encoder of dimension {dims} needs {dims + 1} eigenvalues, but there are {len(values)}. "
            "Take them from a richer basis, or append zeros if the spectrum ends there."
        )
    return values[: dims + 1]
