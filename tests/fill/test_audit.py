"""`audit=True` on tables in which the wrong labels are known."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel._jobs import job

audit = partial(fewlabel.fill, target="kind", audit=True, effort="fast")
KINDS = np.array(["oak", "elm", "ash"])


def trees(n=300, every=10):
    """Three kinds that are far apart. One label in `every` is wrong."""
    kinds, wrong = np.arange(n) % 3, np.arange(n) % every == 0
    table = pd.DataFrame(
        8 * np.eye(3)[kinds] + np.random.default_rng(0).normal(size=(n, 3)), columns=[*"abc"]
    )
    return table.round(2).assign(kind=KINDS[(kinds + wrong) % 3]), wrong, KINDS[kinds]


def test_the_wrong_labels_are_the_most_doubted_and_their_share_is_estimated():
    table, wrong, truth = trees()
    result = audit(table)
    found = result.table
    assert found["kind"].equals(table["kind"])
    assert found["kind_doubt"][wrong].min() > 0.5 > found["kind_doubt"][~wrong].max()
    assert found["kind_likelier"].fillna("").tolist() == np.where(wrong, truth, "").tolist()
    low, high = result.summary["wrong_labels"]["interval"]
    assert 0 < low < 0.1 < high < 0.2
    assert "Audit: about" in str(result)
    assert "exact" not in str(result)


def test_labels_that_nothing_predicts_are_not_called_wrong():
    table = trees()[0].assign(kind=np.random.default_rng(1).choice(KINDS, 300))
    wrong = audit(table).summary["wrong_labels"]
    assert (wrong["share"], wrong["interval"][0]) == (None, 0)


@pytest.mark.filterwarnings("ignore:The default engine")
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_file_in_batches_gets_the_same_doubts_and_none_for_its_blanks(tmp_path, monkeypatch, suffix):
    table, path = trees(90)[0], tmp_path / f"trees{suffix}"
    table["kind"] = table["kind"].where(table.index < 60)
    kind = {".csv": "csv", ".parquet": "parquet", ".xlsx": "excel"}[suffix]
    getattr(table, f"to_{kind}")(path, index=False)
    expected = audit(table).table
    monkeypatch.setattr(job, "_MOST_BATCH_BYTES", 200)
    found = getattr(pd, f"read_{kind}")(audit(path, output=True).summary["output"])
    assert found["kind_doubt"].isna().tolist() == table["kind"].isna().tolist()
    np.testing.assert_allclose(found["kind_doubt"], expected["kind_doubt"].astype(float), atol=2e-3)
    assert found["kind_likelier"].fillna("").tolist() == expected["kind_likelier"].fillna("").tolist()


def test_an_earlier_audit_is_no_feature_and_does_not_go_stale():
    audited = audit(trees(60)[0]).table
    again = audit(audited, audit=False)
    assert [each["name"] for each in again.summary["columns"]] == [*"abc"]
    assert not {"kind_doubt", "kind_likelier"} & {*again.table}
    pd.testing.assert_frame_equal(audit(audited).table, audited)


def test_the_users_own_column_of_doubts_is_kept():
    table = trees(60)[0].assign(kind_doubt=np.resize(["some", "none"], 60))
    filled = audit(table, audit=False).table
    assert audit(filled, audit=False).table["kind_doubt"].equals(table["kind_doubt"])
    with pytest.raises(fewlabel.InputError, match="'kind_doubt', which is in use"):
        audit(filled)


def test_quantities_and_tags_are_audited_too():
    table, wrong, truth = trees(120, 40)
    table["price"] = (100 + 10 * table["a"] + 50 * wrong).round(1)
    table["kind"] += "; tree"
    result = audit(table, target=["price", "kind"], task=["regress", "tags"])
    found = result.table
    for name in "price", "kind":
        assert set(found[f"{name}_doubt"].nlargest(3).index) == set(np.flatnonzero(wrong))
    np.testing.assert_allclose(
        found["price_likelier"][wrong].astype(float), table["price"][wrong] - 50, atol=10
    )
    assert [set(each.split("; ")) for each in found["kind_likelier"][wrong]] == [
        {each, "tree"} for each in truth[wrong]
    ]
    assert result.summary["targets"][0]["wrong_labels"] == {"share": None, "interval": None}


@pytest.mark.parametrize("kinds", [KINDS, np.array([1, 2, 3])])
def test_taking_the_audits_word_in_a_spreadsheet_does_not_lower_the_error(tmp_path, monkeypatch, kinds):
    (table, wrong, _), path = trees(), tmp_path / "trees.csv"
    table["kind"] = table["kind"].map(dict(zip(KINDS, kinds.astype(str), strict=True)))
    table["kind"] = table["kind"].where(table.index < 150)
    before = audit(table)
    likelier = before.table["kind_likelier"].replace("", None)
    before.table.assign(kind=likelier.fillna(before.table["kind"])).to_csv(path, index=False)
    monkeypatch.setattr(job, "_MOST_BATCH_BYTES", 2000)
    for again in False, True:
        after = audit(path, output=True, audit=again).summary
        assert after["error"] >= 0.9 * before.summary["error"] > 0.05
        marked = pd.read_csv(path := after["output"])["kind_before_review"].notna()
        assert marked.tolist() == (wrong & (table.index < 150)).tolist()


def test_nor_does_it_raise_the_scores_of_the_groups():
    table = trees()[0]
    table = table.assign(kind=table["kind"].where(table.index < 150), side=table.index % 2)
    before = audit(table, groups="side")
    likelier = before.table["kind_likelier"].replace("", None)
    after = audit(before.table.assign(kind=likelier.fillna(before.table["kind"])), groups="side").summary
    assert [each["labeled"] for each in after["groups"]] == [75, 75]
    assert 1 - np.mean([each["score"] for each in after["groups"]]) >= 0.9 * before.summary["error"] > 0.05
