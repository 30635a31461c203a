"""Text as numbers, where it is all plain numbers and nothing is lost, as `00017` would be."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._io.conversion import Column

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
