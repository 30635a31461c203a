import weakref

import numpy as np

from fewlabel import SpectralRegressor, filters, priors
from fewlabel._learn.select.candidates import candidates_for
from fewlabel._spectral.kernels import FeatureKernel

X = np.random.default_rng(0).normal(size=(400, 3))
Y = np.where(np.arange(400) < 30, np.sin(X[:, 0]), np.nan)


def test_curves_are_left_out_where_they_would_not_fit(make_pool, make_labels):
    for memory, fits in (200_000, True), (100_000, False):
        pool = make_pool(X, 30, memory=memory)
        names = {each.name for each in candidates_for("auto", "auto", pool, 0.0, make_labels(X[:30, :1]))}
        assert ("relevant curves" in names) == fits
        assert len(priors.FewColumns()._terms(pool).groups) == (18 if fits else 3)


def test_only_one_folds_filtered_kernels_exist_at_a_time(monkeypatch):
    alive, counts, make = weakref.WeakSet(), [], FeatureKernel.from_spectrum

    def spy(pool, basis, eigenvalues, filter):
        alive.update([kernel := make(pool, basis, eigenvalues, filter), basis])
        counts.append(len(alive))
        return kernel

    monkeypatch.setattr(FeatureKernel, "from_spectrum", spy)
    SpectralRegressor(priors.FewColumns()).fit(X[:60], Y[:60])
    assert max(counts) == 5  # a basis under four filters


def test_penalties_in_batches_give_the_same_fit(monkeypatch):
    model = SpectralRegressor([priors.FewColumns(), priors.Matern()], filters.Identity())
    whole = model.fit(X, Y).held_out_, model.predict(X)
    monkeypatch.setattr("fewlabel._learn.select.trials._batches", lambda *_: [slice(0, 5), slice(5, 13)])
    np.testing.assert_allclose((model.fit(X, Y).held_out_, model.predict(X)), whole, atol=1e-6)
