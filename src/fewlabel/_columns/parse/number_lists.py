"""Cells that hold lists of numbers: as lists, as JSON, or as NumPy and PyTorch print them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import matches, quoted, read_cells
from fewlabel._columns.slicing import RowError

_WRAPPING = r"np\.(?:float|int)\d+|array|tensor|\b(?:dtype|device)=[\w.':]+|shape=\([\d, ]+\)"
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_SHORTENED = r"\.\.\.|…"
_ENTRY = rf"(?:{_NUMBER}|{_SHORTENED})"
# Without brackets, a few numbers are more likely a telephone number or an amount.
_FEWEST_BARE = 8


@dataclass(frozen=True)
class NumberLists:
    values: Floats  # of all rows, end to end; NaN where an entry is missing or too large for float32
    lengths: Ints  # per row; 0 for a gap

    def matrix(self, dims: int, name: str) -> Floats:
        """A row of NaN for a gap."""
        if len(odd := np.flatnonzero((self.lengths != dims) & (self.lengths > 0))):
            raise RowError(
                f"Column {name!r}, row ",
                int(odd[0]),
                f" (counting from 0) has {self.lengths[odd[0]]:,} numbers, but the column's vectors have "
                f"{dims:,}. Save them all from one encoder, or leave the column out with `ignore=`.",
            )
        matrix = np.full((len(self.lengths), dims), np.nan, dtype=np.float32)
        matrix[self.lengths > 0] = self.values.reshape(-1, dims)
        return matrix


def list_share(texts: pa.Array) -> float:
    """The share of the texts that spell a list of numbers."""
    entries = _entries(texts)
    bracketed = matches(texts, r"^[a-z]*[\[({]") & matches(entries, rf"^{_ENTRY}(?: {_ENTRY})+$")
    bare = matches(texts, r"\d\.\d") & matches(entries, rf"^{_ENTRY}(?: {_ENTRY}){{{_FEWEST_BARE - 1},}}$")
    return float((bracketed | bare).mean())


def read_number_lists(column: pa.Array, name: str, missing: Sequence[str]) -> NumberLists:
    if not pa.types.is_nested(column.type):
        column = _from_text(column, name, missing)
    with np.errstate(over="ignore"):
        values = pc.list_flatten(column).to_numpy(zero_copy_only=False).astype(np.float32)
    values[np.isinf(values)] = np.nan
    return NumberLists(values, pc.list_value_length(column).fill_null(0).to_numpy())


def _entries(texts: pa.Array) -> pa.Array:
    """With one space between the entries, and nothing else."""
    texts = pc.replace_substring_regex(pc.ascii_lower(texts), _WRAPPING, "")
    texts = pc.replace_substring_regex(texts, "null|none", "nan")
    return pc.ascii_trim(pc.replace_substring_regex(texts, r"[\[\](){},;\s]+", " "), " ")


def _from_text(column: pa.Array, name: str, missing: Sequence[str]) -> pa.Array:
    cells = read_cells(column, missing)
    entries = _entries(cells.values)
    if (faulty := ~matches(entries, rf"^(?:{_NUMBER}(?: {_NUMBER})*)?$")).any():
        row = int(cells.spread(faulty, False).argmax())
        cell = cells.values.slice(cells.index[row], 1)
        cause = (
            "was shortened with '...' when it was printed, so most of its numbers are lost. Save the vectors "
            "as Parquet or with tolist()"
            if matches(cell, _SHORTENED)[0]
            else f"is {quoted(cell.to_pylist())}, among lists of numbers. Correct or empty the cell"
        )
        after = f" (counting from 0) {cause}, or leave the column out with `ignore=`."
        raise RowError(f"Column {name!r}, row ", row, after)
    entries = pc.if_else(pc.equal(entries, ""), pa.scalar(None, entries.type), entries)
    lists = pc.ascii_split_whitespace(entries).cast(pa.large_list(pa.float64()))
    return lists.take(pa.array(cells.index, mask=~cells.filled))
