"""A long table's texts are answered from their words where that is safe, and else by the full model."""

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import SpectralClassifier, priors, risks
from fewlabel._columns.layout import JoinedText
from fewlabel._estimators.few_labels import fitted_model
from fewlabel._jobs.options import FillOptions
from fewlabel._label.starting import open_labeling
from fewlabel._learn.model.student import Student

STRANGERS = ["Quokkas nibble eucalyptus beneath Jupiter", "refund zygote quasar xylophone fjord", "?!"]


@pytest.fixture
def table(tickets, monkeypatch):
    """Of 1,300 rows, which count as many. Some speak of two topics, and the first 60 have labels."""
    monkeypatch.setattr("fewlabel._estimators.few_labels._FEWEST_FOR_A_STUDENT", 1200)
    texts, topics = tickets(1300)
    texts = [f"{text} {texts[at - 1]}" if at % 9 == 0 else text for at, text in enumerate(texts)]
    return pd.DataFrame({"text": texts, "topic": np.where(np.arange(1300) < 60, topics, None)})


@pytest.fixture
def encoded(monkeypatch):
    texts, vectors = [], JoinedText.vectors

    def noting(self, contents, machine):
        texts.extend(self.texts(contents).to_pylist())
        return vectors(self, contents, machine)

    monkeypatch.setattr(JoinedText, "vectors", noting)
    return texts


def fit(table, **settings):
    return SpectralClassifier(priors.Embeddings(0.0), **settings).fit(table[["text"]], table["topic"])


def test_most_rows_are_spared_the_encoder_and_answered_as_the_full_model_would(table, tickets, encoded):
    model, new = fit(table), pd.DataFrame({"text": tickets(300, seed=1)[0]})
    encoded.clear()
    chances = model.predict_proba(new)
    assert len(encoded) < 100
    full = fit(table, effort="best").predict_proba(new)
    assert np.mean(chances.argmax(axis=1) != full.argmax(axis=1)) <= 0.01
    assert chances.max(axis=1).mean() == pytest.approx(full.max(axis=1).mean(), abs=0.02)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert model.predict(new).tolist() == model.classes_[chances.argmax(axis=1)].tolist()


def test_unseen_words_go_to_the_full_model_whatever_the_batch(table, encoded):
    model, new = fit(table), pd.DataFrame({"text": [*STRANGERS, *table["text"][100:130]]})
    encoded.clear()
    chances = model.predict_proba(new)
    assert {*STRANGERS} <= {*encoded}
    flagged = model.unfamiliar(new)
    assert flagged[0]
    assert flagged.tolist() == fit(table, effort="best").unfamiliar(new).tolist()
    alone = np.vstack([model.predict_proba(new[at : at + 1]) for at in range(len(new))])
    np.testing.assert_allclose(alone, chances, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The model fits its labels")
def test_only_a_long_table_of_distinct_texts_gets_a_student(table):
    assert fitted_model(fit(table)).student
    for model in (
        fit(table[:1200]),
        fit(table.assign(text=np.resize(table["text"][:90], 1300))),
        fit(table, effort="best"),
        fit(table, risk=risks.CVaR(0.5)),
    ):
        assert fitted_model(model).student is None


def test_fill_counts_the_students_answers_and_has_none_where_it_promises_an_error(table, encoded):
    result = fewlabel.fill(table, "topic")
    plain, count = len(encoded), result.summary["by_student"]
    assert 600 < count < 1240
    assert f"{count:,} clear rows skipped the encoder" in str(result)
    encoded.clear()
    assert fewlabel.fill(table, "topic", max_error=0.2).summary["by_student"] == 0
    assert len(encoded) - plain == count


def test_predict_finish_and_dask_answer_with_the_student(table, tickets, encoded, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    new = pd.DataFrame({"text": tickets(300, seed=1)[0]})
    filled = fewlabel.fill(table, "topic")
    assert fewlabel.predict(filled.model, new).summary["by_student"] > 200

    table.to_csv(path := tmp_path / "tickets.csv", index=False)
    with open_labeling(path, "topic", FillOptions(quiet=True, output=True), ()) as labeling:
        assert labeling.finish().summary["by_student"] == filled.summary["by_student"]

    model = fit(dd.from_pandas(table, 3))
    encoded.clear()
    chances = model.predict_proba(dd.from_pandas(new, 2)).compute(scheduler="sync")
    assert len(encoded) < 100
    np.testing.assert_allclose(chances, fit(table).predict_proba(new), atol=1e-4)


def test_the_rows_that_it_doubts_are_its_second_lesson(tickets, table, monkeypatch):
    lessons, taught = [], Student._taught

    def noting(self, rows, chances):
        lessons.append(self.limit.text.texts(rows.contents).to_pylist())
        student = taught(self, rows, chances)
        X, roots = student._features(rows).toarray().astype(float), np.sqrt(chances)
        exact = X @ X.T @ np.linalg.solve(X @ X.T + 0.3 * np.eye(len(X)), roots - roots.mean(axis=0))
        np.testing.assert_allclose(X @ student.weights, exact, atol=0.03)
        return student

    monkeypatch.setattr(Student, "_taught", noting)
    monkeypatch.setattr("fewlabel._learn.model.student._ROWS", 300)
    monkeypatch.setattr("fewlabel._learn.model.student._FEWEST_ROWS", 300)
    fit(table)
    first, second = lessons
    assert second[:225] == first
    lengths = [np.mean([len(text) for text in texts]) for texts in (first, second[225:])]
    assert lengths[1] > 1.2 * lengths[0]  # They speak of two topics.
