"""Which columns do the predictions depend on?"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Ints
from fewlabel._report.shown_rows import ShownRows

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
    *moves, swapped = np.abs(after - sample.predicted[chosen]).sum(axis=2).mean(axis=1) / (
        1 + sample.classify
    )
    if swapped > _ROUNDING * sample.spread:
        return (
            None  # A user's own encoder reads the table itself, which shuffling the matrix does not change.
        )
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
