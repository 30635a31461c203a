"""Copies of labeled rows."""

import re

import numpy as np
import pandas as pd

from fewlabel import ColumnRules, SpectralClassifier, fill
from fewlabel._estimators.few_labels import fitted_model
from fewlabel.priors import Linear

RNG = np.random.default_rng(0)
ROWS, COINS = RNG.normal(size=(90, 3)), RNG.choice(["heads", "tails"], 30).astype(object)
OTHER_SIDE = np.where(COINS == "heads", "tails", "heads")


def fit(X, labels):
    return SpectralClassifier(Linear()).fit(X, [*labels, *[None] * (len(X) - len(labels))])


def test_a_copy_gets_its_twins_class_and_the_estimate_does_not_count_on_it():
    model = fit(np.vstack([ROWS, ROWS[:20]]), COINS)
    assert model.transduction_[90:].tolist() == COINS[:20].tolist()
    assert model.predict(ROWS[20:30]).tolist() == COINS[20:].tolist()
    np.testing.assert_allclose(model.predict_proba(ROWS).sum(axis=1), 1)
    assert model.predict_proba(ROWS[30:]).max() < 0.8
    assert model.assessment_.error > 0.3


def test_twins_that_conflict_leave_the_choice_to_the_model():
    model = fit(np.vstack([ROWS[:1], ROWS, ROWS[:20]]), [OTHER_SIDE[0], *COINS])
    confidence = model.predict_proba(ROWS[:2]).max(axis=1)
    assert confidence[0] < 0.8 < confidence[1]


def test_twins_are_not_trusted_where_most_conflict():
    model = fit(np.vstack([ROWS[:15], ROWS, ROWS[:30]]), [*OTHER_SIDE[:15], *COINS])
    assert fitted_model(model).predictor.twins is None


def test_rows_that_agree_by_chance_are_no_copies():
    assert fitted_model(fit(ROWS.round().clip(-1, 1), COINS)).predictor.twins is None
    assert fitted_model(fit(ROWS, COINS)).predictor.twins is None


def fit_texts(texts, labels):
    model = SpectralClassifier(preprocess=ColumnRules(encoder="none", text=["message"]))
    return model.fit(pd.DataFrame({"message": texts}), [*labels, *[None] * (len(texts) - len(labels))])


TEXTS = [" ".join(RNG.choice(["red", "green", "blue", "cold", "warm", "late", "lost"], 9)) for _ in range(90)]


def test_a_copy_of_a_text_gets_its_class_though_the_table_has_no_other_column():
    texts = [f"{TEXTS[0]} 甲", *TEXTS[1:]]
    model = fit_texts([*texts, *texts[:20]], COINS)
    assert model.transduction_[90:].tolist() == COINS[:20].tolist()
    # The last has the same n-grams as the first, as far as the fit knows any.
    chances = model.predict_proba(pd.DataFrame({"message": [texts[0], texts[25].upper(), f"{TEXTS[0]} 乙"]}))
    assert (chances.max(axis=1) > 0.9).tolist() == [True, True, False]


def test_short_and_blank_texts_agree_by_chance():
    model = fit_texts(["ok", None, *TEXTS[2:], "ok", None], COINS)
    assert fitted_model(model).predictor.twins is None


def test_twins_that_conflict_more_often_than_the_model_errs_do_not_overrule_it():
    sides = np.where(ROWS[:60, 0] > 0, "heads", "tails").astype(object)
    rows = ROWS + np.sign(ROWS[:, :1]) * [3, 0, 0]
    slips = np.where(sides[:3] == "heads", "tails", "heads")
    model = fit(np.vstack([rows[:60], rows[:2], rows]), [*sides[:2], slips[2], *sides[3:], *slips[:2]])
    assert model.predict(rows[2:3])[0] == sides[2]


def test_the_reason_for_a_copy_is_its_twin_and_not_its_words():
    table = pd.DataFrame({"message": [*TEXTS, *TEXTS[:20]], "side": [*COINS, *[None] * 80]})
    reasons = fill(table, target="side", text="message", encoder="none", reasons=True).table["side_reason"]
    assert reasons[30:90].str.contains("decided by").any()
    for twin, reason in enumerate(reasons[90:]):
        assert re.fullmatch(rf"like rows? {twin + 1}( and \d+)? \({COINS[twin]}\)", reason)
