"""Hints on the classifier: what counts as one, what they teach, and what is said of them."""

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import ColumnRules, InputError, SpectralClassifier

NAMES = np.array(["card_lost", "outage", "refund", "late parcel"], dtype=object)


def table(n=600, wrong=0.2, labels=30, seed=0, spread=1.1):
    """Overlapping classes, a column of guesses at them, the labels, and the truth."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(n) % 4
    points = np.c_[2 * np.eye(4)[codes], np.zeros((n, 8))] + spread * rng.normal(size=(n, 12))
    guesses = np.where(rng.random(n) < wrong, (codes + rng.integers(1, 4, n)) % 4, codes)
    X = pd.DataFrame(points).add_prefix("v").assign(guess=NAMES[guesses])
    return X, pd.Series(NAMES[codes]).mask(np.arange(n) >= labels), NAMES[codes]


def fit(X, y, **settings):
    return SpectralClassifier(effort="fast", **settings).fit(X, y)


def error(model, X, truth):
    return np.mean(model.predict(X) != truth)


def kind(model, name="guess"):
    return next(column.kind for column in model.columns_ if column.name == name)


def codes(model):
    return {getattr(each, "code", "") for each in model.assessment_.warnings}


def test_a_column_of_class_names_is_found_and_beats_both_of_its_sources():
    X, y, truth = table()
    model, (result,) = (model := fit(X, y)), model.hints_
    assert kind(model) == "hints"
    assert result.error == pytest.approx(np.mean(X["guess"][:30] != truth[:30]))
    alone = error(fit(X.drop(columns="guess"), y), X.drop(columns="guess"), truth)
    assert error(model, X, truth) < 0.9 * min(alone, np.mean(X["guess"] != truth))


def test_all_hinted_rows_teach_a_table_that_lacks_the_column():
    X, y, _ = table(labels=12)
    new, _, truth = table(seed=1)
    new = new.drop(columns="guess")
    assert error(fit(X, y), new, truth) < 0.8 * error(fit(X.drop(columns="guess"), y), new, truth)


def test_the_view_of_a_teaching_row_is_that_of_a_fit_without_it():
    from fewlabel._estimators.few_labels import fitted_model

    X, y, _ = table(n=80)
    model = fitted_model(fit(X, y))
    rows = model.reader.read(X, SpectralClassifier()._machine()).subset(slice(None))
    (column,) = model.predictor.scores.guesses.columns
    # A row's own hint would make the view agree with the hints' noise.
    noise = np.eye(4)[column.guesses(rows)] - np.eye(4)[np.searchsorted(model.task.classes, table(n=80)[2])]
    wrong = noise.any(axis=1)
    own, without = (
        np.sum(view * noise.clip(min=0), axis=1)[wrong].mean()
        for view in (column.taught(rows), rows[(column,)])
    )
    assert without < 0.25 < own
    assert rows[(column,)].sum(axis=1) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "spell",
    [
        str.upper,
        lambda s: f' "{s.replace("_", " ").title()}". ',
        "Category: {}".format,
        lambda s: s[:2] + s[3:],
    ],
)
def test_other_spellings_give_the_same_fills(spell):
    X, y, _ = table(n=300)
    typed = X.assign(guess=X["guess"].mask(np.arange(300) % 3 == 0, X["guess"].map(spell)))
    assert (fit(typed, y).transduction_ == fit(X, y).transduction_).all()


@pytest.mark.parametrize("junk", ["I cannot answer that.", "miscellaneous", None])
def test_frequent_junk_is_no_class(junk):
    X, y, truth = table()
    X.loc[::4, "guess"] = junk
    model = fit(X, y)
    assert kind(model) == "hints"
    assert set(model.classes_) == set(NAMES)
    assert error(model, X, truth) < 0.22


def test_a_class_that_no_label_names_is_filled_unless_the_list_is_closed():
    X, y, truth = table(wrong=0.1)
    y = y.mask(y == "refund")
    assert np.mean(fit(X, y).predict(X)[truth == "refund"] == "refund") > 0.6
    assert "refund" not in fit(X, y, classes=["outage", "card_lost"]).classes_


def test_random_guesses_cost_nothing_and_little_when_insisted_on():
    X, y, truth = table(wrong=0.75, labels=80)
    model, alone = fit(X, y), fit(X.drop(columns="guess"), y)
    assert not model.hints_
    assert (model.transduction_ == alone.transduction_).all()
    assert error(fit(X, y, hints="guess"), X, truth) < error(model, X, truth) + 0.015


def test_a_column_of_class_names_that_tells_in_another_way_stays_a_plain_column():
    X, y, _ = table(labels=60)
    shifted = X.assign(guess=X["guess"].map(dict(zip(NAMES, np.roll(NAMES, 1), strict=True))))
    assert kind(fit(shifted, y)) == "category"
    assert kind(fit(X, y, preprocess=ColumnRules(categorical="guess"))) == "category"


@pytest.mark.parametrize(("labels", "guesses"), [(("no", "yes"), (False, True)), ((3, 7), (3.0, 7.0))])
def test_yes_no_and_numbers_are_hints_only_on_request(labels, guesses):
    X, y, truth = table()
    first = np.isin(truth, NAMES[:2]).astype(int)
    X["guess"] = np.array(guesses)[first ^ (np.arange(600) % 9 == 0)]
    y = pd.Series(np.array(labels, object)[first]).mask(y.isna())
    assert not fit(X, y).hints_
    model = fit(X, y, hints=["guess"])
    assert model.hints_[0].error == pytest.approx(4 / 30)
    assert model.classes_.tolist() == list(labels)


def test_hints_alone_fill_the_table_unassessed():
    X, _, truth = table(wrong=0.3, spread=0.6)
    model = fit(X, None, hints="guess")
    assert np.isnan(model.assessment_.error)
    assert codes(model) == {"unassessed"}
    assert np.mean(model.transduction_ != truth) < 0.9 * np.mean(X["guess"] != truth)
    assert error(model, X.drop(columns="guess"), truth) < 0.15


def test_two_columns_do_better_than_one():
    X, y, truth = table(wrong=0.3, spread=2)
    rng = np.random.default_rng(5)
    both = X.assign(other=np.where(rng.random(600) < 0.6, truth, rng.choice(NAMES, 600)))
    model = fit(both, y)
    assert [each.column for each in model.hints_] == ["guess", "other"]
    assert error(model, both, truth) < error(fit(X, y), X, truth)


def test_hints_with_no_other_column():
    X, y, truth = table()
    assert error(fit(X[["guess"]], y), X[["guess"]], truth) == np.mean(X["guess"] != truth)


@pytest.mark.parametrize("elsewhere", [None, "outage", "random"])
@pytest.mark.parametrize("hints", [None, "guess"])
def test_a_column_copied_from_the_labels_is_a_leak(elsewhere, hints):
    X, y, truth = table(labels=80)
    rest = np.random.default_rng(1).choice(NAMES, 600) if elsewhere == "random" else elsewhere
    X["guess"] = np.where(y.notna(), y, rest)
    model, alone = fit(X, y, hints=hints), fit(X.drop(columns="guess"), y)
    assert kind(model) in ("leak", "labeled-only") or "label-leakage" in codes(model)
    assert model.assessment_.error > alone.assessment_.error - 0.05
    assert np.mean(model.transduction_ != truth) < np.mean(alone.transduction_ != truth) + 0.03


def test_a_copy_with_plausible_guesses_elsewhere_has_no_figures_until_a_spot_check():
    X, y, truth = table(labels=150, wrong=0.15, seed=1)
    X["guess"] = X["guess"].mask(y.notna(), y)
    model = fit(X, y)
    assert np.isnan(model.assessment_.error)
    assert "right on all 150" in model.assessment_.withheld
    checks = np.arange(600) % 9 == 0
    checks[:150] = False
    model = SpectralClassifier(effort="fast").fit(X, y.mask(checks, truth), spot_checks=checks)
    low, high = model.assessment_.interval
    assert low < np.mean((model.transduction_ != truth)[y.isna() & ~checks]) < high


@pytest.mark.parametrize("labels", [12, 30])
def test_a_copy_of_a_few_labels_has_no_figures_unless_it_is_named(labels):
    X, y, _ = table(labels=labels, wrong=0.15, seed=1)
    X["guess"] = X["guess"].mask(y.notna(), y)
    assert f"right on all {labels}" in fit(X, y).assessment_.withheld
    assert np.isfinite(fit(X, y, hints="guess").assessment_.error)


def test_naming_a_copy_of_many_labels_does_not_bring_its_figures_back():
    X, y, _ = table(labels=150, wrong=0.15, seed=1)
    assessment = fit(X.assign(guess=X["guess"].mask(y.notna(), y)), y, hints="guess").assessment_
    assert np.isnan(assessment.error)
    assert assessment.withheld.endswith("they cannot judge it.")


def test_a_spot_check_clears_a_column_that_is_always_right():
    X, y, _ = table(labels=100, wrong=0)
    model = SpectralClassifier(effort="fast").fit(X, y, spot_checks=y.notna() & (y.index >= 60))
    assert model.assessment_.error < 0.05
    assert not model.assessment_.warnings


def test_with_many_labels_a_cause_is_a_plain_column_and_a_guess_stays_a_hint():
    rng = np.random.default_rng(0)
    last, X = rng.integers(4, size=700), pd.DataFrame(rng.normal(size=(700, 2)), columns=["up", "down"])
    truth = NAMES[(last + (X["up"] > 0.8) - (X["down"] > 0.8)).clip(0, 3)]
    model = fit(X.assign(last=NAMES[last]), pd.Series(truth).mask(X.index >= 300))
    assert kind(model, "last") == "category"
    assert np.mean((model.transduction_ != truth)[300:]) < 0.15
    assert kind(fit(*table(labels=120)[:2])) == "hints"


@pytest.mark.parametrize(("labels", "start"), [(30, "like rows"), (0, "from the hints")])
def test_a_reason_names_the_hint(labels, start):
    X, y, _ = table(n=200, labels=labels)
    X.loc[199, "guess"] = None
    filled = fewlabel.fill(X.assign(y=y), "y", hints="guess", reasons=True, effort="fast", quiet=True).table
    assert filled["y_reason"][30:].str.startswith(start).all()
    assert all(f"; guess says {row.guess}" in row.y_reason for row in filled[30:199].itertuples())
    assert "says" not in filled["y_reason"][199]


@pytest.mark.parametrize("seed", range(4))
def test_a_good_column_is_no_leak(seed):
    X, y, _ = table(wrong=0.03, labels=40, seed=seed)
    model = fit(X, y)
    assert kind(model) == "hints"
    assert "label-leakage" not in codes(model)


def test_the_error_is_that_of_the_rows_to_fill_when_few_of_them_have_a_hint():
    X, y, truth = table(n=1500, spread=1.3, wrong=0.02, labels=150)
    X.loc[250:, "guess"] = None
    model = fit(X, y, hints="guess")
    low, high = model.assessment_.interval
    assert 0.05 < low < np.mean((model.transduction_ != truth)[150:]) < high


def test_a_saved_model_predicts_alike(tmp_path):
    X, y, _ = table(n=200)
    model = fit(X, y)
    fewlabel.save(model, tmp_path / "model")
    loaded = fewlabel.load(tmp_path / "model")
    assert loaded.hints_[0].error == model.hints_[0].error
    assert loaded.predict_proba(X[::-1])[::-1] == pytest.approx(model.predict_proba(X), abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hints": "gues"}, "no column 'gues'"),
        ({"hints": "blank"}, "is empty"),
        ({"hints": "guess", "preprocess": ColumnRules(text="guess")}, "both name 'guess'"),
    ],
)
def test_slips_are_named(settings, message):
    X, y, _ = table(n=60)
    with pytest.raises(InputError, match=message):
        fit(X.assign(blank=None), y, **settings)
