"""What the held-out predictions show: which classes are mixed up, and whether confidence is earned."""

from dataclasses import dataclass

import numpy as np

from fewlabel._learn.model.fitted_model import FittedModel, LabeledRows
from fewlabel._report.charts import Chart

_MOST_CLASSES, _MOST_MIX_UPS, _MOST_POINTS = 12, 3, 600
_MOST_BINS, _ROWS_PER_BIN = 8, 12
_FEWEST_TO_BALANCE, _HARDLY_EVER = 5, 0.25


@dataclass(frozen=True)
class ConfusionRow:
    name: str
    counts: list[int]  # per class that is shown
    elsewhere: int
    total: int
    right: int


@dataclass(frozen=True)
class Confusion:
    rows: list[ConfusionRow]
    hidden: int  # classes, each with fewer errors than those shown
    mix_ups: list[tuple[str, str, int]]  # the label, the prediction and how often


@dataclass(frozen=True)
class Residuals:
    chart: Chart
    usual: float  # half of the errors are smaller
    large: float  # nine in ten are


@dataclass(frozen=True)
class ReliabilityDiagram:
    chart: Chart
    rows_per_point: int
    predicted: float  # the mean confidence, or the mean prediction
    found: float  # the share that was right, or the mean label


def confusion(model: FittedModel) -> Confusion:
    judges, names = model.labeled.judges(), model.class_names
    cells = judges.labels.astype(np.int64) * len(names) + judges.held_out
    counts = np.bincount(cells, minlength=len(names) ** 2).reshape(len(names), -1)
    wrong = counts - np.diag(counts.diagonal())
    shown = np.sort(np.argsort(-wrong.sum(axis=0) - wrong.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    totals = counts.sum(axis=1).tolist()
    rows = [
        ConfusionRow(names[at], row.tolist(), totals[at] - int(row.sum()), totals[at], int(counts[at, at]))
        for at, row in zip(shown, counts[np.ix_(shown, shown)], strict=True)
    ]
    worst = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:_MOST_MIX_UPS], wrong.shape)
    mix_ups = [(names[i], names[j], int(wrong[i, j])) for i, j in zip(*worst, strict=True) if wrong[i, j]]
    return Confusion(rows, len(names) - len(shown), mix_ups)


def neglected_class(model: FittedModel) -> tuple[str, float] | None:
    """A small class that a fit for the mean error hardly ever predicts, and its recall."""
    if model.classes is None:
        return None
    judges = model.labeled.judges()
    given = np.bincount(judges.labels, minlength=len(model.classes))
    rate = np.bincount(judges.held_out, minlength=len(given)) / np.maximum(given, 1)
    # Balancing can help only a class that is smaller than the rest, and has a few labels to learn from.
    rate[(given < _FEWEST_TO_BALANCE) | (given >= given.mean())] = np.inf
    name = model.classes.tolist()[rate.argmin()]
    return (str(name), model.assessment.recall.get(name, 0.0)) if rate.min() <= _HARDLY_EVER else None


def residuals(labeled: LabeledRows) -> Residuals:
    given, predicted = labeled.labels, labeled.held_out
    usual, large = np.quantile(np.abs(given - predicted), [0.5, 0.9]).tolist()
    shown = np.random.default_rng(0).permutation(len(given))[:_MOST_POINTS]
    return Residuals(Chart.on_diagonal(predicted[shown], given[shown]), usual, large)


def calibration(labeled: LabeledRows) -> ReliabilityDiagram | None:
    given, probabilities, classify = labeled.labels, labeled.probabilities, labeled.probabilities is not None
    if (bins := min(len(given) // _ROWS_PER_BIN, _MOST_BINS)) < 2:
        return None
    predicted = labeled.held_out if probabilities is None else probabilities.max(axis=1).astype(float)
    found = (labeled.held_out == given).astype(float) if classify else given
    # Shuffled first, or rows of equal confidence would be binned in the table's order, often by class.
    shuffled = np.random.default_rng(0).permutation(len(given))
    parts = np.array_split(shuffled[np.argsort(predicted[shuffled], kind="stable")], bins)
    x, y = (np.array([values[part].mean() for part in parts]) for values in (predicted, found))
    chart = Chart.on_diagonal(x, y, 0, 1, shares=True) if classify else Chart.on_diagonal(x, y)
    return ReliabilityDiagram(chart, len(given) // bins, float(predicted.mean()), float(found.mean()))
