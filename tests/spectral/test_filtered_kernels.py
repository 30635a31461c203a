"""Each filter against its dense definition: K_s = N·s(T) on the rows, and v(x)ᵀ r(T) on new ones."""

import numpy as np
import pytest
from scipy.sparse import block_diag, csr_array, random_array
from scipy.spatial.distance import cdist

from fewlabel import InputError, filters
from fewlabel._compute.machine import Machine
from fewlabel._spectral.graph import Graph
from fewlabel._spectral.kernels import RadialKernel
from fewlabel._spectral.rows import Rows
from fewlabel.priors._links import GivenLinks


def top_projection(T, d):
    vectors = np.linalg.eigh(T)[1][:, -d:]
    return vectors @ vectors.T


# r(T) = s(T) / T, by matrix algebra alone.
GAINS = {
    filters.Identity(): lambda T: np.eye(len(T)),
    filters.Polynomial([1, 0, 2]): lambda T: np.eye(len(T)) + 2 * T @ T,
    filters.Diffusion(4): lambda T: T @ T @ T,
    filters.InverseLaplacian(0.9): lambda T: np.linalg.inv(np.eye(len(T)) - 0.9 * T),
    filters.TopD(5): lambda T: top_projection(T, 5),
}
each_filter = pytest.mark.parametrize("filter", GAINS, ids=repr)


def random_graph(nodes, seed=0):
    links = random_array((nodes, nodes), density=6 / nodes, rng=np.random.default_rng(seed))
    return csr_array(links + links.T)


def assert_proportional(found, expected, tolerance):
    scale = np.vdot(found, expected) / np.vdot(expected, expected)
    assert scale > 0
    np.testing.assert_allclose(found / scale, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(("width", "least", "most"), [(2.0, 0, 1e-3), (0.3, 0.01, 1)])
def test_past_the_landmarks_a_filtered_kernel_is_as_good_as_it_is_wide(make_pool, width, least, most):
    pool, labeled = make_pool(np.random.default_rng(0).normal(size=(1100, 3)), 10), np.arange(10)
    K = np.exp(-cdist(pool.rows.matrix, pool.rows.matrix, "sqeuclidean") / (2 * width**2))
    [kernel] = RadialKernel(pool, (), "gaussian", width).filtered([filters.Diffusion(2)])
    found, exact = (
        gram / np.linalg.norm(gram) for gram in (kernel.gram(np.arange(1100), labeled), K @ K[:, :10])
    )
    assert least <= np.linalg.norm(found - exact) < most


@each_filter
def test_dense_kernel(make_pool, filter):
    rng = np.random.default_rng(0)
    pool, new, labeled = make_pool(rng.normal(size=(60, 3))), rng.normal(size=(9, 3)), np.arange(10)
    X = pool.rows.matrix
    K, V = (np.exp(-cdist(rows, X, "sqeuclidean") / 2) for rows in (X, new))
    gain = GAINS[filter](K / np.linalg.eigvalsh(K)[-1])

    [kernel] = RadialKernel(pool, (), "gaussian", 1.0).filtered([filter])

    found = [kernel.gram(np.arange(60), labeled), kernel.expand(labeled, np.eye(10))(Rows(new, Machine()))]
    assert_proportional(np.vstack(found), np.vstack([K, V]) @ gain[:, labeled], 1e-6)


@each_filter
def test_graph(make_pool, filter):
    links = random_graph(90)
    old, new, labeled = links[:80, :80], links[80:, :80], np.arange(10)
    pool = make_pool(np.zeros((80, 1)), links=old)
    roots = np.sqrt(old.sum(axis=1))
    gain = GAINS[filter](old.toarray() / roots / roots[:, None]) / roots / roots[:, None]
    walk = np.vstack([old.toarray()[pool.positions], new.toarray()])
    expected = walk / walk.sum(axis=1, keepdims=True) @ gain[:, pool.positions[labeled]]

    [kernel] = GivenLinks()._kernels(pool)[0].filtered([filter])

    on_new = kernel.expand(labeled, np.eye(10))(Rows(np.zeros((10, 1)), Machine(), new))
    assert_proportional(np.vstack([kernel.gram(np.arange(80), labeled), on_new]), expected, 1e-3)


def test_sparse_eigenpairs_count_every_piece():
    graph = Graph(csr_array(block_diag([random_graph(200, seed) for seed in range(4)])))
    values, vectors = graph.eigenpairs(10)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(graph.operator.toarray())[:-11:-1], atol=1e-9)
    np.testing.assert_allclose(graph.operator @ vectors, vectors * values, atol=1e-7)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (filters.Polynomial, []),
        (filters.Polynomial, [1, -1]),
        (filters.Diffusion, 0),
        (filters.Diffusion, 1.5),
        (filters.InverseLaplacian, 1),
        (filters.TopD, 0),
    ],
)
def test_bad_settings_are_refused(kind, value):
    with pytest.raises(InputError, match="must be"):
        kind(value)
