"""One view of arrays and of pandas, Polars and Arrow tables, converting a column only when asked for it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Complex, Real
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from scipy.sparse import issparse

from fewlabel._arrays import untensored
from fewlabel._messages import InputError

MAX_COLUMNS = 100_000
_TEXT = {pa.string().id, pa.large_string().id}


class CellTypeError(InputError, TypeError):
    """A column holds containers or other objects. scikit-learn expects a TypeError for those."""


@dataclass(frozen=True)
class Frame:
    names: tuple[str, ...]
    named: bool  # the names are the user's, not made up from positions
    n_rows: int
    sources: Sequence[Any]  # per column: a NumPy vector, a pandas series or an Arrow array
    matrix: np.ndarray | None = None  # all columns at once, when the input is one array of numbers
    _converted: dict[int, pa.Array | pa.ChunkedArray] = field(default_factory=dict)

    def holds_numbers(self, position: int) -> bool:
        """Whether the column's own type says that it is numbers."""
        source = self.sources[position]
        if isinstance(source, pa.ChunkedArray):
            return pa.types.is_integer(source.type) or pa.types.is_floating(source.type)
        return isinstance(source, np.ndarray) and source.dtype.kind in "iuf"

    def texts(self, positions: Iterable[int]) -> dict[int, pa.Array | pa.ChunkedArray]:
        """Those of the columns whose own type is text, by position."""
        found = {}
        for position in positions:
            if not self.holds_numbers(position):
                with suppress(CellTypeError):
                    found[position] = self._arrow(position)
        return {position: column for position, column in found.items() if column.type.id in _TEXT}

    def column(self, position: int, *, lists: bool = False) -> pa.Array:
        """With `lists`, its cells may be lists of numbers."""
        source, name = self._arrow(position), self.names[position]
        if lists and _holds_number_lists(kind := getattr(source.type, "storage_type", source.type)):
            source = source.combine_chunks() if isinstance(source, pa.ChunkedArray) else source
            return source if kind == source.type else source.storage
        return plain_array(source, name)

    def _arrow(self, position: int) -> pa.Array | pa.ChunkedArray:
        if position not in self._converted:
            source = self.sources[position]
            if not isinstance(source, pa.ChunkedArray):
                source = to_arrow(source, self.names[position])
            is_view = pa.types.is_string_view(source.type)
            self._converted[position] = source.cast(pa.large_string()) if is_view else source
        return self._converted[position]


def _holds_number_lists(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type))


def is_dask(given: Any) -> bool:
    """Whether it is a Dask array, DataFrame or Series. Asking does not import Dask."""
    return type(given).__module__.startswith(("dask.array", "dask.dataframe"))


def as_frame(X: Any) -> Frame:
    if isinstance(X, Frame):
        return X
    if issparse(X):
        raise InputError("Sparse input is not supported here. Pass X.toarray().")
    if is_dask(X):
        raise InputError("A Dask collection is not supported here. Pass X.compute(), or a sample of it.")
    if nw.dependencies.is_pandas_dataframe(X):
        table = _from_pandas(X)
    elif isinstance(X, pa.Table | pa.RecordBatch) or nw.dependencies.is_into_dataframe(X):
        arrow = pa.table(X) if isinstance(X, pa.Table | pa.RecordBatch) else nw.from_native(X).to_arrow()
        table = Frame(tuple(arrow.column_names), True, arrow.num_rows, arrow.columns)
    else:
        table = _from_array(X)
    check_not_empty((table.n_rows, len(table.names)))
    if len(table.names) > MAX_COLUMNS:
        raise InputError(
            f"The table has {len(table.names):,} columns and the limit is {MAX_COLUMNS:,}. "
            "Check that rows and columns are not swapped, or pass fewer columns."
        )
    return table


def check_not_empty(shape: tuple[int, int]) -> None:
    for count, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if count == 0:
            raise InputError(f"Found 0 {what} (shape={shape}) while a minimum of 1 is required.")


def plain_array(column: pa.Array | pa.ChunkedArray, name: str) -> pa.Array:
    """One chunk of a type that Arrow's kernels all accept. Declared categories stay a dictionary."""
    if pa.types.is_dictionary(column.type):
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        parts = [plain_array(chunk.dictionary, name).take(chunk.indices) for chunk in chunks]
        return pa.concat_arrays(parts or [pa.nulls(0, pa.large_string())]).dictionary_encode()
    kind = column.type
    if pa.types.is_nested(kind) or "binary" in str(kind) or "interval" in str(kind):
        raise _cell_type_error(name, str(kind))
    if isinstance(kind, pa.BaseExtensionType):
        raise _cell_type_error(name, kind.extension_name)
    if pa.types.is_string(kind) or pa.types.is_string_view(kind) or pa.types.is_null(kind):
        column = column.cast(pa.large_string())
    elif pa.types.is_float16(kind):
        column = column.cast(pa.float32())
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _from_pandas(frame: Any) -> Frame:
    names = tuple(map(str, frame.columns))
    named = frame.columns.dtype.kind not in "iu"
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and _is_numpy_number(*dtypes):
        matrix = frame.to_numpy()
        return Frame(names, named, len(frame), list(matrix.T), matrix)
    sources = [column.to_numpy() if _is_numpy_number(column.dtype) else column for _, column in frame.items()]
    return Frame(names, named, len(frame), sources)


def _is_numpy_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def _from_array(X: Any) -> Frame:
    try:
        array = np.asarray(untensored(X))
    except ValueError as error:
        raise InputError("The rows of X differ in length. Give every row one value per column.") from error
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        array = np.asarray(X, dtype=object)  # else NumPy turns the numbers beside a string into strings
    if np.ma.is_masked(X):
        array = np.where(X.mask, np.nan, array if array.dtype.kind in "iuf" else array.astype(object))
    if array.ndim == 0:
        raise InputError(
            f"Expected a 2D array or a table in memory, got a {type(X).__name__}. Convert it first."
        )
    if array.ndim == 1 and len(array) and isinstance(array[0], str):
        raise InputError(
            "Expected a 2D array of rows and columns, got a 1D list of texts. Reshape your data into a "
            "table of one column: frame[['text']], or [[text] for text in texts]."
        )
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2D array of rows and columns, got a {array.ndim}D array. Reshape your data: "
            "X.reshape(-1, 1) for a single column, X.reshape(1, -1) for a single row."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as two columns.")
    names = tuple(f"x{j}" for j in range(array.shape[1]))
    return Frame(names, False, len(array), list(array.T), array if array.dtype.kind in "iuf" else None)


def to_arrow(source: Any, name: str) -> pa.Array | pa.ChunkedArray:
    if hasattr(source.dtype, "fill_value"):
        source = source.sparse.to_dense()
    if source.dtype.kind == "S":
        source = np.char.decode(source, "utf-8", "replace")
    try:
        column = pa.array(source, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError):
        column = None  # values of several types, which Arrow cannot hold in one array
    if column is not None and _is_faithful(column.type, source.dtype):
        return column
    return pa.array([_cell_text(value, name) for value in source], pa.large_string())


def _is_faithful(kind: pa.DataType, dtype: Any) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    # Arrow takes an object column's type from its first value, and a date would cut off later times.
    cuts_times = dtype == np.dtype(object) and pa.types.is_date(kind)
    # Periods and intervals read better as text.
    return not (cuts_times or isinstance(kind, pa.BaseExtensionType))


def _cell_text(value: Any, name: str) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Real | Decimal):
        return None if value != value else str(value)
    if isinstance(value, Complex):
        raise InputError(f"Complex data not supported, and column {name!r} holds {value}. Split or drop it.")
    if isinstance(value, dict | list | tuple | set | np.ndarray):
        raise _cell_type_error(name, type(value).__name__)
    return str(value)


def _cell_type_error(name: str, held: str) -> CellTypeError:
    return CellTypeError(
        f"Column {name!r} holds values of type {held}, but each cell of the argument must be a string, "
        "a number, a boolean or a date. Convert the column or ignore it."
    )
