"""A column as its distinct spellings, so that text is examined once per value and not once per row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._messages import InputError

# "None" is absent on purpose: it is an ordinary answer to many questions.
MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "nat", "null", "\\n", "?", "-", "--", "–", "—", "."}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)


@dataclass(frozen=True)
class Cells:
    values: pa.Array  # the distinct cells that are not gaps, as text without outer spaces
    counts: Ints  # rows per value
    index: Ints  # per row, a position in `values`, or -1 for a gap
    marks: tuple[str, ...]  # the missing marks that occur, other than a blank
    typed: bool = False  # the column held numbers, booleans or dates, not text

    @property
    def filled(self) -> Bools:
        return self.index >= 0

    def spread(self, per_value: np.ndarray, gap: object) -> np.ndarray:
        """One entry per row, from one per distinct value."""
        return np.append(per_value, np.array([gap], dtype=per_value.dtype))[self.index]

    def texts(self, chosen: Bools) -> list[str]:
        """The first few of the chosen values, enough to quote in a message."""
        return self.values.take(np.flatnonzero(chosen)[:4]).to_pylist()


def read_cells(column: pa.Array, missing: Sequence[str], known: frozenset[str] = MISSING_MARKS) -> Cells:
    """Group any column by its text. `missing` adds the user's marks to the `known` ones."""
    encoded = column.dictionary_encode()
    spellings = pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.large_string()))
    marks = pa.array([*known, *(mark.strip().lower() for mark in missing)], pa.large_string())
    is_gap = pc.is_in(pc.utf8_lower(spellings), marks)
    values = pc.if_else(is_gap, pa.scalar(None, spellings.type), spellings).dictionary_encode()
    index = np.append(positions(values.indices), np.intp(-1))[positions(encoded.indices)]
    counts = np.bincount(index + 1, minlength=len(values.dictionary) + 1)[1:]
    # A typed NaN is a plain gap, not something that the user wrote.
    seen = [] if pa.types.is_floating(column.type) else spellings.filter(is_gap).to_pylist()
    typed = encoded.dictionary.type != pa.large_string()
    return Cells(values.dictionary, counts, index, tuple(sorted(set(seen) - {""})), typed)


def marks_without(kept: Sequence[str]) -> frozenset[str]:
    """The usual missing marks, but for those that the user means as values."""
    return MISSING_MARKS - {mark.strip().lower() for mark in kept} | {""}


def positions(indices: pa.Array) -> Ints:
    """Arrow's indices for NumPy, with -1 for null."""
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy()


def matches(values: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(values, pattern).to_numpy(zero_copy_only=False)


def quoted(values: Iterable[object]) -> str:
    """Up to three values for a message, each cut to a readable length."""
    texts = [str(value) for value in values]
    shown = [repr(text if len(text) <= 40 else text[:37] + "...") for text in texts[:3]]
    return ", ".join(shown) + (", ..." if len(texts) > 3 else "")


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Readings:
    """Text that two conventions read differently, such as 1.234 and 01/02/2024.

    Each distinct cell under its column's convention and under the other one; NaN where it makes no sense.
    """

    own: Floats
    other: Floats

    def swapped(self) -> "Readings":
        return Readings(self.other, self.own)

    @property
    def values(self) -> Floats:
        """A cell that makes sense in only one way is read that way, whatever its column's convention."""
        return np.where(np.isnan(self.own), self.other, self.own)

    @property
    def ambiguous(self) -> Bools:
        return (self.own < self.other) | (self.own > self.other)

    @property
    def contrary(self) -> Bools:
        return np.isnan(self.own) & ~np.isnan(self.other)

    @property
    def support(self) -> int:
        """By how many distinct cells the column's convention beats the other."""
        return int(self.swapped().contrary.sum() - self.contrary.sum())

    def fit_a_column(self, cells: Cells) -> bool:
        """Whether the unreadable cells are strays in a column of this kind, and not its real content."""
        readable = ~np.isnan(self.values)
        stray_rows = cells.counts[~readable].sum()
        few_rows = stray_rows <= max(0.1 * cells.counts.sum(), 1 if readable.sum() >= 3 else 0)
        few_words = readable.sum() >= 8 and (~readable).sum() <= max(3, 0.1 * readable.sum())
        return bool(few_rows or few_words)

    def per_row(self, cells: Cells, name: str, expected: str) -> Floats:
        """The column's values. Refuses one that is written unlike the column that the model was fitted on."""
        values = self.values
        unreadable = np.isnan(values)
        if self.support < 0 and self.ambiguous.any():
            raise InputError(
                f"Column {name!r} held {expected} in fitting, but now has "
                f"{quoted(cells.texts(self.contrary))}, so {quoted(cells.texts(self.ambiguous))} would be "
                "misread. Write the column as it was then."
            )
        mostly_unreadable = 2 * cells.counts[unreadable].sum() > cells.counts.sum()
        if unreadable.sum() >= 5 and mostly_unreadable and not self.fit_a_column(cells):
            raise InputError(
                f"Column {name!r} held {expected} in fitting, but now has {quoted(cells.texts(unreadable))}. "
                "Check that it is the same column, and write it as it was then."
            )
        return cells.spread(values, np.nan)
