"""Do row weights change what a wide network learns? Writes neural-reweighting.png.

Two copies of a network start alike and descend the squared loss of the same few rows. One weighs the rows
equally, and the other gives a lone minority row half the weight. Without a penalty both fit every row, and
the wider they are, the more exactly they end as the same function. With L2 they stay apart.
"""

import numpy as np
import torch
from matplotlib.figure import Figure

from fewlabel import risks

WIDTHS, PENALTIES, SEEDS = (16, 64, 256, 1024), (0.0, 0.1), 4
COLUMNS, STEPS, STEP_SIZE = 8, 500, 2.0

torch.set_num_threads(1)
rng = np.random.default_rng(0)
groups = np.array([0, 0, 0, 0, 0, 1])
X, new = (torch.tensor(rng.normal(size=(n, COLUMNS)), dtype=torch.float32) for n in (len(groups), 500))
y = torch.tensor(2.0 * groups - 1, dtype=torch.float32)
weightings = [risk(np.ones(len(y)), groups)[1] for risk in (risks.Mean(), risks.ImportanceWeighted())]
row_weights = torch.tensor(np.array(weightings), dtype=torch.float32)


def network(rows, inner, outer):
    """Scaled so that a wide one stays near its start, where it is linear in its parameters."""
    return (torch.tanh(rows @ inner / COLUMNS**0.5) @ outer)[..., 0] / inner.shape[-1] ** 0.5


def compare(width, penalty):
    """The gap between the two copies on new rows, and their larger training error. Seeds train together."""
    generator = torch.Generator().manual_seed(0)
    start = [torch.randn(SEEDS, 1, *shape, generator=generator) for shape in [(COLUMNS, width), (width, 1)]]
    moves = [torch.zeros(SEEDS, 2, *part.shape[2:], requires_grad=True) for part in start]
    # Weight decay on the moves is the penalty (μ/2) ‖θ - θ₀‖².
    optimizer = torch.optim.SGD(moves, STEP_SIZE, weight_decay=penalty)

    def moved(rows):
        return network(rows, *map(torch.add, start, moves))

    targets = y + network(X, *start)  # a prediction is the change from the start
    for _ in range(STEPS):
        errors = (moved(X) - targets).square()
        optimizer.zero_grad()
        ((row_weights * errors).sum() / 2).backward()
        optimizer.step()
    plain, reweighted = moved(new).unbind(dim=1)
    return (plain - reweighted).square().mean().sqrt().item(), errors.mean(dim=2).max().item()


figure = Figure(figsize=(5, 3), layout="constrained")
axes = figure.subplots()
for penalty in PENALTIES:
    gaps, errors = np.transpose([compare(width, penalty) for width in WIDTHS])
    print(f"L2 {penalty}: gaps {gaps.round(4)} at widths {WIDTHS}; training error at most {errors.max():.1e}")
    axes.loglog(WIDTHS, gaps, "o-", label=f"L2 penalty {penalty}" if penalty else "no penalty")
axes.set(title="Reweighted against plain training", xlabel="Width", ylabel="RMS gap on new rows")
axes.set_xticks(WIDTHS, WIDTHS)
axes.set_xticks([], minor=True)
axes.legend(frameon=False)
figure.savefig("neural-reweighting.png", dpi=90)
