import pickle

import numpy as np
import pytest
from scipy.sparse import block_diag, csr_array, triu
from sklearn import config_context
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

import fewlabel
from fewlabel import InputError, KernelEncoder, LabeledKFold, SpectralClassifier, SpectralRegressor, priors


def communities(nodes=300, labels=20):
    truth, rng = np.arange(nodes) % 2, np.random.default_rng(0)
    chances = np.where(truth[:, None] == truth, 20, 1) / nodes
    links = csr_array(np.triu(rng.random((nodes, nodes)) < chances, 1).astype(float))
    return links + links.T, np.where(np.arange(nodes) < labels, truth, np.nan), truth


@pytest.mark.parametrize(("nodes", "labels"), [(300, 20), (1600, 1200)])
def test_links_alone_label_old_and_new_nodes(nodes, labels, tmp_path):
    links, y, truth = communities(nodes, labels)
    model = SpectralClassifier("precomputed").fit(links[:-50, :-50], y[:-50])
    fewlabel.save(model, tmp_path / "model")
    assert np.mean(model.transduction_ == truth[:-50]) > 0.97
    assert fewlabel.load(tmp_path / "model").score(links[-50:, :-50], truth[-50:]) > 0.95


def planted(nodes, classes):
    """Ten links a node, of which nine stay within its class."""
    truth, rng = np.arange(nodes) % classes, np.random.default_rng(0)
    source, anywhere = rng.integers(nodes, size=(2, 5 * nodes))
    alike = truth[source] + classes * rng.integers(nodes // classes, size=len(source))
    ends = source, np.where(rng.random(len(source)) < 0.9, alike, anywhere)
    links = csr_array((np.ones(len(source)), ends), shape=(nodes, nodes))
    return links + links.T, truth


@pytest.fixture
def as_if_large(monkeypatch):
    """Leaves spreading as the only head."""
    monkeypatch.setattr("fewlabel._learn.select.candidates._MOST_LABELS_TIMES_LINKS", 0)


@pytest.mark.usefixtures("as_if_large")
def test_a_slight_lean_outvotes_the_commonest_label(tmp_path):
    links, truth = planted(4000, 2)
    y = np.where(np.arange(4000) < np.where(truth, 80, 130), truth, np.nan)
    fewlabel.save(SpectralClassifier("precomputed").fit(links, y), tmp_path / "model")
    assert fewlabel.load(tmp_path / "model").score(links, truth) > 0.97


@pytest.mark.usefixtures("as_if_large")
def test_many_classes_share_a_few_values_per_node(monkeypatch, tmp_path):
    links, truth = planted(2000, 100)
    y = np.where(np.arange(2000) < 500, truth, np.nan)
    exact = SpectralClassifier("precomputed").fit(links, y)
    monkeypatch.setattr("fewlabel.priors._links._MOST_VALUES", 0)
    coded = SpectralClassifier("precomputed").fit(links, y)
    fewlabel.save(coded, tmp_path / "model")

    assert len(pickle.dumps(coded._model.predictor)) < 0.4 * len(pickle.dumps(exact._model.predictor))
    assert np.mean(fewlabel.load(tmp_path / "model").predict(links) == exact.predict(links)) > 0.98


def test_one_column_at_a_time_gives_what_blocks_give(monkeypatch):
    links, y, _ = communities()
    expected = SpectralClassifier("precomputed").fit(links, y).predict_proba(links)
    monkeypatch.setattr("fewlabel._spectral.graph._MOST_BLOCK_NODES", 0)
    found = SpectralClassifier("precomputed", n_jobs=2).fit(links, y).predict_proba(links)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_links_that_run_one_way_are_refused_but_rounding_is_not():
    links, y, truth = communities()
    with pytest.raises(ValueError, match=r"run one way.*links\.maximum\(links\.T\)"):
        SpectralRegressor("precomputed").fit(triu(links), y)
    with pytest.raises(ValueError, match="run one way"):
        SpectralRegressor().fit(truth[:, None], y, links=triu(links))

    rounded, exact = (
        SpectralRegressor("precomputed").fit(W, y).transduction_ for W in (links - 1e-7 * triu(links), links)
    )
    np.testing.assert_allclose(rounded, exact, atol=1e-5)


def test_nodes_that_no_label_reaches_get_the_class_shares_and_are_counted():
    links, y, _ = communities(labels=25)
    links = block_diag([links, 1 - np.eye(3), np.zeros((2, 2))], format="csr")
    model = SpectralClassifier("precomputed").fit(links, np.r_[y, [np.nan] * 5])
    np.testing.assert_allclose(model.predict_proba(links)[300:], [[13 / 25, 12 / 25]] * 5)
    assert any("to 5 of the nodes (2 have no link" in warning for warning in model.assessment_.warnings)


def test_columns_decide_for_nodes_that_no_label_reaches():
    links, y, truth = communities(labels=60)
    X = np.r_[truth + np.random.default_rng(1).normal(size=300), -2, 3][:, None]
    links = block_diag([links, np.zeros((2, 2))], format="csr")
    model = SpectralClassifier(priors.Linear()).fit(X, np.r_[y, np.nan, np.nan], links=links)
    assert model.assessment_.weights["linear"] < 0.1
    assert (model.predict_proba(X[300:], links=links[300:]).diagonal() > 0.75).all()


def test_links_and_columns_each_give_half_of_the_answer():
    links, _, community = communities()
    X = np.random.default_rng(1).normal(size=(300, 1))
    truth = X[:, 0] + 2 * community
    y = np.where(np.arange(300) < 80, truth, np.nan)
    both = SpectralRegressor(priors.Linear()).fit(X, y, links=links)
    columns_only = SpectralRegressor(priors.Linear()).fit(X, y)
    links_only = SpectralRegressor("precomputed").fit(links, y)
    alone = max(columns_only.score(X[80:], truth[80:]), links_only.score(links[80:], truth[80:]))
    assert both.score(X[80:], truth[80:], links=links[80:]) > alone + 0.15
    with pytest.raises(InputError, match="needs the rows' links= too"):
        both.predict(X)


def test_a_dense_kernel_gives_what_its_prior_gives(blobs):
    X, y, _ = blobs(90)
    K = rbf_kernel(X, gamma=0.5 / 3**2)
    expected = SpectralClassifier(priors.Gaussian(3.0), preprocess=None).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        SpectralClassifier("precomputed").fit(K, y).predict_proba(K), expected, atol=1e-5
    )


def test_a_row_that_a_dense_kernel_likens_to_nothing_gets_the_class_shares(blobs):
    X, y, _ = blobs(90, labels=20)
    model = SpectralClassifier("precomputed").fit(rbf_kernel(X), y)
    np.testing.assert_allclose(model.predict_proba(rbf_kernel(X[:1] + 9, X)), [[0.35, 0.35, 0.3]])


def test_cross_validation_cuts_both_sides_of_the_links():
    links, y, _ = communities(labels=40)
    assert cross_val_score(SpectralClassifier("precomputed"), links, y, cv=LabeledKFold(2)).mean() > 0.9


def test_links_beside_columns_are_cross_validated_as_if_cut_by_hand():
    links, y, truth = communities(labels=40)
    X = truth[:, None] + 2 * np.random.default_rng(1).normal(size=(300, 1))
    model, folds = SpectralClassifier(priors.Linear()), LabeledKFold(2)
    with config_context(enable_metadata_routing=True):
        found = cross_val_score(model, X, y, cv=folds, params={"links": links, "nodes": np.arange(300)})
    by_hand = [
        model.fit(X[train], y[train], links=links[train][:, train]).score(
            X[test], y[test], links=links[test][:, train]
        )
        for train, test in folds.split(X, y)
    ]
    assert found.tolist() == by_hand
    assert found.mean() > 0.9
    with pytest.raises(InputError, match="also pass it nodes="):
        cross_val_score(model, X, y, cv=folds, params={"links": links}, error_score="raise")
    with pytest.raises(InputError, match="enable_metadata_routing"):
        model.fit(X, y, links=links, nodes=np.arange(300)).score(X, y)
    with pytest.raises(InputError, match="a column of its own"):
        model.fit(X, y, links=links, nodes=np.arange(300) // 2)


def test_the_encoder_finds_the_communities():
    links, _, truth = communities(600)
    assert abs(np.corrcoef(KernelEncoder("precomputed", 2).fit_transform(links)[:, 0], truth)[0, 1]) > 0.95


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((3, 2)), r"shape \(3, 2\), but need \(3, 3\)"),
        (np.triu(np.ones((3, 3))), "not symmetric"),
        (csr_array(-np.ones((3, 3))), "negative weight"),
        (np.full((3, 3), np.nan), "NaN"),
    ],
)
def test_bad_links_are_named(X, message):
    with pytest.raises(InputError, match=message):
        SpectralClassifier("precomputed").fit(X, [0, 1, None])


def test_text_is_no_links_and_no_kernel():
    links, y, truth = communities(40)
    X, words = np.c_[truth, np.arange(40) % 7], np.full((40, 40), "yes")
    linked = SpectralClassifier().fit(X, y, links=links)
    for slip in (
        lambda: SpectralClassifier().fit(X, y, links="edges.csv"),
        lambda: SpectralClassifier().fit(X, y, links=words, nodes=np.arange(40)),
        lambda: SpectralClassifier("precomputed").fit(words, y),
        lambda: KernelEncoder("precomputed").fit("kernel.npy"),
        lambda: linked.predict(X, links="edges.csv"),
    ):
        with pytest.raises(InputError, match="must be a matrix of numbers"):
            slip()
