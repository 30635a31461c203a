"""Groups of rows, from the values of one column or several."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Ints
from fewlabel._columns.frame import as_frame, is_dask
from fewlabel._errors import InputError


def named_groups(groups: Any, n_rows: int) -> tuple[list[Any], Ints]:
    """The groups in order, and each row's index among them.

    A group is a value, or a tuple of values for several columns. A gap is the value None.
    """
    groups = groups.compute() if is_dask(groups) else groups
    if isinstance(groups, pa.Array | pa.ChunkedArray):
        groups = pa.table({"group": groups})
    elif hasattr(groups, "to_frame"):
        groups = groups.to_frame()
    elif not hasattr(groups, "columns"):
        groups = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None)
        groups = groups[:, None] if groups.ndim == 1 else groups
    table = as_frame(groups)
    if table.n_rows != n_rows:
        raise InputError(f"The groups have {table.n_rows} rows, not {n_rows}. Give a group for each row.")
    levels, codes = zip(*(_levels(table.column(j)) for j in range(len(table.names))), strict=True)
    combinations, index = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    names = [tuple(values[code] for values, code in zip(levels, row, strict=True)) for row in combinations]
    return [name[0] if len(name) == 1 else name for name in names], index.ravel()


def _levels(column: pa.Array) -> tuple[list[Any], Ints]:
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    levels = column.unique().sort()
    return levels.to_pylist(), pc.index_in(column, levels).to_numpy()
