import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from fewlabel import InputError, augment, theory

EIGENVALUES = [1, 0.5, 0.25, 0.25, 0.1]


@pytest.mark.parametrize("norm", [0.05, 0.5, 100])
def test_probe_matches_a_general_solver(norm):
    rng = np.random.default_rng(0)
    features, y, root = rng.normal(size=(12, 4)), 3 * rng.normal(size=12), rng.normal(size=(9, 4))
    G = root.T @ root / 9
    within = {"type": "ineq", "fun": lambda w: norm**2 / 0.8 - w @ G @ w}
    oracle = minimize(lambda w: np.mean((features @ w - y) ** 2), np.zeros(4), constraints=within, tol=1e-12)

    assert_allclose(theory.constrained_probe(features, y, G, norm=norm, epsilon=0.2), oracle.x, atol=1e-5)


def test_probe_with_fewer_labels_than_dimensions_takes_the_least_norm():
    features, y = np.random.default_rng(0).normal(size=(2, 5)), np.array([1.0, 2.0])

    weights = theory.constrained_probe(features, y, np.eye(5), norm=100, epsilon=0)

    assert_allclose(weights, np.linalg.pinv(features) @ y)


def test_each_part_of_the_error_is_the_parity_that_causes_it(cube):
    spectrum = theory.augmentation_spectrum(theory.joint_table(cube, augment.BlockMask(0.4))[0])
    target = 3 * cube.prod(axis=1) + 2 * cube[:, 0] * cube[:, 1] + cube[:, 0]

    parts = theory.error_decomposition(target, 0.5 * cube[:, 0], cube, spectrum)

    assert (parts.prior, parts.approximation, parts.estimation) == pytest.approx((9, 4, 0.25))
    assert parts.total == pytest.approx(13.25)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 4), st.integers(0, 999))
def test_any_encoder_has_parts_that_add_up_and_a_gap_above_the_best(dims, seed):
    rng = np.random.default_rng(seed)
    joint = rng.random((10, 6)) ** 4
    spectrum, encoder = (
        theory.augmentation_spectrum(joint),
        theory.encoder_moments(rng.random((6, dims)), joint),
    )
    features = encoder.row_features

    parts = theory.error_decomposition(
        rng.normal(size=10), features @ rng.normal(size=dims), features, spectrum
    )

    assert parts.prior + parts.approximation + parts.estimation == pytest.approx(parts.total)
    assert encoder.eigenvalues.sum() < spectrum.eigenvalues[:dims].sum()
    assert theory.trace_gap(encoder.eigenvalues, spectrum.eigenvalues) > spectrum.eigenvalues[dims]


def test_trace_gap_ignores_a_useless_last_dimension():
    assert theory.trace_gap([1, 0.4, 0.0], EIGENVALUES) == pytest.approx(1.75 - 1.4)


def test_error_bound_gives_both_terms_and_promises_nothing():
    given = {"kappa": 3, "labels": 28, "epsilon": 0.2, "norm": 2, "noise": 0.5}

    terms = theory.error_bound_terms(EIGENVALUES, 2, gap=0.25, **given)

    assert terms.approximation == pytest.approx(10.5)
    assert terms.estimation_without_constant == pytest.approx(3 * 5 * 0.25 / 0.8)
    assert terms.note.startswith("No guarantee")
    assert theory.error_bound_terms(EIGENVALUES, 2, gap=1, **given).approximation == np.inf


def test_floor_is_withheld_outside_its_condition():
    assert theory.approximation_floor(EIGENVALUES, 2, epsilon=0.5, norm=3).error == pytest.approx(3)
    assert theory.approximation_floor(EIGENVALUES, 1, epsilon=0.5, norm=3).error is None
    assert theory.approximation_floor([1, 1], 1, epsilon=0.1, norm=3).error is None


def test_trace_gap_bound_says_when_it_is_empty():
    given = {"kappa": 2, "condition": 4, "delta": 2 / np.e**2}

    bound = theory.trace_gap_bound(EIGENVALUES, [1, 0.4], rows=10**6, **given)

    assert (bound.best, bound.sampling) == pytest.approx((0.25, 4 * (2 + 5 + 2) * 8 / 1000))
    assert "says nothing" not in bound.note
    assert "says nothing" in theory.trace_gap_bound(EIGENVALUES, [1, 0.4], rows=100, **given).note


def test_refusals():
    with pytest.raises(InputError, match="needs 6 eigenvalues"):
        theory.trace_gap(EIGENVALUES, EIGENVALUES)
    with pytest.raises(InputError, match=r"entry 1 .* is 2\.0"):
        theory.trace_gap([1], [1, 2])
    with pytest.raises(InputError, match="symmetric and 2 × 2"):
        theory.constrained_probe(np.eye(2), [1, 2], np.eye(3), norm=1, epsilon=0)
