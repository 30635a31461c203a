"""Categories and free text."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.feature_extraction.text import TfidfVectorizer

from fewlabel import ColumnRules
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._columns.text import ngram_hashes


def fit(values, **rules):
    return fit_featurizer(pd.DataFrame({"v": values}), ColumnRules(**rules))


def encode(featurizer, values):
    return featurizer.transform(pd.DataFrame({"v": values}))


def test_levels_are_one_hot_and_centred_and_unknown_ones_are_zero():
    matrix = encode(fit(["a", "a", "a", "b"]), ["a", "b", "new", None])

    np.testing.assert_array_equal(matrix, [[0.25, -0.25], [-0.75, 0.75], [0, 0], [0, 0]])


def test_a_gap_is_a_level_where_it_occurred():
    np.testing.assert_array_equal(
        encode(fit(["x", None, "", "NA"]), [None, "x"]), [[0.25, -0.25], [-0.75, 0.75]]
    )


@pytest.mark.parametrize(
    ("values", "detail"),
    [
        (["New York", " new  york", "Café", "CAFE\u0301"], "2 levels"),
        (["m", "M", "f", "F"], "2 levels"),
        (["None", "Mild", "Severe"], "3 levels"),
        (["AA", "Aa", "aa"], "3 levels"),
        (list("abcdeABCDE"), "10 levels"),
        (["x1", "X1", "aB", "Ab", "k9", "K9", "q7", "Q7"], "8 levels"),
    ],
)
def test_case_and_spaces_merge_unless_they_are_the_code(values, detail):
    assert fit(values * 5).columns[0].detail == detail


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (["3", "4"], [3.0, 4.0]),
        ([3, 4], ["3.0", "4"]),
        (["007", "012"], [7, 12]),
        (["2,5", "3,5"], [2.5, 3.5]),
        ([True, False], ["TRUE", "False"]),
        ([True, False], [1, 0]),
        (np.float32([0.1, 0.7]), [0.1, 0.7]),
    ],
)
def test_a_level_is_found_again_in_another_type(fitted, later):
    featurizer = fit(fitted, categorical=["v"])

    np.testing.assert_array_equal(encode(featurizer, later), encode(featurizer, fitted))


def test_a_new_code_is_not_taken_for_one_of_equal_value():
    assert not encode(fit(["1.1", "007"], categorical=["v"]), ["1.10", "7"]).any()


def test_a_declared_category_of_numbers_stays_one():
    assert fit(pd.Categorical([10, 20, 30, 10])).columns[0].detail == "3 levels"


def test_many_levels_take_a_bounded_width_and_stay_apart():
    levels = [f"ward{i}" for i in range(600)]
    featurizer = fit(levels * 3)

    matrix = encode(featurizer, levels)

    squared = pdist(matrix, "sqeuclidean")  # 2 between exact one-hot codes
    assert matrix.shape[1] == 80
    assert squared.mean() == pytest.approx(2, abs=0.02)
    assert np.quantile(squared, 0.001) > 0.8
    np.testing.assert_allclose(matrix.mean(axis=0), 0, atol=1e-6)


@pytest.fixture
def reviews():
    rng = np.random.default_rng(0)
    topics = ["parcel late courier delivery lost tracking", "invoice refund charged payment card billing"]
    return [" ".join(rng.choice(topics[i % 2].split(), 6)) + f" #{i}" for i in range(100)]


def test_text_puts_like_with_like_and_weighs_two_columns(reviews):
    featurizer = fit(reviews)

    matrix = encode(featurizer, reviews)
    new = encode(featurizer, ["My DELIVERIES were lost", "refunds, please"])

    assert matrix.var(axis=0).sum() == pytest.approx(2, rel=1e-4)
    assert ((new @ matrix.T).argmax(axis=1) % 2).tolist() == [0, 1]


@pytest.mark.parametrize(("start", "sizes"), [("A é\t", (3, 4)), ("很 ", (1, 2))])
def test_counting_by_word_matches_scikit_learn_on_whole_texts(reviews, monkeypatch, start, sizes):
    monkeypatch.setattr("fewlabel._columns.text._BATCH_BYTES", 500)
    reviews = sorted({start + review for review in reviews})
    featurizer = fit(reviews)
    text = featurizer.encoders[0]
    plain = TfidfVectorizer(analyzer="char_wb", ngram_range=sizes, sublinear_tf=True, min_df=2).fit(reviews)
    order = np.argsort(ngram_hashes(plain.get_feature_names_out()))

    expected = plain.transform(reviews)[:, order] @ text.directions - text.mean

    np.testing.assert_allclose(encode(featurizer, reviews), expected, atol=1e-5)


def test_text_without_spaces_is_text():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(["配送", "很快", "质量", "不错", "价格", "太贵"], 6)) for _ in range(50)]

    assert fit(texts).columns[0].kind == "text"


def test_lists_of_tags_are_text(reviews):
    assert fit([review.replace(" ", ";") for review in reviews]).columns[0].kind == "text"


def test_long_lists_of_codes_are_text():
    codes = np.random.default_rng(0).integers(100, 140, (50, 6))

    assert fit([" ".join(f"K{code}" for code in row) for row in codes]).columns[0].kind == "text"


def test_intervals_are_categories():
    assert fit(pd.cut(np.arange(30), 3)).columns[0].detail == "3 levels"


def test_a_few_long_answers_are_categories():
    assert fit(["I do not agree at all", "I agree with all of it"] * 20).columns[0].kind == "category"
