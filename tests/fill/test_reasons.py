import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel._compute.machine import Machine
from fewlabel._estimators.few_labels import fitted_model
from fewlabel._learn.model.row_reader import featurized
from fewlabel.priors._embeddings import CountTerms


def customers(n=120, seed=0, labels=40):
    """Only `calls` decides."""
    rng = np.random.default_rng(seed)
    leaves = np.arange(n) % 2 == 1
    table = pd.DataFrame(
        {"calls": (2 + 6 * leaves + rng.normal(size=n)).round(1), "age": rng.integers(20, 70, n)}
    )
    return table.assign(churn=pd.Series(np.where(leaves, "leaves", "stays")).where(table.index < labels))


def fill(table, **options):
    return fewlabel.fill(table, "churn", effort="fast", **options)


@pytest.fixture(scope="module")
def explained():
    return fill(customers(), reasons=True)


def test_a_reason_cites_like_rows_and_the_deciding_column(explained):
    table, given = explained.table, customers()
    assert table["churn_reason"][:40].isna().all()
    pattern = r"like rows (\d+)(?: \((\w+)\))? and (\d+) \((\w+)\); decided by calls = ([\d.]+)"
    matches = [re.match(pattern, reason) for reason in table["churn_reason"][40:]]
    assert sum(map(bool, matches)) >= 78
    for row, match in enumerate(matches, 40):
        if match:
            assert given["churn"][int(match[1]) - 1] == (match[2] or match[4])
            assert given["churn"][int(match[3]) - 1] == match[4]
            assert float(match[5]) == given["calls"][row]
    assert sum(match[4] == table["churn"][row] for row, match in enumerate(matches, 40) if match) >= 76


def test_reasons_come_only_on_request_and_change_nothing_else():
    explained = fill(customers(), reasons=True).table
    pd.testing.assert_frame_equal(fill(customers()).table, explained.drop(columns="churn_reason"))


def test_an_earlier_reason_is_no_feature_and_does_not_go_stale(explained):
    again = fill(explained.table)
    assert [column["name"] for column in again.summary["columns"]] == ["calls", "age"]
    assert "churn_reason" not in again.table
    assert list(fill(explained.table, reasons=True).table) == list(explained.table)


def test_a_users_own_reason_stays_a_feature_and_renames_nothing():
    table = customers().assign(churn_reason=np.resize(["price", "like it less", "moved"], 120))
    for _ in range(2):
        result = fill(table, reasons=True)
        assert "churn_reason" in [column["name"] for column in result.summary["columns"] if column["used"]]
        assert list(result.table)[4:] == [
            "churn_source",
            "churn_predicted",
            "churn_confidence",
            "churn_fill_reason",
        ]
        assert result.table["churn_reason"].equals(table["churn_reason"])
        table = result.table


def test_a_saved_model_explains_new_rows_and_names_the_strange_ones(tmp_path):
    customers().to_csv(tmp_path / "in.csv", index=False)
    fill(tmp_path / "in.csv", model=tmp_path / "m")
    result = fewlabel.predict(
        tmp_path / "m", pd.DataFrame({"calls": [8.0, 30], "age": [40, 150]}), reasons=True
    )
    usual, strange = result.table["churn_reason"]
    assert (
        customers()["churn"][int(re.match(r"like training rows (\d+) and \d+ \(leaves\)", usual)[1]) - 2]
        == "leaves"
    )
    assert strange.startswith("unlike any labeled row")
    assert result.summary["unfamiliar"] == 1


def test_a_quantity_is_explained_too():
    table = customers().assign(churn=lambda t: (100 * t["calls"]).round().where(t.index < 40))
    reasons = fill(table, reasons=True).table["churn_reason"][40:]
    assert reasons.str.contains(r"\(-?\d+\); decided by calls").mean() > 0.9


def test_a_text_is_explained_by_its_words():
    rng, words = (
        np.random.default_rng(0),
        ["please", "my", "the", "today", "again", "account", "help", "with"],
    )
    keys = np.resize(["refund", "password"], 120)
    texts = [" ".join(rng.permutation([key, *rng.choice(words, 6)])) for key in keys]
    table = pd.DataFrame({"text": texts, "churn": pd.Series(keys).str[0].where(np.arange(120) < 30)})
    model = fewlabel.SpectralClassifier(effort="fast", preprocess=fewlabel.ColumnRules(encoder="none"))
    model.fit(table[["text"]], table["churn"])
    reasons = fewlabel.predict(model, table[["text"]], reasons=True).table["label_reason"][30:]
    assert (
        np.mean([f"decided by '{key}'" in reason for key, reason in zip(keys[30:], reasons, strict=True)])
        > 0.9
    )


def test_a_model_without_precedents_says_what_to_do():
    model = fill(customers()).model
    model._model = replace(fitted_model(model), precedents=None)
    with pytest.raises(fewlabel.InputError, match="saved without the labeled rows"):
        fewlabel.predict(model, customers(), reasons=True)


def test_embedded_texts_beside_other_columns_and_vectors(tickets):
    texts, topics = tickets()
    vectors = np.random.default_rng(0).normal(size=(150, 8)).tolist()
    table = customers(150).assign(text=texts, vector=vectors, churn=pd.Series(topics[:30]))
    reasons = fill(table, reasons=True).table["churn_reason"][30:]
    telling = [f"decided by '({'|'.join(text.split()[:2])})'" for text in texts[30:]]
    assert np.mean(list(map(bool, map(re.search, telling, reasons)))) > 0.9


@pytest.mark.parametrize("kind", ["text", "vector", "names"])
def test_a_row_with_nothing_to_read_is_called_a_guess(tickets, kind):
    texts, topics = tickets()
    cells = np.random.default_rng(0).normal(size=(150, 8)).tolist() if kind == "vector" else list(texts)
    table = pd.DataFrame(
        {"cell": [*cells[:-1], None], "id": range(150), "churn": [*topics[:30], *[None] * 120]}
    )
    options = {"classes": sorted(set(topics))} if kind == "names" else {}
    filled = fill(table.drop(columns=["churn"] * len(options)), reasons=True, **options).table

    assert filled["churn_reason"][30:].str.startswith("a mere guess").tolist() == [False] * 119 + [True]


def test_a_number_is_cited_with_few_digits(tmp_path):
    table = customers()
    table.assign(calls=table["calls"] + 1 / 3).to_csv(tmp_path / "in.csv", index=False)
    reason = fill(tmp_path / "in.csv", reasons=True).table["churn_reason"][41].as_py()
    assert re.search(r"calls = \d\.\d{6}($|,)", reason)


@pytest.mark.parametrize("columns", [[], ["calls"]])
def test_nodes_have_reasons(columns):
    table = customers()[[*columns, "churn"]].assign(node=np.arange(120))
    edges = pd.DataFrame({"source": np.arange(116), "target": np.arange(2, 118)})
    reasons = fill(table, reasons=True, edges=edges, id="node").table["churn_reason"]
    assert reasons[40].startswith("like rows" if columns else "decided by its links")
    assert reasons[119].startswith("like rows" if columns else "unlike")


def test_a_reason_cites_rows_of_the_predicted_class_and_not_a_stray_neighbour():
    table = customers()
    table.loc[0, "churn"] = "leaves"
    table.loc[40, ["calls", "age"]] = table.loc[0, "calls"] + 0.1, table.loc[0, "age"] + 1
    filled = fill(table, reasons=True).table[40:]
    assert filled["churn"][40] == "stays"
    for value, reason in zip(filled["churn"], filled["churn_reason"], strict=True):
        assert {table["churn"][int(row) - 1] for row in re.findall(r"\d+", reason.split("(")[0])} == {value}


def test_a_text_is_read_once_however_many_columns_are_tried(monkeypatch):
    table = customers(200)
    notes = [f"note {row}: {'angry about bills' if row % 2 else 'happy with plan'}" for row in table.index]
    X, y = table.drop(columns="churn").assign(note=notes), table["churn"]
    fitted = fewlabel.fill(X.assign(churn=y), "churn", encoder="none", text=["note"]).model
    model = fitted_model(fitted)
    rows = featurized(X, model.reader.featurizer, Machine())
    before, matrix = model.predictor.scores(rows), rows.matrix[::-1].copy()
    afresh = model.predictor.scores(replace(rows, matrix=matrix))
    assert not np.allclose(afresh, before)
    monkeypatch.setattr(CountTerms, "__call__", None)
    np.testing.assert_array_equal(model.predictor.scores(rows.with_matrix(matrix)), afresh)
