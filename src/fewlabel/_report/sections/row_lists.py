"""The rows that deserve the user's time: labels that look wrong, and blanks worth labeling."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.frame import as_frame
from fewlabel._columns.sparse import is_sparse
from fewlabel._compute.neighbors import nearest
from fewlabel._io.conversion import as_text
from fewlabel._learn.batch_choice import choose_batch
from fewlabel._learn.model.fitted_model import LabeledRows
from fewlabel._report.shown_rows import MOST_LISTED, ShownRows
from fewlabel._spectral.pool import Pool

WORTH_A_LOOK = 0.8  # of `label_doubt_`

_NEIGHBORS, _CELLS = 3, 3


@dataclass(frozen=True)
class DoubtfulRow:
    position: int
    given: str
    likelier: str
    neighbors: list[tuple[int, str]]  # position and label


@dataclass(frozen=True)
class Doubts:
    rows: list[DoubtfulRow]
    count: int
    sampled: bool  # the neighbours come from a sample of the labels


@dataclass(frozen=True)
class NextRow:
    position: int
    guess: str
    confidence: float | None
    cells: list[str]


@dataclass(frozen=True)
class NextRows:
    rows: list[NextRow]
    columns: list[str]


def most_doubtful(labeled: LabeledRows) -> Ints:
    """Indices into `labeled` of the rows that are worth a look, the most doubtful first."""
    rows = np.flatnonzero(labeled.doubt >= WORTH_A_LOOK)
    return rows[np.argsort(-labeled.doubt[rows], kind="stable")]


def doubts(sample: ShownRows, points: Floats) -> Doubts:
    checked, labeled = sample.checked, sample.positions[: len(sample.labels)]
    doubtful, rows = most_doubtful(checked), []
    for index in doubtful[:MOST_LISTED]:
        position = int(checked.positions[index])
        own = np.flatnonzero(labeled == position)
        near = nearest(points[own], points[: len(labeled)], _NEIGHBORS + 1, sample.pool.machine)[0]
        neighbors = [(int(labeled[at]), sample.label(at)) for at in near if at != own[0]]
        likelier = sample.name(checked.held_out[index])
        rows.append(DoubtfulRow(position, sample.label(own[0]), likelier, neighbors[:_NEIGHBORS]))
    return Doubts(rows, len(doubtful), len(labeled) < len(checked))


def next_rows(sample: ShownRows, placed: Pool, order: Ints, columns: list[int]) -> NextRows | None:
    """`order` gives each row of `placed` in the sample's pool. `columns` are the ones worth quoting."""
    others = order[placed.n_labeled :]
    blank = ~sample.known[sample.positions[others]]
    if not blank.any():
        return None
    margins = None
    if sample.classify:
        second, first = np.sort(sample.predicted[others])[:, -2:].T
        margins = np.where(blank, first - second, np.inf)
    picks = choose_batch(placed, margins, min(MOST_LISTED, len(others)))
    if not len(chosen := others[picks[blank[picks]]]):
        return None
    names, cells = _cells(sample, chosen, columns[:_CELLS])
    rows = [
        NextRow(
            int(sample.positions[at]),
            sample.name(sample.guesses[at]),
            float(sample.predicted[at].max()) if sample.classify else None,
            [column[row] for column in cells],
        )
        for row, at in enumerate(chosen)
    ]
    return NextRows(rows, names)


def _cells(sample: ShownRows, rows: Ints, columns: list[int]) -> tuple[list[str], list[list[str]]]:
    if not columns or is_sparse(sample.pool.rows.table):
        return [], []
    table = as_frame(sample.pool.rows.subset(rows).as_given())
    return [table.names[at] for at in columns], [_texts(table.column(at, lists=True)) for at in columns]


def _texts(column: pa.Array) -> list[str]:
    if pa.types.is_nested(column.type):
        return [f"{len(cell):,} numbers" if cell else "" for cell in column.to_pylist()]
    if pa.types.is_floating(column.type):
        return [f"{value:.7g}" if value == value else "" for value in column.fill_null(np.nan).to_pylist()]
    return as_text(column).to_pylist()
