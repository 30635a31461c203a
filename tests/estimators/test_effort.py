import numpy as np
import pytest
from sklearn.preprocessing import FunctionTransformer

from fewlabel import InputError, SpectralClassifier, SpectralRegressor, filters, priors


def test_fast_tries_fewer_priors(blobs):
    X, y, truth = blobs(90, 15, spread=0.6)
    models = [SpectralClassifier(effort=effort).fit(X, y) for effort in ("fast", "default", "best")]
    fast, default, best = (set(model.assessment_.weights) for model in models)
    assert fast < default == best
    assert min(model.score(X, truth) for model in models) > 0.95


@pytest.mark.parametrize(("effort", "rows"), [("fast", 1500), ("default", 10_000), ("best", 30_000)])
def test_more_effort_learns_from_more_rows(effort, rows):
    seen = []
    probe = priors.Encoded(FunctionTransformer(lambda X: seen.append(len(X)) or X))
    X = np.random.default_rng(0).normal(size=(40_000, 1))
    y = np.where(np.arange(40_000) < 10, X[:, 0], np.nan)
    SpectralRegressor(probe, filters.Identity(), effort=effort).fit(X, y)
    assert seen[0] == rows


@pytest.mark.parametrize("effort", ["quick", None, 2, ["fast"]], ids=str)
def test_a_wrong_effort_is_told_the_right_ones(effort):
    with pytest.raises(InputError, match="effort must be 'fast', 'default' or 'best', got"):
        SpectralRegressor(effort=effort).fit(np.eye(3), [1, 2, 4])
