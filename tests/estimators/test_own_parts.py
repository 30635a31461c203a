"""A user's part that restates a built-in gives its result."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.metrics.pairwise import rbf_kernel

import fewlabel
from fewlabel import InputError, SpectralClassifier, SpectralRegressor, filters, losses, priors, risks

RNG = np.random.default_rng(0)
TRUTH, GROUPS = np.arange(120) % 2, RNG.random(120) < 0.3
X = RNG.normal(size=(120, 2)) + np.c_[TRUTH, 2 * (TRUTH ^ GROUPS)]
Y = np.where(np.arange(120) < 60, TRUTH, np.nan)
LINKS = np.triu(RNG.random((120, 120)) < np.where(TRUTH[:, None] == TRUTH, 0.08, 0.02), 1)
LINKS = csr_array(1.0 * (LINKS + LINKS.T))
GAUSSIAN = priors.Gaussian(2.0)


def fitted(prior=GAUSSIAN, **settings):
    return SpectralClassifier(prior, **settings).fit(X, Y, sensitive_features=GROUPS)


def assert_alike(first, second, atol=1e-6):
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=atol)
    np.testing.assert_allclose(first.held_out_proba_, second.held_out_proba_, atol=atol)


@pytest.mark.parametrize("prior", [GAUSSIAN, priors.Neighbors()], ids=repr)
@pytest.mark.parametrize("filter", [filters.InverseLaplacian(0.8), filters.TopD(5)], ids=repr)
def test_a_filter(prior, filter):
    assert_alike(fitted(prior, filter=filter), fitted(prior, filter=filters.Custom(filter.__call__)))


@pytest.mark.parametrize("at_zero", [0, 1])
def test_a_filter_on_links(at_zero):
    own, built_in = (
        SpectralClassifier("precomputed", filter).fit(LINKS, Y).predict_proba(LINKS)
        for filter in (filters.Custom(np.polynomial.Polynomial([at_zero, 1, 2])), filters.Polynomial([1, 2]))
    )
    np.testing.assert_allclose(own, built_in, atol=1e-5)


def test_on_links_a_filter_may_be_undefined_below_zero_but_may_not_go_by_rank():
    model = SpectralClassifier("precomputed", filters.Custom(lambda values: values**2.5)).fit(LINKS, Y)
    assert np.mean(model.transduction_[60:] == TRUTH[60:]) > 0.8
    with pytest.raises(InputError, match="not on its rank"):
        model.set_params(filter__function=filters.TopD(3).__call__).fit(LINKS, Y)


@pytest.mark.parametrize(
    "risk",
    [
        risks.Mean(),
        risks.ImportanceWeighted(),
        risks.GroupDRO(per_class=True),
        risks.CVaR(0.6),
        risks.Trimmed(risks.CVaR(0.8), 0.1),
        risks.Trimmed(risks.GroupDRO(), 0.1),
    ],
    ids=repr,
)
def test_a_risk(risk):
    own = risks.Custom(lambda losses, groups: risk(losses, groups)[1], getattr(risk, "per_class", False))
    both = [GAUSSIAN, priors.Linear()]
    assert_alike(*(fitted(both, filter=filters.Identity(), risk=each) for each in (risk, own)))


def test_a_risk_that_reads_groups_needs_them():
    with pytest.raises(InputError, match="needs the rows' groups"):
        SpectralClassifier(risk=risks.Custom(lambda losses, groups: 1 + groups)).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("logistic", lambda margins: (np.logaddexp(0, -margins), -expit(-margins))),
        ("logistic", lambda margins: [np.logaddexp(0, -margins), -expit(-margins)]),
        ("logistic", lambda margins: np.logaddexp(0, -margins)),
        ("polynomial", losses.PolynomialTail(alpha=1, beta=1)),
    ],
)
def test_a_loss(name, function):
    assert_alike(*(fitted(priors.Linear(), loss=loss, ridge=1) for loss in (name, function)), atol=1e-5)


@pytest.mark.parametrize("ridge", [0.003, 7])
def test_a_fixed_ridge_is_kernel_ridge_with_an_intercept(ridge):
    y, kernel = np.sin(X[:60, 0]) + 5, rbf_kernel(X, X[:60], gamma=1 / 8)
    variance = 1 - kernel[:60].mean()
    system = np.block([[kernel[:60] + ridge * variance * np.eye(60), np.ones((60, 1))], [np.ones(60), 0]])
    expected = np.c_[kernel, np.ones(120)] @ np.linalg.solve(system, np.r_[y, 0])

    model = SpectralRegressor(GAUSSIAN, filters.Identity(), ridge=ridge, preprocess=None).fit(X[:60], y)

    np.testing.assert_allclose(model.predict(X), expected, atol=1e-5)
    assert model.ridge_ == {"gaussian": ridge}


def test_the_chosen_ridge_follows_the_noise():
    model, grid = SpectralRegressor([GAUSSIAN, priors.Trees()], filters.Identity()), [1e-3, 10]
    clean, noisy = X[:, 0], X[:, 0] + 3 * np.random.default_rng(1).normal(size=120)
    assert model.fit(X, clean).ridge_["gaussian"] < model.fit(X, noisy).ridge_["gaussian"] / 100
    assert [model.set_params(ridge=grid).fit(X, y).ridge_ for y in (clean, noisy)] == [
        {"gaussian": ridge} for ridge in grid
    ]


def test_own_parts_compose_and_a_saved_model_predicts_without_them(tmp_path):
    model = fitted(
        filter=filters.Custom(np.sqrt),
        risk=risks.Trimmed(risks.Custom(lambda losses, groups: (1 + groups) * np.exp(losses)), 0.05),
        loss=lambda margins: np.maximum(1 - margins, 0) ** 2,
        ridge=0.5,
    )
    fewlabel.save(model, tmp_path / "model")
    loaded = fewlabel.load(tmp_path / "model")

    assert_alike(model, loaded, atol=0)
    assert model.score(X[60:], TRUTH[60:]) > 0.6
    assert loaded.ridge_ == {"gaussian": 0.5}
    assert model.filter.function is np.sqrt
    with pytest.raises(InputError, match="does not hold your function"):
        loaded.fit(X, Y, sensitive_features=GROUPS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ridge": 0}, "ridge must be"),
        ({"ridge": "small"}, "ridge must be"),
        ({"loss": "hinge"}, "loss must be 'squared', 'logistic'"),
        ({"loss": np.mean}, "a number for each of"),
        ({"loss": lambda margins: margins + np.inf}, "gives inf at the margin"),
        ({"filter": filters.Custom(np.negative)}, "gives -1 at the eigenvalue 1"),
        ({"filter": filters.Custom(np.zeros_like)}, "0 at every eigenvalue"),
        ({"risk": np.add}, "Wrap your own function in risks.Custom"),
        ({"filter": filters.Custom(np.sum)}, "a number for each of"),
    ],
)
def test_a_bad_part_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        fitted(**settings)


@pytest.mark.parametrize(
    "use",
    [
        filters.Custom,
        risks.Custom,
        lambda function: fitted(loss=function),
        lambda function: fewlabel.PSDRegressor(function).fit(X, Y),
        lambda function: fewlabel.NeuralEncoder(function).fit(X),
    ],
)
def test_a_function_of_other_arguments_is_named(use):
    with pytest.raises(InputError, match=r"got a function of \(x, y, z\)"):
        use(lambda x, y, z: x)
