"""Single predictions: why a few rows got theirs, and which rows no label speaks for."""

from dataclasses import dataclass

from fewlabel._learn.model.explanation import explain
from fewlabel._report.sections.quoted_cells import QuotedColumn, quoted, telling_positions
from fewlabel._report.shown_rows import MOST_LISTED, ShownRows

_EXAMPLES = 5


@dataclass(frozen=True)
class ExplainedRow:
    position: int
    guess: str
    similar: list[tuple[int, str]]  # position and label
    deciding: list[str]  # columns with their cells, and words


@dataclass(frozen=True)
class Examples:
    rows: list[ExplainedRow]
    columns: list[QuotedColumn]


@dataclass(frozen=True)
class UnfamiliarRows:
    share: float  # of the sample's unlabeled rows
    rows: list[tuple[int, str]]  # position and prediction
    columns: list[QuotedColumn]


def examples(sample: ShownRows) -> Examples | None:
    """The pool's unlabeled rows are in random order."""
    precedents, chosen, layout = sample.model.precedents, sample.unlabeled[:_EXAMPLES], sample.pool.layout
    if precedents is None or not len(chosen):
        return None
    rows = []
    for at, found in zip(
        chosen, explain(sample.pool.rows.subset(chosen), sample.model, precedents), strict=True
    ):
        deciding: list[str] = []
        for column in found.columns:
            if found.words and layout.text and column in layout.text.columns:
                deciding += [f"“{word}”" for word in found.words]
            elif column in layout.content_columns or not (
                cells := quoted(sample, [at], [layout.positions[column]])
            ):
                deciding.append(layout.names[column])
            else:
                deciding.append(f"{cells[0].name} = {cells[0].texts[0] or '(blank)'}")
        labels = precedents.labels[found.similar].astype(sample.given.dtype)
        similar = list(
            zip(precedents.positions[found.similar].tolist(), map(sample.name, labels), strict=True)
        )
        rows.append(
            ExplainedRow(int(sample.positions[at]), sample.name(sample.guesses[at]), similar, deciding)
        )
    return Examples(rows, quoted(sample, chosen, telling_positions(sample)[:1]))


def unfamiliar_rows(sample: ShownRows, columns: list[int]) -> UnfamiliarRows | None:
    """`columns` are the ones worth quoting."""
    blank = sample.unlabeled
    if not len(flagged := blank[sample.model.unfamiliar(sample.pool.rows.subset(blank))]):
        return None
    shown = flagged[:MOST_LISTED]
    rows = [(int(sample.positions[at]), sample.name(sample.guesses[at])) for at in shown]
    return UnfamiliarRows(len(flagged) / len(blank), rows, quoted(sample, shown, columns))
