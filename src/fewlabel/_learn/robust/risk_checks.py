"""Warn when a risk did not do what its user will expect."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewlabel._learn.training import Training
from fewlabel._spectral.functions import Function
from fewlabel.risks import Mean, Trimmed

INTERPOLATES = "The model fits its labels almost exactly, so the risk's row weights changed next to nothing."
_CHECKED_ROWS = 1000


def risk_warnings(training: Training, scores: Function, classes: Sequence[Any]) -> list[str]:
    found = []
    if _weights_are_idle(training, scores):
        remedies = "loss='polynomial', logit_adjustment= or oversample=" if classes else "oversample="
        found.append(f"{INTERPOLATES} If a group is still served badly, use {remedies}, or label more of it.")
    if classes and isinstance(training.objective.risk, Trimmed):
        targets = training.labels.targets
        kept = training.labels.weighted(training.weights).counted @ targets
        if len(lost := np.flatnonzero(2 * kept < targets.sum(axis=0))):
            found.append(
                f"Trimming set aside most labels of {', '.join(repr(classes[i]) for i in lost[:5])}. If "
                "those are rare rather than wrong, drop a smaller share, or balance the classes as well."
            )
    return found


def _weights_are_idle(training: Training, scores: Function) -> bool:
    """A fit with next to no training loss is the same fit under any weights."""
    objective = training.objective
    remedied = objective.loss == "polynomial" or objective.logit_adjustment or objective.oversample
    if isinstance(objective.risk, Mean | Trimmed) or remedied:
        return False
    labels = training.labels[:_CHECKED_ROWS]
    misfit = np.square(scores(training.pool.rows.part(labels.rows)) - labels.targets).sum(axis=1)
    weights = training.weights[:_CHECKED_ROWS]
    spread = np.square(labels.targets - weights @ labels.targets / weights.sum()).sum(axis=1)
    return bool(weights @ misfit < 0.01 * weights @ spread)
