"""The risks of the papers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr

from fewlabel._arguments import check_number
from fewlabel._arrays import Floats, Ints
from fewlabel._stored import setting
from fewlabel.risks._base import GroupRisk, Risk, Traits, _check_risk


@setting("Mean")
class Mean(Risk):
    """Every row counts the same."""

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        return shares

    def _traits(self) -> Traits:
        return Traits(adaptive=False, is_mean=True, whole_groups=True)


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

    def _traits(self) -> Traits:
        return Traits(adaptive=False, whole_groups=True)

    def _group_risk(self) -> GroupRisk:
        return self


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

    def _traits(self) -> Traits:
        return Traits(whole_groups=True)

    def _group_risk(self) -> GroupRisk:
        return self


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

    Where the rows' weights differ, it drops that share of the weight, and the row at the boundary in part.
    Under a group risk each group drops its own share, or a small group could be dropped whole.

    Parameters
    ----------
    risk : Risk
        The risk of the rows that are kept.
    drop : float
        The share to leave out; at least 0 and below 1.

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
        return self.risk._weights_of_counted(losses, groups, shares * self._kept(losses, groups, shares))

    def _kept(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        order, kept = np.lexsort((losses, groups)), np.empty(len(losses))
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            own = shares[rows] / shares[rows].max()
            if own.min() > 1 - 1e-12:
                dropped = min(int(self.drop * len(rows) + 1e-9), len(rows) - 1)
                kept[rows] = np.arange(len(rows)) < len(rows) - dropped
            else:
                room = (1 - self.drop) * own.sum() - (own.cumsum() - own)
                kept[rows] = (room / own).clip(0, 1).round(12)
        return kept

    def _examined(self, groups: Ints | None) -> Risk:
        return replace(self, risk=self.risk._examined(groups))

    def _traits(self) -> Traits:
        return Traits(trims=True)

    def _group_risk(self) -> GroupRisk | None:
        return self.risk._group_risk()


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
