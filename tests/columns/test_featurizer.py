"""The matrix as a whole: its inputs, its layout, and what must not change it."""

import datetime as dt
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewlabel import ColumnRules, InputError
from fewlabel._columns.featurizer import fit_featurizer


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 80
    return pd.DataFrame(
        {
            "mass": np.where(rng.random(n) < 0.2, np.nan, rng.normal(50, 9, n).round(2)),
            "count": pd.array([None if i % 9 == 0 else i % 7 for i in range(n)], dtype="Int64"),
            "site": rng.choice(["Évora", "Zürich", "Málaga"], n),
            "grade": pd.Categorical(rng.choice(["low", "high"], n)),
            "staked": rng.random(n) < 0.5,
            "seen": pd.Timestamp("2020-01-01", tz="Europe/Berlin")
            + pd.to_timedelta(rng.integers(0, 10**8, n), "s"),
            "sown": [dt.date(2021, 1, 1) + dt.timedelta(int(days)) for days in rng.integers(0, 900, n)],
            "watered": [dt.time(int(hour), 30) for hour in rng.integers(0, 24, n)],
            "price": [Decimal(int(cents)) / 100 for cents in rng.integers(1, 9999, n)],
            "note": [" ".join(rng.choice(["dry", "soil", "north", "shade", "leaf"], 5)) for _ in range(n)],
        }
    )


def as_typed_in_a_file(frame):
    return pa.table({name: ["" if pd.isna(v) else str(v) for v in frame[name]] for name in frame})


CONTAINERS = {
    "arrow": pa.Table.from_pandas,
    "chunked": lambda frame: pa.concat_tables(
        pa.Table.from_pandas(part) for part in (frame[:30], frame[30:])
    ),
    "polars": pl.from_pandas,
    "objects": lambda frame: frame.to_numpy(dtype=object),
    "lists": lambda frame: frame.to_numpy(dtype=object).tolist(),
    "arrow-backed pandas": lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "text": as_typed_in_a_file,
}


def test_kinds_and_layout(frame):
    featurizer = fit_featurizer(frame, "auto")
    matrix, layout = featurizer.transform(frame), featurizer.layout

    kinds = "number number category category category date date number number text"
    assert [column.kind for column in featurizer.columns] == kinds.split()
    assert matrix.dtype == np.float32
    assert matrix.flags.c_contiguous
    assert layout.continuous[layout.select(["mass", "site"])].tolist() == [True, False, False, False, False]
    np.testing.assert_allclose(matrix.mean(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_container_and_cell_types_change_nothing_in_either_direction(frame, container):
    other = CONTAINERS[container](frame)
    expected = fit_featurizer(frame, "auto").transform(frame)

    np.testing.assert_allclose(fit_featurizer(frame, "auto").transform(other), expected, atol=1e-5)
    np.testing.assert_allclose(fit_featurizer(other, "auto").transform(frame), expected, atol=1e-5)


@pytest.mark.parametrize("container", ["arrow", "text"])
def test_a_row_does_not_depend_on_the_others(frame, container):
    table = CONTAINERS[container](frame)
    featurizer = fit_featurizer(table, "auto")

    one_by_one = np.vstack([featurizer.transform(table.slice(i, 1)) for i in range(12)])

    np.testing.assert_allclose(one_by_one, featurizer.transform(table)[:12], atol=1e-6)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT, ""])
def test_a_row_of_gaps_is_read_in_every_kind_of_column(frame, gap):
    featurizer = fit_featurizer(frame, "auto")

    row = featurizer.transform(pd.DataFrame({name: [gap] for name in frame}))[0]

    assert not row[featurizer.layout.select(list(frame)[2:])].any()
    assert row[featurizer.layout.select(["mass"])] == pytest.approx([0, frame["mass"].notna().mean()])


def test_durations_are_quantities():
    hours = np.array([1.0, 5, 30, 2, 2])
    table = pd.DataFrame({"wait": pd.to_timedelta(hours, "h")})

    matrix = fit_featurizer(table, "auto").transform(table)

    np.testing.assert_allclose(matrix[:, 0], (hours - hours.mean()) / hours.std(), rtol=1e-6)


def test_a_column_of_mixed_objects_is_read_by_its_text():
    table = pd.DataFrame({0: [1, "2", 3.0, Decimal(4), None, pd.NA], ("a", 1): ["x", 1, True, "x", 1, None]})

    featurizer = fit_featurizer(table, "auto")

    assert [column.detail for column in featurizer.columns] == ["numbers, 2 gaps", "3 levels and gaps"]


def test_columns_left_out_may_later_hold_anything():
    table = pa.table({"a": [1.5, 2, 4], "same": [1, 1, 1], "none": [None] * 3, "tags": [[1], [2], []]})
    featurizer = fit_featurizer(table, "auto")
    later = pd.DataFrame({"a": [1.5, 2, 4], "same": [{}, {}, {}], "none": list("abc"), "tags": None})

    assert [column.kind for column in featurizer.columns] == ["number", "constant", "empty", "unreadable"]
    np.testing.assert_array_equal(featurizer.transform(later), featurizer.transform(table))


def test_a_table_with_nothing_usable_is_refused_with_the_reasons():
    with pytest.raises(InputError, match=r"'id': whole numbers.*'kind': the same value on every row"):
        fit_featurizer(pd.DataFrame({"id": range(30), "kind": "tree"}), "auto")


def test_an_array_with_nothing_usable_is_taken_as_meant():
    X = np.column_stack([np.ones(100), np.arange(100)])

    matrix = fit_featurizer(X, "auto").transform(X + [5, 0])  # noqa: RUF005

    assert not matrix[:, 0].any()
    assert matrix[:, 1].std() == pytest.approx(1)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.array([[1.0, {}], [2, 3]], dtype=object), TypeError, "argument must be .* string.* number"),
        (np.array([[1j], [2]]), InputError, "Complex data not supported"),
        (pd.DataFrame({"z": [1j, 2]}), InputError, "Complex data not supported"),
        (np.arange(3), InputError, "Reshape your data"),
        (pl.LazyFrame({"a": [1]}), InputError, "got a LazyFrame"),
        ([[1, 2], [3]], InputError, "differ in length"),
        (np.empty((0, 2)), InputError, "0 sample"),
        (np.empty((2, 0)), InputError, "0 feature"),
        (np.ones((1, 100_001)), InputError, "limit is 100,000"),
    ],
)
def test_what_is_no_table_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        fit_featurizer(X, "auto")


def test_rules_name_columns_loosely_and_offer_the_nearest_for_a_misspelt_one(frame):
    assert not fit_featurizer(frame, ColumnRules(ignore=" Site")).columns[2].used
    with pytest.raises(InputError, match="Did you mean 'mass'"):
        fit_featurizer(frame, ColumnRules(keep=["masss"]))
    with pytest.raises(InputError, match="both ignored and used"):
        fit_featurizer(frame, ColumnRules(ignore=["site"], categorical=["site"]))


@pytest.mark.parametrize(("given", "kept"), [("f4", "f4"), ("f8", "f8"), ("i4", "f8"), ("O", "f8")])
def test_no_preprocessing_takes_numbers_as_they_are(given, kept):
    X = np.asfortranarray(np.arange(6).reshape(3, 2).astype(given))
    featurizer = fit_featurizer(X, None)

    matrix = featurizer.transform(X)

    assert (matrix.dtype, matrix.flags.c_contiguous, featurizer.layout.standardized) == (kept, True, False)
    assert (matrix == X).all()


@pytest.mark.parametrize(
    ("cell", "message"),
    [(np.nan, "'b', row 1 .* is nan"), (np.inf, "'b', row 1 .* is inf"), ("x", "'b' holds")],
)
def test_no_preprocessing_refuses_anything_else(cell, message):
    table = pd.DataFrame({"a": [1.0, 2], "b": [1.0, cell]})
    with pytest.raises(InputError, match=message):
        fit_featurizer(table, None).transform(table)


def test_a_large_array_is_never_copied_whole_as_float64():
    X = np.random.default_rng(0).integers(0, 256, (40_000, 400), dtype=np.uint8)
    tracemalloc.start()
    matrix = fit_featurizer(X, "auto").transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 1.2 * matrix.nbytes
    np.testing.assert_allclose(matrix[:, -1], (X[:, -1] - X[:, -1].mean()) / X[:, -1].std(), atol=1e-6)


CELLS = st.one_of(
    st.none(),
    st.floats(),
    st.integers(),
    st.dates(),
    st.text(max_size=8),
    st.text("0123456789.,-/:$%() eE", max_size=11),
)
COLUMNS = st.one_of(
    st.lists(cells, min_size=12, max_size=12)
    for cells in (CELLS, st.floats(), st.integers(), st.floats().map(str), st.text("012.,/ ", max_size=7))
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(COLUMNS, COLUMNS)
def test_any_cells_give_a_finite_matrix_or_our_own_error(fitted, later):
    anchor = np.linspace(0, 1, 12)
    featurizer = fit_featurizer(pd.DataFrame({"a": anchor, "b": fitted}), "auto")
    assert np.isfinite(featurizer.transform(pd.DataFrame({"a": anchor, "b": fitted}))).all()
    try:
        matrix = featurizer.transform(pd.DataFrame({"a": anchor, "b": later}))
    except InputError:
        return
    assert np.isfinite(matrix).all()
