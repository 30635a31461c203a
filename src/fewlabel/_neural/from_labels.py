"""Training a network on classes, under a risk."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.layout import Layout
from fewlabel._compute.machine import Machine, slices
from fewlabel._neural.fitting import useful_threads
from fewlabel._neural.loop import Batch, History, TrainingTask, on_device, on_host, seeded, threads, train
from fewlabel._neural.networks import Network
from fewlabel._neural.objectives import DeviceMatrix
from fewlabel._neural.run_settings import LoopSettings
from fewlabel.losses import _MarginLoss
from fewlabel.risks import Risk


@dataclass(frozen=True)
class Examples:
    matrix: Floats
    classes: Ints
    groups: Ints  # crossed with the classes, if the risk asks for that
    weights: Floats

    def __getitem__(self, rows: Ints) -> "Examples":
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))


class Classification(TrainingTask):
    """Each step weights its batch as the risk does. The gradient of a risk is that of the weighted mean."""

    def __init__(
        self,
        settings: LoopSettings,
        examples: Examples,
        validation: Examples,
        data: DeviceMatrix,
        n_classes: int,
        risk: Risk,
        loss: _MarginLoss,
    ) -> None:
        self.settings, self._risk, self._loss = settings, risk, loss
        self._examples, self._validation, self._data = examples, validation, data
        self._by_groups = risk._traits().by_groups
        # A batch must show every group, so a small one comes round more often and weighs less each time.
        sizes = np.bincount(examples.groups * self._by_groups)
        repeats = np.ceil(sizes[sizes > 0].mean() / sizes[examples.groups * self._by_groups]).astype(int)
        self.trained, self._weights = np.arange(len(repeats)).repeat(repeats), examples.weights / repeats
        self.model = self.tower = data.tower(settings, n_classes, settings.network)
        self.accuracies: list[tuple[float, float]] = []  # per check: of all held-out rows, of the worst group

    def draw(self, member: int, rows: Ints, *, held_out: bool) -> Batch:
        examples = self._examples
        return self._data[rows], examples.classes[rows], examples.groups[rows], self._weights[rows]

    def loss(self, batch: Batch) -> Tensor:
        rows, classes, groups, weights = batch
        margins = _margins(self.tower(rows), classes)
        value, slopes = self._risk_and_slopes(on_host(margins), groups, weights)
        # The value is the risk's, and the gradient that of the margins under these slopes.
        return value + on_device(slopes, margins.device) @ (margins - margins.detach())

    def held_out_check(self) -> Callable[[], float]:
        held_out, rows = self._validation, on_device(self._validation.matrix, self._data.tensor.device)
        groups = np.unique(held_out.groups, return_inverse=True)[1]

        def check() -> float:
            logits = torch.cat(
                [self.tower(rows[tile]) for tile in slices(len(rows), 4 * self.settings.batch_size)]
            )
            right = held_out.weights * (on_host(logits.argmax(dim=1)) == held_out.classes)
            by_group = np.bincount(groups, right) / np.bincount(groups, held_out.weights)
            self.accuracies.append((right.sum() / held_out.weights.sum(), by_group.min()))
            margins = on_host(_margins(logits, held_out.classes))
            return self._risk_and_slopes(margins, held_out.groups, held_out.weights)[0]

        return check

    def _risk_and_slopes(self, margins: Floats, groups: Ints, weights: Floats) -> tuple[float, Floats]:
        if not np.isfinite(margins).all():  # for the loop to report
            return math.nan, np.zeros(len(margins))
        losses, slopes = self._loss(margins.astype(float))
        worst = self._risk._weights_of_counted(losses, groups * self._by_groups, weights)
        return float(worst @ losses), worst * slopes


def learn_classes(
    settings: LoopSettings,
    examples: Examples,
    held_out: Bools | None,
    layout: Layout,
    n_classes: int,
    objective: tuple[Risk, _MarginLoss],
    device: torch.device,
    machine: Machine,
    seed: int,
) -> tuple[Network, History, Floats]:
    """Also gives the accuracies at each check."""
    rng = np.random.default_rng(seed)
    n_threads = useful_threads(settings, examples.matrix, n_classes, machine)
    if held_out is None:
        strata = examples.groups * n_classes + examples.classes
        parts = settings.split(np.arange(len(strata)), rng, strata)
    else:
        parts = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    examples, validation = examples[parts[0]], examples[parts[1]]
    with threads(n_threads), seeded(seed, device):
        data = DeviceMatrix.of(examples.matrix, layout, device, rng)
        task = Classification(settings, examples, validation, data, n_classes, *objective)
        history = train(task, rng)
        return task.tower.frozen(n_threads), history, np.array(task.accuracies)


def _margins(logits: Tensor, classes: Ints) -> Tensor:
    """The true class's logit, less the log-sum-exp of the others."""
    own = on_device(classes, logits.device)[:, None]
    return logits.gather(1, own)[:, 0] - logits.scatter(1, own, -torch.inf).logsumexp(dim=1)
