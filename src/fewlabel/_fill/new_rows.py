"""What this month's rows show of last month's model: its error on their labels, and clusters of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from fewlabel._arrays import Bools, Floats
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.slicing import numbered
from fewlabel._columns.telling import telling_columns, telling_words
from fewlabel._compute.neighbors import nearest_distances
from fewlabel._fill.filler import Filler
from fewlabel._io.conversion import as_text, is_blank
from fewlabel._io.table import Table
from fewlabel._jobs.job import Each
from fewlabel._jobs.labels import LabelColumn, LabelReader
from fewlabel._jobs.sample import Kept
from fewlabel._learn.assess.intervals import error_with_interval
from fewlabel._learn.assess.novelty import DistanceLimit
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._learn.new_clusters import new_clusters
from fewlabel._messages import Notice
from fewlabel._spectral.rows import Rows
from fewlabel._verdict.judge import unfamiliar_warnings
from fewlabel._verdict.totals import Tally
from fewlabel._verdict.verdict import LabelCheck, NewCluster
from fewlabel._wording import listed, shortened

_MOST_LABELS, _MOST_ROWS, _TELLING, _NAMED = 5000, 1500, 4, 3
_COLUMNS_NAMED = 5
_TOO_STRANGE = 0.06  # of the blanks, for the figures to hold
_SAME_ROW = 1e-3  # a distance, where rows usually lie about 1 apart


def sample_new_rows(batch: Table, read: LabelReader) -> Each[Kept]:
    """Some of its labeled rows, and some of its blanks."""
    labels = read(batch)
    return Each([Kept.of(batch, labels.given, _MOST_LABELS), Kept.of(batch, labels.blank, _MOST_ROWS)])


def check_blanks(filler: Filler, blanks: Kept) -> tuple[tuple[NewCluster, ...], Notice | None]:
    """For `predict`: their clusters, and why the model's figures do not hold for them, if they do not."""
    if not blanks.n_offered:
        return (), None
    rows = _encoded(filler, blanks)
    unfamiliar, clusters = filler.model.unfamiliar(rows), tuple[NewCluster, ...]()
    if filler.links is None:
        clusters = _clusters(filler, blanks.table, rows, unfamiliar, blanks.n_offered)
    strange = Tally(blank=len(rows), unfamiliar=int(unfamiliar.sum()))
    many = sum(each.rows for each in clusters) > _TOO_STRANGE * blanks.n_offered
    moved = chain(
        cluster_warnings(clusters) * many,
        _drift(filler.model, rows),
        unfamiliar_warnings(strange, _TOO_STRANGE),
    )
    return clusters, next(moved, None)


def _drift(model: FittedModel, rows: Rows) -> Iterator[Notice]:
    profile, layout = model.profile, model.reader.layout
    if profile and (shifts := profile.shifts(profile.marks(rows, layout).sum(axis=0), len(rows), layout)):
        named = [
            f"{shortened(each.column)!r} ({each.size:.0%}{f', {each.direction}' * bool(each.direction)})"
            for each in shifts
        ]
        text = "The new rows have drifted from those that the model learned from. At least this share"
        yield Notice("drift", f"{text} of the rows has moved: {listed(named, _COLUMNS_NAMED)}.")


def added_clusters(
    filler: Filler, sample: Table, labels: LabelColumn, n_blank: int
) -> tuple[NewCluster, ...]:
    """For `fill`, where rows were added to a table that was filled before."""
    if filler.links is not None or len(ours := labels.added.present(("source", "predicted"))) < 2:
        return ()
    is_new = np.logical_and.reduce([labels.blank, *(is_blank(as_text(sample.cells[name])) for name in ours)])
    if not is_new.any():
        return ()
    new = replace(Kept.of(sample, is_new, _MOST_ROWS), size=None)  # So it loses no row to the others.
    kept = new + Kept.of(sample, ~is_new, _MOST_ROWS)
    n_new = round(is_new.sum() / labels.blank.sum() * n_blank)
    return _clusters(filler, kept.table, _encoded(filler, kept), np.zeros(len(new.table), bool), n_new)


def _encoded(filler: Filler, kept: Kept) -> Rows:
    machine = filler.options.machine()
    filler = replace(filler, links=None if filler.links is None else filler.links[kept.positions])
    with numbered(kept.positions):
        rows = filler.encoded(replace(kept.table, start=0), np.arange(len(kept.table)), machine)
        return rows.subset(slice(None))


def check_labels(filler: Filler, kept: Kept, model: FittedModel) -> LabelCheck:
    """`model` is the filler's, with its own labeled rows."""
    task, labels, precedents = model.task, filler.speller.read(kept.table), model.precedents
    rows = _encoded(filler, kept)
    given, readable = task.read(labels.column, labels.rules)
    errors = task.errors(model.predict_encoded(rows)[readable], given)
    seen = np.zeros(len(errors), bool)
    if precedents is not None:
        points = precedents.likeness(rows)[readable]
        seen = nearest_distances(points, precedents.points, rows.machine) < _SAME_ROW
    # A model remembers only so many of its labeled rows. Where those turn up, so do the others.
    hidden = seen.sum() * (len(model.labeled) / len(precedents.points) - 1) if precedents else np.inf
    if seen.all() or (len(model.labeled) and filler.links is None and hidden > 0.1 * (~seen).sum()):
        return LabelCheck(0, int(seen.sum()), False, None, None)
    chosen = labels.chosen[readable] & ~seen
    are_chosen = bool((chosen | seen).all())
    errors = errors[chosen if are_chosen else ~(chosen | seen)]
    is_rate, units = task.name != "regress", np.arange(len(errors))
    error, *interval = error_with_interval(errors**2, np.ones(len(errors)), units, is_rate)
    ends = None if are_chosen or len(errors) < 2 else (interval[0], interval[1])
    return LabelCheck(len(errors), int(seen.sum()), are_chosen, error, ends)


def _clusters(
    filler: Filler, table: Table, rows: Rows, unfamiliar: Bools, n_new: int
) -> tuple[NewCluster, ...]:
    """The first rows are new, and each `unfamiliar` or not. Without others, the model's own are the known."""
    model, count = filler.model, len(unfamiliar)
    featurizer, text, clusters = model.reader.featurizer, model.reader.layout.text, np.full(len(table), -1)
    for points, anchors in _spaces(model, rows):
        known = points[count:] if count < len(table) else anchors
        clusters[:count] = new_clusters(points[:count], known, unfamiliar, rows.machine)
        if clusters.max() >= 0:
            break
    else:
        return ()
    telling: list[list[str]] = [[]] * (clusters.max() + 1)
    if text is not None:
        telling = telling_words(text.texts(rows.contents), clusters, _TELLING)
    elif isinstance(featurizer, Featurizer):
        telling = telling_columns(filler.inputs(table), rows.matrix, featurizer, clusters, _TELLING)
    return tuple(
        NewCluster(round(len(own) * n_new / count), tuple(words), tuple(table.rows[own[:_NAMED]].tolist()))
        for at, words in enumerate(telling)
        if len(own := np.flatnonzero(clusters == at))
    )


def _spaces(model: FittedModel, rows: Rows) -> Iterator[tuple[Floats, Floats]]:
    """The rows, and those that the model keeps of its own table, in each space where it has some."""
    novelty = model.predictor.novelty
    for check in reversed(novelty.checks if novelty else ()):  # The text comes last there.
        if isinstance(check, DistanceLimit):
            yield rows[check.route], check.anchors
        elif check.text.encoder:
            yield rows.vectors(check.text), check.anchors
        elif model.precedents is not None:
            yield model.precedents.likeness(rows), model.precedents.points


def cluster_warnings(clusters: Sequence[NewCluster]) -> list[Notice]:
    each = [
        f"about {own.rows:,} like row {own.examples[0]}" + f" ({', '.join(own.telling)})" * bool(own.telling)
        for own in clusters
    ]
    what = "a cluster of their own" if len(each) == 1 else "clusters of their own"
    text = f"Some new rows form {what}: {listed(each, _NAMED)}. No label so far may fit them."
    return [Notice("new-cluster", f"{text} Label a few, and fill again.")] * bool(clusters)
