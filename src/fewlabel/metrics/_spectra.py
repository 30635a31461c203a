"""Scores that are functions of a spectrum: an encoding's own, or that between views of a row."""

from typing import Any

import numpy as np
from scipy.special import entr

from fewlabel._arguments import check_count, check_number
from fewlabel._arrays import Floats
from fewlabel._columns.plain_arrays import as_encoding, as_numbers, as_spectrum, as_views
from fewlabel._compute.machine import slices
from fewlabel._spectral.centring import TILE_ROWS, Centring, narrowed, streamed_moments

# Keeps s² / (1 - s²) finite where views agree exactly.
_HIGHEST = 1 - 1e-9


def rankme(Z: Any) -> float:
    """The effective rank of the uncentred encoding (Garrido et al. 2023). Higher is better."""
    Z = as_encoding(Z, "Z")
    tall = Z if len(Z) >= Z.shape[1] else Z.T
    unit = max(abs(float(Z.min())), abs(float(Z.max()))) or 1.0
    gram = np.zeros((tall.shape[1], tall.shape[1]))
    for rows in slices(len(tall), TILE_ROWS):
        tile = np.divide(tall[rows], unit, dtype=np.float64)
        gram += tile.T @ tile
    squares = np.linalg.eigvalsh(gram)
    return _effective_rank(np.sqrt(squares[squares > 1e-15 * squares[-1]]))


def view_spectrum(views: Any, *, held_out: bool = False) -> Floats:
    """s₁² ≥ s₂² ≥ …: how well two views of a row correlate, along the directions where they do best.

    They solve F w = s² G w, with F the covariance between views and G that of one view. There is one for
    each dimension that varies. With few rows per dimension they are too high; `held_out` then finds the
    directions on every other row and measures them on the rest.
    """
    views = narrowed(as_views(views, "views"))
    centring = Centring.of(views, each_column=True)
    if not held_out:
        return streamed_moments(views, centring).eigenpairs()[0].clip(0, _HIGHEST)
    directions = streamed_moments(views[::2], centring).eigenpairs()[1]
    return np.sort(streamed_moments(views[1::2], centring).agreement(directions).clip(0, _HIGHEST))[::-1]


def ratio_trace(views: Any) -> float:
    """Σ sᵢ² = tr(G⁻¹F). Higher is better. Like the next three, it also takes a `view_spectrum`."""
    return float(_spectrum(views).sum())


def signal_to_noise(views: Any) -> Floats:
    """sᵢ² / (1 - sᵢ²): along each direction, the variance between rows over that within a row."""
    spectrum = _spectrum(views)
    return spectrum / (1 - spectrum)


def lidar(views: Any) -> float:
    """The effective rank of `signal_to_noise` (Thilak et al. 2024). Higher is better."""
    return _effective_rank(signal_to_noise(views))


def contexture_score(views: Any, *, beta: float = 1.0, max_dims: int = 512) -> float:
    """The least 1 / (1 - s²_{d+1}) + beta · Σ_{i≤d} sᵢ² / Σ_{i≤max_dims} sᵢ² over 1 ≤ d < max_dims.

    From Zhai et al. 2025. Lower is better. A shorter spectrum lowers `max_dims` to its length, and
    scores are comparable only at equal `max_dims`.
    """
    check_count(max_dims, "max_dims", 2)
    check_number(beta, "beta", above=0)
    spectrum = _spectrum(views)[:max_dims]
    if not spectrum.any():
        return np.inf
    if len(spectrum) == 1:
        return 1 + beta
    sums = np.cumsum(spectrum)
    return float(np.min(1 / (1 - spectrum[1:]) + beta * sums[:-1] / sums[-1]))


def _spectrum(views: Any) -> Floats:
    if isinstance(views, np.ndarray) and views.shape == (0,):  # that of a collapsed encoder
        return views
    views = as_numbers(views, "views", (3, 1))
    return view_spectrum(views) if views.ndim == 3 else as_spectrum(views, "The spectrum").clip(0, _HIGHEST)


def _effective_rank(values: Floats) -> float:
    return float(np.exp(entr(values / values.sum()).sum())) if values.any() else 0.0
