"""Cells between text and typed values, and text that a spreadsheet would take for a formula."""

import datetime as dt
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools
from fewlabel._columns.number_text import PER_SECOND

Column: TypeAlias = pa.Array | pa.ChunkedArray
_BEYOND_PYTHON = OverflowError, ValueError, KeyError
_MOST_DAYS = 11_000_000  # from 1970; Arrow spells no year beyond 32,767
MOST_SPELLINGS = 20_000
_FORMULA = r"(?s)^\s*[=+\-@].|^[\t\r]"
_NUMBER_OR_SIGNS = r"^\s*[+-][\d.,]+([eE][+-]?\d+)?%?\s*$|^[-+/ ]+$"


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def is_blank(text: Column) -> Bools:
    return pc.equal(pc.utf8_trim_whitespace(text), "").fill_null(True).to_numpy(zero_copy_only=False)


def text_bytes(text: pa.StringArray) -> bytes:
    """The cells, end to end. One scan of them is far cheaper than a match per cell."""
    _, offsets, data = text.buffers()
    ends = memoryview(offsets).cast("i")[text.offset :]
    return bytes(data[ends[0] : ends[len(text)]])


def as_text(column: Column, decimal: str = ".") -> Column:
    """Any column as strings that a person would type, with "" for a gap."""
    kind = column.type
    if pa.types.is_string(kind) and not column.null_count:
        return column
    if pa.types.is_dictionary(kind):
        return as_text(column.cast(kind.value_type), decimal)
    if is_text(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column.cast(pa.string()).fill_null("")
    if pa.types.is_float32(kind) or pa.types.is_float64(kind) or pa.types.is_decimal(kind):
        text = column.cast(pa.string()).fill_null("")
        # Arrow writes 12345678901.5 as 1.23456789015e+10, and a decimal zero as 0E-18.
        text = _respelt(text, "E", Decimal) if pa.types.is_decimal(kind) else _respelt(text, "e+1", float)
        text = pc.if_else(pc.equal(text, "nan"), "", text)
        return text if decimal == "." else pc.replace_substring(text, ".", decimal)
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return _moments_as_text(column)
    if pa.types.is_time(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "").fill_null("")
    return pa.array([cell_text(value, decimal) for value in python_values(column)], pa.string())


def python_values(column: Column) -> list[Any]:
    """Text stands in for a value that Python has no type for, such as a date after the year 9999."""
    with suppress(*_BEYOND_PYTHON):
        return column.to_pylist()
    return [_python_value(column[at : at + 1]) for at in range(len(column))]


def in_known_zone(column: Column) -> Column:
    """Timestamps in UTC, if their own time zone is not in this computer's database."""
    if not pa.types.is_timestamp(column.type):
        return column
    try:
        pa.array([0], column.type).cast(pa.string())
    except pa.ArrowInvalid:
        return column.cast(pa.timestamp(column.type.unit, "UTC"))
    return column


def _python_value(cell: Column) -> Any:
    with suppress(*_BEYOND_PYTHON):
        return cell[0].as_py()
    kind, value = cell.type, cell[0]
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return as_text(cell)[0].as_py()
    if isinstance(value, pa.ListScalar):
        return python_values(value.values)
    if isinstance(value, pa.StructScalar):
        return {name: _python_value(pa.repeat(part, 1)) for name, part in value.items()}
    return pa.repeat(value, 1).to_string(skip_new_lines=True).strip("[]")


def _moments_as_text(column: Column) -> Column:
    """Databases store `infinity` as the largest date that the type holds."""
    kind = column.type
    ticks = column.cast(pa.int32() if kind.bit_width == 32 else pa.int64()).cast(pa.float64(), safe=False)
    per_day = 1 if kind.bit_width == 32 else 86_400 * PER_SECOND[getattr(kind, "unit", "ms")]
    endless = pc.greater_equal(pc.abs(ticks), min(_MOST_DAYS * per_day, 2.0**63))
    text = in_known_zone(pc.if_else(endless, None, column)).cast(pa.string())
    text = pc.if_else(endless, pc.if_else(pc.less(ticks, 0), "-infinity", "infinity"), text).fill_null("")
    return text if pa.types.is_date(kind) else pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")


def cell_text(value: Any, decimal: str = ".") -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, Decimal):
        return f"{value:f}".replace(".", decimal) if value else "0"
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


def _respelt(text: Column, exponent: str, parse: Callable[[str], object]) -> Column:
    odd = pc.match_substring(text, exponent).to_numpy(zero_copy_only=False)
    if not odd.any():
        return text
    cells = np.array(text.to_pylist(), dtype=object)
    cells[odd] = [cell_text(parse(cell)) for cell in cells[odd]]
    return pa.array(cells, pa.string())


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


def would_run(text: pa.Array) -> pa.BooleanArray:
    return pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER_OR_SIGNS)
    )


def escaped(text: pa.Array, where: pa.BooleanArray) -> pa.Array:
    """An apostrophe keeps a cell of a CSV file from running as a formula."""
    return pc.if_else(where, pc.binary_join_element_wise("'", text, ""), text) if where.true_count else text


def unescaped(text: str) -> str:
    return re.sub(r"^'(?=\s*[-=+@])", "", text)
