"""Whose errors matter?

A risk maps the rows' losses to one value, and to row weights that sum to 1 and give that value as
the weighted mean of the losses. The weights are therefore also the value's gradient.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr

from fewlabel._arguments import check_number
from fewlabel._arrays import Floats, Ints
from fewlabel._errors import InputError
from fewlabel._stored import setting

__all__ = ["KL", "CVaR", "ChiSquare", "GroupDRO", "ImportanceWeighted", "Mean", "Risk", "Trimmed"]


class Risk(ABC):
    """The base of all risks. Give one to a predictor as `risk=`, or call it on losses.

    Examples
    --------
    >>> from fewlabel import risks
    >>> value, weights = risks.Mean()([1, 2, 3, 6])
    >>> value, weights.tolist()
    (3.0, [0.25, 0.25, 0.25, 0.25])
    """

    def __call__(self, losses: Any, groups: Any = None, sample_weight: Any = None) -> tuple[float, Floats]:
        """Measure the risk of these losses.

        Parameters
        ----------
        losses : array of shape (n,)
            A finite loss for each row.
        groups : array of shape (n,), optional
            Each row's group. Only the group risks read it, and they need it.
        sample_weight : array of shape (n,), optional
            How much each row counts before the risk reweights it; at least 0.

        Returns
        -------
        value : float
            The risk.
        weights : ndarray of shape (n,)
            They sum to 1, and `weights @ losses` is the value.
        """
        losses = np.asarray(losses, dtype=float)
        shares = np.ones(losses.shape) if sample_weight is None else np.asarray(sample_weight, dtype=float)
        if losses.ndim != 1 or not len(losses) or not np.isfinite(losses).all():
            raise InputError("losses must be a 1-d array of finite numbers, and not empty.")
        if shares.shape != losses.shape or not (shares >= 0).all() or not 0 < shares.sum() < np.inf:
            raise InputError("sample_weight must have a weight ≥ 0 for each loss, not all of them zero.")
        codes = np.zeros(len(losses), int)
        if self._group_risk() is not None:
            if groups is None or np.shape(groups) != losses.shape:
                raise InputError(f"{self!r} needs a group for each loss.")
            groups = np.asarray(groups)
            # None and text cannot be sorted together.
            groups = groups.astype(str) if groups.dtype == object else groups
            codes = np.unique(groups, return_inverse=True)[1]
        weights = self._weights_of_counted(losses, codes, shares)
        return float(weights @ losses), weights

    def _weights_of_counted(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        weights, counted = np.zeros(len(losses)), shares > 0
        weights[counted] = self._weights(losses[counted], groups[counted], shares[counted] / shares.sum())
        return weights

    @abstractmethod
    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        """`shares` are the rows' plain weights: positive, and summing to 1."""

    def _group_risk(self) -> "ImportanceWeighted | GroupDRO | None":
        return self if isinstance(self, ImportanceWeighted | GroupDRO) else None


@setting("Mean")
class Mean(Risk):
    """Every row counts the same."""

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        return shares


@setting("ImportanceWeighted")
class ImportanceWeighted(Risk):
    """The mean of the groups' mean losses, so that a small group counts as much as a large one.

    Parameters
    ----------
    per_class : bool, default False
        In fitting a classifier, make each pair of a group and a class a group of its own.

    Examples
    --------
    >>> from fewlabel import risks
    >>> risks.ImportanceWeighted()([1, 3, 5], groups=["a", "a", "b"])[0]
    3.5
    """

    per_class: bool = False

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        sizes = np.bincount(groups, shares)
        return shares / sizes[groups] / np.count_nonzero(sizes)


@setting("GroupDRO")
class GroupDRO(Risk):
    """The worst group's mean loss.

    Parameters
    ----------
    per_class : bool, default False
        In fitting a classifier, make each pair of a group and a class a group of its own.

    Examples
    --------
    >>> from fewlabel import risks
    >>> risks.GroupDRO()([1, 3, 5], groups=["a", "a", "b"])[0]
    5.0
    """

    per_class: bool = False

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        within = shares / np.bincount(groups, shares)[groups]
        means = np.bincount(groups, within * losses)[groups]
        worst = within * (means == means.max())
        return worst / worst.sum()


@setting("CVaR")
class CVaR(Risk):
    """The mean of the worst `tail` share of the losses. It needs no groups.

    Parameters
    ----------
    tail : float
        Above 0 and at most 1, which is the mean.

    Examples
    --------
    >>> from fewlabel import risks
    >>> value, weights = risks.CVaR(0.5)([1, 2, 3, 6])
    >>> value, weights.tolist()
    (4.5, [0.0, 0.0, 0.5, 0.5])
    """

    tail: float

    def __post_init__(self) -> None:
        check_number(self.tail, "tail", above=0, most=1)

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        # Equal losses share the boundary, so that the order of the rows decides nothing.
        level = np.unique(-losses, return_inverse=True)[1]
        mass = np.bincount(level, shares)
        inside = np.clip(self.tail - (mass.cumsum() - mass), 0, mass)
        return shares * (inside / mass)[level] / self.tail


@setting("ChiSquare")
class ChiSquare(Risk):
    """The worst mean over reweightings q with E ½(q/p - 1)² ≤ radius.

    Parameters
    ----------
    radius : float, default 0.5
        How far q may be from the rows' own weights p; at least 0, which is the mean.
    """

    radius: float = 0.5

    def __post_init__(self) -> None:
        check_number(self.radius, "radius", least=0)

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        def divergence(weights: Floats) -> float:
            return float(np.square(weights - shares) @ (0.5 / shares))

        return _tilt(losses, shares, lambda gaps: np.maximum(1 - gaps, 0), divergence, self.radius)


@setting("KL")
class KL(Risk):
    """The worst mean over reweightings q with KL(q‖p) ≤ radius.

    Parameters
    ----------
    radius : float, default 0.25
        How far q may be from the rows' own weights p; at least 0, which is the mean.
    """

    radius: float = 0.25

    def __post_init__(self) -> None:
        check_number(self.radius, "radius", least=0)

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        def divergence(weights: Floats) -> float:
            return float(rel_entr(weights, shares).sum())

        return _tilt(losses, shares, lambda gaps: np.exp(-gaps), divergence, self.radius)


@setting("Trimmed")
class Trimmed(Risk):
    """`risk` without the ⌊drop · n⌋ highest losses, which may be wrong labels. This is DORO.

    Under a group risk each group drops its own share, or a small group could be dropped whole.

    Parameters
    ----------
    risk : Risk
        The risk of the rows that are kept.
    drop : float
        The share of the rows to leave out; at least 0 and below 1.

    Examples
    --------
    >>> from fewlabel import risks
    >>> risks.Trimmed(risks.Mean(), 0.34)([1, 3, 100])[0]
    2.0
    """

    risk: Risk
    drop: float

    def __post_init__(self) -> None:
        _check_risk(self.risk)
        check_number(self.drop, "drop", least=0, below=1)

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        return self.risk._weights_of_counted(losses, groups, shares * self._kept(losses, groups))

    def _kept(self, losses: Floats, groups: Ints) -> Floats:
        order, sizes = np.lexsort((losses, groups)), np.bincount(groups)
        ends = sizes.cumsum() - np.floor(self.drop * sizes + 1e-9).clip(max=np.maximum(sizes - 1, 0))
        kept = np.empty(len(losses))
        kept[order] = np.arange(len(losses)) < ends[groups[order]]
        return kept

    def _group_risk(self) -> ImportanceWeighted | GroupDRO | None:
        return self.risk._group_risk()


def _check_risk(risk: object) -> None:
    if not isinstance(risk, Risk):
        raise InputError(f"risk must be one of fewlabel.risks, such as CVaR(0.5), got {risk!r}.")


def _tilt(
    losses: Floats,
    shares: Floats,
    profile: Callable[[Floats], Floats],
    divergence: Callable[[Floats], float],
    radius: float,
) -> Floats:
    """q ∝ p · profile(steepness · (max ℓ - ℓ)), as steep as the radius allows."""
    # Measured from the maximum in units of the range, neither the losses' size nor their offset matters.
    gaps = (losses.max() - losses) / (np.ptp(losses) or 1)

    def weights(log_steepness: float) -> Floats:
        tilted = shares * profile(np.exp(log_steepness) * gaps)
        return tilted / tilted.sum()

    def excess(log_steepness: float) -> float:
        return divergence(weights(log_steepness)) - radius

    flattest, steepest = -40.0, 60.0
    if excess(flattest) >= 0:
        return shares
    return weights(steepest if excess(steepest) <= 0 else brentq(excess, flattest, steepest, xtol=1e-12))
