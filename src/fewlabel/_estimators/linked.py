"""Estimators whose rows may come with links to the training rows, or consist of nothing else."""

import warnings
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fewlabel._arrays import Bools
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.frame import is_dask
from fewlabel._columns.layout import Layout
from fewlabel._compute.machine import Machine
from fewlabel._errors import InputError
from fewlabel._estimators.base import TableEstimator
from fewlabel._spectral.rows import Links, Rows

_NO_COLUMNS = Layout((), (), np.zeros(0, int), np.zeros(0, bool), False)


class LinkedEstimator(TableEstimator):
    prior: Any
    device: str
    _linked_rows: int  # the number of training rows if they came with links, else 0
    _sparse_links: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise, tags.input_tags.sparse = self._precomputed(), True
        return tags

    def _machine(self) -> Machine:
        return Machine.from_settings(self.memory, self.n_jobs, self.device)

    def _precomputed(self) -> bool:
        return isinstance(self.prior, str) and self.prior == "precomputed"

    def _fit_rows(self, X: Any, labeled: Bools | None, seed: int, links: Any = None) -> tuple[Rows, Layout]:
        machine = self._machine()
        if self._precomputed():
            links = _checked(_one_of(X, links), None if labeled is None else len(labeled), None)
            matrix, layout = np.empty((links.shape[0], 0)), _NO_COLUMNS
            self._featurizer = Featurizer(layout, (), (), (), None, ())
            self.n_features_in_, self.columns_, self.notices_ = len(matrix), (), ()
        else:
            matrix, layout = self._fit_columns(X, labeled, seed), self._featurizer.layout
            links = None if links is None else _checked(csr_array(links), len(matrix), None)
        self._linked_rows, self._sparse_links = 0 if links is None else len(matrix), issparse(links)
        return Rows(matrix, machine, None if links is None else _symmetric(links), X), layout

    def _rows(self, X: Any, links: Any = None) -> Rows:
        check_is_fitted(self)
        matrix = None if self._precomputed() else self._matrix(X)
        links = _one_of(X, links) if matrix is None else links
        if (links is None) == bool(self._linked_rows):
            how = "with links, so it needs the rows' links= too" if links is None else "without links"
            raise InputError(f"This model was fitted {how}.")
        if links is not None:
            links = csr_array(links) if self._sparse_links else links.toarray() if issparse(links) else links
            links = _checked(links, None if matrix is None else len(matrix), self._linked_rows)
        return Rows(np.empty((links.shape[0], 0)) if matrix is None else matrix, self._machine(), links, X)


def _one_of(X: Any, links: Any) -> Any:
    if links is not None:
        raise InputError("With prior='precomputed', X holds the links. Leave out links=.")
    return X


def _checked(links: Any, n_rows: int | None, n_columns: int | None) -> Links:
    """Without `n_columns`, it must be square."""
    if is_dask(links):
        raise InputError("Links and precomputed kernels must be in memory. Call compute() on them.")
    links = csr_array(links, dtype=float) if issparse(links) else np.asarray(links, dtype=float)
    n_rows = (links.shape[0] if links.ndim else 0) if n_rows is None else n_rows
    wanted = (n_rows, n_rows if n_columns is None else n_columns)
    if links.shape != wanted:
        raise InputError(
            f"The links have shape {links.shape}, but need {wanted}: a row for each row given, "
            "and a column for each training row."
        )
    values = links.data if issparse(links) else links
    if not np.isfinite(values).all():
        raise InputError("The links hold NaN or inf. Replace those values.")
    if issparse(links) and (values < 0).any():
        raise InputError("A link has a negative weight. Make it 0, or pass a kernel as a dense array.")
    return links


def _symmetric(links: Links) -> Links:
    """A link given in one direction holds in both."""
    if isinstance(links, csr_array):
        if (links != links.T).nnz:
            message = (
                "Some links run one way. In fit they hold both ways, so give predict both directions too."
            )
            warnings.warn(message, stacklevel=5)
        return csr_array(links.maximum(links.T))
    if np.abs(links - links.T).max() > 1e-5 * np.abs(links).max():
        raise InputError(
            "A dense X is taken as a kernel, but it is not symmetric. Pass a graph as a sparse matrix."
        )
    return links
