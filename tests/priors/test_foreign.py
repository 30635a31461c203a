import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fewlabel
from fewlabel import InputError, KernelEncoder, SpectralClassifier, SpectralRegressor, priors


@pytest.mark.parametrize("teacher", [LogisticRegression(), SVC()], ids=["probabilities", "classes only"])
def test_a_teacher_copes_with_folds_that_lack_a_class(blobs, teacher):
    X, y, truth = blobs(labels=0, spread=0.3)
    y[[0, 3, 6, 1]] = truth[[0, 3, 6, 1]]
    model = SpectralClassifier(priors.Teacher(teacher)).fit(X, y)
    assert set(model.predict(X[truth == 0])) == {0}
    assert not hasattr(teacher, "classes_")


def test_a_teacher_that_memorises_is_judged_on_held_out_rows():
    rng = np.random.default_rng(0)
    model = SpectralClassifier(priors.Teacher(DecisionTreeClassifier(random_state=0)))
    assert model.fit(rng.normal(size=(200, 3)), rng.integers(2, size=200)).assessment_.error > 0.35


def test_a_good_teacher_wins_the_blend_beside_the_automatic_priors():
    X = np.random.default_rng(0).standard_t(3, size=(40, 3))
    model = SpectralRegressor(["auto", priors.Teacher(LinearRegression())]).fit(X, X @ [1, 2, 3])
    assert model.assessment_.weights["teacher"] > 0.95
    assert len(model.assessment_.weights) > 5


def test_a_teacher_of_the_wrong_kind_is_refused(blobs):
    with pytest.raises(InputError, match="must be a classifier"):
        SpectralClassifier(priors.Teacher(LinearRegression())).fit(*blobs()[:2])


def test_a_pretrained_encoder_sees_the_users_own_rows_and_is_not_refitted(blobs):
    X = 100 + blobs()[0]
    pretrained = PCA(1).fit(X[:20] * [1, 1, 1, 9])
    target = np.where(np.arange(300) < 30, pretrained.transform(X)[:, 0], np.nan)
    model = SpectralRegressor(priors.Encoded(pretrained)).fit(X, target)
    np.testing.assert_allclose(model.transduction_, pretrained.transform(X)[:, 0], atol=0.01)


def test_an_encoder_can_read_text():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 30, 200)
    table = pd.DataFrame({"word": ["a" * length for length in lengths], "noise": rng.normal(size=200)})
    measure = FunctionTransformer(lambda rows: rows["word"].str.len().to_frame())
    model = SpectralRegressor(priors.Encoded(measure)).fit(
        table, np.where(np.arange(200) < 20, lengths, np.nan)
    )
    np.testing.assert_allclose(model.transduction_, lengths, atol=0.1)


@pytest.mark.parametrize(
    "prior", [priors.Teacher(LogisticRegression()), priors.Encoded(PCA(2)), priors.Custom(np.inner)]
)
def test_save_says_that_it_cannot_store_foreign_code(blobs, tmp_path, prior):
    model = SpectralClassifier(prior).fit(*blobs(60)[:2])
    with pytest.raises(InputError, match=r"[Cc]annot"):
        fewlabel.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_prior_on_our_own_encoder_saves(blobs, tmp_path):
    X, y, _ = blobs(60)
    model = SpectralClassifier(priors.Encoded(KernelEncoder(n_components=3))).fit(X, y)
    fewlabel.save(model, tmp_path / "model")
    np.testing.assert_array_equal(fewlabel.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
