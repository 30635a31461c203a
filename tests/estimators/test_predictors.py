import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.exceptions import NotFittedError

from fewlabel import InputError, SpectralClassifier, SpectralRegressor, priors

QUICK = priors.Linear()


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "mass": rng.lognormal(size=700),
            "length": np.where(rng.random(700) < 0.1, np.nan, rng.normal(size=700)),
            "site": rng.choice(["north", "south", "west"], 700),
            "wet": rng.random(700) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=700), "D"),
        }
    )
    amount = np.log(frame["mass"]) + 2 * (frame["site"] == "north") + 0.2 * rng.normal(size=700)
    return frame, amount.where(frame.index < 60), amount


@pytest.fixture(scope="module")
def classes(table):
    return (table[2] > 0.7).map({True: "high", False: "low"}).where(table[1].notna())


@pytest.fixture(scope="module")
def classifier(table, classes):
    return SpectralClassifier().fit(table[0], classes)


def test_digits_with_50_labels_beat_a_random_forest_by_a_third():
    X, truth = load_digits(return_X_y=True)
    known = np.random.default_rng(1).permutation(len(X)) < 50
    model = SpectralClassifier(unlabeled=-1).fit(X, np.where(known, truth, -1))
    forest = RandomForestClassifier(random_state=0).fit(X[known], truth[known])
    assert 1 - model.score(X[~known], truth[~known]) < (1 - forest.score(X[~known], truth[~known])) * 2 / 3


def test_thousands_of_labels_beat_boosted_trees_on_a_smooth_target():
    X, y = make_friedman1(2500, noise=0.5, random_state=0)
    ours, theirs = (m.fit(X[:1500], y[:1500]) for m in (SpectralRegressor(), HistGradientBoostingRegressor()))
    assert ours.score(X[1500:], y[1500:]) > theirs.score(X[1500:], y[1500:])


def test_transduction_is_the_label_or_else_the_prediction(table, classes, classifier):
    assert classifier.transduction_.tolist() == [*classes[:60], *classifier.predict(table[0][60:])]


@pytest.mark.parametrize("prior", ["auto", priors.Neighbors(), priors.Clusters()], ids=str)
def test_a_row_gets_the_same_answer_in_any_company(table, classes, prior):
    model = SpectralClassifier(prior, n_jobs=1).fit(table[0], classes)
    alone = np.vstack([model.predict_proba(table[0][row : row + 1]) for row in range(0, 700, 35)])
    np.testing.assert_allclose(alone, model.predict_proba(table[0])[::35], atol=1e-4)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_frames_and_threads_change_nothing(table, classes, classifier, convert):
    other = convert(table[0].assign(label=classes))
    X = other.select(list(table[0]))
    model = SpectralClassifier(n_jobs=1).fit(X, other["label"])
    np.testing.assert_allclose(model.predict_proba(X), classifier.predict_proba(table[0]), atol=1e-4)


def test_units_of_columns_and_of_the_target_change_nothing(table, classes, classifier):
    X, y, _ = table
    grams = X.assign(mass=1000 * X["mass"])
    np.testing.assert_array_equal(
        SpectralClassifier().fit(grams, classes).predict(grams), classifier.predict(X)
    )
    in_millions = SpectralRegressor().fit(X, 1e6 * y).predict(X)
    np.testing.assert_allclose(in_millions / 1e6, SpectralRegressor().fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("preprocess", ["auto", None])
@pytest.mark.parametrize("far", [[1e3] * 4, [1e12, 0, 0, 0], [-1e30] * 4])
def test_a_far_row_gets_the_class_shares(blobs, preprocess, far):
    X, y, _ = blobs(90, labels=20)
    model = SpectralClassifier(preprocess=preprocess).fit(X, y)
    np.testing.assert_allclose(model.predict_proba([far]), [[0.35, 0.35, 0.3]], atol=1e-3)


def test_unseen_categories_and_new_gaps_get_predictions(table, classifier):
    rows = table[0][:3].assign(site=["east", "harbour", None], mass=pd.array([pd.NA] * 3, "Float64"))
    rows = rows.assign(length=0.0, wet=True, day=rows["day"][0])
    first, second, third = classifier.predict_proba(rows)
    np.testing.assert_allclose([second, third], [first, first])


def test_columns_are_never_matched_by_position(table, classifier):
    with pytest.raises(ValueError, match="feature names"):
        classifier.predict(table[0].iloc[:, ::-1])


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (["a", "b", None, float("nan"), pd.NA, " "], ["a", "b"]),
        (pd.Series(["a", "b", *[None] * 4], dtype="category"), ["a", "b"]),
        (np.array(["a", "b", *[np.nan] * 4]), ["a", "b"]),
        (pd.Series([3, 7, *[None] * 4]), [3, 7]),
        (pd.array([-1, 2**60 + 1, *[None] * 4], "Int64"), [-1, 2**60 + 1]),
        (pl.Series([False, True, *[None] * 4]), [False, True]),
        (pa.array([3, 7, *[None] * 4]), [3, 7]),
        (np.ma.masked_equal([3, 7, 0, 0, 0, 0], 0), [3, 7]),
    ],
)
def test_gaps_mean_unlabeled_and_labels_keep_their_type(y, expected):
    X = [[0.0], [9.0], [0.1], [9.1], [0.2], [9.2]]
    predicted = SpectralClassifier().fit(X, y).predict(X).tolist()
    assert [(type(label), label) for label in predicted] == [(type(label), label) for label in expected * 3]


def test_minus_one_is_a_class_unless_declared_and_warns_when_it_abounds(blobs):
    X, y, _ = blobs()
    y = np.nan_to_num(y, nan=-1).astype(int)
    with pytest.warns(UserWarning, match="pass unlabeled=-1"):
        assert SpectralClassifier(QUICK).fit(X, y).classes_.tolist() == [-1, 0, 1, 2]
    assert SpectralClassifier(QUICK, unlabeled=-1).fit(X, y).classes_.tolist() == [0, 1, 2]


def test_a_class_with_one_label_can_be_predicted(blobs):
    X, y, truth = blobs(spread=0.4)
    y[(truth == 2) & (np.arange(300) > 2)] = np.nan
    model = SpectralClassifier().fit(X, y)
    assert np.mean(model.predict(X[truth == 2]) == 2) > 0.9
    assert any("single label" in warning for warning in model.assessment_.warnings)


def test_a_table_of_few_distinct_rows_is_learned():
    X = pd.DataFrame(np.random.default_rng(0).choice(["a", "b"], size=(800, 2)), columns=["left", "right"])
    same = X["left"] == X["right"]
    model = SpectralClassifier().fit(X, same.astype("boolean").where(X.index < 40))
    assert model.transduction_.tolist() == same.tolist()
    assert model.assessment_.error == 0


@settings(max_examples=15)
@given(st.integers(2, 9), st.integers(0, 30), st.integers(1, 3), st.integers(1, 4), st.integers(0, 99))
def test_tiny_and_degenerate_tables_give_finite_answers(n_labels, n_unlabeled, columns, levels, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(n_labels + n_unlabeled, columns)) / 3
    y = np.r_[0, 1, rng.integers(3, size=n_labels - 2), [np.nan] * n_unlabeled]
    np.testing.assert_allclose(SpectralClassifier().fit(X, y).predict_proba(X).sum(axis=1), 1)
    assert np.abs(SpectralRegressor().fit(X, y).predict(X)).max() < 20


def test_labels_that_are_never_negative_give_no_negative_fill():
    x = np.linspace(0, 5, 30)[:, None]
    amounts, balances = (SpectralRegressor(QUICK).fit(x, x[:, 0] - shift) for shift in (0, 0.1))
    assert amounts.predict([[-3]]) == amounts.predict_interval([[-3]])[0, 0] == 0
    assert balances.predict([[-3]]) < -1


def test_a_constant_quantity_is_predicted_exactly(blobs):
    X, y, _ = blobs(60)
    assert set(SpectralRegressor().fit(X, 0 * y + 0.1).predict(X)) == {0.1}


def test_sample_weight_decides_between_clashing_labels():
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    assert SpectralClassifier().fit(X, y, 1 + 9 * y).predict(X[:1]) == 1
    assert SpectralRegressor().fit(X, y, 1 + 2 * y).predict(X[:1]) == pytest.approx(0.75, abs=0.02)


def test_a_big_table_needs_no_rows_by_rows_array(blobs):
    X, y, truth = blobs(200_000, labels=200)
    tracemalloc.start()
    filled = SpectralClassifier(memory="200MB").fit(X, y).transduction_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 2**20
    assert np.mean(filled == truth) > 0.98


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SpectralClassifier(), [None] * 4, "no label"),
        (SpectralClassifier(), ["a", "a", None, None], "only one class, 'a'"),
        (SpectralClassifier(), ["a", 1, None, None], "mixes labels of different types"),
        (SpectralClassifier(), [0.5, 1, None, None], "Use SpectralRegressor"),
        (SpectralClassifier(), [0, 1], "X has 4 rows but y has 2"),
        (SpectralClassifier(classes=3), [0, 1, 2, 0], "takes the names of the classes"),
        (SpectralRegressor(), [1, "tall", None, None], "row 1 .* is 'tall'"),
        (SpectralRegressor(), [1, np.inf, 2, 3], "row 1 .* must be a finite"),
        (SpectralRegressor(prior="gaussian"), [0, 1, 2, 3], "prior must be"),
        (SpectralRegressor(filter=None), [0, 1, 2, 3], "filter must be"),
        (SpectralRegressor(memory=100), [0, 1, 2, 3], "Raise the memory setting"),
    ],
)
def test_mistakes_are_named(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(np.arange(8).reshape(4, 2) / 7, y)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SpectralClassifier(effort="fast"), ["0", "0", "1", "1"], "text never equals a number"),
        (SpectralRegressor(effort="fast"), [None, 0, "tall", 1], "row 2 .* is 'tall'"),
    ],
)
def test_labels_of_another_kind_are_not_scored(model, y, message):
    X = np.arange(8).reshape(4, 2) / 7
    with pytest.raises(InputError, match=message):
        model.fit(X, [0, 0, 1, 1]).score(X, y)


def test_only_a_labeled_row_needs_a_weight():
    X, y, model = np.arange(8).reshape(4, 2) / 7, [0, None, 1, 1], SpectralClassifier(effort="fast")
    assert model.fit(X, y, [1, pd.NA, 1, 2]).transduction_[2] == 1
    with pytest.raises(InputError, match="sample_weight, row 2"):
        model.fit(X, y, [1, 1, pd.NA, 2])


def test_more_cores_do_not_shrink_a_fits_memory(blobs):
    X, y, _ = blobs(10_000)
    few, many = (
        SpectralClassifier(priors.Gaussian(2.0), n_jobs=n).fit(X, y).predict_proba(X[:9]) for n in (1, 64)
    )
    np.testing.assert_allclose(few, many, atol=1e-9)


def test_changing_x_after_fit_changes_nothing(blobs):
    X, y, truth = blobs(spread=0.3)
    model = SpectralClassifier(QUICK, preprocess=None).fit(X, y)
    X *= -1
    np.testing.assert_array_equal(model.transduction_, truth)


def test_a_failed_refit_leaves_no_model(blobs):
    X, y, _ = blobs()
    model = SpectralClassifier(QUICK).fit(X, y)
    with pytest.raises(InputError):
        model.fit(X, y + 5, sensitive_features=[0])
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_large_batch_of_huge_values_stays_finite(blobs):
    model = SpectralClassifier(priors.Matern(), preprocess=None, n_jobs=1).fit(*blobs()[:2])
    np.testing.assert_allclose(model.predict_proba(np.full((600, 4), 1e20)), 1 / 3)


def test_many_classes_with_one_label_are_still_predicted():
    truth = np.arange(600) % 20
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 8))[truth] + 0.7 * rng.normal(size=(600, 8))
    y = np.where((np.arange(600) < 20) | np.isin(np.arange(600), [20, 40]), truth, np.nan)
    predicted = SpectralClassifier().fit(X, y).predict(X)
    assert np.mean(predicted == 0) < 0.3
    assert np.mean(predicted == truth) > 0.4
