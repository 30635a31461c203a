"""The priors on texts, against dense oracles and through the estimators."""

from copy import deepcopy

import numpy as np
import pyarrow as pa
import pytest

from fewlabel import (
    ColumnRules,
    InputError,
    KernelEncoder,
    SpectralClassifier,
    SpectralRegressor,
    priors,
    risks,
)
from fewlabel._compute.machine import Machine
from fewlabel._learn.model.row_reader import RowReader
from fewlabel._spectral.pool import draw_pool
from fewlabel.priors._embeddings import dense_route, smoothed_route, terms_route


def pool_of(texts, encoder="auto"):
    reader, rows = RowReader.fit(pa.table({"text": texts}), ColumnRules(encoder=encoder), None, 0, Machine())
    return draw_pool(rows, np.arange(10), reader.layout, seed=0)


def first(labels, count):
    return np.where(np.arange(len(labels)) < count, labels, None)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("encoder", ["auto", "none"])
def test_smoothing_matches_the_dense_inverse_laplacian(tickets, monkeypatch, encoder):
    monkeypatch.setattr("fewlabel.priors._embeddings._DENSE_TERMS", 30)
    pool = pool_of(list({frozenset(text.split()): text for text in tickets(120)[0]}.values()), encoder)
    E, G = pool.rows[dense_route(pool)].astype(float), unit(pool.rows[terms_route(pool)].toarray())
    likeness, count = (encoder != "none") * E @ E.T + G @ G.T - 9 * np.eye(len(E)), len(E) // 8
    W = (likeness - np.sort(likeness)[:, [-count - 1]]).clip(min=0)
    W /= W.sum(axis=1, keepdims=True)
    P = (W + W.T) / (W + W.T).sum(axis=1, keepdims=True)
    Z = 0.5 * np.linalg.solve(np.eye(len(E)) - 0.5 * P, E)

    np.testing.assert_allclose(pool.rows[smoothed_route(pool, 0.5)], unit(E + W @ Z), atol=3e-3)


@pytest.mark.parametrize("prior", [priors.Ngrams(), priors.Embeddings()], ids=str)
@pytest.mark.parametrize("most_weights", [0, 2**22])
def test_a_kernel_gives_fresh_rows_what_it_gave_the_pool(tickets, prior, most_weights, monkeypatch):
    monkeypatch.setattr("fewlabel._spectral.kernels._MOST_TERM_WEIGHTS", most_weights)
    pool, centres = pool_of(tickets(60)[0]), np.arange(10)
    kernel = prior._kernels(pool)[0]

    values = kernel.expand(centres, np.eye(10))(pool.rows.subset(np.arange(30)))

    np.testing.assert_allclose(values, kernel.gram(np.arange(30), centres), atol=1e-5)


@pytest.mark.parametrize("encoder", ["auto", "none"])
def test_text_is_learned_and_no_answer_depends_on_its_batch(tickets, encoder):
    (texts, topics), (new, truth) = tickets(), tickets(60, seed=1)
    model = SpectralClassifier(effort="fast", preprocess=ColumnRules(encoder=encoder))
    model.fit(pa.table({"text": texts}), first(topics, 24))
    new = pa.table({"text": [*new, None, " ", "nan"]})

    together = model.predict_proba(new)

    assert (model.classes_[together.argmax(axis=1)][:60] == truth).mean() > 0.9
    np.testing.assert_allclose(model.predict_proba(new[7:8]), together[7:8], atol=1e-5)
    # A copy has forgotten what the fit found for its own rows.
    mixed = pa.table({"text": [*texts[:20], *new["text"].to_pylist()[:20]][::-1]})
    np.testing.assert_allclose(model.predict_proba(mixed), deepcopy(model).predict_proba(mixed), atol=1e-5)
    np.testing.assert_allclose(together[-3:], together[[-1, -1, -1]])
    assert together[-1].max() < 0.7


@pytest.mark.filterwarnings("ignore:The model fits its labels almost exactly")
def test_a_text_and_a_number_add_their_effects_under_a_robust_risk(tickets):
    texts, topics = tickets()
    size, noise = np.random.default_rng(0).normal(size=(2, 150)) * [[1], [0.3]]
    X, truth = pa.table({"text": texts, "size": size}), size + 2 * (topics == "outage")

    model = SpectralRegressor(effort="fast", risk=risks.CVaR(0.5)).fit(X, first(truth + noise, 50))

    assert np.std(model.predict(X) - truth) < 0.5


def test_the_default_encoding_parts_the_topics(tickets):
    texts, _ = tickets()

    Z = KernelEncoder(n_components=2).fit_transform(pa.table({"text": texts})).reshape(50, 3, 2)

    assert Z.var(axis=0).mean() < 0.05


@pytest.mark.parametrize("prior", [priors.Ngrams(), priors.Embeddings()], ids=str)
def test_a_table_of_numbers_is_refused(prior):
    with pytest.raises(InputError, match="needs a column of text"):
        SpectralClassifier(prior).fit([[0.1], [0.2], [3.3], [4.4]], [0, 0, 1, 1])


def test_dask_gives_the_same_answers(tickets):
    dask, pandas = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    texts, topics = tickets(90)
    frame, model = pandas.DataFrame({"text": texts}), SpectralClassifier(priors.Embeddings())
    model.fit(frame, first(topics, 12))

    lazy = model.predict_proba(dask.from_pandas(frame, npartitions=3))

    np.testing.assert_allclose(lazy.compute(scheduler="sync"), model.predict_proba(frame), atol=1e-5)
