"""From rows and settings to ordered eigenfunctions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from fewlabel._arrays import Floats
from fewlabel._columns.layout import Layout
from fewlabel._compute.machine import Machine
from fewlabel._neural.loop import History, seeded, threads, train
from fewlabel._neural.networks import NeuralFunction, Ordering, whitened
from fewlabel._neural.objectives import TASKS, DeviceMatrix, PretextTask
from fewlabel._neural.run_settings import LoopSettings, RunSettings
from fewlabel._neural.similarities import Similarity

_PAIRWISE = ("scarf", "global_contrastive", "kernel_walk", "kernel")
_ROWS_TO_WHITEN = 5000
# Below this many multiplications per step, a further thread spends longer waiting than working.
_WORK_PER_THREAD = 20_000_000


def learn(
    settings: RunSettings,
    tables: Sequence[tuple[Floats, Layout]],
    kernels: Sequence[Similarity],
    device: torch.device,
    machine: Machine,
    seed: int,
) -> tuple[list[NeuralFunction], Floats, Floats, History]:
    """From X and any paired table: the towers, the eigenvalues that did not collapse, the members' shares."""
    rng, X = np.random.default_rng(seed), tables[0][0]
    n_threads = useful_threads(settings, X, settings.n_components, machine)
    if device.type == "cpu":
        machine.require(_working_bytes(settings, X), f"Training on batches of {settings.batch_size:,}")
    with threads(n_threads), seeded(seed, device):
        inputs = [DeviceMatrix.of(matrix, layout, device, rng) for matrix, layout in tables]
        task = TASKS[settings.objective](settings, inputs, kernels, rng)
        history = train(task, rng)
        shares = history.best.shares / history.best.shares.sum(dtype=np.float64)
        with torch.no_grad():
            spectrum = task.spectrum(shares)
        return *_eigenfunctions(task, spectrum, shares, n_threads), shares, history


def _eigenfunctions(
    task: PretextTask, spectrum: Ordering, shares: Floats, n_threads: int
) -> tuple[list[NeuralFunction], Floats]:
    """Per tower, white on the rows, with the collapsed ones last and 0; and the others' eigenvalues."""
    samplers = tuple(sampler.frozen() for sampler in task.averaged())
    rows = np.sort(task.rng.permutation(len(task.data.matrix))[:_ROWS_TO_WHITEN])
    functions, values = [], []
    for tower, data, directions in zip(task.towers, task.inputs, spectrum.directions, strict=True):
        network, view_shares = tower.frozen(n_threads), tuple(shares[: len(samplers)].tolist())
        rough = NeuralFunction(tower.columns, network, samplers, view_shares, np.zeros(0), directions)
        outputs = rough.outputs(data.matrix[rows])
        white = replace(rough, origin=outputs.mean(axis=0), directions=whitened(outputs, directions))
        functions.append(white)
        values.append((outputs - white.origin) @ white.directions)
    alive = functions[0].directions.any(axis=0)
    # The second tower follows the first one's signs, so that partners stay positively correlated.
    signs = np.where((values[0] ** 3).sum(axis=0) < 0, -1.0, 1.0)
    placed = np.diag(signs)[:, alive] @ np.eye(alive.sum(), task.settings.n_components)
    return [replace(f, directions=f.directions @ placed) for f in functions], spectrum.eigenvalues[alive]


def useful_threads(settings: LoopSettings, matrix: Floats, outputs: int, machine: Machine) -> int:
    if settings.network is not None:
        return machine.threads
    work = min(settings.batch_size, len(matrix)) * _default_size(settings, matrix, outputs)[0]
    return int(np.clip(work // _WORK_PER_THREAD, 1, machine.threads))


def _working_bytes(settings: RunSettings, matrix: Floats) -> int:
    """Roughly: Adam's four copies of the weights and the best ones, activations, and rows × rows scores."""
    weights, units = 0, matrix.shape[1]
    if settings.network is None:
        weights, units = _default_size(settings, matrix, settings.n_components)
    rows = min(settings.batch_size, len(matrix))
    return 4 * (5 * weights + 8 * rows * units + 8 * rows**2 * (settings.objective in _PAIRWISE))


def _default_size(settings: LoopSettings, matrix: Floats, outputs: int) -> tuple[int, int]:
    """About how many weights and units the default network has."""
    widths = np.array([matrix.shape[1] + 4 * min(matrix.shape[1], 256), *settings.hidden, outputs])
    return int(widths[:-1] @ widths[1:]), int(widths.sum())
