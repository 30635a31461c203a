"""The further encoders of `effort="best"`."""

import json
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel._cli.app import main
from fewlabel._compute.machine import Machine
from fewlabel._estimators.few_labels import fitted_model
from fewlabel._pretrained import encoder_choice, text_encoder
from fewlabel._pretrained.weights import Weights
from fewlabel._spectral.pool import draw_pool
from fewlabel.priors import _embeddings

TOPICS = {"bill": ["bill", "charge", "invoice"], "outage": ["down", "outage", "slow"]}
TRUTH = list(TOPICS) * 30


@pytest.fixture
def tickets():
    rng = np.random.default_rng(0)
    texts = [" ".join([*rng.choice(["a", "the", "my"], 2), *rng.choice(TOPICS[topic], 4)]) for topic in TRUTH]
    return pd.DataFrame({"text": texts, "topic": TRUTH[:12] + [None] * 48})


@pytest.fixture
def encoders(hub, make_tiny, monkeypatch):
    """Stand-ins for the first encoder and the two further ones."""
    further = make_tiny("second", 1).encoder, replace(make_tiny("third", 2).encoder, prefix="my ")
    monkeypatch.setattr(encoder_choice, "FURTHER", further)
    monkeypatch.setattr(encoder_choice, "has_models_extra", lambda: True)
    return hub.encoder, *further


def fit(tickets, effort="best", **settings):
    return fewlabel.SpectralClassifier(effort=effort, **settings).fit(tickets[["text"]], tickets["topic"])


def test_the_command_names_all_three_and_its_model_needs_each(
    encoders, tickets, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    tickets.to_csv("tickets.csv", index=False)
    command = "fill tickets.csv --target topic --effort best --json --model m.fewlabel --report r.html"
    with pytest.raises(SystemExit, match="0"):
        main(command.split())

    printed, filled = capsys.readouterr(), pd.read_csv("tickets.filled.csv")
    names = ", ".join(each.name for each in encoders)
    assert filled["topic"].tolist() == TRUTH
    assert f"Note: Column 'text': read with {names}" in printed.err
    assert names in json.loads(printed.out)["columns"][0]["detail"]
    assert encoders[1].name in (tmp_path / "r.html").read_text("utf-8")
    again = fewlabel.predict("m.fewlabel", tickets, quiet=True).table
    np.testing.assert_allclose(again["topic_confidence"], filled["topic_confidence"], atol=2e-3)

    text_encoder._load.cache_clear()
    (tmp_path / "third/tokenizer.json").unlink()
    with pytest.raises(fewlabel.InputError, match="third is missing"):
        fewlabel.predict("m.fewlabel", pd.DataFrame({"text": ["money back"]}), quiet=True)


@pytest.mark.parametrize(
    ("effort", "encoder"), [("default", "auto"), ("best", "none"), ("best", "trees/tiny")]
)
def test_another_effort_or_the_users_own_choice_gets_none(encoders, tickets, effort, encoder):
    model = fit(tickets, effort, preprocess=fewlabel.ColumnRules(encoder=encoder))

    assert fitted_model(model).reader.layout.further == model.notices_ == ()


def test_without_the_extra_the_first_encoder_works_alone(encoders, no_extra, tickets):
    with pytest.warns(UserWarning, match=r"had one encoder.*fewlabel\[models\]"):
        model = fit(tickets)

    assert model.columns_[0].detail == "text, read with trees/tiny and as n-grams"
    assert model.transduction_.tolist() == TRUTH


def test_an_encoder_out_of_reach_is_left_out_but_a_refusal_is_an_error(hub, encoders, tickets, monkeypatch):
    absent = replace(hub.encoder, weights=Weights("trees/absent", "2" * 40, hub.encoder.weights.sha256))
    monkeypatch.setattr(encoder_choice, "FURTHER", (absent, encoders[2]))
    hub.encoder.weights.folder()
    hub.status = 403
    with pytest.raises(fewlabel.InputError, match=r"trees/absent is missing.*effort='default'"):
        fit(tickets)

    hub.go_offline()
    summary = fewlabel.fill(tickets, "topic", effort="best", quiet=True).summary

    assert "went without a further encoder" in summary["warnings"][0]
    assert f"with trees/tiny, {encoders[2].name} and" in summary["columns"][0]["detail"]


def test_names_alone_are_read_by_all_three(encoders, tickets):
    described = {name: " ".join(words) for name, words in TOPICS.items()}
    model = fewlabel.SpectralClassifier(effort="best", classes=described).fit(tickets[["text"]], None)

    assert len(fitted_model(model).reader.layout.further) == 2
    assert model.transduction_.tolist() == TRUTH


def test_a_rows_answer_is_the_same_alone_stored_and_on_dask(encoders, tickets, tmp_path, monkeypatch):
    monkeypatch.setattr(_embeddings, "_AXES", 4)
    model, X = fit(tickets), tickets[["text"]]
    fewlabel.save(model, tmp_path / "m.fewlabel")
    stored, whole = fewlabel.load(tmp_path / "m.fewlabel"), model.predict_proba(X)

    np.testing.assert_allclose(stored.predict_proba(X[7:8]), whole[7:8], atol=1e-4)
    np.testing.assert_allclose(model.predict_proba(dd.from_pandas(X, 3)).compute(), whole, atol=1e-4)


@pytest.mark.parametrize("axes", [4, 256], ids=["many rows an axis", "few"])
def test_the_combined_embedding_matches_a_dense_oracle(encoders, tickets, monkeypatch, axes):
    monkeypatch.setattr(_embeddings, "_AXES", axes)
    vectors = np.random.default_rng(0).normal(size=(60, 20))
    X = pd.DataFrame({"text": tickets["text"], "vector": list(vectors)})
    reader = fitted_model(fewlabel.SpectralClassifier(effort="best").fit(X, tickets["topic"])).reader
    rows = reader.read(X, Machine()).subset(slice(None))
    pool = draw_pool(rows, np.arange(12), reader.layout, seed=0)

    def unit(points):
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    parts = [*(each.encode(X["text"].tolist()) for each in encoders), rows.vectors(reader.layout.vectors[0])]
    shares = np.sqrt([0.1, 0.2, 0.2, 0.5])
    whole = np.hstack([unit(p - p.mean(axis=0, dtype=float)) * s for p, s in zip(parts, shares, strict=True)])
    distinct = _embeddings.distinct_rows(parts[0][pool.positions], np.arange(60))
    expected = unit(whole @ np.linalg.svd(whole[pool.positions[distinct]])[2][:axes].T)
    found = rows[_embeddings.embedding_route(pool)]

    assert found.shape[1] == min(axes, 44)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)
