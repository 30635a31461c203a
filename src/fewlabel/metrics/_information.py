"""How much two encodings of the same rows tell about each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from fewlabel._arguments import check_count
from fewlabel._arrays import Floats, Ints
from fewlabel._columns.plain_arrays import as_views
from fewlabel._errors import InputError
from fewlabel.metrics._pairs import Canonical, as_pair

_FEWEST_ROWS = 20
_MOST_ROWS_PER_PART = 50_000
# The bound bends towards its cap long before it arrives.
_NEAR_CAP = 0.8


@dataclass(frozen=True)
class MutualInformation:
    """Mutual information, in nats.

    Attributes
    ----------
    infonce : float
        A lower bound in expectation, for any distribution.
    cap : float
        The log of the batch size, which `infonce` cannot pass.
    capped : bool
        Whether `infonce` is above 80% of its cap. The truth may then be far higher.
    gaussian : float
        -½ Σ log(1 - ρᵢ²) over the canonical correlations. It is exact for jointly Gaussian rows, no bound
        otherwise, and too high with few rows per dimension.
    """

    infonce: float
    cap: float
    capped: bool
    gaussian: float


def mutual_information(A: Any, B: Any = None, *, batch: int = 256, seed: int = 0) -> MutualInformation:
    """How much two encodings of the same rows tell about each other.

    InfoNCE's critic is the Gaussian density ratio, fitted on rows that it is not measured on.
    It sees only linear dependence.

    Parameters
    ----------
    A, B : array of shape (rows, dims)
        At least 20 rows. Without `B`, `A` is rows × views × dims, and its first two views are compared.
    batch : int
        The rows that InfoNCE tells apart. At most a third of all rows are used.
    seed : int
        Splits the rows.

    Returns
    -------
    MutualInformation
        A lower bound and a Gaussian estimate. Higher is better.
    """
    check_count(batch, "batch", 2)
    if B is None:
        A, B = as_views(A, "Without B, A").transpose(1, 0, 2)[:2]
    A, B = as_pair(A, B)
    if len(A) < _FEWEST_ROWS:
        raise InputError(f"Mutual information needs at least {_FEWEST_ROWS} rows, but there are {len(A)}.")
    unexplained = 1 - np.square(Canonical.of(A, B).correlations)
    gaussian = -0.5 * np.log(unexplained).sum() if unexplained.min() > 1e-12 else np.inf

    thirds = np.array_split(np.random.default_rng(seed).permutation(len(A)), 3)
    fitting, checking, measuring = (rows[:_MOST_ROWS_PER_PART] for rows in thirds)
    batch = min(batch, len(measuring))
    batches = measuring[: len(measuring) // batch * batch].reshape(-1, batch)
    cap = float(np.log(batch))
    infonce = max(cap - _held_out_loss(A, B, fitting, checking, batches), 0.0)
    return MutualInformation(infonce, cap, infonce >= _NEAR_CAP * cap, float(gaussian))


def _held_out_loss(A: Floats, B: Floats, fitting: Ints, checking: Ints, batches: Ints) -> float:
    if not (
        np.ptp(A[fitting].astype(float), axis=0).any() and np.ptp(B[fitting].astype(float), axis=0).any()
    ):
        return np.inf
    canonical = Canonical.of(A[fitting], B[fitting])
    # On the rows that chose the directions, correlations are too high, and the critic would be too sure.
    U, V = canonical.variates(A[checking], B[checking])
    u_unit, v_unit = (np.sqrt(np.square(side).mean(axis=0)) + 1e-300 for side in (U, V))
    rho = np.mean(U / u_unit * (V / v_unit), axis=0).clip(0, 1 - 1e-6)
    gain = rho / (1 - rho**2)

    def loss(rows: Ints) -> float:
        U, V = canonical.variates(A[rows], B[rows])
        U, V = (
            np.divide(X, unit, where=rho > 0, out=np.zeros_like(X)) for X, unit in ((U, u_unit), (V, v_unit))
        )
        # log p(v|u) - log p(v), without the terms in u alone, which cancel.
        scores = (U * gain) @ V.T - 0.5 * np.square(V) @ (gain * rho)
        return float(np.mean(logsumexp(scores, axis=1) - scores.diagonal()))

    return float(np.mean([loss(rows) for rows in batches]))
