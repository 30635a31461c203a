"""How alike two encodings of the same rows are, and how much they tell about each other."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import logsumexp

from fewlabel._arguments import check_choice, check_count, check_number
from fewlabel._arrays import Floats, Ints
from fewlabel._columns.plain_arrays import as_encoding, as_views, check_same_rows
from fewlabel._compute.machine import Machine, slices
from fewlabel._compute.tiles import RadialTiles
from fewlabel._messages import InputError, Notice, warn
from fewlabel._spectral.functions import whitener
from fewlabel._spectral.view_pairs import TILE_ROWS, Centring, narrowed
from fewlabel._target.label_arrays import check_row_order

_TILE_SIDE = 256
_ROWS_FOR_MEDIAN = 512

_FEWEST_ROWS = 20
_MOST_ROWS_PER_PART = 50_000
# The bound bends towards its cap long before it arrives.
_NEAR_CAP = 0.8


def _as_pair(A: Any, B: Any) -> tuple[Floats, Floats]:
    check_row_order(A=A, B=B)
    A, B = as_encoding(A, "A"), as_encoding(B, "B")
    check_same_rows(A=A, B=B)
    return narrowed(A), narrowed(B)


def _centring_of(Z: Floats, name: str, *, each_column: bool) -> Centring:
    centring = Centring.of(Z, each_column=each_column)
    if not centring.factors.any():
        raise InputError(f"Every row of {name} is the same, so it cannot be compared. Check the encoder.")
    return centring


@dataclass(frozen=True)
class _Scatter:
    """Sums over the rows of centred Y and Z."""

    yy: Floats
    yz: Floats
    zz: Floats
    squared_norms: Floats  # (2, rows)

    @classmethod
    def of(cls, A: Floats, B: Floats, centrings: tuple[Centring, Centring], machine: Machine) -> "_Scatter":
        squared_norms = np.empty((2, len(A)))
        tiles, p, q = slices(len(A), TILE_ROWS), A.shape[1], B.shape[1]

        def share(thread: int) -> list[Floats]:
            yy, yz, zz = np.zeros((p, p)), np.zeros((p, q)), np.zeros((q, q))
            for tile in tiles[thread :: machine.threads]:
                Y, Z = centrings[0](A[tile]), centrings[1](B[tile])
                yy += Y.T @ Y
                yz += Y.T @ Z
                zz += Z.T @ Z
                squared_norms[:, tile] = np.vecdot(Y, Y), np.vecdot(Z, Z)
            return [yy, yz, zz]

        shares = machine.map(share, range(min(machine.threads, len(tiles))))
        yy, yz, zz = (sum(parts[1:], parts[0]) for parts in zip(*shares, strict=True))
        return cls(yy, yz, zz, squared_norms)


@dataclass(frozen=True)
class _Canonical:
    """Canonical correlations, descending, and the maps to their variates."""

    correlations: Floats
    rank: int  # the larger of the two
    centrings: tuple[Centring, Centring]
    directions: tuple[Floats, Floats]

    @classmethod
    def of(cls, A: Floats, B: Floats) -> "_Canonical":
        centrings = _centring_of(A, "A", each_column=True), _centring_of(B, "B", each_column=True)
        scatter = _Scatter.of(A, B, centrings, Machine())
        first, second = whitener(scatter.yy), whitener(scatter.zz)
        left, correlations, right = np.linalg.svd(first.T @ scatter.yz @ second, full_matrices=False)
        rank = max(first.shape[1], second.shape[1])
        unit = np.sqrt(len(A))
        return cls(correlations.clip(max=1), rank, centrings, (unit * first @ left, unit * second @ right.T))

    def variates(self, A: Floats, B: Floats) -> tuple[Floats, Floats]:
        """They have unit variance on the fitted rows."""
        return self.centrings[0](A) @ self.directions[0], self.centrings[1](B) @ self.directions[1]


def cca(A: Any, B: Any) -> float:
    """The mean canonical correlation of two encodings.

    It warns if a rank reaches rows - 1, where the result is 1 whatever they hold.

    Parameters
    ----------
    A, B : array of shape (rows, dims)
        Two encodings of the same rows. Of rows × views × dims, each row's mean is taken.

    Returns
    -------
    float
        From 0 to 1, which means that one is a linear map of the other.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import metrics
    >>> A = np.random.default_rng(0).normal(size=(100, 2))
    >>> round(metrics.cca(A, A @ [[1, 5], [0, 2]]), 6)
    1.0
    """
    A, B = _as_pair(A, B)
    canonical = _Canonical.of(A, B)
    if canonical.rank >= len(A) - 1:
        text = (
            f"With {len(A)} rows and rank {canonical.rank}, CCA is 1 whatever the encodings hold. "
            "Give more rows, or use cka(A, B, debiased=True)."
        )
        warn(Notice("few-rows", text))
    return float(canonical.correlations.mean())


def cka(
    A: Any,
    B: Any,
    kernel: Literal["linear", "gaussian", "rbf"] = "linear",
    debiased: bool = False,
    *,
    bandwidth: float = 1.0,
    n_jobs: int | None = None,
) -> float:
    """Centred kernel alignment (Kornblith et al. 2019). No rows × rows array is built.

    Parameters
    ----------
    A, B : array of shape (rows, dims)
        Two encodings of the same rows. Of rows × views × dims, each row's mean is taken.
    kernel : {"linear", "gaussian", "rbf"}
        The last two are the same, and take time in rows².
    debiased : bool
        Use it when dims are many beside rows. It is near 0 for independent encodings, however wide, and can
        be negative.
    bandwidth : float
        The Gaussian's, in median distances.
    n_jobs : int, optional
        Threads; by default, one for each core.

    Returns
    -------
    float
        At most 1, which means that they differ only by rotation and scale.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import metrics
    >>> A = np.random.default_rng(0).normal(size=(100, 2))
    >>> round(metrics.cka(A, 3 * A[:, ::-1]), 6)
    1.0
    """
    check_choice(kernel, "kernel", ("linear", "gaussian", "rbf"))
    check_number(bandwidth, "bandwidth", above=0)
    A, B = _as_pair(A, B)
    if debiased and len(A) < 4:
        raise InputError(f"Debiased CKA needs at least 4 rows, but there are {len(A)}.")
    machine = Machine.from_settings("2GB", n_jobs)
    centrings = _centring_of(A, "A", each_column=False), _centring_of(B, "B", each_column=False)
    if kernel == "linear":
        sums = _linear_sums(_Scatter.of(A, B, centrings, machine))
    else:
        sums = _gaussian_sums((A, B), centrings, bandwidth, machine)
    hsic = sums.debiased_hsic() if debiased else sums.hsic()
    if (hsic.diagonal() <= 1e-13 * sums.products.diagonal()).any():
        remedy = "more rows that differ" + (", or another bandwidth" if kernel != "linear" else "")
        raise InputError(f"A or B varies too little under this kernel for CKA to be defined. Give {remedy}.")
    return float(np.clip(hsic[0, 1] / np.sqrt(hsic[0, 0] * hsic[1, 1]), -1 if debiased else 0, 1))


@dataclass(frozen=True)
class _GramSums:
    """All that HSIC needs of the Gram matrices K and L. Results are 2 × 2, and lack their constant factor."""

    products: Floats  # Σ K∘K, Σ K∘L and Σ L∘L
    row_sums: Floats  # (2, rows)
    diagonals: Floats  # (2, rows)

    def hsic(self) -> Floats:
        n, totals = self.row_sums.shape[1], self.row_sums.sum(axis=1)
        return self.products - 2 * self.row_sums @ self.row_sums.T / n + np.outer(totals, totals) / n**2

    def debiased_hsic(self) -> Floats:
        products, row_sums = self.products - self.diagonals @ self.diagonals.T, self.row_sums - self.diagonals
        n, totals = row_sums.shape[1], row_sums.sum(axis=1)
        return products - 2 * row_sums @ row_sums.T / (n - 2) + np.outer(totals, totals) / ((n - 1) * (n - 2))


def _linear_sums(scatter: _Scatter) -> _GramSums:
    blocks = [[scatter.yy, scatter.yz], [scatter.yz, scatter.zz]]
    products = np.array([[np.vdot(block, block) for block in row] for row in blocks])
    # The rows of a centred encoding's Gram matrix sum to 0.
    return _GramSums(products, np.zeros(scatter.squared_norms.shape), scatter.squared_norms)


def _gaussian_sums(
    pair: tuple[Floats, Floats], centrings: tuple[Centring, Centring], bandwidth: float, machine: Machine
) -> _GramSums:
    n = len(pair[0])
    sides = [(Z, c, bandwidth * _median_distance(Z, c)) for Z, c in zip(pair, centrings, strict=True)]
    tiles, row_sums = slices(n, _TILE_SIDE), np.zeros((2, n))

    def strip(columns: slice) -> Floats:
        kernels = [RadialTiles("gaussian", c(Z[columns]), [width], np.float64) for Z, c, width in sides]
        products = np.zeros((2, 2))
        for rows in tiles:
            # HSIC ignores a constant. Without the 1, a wide kernel's small differences keep their digits.
            K, L = (
                np.expm1(k.exponents(k.prepare(c(Z[rows]))))
                for k, (Z, c, _) in zip(kernels, sides, strict=True)
            )
            crossed = np.vdot(K, L)
            products += [[np.vdot(K, K), crossed], [crossed, np.vdot(L, L)]]
            row_sums[:, columns] += K.sum(axis=0), L.sum(axis=0)
        return products

    return _GramSums(np.sum(machine.map(strip, tiles), axis=0), row_sums, np.zeros((2, n)))


def _median_distance(Z: Floats, centring: Centring) -> float:
    """Between rows that differ, among a few hundred."""
    sample = np.random.default_rng(0).choice(len(Z), min(len(Z), _ROWS_FOR_MEDIAN), replace=False)
    distances = pdist(centring(Z[sample]))
    distances = distances[distances > 1e-9]
    return float(np.median(distances)) if len(distances) else 1.0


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
    A, B = _as_pair(A, B)
    if len(A) < _FEWEST_ROWS:
        raise InputError(f"Mutual information needs at least {_FEWEST_ROWS} rows, but there are {len(A)}.")
    unexplained = 1 - np.square(_Canonical.of(A, B).correlations)
    gaussian = -0.5 * np.log(unexplained).sum() if unexplained.min() > 1e-12 else np.inf

    thirds = np.array_split(np.random.default_rng(seed).permutation(len(A)), 3)
    fitting, checking, measuring = (rows[:_MOST_ROWS_PER_PART] for rows in thirds)
    batch = min(batch, len(measuring))
    batches = measuring[: len(measuring) // batch * batch].reshape(-1, batch)
    cap = float(np.log(batch))
    infonce = max(cap - _held_out_loss(A, B, fitting, checking, batches), 0.0)
    return MutualInformation(infonce, cap, infonce >= _NEAR_CAP * cap, float(gaussian))


def _held_out_loss(A: Floats, B: Floats, fitting: Ints, checking: Ints, batches: Ints) -> float:
    if not all(np.ptp(Z[fitting].astype(float), axis=0).any() for Z in (A, B)):
        return np.inf
    canonical = _Canonical.of(A[fitting], B[fitting])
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
