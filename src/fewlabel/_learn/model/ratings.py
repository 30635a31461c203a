"""Classes that are steps of a scale, such as 1 to 5. A row's place on the scale decides among them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._learn.assess.assessment import mostly_alone
from fewlabel._learn.model.condensing import condensed
from fewlabel._learn.select.blend import Blend
from fewlabel._learn.select.training import Training
from fewlabel._spectral.functions import Function
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

_LEADING_NUMBER = re.compile(r"[-+]?(?!0\d)\d+(?:[.,]\d+)?")
_MOST_STEPS, _OTHER_ORDERS, _PLACED_ROWS = 11, 300, 2000
_LEAST_ODDS, _TEMPER = 0.5, 4
# At 0 the mean is rounded, which hardly ever gives an extreme. At 1 the fills have the labels' shares.
_TOWARDS_SHARES = 0.9
_LEAST_SPREAD = 0.3


@fitted("OnScale")
class OnScale(Function):
    """A bell around each row's place, which follows from the mean step under its scores."""

    scores: Function
    steps: Ints  # of each class
    cuts: Floats  # the mean steps at which one class gives way to the next, ascending
    spread: float

    def __call__(self, rows: Rows) -> Floats:
        return self.bells(self.scores(rows))

    def places(self, scores: Floats) -> Floats:
        means = scores @ self.steps
        inner = np.interp(means, self.cuts, np.arange(len(self.cuts)) + 0.5)
        return inner + means - means.clip(self.cuts[0], self.cuts[-1])

    def bells(self, scores: Floats) -> Floats:
        return softmax(-np.square((self.places(scores)[:, None] - self.steps) / self.spread) / 2, axis=1)


def in_order(training: Training, classes: Sequence[object], judges: Bools) -> Training:
    """As it was, unless the classes are numbered and the labels bear out that order. They may be codes."""
    steps, labels, held_out = _steps(classes), training.labels, training.blend.held_out
    if steps is None or not training.objective.traits.is_mean or training.objective.logit_adjustment:
        return training
    y = np.asarray(labels.y, int)
    if mostly_alone(labels) or _odds_of(steps, held_out, y, training.pool.rng("orders")) < _LEAST_ODDS:
        return training
    blend = _scaled(training.blend, condensed(training.blend.function(), training), training, steps, judges)
    before, after = (np.abs(steps[each.argmax(axis=1)] - steps[y]) for each in (held_out, blend.held_out))
    if np.mean(after - before) >= np.std(after - before) / np.sqrt(len(y)):
        return training
    if (plain := training.labels_only) is training.blend:
        plain = blend
    elif plain is not None:
        plain = _scaled(plain, plain.function(), training, steps, judges)
    return replace(training, blend=blend, labels_only=plain)


def _steps(classes: Sequence[object]) -> Ints | None:
    """Of names such as 4, "4 stars" or "4 - good"."""
    found = [_LEADING_NUMBER.match(str(name)) for name in classes]
    numbers = [float(each[0].replace(",", ".")) for each in found if each]
    if not 3 <= len(classes) <= _MOST_STEPS or len(set(numbers)) < len(classes):
        return None
    return np.argsort(np.argsort(numbers))


def _odds_of(steps: Ints, held_out: Floats, y: Ints, rng: np.random.Generator) -> float:
    """How much better the held-out mean step explains the labels in this order than in one at random."""
    orders = np.vstack([steps, rng.permuted(np.tile(steps, (_OTHER_ORDERS, 1)), axis=1)]).T
    unexplained = np.square(held_out @ orders - orders[y]).mean(axis=0) / orders[y].var(axis=0)
    return float(orders.shape[1] * softmax(-len(y) / _TEMPER * np.log(unexplained + 1e-9))[0])


def _scaled(blend: Blend, scores: Function, training: Training, steps: Ints, judges: Bools) -> Blend:
    pool, given = training.pool, steps[np.asarray(training.labels.y, int)]
    blanks = (drawn := pool.sample(_PLACED_ROWS))[drawn >= pool.n_labeled]
    seen = np.r_[blend.held_out, scores(pool.rows.subset(blanks))] if len(blanks) else blend.held_out
    halves = np.arange(len(steps) - 1) + 0.5
    by_share = np.quantile(seen @ steps, (given[judges, None] < halves).mean(axis=0))
    scale = OnScale(scores, steps, halves + _TOWARDS_SHARES * (by_share - halves), 1.0)
    misses = scale.places(blend.held_out) - given
    scale = replace(scale, spread=max(float(np.sqrt(np.mean(misses**2))), _LEAST_SPREAD))
    return replace(blend, held_out=scale.bells(blend.held_out), scores=scale)
