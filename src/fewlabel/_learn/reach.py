"""How far a row lies from everything that the model has seen."""

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._stored import fitted


@fitted
class Reach:
    """The box around the training rows."""

    low: Floats
    high: Floats

    @classmethod
    def fit(cls, matrix: Floats) -> "Reach":
        return cls(matrix.min(axis=0), matrix.max(axis=0))

    def familiarity(self, matrix: Floats) -> Floats:
        """1 inside the box, and falling to 0 a few box widths outside it.

        The logarithm and the root keep one odd value among many columns from voiding a row.
        """
        familiarity = np.ones(len(matrix))
        strays = np.flatnonzero(((matrix < self.low) | (matrix > self.high)).any(axis=1))
        if len(strays):
            widths = (self.high - self.low).astype(np.float64)
            widths[widths == 0] = widths.max() or 1
            beyond = np.maximum(self.low - matrix[strays], matrix[strays] - self.high).clip(min=0) / widths
            oddness = np.square(np.log1p(beyond)).sum(axis=1) / np.sqrt(len(widths))
            familiarity[strays] = np.exp(-np.square(oddness / 2))
        return familiarity
