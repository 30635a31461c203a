"""What row weights do, and fail to do, once a model can fit every label."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from fewlabel._spectral.kernels import FeatureKernel, RadialKernel
from fewlabel._spectral.margin import MarginPath, fit_margins
from fewlabel._spectral.ridge import RidgePath
from fewlabel.losses import PolynomialTail
from fewlabel.losses import _logistic as logistic

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 40))
ONE_HOT = np.eye(2)[np.arange(12) % 2]
UNEVEN = np.where(np.arange(12) < 3, 10.0, 1.0)


def slopes(features, targets, weights, penalty, loss, factors=1.0):
    """Of the second class's logit over the first's. A last column of zeros leaves out the intercept."""
    padded = np.pad(features, ((0, 0), (0, 1)))
    first, second = fit_margins(padded, targets, weights[None], np.array([penalty]), loss, factors, 3000)
    return (second - first)[0, :-1]


def angle(a, b):
    return np.arccos(min(a @ b / np.linalg.norm(a) / np.linalg.norm(b), 1))


def test_squared_loss_ignores_weights_without_a_penalty_and_heeds_them_with_one(make_pool, make_labels):
    pool, new = make_pool(X, 12), make_pool(RNG.normal(size=(20, 40))).rows

    def gap(penalty):
        paths = (RidgePath(FeatureKernel.linear(pool, ()), make_labels(ONE_HOT, w)) for w in (None, UNEVEN))
        plain, weighted = (path.solve(penalty).function()(new) for path in paths)
        return np.abs(plain - weighted).max()

    assert gap(1e-9) < 1e-7
    assert gap(1.0) > 0.05


def test_logistic_loss_forgets_weights_as_the_penalty_vanishes():
    penalties = [10, 1e-2, 1e-8]
    angles = [angle(*(slopes(X, ONE_HOT, w, p, logistic) for w in (np.ones(12), UNEVEN))) for p in penalties]
    assert angles[0] > 0.3
    assert angles[0] > angles[1] > angles[2]
    assert angles[2] < angles[0] / 6


@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_polynomial_loss_keeps_a_root_of_the_weights(alpha):
    first, second = slopes(np.eye(2), np.eye(2)[[1, 1]], np.array([8.0, 1.0]), 1e-6, PolynomialTail(alpha))
    assert first / second == pytest.approx(8 ** (1 / (alpha + 2)), rel=1e-3)


def test_margin_factors_set_the_margins():
    first, second = slopes(np.eye(2), np.eye(2)[[1, 1]], np.ones(2), 1e-9, logistic, np.array([0.5, 1.0]))
    assert first / second == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("loss", [logistic, PolynomialTail(), PolynomialTail(0.5, -1), PolynomialTail(3, 2)])
def test_losses_are_convex_and_give_their_own_slope(loss):
    margins = np.linspace(-30, 30, 601)
    pulls = loss(margins)[1]
    np.testing.assert_allclose(
        pulls, approx_fprime(margins, lambda m: loss(m)[0], 1e-7).diagonal(), atol=1e-5
    )
    assert (np.diff(pulls) >= 0).all()


def test_logistic_fit_matches_scikit_learn():
    features, classes, weights = RNG.normal(size=(90, 4)), np.arange(90) % 3, RNG.uniform(0.2, 2, 90)
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-12).fit(features, classes, weights)
    padded = np.pad(features, ((0, 0), (0, 1)))

    found = fit_margins(padded, np.eye(3)[classes], weights[None], np.array([2.0]), logistic, 1.0)

    np.testing.assert_allclose(found[:, 0, :-1], peer.coef_, atol=1e-5)


def test_the_margin_path_predicts_what_it_fitted_and_holds_folds_out(make_pool, make_labels):
    pool = make_pool(X[:, :3], 12)
    kernel, penalties = RadialKernel(pool, (), "matern", 1.0), MarginPath.penalties
    path = MarginPath(kernel, make_labels(ONE_HOT), logistic)
    changed = ONE_HOT.copy()
    changed[0] = 1 - changed[0]

    logits = path.solve(penalties[0]).function()(pool.rows)
    other = MarginPath(kernel, make_labels(changed), logistic)

    assert ((logits[:, 1] - logits[:, 0]) * (2 * ONE_HOT[:, 1] - 1) > 3).all()
    np.testing.assert_allclose(path.held_out(penalties)[:, 0], other.held_out(penalties)[:, 0], atol=1e-9)
