import numpy as np
import pytest
from numpy.testing import assert_allclose

from fewlabel import InputError, augment, theory


def test_best_encoder_under_any_invertible_map_has_the_top_eigenvalues(joint, spectrum):
    mixing = np.random.default_rng(0).normal(size=(4, 4)) * [1e-6, 1, 1, 1e6]
    moments = theory.encoder_moments(spectrum.view_functions[:, :4] @ mixing, joint)

    assert_allclose(moments.eigenvalues, spectrum.eigenvalues[:4])
    assert theory.trace_gap(moments.eigenvalues, spectrum.eigenvalues) == pytest.approx(
        spectrum.eigenvalues[4]
    )


def test_drawn_views_give_the_moments_of_gaussian_noise():
    rng = np.random.default_rng(0)
    views = rng.normal(size=(40_000, 1)) + rng.normal(size=(40_000, 2))

    moments = theory.encoder_moments(views[:, :, None] ** np.arange(3))

    assert_allclose(moments.eigenvalues, [1, 0.5, 0.25], atol=0.02)
    assert theory.soft_invariance(views) == pytest.approx(0.5, abs=0.02)


def test_soft_invariance_is_half_the_mean_squared_difference_between_views(joint):
    g = np.random.default_rng(0).normal(size=joint.shape[1])
    pairs = joint.T / joint.sum(axis=1) @ joint
    expected = 0.5 * np.sum(pairs * np.subtract.outer(g, g) ** 2) / (joint.sum(axis=0) @ g**2)

    assert theory.soft_invariance(g, joint) == pytest.approx(expected)


def test_hardest_target_meets_the_isometry_with_equality(joint, spectrum):
    epsilon, dims = 0.1, 4
    share = theory.approximation_floor(spectrum.eigenvalues, dims, epsilon=epsilon, norm=1).error
    coefficients = np.zeros(len(spectrum.eigenvalues))
    coefficients[[0, dims]] = np.sqrt([1 - share, share])
    f = spectrum.row_functions @ coefficients
    g = spectrum.view_functions @ (coefficients / np.sqrt(spectrum.eigenvalues))

    check = theory.isometry(f, spectrum, epsilon)

    assert check.holds
    assert not theory.isometry(f, spectrum, 0.099).holds
    assert (check.norm, check.kernel_norm, check.least_epsilon) == pytest.approx((1, 0.9**-0.5, epsilon))
    assert theory.soft_invariance(g, joint) == pytest.approx(epsilon)


def test_target_that_no_view_shows_fails_the_isometry(cube):
    spectrum = theory.augmentation_spectrum(theory.joint_table(cube, augment.BlockMask(0.4))[0])

    check = theory.isometry(cube.prod(axis=1), spectrum, 0.99)

    assert (check.holds, check.kernel_norm) == (False, np.inf)


def test_estimated_complexity_rises_to_the_exact_one_with_richer_features(cube):
    views = augment.Mask(0.3)(cube.repeat(1000, axis=0), 0).reshape(32, 1000, 5)
    monomials = np.stack([views[:, :, row > 0].prod(axis=2) for row in cube], axis=2)

    assert theory.estimate_complexity(views) ** 2 == pytest.approx(1 + 5 * 0.7, rel=0.04)
    assert theory.estimate_complexity(monomials) ** 2 == pytest.approx(1.7**5, rel=0.06)


def test_estimated_complexity_errs_on_either_side_with_few_rows():
    """Each view shows its row's kind. The kinds are equally likely, so κ² = 4."""
    kinds = np.random.default_rng(0).integers(4, size=40)
    views = np.eye(4)[kinds][:, None].repeat(4, axis=1)
    assert theory.estimate_complexity(views) ** 2 == pytest.approx(40 / np.bincount(kinds).min())
    assert theory.estimate_complexity(views @ [[1], [1], [0], [0]]) < 2 < theory.estimate_complexity(views)


def test_estimated_complexity_follows_the_rarest_rows_not_the_mean():
    kind = np.arange(1000) < 50
    views = np.tile(kind[:, None, None], (1, 4, 1))

    assert theory.estimate_complexity(views) == pytest.approx(20**0.5)


def test_refusals(joint, spectrum):
    with pytest.raises(InputError, match="14 views"):
        theory.soft_invariance(np.ones(9), joint)
    with pytest.raises(InputError, match="4 views of each"):
        theory.estimate_complexity(np.ones((9, 2, 3)))
    with pytest.raises(InputError, match="epsilon must"):
        theory.isometry(np.ones(9), spectrum, 1)
