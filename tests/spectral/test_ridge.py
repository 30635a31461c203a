import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import null_space
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from fewlabel import InputError
from fewlabel._compute.machine import Machine
from fewlabel._spectral.kernels import FeatureKernel, RadialKernel
from fewlabel._spectral.ridge import RidgePath
from fewlabel._spectral.rows import Rows


def gaussian(X, Z):
    return np.exp(-cdist(X, Z, "sqeuclidean") / 2)


def variance(K, weights):
    shares = weights / weights.sum()
    return shares @ K.diagonal() - shares @ K @ shares


def dense_fit(K, y, weights, penalty):
    """Coefficients and intercept, from the bordered system of ridge with a free intercept."""
    n = len(K)
    system = np.block([[K + np.diag(penalty / weights), np.ones((n, 1))], [np.ones(n), 0]])
    solution = np.linalg.solve(system, np.vstack([y, np.zeros(y.shape[1])]))
    return solution[:-1], solution[-1]


def refit_without_each_unit(K, labels, penalty):
    held_out = np.empty(labels.targets.shape)
    for unit in np.unique(labels.units):
        out = labels.units == unit
        coefficients, intercept = dense_fit(
            K[~out][:, ~out], labels.targets[~out], labels.weights[~out], penalty
        )
        held_out[out] = K[out][:, ~out] @ coefficients + intercept
    return held_out


@given(st.integers(3, 30), st.integers(2, 30), st.sampled_from([1e-4, 0.1, 100]), st.integers(0, 99))
def test_fit_and_held_out_match_dense_refits(make_pool, make_labels, n, n_units, penalty, seed):
    rng = np.random.default_rng(seed)
    pool = make_pool(rng.normal(size=(n, 3)), n)
    labels = make_labels(rng.normal(size=(n, 2)), rng.uniform(0.1, 3, n), np.arange(n) % n_units)
    X, new = pool.rows.matrix, rng.normal(size=(5, 3))
    K = gaussian(X, X)
    absolute = penalty * variance(K, labels.weights)
    coefficients, intercept = dense_fit(K, labels.targets, labels.weights, absolute)

    path = RidgePath(RadialKernel(pool, (), "gaussian", 1.0), labels)

    predicted = path.solve(penalty).function()(Rows(new, Machine()))
    np.testing.assert_allclose(predicted, gaussian(new, X) @ coefficients + intercept, atol=1e-6)
    expected = refit_without_each_unit(K, labels, absolute)
    np.testing.assert_allclose(path.held_out(np.array([penalty]))[0], expected, atol=1e-6)
    some = np.flatnonzero(labels.units % 3 == 1)
    np.testing.assert_allclose(path.held_out(np.array([1, penalty]), some)[1], expected[some], atol=1e-6)


@pytest.mark.parametrize("n_units", [300, 100, 3], ids=["rows", "small units", "units beyond the rank"])
def test_nystrom_matches_the_dense_fit_on_its_own_kernel(make_pool, make_labels, n_units):
    rng = np.random.default_rng(0)
    pool = make_pool(rng.normal(size=(300, 4)), 300, memory=600_000)
    labels = make_labels(rng.normal(size=(300, 1)), rng.uniform(0.5, 2, 300), np.arange(300) % n_units)

    path = RidgePath(RadialKernel(pool, (), "gaussian", 1.0), labels)

    X, landmarks = pool.rows.matrix, pool.rows.matrix[path.centres]
    assert len(landmarks) < 50
    K = gaussian(X, landmarks) @ np.linalg.solve(gaussian(landmarks, landmarks), gaussian(landmarks, X))
    absolute = 0.3 * variance(K, labels.weights)
    coefficients, intercept = dense_fit(K, labels.targets, labels.weights, absolute)
    np.testing.assert_allclose(path.solve(0.3).function()(pool.rows), K @ coefficients + intercept, atol=1e-7)
    expected = refit_without_each_unit(K, labels, absolute)
    np.testing.assert_allclose(path.held_out(np.array([0.3]))[0], expected, atol=1e-7)


def test_a_constant_kernel_predicts_the_mean(make_pool, make_labels):
    pool, labels = make_pool(np.full((6, 2), 0.3), 6), make_labels(np.arange(6.0)[:, None])
    function = RidgePath(FeatureKernel.linear(pool, ()), labels).solve(1e-4).function()
    np.testing.assert_allclose(function(pool.rows), 2.5)


def test_a_budget_too_small_is_refused(make_pool, make_labels):
    pool = make_pool(np.zeros((500, 1)), 500, memory=100_000)
    with pytest.raises(InputError, match="Fitting 500 labels needs about"):
        RidgePath(FeatureKernel.linear(pool, ()), make_labels(np.zeros((500, 1))))


def test_evidence_is_the_marginal_likelihood_of_the_contrasts(make_pool, make_labels):
    rng = np.random.default_rng(0)
    pool, y, penalties = make_pool(rng.normal(size=(30, 3)), 30), rng.normal(size=30), np.array([0.01, 3.0])
    K, contrasts = gaussian(pool.rows.matrix, pool.rows.matrix), null_space(np.ones((1, 30)))
    K, z = contrasts.T @ K @ contrasts / variance(K, np.ones(30)), contrasts.T @ y
    expected = [
        multivariate_normal(cov=C * (z @ np.linalg.solve(C, z)) / 29).logpdf(z)
        for C in (K + penalty * np.eye(29) for penalty in penalties)
    ]
    found = RidgePath(RadialKernel(pool, (), "gaussian", 1.0), make_labels(y[:, None])).evidence(penalties)
    np.testing.assert_allclose(np.diff(found), np.diff(expected))
