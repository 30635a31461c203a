import pandas as pd
import pytest
from scipy.stats import binomtest

from fewlabel import InputError
from fewlabel.metrics import by_group


def test_accuracy_and_wilson_interval_of_each_group():
    scores = by_group([*"aaaabb", None], list("aaabbba"), ["x", "x", "x", "x", "y", "y", "y"])
    assert [(score.group, score.size, score.score) for score in scores] == [("x", 4, 0.75), ("y", 2, 1.0)]
    assert scores.worst.group == "x"
    many = by_group(["a"] * 400, ["a"] * 300 + ["b"] * 100, [0] * 400)[0]
    assert many.interval == pytest.approx(tuple(binomtest(300, 400).proportion_ci(0.9, "wilson")), abs=1e-3)


def test_a_quantitys_worst_group_has_the_largest_rmse():
    groups = pd.DataFrame({"sex": ["f", "f", "m", "m"], "age": [1, 1, None, None]})
    scores = by_group([0, 0, 0, 0], [0.5, -0.5, 1, 7], groups)
    assert (scores.metric, scores.worst.group, scores.worst.score) == ("rmse", ("m", None), 5)
    assert scores.worst.interval[0] < 5 < scores.worst.interval[1]


@pytest.mark.parametrize(
    ("predicted", "groups", "message"),
    [
        ([1], [0, 0], "y_pred has 1"),
        ([1, 1], [0], "groups have 1 rows"),
        ([1, None], [0, 0], "row 1 .* is blank"),
    ],
)
def test_mistakes_are_named(predicted, groups, message):
    with pytest.raises(InputError, match=message):
        by_group([1, 2], predicted, groups)


def test_text_against_numbers_is_refused_and_not_scored_as_all_wrong():
    with pytest.raises(InputError, match="one type"):
        by_group([1, 2], ["1", "2"], ["a", "b"])
