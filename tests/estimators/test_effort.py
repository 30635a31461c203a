import numpy as np
import pytest

from fewlabel import InputError, SpectralClassifier, SpectralRegressor


def test_more_effort_tries_more_priors(blobs):
    X, y, truth = blobs(90, 15, spread=0.6)
    models = [SpectralClassifier(effort=effort).fit(X, y) for effort in ("fast", "default", "best")]
    fast, default, best = (set(model.assessment_.weights) for model in models)
    assert fast < default < best
    assert min(model.score(X, truth) for model in models) > 0.95


@pytest.mark.parametrize("effort", ["quick", None, 2, ["fast"]], ids=str)
def test_a_wrong_effort_is_told_the_right_ones(effort):
    with pytest.raises(InputError, match="effort must be 'fast', 'default' or 'best', got"):
        SpectralRegressor(effort=effort).fit(np.eye(3), [1, 2, 4])
