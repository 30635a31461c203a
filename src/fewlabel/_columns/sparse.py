"""Sparse tables. A narrow one is read like its dense twin; a wide one through its leading directions."""

from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, issparse
from sklearn.utils.extmath import randomized_svd

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.featurizer import ColumnReport, Featurizer, fit_featurizer, not_finite
from fewlabel._columns.frame import MAX_COLUMNS, as_frame, check_not_empty
from fewlabel._columns.layout import Layout
from fewlabel._columns.quantities import MAX_Z
from fewlabel._columns.rules import ColumnRules
from fewlabel._messages import InputError
from fewlabel._stored import fitted

_MAX_SPARSE_COLUMNS = 2**24
_NARROW = 512
_COMPONENTS = 256
_FITTED_ROWS = 20_000
_FEWEST_TO_HOLD_OUT = 400
_KEPT_COLUMNS = 2**15  # the model holds a float32 for each of them and each component: 32 MB
_MAX_PEAK = 5  # in peaks of the median column
_NAME = "sparse columns"


@fitted("Projection")
class Projection:
    """What a `Featurizer` is to other tables. All the columns count as one source, as a text's n-grams do."""

    layout: Layout
    columns: tuple[ColumnReport, ...]
    notices: tuple[str, ...]
    kept: Ints
    directions: Floats  # (kept columns, components)
    mean: Floats

    def transform(self, X: Any) -> Floats:
        codes = _as_csr(X, self.layout.standardized)[:, self.kept].astype(np.float32) @ self.directions
        codes -= self.mean
        return np.clip(np.nan_to_num(codes, copy=False), -MAX_Z, MAX_Z, out=codes)

    def contents(self, X: Any) -> pa.Table:
        return pa.table({})


def is_sparse(X: Any) -> bool:
    """A SciPy matrix, or a pandas table in which every column leaves out its zeros."""
    if nw.dependencies.is_pandas_dataframe(X):
        return X.shape[1] > 0 and all(
            kind.kind in "biuf" and getattr(kind, "fill_value", None) == 0 for kind in X.dtypes
        )
    return issparse(X)


def shape_of(X: Any) -> tuple[int, int]:
    """Of a table in memory, sparse or not. It refuses what is no table."""
    if nw.dependencies.is_pandas_dataframe(X) and X.shape[1] <= MAX_COLUMNS:
        check_not_empty(X.shape)  # Asking pandas for its columns takes as long as predicting a row.
        return X.shape
    if not is_sparse(X):
        table = as_frame(X)
        return table.n_rows, len(table.names)
    if X.ndim != 2:
        raise InputError(f"Expected a 2D sparse array, got a {X.ndim}D one. Reshape it to rows × columns.")
    check_not_empty(X.shape)
    if X.shape[1] > _MAX_SPARSE_COLUMNS:
        raise InputError(
            f"The sparse table has {X.shape[1]:,} columns and the limit is {_MAX_SPARSE_COLUMNS:,}. "
            "Hash them into fewer."
        )
    return X.shape


def fit_any_featurizer(X: Any, preprocess: Any, labeled: Bools | None, seed: int) -> Featurizer | Projection:
    """`fit_featurizer` for a table that may be sparse."""
    if not is_sparse(X) or X.shape[1] <= _NARROW:
        return fit_featurizer(X, preprocess, labeled, seed)
    if preprocess not in (None, "auto", ColumnRules()):
        raise InputError(
            f"A sparse X of over {_NARROW} columns is read as a whole, so preprocess must be 'auto' or None, "
            f"got {preprocess!r}. Drop or convert the columns first."
        )
    return _fit_projection(_as_csr(X, preprocess is not None), preprocess is not None, seed)


def _fit_projection(X: csr_array, standardize: bool, seed: int) -> Projection:
    n_columns = X.shape[1]
    if X.shape[0] > _FITTED_ROWS:
        X = X[np.random.default_rng(seed).choice(X.shape[0], _FITTED_ROWS, replace=False)]
    kept, counts = np.unique(X.indices[X.data != 0], return_counts=True)
    if not len(kept):
        raise InputError("The sparse X holds only zeros. Add columns that describe the rows.")
    kept = np.sort(kept[np.argsort(-counts, kind="stable")[:_KEPT_COLUMNS]])
    X = X[:, kept].astype(np.float64)
    # Z-scores would blow up rare words. But a price beside one-hot codes must not drown them.
    peaks = abs(X).max(axis=0).toarray().ravel()
    scales = (
        np.maximum(peaks / _MAX_PEAK, np.median(peaks)) if standardize else np.full(len(kept), peaks.max())
    )
    X.data /= scales[X.indices]
    X = X.astype(np.float32)
    directions = _leading_directions(X, seed)
    codes = X @ directions
    # One gain for all, which keeps the rows' distances. It makes the strongest component a z-score.
    gain = 1 / (codes.std(axis=0).max() or 1) if standardize else scales[0]
    directions *= (gain / scales)[:, None]
    width = directions.shape[1]
    layout = Layout((_NAME,), (-1,), np.zeros(width, int), np.zeros(width, bool), standardize)
    detail = f"{width} leading directions of the {len(kept):,} most used of {n_columns:,} columns"
    reports = (ColumnReport(_NAME, "sparse", True, detail),)
    return Projection(layout, reports, (), kept, directions, gain * codes.mean(axis=0, dtype=np.float64))


def _leading_directions(X: csr_array, seed: int) -> Floats:
    """Columns × components. A direction counts for less if it fits only the rows that it was found in."""
    order = np.random.default_rng(seed).permutation(X.shape[0])
    n_held = len(order) // 8 if len(order) >= _FEWEST_TO_HOLD_OUT else 0
    held, seen = X[order[:n_held]], X[order[n_held:]]
    n_components = min(_COMPONENTS, *seen.shape)
    _, strengths, directions = randomized_svd(seen, n_components, n_iter=3, random_state=seed)
    real = strengths > 1e-5 * strengths[0]
    directions = np.ascontiguousarray(directions[real].T)
    if n_held:
        carried = np.square(held @ directions).mean(axis=0) / np.square(strengths[real]) * seen.shape[0]
        directions *= np.square(carried.clip(0.05, 1))
    return directions


def _as_csr(X: Any, gaps_allowed: bool) -> csr_array:
    """With gaps as zeros. It may share the user's arrays, so nobody writes to them."""
    try:
        X = csr_array(X.sparse.to_coo() if is_sparse(X) and not issparse(X) else X)
    except (TypeError, ValueError) as error:
        raise InputError("This model was fitted on a sparse X, so it takes only numbers.") from error
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as two columns.")
    if (finite := np.isfinite(X.data)).all():
        return X
    if not gaps_allowed:
        at = int(finite.argmin())
        raise not_finite(f"x{X.indices[at]}", int(np.searchsorted(X.indptr, at, "right")) - 1, X.data[at])
    return csr_array((np.where(finite, X.data, 0), X.indices, X.indptr), X.shape)
