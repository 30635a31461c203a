"""A few coordinates that stand for an embedding among a table's other columns."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fewlabel._arrays import Bools, Floats
from fewlabel._stored import fitted

_COMPONENTS = 24
_VARIANCE = 2.0  # of all of them together, where a number column has 1
_SAMPLED_ROWS = 4_000


@fitted("LeadingComponents")
class LeadingComponents:
    mean: Floats
    axes: Floats  # dims × components, scaled

    @property
    def continuous(self) -> Bools:
        return np.zeros(self.axes.shape[1], dtype=bool)

    def __call__(self, vectors: Floats) -> Floats:
        """A row of zeros is a gap, and lands on the mean."""
        return np.where(vectors.any(axis=1, keepdims=True), (vectors - self.mean) @ self.axes, 0)


def fit_components(vectors: Floats, seed: int) -> LeadingComponents | None:
    """None if the vectors, gaps aside, are all the same."""
    filled = np.flatnonzero(vectors.any(axis=1))
    sample = vectors[np.random.default_rng(seed).permutation(filled)[:_SAMPLED_ROWS]].astype(float)
    if (sample == sample[:1]).all():
        return None
    mean = sample.mean(axis=0)
    _, strengths, axes = randomized_svd(sample - mean, min(_COMPONENTS, *sample.shape), random_state=seed)
    real = strengths > 1e-6 * strengths[0]
    gain = np.sqrt(_VARIANCE * len(sample)) / np.linalg.norm(strengths)
    return LeadingComponents(mean, np.ascontiguousarray(gain * axes[real].T))
