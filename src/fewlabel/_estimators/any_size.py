"""Estimators that give a result per row of a table of any size: in memory, sparse, or spread by Dask."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.frame import is_dask
from fewlabel._columns.slicing import sample_positions, sample_size, spread, take_rows
from fewlabel._columns.sparse import is_sparse, shape_of
from fewlabel._compute.machine import Machine
from fewlabel._dask import PartitionScan, empty_like, is_array, map_rows, n_columns, sent_once
from fewlabel._estimators.base import CheckedEstimator
from fewlabel._learn.model.fitted_model import Transduction
from fewlabel._learn.model.row_reader import (
    LazyRows,
    RowReader,
    RowWise,
    SharedTable,
    TableFunction,
)
from fewlabel._messages import InputError
from fewlabel._spectral.rows import Rows
from fewlabel._target.label_arrays import (
    as_marks,
    as_weights,
    check_length,
    check_one_per_row,
    has_entries,
    values_and_mask,
)
from fewlabel._target.tasks import Encoded

# The rows that a fit looks at: the labeled ones, and a bounded sample of the rest, in the table's order.


@dataclass(frozen=True, eq=False)
class FitSample:
    X: Any
    values: NDArray[Any]
    known: Bools
    columns: dict[str, Any]  # the other arguments with an entry per row
    positions: Ints  # in the table
    n_rows: int  # of the table
    partitions: Sequence[int] | None = None  # their lengths, for a Dask table

    @property
    def whole(self) -> bool:
        """Whether `X` is the user's own table."""
        return self.partitions is None and len(self.positions) == self.n_rows

    @property
    def own(self) -> Any:
        """`X` itself, where several targets share it."""
        return self.X.X if isinstance(self.X, SharedTable) else self.X

    @cached_property
    def weights(self) -> Floats:
        return as_weights(self.columns.get("sample_weight"), self.known)

    def marks(self, name: str) -> Bools:
        return as_marks(name, self.columns.get(name), len(self.known))

    def transduction(self, encoded: Encoded) -> Transduction | None:
        """With the labels in their places, and the blanks yet to be predicted. Dask's rows are too many."""
        if self.partitions is not None:
            return None
        return Transduction(spread(encoded[self.known], self.positions[self.known], self.n_rows, 0))


def all_rows(X: Any, y: Any, unlabeled: Any, **columns: Any) -> FitSample:
    values, known = values_and_mask(y, unlabeled)
    return FitSample(X, values, known, columns, np.arange(len(known)), len(known))


def draw(X: Any, y: Any, unlabeled: Any, seed: int, machine: Machine, **columns: Any) -> FitSample:
    """`y` is None for a table without labels. A sparse `X` must be CSR."""
    per_row = {name: column for name, column in columns.items() if has_entries(column)}
    if is_dask(X):
        width = n_columns(X)
        scan = PartitionScan.of(X, per_row if y is None else {"y": y, **per_row}, unlabeled)
        if not is_sparse(empty_like(X)):
            count = len(scan.labeled)
            machine.require(8 * count * width, f"Collecting {count:,} labeled rows in one process")
        positions = sample_positions(len(scan.X), scan.labeled, sample_size(width), seed)
        rows, taken = scan.gather(positions)
        values, known = _labels(taken.pop("y", None), unlabeled, len(positions))
        return FitSample(rows, values, known, columns | taken, positions, len(scan.X), scan.X.lengths)

    n_rows, width = shape_of(X)
    (values, known), size = _labels(y, unlabeled, n_rows), sample_size(width)
    check_one_per_row(known, n_rows)
    labeled = np.flatnonzero(known)
    if n_rows - len(labeled) <= size:
        return FitSample(X, values, known, columns, np.arange(n_rows), n_rows)
    for name, column in per_row.items():
        check_length(name, column, n_rows)
    positions = sample_positions(n_rows, labeled, size, seed)
    taken = {name: take_rows(column, positions) for name, column in per_row.items()}
    return FitSample(
        take_rows(X, positions), values[positions], known[positions], columns | taken, positions, n_rows
    )


def _labels(y: Any, unlabeled: Any, n_rows: int) -> tuple[NDArray[Any], Bools]:
    return values_and_mask(np.full(n_rows, np.nan, np.float32) if y is None else y, unlabeled)


NO_LINKS = "Links and Dask collections do not go together. Call compute() on X."


class AnySizeEstimator(CheckedEstimator, ABC):
    """Takes Dask's tables, sparse ones and links too.

    Arguments
    ---------
    X : table of shape (n_rows, n_columns)
        The columns that `fit` saw, in the same order. For a Dask table, an array of results is lazy.
    links : sparse matrix of shape (n_rows, n_training_rows), optional
        The rows' links to the training rows, if `fit` had links.
    coverage : float
        The share of rows for which it should hold the truth.

    Arguments of fit
    ----------------
    X : table of shape (n_rows, n_columns)
        An array, a sparse matrix, a pandas, Polars or Arrow table, or a Dask array or DataFrame.
    """

    prior: Any
    device: str
    verbose: bool
    _nodes: Ints | None = None  # the training rows' columns in the links, if those are of a larger graph
    _graph_size: int = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise, tags.input_tags.sparse = self._precomputed(), True
        return tags

    @abstractmethod
    def _fitted_reader(self) -> RowReader: ...

    def _machine(self) -> Machine:
        return Machine.from_settings(self.memory, self.n_jobs, self.device)

    def _precomputed(self) -> bool:
        return isinstance(self.prior, str) and self.prior == "precomputed"

    def _fit_reader(
        self, X: Any, labeled: Bools | None, seed: int, links: Any = None
    ) -> tuple[RowReader, Rows]:
        if isinstance(X, SharedTable):
            reader, rows = X.encoded(lambda X, labeled: self._fit_reader(X, labeled, seed))
            reader, rows = reader.with_links(rows, links)
            validate_data(self, X.X, skip_check_array=True)
        elif self._precomputed():
            n_rows = None if labeled is None else len(labeled)
            reader, rows = RowReader.fit_precomputed(X, n_rows, self._machine(), links)
            self.n_features_in_ = len(rows)
        else:
            self._check_training_rows(X, None if labeled is None else np.atleast_2d(labeled)[0])
            reader, rows = RowReader.fit(X, self.preprocess, labeled, seed, self._machine(), links)
            validate_data(self, X, skip_check_array=True)
        return reader, rows

    def _fit_nodes(self, links: Any, nodes: Any) -> Any:
        """The links among the training rows."""
        self._nodes, self._graph_size = None, 0
        shape = np.shape(links)
        if nodes is None:
            if len(shape) == 2 and shape[0] < shape[1]:
                raise InputError(
                    f"The links have shape {shape}, but need a column for each row. If cross-validation cut "
                    "their rows, also pass it nodes=np.arange(n_rows)."
                )
            return links
        if len(shape) != 2:
            raise InputError("nodes= gives each row's column in links=. Pass that matrix too.")
        nodes = np.array(nodes)
        fitting = nodes.shape == shape[:1] and nodes.dtype.kind in "iu"
        if not fitting or len(np.intersect1d(nodes, np.arange(shape[1]))) < len(nodes):
            raise InputError(
                f"nodes must give each of the {shape[0]:,} rows of links a column of its own, from 0 to "
                f"{shape[1] - 1:,}."
            )
        self._nodes, self._graph_size = nodes, shape[1]
        return self._to_training_rows(links)

    def _to_training_rows(self, links: Any) -> Any:
        if self._nodes is None:
            return links
        if np.shape(links)[1:] != (self._graph_size,):
            raise InputError(
                f"This model was fitted with nodes=, so it needs links= with {self._graph_size:,} columns. "
                "In cross-validation, links reach score only under "
                "sklearn.set_config(enable_metadata_routing=True), and with the default scoring."
            )
        return (csr_array(links) if issparse(links) else np.asarray(links))[:, self._nodes]

    def _checked_reader(self, X: Any, links: Any) -> RowReader:
        """Refuses what it can of a Dask table now, rather than when the result is computed."""
        reader = self._fitted_reader()
        if is_dask(X):
            if reader.linked_rows or links is not None:
                raise InputError(NO_LINKS)
            width = n_columns(X)
            no_rows = np.empty((0, width)) if is_array(X) else empty_like(X)
            validate_data(self, no_rows, skip_check_array=True, reset=False)
        elif not reader.precomputed:
            self._check_columns(X)
        return reader

    def _read(self, X: Any, links: Any) -> Rows | LazyRows:
        return self._checked_reader(X, links).read(X, self._machine(), self._to_training_rows(links))

    def _results(self, work: RowWise, X: Any, links: Any = None, labels: Any = None) -> NDArray[Any]:
        """Lazy for a Dask table. `labels` is as in `map_rows`."""
        reader, links = self._checked_reader(X, links), self._to_training_rows(links)
        if not is_dask(X):
            return TableFunction(reader, work, self.memory, self.n_jobs, self.device, self.verbose)(X, links)
        empty = work(Rows(np.empty((0, len(reader.layout.source))), self._machine()))
        return map_rows(sent_once(self._for_workers(work)), X, empty, labels)

    def _for_workers(self, work: RowWise) -> TableFunction:
        """Dask runs a task per core, so each takes one thread by default."""
        return TableFunction(self._fitted_reader(), work, self.memory, self.n_jobs or 1, self.device)
