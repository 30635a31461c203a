"""Synthetic labeled rows for small groups."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._errors import InputError
from fewlabel._learn.robust.objective import Objective
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel.augment import _Stage, _views

_MOST_VIEWS = 4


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
