"""Each objective against its exact minimum or a closed form."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from fewlabel._neural import batch_losses, loop

# How often each of 4 rows gives each of 5 views.
COUNTS = np.array([[3, 1, 0, 0, 0], [1, 2, 1, 0, 0], [0, 1, 1, 1, 1], [0, 0, 0, 1, 3]])
JOINT = COUNTS / COUNTS.sum()
OF_ROWS, OF_VIEWS = JOINT.sum(axis=1), JOINT.sum(axis=0)
VIEW_PAIRS = COUNTS.T @ COUNTS
LEFT, ROOTS, RIGHT = np.linalg.svd(JOINT / np.sqrt(np.outer(OF_ROWS, OF_VIEWS)), full_matrices=False)
EIGENVALUES, PHI, PSI = ROOTS**2, LEFT / np.sqrt(OF_ROWS)[:, None], RIGHT.T / np.sqrt(OF_VIEWS)[:, None]

quick = settings(max_examples=20, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with loop.threads(1):
        yield


def pairs(counts, copies=1):
    """A batch that holds each pair as often as `counts` says."""
    return [torch.tensor(index.ravel().repeat(copies * counts.ravel())) for index in np.indices(counts.shape)]


def normal(seed, *shape):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape))


def minimum(loss, *shapes):
    tables = [(0.3 * normal(index, *shape)).requires_grad_() for index, shape in enumerate(shapes)]
    optimizer = torch.optim.LBFGS(tables, max_iter=200, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (value := loss(*tables)).backward()
        return value

    optimizer.step(closure)
    return loss(*tables).item()


def test_spectral_contrastive_has_its_minimum_at_the_scaled_eigenfunctions():
    a, b = pairs(VIEW_PAIRS, copies=40)
    best, exact = torch.tensor(PSI[:, :3] * ROOTS[:3]), -np.sum(EIGENVALUES[:3] ** 2)

    def loss(table):
        return batch_losses.spectral_beside_constant(table[a], table[b])

    assert batch_losses.spectral(best[a], best[b]).item() == pytest.approx(exact, abs=2e-3)
    assert minimum(loss, (5, 2)) == pytest.approx(exact, abs=2e-3)


def test_spectral_clip_has_minus_the_sum_of_the_eigenvalues_as_its_minimum():
    rows, views = pairs(COUNTS, copies=150)

    found = minimum(lambda phi, psi: batch_losses.spectral(phi[rows], psi[views]), (4, 3), (5, 3))

    assert found == pytest.approx(-EIGENVALUES[:3].sum(), abs=2e-3)


@quick
@given(seeds)
def test_the_spectral_loss_is_unbiased_even_in_batches_of_two(seed):
    a, b = normal(seed, 2, 3, 4)
    population = (a @ b.T).square().mean() - 2 * (a * b).sum(dim=1).mean()

    batches = [batch_losses.spectral(a[list(batch)], b[list(batch)]) for batch in product(range(3), repeat=2)]

    assert np.mean(batches) == pytest.approx(population.item())


def test_barlow_twins_has_its_minimum_at_the_eigenfunctions():
    a, b = pairs(VIEW_PAIRS)
    best, exact = torch.tensor(PSI[:, 1:3]), 2 * np.sum(1 - EIGENVALUES[1:3])

    assert batch_losses.barlow_twins(best[a], best[b]).item() == pytest.approx(exact, abs=1e-3)
    assert minimum(lambda t: batch_losses.barlow_twins(t[a], t[b]), (5, 2)) == pytest.approx(exact, abs=1e-3)


@quick
@given(seeds)
def test_barlow_twins_is_the_distance_between_whitened_views(seed):
    a, b = normal(seed, 2, 40, 3).numpy() + 5
    whiten = np.linalg.inv(np.linalg.cholesky(np.cov(np.vstack([a, b]).T, bias=True))).T

    loss = batch_losses.barlow_twins(torch.tensor(a), torch.tensor(b))

    assert loss.item() == pytest.approx(np.square((a - b) @ whiten).sum(axis=1).mean(), rel=1e-3)


def test_barlow_twins_gives_collapse_the_cost_of_noise():
    assert batch_losses.barlow_twins(torch.ones(9, 3), torch.ones(9, 3)).item() == 2 * 3


@quick
@given(seeds)
def test_vicreg_is_its_three_terms(seed):
    a, b = normal(seed, 2, 12, 3).numpy()
    expected = 25 * np.mean((a - b) ** 2)
    for covariance in (np.cov(a.T), np.cov(b.T)):
        expected += 25 * np.maximum(1 - np.sqrt(covariance.diagonal() + 1e-4), 0).mean() / 2
        expected += sum(covariance[i, j] ** 2 for i, j in product(range(3), repeat=2) if i != j) / 3

    assert batch_losses.vicreg(torch.tensor(a), torch.tensor(b)).item() == pytest.approx(expected)


def cosines(a, b):
    return a @ b.T / torch.outer(a.norm(dim=1), b.norm(dim=1))


@quick
@given(seeds, st.sampled_from([0.01, 0.3, 1.0]))
def test_info_nce_keeps_the_positive_pair_among_the_others(seed, temperature):
    a, b = normal(seed, 2, 6, 3)
    scores = cosines(a, b).numpy() / temperature

    expected = np.mean(logsumexp(scores, axis=1) - scores.diagonal())

    assert batch_losses.info_nce(a, b, temperature).item() == pytest.approx(expected)


def mean_over_others(values):
    return (values * (1 - torch.eye(len(values)))).sum(dim=1) / (len(values) - 1)


@pytest.mark.parametrize(("rate", "log_means"), [(1.0, 3.0), (0.9, np.nan)], ids=["rate 1", "first visit"])
def test_global_contrastive_without_memory_is_the_batch_loss(rate, log_means):
    a, b = both = normal(0, 2, 6, 3).requires_grad_()
    scores = cosines(a, b)
    expected = (0.3 * mean_over_others((scores / 0.3).exp()).log() - scores.diagonal()).mean()

    loss, _ = batch_losses.global_contrastive(a, b, 0.3, a.new_full((6,), log_means), rate)

    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, both, retain_graph=True) for each in (loss, expected))
    )


def test_global_contrastive_weighs_the_others_by_a_running_mean():
    a, b = both = normal(0, 2, 6, 3).requires_grad_()
    before, scores = normal(1, 6).exp(), cosines(a, b)
    strengths = (scores.detach() / 0.3).exp()
    after = 0.1 * before + 0.9 * mean_over_others(strengths)
    surrogate = (mean_over_others(strengths / after[:, None] * scores) - scores.diagonal()).mean()

    loss, log_means = batch_losses.global_contrastive(a, b, 0.3, before.log(), 0.9)

    torch.testing.assert_close(log_means.exp(), after)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, both, retain_graph=True) for each in (loss, surrogate))
    )


def test_reconstruction_counts_only_hidden_cells():
    rows, predicted = torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([[0.0, 99], [99, 1]])

    assert batch_losses.reconstruction(predicted, rows, torch.eye(2).bool()).item() == (1 + 9) / 2
    assert batch_losses.reconstruction(predicted, rows, torch.zeros(2, 2).bool()).item() == 0


@pytest.mark.parametrize(("dims", "captured"), [(1, 3**2), (2, 3**2 + 1**2), (4, 3**2 + 1**2)])
def test_the_kernel_loss_drops_negative_eigenvalues(dims, captured):
    functions = np.sqrt(8) * np.linalg.qr(normal(9, 8, 3).numpy())[0]
    kernel = torch.tensor(functions * [3, -2, 1] @ functions.T)

    found = minimum(lambda table: batch_losses.kernel_error(table, kernel, torch.ones(8, 8)), (8, dims))

    assert found == pytest.approx(kernel.square().mean().item() - captured, abs=1e-4)


def test_the_kernel_loss_ignores_unknown_pairs():
    outputs, known = normal(0, 5, 2), 1 - torch.eye(5)

    assert batch_losses.kernel_error(outputs, outputs @ outputs.T + 7 * torch.eye(5), known).item() < 1e-20


def test_any_basis_of_the_top_eigenfunctions_captures_their_eigenvalues():
    kernel = torch.tensor(PHI * EIGENVALUES @ PHI.T)
    outputs = torch.tensor(PHI[:, 1:3] @ [[2.0, 1], [0, 1]] + 4)

    captured = batch_losses.kernel_captured(outputs, kernel, torch.ones(4, 4))

    assert captured.item() == pytest.approx(EIGENVALUES[1:3].sum(), abs=1e-3)
