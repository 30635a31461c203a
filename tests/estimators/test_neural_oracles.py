"""Trained end to end, the encoder finds eigenfunctions that are known by other means."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist

from fewlabel import KernelEncoder, NeuralEncoder
from fewlabel.augment import Mask, Noise
from fewlabel.priors import Gaussian, Linear

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
NORMAL, NOISE = RNG.normal(size=(2, 60_000, 1))
NEW = RNG.normal(size=(2000, 1))
HERMITE = np.c_[NEW, (NEW**2 - 1) / np.sqrt(2)]
PLANE = RNG.uniform(-1, 1, size=(600, 2)) * [2, 1.2]
GRAM = np.exp(-cdist(PLANE, PLANE, "sqeuclidean") / 2)


def small(objective, **settings):
    defaults = {"hidden": (32, 32), "max_steps": 200, "batch_size": 128, "learning_rate": 0.02}
    return NeuralEncoder(objective, preprocess=None, n_jobs=1, **defaults | settings)


def correlations(A, B):
    """Column by column."""
    return np.corrcoef(A.T, B.T)[: A.shape[1], A.shape[1] :].diagonal()


def canonical(A, B):
    return np.cos(subspace_angles(A - A.mean(axis=0), B - B.mean(axis=0)))


@pytest.mark.parametrize(
    ("objective", "source"),
    [
        ("spectral_contrastive", {"augmentation": Noise(1.0)}),
        ("barlow_twins", {"augmentation": lambda X, rng: X + rng.normal(size=X.shape)}),
        ("spectral_clip", {"augmentation": Noise(1.0)}),
        # A step from x has ρ² = 1 / (1 + h² + h⁴) with x, which is 1/2 at this bandwidth h.
        ("kernel_walk", {"prior": Gaussian(bandwidth=np.sqrt((np.sqrt(5) - 1) / 2))}),
    ],
)
def test_noise_on_a_normal_gives_hermite_polynomials_in_order(objective, source):
    encoder = small(objective, n_components=2, **source).fit(NORMAL)

    np.testing.assert_allclose(encoder.eigenvalues_, [1 / 2, 1 / 4], atol=0.03)
    assert np.abs(correlations(encoder.transform(NEW), HERMITE)).min() > 0.95


@pytest.mark.parametrize("objective", ["vicreg", "scarf", "global_contrastive", "reconstruction"])
def test_objectives_without_an_oracle_find_the_factor_that_the_columns_share(objective):
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(1000, 1))
    X = np.c_[factor + 0.5 * rng.normal(size=(1000, 5)), rng.normal(size=(1000, 15))]

    encoder = small(objective, n_components=1, max_steps=120).fit(X)

    assert abs(correlations(encoder.transform(X), factor)[0]) > 0.88


def test_a_paired_table_and_two_column_sets_give_both_towers():
    noisy, new_noisy = NORMAL + NOISE, np.sqrt(2) * NEW
    paired = small("spectral_clip", n_components=2).fit(NORMAL, paired=noisy)
    split = small("spectral_clip", n_components=2, column_sets=([1], [0])).fit(np.c_[noisy, NORMAL])

    for encoder, first, second in [
        (paired, NEW, new_noisy),
        (split, np.c_[0 * NEW, NEW], np.c_[new_noisy, 0 * NEW]),
    ]:
        phi, psi = encoder.transform(first), encoder.transform_paired(second)
        np.testing.assert_allclose(encoder.eigenvalues_, [1 / 2, 1 / 4], atol=0.03)
        assert np.abs(correlations(phi, HERMITE)).min() > 0.95
        assert correlations(phi, psi).min() > 0.95


def tenth_of(gram):
    rows, columns = np.nonzero(np.triu(np.random.default_rng(0).random(gram.shape) < 0.1))
    return coo_array((gram[rows, columns], (rows, columns)), shape=gram.shape)


@pytest.mark.parametrize("kernel", [None, GRAM, tenth_of(GRAM)], ids=["prior", "dense", "a tenth"])
def test_kernel_matches_the_kernel_encoder(kernel):
    prior = Gaussian(bandwidth=1.0)
    exact = KernelEncoder(prior, 3, preprocess=None, n_jobs=1).fit(PLANE)

    encoder = small("kernel", n_components=3, prior=prior if kernel is None else None).fit(
        PLANE, kernel=kernel
    )

    np.testing.assert_allclose(encoder.eigenvalues_, exact.eigenvalues_, rtol=0.1)
    assert np.abs(correlations(encoder.transform(PLANE), exact.transform(PLANE))).min() > 0.97


def test_kernel_passes_over_a_strong_negative_eigenvalue():
    kernel = PLANE * [-1, 1] @ PLANE.T

    encoder = small("kernel", n_components=1).fit(PLANE, kernel=kernel)

    assert encoder.eigenvalues_[0] == pytest.approx(PLANE[:, 1].var(), rel=0.15)
    assert abs(correlations(encoder.transform(PLANE), PLANE[:, 1:])[0]) > 0.97


def test_a_walk_on_listed_pairs_finds_what_they_share():
    order = PLANE[:, 1].argsort()
    alike = coo_array((np.ones(599), (order[1:], order[:-1])), shape=(600, 600))

    encoded = small("kernel_walk", n_components=2).fit(PLANE, kernel=alike).transform(PLANE)

    assert np.abs(encoded[order[1:]] - encoded[order[:-1]]).mean() < 0.2  # 1.1 for unrelated rows


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_eigenvalues_come_from_held_out_rows():
    X, unrelated = np.random.default_rng(0).normal(size=(2, 300, 10))
    encoder = small("spectral_clip", n_components=2, max_steps=100, learning_rate=0.01, patience=None)

    assert encoder.set_params(validation_fraction=0).fit(X, paired=unrelated).eigenvalues_[0] > 0.6
    assert encoder.set_params(validation_fraction=0.5).fit(X, paired=unrelated).eigenvalues_[0] < 0.1


def test_minimax_over_priors_serves_each_one_equally():
    # With one output for two rank-one kernels and the first listed twice, uniform weights ignore the second.
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    priors = [Linear(columns=[0]), Linear(columns=[0]), Linear(columns=[1])]

    encoder = small("kernel", prior=priors, n_components=1).fit(X)

    served = np.corrcoef(encoder.transform(X).T, X.T)[0, 1:] ** 2
    np.testing.assert_allclose(served, [0.5, 0.5, 0], atol=0.15)
    assert encoder.weights_[2] == pytest.approx(0.5, abs=0.1)


def test_minimax_over_augmentations_weighs_the_harder_one():
    X = np.random.default_rng(0).choice([-1.0, 1.0], size=(2000, 2))

    encoder = small("barlow_twins", augmentation=[Mask(0.1), Mask(0.5)], n_components=2).fit(X)

    assert encoder.weights_[1] > 0.95
    assert encoder.weights_.sum() == pytest.approx(1)
    np.testing.assert_allclose(encoder.eigenvalues_, 0.5, atol=0.04)
    assert canonical(encoder.transform(X), X).min() > 0.99
