"""Error against the number of labels, from quick refits on parts of the labels."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel._arrays import Ints
from fewlabel._learn.assess.assessment import row_errors
from fewlabel._learn.robust.objective import Objective
from fewlabel._learn.select.candidates import Candidate
from fewlabel._learn.training import train
from fewlabel._report.charts import Axis, Chart
from fewlabel._report.shown_rows import ShownRows
from fewlabel.risks import Mean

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
    results = [[_refit(sample, candidates[:_PRIORS], turn, size) for turn in turns] for size in sizes]
    counts, errors = np.mean(results, axis=1).T
    errors = errors if sample.classify else sample.spread * np.sqrt(errors)
    counted, total = counts.round().astype(int).tolist(), len(sample.model.labeled)
    y = Axis.over(0, errors, *assessment.interval, assessment.baseline_error, shares=sample.classify)
    chart = Chart(Axis.of_counts([*counted, total]), y, list(zip(counted, errors.tolist(), strict=True)))
    names = [candidate.name for candidate in candidates[:_PRIORS]]
    return LearningCurve(chart, total, names, repeats, sample.risk == Mean())


def _refit(sample: ShownRows, candidates: list[Candidate], ranks: Ints, size: int) -> tuple[float, float]:
    """The labels in the first `size` units, and the mean error of a fit to them on the other labels."""
    pool, training = sample.pool, np.flatnonzero(ranks < size)
    few = replace(sample.labels[training], units=ranks[training], folds=ranks[training] % _FOLDS)
    test = sample.labels[np.flatnonzero(ranks >= size)[:_MOST_TESTED]]
    blend = train(pool, few, Objective(), lambda _: candidates, verbose=False).blend
    return len(few), float(row_errors(blend.function()(pool.rows.part(test.rows)), test).mean())
