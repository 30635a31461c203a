import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel

from fewlabel import InputError, KernelEncoder, SpectralClassifier, augment, filters, priors
from fewlabel._spectral.kernels import FeatureKernel
from fewlabel._spectral.pool import Resolution
from fewlabel.priors._combined import minimax_weights

X = np.random.default_rng(0).normal(size=(80, 3))
EVERY_ROW = np.arange(80)
A, B = priors.Gaussian(1.0, columns=[0, 1]), priors.Laplace(2.0, columns=[1, 2])
LABEL_FREE = [
    priors.Gaussian(),
    priors.Laplace(space="ranks"),
    priors.Matern(space="whitened"),
    priors.Linear(space="curves"),
    priors.Neighbors(),
    priors.Clusters(),
    priors.Custom(polynomial_kernel),
    priors.Views(augment.Noise(0.5)),
    priors.Views(lambda X, rng: X + rng.normal(size=X.shape) / 2),
    priors.Encoded(PCA(3)),
    priors.Mixture([priors.Neighbors(), priors.Mixture([A, B], [1, 3])], "minimax"),
    priors.Convolution(priors.Mixture([A, B]), priors.Neighbors()),
]


def name_of(prior):
    return type(prior).__name__


def gram(prior, pool):
    return prior._kernels(pool)[0].gram(EVERY_ROW, EVERY_ROW)


def dense_a_and_b(pool):
    points = pool.rows.matrix
    return np.exp(-(cdist(points[:, :2], points[:, :2]) ** 2) / 2), laplacian_kernel(points[:, 1:], gamma=0.5)


@pytest.mark.parametrize("prior", LABEL_FREE, ids=name_of)
def test_a_kernel_is_positive_and_new_rows_get_the_same_values(make_pool, prior):
    pool = make_pool(X)
    kernel = prior._kernels(pool)[0]
    K = kernel.gram(EVERY_ROW, EVERY_ROW)
    np.testing.assert_allclose(K, K.T, atol=1e-9 * K.max())
    assert np.linalg.eigvalsh(K)[0] > -1e-9 * K.max()
    as_new = kernel.expand(EVERY_ROW, np.eye(80))(pool.rows.part(slice(10, 30)))
    np.testing.assert_allclose(as_new, K[10:30], atol=1e-7 * K.max())


@pytest.mark.parametrize("prior", [*LABEL_FREE, priors.Relevance(), priors.Trees()], ids=name_of)
@pytest.mark.parametrize("filter", ["auto", filters.InverseLaplacian(0.5)], ids=["auto", "given"])
def test_every_prior_predicts(blobs, prior, filter):
    rows, y, truth = blobs(120, spread=0.6)
    assert SpectralClassifier(prior, filter).fit(rows, y).score(rows, truth) > 0.9


@pytest.mark.parametrize("prior", LABEL_FREE, ids=name_of)
def test_every_label_free_prior_encodes(prior):
    encoded = KernelEncoder(prior, 3).fit(X).transform(X)
    np.testing.assert_allclose(encoded.T @ encoded / 80, np.eye(3), atol=1e-5)
    np.testing.assert_allclose(encoded.mean(axis=0), 0, atol=1e-5)


def test_mixture_adds_kernels_of_unit_variance(make_pool):
    pool = make_pool(X)
    a, b = (K / (K.diagonal().mean() - K.mean()) for K in dense_a_and_b(pool))
    np.testing.assert_allclose(gram(priors.Mixture([A, B], [1, 3]), pool), (a + 3 * b) / 4)


def test_convolutions_match_the_operator_products(make_pool):
    pool = make_pool(X)
    a, b = (K / 80 for K in dense_a_and_b(pool))
    values, vectors = np.linalg.eigh(a @ b + b @ a)
    assert values[0] < -1e-4
    positive_part = vectors * values.clip(min=0) @ vectors.T
    np.testing.assert_allclose(gram(priors.Convolution(A, B), pool) / 80, positive_part, atol=1e-7)
    np.testing.assert_allclose(
        gram(priors.Convolution(A, B, sandwiched=True), pool) / 80, a @ b @ a, atol=1e-7
    )


def test_minimax_weights_minimise_the_sum_of_top_eigenvalues(make_pool):
    pool = make_pool(X)
    pool = replace(pool, resolution=Resolution(components=1))
    members = [
        FeatureKernel.linear(pool, ()),
        A._kernels(pool)[0],
        priors.Linear(columns=[0])._kernels(pool)[0],
    ]
    centring = np.eye(80) - 1 / 80
    grams = np.array([centring @ k.gram(EVERY_ROW, EVERY_ROW) @ centring / k.variance() for k in members])

    def top(weights):
        return np.linalg.eigvalsh(np.tensordot(weights, grams, 1))[-1]

    grid = [(i / 20, j / 20, 1 - (i + j) / 20) for i in range(21) for j in range(21 - i)]
    assert top(minimax_weights(members)) < 1.05 * min(map(top, grid)) < top(np.ones(3) / 3)


def test_views_of_gaussian_noise_give_hermite_polynomials():
    x = np.random.default_rng(0).normal(size=(10_000, 1))
    encoder = KernelEncoder(priors.Views(augment.Noise(1.0)), 3, preprocess=None).fit(x)
    np.testing.assert_allclose(encoder.eigenvalues_, [1 / 2, 1 / 4, 1 / 8], atol=0.03)
    x = x[:2000]
    assert np.cos(subspace_angles(encoder.transform(x), np.c_[x, x**2 - 1, x**3 - 3 * x])).mean() > 0.95


@pytest.mark.parametrize("columns", [2, 3, 5])
def test_views_of_a_small_table_give_its_own_spectrum(columns):
    cube = np.array(np.meshgrid(*[[-1.0, 1.0]] * columns)).reshape(columns, -1).T
    encoder = KernelEncoder(priors.Views(augment.Mask(0.5)), columns + 1, preprocess=None).fit(cube)
    np.testing.assert_allclose(encoder.eigenvalues_, [0.5] * columns + [0.25], atol=0.03)


def test_views_of_a_masked_cube_give_parities():
    cube = np.array(list(itertools.product([-1.0, 1.0], repeat=3)) * 200)
    encoder = KernelEncoder(priors.Views(augment.Mask(0.4)), 7, preprocess=None).fit(cube)
    np.testing.assert_allclose(encoder.eigenvalues_, 0.6 ** np.array([1, 1, 1, 2, 2, 2, 3]), atol=0.03)


def test_neighbors_carry_six_labels_along_two_moons():
    rows, truth = make_moons(600, noise=0.05, random_state=0)
    y = np.full(600, np.nan)
    y[:6] = truth[:6]
    assert SpectralClassifier(priors.Neighbors()).fit(rows, y).score(rows, truth) > 0.98


@pytest.mark.parametrize(
    ("n_labels", "flipped", "tried"), [(40, 0, True), (150, 0.2, True), (150, 0.5, False)]
)
def test_the_automatic_graph_is_tried_unless_the_labels_contradict_it(n_labels, flipped, tried):
    """On two spirals, a label's nearest other label says little, but the chain between them says all."""
    rng = np.random.default_rng(0)
    truth, radii = rng.integers(2, size=2000), np.sqrt(rng.uniform(0.05, 1, 2000))
    angles = np.pi * (5 * radii + truth)
    rows = radii[:, None] * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.01, (2000, 2))
    y = np.where(np.arange(2000) < n_labels, truth ^ (rng.random(2000) < flipped), np.nan)
    model = SpectralClassifier().fit(rows, y)
    assert ("neighbor graph" in model.assessment_.weights) == tried
    assert (model.score(rows, truth) > 0.85) == tried


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: priors.Gaussian(0), "bandwidth must be a finite number, above 0"),
        (lambda: priors.Gaussian("wide"), "bandwidth must be"),
        (lambda: priors.Linear(space="rank"), "space must be 'values', "),
        (lambda: priors.Linear(space=["ranks"]), "space must be"),
        (lambda: priors.Linear(columns=[]), "at least one column"),
        (lambda: priors.Linear(columns=[False, True]), "name or position"),
        (lambda: priors.Neighbors(0), "k must be"),
        (lambda: priors.Mixture([A, priors.Trees()]), "Trees learns from labels"),
        (lambda: priors.Mixture([A, B], [1]), "2 numbers"),
        (lambda: priors.Convolution(A, priors.Gaussian), "takes one of fewlabel.priors"),
        (lambda: priors.Views("noise"), "augmentation must be"),
        (lambda: KernelEncoder(priors.Linear(columns=["x9"])).fit(X), "'x9' is not among the columns"),
        (lambda: KernelEncoder(priors.Custom(lambda X, Z: X)).fit(X), "must give finite numbers of shape"),
        (lambda: KernelEncoder(priors.Views(lambda X, rng: X[:1])).fit(X), "in X's shape"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
