"""The notes that pandas keeps in a Parquet file about its index and its column names."""

import json
from contextlib import suppress

import pyarrow as pa

# There is no such note, or none that pandas could read.
_UNREADABLE = TypeError, KeyError, ValueError, AttributeError, OverflowError


def range_index(schema: pa.Schema, n_rows: int) -> tuple[str, range] | None:
    """A named index of evenly spaced numbers, which pandas saves as a note and not as a column."""
    with suppress(*_UNREADABLE):
        [index] = schema.pandas_metadata["index_columns"]
        numbers = range(index["start"], index["stop"], index["step"])
        pa.array([numbers.start, numbers.stop], pa.int64())
        if index["name"] is not None and str(index["name"]) not in schema.names and len(numbers) == n_rows:
            return str(index["name"]), numbers
    return None


def with_index(cells: pa.Table, name: str, numbers: range) -> pa.Table:
    """As pandas saves any other index."""
    noted = cells.schema.pandas_metadata
    about = {
        "name": name,
        "field_name": name,
        "pandas_type": "int64",
        "numpy_type": "int64",
        "metadata": None,
    }
    noted |= {"index_columns": [name], "columns": [*noted.get("columns", []), about]}
    return _noting(cells.append_column(name, pa.array(numbers, pa.int64())), noted)


def without_type(cells: pa.Table, name: str) -> pa.Table:
    """pandas would fail to read a column whose type is no longer the noted one."""
    with suppress(*_UNREADABLE):
        noted = cells.schema.pandas_metadata
        return _noting(
            cells, noted | {"columns": [each for each in noted["columns"] if each["name"] != name]}
        )
    return cells


def with_text_names(cells: pa.Table) -> pa.Table:
    """Column names noted as numbers, dates or tuples become text, as those of the added columns are."""
    with suppress(*_UNREADABLE):
        noted = cells.schema.pandas_metadata
        if [level["pandas_type"] for level in noted["column_indexes"]] != ["unicode"]:
            return _noting(cells, noted | {"column_indexes": []})
    return cells


def _noting(cells: pa.Table, noted: dict[str, object]) -> pa.Table:
    return cells.replace_schema_metadata({**cells.schema.metadata, b"pandas": json.dumps(noted)})
