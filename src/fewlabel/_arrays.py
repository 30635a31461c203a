"""Names for the array types that every layer passes around, and tensors as arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def untensored(given: Any) -> Any:
    """A PyTorch tensor as an array, even one on a GPU, with a gradient or of a type that NumPy lacks."""
    if not hasattr(given, "detach"):
        return given
    return (given.float() if given.is_floating_point() and given.element_size() < 4 else given).numpy(
        force=True
    )
