"""The rows that the page lists: labels that look wrong, blanks worth labeling, and single predictions."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.frame import as_frame
from fewlabel._columns.sparse import is_sparse
from fewlabel._compute.neighbors import nearest
from fewlabel._learn.batch_choice import choose_batch
from fewlabel._learn.model.conclusions import most_doubtful
from fewlabel._learn.model.explanation import explain
from fewlabel._pretrained.photo_encoder import thumbnail
from fewlabel._report.shown_rows import MOST_LISTED, ShownRows
from fewlabel._spectral.pool import Pool
from fewlabel._verdict.printed import shown_texts

_NEIGHBORS, _EXAMPLES = 3, 5
_MOST_QUOTED, _MOST_TELLING = 3, 2
_THUMBNAIL_SIDE = 144  # pixels: twice the size on the page, for dense screens


@dataclass(frozen=True)
class QuotedColumn:
    name: str
    kind: str  # as in the column's report
    texts: list[str]
    thumbnails: list[str | None]  # JPEG in base 64, for the photos that can be read


@dataclass(frozen=True)
class Listing:
    """Some rows of the pool. `ShownRows` gives their numbers, labels and guesses."""

    rows: list[int]
    count: int  # of such rows, listed or not
    columns: list[QuotedColumn]
    alike: Sequence[list[tuple[int, str]]] = ()  # for each, the numbers and labels of rows like it
    remarks: Sequence[list[str]] = ()  # for each


def doubts(sample: ShownRows, points: Floats) -> Listing:
    """The remark is the likelier label."""
    checked, labeled = sample.checked, sample.positions[: len(sample.labels)]
    doubtful, rows, alike = most_doubtful(checked), [], []
    for position in checked.positions[doubtful[:MOST_LISTED]]:
        rows.append(own := int(np.argmax(labeled == position)))
        near = nearest(points[[own]], points[: len(labeled)], _NEIGHBORS + 1, sample.pool.machine)[0]
        alike.append([(sample.number(at), sample.label(at)) for at in near if at != own][:_NEIGHBORS])
    likelier = [[sample.name(each)] for each in checked.held_out[doubtful[:MOST_LISTED]]]
    return Listing(rows, len(doubtful), _quoted(sample, rows, _telling(sample)), alike, likelier)


def next_rows(sample: ShownRows, placed: Pool, order: Ints, columns: list[int]) -> Listing | None:
    """`order` gives each row of `placed` in the sample's pool. `columns` are the ones worth quoting."""
    others = order[placed.n_labeled :]
    blank = ~sample.known[sample.positions[others]]
    if not blank.any():
        return None
    if (margins := sample.task.margins(sample.predicted[others])) is not None:
        margins = np.where(blank, margins, np.inf)
    picks = choose_batch(placed, margins, min(MOST_LISTED, len(others)))
    return _first(sample, others[picks[blank[picks]]], columns)


def unfamiliar_rows(sample: ShownRows, columns: list[int]) -> Listing | None:
    return _first(sample, sample.unlabeled[sample.answers["unfamiliar"][sample.unlabeled]], columns)


def examples(sample: ShownRows) -> Listing | None:
    """The remarks are the columns with their cells, and the words, that decided."""
    precedents, layout = sample.model.precedents, sample.pool.layout
    chosen, alike, remarks = sample.unlabeled[:_EXAMPLES], [], []  # They are in random order.
    if precedents is None or not len(chosen):
        return None
    explained = explain(sample.pool.rows.subset(chosen), sample.model, precedents)
    for at, found in zip(chosen, explained, strict=True):
        deciding: list[str] = []
        for column in found.columns:
            cells = (
                [] if column in layout.content_columns else _quoted(sample, [at], [layout.positions[column]])
            )
            if found.words and layout.text and column in layout.text.columns:
                deciding += [f"“{word}”" for word in found.words]
            else:
                deciding.append(
                    layout.names[column] + (f" = {cells[0].texts[0] or '(blank)'}" if cells else "")
                )
        labels = map(sample.name, precedents.labels[found.similar].astype(sample.given.dtype))
        alike.append(
            list(zip(map(sample.subject.row, precedents.positions[found.similar]), labels, strict=True))
        )
        remarks.append(deciding)
    return Listing(
        chosen.tolist(), len(chosen), _quoted(sample, chosen, _telling(sample)[:1]), alike, remarks
    )


def _first(sample: ShownRows, rows: Ints, columns: list[int]) -> Listing | None:
    shown = rows[:MOST_LISTED].tolist()
    return Listing(shown, len(rows), _quoted(sample, shown, columns)) if shown else None


def _quoted(sample: ShownRows, rows: Ints | list[int], positions: Sequence[int]) -> list[QuotedColumn]:
    """`rows` are the pool's, and `positions` those of columns in the table."""
    if not positions or not len(rows) or is_sparse(sample.pool.rows.table):
        return []
    part, layout = sample.pool.rows.subset(np.asarray(rows)), sample.pool.layout
    table, columns = as_frame(part.as_given()), []
    for at in positions:
        kind = sample.model.reader.featurizer.columns[at].kind
        # A text is shown as it was read, without its markup.
        read = part.contents[str(layout.positions.index(at))] if kind == "text" else table.column(at)
        texts = shown_texts(read)
        thumbnails = [_thumbnail(Path(text)) if kind == "photo" else None for text in texts]
        if kind == "photo":  # A whole path would say where the user keeps things.
            texts = [Path(text).name for text in texts]
        columns.append(QuotedColumn(table.names[at], kind, texts, thumbnails))
    return columns


def _telling(sample: ShownRows) -> list[int]:
    """The photos and texts, by which a person knows a row."""
    columns, used = sample.model.reader.featurizer.columns, sample.pool.layout.positions
    return [at for kind in ("photo", "text") for at in used if columns[at].kind == kind][:_MOST_TELLING]


def worth_quoting(sample: ShownRows, by_influence: Sequence[int]) -> list[int]:
    columns = sample.model.reader.featurizer.columns
    others = [at for at in by_influence if columns[at].kind != "vector"]
    return list(dict.fromkeys([*_telling(sample), *others]))[:_MOST_QUOTED]


def _thumbnail(path: Path) -> str | None:
    jpeg = thumbnail(path, _THUMBNAIL_SIDE, quality=70)
    return None if jpeg is None else b64encode(jpeg).decode()
