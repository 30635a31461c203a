"""What the model rests on: its columns, its priors, and the spectrum of the heaviest."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Ints
from fewlabel._learn.select.candidates import Candidate
from fewlabel._report.quality import Axis, Chart
from fewlabel._report.shown_rows import ShownRows
from fewlabel.priors._base import KernelPrior

# Which columns do the predictions depend on?

_MOST_TRIED, _MOST_SHOWN = 40, 10
_ROWS, _FEWEST_ROWS, _CELLS = 250, 25, 50_000
_ROUNDING = 5e-4


@dataclass(frozen=True)
class Influence:
    """How far the predictions move when one column is shuffled among the rows."""

    columns: list[tuple[int, str, float]]  # position in the table, name and movement, largest first
    tried: int
    used: int


def influence(sample: ShownRows) -> Influence | None:
    pool, layout = sample.pool, sample.pool.layout
    if not layout.names:
        return None
    # Unlabeled rows come last in the pool, and they are the ones that get predictions.
    count = int(np.clip(_CELLS // (len(layout.source) + sample.predicted.shape[1]), _FEWEST_ROWS, _ROWS))
    chosen = np.arange(len(pool))[-count:]
    others, tried = pool.rng("shuffle").permutation(chosen), _likeliest(sample)
    # One copy of the rows for each column, and a last one with the rows of the user's table swapped.
    copies = pool.rows.subset(np.tile(chosen, len(tried) + 1))
    for copy, column in zip(np.split(copies.matrix, len(tried) + 1), tried, strict=False):
        copy[:, layout.source == column] = pool.rows.matrix[np.ix_(others, layout.source == column)]
    contents = {
        name: cells.take(np.concatenate([*(others if str(at) == name else chosen for at in tried), chosen]))
        for name, cells in zip(pool.rows.contents.column_names, pool.rows.contents.columns, strict=True)
    }
    picked = pool.positions[np.r_[np.tile(chosen, len(tried)), others]]
    copies = replace(copies, picked=picked, contents=pa.table(contents))
    after = sample.model.outputs(copies).reshape(len(tried) + 1, len(chosen), -1)
    change = np.abs(after - sample.predicted[chosen])
    # What one class gains, the others lose. Tags move apart from each other, so the furthest counts.
    moved_by = change.sum(axis=2) / 2 if sample.task.name == "classify" else change.max(axis=2)
    *moves, swapped = moved_by.mean(axis=1)
    if swapped > _ROUNDING * sample.spread:
        return None  # A user's own encoder reads the table itself, not the shuffled matrix.
    ranked = sorted(zip(moves, tried, strict=True), reverse=True)[:_MOST_SHOWN]
    columns = [
        (layout.positions[at], layout.names[at], float(moved))
        for moved, at in ranked
        if moved > _ROUNDING * sample.spread
    ]
    return Influence(columns, len(tried), len(layout.names)) if columns else None


def _likeliest(sample: ShownRows) -> Ints:
    """The columns that go most closely with the predictions. Shuffling thousands would take minutes."""
    layout, matrix = sample.pool.layout, sample.pool.rows.matrix
    if len(layout.names) <= _MOST_TRIED:
        return np.arange(len(layout.names))
    predicted = (sample.predicted - sample.predicted.mean(axis=0)) / (sample.spread or 1)
    likeness = np.square(matrix.T @ predicted).sum(axis=1) / (matrix.var(axis=0) + 1e-12)
    return np.argsort(-np.bincount(layout.source, likeness), kind="stable")[:_MOST_TRIED]


# What the model is made of: its priors, their weights, and the spectrum of the heaviest kernel.

_MOST_PRIORS, _COMPONENTS = 8, 16
_MOST_LINKS = 30_000  # beyond which the eigensolver would take most of the report's time
_STRENGTHS = Axis(0, 1, ((0, "0%"), (0.5, "50%"), (1, "100%")))

_MEANINGS = {
    "boosted trees": "Labels follow many small if-then rules, added up.",
    "class names": "A row belongs to the class whose name it resembles.",
    "clusters": "Rows in the same cluster are alike.",
    "contents and rank distance": "Rows that say or show much the same, and rank alike, are alike.",
    "distance": "Rows with close values are alike.",
    "embeddings": "Rows that mean or show much the same are alike.",
    "few columns": "A few columns carry the effect, and rows that are close in them are alike.",
    "few columns, unskewed": "A few columns carry the effect, once their long tails are shortened.",
    "hints": "A row belongs to the class that its own hint and its neighbors' hints name.",
    "hints, corrected": "The hints are right, but for mistakes that alike rows share.",
    "lightly smoothed embeddings": "Rows with much the same words, meaning or neighbors are alike.",
    "linear": "Each column pushes the label steadily one way.",
    "linear in contents": "Each word, topic and column pushes the label steadily one way.",
    "linear in ranks": "The higher a row ranks in a column, the further its label moves.",
    "links": "Linked rows are alike.",
    "n-grams": "Rows that share rare words or parts of words are alike.",
    "neighbor graph": "Rows joined by a chain of close neighbors are alike.",
    "neighbors' hints": "A row belongs to the class that its neighbors' hints name.",
    "neighbors' hints, corrected": "The neighbors' hints are right, but for mistakes that alike rows share.",
    "rank distance": "Rows that rank alike in each column are alike.",
    "relevant columns": "Rows that are close in the columns that matter most are alike.",
    "relevant curves": "A few columns matter, each along a curve of its own.",
    "self-taught distance": "Close rows are alike, in the directions that seem to part the classes.",
    "short rules": "A threshold or two, or a short if-then rule, nearly decides the class.",
    "smoothed embeddings": "Rows whose neighbors mean or show much the same are alike.",
    "smoothed n-grams": "Rows whose neighbors use much the same words are alike.",
    "spreading over links": "Labels spread along the links.",
    "trees": "Labels follow if-then rules.",
    "whitened distance": "Close rows are alike, ignoring the ways in which neighbors differ.",
}


@dataclass(frozen=True)
class WeightedPrior:
    name: str
    weight: float
    meaning: str


@dataclass(frozen=True)
class SpectrumChart:
    prior: str
    chart: Chart  # each eigenvalue over the first


def weighted_priors(weights: dict[str, float]) -> list[WeightedPrior]:
    heaviest = sorted(weights.items(), key=lambda item: -item[1])[:_MOST_PRIORS]
    return [
        WeightedPrior(name, weight, _MEANINGS.get(name.removesuffix(", Box-Cox"), ""))
        for name, weight in heaviest
        if weight > 0
    ]


def blended_candidates(sample: ShownRows) -> list[Candidate]:
    """Those that have weight in the model, heaviest first."""
    weights = sample.model.assessment.weights
    found = sample.subject.estimator._candidates(sample.pool, sample.zero, sample.labels)
    return sorted((each for each in found if weights.get(each.name)), key=lambda each: -weights[each.name])


def spectrum(sample: ShownRows, candidates: list[Candidate]) -> SpectrumChart | None:
    """The eigenvalues of the centred kernel, for the heaviest prior that needs no labels."""
    pool = sample.pool
    if sample.n_links > _MOST_LINKS:
        candidates = [each for each in candidates if each.name != "links"]
    for candidate in candidates:
        if isinstance(candidate.prior, KernelPrior):
            kernel = candidate.prior._kernels(pool)[0].filtered(candidate.filters)[0]
            values = kernel.features().centred().eigenfunctions(_COMPONENTS)[0]
            if len(values) > 1:
                ticks = tuple((at, str(at)) for at in range(1, len(values) + 1, 1 + len(values) // 8))
                points = list(zip(np.arange(1.0, len(values) + 1), values / values[0], strict=True))
                chart = Chart(Axis(0.4, len(values) + 0.6, ticks), _STRENGTHS, points)
                return SpectrumChart(candidate.name, chart)
    return None
