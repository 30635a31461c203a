"""How alike two encodings of the same rows are."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import pdist

from fewlabel._arguments import check_choice, check_number
from fewlabel._arrays import Floats
from fewlabel._compute.machine import Machine, slices
from fewlabel._compute.tiles import RadialTiles
from fewlabel._errors import InputError
from fewlabel._spectral.centring import Centring
from fewlabel.metrics._pairs import Canonical, Scatter, as_pair, centring_of

_TILE_SIDE = 256
_ROWS_FOR_MEDIAN = 512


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
    A, B = as_pair(A, B)
    canonical = Canonical.of(A, B)
    if canonical.rank >= len(A) - 1:
        warnings.warn(
            f"With {len(A)} rows and rank {canonical.rank}, CCA is 1 whatever the encodings hold. "
            "Give more rows, or use cka(A, B, debiased=True).",
            stacklevel=2,
        )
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
    A, B = as_pair(A, B)
    if debiased and len(A) < 4:
        raise InputError(f"Debiased CKA needs at least 4 rows, but there are {len(A)}.")
    machine = Machine.from_settings("2GB", n_jobs)
    centrings = centring_of(A, "A", each_column=False), centring_of(B, "B", each_column=False)
    if kernel == "linear":
        sums = _linear_sums(Scatter.of(A, B, centrings, machine))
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


def _linear_sums(scatter: Scatter) -> _GramSums:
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
