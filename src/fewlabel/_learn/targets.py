"""What the heads are fitted to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel._arrays import Floats


def head_targets(labels: NDArray[Any], classes: NDArray[Any] | None) -> tuple[Floats, float]:
    """One-hot classes or standardised quantities, and where a quantity of 0 lies on that scale."""
    if classes is not None:
        return (labels[:, None] == np.arange(len(classes))).astype(float), 0.0
    mean, unit = mean_and_deviation(labels)
    # Rounded, so that another unit gives the very same targets and no choice can tip the other way.
    return ((labels - mean) / (unit or 1)).round(10)[:, None], round(-mean / (unit or 1), 10)


def mean_and_deviation(values: Floats) -> tuple[float, float]:
    """Without squaring huge or tiny values."""
    if values.min() == values.max():
        return float(values[0]), 0.0
    size = np.abs(values).max()
    return float(size * np.mean(values / size)), float(size * np.std(values / size))
