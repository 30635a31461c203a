"""The prior under which a row belongs to the class whose name it resembles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel._arrays import Floats
from fewlabel._spectral.functions import Function
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted
from fewlabel.priors._base import TeacherPrior
from fewlabel.priors._parts.embeddings import embed_texts, unit_length
from fewlabel.priors._parts.smoothing import smoothed_route

_ETA, _ROUNDS = 0.8, 3
_SORTING_TEMPERATURE, _TEMPERATURE = 0.07, 0.1
_LABELS_PER_NAME = 2.0
_BETWEEN_WORDS = re.compile(r"[_\s]+|(?<=[a-z])(?=[A-Z])")


@fitted("NearestPrototype")
class NearestPrototype(Function):
    """A softmax of a row's likeness to each class's prototype."""

    route: Route
    prototypes: Floats
    temperature: float

    def __call__(self, rows: Rows) -> Floats:
        return softmax(rows[self.route] @ self.prototypes.T.astype(float) / self.temperature, axis=1)


@dataclass(frozen=True, eq=False)
class ClassNames(TeacherPrior):
    """Each class starts at its name and its labels, and moves to the middle of the rows that it attracts."""

    names: Floats  # an embedding for each class
    trust: float = 1.0

    @classmethod
    def of(cls, pool: Pool, classes: Sequence[object]) -> "ClassNames":
        names = embed_texts(pool, [_BETWEEN_WORDS.sub(" ", str(name)).strip() for name in classes])
        # What all names share, such as being short, says nothing of any class.
        return cls(unit_length(names - names.mean(axis=0)))

    def _uses_unlabeled(self) -> bool:
        return True

    def _fit(self, pool: Pool, labels: Labels | None) -> Function:
        route = smoothed_route(pool, _ETA)
        start, points = _LABELS_PER_NAME * self.trust * self.names, pool.rows[route]
        if labels is not None:
            start = start + (labels.weights[:, None] * labels.targets).T @ points[labels.rows]
        start = prototypes = unit_length(start)
        sample = points[pool.sample()]
        for _ in range(_ROUNDS):
            shares = softmax(sample @ prototypes.T / _SORTING_TEMPERATURE, axis=1)
            prototypes = unit_length(start + unit_length(shares.T @ sample))
        return NearestPrototype(route, prototypes, _TEMPERATURE)
