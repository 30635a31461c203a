"""Text as numbers, where it is all plain numbers and nothing is lost, as `00017` would be."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._files.cells import Column

MOST_SPELLINGS = 20_000


@dataclass(frozen=True, eq=False)
class Numerals:
    """What a column of text has shown of itself. The sum over its batches is that of the whole column."""

    lowest: pa.Array | None  # the spellings of the lowest numbers, with points; None if a cell is no number
    most: int  # of those spellings
    fractions: bool = False

    @classmethod
    def of(cls, text: Column, decimal: str, most: int = MOST_SPELLINGS) -> "Numerals":
        distinct = pc.unique(text).drop_null().cast(pa.string())
        # A spreadsheet keeps 15 digits, so a longer whole number is a code.
        plain = rf"^(0|-?[1-9]\d{{0,14}}|-?(0|[1-9]\d{{0,14}})[{decimal}]\d+|)$"
        if pc.match_substring_regex(distinct, plain).false_count:
            return cls(None, most)
        dotted = _dotted(distinct, decimal).drop_null()
        return cls(_lowest(dotted, most), most, bool(pc.match_substring(dotted, ".").true_count))

    def __add__(self, other: "Numerals") -> "Numerals":
        if self.lowest is None or other.lowest is None:
            return Numerals(None, self.most)
        both = pc.unique(pa.concat_arrays([self.lowest, other.lowest]))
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
    return pc.replace_substring(pc.if_else(pc.equal(text, ""), None, text), decimal, ".")


def _lowest(spellings: pa.Array, most: int) -> pa.Array:
    if len(spellings) <= most:
        return spellings
    keys = pa.table({"number": spellings.cast(pa.float64()), "text": spellings})
    return spellings.take(pc.select_k_unstable(keys, most, [("number", "ascending"), ("text", "ascending")]))
