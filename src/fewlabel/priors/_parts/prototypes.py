"""From the name of each class, the embedding that is typical of it."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from fewlabel._arrays import Floats, Ints
from fewlabel._spectral.functions import Function
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted
from fewlabel.priors._parts.embeddings import embed_texts, unit_length
from fewlabel.priors._parts.smoothing import ETA, smoothed_route

_ROUNDS, _SORTING_TEMPERATURE, _HOLD = 3, 0.05, 1.2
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


def named_prototypes(pool: Pool, classes: Sequence[object], labeled: Ints | None = None) -> Floats:
    """Each class starts at its name, and moves towards the middle of the rows that it attracts.

    `labeled` has the classes of the pool's first rows, if they are to count too.
    """
    names = embed_texts(pool, [_BETWEEN_WORDS.sub(" ", str(name)).strip() for name in classes])
    points = pool.rows[smoothed_route(pool, ETA)]
    # What all names share, such as being short, says nothing of any class.
    start = _LABELS_PER_NAME * unit_length(names - names.mean(axis=0))
    if labeled is not None:
        np.add.at(start, labeled, points[: len(labeled)])
    start = prototypes = unit_length(start)
    sample = points[pool.sample()]
    for _ in range(_ROUNDS):
        shares = softmax(sample @ prototypes.T / _SORTING_TEMPERATURE, axis=1)
        prototypes = unit_length(_HOLD * start + unit_length(shares.T @ sample))
    return prototypes
