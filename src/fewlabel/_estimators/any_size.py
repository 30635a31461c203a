"""Estimators that give a result per row of a table of any size: in memory, sparse, or spread by Dask."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from fewlabel._arrays import Bools
from fewlabel._columns.frame import is_dask
from fewlabel._compute.machine import Machine
from fewlabel._dask.lazy import map_rows
from fewlabel._dask.partitions import is_array, n_columns
from fewlabel._dask.workers import sent_once
from fewlabel._errors import InputError
from fewlabel._estimators.base import CheckedEstimator
from fewlabel._learn.model.chunks import LazyRows, RowWise
from fewlabel._learn.model.row_reader import RowReader, TableFunction
from fewlabel._learn.model.shared_table import SharedTable
from fewlabel._spectral.rows import Rows

NO_LINKS = "Links and Dask collections do not go together. Call compute() on X."


class AnySizeEstimator(CheckedEstimator, ABC):
    prior: Any
    device: str
    verbose: bool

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
            reader, rows = X.encoded(lambda X, labeled: self._fit_reader(X, labeled, seed, links))
            validate_data(self, X.X, skip_check_array=True)
        elif self._precomputed():
            n_rows = None if labeled is None else len(labeled)
            reader, rows = RowReader.fit_precomputed(X, n_rows, self._machine(), links)
            self.n_features_in_ = len(rows)
        else:
            self._check_training_rows(X, None if labeled is None else np.atleast_2d(labeled)[0])
            reader, rows = RowReader.fit(X, self.preprocess, labeled, seed, self._machine(), links)
            validate_data(self, X, skip_check_array=True)
        self.columns_, self.notices_ = reader.featurizer.columns, reader.featurizer.notices
        return reader, rows

    def _checked_reader(self, X: Any, links: Any) -> RowReader:
        """Refuses what it can of a Dask table now, rather than when the result is computed."""
        reader = self._fitted_reader()
        if is_dask(X):
            if reader.linked_rows or links is not None:
                raise InputError(NO_LINKS)
            width = n_columns(X)
            no_rows = np.empty((0, width)) if is_array(X) else X._meta
            validate_data(self, no_rows, skip_check_array=True, reset=False)
        elif not reader.precomputed:
            self._check_columns(X)
        return reader

    def _read(self, X: Any, links: Any) -> Rows | LazyRows:
        return self._checked_reader(X, links).read(X, self._machine(), links)

    def _results(self, work: RowWise, X: Any, links: Any = None, labels: Any = None) -> NDArray[Any]:
        """Lazy for a Dask table. `labels` is as in `map_rows`."""
        reader = self._checked_reader(X, links)
        if not is_dask(X):
            return TableFunction(reader, work, self.memory, self.n_jobs, self.device, self.verbose)(X, links)
        empty = work(Rows(np.empty((0, len(reader.layout.source))), self._machine()))
        return map_rows(sent_once(self._for_workers(work)), X, empty, labels)

    def _for_workers(self, work: RowWise) -> TableFunction:
        """Dask runs a task per core, so each takes one thread by default."""
        return TableFunction(self._fitted_reader(), work, self.memory, self.n_jobs or 1, self.device)
