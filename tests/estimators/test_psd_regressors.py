import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import xlogy
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.preprocessing import FunctionTransformer

import fewlabel
from fewlabel import InputError, PSDMeanVariance, PSDQuantileRegressor, PSDRegressor
from fewlabel.risks import Custom, CVaR, GroupDRO, Trimmed

QUICK = {"width": 0.6, "trace_penalty": 1e-4, "n_centres": 12, "n_jobs": 1}
GRID = np.linspace(-1.9, 1.9, 200)[:, None]
FAR = np.concatenate([np.linspace(-20, 20, 800), [-1e30, 1e9, np.nan]])[:, None]


def bump(X):
    return 8 * np.maximum(np.sin(1.5 * X[:, 0]), 0)


def counts(n_rows=150):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n_rows, 1))
    return X, rng.poisson(bump(X)).astype(float)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_defaults_follow_a_curve_and_never_go_below_zero(loss):
    model = PSDRegressor(loss, n_centres=12, n_jobs=1).fit(*counts(200))

    assert model.converged_
    assert model.score(GRID, bump(GRID)) > 0.97
    assert (model.predict(FAR) >= 0).all()
    assert np.isfinite(model.predict(FAR)).all()


def test_beyond_the_training_range_a_wide_kernel_does_not_swing():
    model = PSDRegressor(width=4, trace_penalty=1e-6, n_centres=12).fit(GRID, np.exp(GRID[:, 0]))

    assert model.predict([[3], [10], [1e9]]) == pytest.approx(np.exp(1.9), rel=0.05)


def test_negative_targets_give_zero_not_less():
    X, y = counts()

    assert PSDRegressor(**QUICK).fit(X, -1 - y).predict(FAR) == pytest.approx(0, abs=1e-3)


def test_a_level_far_above_zero_keeps_its_variation():
    X, y = counts()

    assert PSDRegressor(**QUICK).fit(X, y + 1e7).score(GRID, bump(GRID) + 1e7) > 0.95


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_the_two_solvers_agree(loss):
    X, y = counts(25)
    fixed = {**QUICK, "n_centres": 25, "tol": 1e-6, "trace_penalty": 1e-3}

    dual, low_rank = (PSDRegressor(loss, solver=name, **fixed).fit(X, y) for name in ("dual", "low_rank"))

    np.testing.assert_allclose(dual.predict(GRID), low_rank.predict(GRID), atol=0.01)


@pytest.mark.parametrize(
    "model",
    [
        PSDRegressor("poisson", **QUICK),
        PSDRegressor(risk=CVaR(0.3), **QUICK),
        PSDQuantileRegressor(ridge=1e-3, **QUICK),
        PSDMeanVariance(ridge=1e-3, **QUICK),
    ],
    ids=["poisson", "cvar", "quantiles", "mean-variance"],
)
def test_units_only_rescale_the_predictions(model):
    X, y = counts(60)
    plain = model.fit(X, y).predict(GRID)

    np.testing.assert_allclose(model.fit(X * 1000, y * 1e7).predict(GRID * 1000) / 1e7, plain, atol=0.05)


def test_rows_without_y_or_weight_are_ignored():
    X, y = counts(90)
    model, kept = PSDRegressor(preprocess=None, **QUICK), np.arange(90) % 3 > 0
    alone = model.fit(X[kept], y[kept]).predict(GRID)

    np.testing.assert_allclose(model.fit(X, np.where(kept, y, np.nan)).predict(GRID), alone)
    np.testing.assert_allclose(model.fit(X, y, sample_weight=kept).predict(GRID), alone)
    assert model.score(X, np.where(kept, y, None)) == pytest.approx(model.score(X[kept], y[kept]))


def test_a_weight_of_two_is_a_repeated_row():
    (X, y), repeats = counts(12), np.arange(12) % 2 + 1
    model = PSDRegressor(preprocess=None, tol=1e-7, **QUICK)

    repeated = model.fit(X.repeat(repeats, axis=0), y.repeat(repeats)).predict(GRID)

    np.testing.assert_allclose(model.fit(X, y, repeats).predict(GRID), repeated, atol=0.01)


def test_group_dro_sits_midway_between_a_large_and_a_small_group():
    X, small = counts(100)[0], np.arange(100) < 10
    y = np.where(small, 5.0, 1.0)
    model = PSDRegressor(risk=GroupDRO(), width=50, n_centres=3)

    assert model.fit(X, y, sensitive_features=small).predict(GRID).mean() == pytest.approx(3, abs=0.2)
    with pytest.raises(InputError, match="sensitive_features"):
        model.fit(X, y)


def test_trimming_ignores_wrong_labels():
    X = counts(100)[0]
    y = np.where(np.arange(100) < 5, 40, bump(X))

    trimmed, plain = (PSDRegressor(risk=risk, **QUICK).fit(X, y) for risk in (Trimmed(CVaR(0.5), 0.06), None))

    assert trimmed.score(GRID, bump(GRID)) > 0.95 > plain.score(GRID, bump(GRID))


def test_any_transformer_gives_the_features():
    X = counts()[0]
    model = PSDRegressor(features=FunctionTransformer(np.sin), trace_penalty=1e-8)

    model.fit(X, (2 * np.sin(X[:, 0]) - 1) ** 2)

    np.testing.assert_allclose(model.predict(GRID), (2 * np.sin(GRID[:, 0]) - 1) ** 2, atol=0.01)


def test_an_encoder_reads_a_mixed_table_and_is_saved_with_the_model(tmp_path):
    X, y = counts()
    table = pd.DataFrame({"dose": X[:, 0], "site": np.resize(["a", "b", None], len(y))})
    model = PSDRegressor(features=fewlabel.KernelEncoder(), trace_penalty=1e-3).fit(table, y)

    fewlabel.save(model, tmp_path / "model.fewlabel")

    assert model.score(table, bump(X)) > 0.85
    np.testing.assert_array_equal(
        fewlabel.load(tmp_path / "model.fewlabel").predict(table), model.predict(table)
    )


def test_it_warns_when_it_stops_early():
    with pytest.warns(ConvergenceWarning, match="above the optimum"):
        assert not PSDRegressor(max_iter=2, **QUICK).fit(*counts()).converged_


def test_default_quantiles_follow_a_growing_spread():
    rng, levels = np.random.default_rng(0), [0.9, 0.1]
    X = rng.uniform(-2, 2, (600, 1))

    def quantiles(X, normal):
        return np.sin(2 * X) + (0.6 + 0.25 * X) * normal

    model = PSDQuantileRegressor(levels, n_centres=10).fit(X, quantiles(X, rng.normal(size=X.shape))[:, 0])

    assert model.converged_
    assert np.abs(model.predict(GRID) - quantiles(GRID, norm.ppf(levels))).mean() < 0.13


def test_quantiles_do_not_care_how_far_out_a_row_lies():
    (X, y), model = counts(), PSDQuantileRegressor(ridge=1e-3, **QUICK)

    near, far = (model.fit(X, np.append(size, y[1:])).predict(GRID) for size in (100, 1e10))

    np.testing.assert_allclose(far, near, atol=0.2)


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([0.01, 0.3, 0.5, 0.5 + 1e-9, 0.9, 0.901]), min_size=1, max_size=5))
def test_quantiles_never_cross_and_keep_the_order_asked_for(levels):
    predicted = PSDQuantileRegressor(levels, ridge=1e-3, tol=0.01, **QUICK).fit(*counts(40)).predict(FAR)

    assert predicted.shape == (len(FAR), len(levels))
    assert (np.diff(predicted[:, np.argsort(levels)], axis=1) >= 0).all()


@pytest.mark.parametrize("model", [PSDRegressor(), PSDRegressor("poisson"), PSDQuantileRegressor()], ids=repr)
@pytest.mark.parametrize("level", [0, 3])
def test_a_constant_target_from_two_rows(model, level):
    assert model.fit([[0.5], [1.7]], [level, level]).predict(GRID) == pytest.approx(level, abs=0.07)


@pytest.mark.parametrize("kind", [PSDRegressor, PSDQuantileRegressor])
def test_a_failed_fit_leaves_no_model_behind(kind):
    X, y = counts(20)
    model = kind(**QUICK, tol=0.1).fit(X, y)
    with pytest.raises(InputError, match="10 rows"):
        model.fit(X[:10], 1000 * y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PSDRegressor("gamma"), "loss must"),
        (PSDRegressor("poisson"), r"row 0 .* is -1"),
        (PSDRegressor(risk="cvar"), "risk must"),
        (PSDRegressor(solver="dual", risk=CVaR(0.5)), "solver='low_rank'"),
        (PSDRegressor(trace_penalty=0), "frobenius_penalty must"),
        (PSDRegressor(features="rbf"), "transformer"),
        (PSDRegressor(features=FunctionTransformer(lambda X: X * np.nan)), "row 0"),
        (PSDRegressor(memory=2000), "memory"),
        (PSDQuantileRegressor([0.5, 1]), "quantiles must"),
        (PSDQuantileRegressor([]), "quantiles must"),
    ],
)
def test_refusals(model, message):
    X, y = counts(20)

    with pytest.raises(InputError, match=message):
        model.fit(X, np.append(-1, y[1:]))


def test_mean_and_variance_come_close_to_the_truth():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2400, 1))
    mean, deviation = 50 + np.sin(2 * X[:, 0]), 0.1 * np.exp(0.7 * X[:, 0])
    y = rng.normal(mean, deviation)

    model = PSDMeanVariance(width=0.8, n_centres=10, n_jobs=1).fit(X[:400], y[:400])

    found = norm.logpdf(y, *model.predict(X, return_std=True))[400:].mean()
    assert model.converged_
    assert found > norm.logpdf(y, mean, deviation)[400:].mean() - 0.12
    assert np.isfinite(model.predict(FAR, return_std=True)).all()


def test_quantiles_of_few_labels_cover_what_they_claim():
    model, shares = PSDQuantileRegressor([0.1, 0.9], ridge=1e-3, tol=0.02, **QUICK), []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (30, 1))
        low, high = model.fit(X, rng.normal(X[:, 0])).predict(GRID).T
        shares.append(np.mean(norm.cdf(high, GRID[:, 0]) - norm.cdf(low, GRID[:, 0])))

    assert np.mean(shares) == pytest.approx(0.8, abs=0.08)


def squared(y, predicted):
    return (predicted - y) ** 2 / 2, predicted - y


@pytest.mark.parametrize("risk", [None, CVaR(0.3)], ids=repr)
def test_a_loss_that_restates_the_squared_one_gives_its_result(risk):
    (X, y), fixed = counts(60), {**QUICK, "trace_penalty": 0.01, "tol": 1e-4}

    own, built_in = (PSDRegressor(loss, risk=risk, **fixed).fit(X, 1000 * y) for loss in (squared, "squared"))

    assert own.objective_ == pytest.approx(built_in.objective_, rel=2e-3)
    np.testing.assert_allclose(own.predict(GRID), built_in.predict(GRID), atol=100)


def test_a_loss_that_is_infinite_at_zero():
    def poisson(y, predicted):
        return predicted - xlogy(y, predicted), 1 - y / predicted

    assert PSDRegressor(poisson, **QUICK).fit(*counts(200)).score(GRID, bump(GRID)) > 0.95


def test_a_robust_loss_speaks_in_the_labels_units():
    def soft_absolute(y, predicted):
        lengths = np.hypot(predicted - y, 1.0)
        return lengths, (predicted - y) / lengths

    X, y = counts(200)
    y[::20] += 60

    assert PSDRegressor(soft_absolute, **QUICK).fit(X, y).score(GRID, bump(GRID)) > 0.9
    assert PSDRegressor(**QUICK).fit(X, y).score(GRID, bump(GRID)) < 0.5


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, f: (f - y) ** 2, "two arrays"),
        (lambda y, f: ((f - y) ** 2, f - y), "convex"),
        (lambda y, f: (-((f - y) ** 2), 2 * (y - f)), "convex"),
        (lambda y, f: (np.where(y > 0, f, np.inf), 1 + 0 * f), "not finite for y=0"),
    ],
)
def test_a_wrong_loss_is_named(loss, message):
    with pytest.raises(InputError, match=message):
        PSDRegressor(loss, **QUICK).fit(*counts(30))


def test_a_users_own_loss_and_risk_compose_and_the_model_is_saved_without_them(tmp_path):
    (X, y), groups = counts(60), np.arange(60) < 10
    balanced = Custom(lambda losses, groups: 1 / np.bincount(groups)[groups])

    own = PSDRegressor(squared, risk=balanced, tol=1e-4, **QUICK).fit(X, y, sensitive_features=groups)
    fewlabel.save(own, tmp_path / "own.fewlabel")

    weighted = PSDRegressor(tol=1e-4, **QUICK).fit(X, y, np.where(groups, 5, 1)).predict(GRID)
    np.testing.assert_allclose(fewlabel.load(tmp_path / "own.fewlabel").predict(GRID), weighted, atol=0.2)


@pytest.mark.parametrize(("level", "margin"), [(0.5, 0), (0.9, 0), (0.5, 0.2)])
def test_a_loss_with_corners_reaches_its_certificate(level, margin):
    def pinball(y, predicted):
        lengths, slopes = np.abs(predicted - y), np.where(predicted > y, 1 - level, -level)
        return np.abs(slopes) * np.maximum(lengths - margin, 0), slopes * (lengths > margin)

    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (200, 1))
    y = rng.normal(2 + np.sin(2 * X[:, 0]), 0.3)

    model = PSDRegressor(pinball, width=1.0, trace_penalty=1e-3).fit(X, y)

    assert model.converged_
    assert np.mean(y < model.predict(X)) == pytest.approx(level, abs=0.04)
