"""Charts of quality: which classes are mixed up, whether confidence holds, and the learning curve."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._learn.assess.assessment import row_errors
from fewlabel._learn.assess.calibration import TagCalibration
from fewlabel._learn.model.fitted_model import FittedModel, LabeledRows
from fewlabel._learn.select.candidates import TREES, Candidate
from fewlabel._learn.select.objective import Objective
from fewlabel._learn.select.training import train
from fewlabel._report.shown_rows import ShownRows
from fewlabel._target.tasks import Tags, TargetTask
from fewlabel._wording import to_step
from fewlabel.priors._trees import Boosting
from fewlabel.risks import Mean

# Where the marks of a chart go, in percent of its frame.
#
# The template draws them as SVG. Its text then keeps one size at any width, in any script.

_MOST_STEPS = 4


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    logarithmic: bool = False

    @classmethod
    def over(cls, *values: float | Floats, shares: bool = False) -> "Axis":
        """Holds all the values, with ticks at round ones."""
        joined = np.hstack(values).astype(float)
        low, high = float(np.nanmin(joined)), float(np.nanmax(joined))
        if high - low <= 1e-12 * abs(high):
            high = low + (0.1 if shares else abs(low) or 1.0)
        power = 10.0 ** math.floor(math.log10((high - low) / _MOST_STEPS))
        step = next(power * each for each in (1, 2, 5, 10) if high - low <= (_MOST_STEPS + 1) * power * each)
        marks = [at * step for at in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]
        names = [f"{100 * mark:.3g}%" if shares else to_step(mark, step) for mark in marks]
        margin = 0.04 * (high - low)
        return cls(low - margin * bool(low), high + margin, tuple(zip(marks, names, strict=True)))

    @classmethod
    def of_counts(cls, counts: list[int]) -> "Axis":
        """Each doubling takes the same room."""
        room = (max(counts) / min(counts)) ** 0.15
        apart = [count for count, after in pairwise([*counts, math.inf]) if after / count >= room]
        ticks = tuple((count, f"{count:,.0f}") for count in apart)
        margin = (max(counts) / min(counts)) ** 0.07
        return cls(min(counts) / margin, max(counts) * margin, ticks, logarithmic=True)

    def right(self, value: float) -> str:
        return f"{self._percent(value):.1f}%"

    def up(self, value: float) -> str:
        return f"{100 - self._percent(value):.1f}%"

    def _percent(self, value: float) -> float:
        if self.logarithmic:
            return 100 * math.log(value / self.low) / math.log(self.high / self.low)
        return 100 * (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    points: list[tuple[float, float]]

    @classmethod
    def on_diagonal(cls, x: Floats, y: Floats, *also: float, shares: bool = False) -> "Chart":
        """For two things that ought to be equal."""
        axis = Axis.over(x, y, *also, shares=shares)
        return cls(axis, axis, list(zip(x.tolist(), y.tolist(), strict=True)))


# What the held-out predictions show: which classes are mixed up, and whether confidence is earned.

_MOST_CLASSES, _MOST_MIX_UPS, _MOST_POINTS = 12, 3, 600
_MOST_BINS, _ROWS_PER_BIN = 8, 12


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
    judges, names = model.labeled.judges(), model.task.names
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


def residuals(labeled: LabeledRows) -> Residuals:
    given, predicted = labeled.labels, labeled.held_out
    usual, large = np.quantile(np.abs(given - predicted), [0.5, 0.9]).tolist()
    shown = np.random.default_rng(0).permutation(len(given))[:_MOST_POINTS]
    return Residuals(Chart.on_diagonal(predicted[shown], given[shown]), usual, large)


def calibration(labeled: LabeledRows, task: TargetTask) -> ReliabilityDiagram | None:
    given, probabilities, classify = labeled.labels, labeled.probabilities, labeled.probabilities is not None
    if (bins := min(len(given) // _ROWS_PER_BIN, _MOST_BINS)) < 2:
        return None
    predicted = labeled.held_out if probabilities is None else task.confidence(probabilities).astype(float)
    found = 1 - task.errors(labeled.held_out, given) if classify else given
    # Shuffled first, or rows of equal confidence would be binned in the table's order, often by class.
    shuffled = np.random.default_rng(0).permutation(len(given))
    parts = np.array_split(shuffled[np.argsort(predicted[shuffled], kind="stable")], bins)
    x, y = (np.array([values[part].mean() for part in parts]) for values in (predicted, found))
    chart = Chart.on_diagonal(x, y, 0, 1, shares=True) if classify else Chart.on_diagonal(x, y)
    return ReliabilityDiagram(chart, len(given) // bins, float(predicted.mean()), float(found.mean()))


# Error against the number of labels, from quick refits on parts of the labels.

_PRIORS, _REPEATS, _FOLDS = 2, 4, 3
_FEWEST_UNITS, _MOST_LABELS, _MOST_TESTED = 6, 400, 500
# What keeps the refits to seconds: labels × classes, columns, and links, which no sample can thin out.
_MOST_TARGETS, _MANY_CLASSES, _MANY_COLUMNS = 100_000, 50, 500
_MANY_LINKS, _MOST_LINKS = 30_000, 200_000


@dataclass(frozen=True)
class LearningCurve:
    chart: Chart  # its points are the refits
    labels: int  # the model's own
    priors: list[str]
    repeats: int
    comparable: bool  # the model minimises the mean error, as the refits do


def learning_curve(sample: ShownRows, candidates: list[Candidate]) -> LearningCurve | None:
    """`candidates` come heaviest first. None where the labels are too few to split."""
    labels, assessment = sample.labels, sample.model.assessment
    n_units = int(labels.units.max()) + 1
    outputs, n_links = labels.targets.shape[1], sample.n_links
    largest = min(n_units // 2, min(_MOST_LABELS, _MOST_TARGETS // outputs) * n_units // len(labels))
    sizes = [size for size in (largest // 4, largest // 2, largest) if size >= _FEWEST_UNITS]
    if not sizes or not candidates or n_links > _MOST_LINKS:
        return None
    slow = len(sample.pool.layout.source) > _MANY_COLUMNS or outputs > _MANY_CLASSES or n_links > _MANY_LINKS
    repeats = 1 if slow else _REPEATS
    # Each repeat starts further round one order of the units, so that between them they use all.
    ranks = sample.pool.rng("curve").permutation(n_units)[labels.units]
    turns = [(ranks + repeat * n_units // repeats) % n_units for repeat in range(repeats)]
    # A fit on so few labels would not boost, which takes as long there as on many.
    candidates = [TREES if isinstance(each.prior, Boosting) else each for each in candidates[:_PRIORS]]
    results = [[_refit(sample, candidates, turn, size) for turn in turns] for size in sizes]
    counts, errors = np.mean(results, axis=1).T
    errors = errors if sample.classify else sample.spread * np.sqrt(errors)
    counted, total = counts.round().astype(int).tolist(), len(sample.model.labeled)
    y = Axis.over(0, errors, *assessment.interval, assessment.baseline_error, shares=sample.classify)
    chart = Chart(Axis.of_counts([*counted, total]), y, list(zip(counted, errors.tolist(), strict=True)))
    names = [candidate.name for candidate in candidates]
    return LearningCurve(chart, total, names, repeats, sample.risk == Mean())


def _refit(sample: ShownRows, candidates: list[Candidate], ranks: Ints, size: int) -> tuple[float, float]:
    """The labels in the first `size` units, and the mean error of a fit to them on the other labels."""
    pool, training = sample.pool, np.flatnonzero(ranks < size)
    few = replace(sample.labels[training], units=ranks[training], folds=ranks[training] % _FOLDS)
    test = sample.labels[np.flatnonzero(ranks >= size)[:_MOST_TESTED]]
    blend = train(pool, few, Objective(), lambda _: candidates, verbose=False).blend
    scores = blend.function()(pool.rows.part(test.rows))
    if isinstance(task := sample.task, Tags):
        outputs = TagCalibration.fit(blend.held_out[:, :-1], few.targets[:, :-1] > 0)(scores[:, :-1])
        return len(few), float(task.errors(task.decide(outputs), test.targets[:, :-1] > 0).mean())
    return len(few), float(row_errors(scores, test).mean())
