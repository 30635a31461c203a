"""Cells between text and typed values."""

import datetime as dt
import json
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools

Column: TypeAlias = pa.Array | pa.ChunkedArray


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_blank(text: Column) -> Bools:
    return pc.equal(pc.utf8_trim_whitespace(text), "").fill_null(True).to_numpy(zero_copy_only=False)


def as_text(column: Column, decimal: str = ".") -> Column:
    """Any column as strings that a person would type, with "" for a gap."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_text(column.cast(kind.value_type), decimal)
    if is_text(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind):
        return column.cast(pa.string()).fill_null("")
    if pa.types.is_float32(kind) or pa.types.is_float64(kind) or pa.types.is_decimal(kind):
        text = _without_needless_exponents(column.cast(pa.string()).fill_null(""))
        text = pc.if_else(pc.equal(text, "nan"), "", text)
        return text if decimal == "." else pc.replace_substring(text, ".", decimal)
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+($|[Z+-])", r"\1").fill_null("")
    return pa.array([cell_text(value, decimal) for value in column.to_pylist()], pa.string())


def cell_text(value: Any, decimal: str = ".") -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
        return f"-{clock}" if value < dt.timedelta(0) else clock
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=cell_text)
    return str(value)


def _without_needless_exponents(text: Column) -> Column:
    # Arrow writes 12345678901.5 as 1.23456789015e+10.
    large = pc.match_substring(text, "e+1").to_numpy(zero_copy_only=False)
    if not large.any():
        return text
    cells = np.array(text.to_pylist(), dtype=object)
    cells[large] = [cell_text(float(cell)) for cell in cells[large]]
    return pa.array(cells, pa.string())


MOST_SPELLINGS = 20_000


@dataclass(frozen=True, eq=False)
class Numerals:
    """What a column of text has shown of itself. The sum over its batches is that of the whole column."""

    lowest: pa.Array | None  # the spellings of the lowest numbers, with points; None if a cell is no number
    most: int  # of those numbers
    fractions: bool = False

    @classmethod
    def of(cls, text: Column, decimal: str, most: int = MOST_SPELLINGS) -> "Numerals":
        # A spreadsheet keeps 15 digits, so a longer whole number is a code.
        plain = rf"^(0|-?[1-9]\d{{0,14}}|-?(0|[1-9]\d{{0,14}})[{decimal}]\d+|)$"
        cells = text.cast(pa.string())
        if not pc.all(pc.match_substring_regex(cells, plain), min_count=0).as_py():
            return cls(None, most)
        dotted = _dotted(cells, decimal).drop_null()
        return cls(_lowest(dotted, most), most, bool(pc.any(pc.match_substring(dotted, ".")).as_py()))

    def __add__(self, other: "Numerals") -> "Numerals":
        if self.lowest is None or other.lowest is None:
            return Numerals(None, self.most)
        both = pa.concat_arrays([self.lowest, other.lowest])
        return Numerals(_lowest(both, self.most), self.most, self.fractions or other.fractions)

    def type(self) -> pa.DataType | None:
        """None for a column that must stay text."""
        if self.lowest is None or not len(self.lowest):
            return None
        # Section 1.10 is not section 1.1.
        if len(pc.unique(self.lowest.cast(pa.float64()))) < len(self.lowest):
            return None
        return pa.float64() if self.fractions else pa.int64()


def as_numbers(text: Column, decimal: str) -> Column:
    """Text that is not all numbers stays as it is."""
    return as_type(text, decimal, Numerals.of(text, decimal).type())


def as_type(text: Column, decimal: str, kind: pa.DataType | None) -> Column:
    return text if kind is None else _dotted(text, decimal).cast(kind)


def _dotted(text: Column, decimal: str) -> Column:
    filled = pc.if_else(pc.equal(text, ""), None, text)
    return filled if decimal == "." else pc.replace_substring(filled, decimal, ".")


def _lowest(spellings: Column, most: int) -> pa.Array:
    numbers = spellings.cast(pa.float64()).to_numpy()
    return pc.unique(spellings.filter(numbers <= np.unique(numbers)[:most].max(initial=-np.inf)))
