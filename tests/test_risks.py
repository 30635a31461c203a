"""Each risk against a direct solution of its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize_scalar
from scipy.special import logsumexp, rel_entr

from fewlabel import InputError
from fewlabel.risks import KL, ChiSquare, Custom, CVaR, GroupDRO, ImportanceWeighted, Mean, Trimmed

RISKS = [Mean(), ImportanceWeighted(), GroupDRO(), CVaR(0.3), ChiSquare(), KL(), Trimmed(ChiSquare(2), 0.2)]
seeds = st.integers(0, 999)


def draw(seed, n=9):
    rng = np.random.default_rng(seed)
    return rng.exponential(size=n), rng.dirichlet(np.full(n, 5))


@given(seeds, st.floats(0.02, 1))
def test_cvar_is_its_linear_programme(seed, tail):
    losses, shares = draw(seed)
    best = linprog(
        -losses, A_eq=np.ones((1, 9)), b_eq=[1], bounds=[(0, share / tail + 1e-12) for share in shares]
    )
    assert CVaR(tail)(losses, sample_weight=shares)[0] == pytest.approx(-best.fun)


@given(seeds, st.sampled_from([0.01, 0.3, 1.5]))
def test_chi_square_and_kl_are_the_worst_means_in_their_balls(seed, radius):
    losses, p = draw(seed)

    def chi_square_dual(eta):
        return eta + np.sqrt((1 + 2 * radius) * p @ np.maximum(losses - eta, 0) ** 2)

    def kl_dual(t):
        return t * (radius + logsumexp(losses / t, b=p))

    # A reweighting inside the ball whose mean reaches the dual's upper bound is the worst one.
    for risk, divergence, dual, bounds in [
        (ChiSquare(radius), lambda q: p @ (q / p - 1) ** 2 / 2, chi_square_dual, (-100, losses.max())),
        (KL(radius), lambda q: rel_entr(q, p).sum(), kl_dual, (1e-9, 100)),
    ]:
        value, weights = risk(losses, sample_weight=p)
        assert divergence(weights) <= radius + 1e-9
        assert value == pytest.approx(minimize_scalar(dual, bounds=bounds).fun, rel=1e-5)


def test_closed_forms():
    losses = np.arange(1.0, 11)
    assert ChiSquare(0.05)(losses)[0] == pytest.approx(losses.mean() + np.sqrt(0.1 * losses.var()))
    assert ChiSquare(5)(losses)[0] == KL(np.log(10) + 0.01)(losses)[0] == 10
    assert ChiSquare(0)(losses)[0] == Mean()(losses)[0] == pytest.approx(5.5)
    assert Trimmed(CVaR(0.25), 0.2)(losses)[0] == pytest.approx(7.5)
    assert Trimmed(KL(), 0)(losses)[0] == KL()(losses)[0]


def test_group_risks():
    losses, groups = [1, 2, 3, 4, 50, 6], ["a", "a", "a", "a", "b", "b"]
    assert ImportanceWeighted()(losses, groups)[0] == pytest.approx((2.5 + 28) / 2)
    assert GroupDRO()(losses, groups)[1].tolist() == [0, 0, 0, 0, 0.5, 0.5]
    assert Trimmed(GroupDRO(), 0.5)(losses, groups)[0] == 6
    with pytest.raises(InputError, match="needs a group for each loss"):
        GroupDRO()(losses)


@given(st.sampled_from(RISKS), seeds, st.sampled_from([1e-12, 1, 1e15]), st.integers(1, 30))
def test_weights_are_a_distribution_whatever_the_unit(risk, seed, unit, n):
    losses, groups = draw(seed, n)[0], np.arange(n) % 3
    value, weights = risk(unit * losses, groups)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert value == pytest.approx(unit * risk(losses, groups)[0], rel=1e-6, abs=0)


@pytest.mark.parametrize("risk", RISKS[:-1], ids=repr)
def test_equal_losses_get_equal_weights(risk):
    np.testing.assert_allclose(risk(np.zeros(4), [0, 0, 1, 1])[1], 0.25)


@pytest.mark.parametrize(
    "make",
    [
        lambda: CVaR(0),
        lambda: KL(-1),
        lambda: Trimmed(Mean(), 1),
        lambda: Trimmed(Mean, 0.1),
        lambda: KL()([np.nan]),
    ],
)
def test_bad_values_are_refused(make):
    with pytest.raises(InputError, match="must be"):
        make()


def test_a_gap_is_a_group():
    assert GroupDRO()([1, 2, 4], ["a", None, None])[0] == 3


@given(seeds, st.floats(0, 0.9))
def test_trimming_drops_a_share_of_the_weight(seed, drop):
    losses, shares = draw(seed)
    worst = CVaR(drop)(losses, sample_weight=shares)[0] if drop > 1e-9 else 0
    found = Trimmed(Mean(), drop)(losses, sample_weight=shares)[0]
    assert (1 - drop) * found + drop * worst == pytest.approx(shares @ losses)


def test_trimming_takes_a_weight_for_repeats_and_equal_weights_for_none():
    losses, repeats, risk = np.array([1.0, 2, 5, 9]), [3, 1, 5, 1], Trimmed(CVaR(0.7), 0.3)
    assert risk(losses, sample_weight=repeats)[0] == pytest.approx(risk(losses.repeat(repeats))[0])
    assert Trimmed(Mean(), 0.3)(losses, sample_weight=[7] * 4)[0] == pytest.approx(8 / 3)


@pytest.mark.parametrize("risk", [*RISKS, Trimmed(GroupDRO(), 0.2)], ids=repr)
def test_a_restated_risk_has_the_same_weights_and_traits(risk):
    (losses, shares), groups = draw(0, 30), np.arange(30) % 4 % 3
    own = Custom(lambda losses, groups, sample_weight: risk(losses, groups, sample_weight)[1])
    np.testing.assert_allclose(own(losses, groups, shares)[1], risk(losses, groups, shares)[1])
    np.testing.assert_allclose(Trimmed(own, 0.2)(losses, groups)[1], Trimmed(risk, 0.2)(losses, groups)[1])
    assert own._examined(groups)._traits() == risk._traits()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda losses, groups: losses[1:], "returned shape"),
        (lambda losses, groups: CVaR(0.5)(losses), "returned a tuple"),
        (lambda losses, groups: -losses, "weights ≥ 0"),
        ("mean", "takes a function"),
    ],
)
def test_a_bad_function_is_named(function, message):
    with pytest.raises(InputError, match=message):
        Custom(function)([1, 2])
