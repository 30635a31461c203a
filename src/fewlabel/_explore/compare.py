"""Ranking a table's embeddings, and saying how far to trust the ranking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import counted, quoted, read_cells
from fewlabel._columns.frame import plain_array
from fewlabel._columns.number_text import guess_number_format, typed_numbers
from fewlabel._columns.plain_arrays import as_encoding, as_numbers
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.slicing import sample_positions, sampled
from fewlabel._estimators.comparison import RELIABILITY, Ranked, Reliability, rank_encodings
from fewlabel._io.formats import read_table
from fewlabel._io.table import Table, format_of
from fewlabel._jobs.features import read_features
from fewlabel._jobs.labels import read_labels
from fewlabel._jobs.opening import open_job
from fewlabel._jobs.options import CompareOptions
from fewlabel._messages import InputError
from fewlabel._target.target_column import Target, Task, read_target
from fewlabel._verdict.printed import aligned

# Reading someone's encoding of a table's rows.


def read_embedding(path: Path, table: Table, target: str | None, rows: Ints) -> tuple[Floats, list[str]]:
    """The encoding of these rows of `table`, and notices."""
    notices = []
    if path.suffix.lower() == ".npy":
        array = as_numbers(_open_array(path), str(path), (1, 2, 3))
        _check_length(path, len(array), table)
        Z = as_encoding(array[rows], str(path))
    else:
        try:
            format_of(path)
        except InputError as error:
            raise InputError(f"{error} An embedding may also be a .npy file.") from None
        stored = read_table(path)
        _check_length(path, len(stored), table, " Its first row must name the columns.")
        Z, left_out = _numbers(path, stored, table, target, rows)
        if left_out:
            notices.append(f"{path}: left out {quoted(left_out)}, as text, row numbers or the table's own.")
    if not (Z[1:] != Z[:-1]).any():
        raise InputError(
            f"Every row of {path} is the same, so it tells nothing about them. Check the encoder."
        )
    Z = Z.astype(np.float64)
    return Z / np.abs(Z).max(), notices


def _open_array(path: Path) -> Floats:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, OverflowError):
        raise InputError(
            f"Cannot read {path}: it is damaged, or not a plain array of numbers. Write it with numpy.save."
        ) from None


def _check_length(path: Path, length: int, table: Table, if_one_short: str = "") -> None:
    if length != len(table):
        raise InputError(
            f"{path} has {length:,} rows, but the table has {len(table):,}. An embedding needs one row for "
            f"each of the table's, in the same order.{if_one_short * (length == len(table) - 1)}"
        )


def _numbers(
    path: Path, stored: Table, table: Table, target: str | None, rows: Ints
) -> tuple[Floats, list[str]]:
    names = [name for name in stored.names if target is None or name != stored.find(target)]
    columns = {name: _numbers_at(stored, name, rows, str(path)) for name in names}
    # An embedding is often saved beside the columns that it was made from, or their identifier.
    own = {name: values for name, values in columns.items() if not _is_copy(values, table, name, rows)}
    kept = {}
    for name, values in (own or columns).items():
        is_row_number = values.shape[1] == 1 and any((values[:, 0] == rows + first).all() for first in (0, 1))
        if np.isnan(values).all() or is_row_number:
            continue
        if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
            at = int(rows[bad].min())
            raise InputError(
                f"{path}, column {name!r}, row {stored.rows[at]}: {quoted([str(stored.cells[name][at])])} "
                "is not a finite number. An embedding needs one in every cell. Fill it, or drop the column."
            )
        kept[name] = values
    if not kept:
        raise InputError(f"{path} has no column of numbers. Check that it is the embedding.")
    return np.hstack([*kept.values()]), [name for name in stored.names if name not in kept]


def _is_copy(values: Floats, table: Table, name: str, rows: Ints) -> bool:
    # By value, since the two files may differ in format.
    return name in table.names and np.array_equal(
        values, _numbers_at(table, name, rows, "TABLE"), equal_nan=True
    )


def _numbers_at(table: Table, name: str, rows: Ints, file: str) -> Floats:
    rules = ColumnRules(decimal=table.dialect.decimal)
    return _column(table.cells[name].take(rows), f"{file}, column {name!r}", rules)


def _column(column: pa.ChunkedArray, where: str, rules: ColumnRules) -> Floats:
    """(rows, 1), or wider for a column of lists. NaN where there is no number."""
    if isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        lengths = pc.unique(pc.list_value_length(column)).to_pylist()
        if len(lengths) > 1 or not lengths[0]:
            raise InputError(f"{where}: every row needs a list of the same length, got {lengths[:4]}.")
        return _column(pc.list_flatten(column), where, rules).reshape(len(column), -1)
    plain = plain_array(column, where)
    if (numbers := typed_numbers(plain)) is None:
        cells = read_cells(plain, ())
        numbers = cells.spread(guess_number_format(cells, rules)[1].values, np.nan)
    return numbers[:, None]


# The ranking.

_FEWEST_ROWS, _MOST_ROWS, _MOST_LABELED = 20, 5000, 2000
_SPECTRUM_PLACES = (1, 2, 4, 8, 16, 32, 64)


@dataclass(frozen=True)
class CompareSummary:
    rows: int
    rows_used: int
    labels: int  # planned for
    target: str | None
    task: Task | None
    labels_probed: int
    ranking: tuple[Ranked, ...]
    reliability: Reliability
    plot: str | None
    notices: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        best, of_all = self.ranking[0], f" of {self.rows:,}" * (self.rows_used < self.rows)
        yield f"Best without labels: {best.name}, with {self._size(best)}."
        if self.task is not None:
            probed = min(self.ranking, key=lambda one: one.probe_error or 0)
            yield f"Best on the {self.labels_probed:,} labels of {self.target!r}: {probed.name}."
        yield f"Ranked on {self.rows_used:,}{of_all} rows, for a linear model with {self.labels:,} labels."
        yield ""
        yield from aligned(table := list(self._table()), left=range(len(table[0])))
        yield ""
        yield "  Score: the error to expect on targets typical of such a table; lower is better."
        yield "  Spectrum: the correlation between neighbouring rows in direction 1, 2, 4, 8 and so on."
        yield "  Likeness: linear CKA, from 0 to 1."
        if self.task is not None:
            measure = "error rate" if self.task == "classify" else "RMSE as a share of the deviation"
            yield f"  Probe: a linear model's leave-one-out {measure} on your labels."
        yield ""
        proved = self.reliability
        yield (
            f"The ranking is a rough guide. On {proved.tables} tables that it was not tuned on, with "
            f"{proved.labels} labels, its median rank correlation with the true error was "
            f"{proved.rank_correlation:.2f}. Its pick had {proved.regret:.0%} more error than the best "
            f"encoder; a random pick had {proved.random_regret:.0%} more, and PCA {proved.pca_regret:.0%}."
        )
        if not all(one.built_in for one in self.ranking):
            yield "The score knows only the table's columns, so it underrates an embedding that knows more."
        if self.plot:
            yield f"Wrote {self.plot}"

    @staticmethod
    def _size(one: Ranked) -> str:
        if one.suggested_dims == one.dims:
            return counted(one.dims, "dimension")
        return f"its first {one.suggested_dims} {one.keep}"

    def _table(self) -> Iterator[list[str]]:
        probed = self.task is not None
        yield ["", "Encoding", "Score", *["Probe"] * probed, "Dims", "Suggested", "Most like", "Spectrum"]
        for place, one in enumerate(self.ranking):
            alike, other = max((cka, at) for at, cka in enumerate(one.likeness) if at != place)
            shown = [one.spectrum[at - 1] for at in _SPECTRUM_PLACES if at <= len(one.spectrum)]
            yield [
                str(place + 1),
                one.name,
                f"{one.score:.3f}",
                *[f"{one.probe_error or 0:.3f}"] * probed,
                str(one.dims),
                f"{one.suggested_dims}{' PCs' * (one.keep != 'columns' and one.suggested_dims < one.dims)}",
                f"{other + 1} ({alike:.2f})",
                " ".join(f"{value:.2f}" for value in shown),
            ]


def compare_embeddings(path: Path, embeddings: Sequence[Path], options: CompareOptions) -> CompareSummary:
    with open_job(path, options.reading(options.target), options, "", embeddings, [options.plot]) as job:
        summary = _ranked(job.source.whole(), embeddings, options)
        if options.plot is None:
            return summary
        from fewlabel._report.plots import plot_comparison

        notices = plot_comparison(summary.ranking, summary.labels, options.plot)
        return replace(summary, notices=(*summary.notices, *notices))


def _ranked(table: Table, paths: Sequence[Path], options: CompareOptions) -> CompareSummary:
    rules, task, seed = options.rules(table), options.task, options.seed
    target_name = None if options.target is None else table.require(options.target, "`target=`")
    if len(table) < _FEWEST_ROWS:
        raise InputError(f"A comparison needs at least {_FEWEST_ROWS} rows, but the table has {len(table)}.")
    # No column is nameless, so without a target none is set aside.
    X, rules = read_features(table, target_name or "", rules, learning=bool(target_name))
    target, notices = (None, []) if target_name is None else _target(table, target_name, task, rules)
    rows, given = _sample(len(table), target, seed), {}
    for path in paths:
        given[str(path)], more = read_embedding(path, table, target_name, rows)
        notices += more
    if target is not None:
        target = replace(target, labeled=target.labeled[rows], values=target.values[rows])
    labels = min(options.labels, len(rows) - 1)

    ranking, guesses = rank_encodings(
        X.take(rows), rules, given, target, labels=labels, seed=seed, verbose=options.progress
    )

    return CompareSummary(
        rows=len(table),
        rows_used=len(rows),
        labels=labels,
        target=target_name,
        task=target.task if target else None,
        labels_probed=int(target.labeled.sum()) if target else 0,
        ranking=ranking,
        reliability=min(RELIABILITY, key=lambda measured: abs(np.log(measured.labels / labels))),
        plot=str(options.plot) if options.plot else None,
        notices=(*table.notices, *guesses, *notices),
    )


def _target(
    table: Table, name: str, task: Task | None, rules: ColumnRules
) -> tuple[Target | None, list[str]]:
    labels = read_labels(table, name, rules, task)
    try:
        target = read_target(labels.column, name, task, labels.rules, table.rows)
    except InputError as error:
        # The ranking needs no labels, so unusable ones need not stop it.
        return None, [*labels.notices(labels.counts), f"There is no probe. {error}"]
    return target, [*labels.notices(labels.counts), *target.notices]


def _sample(n_rows: int, target: Target | None, seed: int) -> Ints:
    """In random order, and with the labeled rows among them."""
    labeled = np.flatnonzero(target.labeled if target else [])
    labeled = labeled[sampled(labeled, _MOST_LABELED, seed)]
    rows = sample_positions(n_rows, labeled, _MOST_ROWS - len(labeled), seed)
    return np.random.default_rng(seed).permutation(rows)
