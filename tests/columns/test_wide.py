"""Columns that are read many at a time come out as they do one by one."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewlabel import ColumnRules
from fewlabel._columns.column_types import TypeInference
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._columns.frame import as_frame
from fewlabel._columns.number_text import PlainNumbers

SPELLINGS = {
    "points": lambda x: f"{x:.4f}",
    "commas": lambda x: f"{x:.2f}".replace(".", ","),
    "doubtful": lambda x: f"{1 + abs(x):.3f}",
    "both": lambda x: f"{x:.1f}".replace(".", ",") if x > 0 else f"{x:.1f}",
    "counts": lambda x: f"{abs(x) * 5:.0f}",
    "exponents": lambda x: f"{x * 1e9:.2e}",
    "coded": lambda x: "-999" if x > 1 else f"{x:.2f}",
    "endless": lambda x: "inf" if x > 1 else f"{x:.2f}",
    "padded": lambda x: f"{abs(x) * 40:04.0f}",
    "lists": lambda x: f"{int(x * 99) % 4 + 1},{int(x * 99) % 4 + 2 + int(x * 999) % 3}",
    "money": lambda x: f"${abs(x):.2f}",
    "dates": lambda x: f"2024-03-{1 + int(x * 99) % 28:02}",
    "words": lambda x: "é, b" if x > 0 else "c.",
    "constant": lambda x: "7",
    "blank": lambda x: "",
}
COLUMNS = st.lists(
    st.tuples(
        st.sampled_from(list(SPELLINGS)),
        st.lists(st.sampled_from([None, "", "NA", ".", "n.a.", "-1", " 2", "oops"]), max_size=3),
        st.sampled_from([pa.string(), pa.large_string(), pa.string_view()]),
    ),
    max_size=8,
)
RULES = st.sampled_from([ColumnRules(), ColumnRules(decimal=","), ColumnRules(missing=["-1", "oops"])])


def table_of(columns, n_rows, seed):
    rng, cells = np.random.default_rng(seed), {}
    for j, (kind, strays, arrow_type) in enumerate([("points", [], pa.string()), *columns]):
        texts = [SPELLINGS[kind](x) for x in rng.normal(size=n_rows)]
        for stray in strays:
            texts[rng.integers(n_rows)] = stray
        whole = pa.array(["9", *texts], arrow_type)
        cells[f"c{j}"] = pa.chunked_array([whole[1:6], whole[6:]])
    return pa.table(cells)


def described(table, rules):
    types = TypeInference(as_frame(table), rules, None, 0).column_types()
    return [(each.kind, each.detail, list(each.guesses)) for each in types]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(COLUMNS, st.sampled_from([12, 90]), st.integers(0, 99), RULES)
def test_a_block_gives_what_its_columns_give_alone(columns, n_rows, seed, rules):
    table = table_of(columns, n_rows, seed)
    assert described(table, rules) == [described(table.select([j]), rules)[0] for j in table.column_names]
    featurizer = fit_featurizer(table, rules)
    alone = [table.select([name]) for name in featurizer.layout.names]
    expected = np.hstack([fit_featurizer(each, rules).transform(each) for each in alone])
    np.testing.assert_array_equal(featurizer.transform(table), expected)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(COLUMNS, st.integers(0, 99), RULES)
def test_the_short_cut_gives_what_the_patterns_give(columns, seed, rules):
    table = table_of(columns, 90, seed)
    quick = fit_featurizer(table, rules)
    values = quick.transform(table)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PlainNumbers, "decimal", lambda self, i: None)
        careful = fit_featurizer(table, rules)
        assert [each.kind for each in quick.columns] == [each.kind for each in careful.columns]
        assert quick.notices == careful.notices
        np.testing.assert_array_equal(values, careful.transform(table))


def test_numbers_give_the_same_matrix_as_text_and_in_any_container(monkeypatch):
    monkeypatch.setattr("fewlabel._columns.quantities._TEXT_CELLS", 7 * 50)
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random((50, 40)) < 0.1, np.nan, rng.normal(size=(50, 40)).round(4))
    frame = pd.DataFrame(numbers).add_prefix("c")
    texts = frame.map(str)
    expected = fit_featurizer(numbers, "auto").transform(numbers)
    for X in frame, pa.table(frame), texts, texts.astype(object), texts.map(lambda x: x.replace(".", ",")):
        np.testing.assert_allclose(fit_featurizer(X, "auto").transform(X), expected, atol=1e-6)


def test_a_level_gets_its_code_whatever_came_before():
    table = pa.table({"v": ["007", "7.5", "b", None] * 5})
    later = [[7, 8], ["7", "B "], [" b", None], [7.5, np.nan], [7, None], ["7", "007"]]
    used = fit_featurizer(table, "auto")
    for batch in (pa.table({"v": cells}) for cells in later * 2):
        np.testing.assert_array_equal(used.transform(batch), fit_featurizer(table, "auto").transform(batch))
