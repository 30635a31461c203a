"""Picking rows from a table that lies in several chunks."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from fewlabel._columns.slicing import take_rows

NUMBERS = pa.chunked_array([range(4), range(4, 5), range(5, 12)])


@given(st.lists(st.integers(0, 11), max_size=20))
def test_rows_come_in_the_order_that_is_asked_for(rows):
    kept = np.array(rows, int)
    assert take_rows(NUMBERS, kept).to_pylist() == rows
    assert take_rows(pa.table({"n": NUMBERS}), kept)["n"].to_pylist() == rows
