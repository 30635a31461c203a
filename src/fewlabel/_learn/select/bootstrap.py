"""Many reweightings of the labeled rows, under each of which every choice is made anew.

Averaging the choices keeps a fit from following the noise in a few labels. Each replicate also
leaves some rows out of its bag, and those rows then give an unbiased test of what it chose.
"""

from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Bools, Floats
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.randomness import RandomStreams

_ROUNDS, _PARTS = 4, 8
_STREAM = "jury"  # part of the seed: another name would change every fit


@dataclass(frozen=True)
class Bootstrap:
    weights: Floats  # (replicates, rows), each summing to 1
    out_of_bag: Bools  # (replicates, rows)

    @classmethod
    def draw(cls, labels: Labels, streams: RandomStreams) -> "Bootstrap":
        """A Bayesian bootstrap of the units. In each round, exactly one replicate leaves a unit out."""
        units, rng = np.unique(labels.units, return_inverse=True)[1], streams(_STREAM)
        n_units = units.max() + 1
        parts = min(_PARTS, n_units)
        part_of = rng.permuted(np.tile(np.arange(n_units) % parts, (_ROUNDS, 1)), axis=1)
        out_of_bag = (part_of[:, None] == np.arange(parts)[:, None]).reshape(-1, n_units)
        weights = (rng.exponential(size=out_of_bag.shape) * ~out_of_bag)[:, units] * labels.weights
        return cls(weights / weights.sum(axis=1, keepdims=True), out_of_bag[:, units])

    def __len__(self) -> int:
        return len(self.weights)
