"""Several targets in one run."""

import re

import pandas as pd
import pytest

import fewlabel
from fewlabel._columns.featurizer import Featurizer

BOTH = "fill trees.csv -t kind -t price --effort fast"


@pytest.fixture
def priced(trees, in_batches):
    """Rows 0 to 17 have a kind, and rows 10 to 33 a price."""
    for at, row in enumerate(trees.rows):
        row["price"] = f"{100 * float(row['height']):.2f}" if 10 <= at < 34 else ""
    trees.save()
    return trees


def test_each_is_filled_and_none_is_a_feature_of_another(run, priced):
    summary = run(f"{BOTH} --json").json
    alone = run("fill trees.csv -t kind --ignore price --effort fast -o alone.csv --json").json

    assert [(each["target"], each["filled"]) for each in summary["targets"]] == [("kind", 42), ("price", 36)]
    for each in summary["targets"]:
        assert each.keys() == alone.keys()
        assert [column["name"] for column in each["columns"]] == ["id", "height", "leaf", "town"]
    filled = pd.read_csv("trees.filled.csv")
    assert filled["kind"].tolist() == priced.truth
    assert (filled["price"] - 100 * filled["height"]).abs().mean() < 100
    assert (filled["price_source"] == "given").tolist() == [10 <= at < 34 for at in range(60)]
    again = run("fill trees.filled.csv -t kind -t price --effort fast --json").json
    assert [each["labeled"] for each in again["targets"]] == [18, 24]


def test_the_table_is_encoded_once_to_fit_and_once_to_fill(run, priced, monkeypatch):
    lengths, transform = [], Featurizer.transform
    monkeypatch.setattr(Featurizer, "transform", lambda *a: lengths.append(len(out := transform(*a))) or out)
    assert run(BOTH).code == 0
    assert lengths == [34 + 20, 60]


def test_batches_give_the_same_file(run, priced, in_batches):
    run(BOTH)
    in_batches()
    run(f"{BOTH} -o batches.csv")
    assert priced.load("batches.csv") == priced.load("trees.filled.csv")


def test_one_model_file_holds_them_all(run, priced):
    run(f"{BOTH} --model trees.fewlabel")
    models = fewlabel.load("trees.fewlabel")
    assert {name: model.origin_.target for name, model in models.items()} == {
        "kind": "kind",
        "price": "price",
    }

    summary = run("predict trees.fewlabel trees.csv --json").json
    assert [each["filled"] for each in summary["targets"]] == [42, 36]
    assert priced.load("trees.predicted.csv") == priced.load("trees.filled.csv")
    assert run("predict trees.fewlabel trees.csv -t Price -o one.csv --json").json["target"] == "price"
    assert priced.column("one.csv", "kind").count("") == 42
    assert "Its targets are 'kind', 'price'" in run("predict trees.fewlabel trees.csv -t size -o x.csv").err


def test_python_takes_lists(priced, tmp_path):
    frame = pd.read_csv(tmp_path / "trees.csv")
    result = fewlabel.fill(frame, ["kind", "price"], task=["classify", "auto"], min_confidence=0.1)
    assert [each["task_reason"] == "as asked" for each in result.summary["targets"]] == [True, False]
    assert fewlabel.predict(result.model, frame).table.equals(result.table)
    with pytest.raises(fewlabel.InputError, match="3 values for 2"):
        fewlabel.fill(frame, ["kind", "price"], task=["classify"] * 3)


def test_totals_are_not_split_by_another_target(run, priced):
    assert "--by: 'kind' is a target" in run(f"{BOTH} --by kind").err


def test_a_target_named_twice_is_one(run, priced):
    assert run("fill trees.csv -t kind -t KIND --effort fast --json").json["target"] == "kind"


def test_a_column_that_follows_any_targets_labels_is_left_out(run, priced):
    for row in priced.rows:
        row["checked"] = row["leaf"] if row["price"] else ""
    priced.save()
    for each in run(f"{BOTH} --json").json["targets"]:
        assert each["columns"][-1]["kind"] == "labeled-only"


def test_the_report_has_a_part_for_each(run, priced, tmp_path):
    assert "Wrote trees.filled.csv, trees.html" in run(f"{BOTH} --report trees.html").out
    page = (tmp_path / "trees.html").read_text()
    ids = re.findall(r' id="(.*?)"', page)
    assert page.count("<h1>") == 2
    assert len(set(ids)) == len(ids)
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(ids)


def test_filling_them_in_turn_leaves_out_the_column_that_the_labels_may_have_leaked_into(run, priced):
    assert run("fill trees.csv -t price --effort fast").code == 0
    for more, said in ("", True), ("--ignore price", False), ("-t price", False), ("--keep price", False):
        summary = run(f"fill trees.filled.csv -t kind {more} --effort fast --force --json").json
        notices, columns = summary["notices"], summary.get("targets", [summary])[0]["columns"]
        used = [each["name"] for each in columns if each["kind"] != "ignored"]
        assert ("price" in used) == (more == "--keep price")
        assert any("'price' holds an earlier fill's predictions" in each for each in notices) == said
