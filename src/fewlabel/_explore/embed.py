"""From a table to the table with its embedding, and a map of that."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from fewlabel import priors
from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import Cells, counted, read_cells
from fewlabel._columns.featurizer import ColumnReport, Featurizer
from fewlabel._columns.frame import plain_array
from fewlabel._columns.number_text import guess_number_format
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.slicing import sample_size
from fewlabel._columns.sparse import Projection
from fewlabel._estimators.encoder import LOW_RANK, KernelEncoder
from fewlabel._estimators.neural_encoder import NeuralEncoder
from fewlabel._io.conversion import as_text
from fewlabel._io.table import Table
from fewlabel._jobs.features import read_features, selected, with_whole_paths
from fewlabel._jobs.opening import open_job
from fewlabel._jobs.options import EmbedOptions
from fewlabel._jobs.sample import Kept, together
from fewlabel._learn.model.row_reader import chunk_rows
from fewlabel._messages import InputError, silenced
from fewlabel._verdict.printed import fact_lines, on_columns
from fewlabel._wording import listed, share
from fewlabel.augment import Corrupt

if TYPE_CHECKING:
    from fewlabel._report.plots import Coloring

_KERNELS: dict[str, Any] = {
    "gaussian": "auto",  # which takes in the embeddings of texts, photos and vectors
    "laplace": priors.Laplace(),
    "matern": priors.Matern(),
    "linear": priors.Linear(),
    "neighbors": priors.Neighbors(),
    "clusters": priors.Clusters(),
    "views": priors.Views(Corrupt(0.5)),
}
_PLACES = 5  # Each column has variance 1.
_MOST_NUMBERS_AS_CLASSES = 10
_COLORED_DOTS = 1_000  # on the map first, as a few labels among many rows would be lost in its sample


@dataclass(frozen=True)
class EmbedSummary:
    output: str
    plot: str | None
    method: str
    rows: int
    added: tuple[str, ...]
    eigenvalues: tuple[float, ...]
    columns: tuple[ColumnReport, ...]
    notices: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        numbers = counted(len(self.added), "number")
        yield f"Described {self.rows:,} rows by {numbers} each. Wrote {self.output}"
        yield ""
        facts = {
            "Added": " to ".join(dict.fromkeys([self.added[0], self.added[-1]])) + ", strongest first",
            "Method": self.method,
            "Strength": listed([share(value / self.eigenvalues[0]) for value in self.eigenvalues], 8),
        }
        yield from fact_lines([*facts.items(), *on_columns(self.columns), ("Map", self.plot)])


@dataclass(frozen=True, eq=False)
class Embedder:
    """Adds the embedding to a batch."""

    encoder: KernelEncoder | NeuralEncoder
    columns: list[str]
    names: tuple[str, ...]  # to add

    @property
    def featurizer(self) -> Featurizer | Projection:
        encoder = self.encoder
        return encoder._reader.featurizer if isinstance(encoder, KernelEncoder) else encoder._featurizer

    def coordinates(self, cells: pa.Table, path: Path | None) -> Floats:
        X = with_whole_paths(cells.select(self.columns), path, self.featurizer)
        return self.encoder.transform(X)[:, : len(self.names)]

    def __call__(self, table: Table) -> tuple[Table, Counter[str]]:
        for name, values in zip(self.names, self.coordinates(table.cells, table.path).T, strict=True):
            column = pa.array(values.round(_PLACES) + 0.0)
            table = table.with_column(
                name, as_text(column, table.dialect.decimal) if table.is_text else column
            )
        return table, Counter()


def embed_table(path: Path, options: EmbedOptions) -> EmbedSummary:
    with open_job(path, options.reading(options.color), options, "embedded", [], [options.plot]) as job:
        empty, seed = job.source.empty, options.seed
        color = None if options.color is None else empty.require(options.color, "`color=`")
        if len(job.source) < 2:
            raise InputError("The table has only 1 row, but an embedding compares rows. Add more.")
        tally = job.surveys([color or ""])[0].evidence
        X, rules = read_features(empty, color or "", options.rules(empty), tally, learning=False)
        draws = [partial(Kept.of, size=sample_size(X.num_columns), seed=seed)]
        if color is not None:
            draws.append(partial(_colored, color=color, missing=rules.missing, seed=seed))
        samples = job.gather("Sampling", *draws)
        X = selected(samples[0].chosen().table, X.column_names, rules)
        encoder, notices = _fit(X, rules, options)
        if len(X) < len(job.source):
            notices.append(f"The embedding was fitted on a sample of {len(X):,} rows.")

        encoder.set_params(verbose=False, n_jobs=job.n_jobs)
        eigenvalues = encoder.eigenvalues_[encoder.eigenvalues_ > 0]
        embedder = Embedder(encoder, X.column_names, _free_names(empty, len(eigenvalues)))
        step = chunk_rows(embedder.featurizer, job.memory, options.dims)
        notices += job.write("Embedding", embedder, step).notices
        if options.plot is not None:
            notices += _draw_map(together(*samples), embedder, rules, color, options.plot, seed)
    return EmbedSummary(
        output=str(job.output),
        plot=str(options.plot) if options.plot else None,
        method=options.method,
        rows=len(job.source),
        added=embedder.names,
        eigenvalues=tuple(eigenvalues.tolist()),
        columns=encoder.columns_,
        notices=(*empty.notices, *notices),
    )


def _fit(
    X: pa.Table, rules: ColumnRules, options: EmbedOptions
) -> tuple[KernelEncoder | NeuralEncoder, list[str]]:
    """The fitted encoder, and notices."""
    method, dims, settings = options.method, options.dims, options.settings(rules)
    encoder = (
        KernelEncoder(_KERNELS[method], n_components=dims, **settings)
        if method in _KERNELS
        else NeuralEncoder(method.replace("-", "_"), n_components=dims, **settings)
    )
    with warnings.catch_warnings(record=True) as cautions, silenced(LOW_RANK):  # Empty columns are left out.
        encoder.fit(X)
    notices = [*encoder.notices_, *(str(caution.message) for caution in cautions)]
    if not (found := int(np.count_nonzero(encoder.eigenvalues_ > 0))):
        raise InputError(f"`method={method!r}` finds no difference between the rows. Try another method.")
    if found < dims:
        notices.append(
            f"`method={method!r}` finds only {counted(found, 'dimension')} in this table, not {dims}."
        )
    return encoder, notices


def _colored(batch: Table, *, color: str, missing: Sequence[str], seed: int) -> Kept:
    return Kept.of(
        batch, read_cells(plain_array(batch.cells[color], color), missing).filled, _COLORED_DOTS, seed
    )


def _draw_map(
    table: Table, embedder: Embedder, rules: ColumnRules, color: str | None, path: Path, seed: int
) -> list[str]:
    """Returns notices."""
    from fewlabel._report.plots import MOST_DOTS, plot_embedding

    shown = np.random.default_rng(seed).permutation(len(table))
    coloring, notices = None, []
    if color is not None:
        cells = read_cells(plain_array(table.cells[color], color), rules.missing)
        colored = cells.filled[shown]
        shown = shown[np.argsort(~(colored & (colored.cumsum() <= _COLORED_DOTS)), kind="stable")]
        coloring = _coloring(cells, rules, shown[:MOST_DOTS])
    if len(shown) > MOST_DOTS:
        notices.append(f"The map shows a sample of {MOST_DOTS:,} rows.")
    points = embedder.coordinates(table.cells.take(shown[:MOST_DOTS]), table.path)
    if points.shape[1] > 2:  # Weak dimensions would otherwise count as much as strong ones.
        points = points * np.sqrt(embedder.encoder.eigenvalues_[: points.shape[1]])
    return notices + plot_embedding(points, coloring, color or "", path, seed)


def _coloring(cells: Cells, rules: ColumnRules, rows: Ints) -> "Coloring":
    if len(cells.values) > _MOST_NUMBERS_AS_CLASSES:
        numbers = cells.spread(guess_number_format(cells, rules)[1].values, np.nan)[rows]
        if np.isfinite(numbers).sum() > 0.9 * cells.filled[rows].sum():
            return np.where(np.isfinite(numbers), numbers, np.nan), None
    return cells.index[rows], cells.values.to_pylist()


def _free_names(table: Table, dims: int) -> tuple[str, ...]:
    """embed_1 and so on, or embed2_1 if one of those is taken."""
    stems = (f"embed{attempt if attempt > 1 else ''}" for attempt in count(1))
    choices = (tuple(f"{stem}_{at + 1}" for at in range(dims)) for stem in stems)
    return next(names for names in choices if not any(map(table.find, names)))
