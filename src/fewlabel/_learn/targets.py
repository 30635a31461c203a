"""What the heads are fitted to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel._arrays import Floats


def head_targets(labels: NDArray[Any], classes: NDArray[Any] | None) -> tuple[Floats, float]:
    """One-hot classes or standardised quantities, and where a quantity of 0 lies on that scale."""
    if classes is not None:
        return (labels[:, None] == np.arange(len(classes))).astype(float), 0.0
    mean, unit = mean_and_unit(labels)
    # Rounded, so that another unit gives the very same targets and no choice can tip the other way.
    return ((labels - mean) / (unit or 1)).round(10)[:, None] + 0.0, round(-mean / (unit or 1), 10)


def mean_and_unit(values: Floats) -> tuple[float, float]:
    """The unit is the deviation, with a sign under which `values` and `-values` give the same targets.

    It points away from zero if the values share a sign, and else along their longer tail.
    """
    if values.min() == values.max():
        return float(values[0]), 0.0
    size = np.abs(values).max()  # Huge or tiny values cannot be squared.
    scaled = values / size
    centred = scaled - scaled.mean()
    if values.min() >= 0 or values.max() <= 0:
        direction = scaled.mean()
    else:
        direction = np.mean(centred**3).round(10) or centred[np.abs(centred) > 1e-10][0]
    return float(size * scaled.mean()), float(np.copysign(size * scaled.std(), direction))
