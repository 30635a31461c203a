"""The hand-tuned pieces of the priors, each against an independent computation."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, rankdata
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from fewlabel import priors
from fewlabel._compute.machine import single_threaded_openmp
from fewlabel._spectral.functions import Sum
from fewlabel.priors._clusters import (
    _VARIANCE_FLOOR,
    Memberships,
    _log_densities,
    _pair_products,
)
from fewlabel.priors._relevance import Evidence
from fewlabel.priors._spaces import Ranks
from fewlabel.priors._trees import Boosted, Forest

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))


def test_forest_predicts_as_scikit_learn_does(make_pool):
    peer = ExtraTreesRegressor(7, random_state=0).fit(X, np.sin(X[:, :2]))
    trees = [tree.tree_ for tree in peer.estimators_]
    forests = [Forest.from_sklearn([tree], tree.value[:, :, 0]) for tree in trees]
    rows = make_pool(RNG.normal(size=(10_000, 4))).rows
    np.testing.assert_allclose(Sum.of(forests, np.zeros(2))(rows) / 7, peer.predict(rows.matrix))


@pytest.mark.parametrize("classes", [[1, 3], [0, 2, 3], None])
def test_boosted_trees_predict_as_scikit_learn_does(make_pool, classes):
    kind = HistGradientBoostingRegressor if classes is None else HistGradientBoostingClassifier
    y = X[:, 0] * X[:, 1] if classes is None else np.take(classes, X[:, : len(classes)].argmax(axis=1))
    rows = make_pool(RNG.normal(size=(500, 4)).astype(np.float32)).rows
    with single_threaded_openmp():
        peer = kind(max_iter=10, min_samples_leaf=5).fit(X, y)
        expected = peer.predict(rows.matrix)[:, None] if classes is None else peer.predict_proba(rows.matrix)
    np.testing.assert_allclose(Boosted.from_sklearn(peer, 4)(rows)[:, classes or [0]], expected)


def test_em_step_gives_each_clusters_gaussian_log_density():
    shares = RNG.dirichlet([1, 1], 120).T
    products = _pair_products(X)

    logs = _log_densities(shares @ products.T, 4) @ products

    def dense(weights):
        covariance = np.cov(X.T, aweights=weights, ddof=0) + _VARIANCE_FLOOR * np.eye(4)
        return np.log(weights.sum()) + multivariate_normal(weights @ X / weights.sum(), covariance).logpdf(X)

    np.testing.assert_allclose(logs[0] - logs[1], dense(shares[0]) - dense(shares[1]), atol=1e-6)


def test_memberships_find_the_clusters(blobs):
    points, _, truth = blobs(spread=0.5)
    points -= points.mean(axis=0)
    shares = Memberships.fit(points, [3], np.random.default_rng(0))(points, None)
    np.testing.assert_allclose(shares @ shares.T, truth[:, None] == truth, atol=1e-3)


@pytest.mark.parametrize("outputs", [1, 3])
def test_evidence_gives_its_own_gradient(outputs):
    evidence = Evidence(
        X[:40] / 3, np.array([0, 1, 1, 2]), RNG.normal(size=(40, outputs)), RNG.uniform(0.5, 2, 40)
    )
    at = RNG.normal(size=6) / 2
    forward, backward = (approx_fprime(at, lambda p: evidence(p)[0], step) for step in (1e-2, -1e-2))
    np.testing.assert_allclose(evidence(at)[1], (forward + backward) / 2, atol=0.02)


def test_relevance_finds_the_column_that_matters(make_pool, make_labels):
    pool = make_pool(X, 120)
    factors = (
        priors.Relevance()._learn(pool, make_labels(np.sin(2 * pool.rows.matrix[:, [2]]))).radial.factors
    )
    assert factors[2] > 10 * np.delete(factors, 2).max()


def test_ranks_are_mid_ranks():
    tied = np.c_[X[:, 0], X[:, 1].round()]
    expected = ((2 * rankdata(tied, axis=0) - 1) / 120 - 1) * np.sqrt(3)
    np.testing.assert_allclose(Ranks.fit(tied, np.arange(2))(tied, None), expected, atol=1e-12)


@pytest.mark.parametrize(
    "damage",
    [
        {"children": np.array([[1, 3], [1, 1], [2, 2]])},
        {"children": np.array([[0, 2], [1, 1], [2, 2]])},
        {"columns": np.array([4, 0, 0])},
        {"columns": np.array([-1, 0, 0])},
        {"roots": np.array([0, 3])},
        {"values": np.zeros((2, 1))},
        {"thresholds": np.zeros(2)},
        {"children": np.array([[1, 0], [1, 1], [2, 2]])},
    ],
)
def test_a_damaged_forest_is_refused_before_any_descent(make_pool, damage):
    children, rows = np.array([[1, 2], [1, 1], [2, 2]]), make_pool(X).rows
    stump = Forest(np.array([0]), np.zeros(3, int), np.zeros(3), children, np.array([[9.0], [0], [1]]))
    np.testing.assert_array_equal(stump(rows)[:, 0], rows.matrix[:, 0] > 0)
    with pytest.raises(IndexError):
        Forest(**vars(stump) | damage)(rows)
