"""Whose errors matter?

A risk maps the rows' losses to one value, and to row weights that sum to 1 and give that value as
the weighted mean of the losses. The weights are therefore also the value's gradient.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr

from fewlabel._arguments import check_function, check_number
from fewlabel._arrays import Floats, Ints
from fewlabel._messages import InputError
from fewlabel._stored import setting

__all__ = ["KL", "CVaR", "ChiSquare", "Custom", "GroupDRO", "ImportanceWeighted", "Mean", "Risk", "Trimmed"]

_TRIAL_ROWS, _TRIALS = 1000, 3


@dataclass(frozen=True)
class Traits:
    """A fit branches on these and never on a risk's class, so the user's own risk is treated alike."""

    adaptive: bool = True  # the weights depend on the losses
    is_mean: bool = False
    whole_groups: bool = False  # the rows of one group are weighted alike
    trims: bool = False  # the highest losses get no weight
    by_groups: bool = False  # it reads the groups
    per_class: bool = False  # which are to be crossed with the classes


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
        codes = None
        if groups is not None and np.shape(groups) == losses.shape:
            groups = np.asarray(groups)
            # None and text cannot be sorted together.
            groups = groups.astype(str) if groups.dtype == object else groups
            codes = np.unique(groups, return_inverse=True)[1]
        risk = self._for_one_call(codes)
        if not risk._traits().by_groups:
            codes = np.zeros(len(losses), int)
        elif codes is None:
            raise InputError(f"{self!r} needs a group for each loss.")
        weights = risk._weights_of_counted(losses, codes, shares)
        return float(weights @ losses), weights

    def _weights_of_counted(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        weights, counted = np.zeros(len(losses)), shares > 0
        weights[counted] = self._weights(losses[counted], groups[counted], shares[counted] / shares.sum())
        return weights

    @abstractmethod
    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        """`shares` are the rows' plain weights: positive, and summing to 1."""

    def _examined(self, groups: Ints | None) -> "Risk":
        """The same risk, able to answer the methods below. `groups` are those that it will get."""
        return self

    def _for_one_call(self, groups: Ints | None) -> "Risk":
        return self._examined(groups)

    def _traits(self) -> Traits:
        return Traits()

    def _kept(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        """Per row, from 0 to 1, how much of its weight trimming spares."""
        return np.ones(len(losses))


def _check_risk(risk: object) -> None:
    if not isinstance(risk, Risk):
        wrap = " Wrap your own function in risks.Custom." * (callable(risk) and not isinstance(risk, type))
        raise InputError(f"risk must be one of fewlabel.risks, such as CVaR(0.5), got {risk!r}.{wrap}")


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
        return Traits(adaptive=False, whole_groups=True, by_groups=True, per_class=self.per_class)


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
        return Traits(whole_groups=True, by_groups=True, per_class=self.per_class)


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
        inner = self.risk._traits()
        return Traits(trims=True, by_groups=inner.by_groups, per_class=inner.per_class)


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


@setting("CustomRisk")
class Custom(Risk):
    """Your own rule for weighting the rows. A saved model predicts without the function.

    A fit first tries the function on made-up losses, to see whether it reads the losses and the groups, and
    whether it drops the highest losses. So it should keep no state between calls.

    Parameters
    ----------
    function : callable
        `function(losses, groups)` returns a weight ≥ 0 for each row; only their ratios matter. `groups`
        numbers the groups from 0, in sorted order, and is all 0 without groups. The weights are multiplied
        by the rows' sample weights, unless the function has a parameter `sample_weight` and so takes care
        of them.
    per_class : bool, default False
        In fitting a classifier, make each pair of a group and a class a group of its own.

    Examples
    --------
    >>> from fewlabel import risks
    >>> value, weights = risks.Custom(lambda losses, groups: losses)([1, 3])
    >>> value, weights.tolist()
    (2.5, [0.25, 0.75])
    """

    function: Any
    per_class: bool = False

    _only_to_fit = ("function",)

    def __post_init__(self) -> None:
        check_function(self.function, "risks.Custom takes a function (losses, groups) -> row weights", 2)

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        takes_weights = "sample_weight" in signature(self.function).parameters
        own = {"sample_weight": shares.copy()} if takes_weights else {}
        given = self.function(losses.copy(), groups.copy(), **own)
        weights = np.zeros(0) if isinstance(given, tuple) else np.asarray(given, dtype=float)
        if weights.shape != losses.shape:
            what = "a tuple" if isinstance(given, tuple) else f"shape {weights.shape}"
            raise InputError(
                f"The function of risks.Custom must return a weight for each of the {len(losses):,} losses, "
                f"but returned {what}."
            )
        if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
            raise InputError(
                "The function of risks.Custom must return finite weights ≥ 0, not all zero. For losses from "
                f"{losses.min():.3g} to {losses.max():.3g}, they ran from {weights.min():.3g} to "
                f"{weights.max():.3g}."
            )
        weights = weights if own else weights * shares
        return weights / weights.sum()

    def _for_one_call(self, groups: Ints | None) -> Risk:
        return _Examined(self, Traits(by_groups=groups is not None))

    def _examined(self, groups: Ints | None) -> Risk:
        codes = (
            np.arange(_TRIAL_ROWS) % 3 // 2 if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        # Enough rows that a small share of them is at least one.
        codes = np.tile(codes, -(-_TRIAL_ROWS // len(codes)))
        rng, shares = np.random.default_rng(0), np.full(len(codes), 1 / len(codes))
        trials = rng.random((_TRIALS, len(codes)))
        # Each trial has another worst group. The last has one loss far above the rest.
        trials[0] += codes == codes[0]
        trials[1] += codes != codes[0]
        outlier = int(np.argmax(codes == np.bincount(codes).argmax()))
        trials[-1] += codes == codes[outlier]
        trials[-1, outlier] = 4
        found = np.array([self._weights(losses, codes, shares) for losses in trials])
        regrouped = self._weights(trials[0], rng.permutation(codes), shares)
        a_member = np.unique(codes, return_index=True)[1][codes]
        traits = Traits(
            adaptive=not _same(found, found[0]),
            is_mean=_same(found, shares) and not self.per_class,
            whole_groups=_same(found, found[:, a_member]),
            trims=not found[-1, outlier] and bool(found[-1, codes == codes[outlier]].any()),
            by_groups=self.per_class or not _same(regrouped, found[0]),
            per_class=self.per_class,
        )
        return _Examined(self, traits)


@dataclass(frozen=True, repr=False)
class _Examined(Risk):
    risk: Custom
    traits: Traits

    def __repr__(self) -> str:
        return repr(self.risk)

    def _weights(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        return self.risk._weights(losses, groups, shares)

    def _traits(self) -> Traits:
        return self.traits

    def _kept(self, losses: Floats, groups: Ints, shares: Floats) -> Floats:
        """Those up to the highest loss that gets weight, when its group is the worst."""
        kept = np.ones(len(losses))
        for group in np.unique(groups) if self.traits.trims else ():
            inside = groups == group
            raised = losses + inside * (np.ptp(losses) + 1) * (not inside.all())
            weighted = inside & (self._weights(raised, groups, shares / shares.sum()) > 0)
            if weighted.any():
                kept[inside] = losses[inside] <= losses[weighted].max()
        return kept


def _same(first: Floats, second: Floats) -> bool:
    return bool(np.allclose(first, second, rtol=1e-9, atol=0))
