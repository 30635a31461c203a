from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fewlabel import InputError, augment, theory

SUBSETS = [set(chosen) for size in range(6) for chosen in combinations(range(5), size)]


def block_misses(subset, length):
    return np.mean([subset.isdisjoint(range(start, start + length)) for start in range(6 - length)])


@pytest.mark.parametrize(
    ("augmentation", "squared_kappa", "eigenvalue"),
    [
        (augment.Mask(0.3), 1.7**5, lambda subset: 0.7 ** len(subset)),
        (augment.Mask(0.0), 2**5, lambda subset: 1),
        (augment.BlockMask(0.4), 2**3, lambda subset: block_misses(subset, 2)),
        (augment.BlockMask(0.4, True), 1.36**3, lambda subset: block_misses(subset, 2) * 0.36 ** len(subset)),
        (augment.Corrupt(0.4), 1.36**5, lambda subset: 0.36 ** len(subset)),
    ],
    ids=["mask", "nothing", "block", "flip", "corrupt"],
)
def test_hypercube_has_its_closed_form(cube, augmentation, squared_kappa, eigenvalue):
    joint, _ = theory.joint_table(cube, augmentation)
    expected = np.array([eigenvalue(subset) for subset in SUBSETS], float)
    parities = np.column_stack([cube[:, sorted(subset)].prod(axis=1) for subset in SUBSETS])

    assert theory.complexity(joint) ** 2 == pytest.approx(squared_kappa)
    assert_allclose(theory.augmentation_spectrum(joint).eigenvalues, np.sort(expected[expected > 0])[::-1])
    assert_allclose(theory.augmentation_kernel(joint), parities * expected @ parities.T, atol=1e-12)


@pytest.mark.parametrize(
    "augmentation", [augment.Mask(0.3), augment.BlockMask(0.3, flip=True), augment.Corrupt(0.5)], ids=repr
)
def test_listed_views_are_those_that_the_augmentation_draws(augmentation):
    X = np.array([[0, 1, 2], [0, -1, 2], [3, 1, 0.5]])
    joint, views = theory.joint_table(X, augmentation)
    drawn = augmentation(X.repeat(5000, axis=0), 0).reshape(3, 5000, 1, 3)

    assert_allclose(joint.toarray(), (drawn == views).all(axis=3).mean(axis=1) / 3, atol=0.008)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 8), st.integers(1, 8), st.integers(0, 999))
def test_any_table_has_orthonormal_eigenfunctions_that_rebuild_its_kernel(n_rows, n_views, seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(9, size=(n_rows, n_views)) * (rng.random((n_rows, n_views)) < 0.3)
    counts[np.arange(n_rows), rng.integers(n_views, size=n_rows)] += 1
    given_row, of_views = counts / counts.sum(axis=1, keepdims=True), counts.sum(axis=0) / counts.sum()
    kernel = given_row / np.where(of_views, of_views, 1) @ given_row.T

    spectrum = theory.augmentation_spectrum(counts)

    values, phi, psi = spectrum.eigenvalues, spectrum.row_functions, spectrum.view_functions
    assert_allclose(theory.augmentation_kernel(counts), kernel, atol=1e-9)
    assert_allclose(phi * values @ phi.T, kernel, atol=1e-7)
    assert_allclose(phi[:, 0], 1)
    assert_allclose(phi.T * spectrum.row_weights @ phi, np.eye(len(values)), atol=1e-7)
    assert_allclose(psi.T * of_views @ psi, np.eye(len(values)), atol=1e-7)
    assert_allclose(given_row @ psi, phi * np.sqrt(values), atol=1e-7)
    assert theory.complexity(counts) ** 2 == pytest.approx(kernel.diagonal().max())


def test_count_keeps_the_first_eigenpairs(joint, spectrum):
    assert_allclose(theory.augmentation_spectrum(joint, 2).eigenvalues, spectrum.eigenvalues[:2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.complexity([[1, 0], [2, -1]]), "row 1, column 1 .* is -1.0"),
        (lambda: theory.complexity([[1, 0], [0, 0]]), "row 1 .* has no view"),
        (lambda: theory.joint_table(np.eye(3), augment.Noise(1)), "finitely many views"),
        (lambda: theory.joint_table(np.eye(70), augment.Mask(0.5)), "too many views"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
