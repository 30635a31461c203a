import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.ensemble import ExtraTreesRegressor

import fewlabel
from fewlabel import SpectralClassifier, SpectralRegressor, filters, priors
from fewlabel._compute.machine import Machine
from fewlabel._learn.model import condensing
from fewlabel._learn.model.condensing import _CLASS_TOLERANCE, _TOLERANCE, condense, cost
from fewlabel._spectral.functions import LinearFunction, RadialExpansion, Scaled, Sum
from fewlabel._spectral.rows import Rows
from fewlabel.priors._spaces import Project
from fewlabel.priors._trees import Forest

RNG = np.random.default_rng(0)
ROWS, FRESH = (Rows(RNG.normal(size=(5000, 3)), Machine()) for _ in range(2))
FITTED = 3500


def expansion(width, sizes, shape="matern"):
    coefficients = RNG.normal(size=(1, 900, 2)) * sizes
    return RadialExpansion((), shape, RNG.normal(size=(900, 3)), (width,), coefficients)


SMOOTH, SLOPE = expansion(3.0, 0.1), LinearFunction((), RNG.normal(size=(3, 2)))


def excess(quick, whole):
    return np.square(quick(FRESH) - whole(FRESH)).mean(axis=0)


def test_a_smooth_sum_gets_far_cheaper_and_stays_close_on_fresh_rows():
    whole = Sum((SMOOTH, expansion(2.0, 0.05, "gaussian"), SLOPE), np.array([5.0, -2.0]))
    quick = condense(whole, ROWS, FITTED, errors := np.full(2, 0.1))
    assert cost(quick) < cost(whole) / 5
    assert excess(quick, whole).sum() < 1.5 * _TOLERANCE * errors.sum()


def test_a_term_that_matters_to_one_rare_class_stays():
    rough, errors = expansion(0.1, [0, 0.05], "gaussian"), np.array([10.0, 0.001])
    whole = Sum((expansion(3.0, [0.1, 0]), rough), np.zeros(2))
    quick = condense(whole, ROWS, FITTED, errors)
    assert quick is not whole
    assert any(np.array_equal(term.centres, rough.centres) for term in quick.terms)
    assert excess(quick, whole)[1] < 1.5 * _CLASS_TOLERANCE * errors[1]


def test_a_blend_without_error_is_left_alone():
    whole = Sum((SMOOTH, expansion(0.3, 0.05, "gaussian"), SLOPE), np.zeros(2))
    assert condense(whole, ROWS, FITTED, np.zeros(2)) is whole


def test_a_few_trees_stand_in_for_a_forest_that_nothing_smooth_can_imitate():
    X = RNG.normal(size=(300, 3))
    trees = [each.tree_ for each in ExtraTreesRegressor(100, random_state=0).fit(X, X[:, :2] > 0).estimators_]
    forest = Forest.from_sklearn(trees, np.concatenate([tree.value[:, :, 0] for tree in trees]) / 100)
    whole, errors = Sum((Scaled(forest, 0.3), SLOPE), np.zeros(2)), np.full(2, 0.1)
    quick = condense(whole, ROWS, FITTED, errors)
    assert [len(term.roots) <= 25 for term in quick.terms if isinstance(term, Forest)] == [True]
    assert excess(quick, whole).sum() < 1.5 * _TOLERANCE * errors.sum()


def test_huge_features_that_repeat_each_other_do_no_harm():
    repeating = LinearFunction((Project(np.zeros(3), 1e8 * RNG.normal(size=(3, 20))),), np.zeros((20, 2)))
    whole, errors = Sum((SMOOTH, repeating), np.zeros(2)), np.full(2, 0.1)
    assert 0 < excess(condense(whole, ROWS, FITTED, errors), whole).sum() < 1.5 * _TOLERANCE * errors.sum()


def whole_blend(model, X, y, monkeypatch):
    monkeypatch.setattr(condensing, "_LEAST_COST", np.inf)
    return clone(model).fit(X, y)


@pytest.mark.parametrize(
    ("prior", "rows", "changed"),
    [
        ([priors.Matern(), priors.Laplace(), priors.Trees()], 6400, True),
        ([priors.Matern(), priors.Laplace(), priors.Trees()], 700, True),
        ([priors.Matern(), priors.Laplace(), priors.Trees()], 300, False),
        (priors.Trees(), 6400, False),
    ],
)
def test_a_blend_is_condensed_if_rows_are_left_to_check_it(prior, rows, changed, monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(rows, 3)), rng.normal(size=(3000, 3))
    y = np.where(np.arange(rows) < 200, X[:, 0] + X[:, 1] ** 2 + rng.normal(size=rows) > 1, np.nan)
    model = SpectralClassifier(prior, filter=filters.Identity()).fit(X, y)
    quick, whole = model.predict_proba(new), whole_blend(model, X, y, monkeypatch).predict_proba(new)

    assert np.array_equal(quick, whole) != changed
    assert np.mean(quick.argmax(axis=1) == whole.argmax(axis=1)) > 0.975
    np.testing.assert_allclose(model.predict_proba(new[:1]), quick[:1], atol=1e-4)
    fewlabel.save(model, tmp_path / "model.fewlabel")
    np.testing.assert_array_equal(fewlabel.load(tmp_path / "model.fewlabel").predict_proba(new), quick)


def test_the_effect_of_a_rare_category_is_kept(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(5000, 3)), np.arange(5000) < 6]
    y = np.where(np.arange(5000) < 200, X[:, 0] + 8 * X[:, 3] + rng.normal(size=5000), np.nan)
    model, new = SpectralRegressor().fit(X, y), np.c_[rng.normal(size=(200, 3)), np.ones(200)]
    quick, whole = model.predict(new), whole_blend(model, X, y, monkeypatch).predict(new)
    assert not np.array_equal(quick, whole)
    assert whole.mean() > 5
    assert abs(np.mean(quick - whole)) < 0.5


def test_a_graph_that_the_labels_need_stays():
    X, truth = make_circles(1000, noise=0.05, factor=0.4, random_state=0)
    y = np.where(np.arange(1000) < 200, truth, np.nan)
    assert SpectralClassifier([priors.Linear(), priors.Neighbors()]).fit(X, y).score(X, truth) > 0.98
