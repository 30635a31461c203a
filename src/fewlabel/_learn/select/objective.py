"""What a fit is asked to minimise, and the row weights that stand for it."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.special import expit

from fewlabel._arguments import check_choice
from fewlabel._arrays import Floats, Ints
from fewlabel._learn.select.heads import Head
from fewlabel._messages import InputError
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel.augment import _AnyAugmentation, _check_augmentation, _Stage, _views
from fewlabel.risks import ImportanceWeighted, Mean, Risk, Traits, _check_risk

# The weight of a row that the risk leaves out. Not 0, so that it still gets a held-out prediction.
LEFT_OUT = 1e-9
_MARGIN_POWER = 0.25
_ERROR_SOFTNESS = 0.05

_MOST_VIEWS = 4


@dataclass(frozen=True)
class Objective:
    risk: Risk = field(default_factory=Mean)
    head: Head = field(default_factory=Head)
    logit_adjustment: Literal["additive", "multiplicative"] | None = None
    oversample: _AnyAugmentation | None = None
    groups: Ints | None = None  # per labeled row of the pool

    def __post_init__(self) -> None:
        _check_risk(self.risk)
        object.__setattr__(self, "risk", self.risk._examined(self.groups))
        check_choice(self.logit_adjustment, "logit_adjustment", ("additive", "multiplicative", None))
        if self.oversample is not None:
            _check_augmentation(self.oversample)
        if self.by_groups and self.groups is None:
            raise InputError(
                f"{self.risk!r} needs the rows' groups: pass fit(X, y, sensitive_features=...), or "
                "STEP__sensitive_features= to a Pipeline; scikit-learn keeps groups= for the splitter. "
                "To treat the classes themselves as the groups, pass sensitive_features=y."
            )

    @property
    def by_groups(self) -> bool:
        return self.traits.by_groups

    @property
    def per_class(self) -> bool:
        return self.traits.per_class

    @property
    def traits(self) -> Traits:
        return self.risk._traits()

    @property
    def adaptive(self) -> bool:
        """Whether the row weights depend on the losses."""
        return self.traits.adaptive

    def for_quantity(self) -> "Objective":
        if self.per_class:
            raise InputError("per_class=True needs classes. Leave it out for a quantity.")
        return self

    def cells(self, labels: Labels, per_class: bool) -> Ints:
        """Each labeled row's group, crossed with its class if asked."""
        groups = np.zeros(len(labels), int) if self.groups is None else self.groups
        if per_class and labels.classify:
            groups = groups * labels.targets.shape[1] + labels.targets.argmax(axis=1)
        return np.unique(groups, return_inverse=True)[1]

    def losses(self, scores: Floats, labels: Labels) -> Floats:
        """Squared errors; but groups are compared by their error rates, smoothed, as users compare them."""
        if not (labels.classify and self.by_groups):
            return np.square(scores - labels.targets).sum(axis=1)
        runner_up = np.where(labels.targets > 0, -np.inf, scores).max(axis=1)
        return expit((runner_up - (scores * labels.targets).sum(axis=1)) / _ERROR_SOFTNESS)

    def worst_weights(self, losses: Floats, labels: Labels) -> Floats:
        return self.risk(losses, self.cells(labels, self.per_class), labels.weights)[1]

    def kept(self, losses: Floats, labels: Labels) -> Floats:
        """The share of each row's weight that trimming spares."""
        return self.risk._kept(losses, self.cells(labels, self.per_class) * self.by_groups, labels.weights)

    def first_weights(self, labels: Labels) -> Floats:
        """Before any fit: groups count equally, and a trimmed risk sets aside the wildest quantities."""
        weights: Floats = labels.weights / len(labels)
        if self.by_groups or not (self.adaptive or self.traits.is_mean):
            cells, fixed = (
                self.cells(labels, self.per_class),
                ImportanceWeighted() if self.adaptive else self.risk,
            )
            weights = fixed(np.zeros(len(labels)), cells, weights)[1]
        if labels.classify:
            return weights
        return weights * self.kept(np.abs(labels.targets[:, 0] - np.median(labels.targets)), labels)

    def applied(self, labels: Labels, weights: Floats) -> Labels:
        """The labels as the heads see them."""
        labels = labels.weighted(np.maximum(weights / weights.mean(), LEFT_OUT))
        if self.logit_adjustment != "multiplicative":
            return labels
        cells = self.cells(labels, per_class=True)
        factors = np.bincount(cells)[cells] ** _MARGIN_POWER
        return replace(labels, margin_factors=factors * np.average(1 / factors, weights=labels.weights))


@dataclass(frozen=True)
class Synthetic:
    """Views of labeled rows. Each shares its source's unit and fold, so it is held out with it."""

    pool: Pool  # which ends with the views
    sources: Ints  # among the labels
    share_weight: bool  # a group risk has set each group's weight already

    @classmethod
    def make(cls, objective: Objective, pool: Pool, labels: Labels) -> "Synthetic":
        """Enough views to bring each group near the largest."""
        if objective.oversample is None:
            return cls(pool, np.zeros(0, int), False)
        if pool.links is not None:
            raise InputError("oversample makes new rows, which have no links. Use one or the other.")
        if objective.groups is None and not labels.classify:
            raise InputError("oversample needs the rows' groups: pass fit(X, y, sensitive_features=...).")
        cells = objective.cells(labels, per_class=True)
        sizes = np.bincount(cells)
        wanted = np.minimum(sizes.max() / sizes - 1, _MOST_VIEWS)[cells]
        counts = (wanted + pool.rng("oversample counts").random(len(labels))).astype(int)
        sources = np.repeat(np.arange(len(labels)), counts)
        matrix, layout = pool.rows.matrix, pool.layout
        stage = _Stage(matrix[pool.sample()], layout.source, layout.continuous)
        views = _views(objective.oversample, matrix[labels.rows[sources]], stage, pool.rng("oversample"))
        return cls(pool.with_synthetic(views, labels.rows[sources]), sources, objective.by_groups)

    def added_to(self, labels: Labels) -> Labels:
        origins = np.r_[np.arange(len(labels)), self.sources]
        weights: Floats = labels.weights / (np.bincount(origins) if self.share_weight else 1)
        views = np.arange(len(self.pool) - len(self.sources), len(self.pool))
        return replace(labels.weighted(weights)[origins], rows=np.r_[labels.rows, views])
