"""Estimators that give a result per row of a table of any size: in memory, sparse, or spread by Dask."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel._arrays import Ints
from fewlabel._columns.frame import is_dask
from fewlabel._compute.progress import progress
from fewlabel._dask.lazy import map_rows
from fewlabel._dask.partitions import is_array, n_columns
from fewlabel._dask.workers import sent_once
from fewlabel._errors import InputError
from fewlabel._estimators.lazy_rows import LazyRows, chunks
from fewlabel._estimators.linked import LinkedEstimator
from fewlabel._spectral.rows import Rows

# A method that gives an entry, or a row of entries, for each row. Unbound, so that a copy can run it.
Method = Callable[[Any, Rows], NDArray[Any]]

NO_LINKS = "Links and Dask collections do not go together. Call compute() on X."
_PER_ROW = {"held_out_", "label_doubt_", "_held_out_scores", "_filled", "_unfilled"}


class AnySizeEstimator(LinkedEstimator):
    verbose: bool

    def _results(self, method: Method, X: Any, links: Any = None, labels: Any = None) -> NDArray[Any]:
        """Lazy for a Dask table. `labels` is as in `map_rows`."""
        if not is_dask(X):
            return self._in_chunks(method, self._table(X, links))
        self._check_dask(X, links)
        empty = method(self, Rows(np.empty((0, len(self._featurizer.layout.source))), self._machine()))
        return map_rows(partial(on_worker, method=method), X, sent_once(self._for_workers()), empty, labels)

    def _table(self, X: Any, links: Any = None) -> Rows | LazyRows:
        check_is_fitted(self)
        X = by_rows(X)
        if self._linked_rows or links is not None:
            return self._rows(X, links)
        return LazyRows(X, self._check_columns(X), self._featurizer, self._machine())

    def _in_chunks(self, method: Method, table: Rows | LazyRows, kept: Ints | None = None) -> NDArray[Any]:
        """The results for the `kept` rows, or for all."""
        count = len(table if kept is None else kept)
        parts = chunks(count, self._featurizer, table.machine)
        if len(parts) <= 1:
            return method(self, table.subset(slice(None) if kept is None else kept))
        quiet, results = self._bare(), np.empty(0)
        with progress("Predicting", count, show=self.verbose) as advance:
            for part in parts:
                found = method(quiet, table.subset(part if kept is None else kept[part]))
                results = results if part.start else np.empty((count, *found.shape[1:]), found.dtype)
                results[part] = found
                advance(len(found))
        return results

    def _check_dask(self, X: Any, links: Any) -> None:
        """What can be refused now, rather than when the result is computed."""
        check_is_fitted(self)
        if self._linked_rows or links is not None:
            raise InputError(NO_LINKS)
        width = n_columns(X)
        validate_data(
            self, np.empty((0, width)) if is_array(X) else X._meta, skip_check_array=True, reset=False
        )

    def _bare(self, **settings: Any) -> Self:
        """A quiet copy that only predicts: it holds neither the training table nor an array per row."""
        check_is_fitted(self)
        bare: Self = object.__new__(type(self))
        # Not `copy`, which would go through `__getstate__` and predict the training table.
        kept = {name: None if name in _PER_ROW else value for name, value in vars(self).items()}
        bare.__dict__ = kept | {"verbose": False} | settings
        return bare

    def _for_workers(self) -> Self:
        """What `sent_once` should send. Dask runs a task per core, so each takes one thread by default."""
        return self._bare(n_jobs=1 if self.n_jobs is None else self.n_jobs)


def on_worker(X: Any, model: AnySizeEstimator, method: Method) -> NDArray[Any]:
    return model._results(method, X)


def by_rows(X: Any) -> Any:
    """Of the sparse formats, only CSR gives up rows cheaply."""
    return X.tocsr() if issparse(X) and X.ndim == 2 else X
