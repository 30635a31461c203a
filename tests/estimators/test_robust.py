import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewlabel
from fewlabel import InputError, LabeledKFold, SpectralClassifier, SpectralRegressor, augment, priors
from fewlabel.filters import Identity
from fewlabel.metrics import by_group
from fewlabel.risks import KL, ChiSquare, CVaR, GroupDRO, ImportanceWeighted, Mean, Trimmed

LINEAR = priors.Linear()


def shortcut(rows, seed, noise_columns=0):
    """A clear column agrees with the class in the large group, and contradicts it in the small one."""
    rng = np.random.default_rng(seed)
    y, small = rng.integers(2, size=rows), rng.random(rows) < 0.1
    X = rng.normal(size=(rows, 2 + noise_columns))
    X[:, 0] += 2 * y
    X[:, 1] += 5 * (y ^ small)
    return X, y, small


def worst(model, noise_columns=0):
    X, y, small = shortcut(4000, 1, noise_columns)
    return by_group(y, model.predict(X), small).worst.score


@pytest.mark.parametrize(
    ("prior", "risk", "loss"),
    [
        ("auto", GroupDRO(per_class=True), "squared"),
        (LINEAR, ImportanceWeighted(), "squared"),
        (LINEAR, GroupDRO(), "logistic"),
        (LINEAR, Trimmed(GroupDRO(), 0.05), "polynomial"),
    ],
    ids=str,
)
def test_group_risks_serve_the_small_group(prior, risk, loss, tmp_path):
    X, y, small = shortcut(400, 0)
    model = SpectralClassifier(prior, risk=risk, loss=loss).fit(X, y, sensitive_features=small)
    fewlabel.save(model, tmp_path / "model")
    assert worst(SpectralClassifier(prior, loss=loss).fit(X, y)) < 0.5
    assert worst(fewlabel.load(tmp_path / "model")) > 0.75


def test_the_assessment_scores_each_group_on_held_out_predictions():
    X, y, small = shortcut(200, 0)
    model = SpectralClassifier(LINEAR, risk=ImportanceWeighted(per_class=True))
    model.fit(X, y, sensitive_features=np.where(small, "few", "many"))
    cell = small & (y == 1)
    score = model.assessment_.by_group["few", 1]
    assert (score.size, score.score) == (cell.sum(), pytest.approx(np.mean(model.held_out_[cell] == 1)))


@pytest.mark.parametrize("risk", [GroupDRO(), CVaR(0.1), ChiSquare(2), KL(1)], ids=repr)
def test_robust_regression_meets_the_small_group_halfway_in_any_unit(risk):
    rng = np.random.default_rng(0)
    X, small = rng.normal(size=(300, 1)), np.arange(300) % 10 == 0
    y = X[:, 0] + 10 * small + 0.1 * rng.normal(size=300)
    plain, millions = (
        SpectralRegressor(LINEAR, risk=risk).fit(X, unit * y, sensitive_features=small).predict([[0]])[0]
        for unit in (1, 1e6)
    )
    assert 3.5 < plain < 5.5
    assert millions == pytest.approx(1e6 * plain)


def test_trimming_ignores_gross_errors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    truth = np.sin(X[:, 0]) + X[:, 1]
    y = np.where(np.arange(600) < 120, truth + 0.2 * rng.normal(size=600), np.nan)
    y[:12] += rng.normal(size=12) * 1000
    assert SpectralRegressor().fit(X, y).score(X, truth) < 0
    trimmed = SpectralRegressor(risk=Trimmed(CVaR(0.5), 0.15)).fit(X, y)
    assert trimmed.score(X, truth) > 0.95
    assert np.median(np.diff(trimmed.predict_interval(X))) < 2


def test_it_says_when_the_model_interpolates():
    X, y, small = shortcut(60, 0)
    X = np.c_[X, 1000.0 * y]
    model = SpectralClassifier(LINEAR, risk=GroupDRO())
    with pytest.warns(UserWarning, match="changed next to nothing.*polynomial"):
        model.fit(X, y, sensitive_features=small)
    assert not any(
        "next to nothing" in w for w in model.fit(X[:, :2], y, sensitive_features=small).assessment_.warnings
    )


@pytest.mark.parametrize(
    "remedy",
    [
        {"logit_adjustment": "additive"},
        {"logit_adjustment": "additive", "loss": "logistic"},
        {"oversample": augment.Noise(0.3)},
    ],
    ids=str,
)
def test_remedies_raise_a_rare_classs_recall(remedy):
    rng = np.random.default_rng(0)
    rare = np.arange(3000) % 10 == 0
    X = rng.normal(size=(3000, 2)) + rare[:, None]
    plain, remedied = (
        SpectralClassifier(LINEAR, **options).fit(X[:300], rare[:300]) for options in ({}, remedy)
    )
    assert remedied.predict(X[rare]).mean() > plain.predict(X[rare]).mean() + 0.1


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_wider_margins_help_a_rare_class_where_every_label_can_be_fitted(loss):
    rare = np.arange(2000) % 8 == 0
    X = np.random.default_rng(0).normal(size=(2000, 200)) + 0.3 * rare[:, None]
    plain, adjusted = (
        SpectralClassifier(LINEAR, loss=loss, logit_adjustment=adjustment).fit(X[:64], rare[:64])
        for adjustment in (None, "multiplicative")
    )
    assert adjusted.predict(X[rare]).mean() > plain.predict(X[rare]).mean() + 0.1


def test_synthetic_rows_are_held_out_with_their_source():
    rng = np.random.default_rng(0)
    rare = np.arange(200) % 5 == 0
    model = SpectralClassifier(priors.Matern(0.5), oversample=augment.Noise(1e-3))
    assert model.fit(rng.normal(size=(200, 5)), rare).assessment_.recall[True] < 0.5


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_fit_through_a_pipeline_in_a_grid_search(routing):
    X, y, small = shortcut(300, 0)
    with sklearn.config_context(enable_metadata_routing=routing):
        model = SpectralClassifier(LINEAR)
        model = model.set_fit_request(sensitive_features=True) if routing else model
        grid = {"spectralclassifier__risk": [GroupDRO()]}
        search = GridSearchCV(
            make_pipeline(StandardScaler(), model), grid, cv=LabeledKFold(2), error_score="raise"
        )
        search.fit(X, y, **{("" if routing else "spectralclassifier__") + "sensitive_features": small})
    assert worst(search) > 0.75


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("cv", [2, LabeledKFold(2)], ids=str)
def test_groups_that_went_to_the_splitter_are_missed_loudly(cv):
    X, y, small = shortcut(60, 0)
    with pytest.raises(ValueError, match="sensitive_features="):
        GridSearchCV(SpectralClassifier(risk=GroupDRO(per_class=True)), {}, cv=cv).fit(X, y, groups=small)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SpectralClassifier(risk="cvar"), "risk must be one of"),
        (SpectralClassifier(loss="hinge"), "loss must be"),
        (SpectralClassifier(logit_adjustment=True), "logit_adjustment must be"),
        (SpectralRegressor(risk=GroupDRO(per_class=True)), "per_class=True needs classes"),
    ],
)
def test_mistakes_are_named(model, message):
    X, y, small = shortcut(30, 0)
    with pytest.raises(InputError, match=message):
        model.fit(X, y, sensitive_features=small)


@pytest.mark.parametrize("risk", [Trimmed(Mean(), 0.2), CVaR(0.5)], ids=repr)
def test_reweighting_rows_does_not_bias_the_estimate(risk):
    def estimate(seed):
        X = np.random.default_rng(seed).normal(size=(100, 4))
        return (
            SpectralClassifier(priors.Matern(), Identity(), risk=risk)
            .fit(X, np.arange(100) % 2)
            .assessment_.error
        )

    assert np.mean([estimate(seed) for seed in range(8)]) == pytest.approx(0.52, abs=0.06)


def test_a_teacher_without_sample_weight_still_serves_the_small_group():
    X, y, small = shortcut(400, 0)
    teacher = priors.Teacher(make_pipeline(StandardScaler(), LogisticRegression()))
    assert (
        worst(SpectralClassifier(teacher, risk=ImportanceWeighted()).fit(X, y, sensitive_features=small))
        > 0.7
    )


def test_the_additive_adjustment_does_not_hand_every_row_to_a_tiny_class(blobs):
    X, _, truth = blobs(900, spread=0.5)
    y = np.where((np.arange(900) < 300) & ((truth < 2) | (np.arange(900) < 6)), truth, np.nan)
    assert SpectralClassifier(priors.Matern(), logit_adjustment="additive").fit(X, y).score(X, truth) > 0.95


def test_it_says_when_trimming_sets_a_class_aside():
    rare = np.arange(200) < 12
    X = np.random.default_rng(0).normal(size=(200, 2)) + rare[:, None]
    model = SpectralClassifier(LINEAR, risk=Trimmed(CVaR(0.5), 0.1)).fit(X, rare)
    assert any("most labels of True" in warning for warning in model.assessment_.warnings)
