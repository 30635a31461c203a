import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from scipy.spatial.distance import pdist, squareform

from fewlabel import InputError, metrics


def pair(n_rows, dims=(4, 6), seed=0):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(n_rows, dims[0]))
    return A, np.tanh(A @ rng.normal(size=dims)) + 0.5 * rng.normal(size=(n_rows, dims[1]))


def dense_cka(A, B, kernel, debiased):
    def gram(Z):
        Z = Z.astype(float) - Z.mean(axis=0, dtype=float)
        return (
            Z @ Z.T if kernel == "linear" else np.exp(-(squareform(pdist(Z) / np.median(pdist(Z))) ** 2) / 2)
        )

    def hsic(K, L):
        n = len(K)
        if not debiased:
            return np.sum((K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()) * L)
        K, L = K - np.diag(K.diagonal()), L - np.diag(L.diagonal())
        return (
            np.sum(K * L)
            + K.sum() * L.sum() / (n - 1) / (n - 2)
            - 2 * K.sum(axis=0) @ L.sum(axis=0) / (n - 2)
        )

    K, L = gram(A), gram(B)
    return hsic(K, L) / np.sqrt(hsic(K, K) * hsic(L, L))


@pytest.mark.parametrize("debiased", [False, True])
@pytest.mark.parametrize(
    ("kernel", "n_rows", "dims"),
    [("linear", 2100, (3, 2)), ("linear", 20, (50, 3)), ("gaussian", 300, (4, 6)), ("rbf", 20, (50, 3))],
)
def test_cka_matches_dense(kernel, n_rows, dims, debiased):
    A, B = pair(n_rows, dims)
    A = (A + 1e4).astype(np.float32)

    assert metrics.cka(A, B, kernel, debiased, n_jobs=2) == pytest.approx(dense_cka(A, B, kernel, debiased))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(-200, 200), st.sampled_from(["linear", "gaussian"]), st.booleans())
def test_cka_is_symmetric_and_ignores_rotation_shift_and_scale(seed, exponent, kernel, debiased):
    A, B = pair(30, seed=seed)
    moved = (A @ np.linalg.qr(B[:4, :4])[0] + 7) * 10.0**exponent

    assert metrics.cka(B, moved, kernel, debiased) == pytest.approx(metrics.cka(A, B, kernel, debiased))


def test_only_debiased_cka_sees_that_wide_encodings_are_independent():
    A, B = np.random.default_rng(0).normal(size=(2, 100, 500))

    assert metrics.cka(A, B) > 0.8
    assert abs(metrics.cka(A, B, debiased=True)) < 0.05


def test_very_wide_gaussian_cka_is_linear_cka():
    A, B = pair(100)

    assert metrics.cka(A, B, "gaussian", bandwidth=1e7) == pytest.approx(metrics.cka(A, B))


def test_cca_is_the_mean_cosine_of_the_principal_angles():
    A, B = pair(2100)
    expected = np.cos(subspace_angles(A - A.mean(axis=0), B - B.mean(axis=0))).mean()
    redundant = np.column_stack([A * [1e-6, 1, 1, 1e6], A[:, 1] + A[:, 2], np.full(len(A), 0.1)])

    assert metrics.cca(A, B) == pytest.approx(expected)
    assert metrics.cca(redundant, B) == pytest.approx(expected)
    assert metrics.cca(A, A @ B[:4, :4]) == pytest.approx(1)


def test_cca_warns_where_it_must_be_one():
    with pytest.warns(UserWarning, match="whatever the encodings hold"):
        assert metrics.cca(*pair(10, (30, 2))) == pytest.approx(1)


def test_small_integers_lists_and_views_are_taken():
    A = np.random.default_rng(0).integers(-128, 128, size=(40, 3), dtype=np.int8)

    assert metrics.cka(A, A.tolist()) == pytest.approx(1)
    assert metrics.cka(A, np.stack([A + 0.5 * A[::-1], A - 0.5 * A[::-1]], axis=1)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("B", "settings", "message"),
    [
        ([[1, 2], [3, np.nan], [5, 6]], {}, r"B, row 1, column 1 \(counting from 0\) is nan"),
        ([[1, 2], [3, "x"], [5, 6]], {}, "could not convert"),
        ([[1, 2], [3], [5, 6]], {}, "rows of one length"),
        (np.eye(4), {}, "A has 3 rows but B has 4"),
        (np.full((3, 2), 0.1), {}, "Every row of B is the same"),
        (np.eye(3), {"debiased": True}, "at least 4 rows"),
        (np.eye(3), {"kernel": "cosine"}, "kernel must be"),
    ],
)
def test_refusals(B, settings, message):
    with pytest.raises(InputError, match=message):
        metrics.cka(np.eye(3), B, **settings)
