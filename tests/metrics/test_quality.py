import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from scipy.stats import entropy

from fewlabel import InputError, metrics

SIGNAL = np.array([4, 1, 0.25])  # variances between rows, beside noise of variance 1


def noisy_views(n_rows, n_views=2, signal=SIGNAL, seed=0):
    rng = np.random.default_rng(seed)
    rows = np.sqrt(signal) * rng.normal(size=(n_rows, 1, len(signal)))
    return rows + rng.normal(size=(n_rows, n_views, len(signal)))


@pytest.mark.parametrize("shape", [(2100, 9), (9, 40)])
def test_rankme_counts_equal_singular_values_and_matches_the_svd(shape):
    Z = np.random.default_rng(0).normal(size=shape) + 1
    left, singular, right = np.linalg.svd(Z, full_matrices=False)

    assert metrics.rankme(Z) == pytest.approx(np.exp(entropy(singular)))
    assert metrics.rankme(1e200 * left[:, :5] @ right[:5]) == pytest.approx(5)


@pytest.mark.parametrize("n_views", [2, 5])
def test_gaussian_views_give_the_closed_forms_whatever_their_number(n_views):
    views, agreement = noisy_views(40_000, n_views), SIGNAL / (SIGNAL + 1)

    assert_allclose(metrics.view_spectrum(views), agreement, atol=0.01)
    assert_allclose(metrics.signal_to_noise(views), SIGNAL, rtol=0.05)
    assert metrics.ratio_trace(views) == pytest.approx(1.5, abs=0.02)
    assert metrics.lidar(views) == pytest.approx(np.exp(entropy(SIGNAL)), rel=0.02)
    assert metrics.contexture_score(views) == pytest.approx(1 / 0.8 + 1.3 / 1.5, rel=0.02)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.sampled_from([3, 40]))
def test_spectrum_matches_a_dense_solver_under_any_affine_map(seed, dims):
    views = noisy_views(12, 3, seed=seed)
    centred = views - views.mean(axis=(0, 1))
    products = np.einsum("nai,nbj->abij", centred, centred)
    F, G = products[~np.eye(3, dtype=bool)].mean(axis=0), products[np.eye(3, dtype=bool)].mean(axis=0)
    mapped = views @ np.random.default_rng(seed).normal(size=(3, dims)) + 1e5

    assert_allclose(metrics.view_spectrum(mapped), eigh(F, G)[0][::-1].clip(0), atol=1e-6)


def test_held_out_spectrum_finds_no_agreement_in_noise():
    views = np.random.default_rng(0).normal(size=(600, 2, 100))

    assert metrics.view_spectrum(views)[0] > 0.5
    assert metrics.view_spectrum(views, held_out=True)[0] < 0.25


def test_contexture_score_takes_a_spectrum_and_its_settings():
    spectrum = [0.9, 0.5, 0.4, 0.2]

    assert metrics.contexture_score(spectrum) == pytest.approx(1 / 0.8 + 1.8 / 2)
    assert metrics.contexture_score(spectrum, beta=5) == pytest.approx(2 + 5 * 0.9 / 2)
    assert metrics.contexture_score(spectrum, max_dims=2) == pytest.approx(2 + 0.9 / 1.4)


def test_collapsed_encoder_gets_the_worst_scores():
    views = np.full((10, 2, 3), 0.1)

    assert (metrics.ratio_trace(views), metrics.lidar(views), metrics.contexture_score(views)) == (
        0,
        0,
        np.inf,
    )
    assert metrics.lidar(metrics.view_spectrum(views)) == metrics.rankme(0 * views) == 0


def test_both_estimates_of_information_meet_the_gaussian_closed_form():
    expected = -0.5 * np.log(1 - (SIGNAL / (SIGNAL + 1)) ** 2).sum()

    information = metrics.mutual_information(noisy_views(30_000))

    assert information.gaussian == pytest.approx(expected, abs=0.02)
    assert information.infonce == pytest.approx(expected, abs=0.04)
    assert not information.capped


def test_information_says_when_it_has_hit_its_cap():
    A, B = noisy_views(3000, signal=np.full(4, 1000)).transpose(1, 0, 2)

    information = metrics.mutual_information(A, B, batch=32)

    assert information.capped
    assert 3.4 < information.infonce <= information.cap == np.log(32) < information.gaussian
    assert metrics.mutual_information(A, A).gaussian == np.inf


def test_infonce_is_not_fooled_by_many_dimensions():
    assert metrics.mutual_information(np.random.default_rng(0).normal(size=(300, 2, 80))).infonce < 0.1


def test_refusals():
    with pytest.raises(InputError, match="rows × views × dims"):
        metrics.lidar(np.eye(5))
    with pytest.raises(InputError, match="2 views of each"):
        metrics.ratio_trace(np.ones((5, 1, 3)))
    with pytest.raises(InputError, match="at least 20 rows"):
        metrics.mutual_information(np.eye(5), np.eye(5))
