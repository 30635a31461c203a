"""Read `y` and the other per-row arguments of `fit`, whatever holds them and however gaps are written."""

from collections.abc import Iterable, Mapping, Sized
from itertools import combinations
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from fewlabel._arrays import Bools, Floats, Ints, untensored
from fewlabel._columns.frame import as_frame, is_dask
from fewlabel._columns.slicing import RowError, take_rows
from fewlabel._messages import InputError, Notice, warn


def values_and_mask(y: Any, unlabeled: Any = None) -> tuple[NDArray[Any], Bools]:
    """`y` as a 1-d array, and which of its entries are labels."""
    values = _as_column(required(y))
    if values.dtype.kind in "fmM":
        known = ~np.isnan(values)
    elif values.dtype.kind in "OUT":
        known = np.fromiter(map(_is_label, values), bool, len(values))
    else:
        known = np.ones(len(values), bool)
    if np.ma.isMaskedArray(y):
        known &= ~np.ma.getmaskarray(y).ravel()
    if values.dtype.kind == "U":
        # Beside strings, NumPy has turned a NaN or a marker into its spelling.
        known &= (values != "nan") & (values != ("" if unlabeled is None else str(unlabeled)))
    elif _is_label(unlabeled):
        known[known] = values[known].astype(object) != unlabeled
    return values, known


def required(y: Any) -> Any:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    return y


def labeled_positions(y: Any, unlabeled: Any) -> Ints:
    # pandas finds its own gaps far faster than a look at each value does.
    rows = np.flatnonzero(y.notna()) if hasattr(y, "notna") and y.ndim == 1 else None
    known = values_and_mask(y if rows is None else take_rows(y, rows), unlabeled)[1]
    return np.flatnonzero(known) if rows is None else rows[known]


def has_entries(argument: Any) -> bool:
    """As opposed to None, or to one number for all rows."""
    return hasattr(argument, "__len__") and getattr(argument, "ndim", 1) > 0


def check_length(name: str, column: Sized, n_rows: int) -> None:
    if name == "y":
        check_one_per_row(column, n_rows)
    elif len(column) != n_rows:
        raise InputError(f"{name} has {len(column)} entries, but there are {n_rows} rows. Give one for each.")


def check_one_per_row(known: Sized, n_rows: int) -> None:
    if len(known) != n_rows:
        raise InputError(
            f"X has {n_rows} rows but y has {len(known)}. Give one entry of y for each row, "
            "with None or NaN where there is no label."
        )


def check_row_order(**per_row: Any) -> None:
    """pandas users expect rows to be matched by index, and scikit-learn matches them by position."""
    indexes = {
        name: each.index for name, each in per_row.items() if hasattr(each, "iloc") and not is_dask(each)
    }
    for (first, ours), (name, theirs) in combinations(indexes.items(), 2):
        if len(ours) != len(theirs) or ours.nlevels != theirs.nlevels or ours.equals(theirs):
            continue
        if ours.isin(theirs).all() and theirs.isin(ours).all():
            raise InputError(
                f"{first} and {name} have the same index in different orders, so their rows may not belong "
                f"together. To match them by index, pass {name}.loc[{first}.index]; to match them by "
                f"position, {name}.to_numpy()."
            )


def _as_column(column: Any) -> NDArray[Any]:
    column = column.compute() if is_dask(column) else untensored(column)
    # Through NumPy, whole numbers with gaps would become floats, and a gap among strings the word "nan".
    if hasattr(column, "to_pylist"):
        column = column.to_pylist()
    elif hasattr(column, "dtype") and not isinstance(column.dtype, np.dtype):
        column = list(column)
    values = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
    if values.ndim == 2 and values.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Its one column is used."
        warn(Notice("column-vector", message), DataConversionWarning)
    elif values.ndim != 1:
        raise InputError(f"y should be a 1d array with one entry per row, got shape {values.shape}.")
    return values.ravel()


def _is_label(value: Any) -> bool:
    if isinstance(value, str):
        return bool(value.strip())
    # NaN and NaT differ from themselves; pandas' NA answers with itself.
    same = value == value
    return value is not None and isinstance(same, bool | np.bool_) and bool(same)


def of_one_type(labels: NDArray[Any]) -> NDArray[Any]:
    """Refuses a mix, which could not be sorted."""
    if labels.dtype != object:
        return labels
    types = {str if each is np.str_ else each for each in set(map(type, labels))}
    kinds = {"number" if issubclass(each, Number | np.bool_) else each.__name__ for each in types}
    if len(kinds) > 1:
        raise InputError(f"y mixes labels of different types ({', '.join(sorted(kinds))}). Use one type.")
    return np.array(labels.tolist()) if kinds == {"number"} else labels


def encode_classes(values: NDArray[Any], known: Bools) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, in the labels' own type, and each label's index among them."""
    labels = of_one_type(values[known])
    if labels.dtype.kind in "fc":
        if len(odd := labels[~np.isfinite(labels) | (labels != labels.round())]):
            raise InputError(
                f"Unknown label type: continuous (such as {odd[0]}). Use SpectralRegressor for a quantity."
            )
        # Only the gaps made these whole numbers floats.
        labels = labels if known.all() or np.abs(labels).max() > 2**53 else labels.astype(np.int64)
    return np.unique(labels, return_inverse=True)


def check_two_classes(classes: NDArray[Any], codes: Ints) -> None:
    if np.ptp(codes) == 0:
        only = classes.tolist()[codes[0]]
        raise InputError(f"The labels hold only one class, {only!r}. Label a row of another class.")


def as_quantities(values: NDArray[Any], known: Bools) -> Floats:
    numbers = np.full(len(values), np.nan)
    numbers[known] = _as_floats(values[known])
    if len(bad := np.flatnonzero(known & ~np.isfinite(numbers))):
        raise RowError(
            "y, row ",
            int(bad[0]),
            f" (counting from 0) is {values[bad[0]]!r}, but a quantity must be a finite number. "
            "Correct it, make it NaN or None if it is unknown, or use SpectralClassifier for classes.",
        )
    return numbers


def _as_floats(values: NDArray[Any]) -> Floats:
    """NaN for what is no number."""
    return values.astype(float) if values.dtype.kind in "biuf" else np.array([*map(_as_float, values.flat)])


def _as_float(value: Any) -> float:
    try:
        return float(value) if not isinstance(value, complex | np.datetime64 | np.timedelta64) else np.nan
    except (TypeError, ValueError):
        return np.nan


def warn_of_marker(values: NDArray[Any], known: Bools) -> None:
    """scikit-learn writes -1 for "no label". Here it is a value, which is rarely meant if it abounds."""
    if not known.all() or values.dtype.kind not in "ifO":
        return
    marked = values == -1
    rest = values[~marked]
    two_signs = len(rest) > 0 and bool((rest == 1).all())
    negatives = any(isinstance(value, int | float) and value < 0 for value in rest[:1000].tolist())
    if marked.sum() >= max(10, 0.4 * len(marked)) and not two_signs and not negatives:
        share = f"{marked.mean():.0%} of y is -1, which is taken as a real label."
        warn(Notice("minus-one", f"{share} If it marks unlabeled rows, pass unlabeled=-1."))


def as_weights(sample_weight: Any, known: Bools) -> Floats:
    """Per row; 0 for rows without a label."""
    if sample_weight is None:
        return known.astype(float)
    weights = np.asarray(untensored(sample_weight))
    if weights.ndim and weights.shape != known.shape:
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {len(known)} rows.")
    weights = np.where(known, _as_floats(weights), 0)
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise RowError(
            "sample_weight, row ", int(bad[0]), f" is {weights[bad[0]]}, but weights must be finite and ≥ 0."
        )
    if known.any() and not weights.any():
        raise InputError(
            "Every labeled row has a sample_weight of zero. Give some of them a positive weight."
        )
    return weights


def check_enough_labels(weights: Floats) -> None:
    if (n_labels := np.count_nonzero(weights)) < 2:
        found = "no label" if n_labels == 0 else "a label for only 1 sample"
        raise InputError(f"y has {found}, but at least 2 are needed. Label a few more rows.")


def mistakes(labels: NDArray[Any], predicted: NDArray[Any]) -> Floats:
    """1 for each row whose class is not the predicted one."""
    labels, predicted = labels.astype(object), predicted.astype(object)
    if isinstance(labels[0], str) != isinstance(predicted[0], str):
        raise InputError(
            f"The labels hold {labels[0]!r} and the predictions {predicted[0]!r}, but text never equals a "
            "number. Give both in one type."
        )
    return (labels != predicted).astype(float)


def scorable(labeled: Ints) -> Ints:
    if not len(labeled):
        raise InputError("y has no label to score. To cross-validate, use cv=fewlabel.LabeledKFold().")
    return labeled


def as_marks(name: str, marks: Any, n_rows: int) -> Bools:
    """Positions are refused: read as a mask, they would quietly mark other rows."""
    if marks is None:
        return np.zeros(n_rows, bool)
    mask = np.asarray(marks.compute() if is_dask(marks) else marks)
    if mask.shape != (n_rows,) or not set(mask.tolist()) <= {False, True}:
        raise InputError(
            f"{name} must be True or False for each of the {n_rows} rows. From the positions that suggest "
            "gives, make it with np.isin(np.arange(n_rows), positions)."
        )
    return mask.astype(bool)


def as_units(units: Any, n_rows: int, rows: Ints) -> Ints:
    """A code for each of these rows. A row whose unit is not given is a unit of its own."""
    if len(getattr(units, "shape", [0])) != 1:
        raise InputError("units must be one column. Join several into one value for each row.")
    values, known = values_and_mask(units)
    check_length("units", values, n_rows)
    codes: dict[Any, int] = {}
    return np.array([codes.setdefault(values[row] if known[row] else object(), len(codes)) for row in rows])


def tag_sets(y: Any) -> list[frozenset[str] | None]:
    sets: list[frozenset[str] | None] = []
    for at, cell in enumerate(y.to_pylist() if hasattr(y, "to_pylist") else required(y)):
        is_list = isinstance(cell, Iterable) and not isinstance(cell, str | Mapping)
        if is_list and all(isinstance(tag, str) for tag in cell):
            sets.append(frozenset(map(str, cell)))
        elif str(cell) in ("None", "nan", "<NA>") and not isinstance(cell, str):
            sets.append(None)
        else:
            raise InputError(
                f"y, row {at} (counting from 0) is {str(cell)[:40]!r}. Give each row a list of its tags' "
                "names, or None. To split cells such as 'a; b', use fewlabel.fill with `task='tags'`."
            )
    return sets


def are_tags(y: Any) -> bool:
    """Whether the rows hold lists of tags. A matrix's rows do not."""
    if getattr(y, "ndim", 1) != 1 or getattr(getattr(y, "dtype", None), "kind", "O") != "O":
        return False
    try:
        return any(each is not None for each in tag_sets(y))
    except InputError:
        return False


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
