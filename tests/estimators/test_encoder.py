import numpy as np
import pandas as pd
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA, KernelPCA
from sklearn.exceptions import NotFittedError

from fewlabel import InputError, KernelEncoder, priors

RNG = np.random.default_rng(0)
X, NEW = (RNG.gamma(3, size=(rows, 3)) * [1, 0.7, 0.4] for rows in (700, 50))


def test_with_every_row_a_landmark_it_is_kernel_pca():
    encoder = KernelEncoder(priors.Gaussian(2.0), 6, len(X), None).fit(X)
    peer = KernelPCA(6, kernel="rbf", gamma=1 / 8, eigen_solver="dense").fit(X)
    np.testing.assert_allclose(encoder.eigenvalues_, peer.eigenvalues_ / len(X), rtol=1e-5)
    scaled = encoder.transform(NEW) * np.sqrt(encoder.eigenvalues_)
    np.testing.assert_allclose(np.abs(scaled), np.abs(peer.transform(NEW)), atol=1e-5)


def test_few_landmarks_find_nearly_the_same_functions():
    few, exact = (
        KernelEncoder(priors.Gaussian(2.0), 4, count, None).fit_transform(X) for count in (150, 700)
    )
    assert np.cos(subspace_angles(few, exact)).min() > 0.999


def test_signs_and_order_do_not_depend_on_the_seed_or_the_rows_order():
    first = KernelEncoder(priors.Gaussian(1.0), 4).fit(X)
    second = KernelEncoder(priors.Gaussian(1.0), 4, random_state=5).fit(X[::-1])
    np.testing.assert_allclose(first.transform(NEW), second.transform(NEW), atol=1e-4)


def test_outputs_beyond_the_rank_are_zero():
    with pytest.warns(UserWarning, match="only 3 eigenfunctions"):
        encoder = KernelEncoder(priors.Linear(), 5, preprocess=None).fit(X)
    variances = PCA().fit(X).explained_variance_ * 699 / 700
    np.testing.assert_allclose(encoder.eigenvalues_, [*variances, 0, 0])
    assert not encoder.transform(NEW)[:, 3:].any()


def test_a_constant_kernel_has_no_eigenfunction():
    with pytest.warns(UserWarning, match="only 0 eigenfunctions"):
        encoder = KernelEncoder(priors.Linear(), 2, preprocess=None).fit(np.full((30, 2), 0.1))
    assert not encoder.transform([[5, 5]]).any()


def test_named_columns_and_set_output():
    table = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 2, "a", "b")}, index=range(5, 705))
    encoder = KernelEncoder(priors.Linear(columns="kind"), 1).set_output(transform="pandas")
    encoded = encoder.fit_transform(table)
    assert encoded.index.equals(table.index)
    assert encoded["kernelencoder0"].round(6).nunique() == 2


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (KernelEncoder(priors.Trees()), "learns from labels"),
        (KernelEncoder(n_components=0), "n_components must"),
    ],
)
def test_mistakes_are_named(encoder, message):
    with pytest.raises(InputError, match=message):
        encoder.fit(X)


def test_a_failed_fit_leaves_no_earlier_encoder_behind():
    encoder = KernelEncoder(n_components=2).fit(X[:50])
    with pytest.raises(InputError):
        encoder.set_params(prior="gaussian").fit(100 * X[:50])
    with pytest.raises(NotFittedError):
        encoder.transform(NEW)
