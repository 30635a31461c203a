"""Warn when a risk did not do what its user will expect."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewlabel._learn.training import Training
from fewlabel._messages import Notice
from fewlabel._spectral.functions import Function
from fewlabel.losses import _logistic

IDLE_WEIGHTS = "idle-weights"
_CHECKED_ROWS = 1000


def risk_warnings(training: Training, scores: Function, classes: Sequence[Any]) -> list[Notice]:
    found = []
    if _weights_are_idle(training, scores):
        remedies = "loss='polynomial', logit_adjustment= or oversample=" if classes else "oversample="
        found.append(idle_weights(f"use {remedies}, or "))
    if classes and training.objective.traits.trims:
        targets = training.labels.targets
        kept = training.labels.weighted(training.weights).counted @ targets
        if len(lost := np.flatnonzero(2 * kept < targets.sum(axis=0))):
            message = (
                f"Trimming set aside most labels of {', '.join(repr(classes[i]) for i in lost[:5])}. If "
                "those are rare rather than wrong, drop a smaller share, or balance the classes as well."
            )
            found.append(Notice("class-trimmed", message))
    return found


def idle_weights(remedies: str = "") -> Notice:
    return Notice(
        IDLE_WEIGHTS,
        "The model fits its labels almost exactly, so the risk's row weights changed next to nothing. "
        f"If a group is still served badly, {remedies}label more of it.",
    )


def _weights_are_idle(training: Training, scores: Function) -> bool:
    """A fit with next to no training loss is the same fit under any weights."""
    objective = training.objective
    slow_tail = objective.head.loss not in (None, _logistic)  # or the user's own, which may have one
    remedied = slow_tail or objective.logit_adjustment or objective.oversample
    if objective.traits.is_mean or objective.traits.trims or remedied:
        return False
    labels = training.labels[:_CHECKED_ROWS]
    misfit = np.square(scores(training.pool.rows.part(labels.rows)) - labels.targets).sum(axis=1)
    weights = training.weights[:_CHECKED_ROWS]
    spread = np.square(labels.targets - weights @ labels.targets / weights.sum()).sum(axis=1)
    return bool(weights @ misfit < 0.01 * weights @ spread)
