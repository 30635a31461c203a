"""From rows and a recipe to ordered eigenfunctions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from fewlabel._arrays import Floats
from fewlabel._columns.layout import Layout
from fewlabel._compute.machine import Machine
from fewlabel._errors import InputError
from fewlabel._neural import from_views, torch_state
from fewlabel._neural.from_kernels import KernelFit, KernelWalk
from fewlabel._neural.from_pairs import SpectralClip
from fewlabel._neural.loop import History, train
from fewlabel._neural.networks import NeuralFunction
from fewlabel._neural.ordering import Ordering, whitened
from fewlabel._neural.pretext import PretextTask, Side
from fewlabel._neural.run_settings import RunSettings
from fewlabel._neural.similarities import Similarity

_FROM_VIEWS: dict[str, type[from_views.FromViews]] = {
    "spectral_contrastive": from_views.SpectralContrastive,
    "barlow_twins": from_views.BarlowTwins,
    "vicreg": from_views.Vicreg,
    "scarf": from_views.Scarf,
    "global_contrastive": from_views.GlobalContrastive,
    "reconstruction": from_views.Reconstruction,
}
_FROM_KERNELS = {"kernel_walk": KernelWalk, "kernel": KernelFit}
_PAIRWISE = ("scarf", "global_contrastive", *_FROM_KERNELS)
_ROWS_TO_WHITEN = 5000
# Below this many multiplications per step, a further thread spends longer waiting than working.
_WORK_PER_THREAD = 20_000_000


@dataclass(frozen=True)
class Learned:
    functions: list[NeuralFunction]  # per tower
    eigenvalues: Floats  # of those that did not collapse
    shares: Floats
    history: History


def learn(
    recipe: RunSettings,
    tables: Sequence[tuple[Floats, Layout]],
    kernels: Sequence[Similarity],
    device: torch.device,
    machine: Machine,
    seed: int,
) -> Learned:
    """`tables` holds X, and the paired table if there is one."""
    rng, n_threads = np.random.default_rng(seed), _useful_threads(recipe, tables[0][0], machine)
    if device.type == "cpu":
        machine.require(_working_bytes(recipe, tables[0][0]), f"Training on batches of {recipe.batch_size:,}")
    with torch_state.threads(n_threads), torch_state.seeded(seed, device):
        sides = [Side.of(matrix, layout, device, rng) for matrix, layout in tables]
        lesson = _lesson(recipe, sides, kernels, rng)
        history = train(lesson, rng)
        if history.stopped == "diverged" and history.best.step == 0:
            last = history.checks[-1]
            raise InputError(
                f"Training diverged: by step {last.step} the loss was {last.loss:.3g}, and "
                f"{last.held_out_loss:.3g} on held-out rows. Lower learning_rate from {recipe.learning_rate}."
            )
        shares = history.best.shares / history.best.shares.sum(dtype=np.float64)
        with torch.no_grad():
            spectrum = lesson.spectrum(shares)
        functions, eigenvalues = _eigenfunctions(lesson, sides, spectrum, shares, n_threads, rng)
    return Learned(functions, eigenvalues, shares, history)


def _lesson(
    recipe: RunSettings, sides: Sequence[Side], kernels: Sequence[Similarity], rng: np.random.Generator
) -> PretextTask:
    if recipe.objective in _FROM_VIEWS:
        return _FROM_VIEWS[recipe.objective](recipe, sides[0], rng)
    if recipe.objective in _FROM_KERNELS:
        return _FROM_KERNELS[recipe.objective](recipe, sides[0], kernels, rng)
    return SpectralClip(recipe, sides[0], sides[1] if len(sides) > 1 else None, rng)


def _eigenfunctions(
    lesson: PretextTask,
    sides: Sequence[Side],
    spectrum: Ordering,
    shares: Floats,
    n_threads: int,
    rng: np.random.Generator,
) -> tuple[list[NeuralFunction], Floats]:
    """Per tower, white on the rows, with the collapsed ones last and 0; and the others' eigenvalues."""
    viewers = tuple(viewer.frozen() for viewer in lesson.averaged())
    rows = np.sort(rng.permutation(len(sides[0].matrix))[:_ROWS_TO_WHITEN])
    functions, values = [], []
    for tower, side, directions in zip(
        lesson.towers, (sides[0], sides[-1]), spectrum.directions, strict=False
    ):
        network, view_shares = tower.frozen(n_threads), tuple(shares[: len(viewers)].tolist())
        rough = NeuralFunction(tower.columns, network, viewers, view_shares, np.zeros(0), directions)
        outputs = rough.outputs(side.matrix[rows])
        white = replace(rough, origin=outputs.mean(axis=0), directions=whitened(outputs, directions))
        functions.append(white)
        values.append((outputs - white.origin) @ white.directions)
    alive = functions[0].directions.any(axis=0)
    # The second tower follows the first one's signs, so that partners stay positively correlated.
    signs = np.where((values[0] ** 3).sum(axis=0) < 0, -1.0, 1.0)
    placed = np.diag(signs)[:, alive] @ np.eye(alive.sum(), lesson.recipe.n_components)
    return [replace(f, directions=f.directions @ placed) for f in functions], spectrum.eigenvalues[alive]


def _useful_threads(recipe: RunSettings, matrix: Floats, machine: Machine) -> int:
    if recipe.network is not None:
        return machine.threads
    work = min(recipe.batch_size, len(matrix)) * _default_size(recipe, matrix)[0]
    return int(np.clip(work // _WORK_PER_THREAD, 1, machine.threads))


def _working_bytes(recipe: RunSettings, matrix: Floats) -> int:
    """Roughly: Adam's four copies of the weights and the best ones, activations, and rows × rows scores."""
    weights, units = _default_size(recipe, matrix) if recipe.network is None else (0, matrix.shape[1])
    rows = min(recipe.batch_size, len(matrix))
    return 4 * (5 * weights + 8 * rows * units + 8 * rows**2 * (recipe.objective in _PAIRWISE))


def _default_size(recipe: RunSettings, matrix: Floats) -> tuple[int, int]:
    """About how many weights and units the default network has."""
    widths = np.array([matrix.shape[1] + 4 * min(matrix.shape[1], 256), *recipe.hidden, recipe.n_components])
    return int(widths[:-1] @ widths[1:]), int(widths.sum())
