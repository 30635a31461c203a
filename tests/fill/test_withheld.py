"""A figure holds or is withheld, however the labels came."""

import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fewlabel
from fewlabel._cli.app import app

N = 600
AT = np.arange(N)


def world(task="classify", cut=0.0, noise=0.4, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(N, 3)).round(3), columns=["a", "b", "c"])
    level = table["a"] + noise * rng.normal(size=N)
    truth = {
        "classify": np.where(level > cut, "high", "low"),
        "regress": level.round(2),
        "tags": np.where(level > cut, "high; big", "low"),
    }[task]
    return table, pd.Series(truth)


def fill(table, **options):
    return fewlabel.fill(table, "t", effort="fast", **options)


@pytest.mark.parametrize("task", ["classify", "regress", "tags"])
def test_a_sorted_table_gives_no_figures_until_the_named_command_is_followed(task, tmp_path):
    table, truth = world(task)
    order = np.argsort(table["b"].to_numpy())
    table, truth = table.take(order).reset_index(drop=True), truth.take(order).reset_index(drop=True)
    table.assign(t=truth.where(AT < 100)).to_csv(tmp_path / "a.csv", index=False)

    result = fill(tmp_path / "a.csv", task=task, output=True)
    assert [result.summary[key] for key in ("error", "interval", "baseline_error", "totals")] == [None] * 4
    assert (result.summary["filled"], "'b' changes" in result.summary["withheld"]) == (500, True)
    assert np.isnan(result.model.assessment_.error)
    assert fewlabel.predict(result.model, table).summary["error"] is None

    assert (
        CliRunner().invoke(app, shlex.split(result.verdict.next_step.split(": fewlabel ")[1])).exit_code == 0
    )
    marked = pd.read_csv(tmp_path / "a.filled.suggested.csv")
    marked["t"] = marked["t"].mask(marked["t_suggested"] == "random", truth)
    repaired = fill(marked, task=task).summary
    assert (repaired["withheld"], repaired["labeled"], repaired["chosen"]) == (None, 150, 100)
    assert repaired["totals"]


def test_known_examples_of_a_rare_class_are_noticed():
    table, truth = world(cut=1.5, noise=0.2)
    random = AT % 10 == 0
    known = np.isin(AT, np.flatnonzero(truth == "high")[::2])
    assert fill(table.assign(t=truth.where(random))).summary["withheld"] is None
    assert fill(table.assign(t=truth.where(random | known)), max_error=0.2).summary["filled"] == 0


def test_the_error_and_the_promise_are_those_of_the_rows_that_are_left():
    table, truth = world()
    random, easy = AT % 5 == 0, table["a"].abs() > 0.6
    table = table.assign(t=truth.where(random | easy), t_suggested=np.where(easy & ~random, "done", ""))
    result, blank = fill(table, max_error=0.1), table["t"].isna()
    wrong = result.table["t_predicted"][blank] != truth[blank]
    of_the_random = np.mean(result.model.held_out_[random] != truth[random])

    assert result.summary["interval"][0] < wrong.mean() < result.summary["interval"][1]
    assert result.summary["error"] > 1.5 * of_the_random
    assert result.summary["filled"] < 0.2 * blank.sum()
    assert fewlabel.predict(result.model, world(seed=1)[0]).summary["error"] < 0.7 * result.summary["error"]


@pytest.mark.parametrize("task", ["classify", "regress", "tags"])
def test_a_label_that_follows_the_guess_judges_with_its_first_value(task):
    table, truth = world(task, noise=0.8)
    y, changed = truth.where(AT < 150), AT < 150
    guess = world(task, noise=0)[1]
    before = fill(table.assign(t=y), task=task).summary
    forgotten = fill(table.assign(t=y.mask(changed, guess)), task=task).summary
    after = fill(table.assign(t=y.mask(changed, guess), t_before_review=y), task=task).summary

    assert forgotten["error"] < before["interval"][0] < after["error"]
    assert [column["name"] for column in after["columns"] if column["used"]] == ["a", "b", "c"]


def test_skipping_many_spot_checks_withholds_the_figures():
    table, truth = world()
    marks = np.where(AT % 10 == 0, "random", "")
    answered = (marks != "") & (table["a"].abs() > 0.4)
    summary = fill(table.assign(t=truth.where(answered), t_suggested=marks)).summary
    assert (summary["error"], f"you skipped {summary['skipped']}" in summary["withheld"]) == (None, True)


def test_advice_and_promise_speak_of_a_rare_class():
    table, _ = world()
    truth = pd.Series(np.where(np.random.default_rng(1).random(N) < 0.04, "rare", "usual"))
    result = fill(table.assign(t=truth.where(AT < 250)), max_error=0.1)
    low, high = result.summary["rare"]["interval"]

    assert low <= np.sum((truth == "rare") & (result.table["t_source"] == "predicted")) <= high
    assert "of them are likely to be 'rare'" in result.verdict.promise
    assert "Most rows of 'rare' are missed" in result.verdict.next_step


def test_no_advice_asks_for_more_labels_than_there_are_rows():
    table, truth = world()
    result = fill(table.assign(t=truth.where(AT < 400)))
    assert (result.summary["doubling"], "Doubling" in str(result)) == (None, False)


def test_copies_make_no_row_unfamiliar_and_their_conflicts_are_named():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 12))).add_prefix("x")
    table["t"] = pd.Series(np.where(table["x0"] > 0, "high", "low")).where(AT < 100)
    doubled = pd.concat([table, table[:100]], ignore_index=True)
    doubled.loc[N + 4, "t"] = {"high": "low", "low": "high"}[table["t"][4]]
    summary = fill(doubled).summary

    assert summary["unfamiliar"] < 15
    assert "different labels: rows 5 and 605." in " ".join(summary["notices"])


def test_a_leak_that_is_kept_withholds_the_figures(monkeypatch):
    monkeypatch.setattr("fewlabel._learn.assess.judging._unfair", lambda *_: None)  # as if it were missed
    (table, truth), known = world(), AT % 6 == 0
    table = table.assign(t=truth.where(known), refund=(known & (truth == "high")) * (20 + AT % 70))
    assert fill(table).summary["error"] is not None
    kept = fill(table, keep="refund").summary
    assert (kept["error"], kept["totals"], "kept column" in kept["withheld"]) == (None, None, True)


@pytest.mark.parametrize("kind", ["categories", "codes", "quantity"])
def test_a_column_that_was_overwritten_with_the_labels_withholds_the_figures(kind):
    (table, truth), known = world("regress" if kind == "quantity" else "classify"), AT % 4 == 0
    rng = np.random.default_rng(1)
    guess = truth.where(known | (rng.random(N) < 0.4), rng.permutation(truth.to_numpy()))
    spelling = {"categories": {"high": "H7", "low": "K2"}, "codes": {"high": 35, "low": 12}}.get(kind, float)

    def summary(column):
        return fill(table.assign(t=truth.where(known), rule=column.map(spelling))).summary

    copied, deciding = summary(guess), summary(truth)
    assert (copied["error"], "'rule' gives the label away" in copied["withheld"]) == (None, True)
    assert (deciding["withheld"], deciding["error"] < 0.1) == (None, True)
