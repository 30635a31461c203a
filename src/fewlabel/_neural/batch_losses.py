"""The objectives, as pure functions of a batch's outputs. Row i of `a` and of `b` come from the same row."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, pad, relu

_RIDGE = 1e-4


def spectral(a: Tensor, b: Tensor) -> Tensor:
    """-2 E⟨a, b⟩ + E⟨a, b⁻⟩², with b⁻ from another row (HaoChen et al. 2021).

    Its minimum is -Σλᵢ² for two views through one network, and -Σλᵢ for a row and its view through two.
    """
    n, own = len(a), (a * b).sum(dim=1)
    # Σᵢⱼ⟨aᵢ, bⱼ⟩², without the rows × rows matrix.
    all_pairs = ((a.T @ a) * (b.T @ b)).sum()
    return (all_pairs - own.square().sum()) / (n * (n - 1)) - 2 * own.mean()


def spectral_beside_constant(a: Tensor, b: Tensor) -> Tensor:
    """The top eigenfunction of any views is 1, so the network need not learn it."""
    return spectral(pad(a, (1, 0), value=1.0), pad(b, (1, 0), value=1.0))


def barlow_twins(a: Tensor, b: Tensor) -> Tensor:
    """E‖a - b‖² once the outputs are whitened over the batch, so that Cov = I holds and needs no penalty."""
    mean = (a.mean(dim=0) + b.mean(dim=0)) / 2
    a, b = a - mean, b - mean
    # Written as d - tr(G⁻¹F), a collapsed direction costs the most instead of nothing.
    return 2 * (a.shape[1] - _ratio_trace(a.T @ b, (a.T @ a + b.T @ b) / 2))


def vicreg(a: Tensor, b: Tensor) -> Tensor:
    """25 · invariance + 25 · variance + covariance (Bardes et al. 2022)."""
    loss = 25 * (a - b).square().mean()
    for view in (a, b):
        centred = view - view.mean(dim=0)
        covariance = centred.T @ centred / (len(view) - 1)
        variances = covariance.diagonal()
        loss = loss + 25 * relu(1 - (variances + 1e-4).sqrt()).mean() / 2
        loss = loss + (covariance.square().sum() - variances.square().sum()) / view.shape[1]
    return loss


def info_nce(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    """meanᵢ[logsumexpⱼ(sᵢⱼ / t) - sᵢᵢ / t], for cosines s. SCARF's loss (Bahri et al. 2021)."""
    scores = (normalize(a) / temperature) @ normalize(b).T
    return cross_entropy(scores, torch.arange(len(a), device=a.device))


def global_contrastive(
    a: Tensor, b: Tensor, temperature: float, log_means: Tensor, rate: float
) -> tuple[Tensor, Tensor]:
    """meanᵢ[t · log uᵢ - sᵢᵢ], where uᵢ is a running mean of exp(sᵢⱼ / t) over j ≠ i (Yuan et al. 2022).

    Takes log u, NaN for a row's first visit, and returns it updated with weight `rate`.
    """
    a, b, n = normalize(a), normalize(b), len(a)
    others = (a / temperature) @ b.T
    others.diagonal().fill_(-torch.inf)
    log_batch = others.logsumexp(dim=1) - math.log(n - 1)
    with torch.no_grad():
        old, new = math.log(1 - rate) if rate < 1 else -math.inf, math.log(rate)
        log_means = torch.logaddexp(old + log_means, new + log_batch).where(~log_means.isnan(), log_batch)
    ratio = (log_batch - log_means).exp()
    # The value is log u; the gradient is that of the batch's mean over a constant u.
    estimate = log_means + ratio - ratio.detach()
    return (temperature * estimate - (a * b).sum(dim=1)).mean(), log_means


def reconstruction(predicted: Tensor, rows: Tensor, hidden: Tensor) -> Tensor:
    """The mean squared error over the cells that the view hid."""
    return (hidden * (predicted - rows).square()).sum() / hidden.sum().clamp(min=1)


def kernel_error(outputs: Tensor, kernel: Tensor, known: Tensor) -> Tensor:
    """E(k(x, z) - Φ(x)·Φ(z))² over the known pairs. Its minimum is Ek² - Σ(λᵢ)₊²."""
    return (known * torch.addmm(kernel, outputs, outputs.T, alpha=-1).square()).sum() / known.sum()


def kernel_captured(outputs: Tensor, kernel: Tensor, known: Tensor) -> Tensor:
    """E[k(x, z) Φ(x)·Φ(z)] over the known pairs, with Φ centred and white. At most Σλᵢ."""
    centred = outputs - outputs.mean(dim=0)
    between = centred.T @ (known * kernel) @ centred / known.sum()
    return _ratio_trace(between, centred.T @ centred / len(centred))


def _ratio_trace(between: Tensor, total: Tensor) -> Tensor:
    ridge = _RIDGE * total.diagonal().mean() + 1e-12
    steadied = total + ridge * torch.eye(len(total), dtype=total.dtype, device=total.device)
    # Unlike solve, this neither waits for the device nor raises on NaN, which the loop reports itself.
    return torch.linalg.solve_ex(steadied, between).result.diagonal().sum()
