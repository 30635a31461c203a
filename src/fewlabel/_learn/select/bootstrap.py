"""Many reweightings of the labeled rows, under each of which every choice is made anew.

Averaging the choices keeps a fit from following the noise in a few labels. Each juror also
ignores some rows altogether, and those rows then give an honest test of what it chose.
"""

from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Bools, Floats
from fewlabel._spectral.labels import Labels

_ROUNDS, _PARTS = 4, 8


@dataclass(frozen=True)
class Bootstrap:
    weights: Floats  # (jurors, rows), each summing to 1
    ignored: Bools  # (jurors, rows)

    @classmethod
    def draw(cls, labels: Labels, rng: np.random.Generator) -> "Bootstrap":
        """A Bayesian bootstrap of the units. In each round, every unit is ignored by exactly one juror."""
        units = np.unique(labels.units, return_inverse=True)[1]
        n_units = units.max() + 1
        parts = min(_PARTS, n_units)
        part_of = rng.permuted(np.tile(np.arange(n_units) % parts, (_ROUNDS, 1)), axis=1)
        ignored = (part_of[:, None] == np.arange(parts)[:, None]).reshape(-1, n_units)
        weights = (rng.exponential(size=ignored.shape) * ~ignored)[:, units] * labels.weights
        return cls(weights / weights.sum(axis=1, keepdims=True), ignored[:, units])

    def __len__(self) -> int:
        return len(self.weights)
