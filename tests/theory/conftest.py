from itertools import product

import numpy as np
import pytest

from fewlabel import theory


@pytest.fixture
def cube():
    return np.array(list(product([-1.0, 1.0], repeat=5)))


@pytest.fixture
def joint():
    """Unequal rows, and distinct eigenvalues."""
    table = np.random.default_rng(0).random((9, 14)) ** 8
    return table / table.sum()


@pytest.fixture
def spectrum(joint):
    return theory.augmentation_spectrum(joint)
