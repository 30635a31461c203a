"""From a user's table to rows, which may come with links to the training rows or be nothing else.

A long table goes through a model a chunk of rows at a time, so its feature matrix is never whole.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from fewlabel._arrays import Bools, Ints
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.frame import as_frame, is_dask
from fewlabel._columns.layout import Layout
from fewlabel._columns.slicing import numbered, take_rows
from fewlabel._columns.sparse import Projection, fit_any_featurizer, shape_of
from fewlabel._compute.machine import Machine, slices
from fewlabel._compute.progress import progress
from fewlabel._messages import InputError
from fewlabel._spectral.rows import Links, Rows
from fewlabel._stored import fitted

# Gives an entry, or a row of entries, for each row.
RowWise = Callable[[Rows], NDArray[Any]]

_MOST_BYTES, _MOST_ROWS = 2**26, 2**17


def chunk_rows(featurizer: Featurizer | Projection, memory: int, outputs: int = 0) -> int:
    """A chunk holds a copy of its rows, at worst as float64, their features, and `outputs` results each."""
    bytes_per_row = 8 * len(featurizer.columns) + 4 * len(featurizer.layout.source) + 16 * outputs + 8
    return min(min(_MOST_BYTES, memory // 8) // bytes_per_row + 1, _MOST_ROWS)


def featurized(X: Any, featurizer: Featurizer | Projection, machine: Machine) -> Rows:
    table = X if issparse(X) or isinstance(featurizer, Projection) else as_frame(X)
    return Rows(featurizer.transform(table), machine, table=X, contents=featurizer.contents(table))


@dataclass(frozen=True, eq=False)
class LazyRows:
    """A table whose features are made when some of its rows are asked for."""

    X: Any  # CSR, if it is sparse
    n_rows: int
    featurizer: Featurizer | Projection
    machine: Machine

    def __len__(self) -> int:
        return self.n_rows

    def subset(self, kept: Ints | slice) -> Rows:
        positions = range(self.n_rows)[kept] if isinstance(kept, slice) else kept
        whole = isinstance(kept, slice) and len(positions) == self.n_rows
        part = self.X if whole else take_rows(self.X, positions)
        with numbered(positions):
            return featurized(part, self.featurizer, self.machine)

    def owned(self) -> "Rows | LazyRows | None":
        """A copy that is safe from later changes to X, unless it would take over half of the memory."""
        room = self.machine.memory // 2
        if issparse(self.X):
            size = self.X.data.nbytes + self.X.indices.nbytes
            return replace(self, X=self.X.copy()) if size <= room else None
        first = self.subset(slice(100))
        if (first.matrix.nbytes + first.contents.nbytes) * self.n_rows > room * len(first):
            return None
        # Without preprocessing, a chunk's matrix may be a view of X.
        matrix = in_chunks(lambda rows: rows.matrix.copy(), self, self.featurizer)
        return Rows(matrix, self.machine, contents=self.featurizer.contents(self.X))


def in_chunks(
    work: RowWise,
    table: Rows | LazyRows,
    featurizer: Featurizer | Projection,
    kept: Ints | None = None,
    *,
    verbose: bool = False,
) -> NDArray[Any]:
    """The results for the `kept` rows, or for all."""
    count, results = len(table if kept is None else kept), np.empty(0)
    with progress("Predicting", count, show=verbose) as advance:
        for part in slices(count, chunk_rows(featurizer, table.machine.memory)) or [slice(0, 0)]:
            found = work(table.subset(part if kept is None else kept[part]))
            advance(len(found))
            if len(found) == count:
                return found
            results = results if part.start else np.empty((count, *found.shape[1:]), found.dtype)
            results[part] = found
    return results


_ROUNDING = 1e-5
_NO_COLUMNS = Layout((), (), np.zeros(0, int), np.zeros(0, bool), False)


@fitted("RowReader")
class RowReader:
    """Reads later tables as the training table was read."""

    featurizer: Featurizer | Projection
    linked_rows: int = 0  # the number of training rows if they came with links
    sparse_links: bool = False

    @classmethod
    def fit(
        cls, X: Any, preprocess: Any, labeled: Bools | None, seed: int, machine: Machine, links: Any = None
    ) -> tuple["RowReader", Rows]:
        """Also gives the training rows."""
        featurizer = fit_any_featurizer(X, preprocess, labeled, seed)
        return cls(featurizer).with_links(featurized(X, featurizer, machine), links)

    def with_links(self, rows: Rows, links: Any) -> tuple["RowReader", Rows]:
        """The reader and its training rows, with the links among those, if there are any."""
        if links is None:
            return self, rows
        links = symmetric(_checked(links, len(rows), None, sparse=True))
        return RowReader(self.featurizer, len(rows), True), replace(rows, links=links)

    @classmethod
    def fit_precomputed(
        cls, X: Any, n_rows: int | None, machine: Machine, links: Any = None
    ) -> tuple["RowReader", Rows]:
        """`X` is a graph or a kernel."""
        links = symmetric(_checked(_one_of(X, links), n_rows, None))
        reader = cls(Featurizer(_NO_COLUMNS, (), (), (), None, ()), links.shape[0], issparse(links))
        return reader, Rows(np.empty((links.shape[0], 0)), machine, links, X)

    @property
    def layout(self) -> Layout:
        return self.featurizer.layout

    @property
    def precomputed(self) -> bool:
        return not self.featurizer.columns

    def read(self, X: Any, machine: Machine, links: Any = None) -> Rows | LazyRows:
        """`X` has the fitted columns in the fitted order, whatever their names."""
        X, links = by_rows(X), _one_of(X, links) if self.precomputed else links
        if (links is None) == bool(self.linked_rows):
            how = "with links, so it needs the rows' links= too" if links is None else "without links"
            raise InputError(f"This model was fitted {how}.")
        if links is None:
            return LazyRows(X, shape_of(X)[0], self.featurizer, machine)
        rows = None if self.precomputed else featurized(X, self.featurizer, machine)
        links = links.toarray() if issparse(links) and not self.sparse_links else links
        links = _checked(links, None if rows is None else len(rows), self.linked_rows, self.sparse_links)
        if rows is None:
            return Rows(np.empty((links.shape[0], 0)), machine, links, X)
        return replace(rows, links=links)


@dataclass(frozen=True, eq=False)
class TableFunction:
    """`work` on whole tables. It can be sent to another process, and counts the cores where it runs."""

    reader: RowReader
    work: RowWise
    memory: str | int
    n_jobs: int | None
    device: str
    verbose: bool = False

    def __call__(self, X: Any, links: Any = None) -> NDArray[Any]:
        table = self.reader.read(X, Machine.from_settings(self.memory, self.n_jobs, self.device), links)
        return in_chunks(self.work, table, self.reader.featurizer, verbose=self.verbose)


def by_rows(X: Any) -> Any:
    """Of the sparse formats, only CSR gives up rows cheaply."""
    return X.tocsr() if issparse(X) and X.ndim == 2 else X


def _one_of(X: Any, links: Any) -> Any:
    if links is not None:
        raise InputError("With prior='precomputed', X holds the links. Leave out links=.")
    return X


def _checked(links: Any, n_rows: int | None, n_columns: int | None, sparse: bool = False) -> Links:
    """Without `n_columns`, it must be square."""
    if is_dask(links):
        raise InputError("Links and precomputed kernels must be in memory. Call compute() on them.")
    try:
        links = csr_array(links, dtype=float) if issparse(links) else np.asarray(links, dtype=float)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"Links and precomputed kernels must be a matrix of numbers ({error}). For a file or a table of "
            "links by name, use fewlabel.fill with `edges=`."
        ) from None
    n_rows = (links.shape[0] if links.ndim else 0) if n_rows is None else n_rows
    wanted = (n_rows, n_rows if n_columns is None else n_columns)
    if links.shape != wanted:
        raise InputError(
            f"The links have shape {links.shape}, but need {wanted}: a row for each row given, "
            "and a column for each training row."
        )
    links = csr_array(links) if sparse else links
    values = links.data if issparse(links) else links
    if not np.isfinite(values).all():
        raise InputError("The links hold NaN or inf. Replace those values.")
    if issparse(links) and (values < 0).any():
        raise InputError("A link has a negative weight. Make it 0, or pass a kernel as a dense array.")
    return links


def symmetric(links: Links) -> Links:
    """`predict` sees only the rows that it is given, so it could not mirror a link that runs one way."""
    if isinstance(links, csr_array):
        if abs(links - links.T).max() > _ROUNDING * links.max():
            raise InputError(
                "Some links run one way, but a link must hold in both directions. Make the matrix symmetric, "
                "as with links.maximum(links.T), and give that to both fit and predict."
            )
        return csr_array(links.maximum(links.T))
    if np.abs(links - links.T).max() > _ROUNDING * np.abs(links).max():
        raise InputError(
            "A dense X is taken as a kernel, but it is not symmetric. Pass a graph as a sparse matrix."
        )
    return links


@dataclass(eq=False)
class SharedTable:
    """Stands for X in the fits of estimators that differ in nothing but their labels, task and links.

    It is encoded only once.
    """

    X: Any
    labeled: Bools  # targets × rows
    _encoded: tuple[RowReader, Rows] | None = None

    def encoded(self, encode: Callable[[Any, Bools], tuple[RowReader, Rows]]) -> tuple[RowReader, Rows]:
        if self._encoded is None:
            self._encoded = encode(self.X, self.labeled)
        return self._encoded
