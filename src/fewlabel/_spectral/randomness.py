"""A fit's random numbers."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np


@dataclass(frozen=True)
class RandomStreams:
    """A stream for each purpose, so that the order in which threads run changes nothing.

    The purpose's name is part of the seed: renaming it changes the fit.
    """

    seed: int

    def __call__(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, crc32(purpose.encode())])
