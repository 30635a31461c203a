"""Numbers as people type them: 1.234,5   $1,200   (35)   12%   4 kg   1:30:00."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import MISSING_MARKS, Cells, Readings, counted, matches, quoted, read_cells
from fewlabel._columns.notation import Notation, guess_notation
from fewlabel._columns.rules import ColumnRules
from fewlabel._messages import Notice
from fewlabel._stored import setting

_SPACES = " \u00a0\u202f\u2009"
GROUP_MARKS = _SPACES + "'’"
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł|Rs\.?)"
_DECORATION = rf"[{_SPACES}]*(?:{_CURRENCY}|%)[{_SPACES}]*"
_CLOCK = (
    r"^(?:(?P<days>\d+) days?,? )?(?P<h>\d{1,4}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[AaPp][Mm])?$"
)
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# The gaps that one look-up finds, without trimming every cell or lowering its case.
_USUAL_MARKS = MISSING_MARKS | {mark.upper() for mark in MISSING_MARKS} | {"NaN"}
_TRIED_CELLS = 64


@setting("NumberFormat")
class NumberFormat:
    """How one column writes its numbers."""

    decimal: str = "."
    percent: bool = False  # most cells end in %, so a bare 12 among them means 12% too
    unit: str = ""  # what follows every number, such as "kg"
    notation: Notation | None = None
    gap_codes: tuple[str, ...] = ()  # numbers that stand for a gap in this column, such as -999

    def __str__(self) -> str:
        traits = {
            "a decimal comma": self.decimal == ",",
            "a percent sign": self.percent,
            f"the unit {self.unit!r}": bool(self.unit),
        }
        shown = " and ".join(trait for trait, present in traits.items() if present)
        return f"numbers with {shown}" if shown else "numbers"

    def read(self, column: pa.Array, name: str, missing: Sequence[str]) -> Floats:
        """Any column as float64, with NaN for gaps and stray words."""
        missing = [*missing, *self.gap_codes]
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if (typed := typed_numbers(column)) is not None:
            return without_marks(typed, missing)
        if pa.types.is_large_string(column.type) and (plain := PlainNumbers([column], missing)).fits(0, self):
            return plain.values[0]
        cells = read_cells(column, missing)
        return self.in_units(cells, self.face_values(cells.values).per_row(cells, name, str(self)), missing)

    def face_values(self, texts: pa.Array) -> Readings:
        """The number that each text shows: 12 for 12%, and seconds for a time."""
        texts = zero_cents(ascii_digits(texts))
        if self.notation is not None:
            plain, factors = self.notation.split(texts)
            shown, named = replace(self, notation=None).face_values(plain), self.notation.named_limits(texts)
            with np.errstate(over="ignore"):
                return Readings(np.fmax(shown.own * factors, named), np.fmax(shown.other * factors, named))
        own, other_decimal = self._cast(texts), "," if self.decimal == "." else "."
        if own is None:
            bare = self._undecorated(texts)
            own = np.fmax(_read(bare, self.decimal, other_decimal), clock_seconds(texts))
        else:
            bare = texts
        # Without a mark both conventions agree. With one, only a number that ends like 1.234 fits both.
        other = np.where(matches(bare, "[.,]"), np.nan, own)
        doubtful = np.isnan(own) | matches(bare, r"[.,]\d{3}(?:[eE]|$)")
        if doubtful.any():
            other[doubtful] = _read(bare.filter(pa.array(doubtful)), other_decimal, self.decimal)
        return Readings(own, other)

    def in_units(self, cells: Cells, face_values: Floats, missing: Sequence[str]) -> Floats:
        """Per row, 0.12 for 12%: spreadsheets store it so, and the same column may come back typed."""
        values = without_marks(face_values, missing)
        return np.where(
            self.percent | cells.spread(matches(cells.values, "[%％]"), False), values / 100, values
        )

    def _undecorated(self, texts: pa.Array) -> pa.Array:
        if self.unit:
            texts = pc.replace_substring_regex(texts, rf"[{_SPACES}]*\Q{self.unit}\E$", "")
        texts = pc.replace_substring_regex(texts, _DECORATION, "")
        if matches(texts, r"^[(−–]|-$").any():
            texts = pc.replace_substring_regex(texts, r"^(?:\((.+)\)|[−–](.+)|(.+)-)$", r"-\1\2\3")
        return texts

    def _cast(self, texts: pa.Array) -> Floats | None:
        if self.decimal == ",":
            if pc.any(pc.match_substring(texts, ".")).as_py():
                return None
            texts = pc.replace_substring(texts, ",", ".")
        return _as_floats(texts)


class PlainNumbers:
    """The short cut for columns of text that hold nothing but gaps and undecorated numbers.

    Their cells are laid end to end, so that a call to Arrow serves them all.
    """

    def __init__(self, columns: Sequence[pa.Array | pa.ChunkedArray], missing: Sequence[str]) -> None:
        cells = _end_to_end(columns)
        is_gap = pc.is_in(cells, pa.array([None, *_USUAL_MARKS, *missing], cells.type))
        self._is_gap = is_gap.to_numpy(zero_copy_only=False).reshape(len(columns), len(columns[0]))
        self._gaps = cells.filter(is_gap)
        self._filled = cells.filter(pc.invert(is_gap)) if len(self._gaps) else cells
        self.counts = len(columns[0]) - np.count_nonzero(self._is_gap, axis=1)  # of the filled cells
        self._starts = np.r_[0, np.cumsum(self.counts)]

        _, offsets, data = self._filled.buffers()
        text = data.to_pybytes()
        spans = list(pairwise(np.frombuffer(offsets, np.int64)[self._filled.offset + self._starts].tolist()))
        self._marks = [{mark for mark in ".," if text.find(mark.encode(), *span) >= 0} for span in spans]
        buffers = [None, offsets, pa.py_buffer(text.replace(b",", b"."))]
        dotted = pa.Array.from_buffers(cells.type, len(self._filled), buffers, 0, self._filled.offset)

        self._readable = np.ones(len(columns), bool)
        if (numbers := _as_floats(dotted)) is None:
            numbers = np.full(len(dotted), np.nan)
            for i, (start, stop) in enumerate(pairwise(self._starts.tolist())):
                own = _as_floats(dotted[start:stop]) if len(columns) > 1 else None
                self._readable[i], numbers[start:stop] = own is not None, own
        values = np.full(self._is_gap.shape, np.nan)
        values[~self._is_gap] = numbers
        self.values = without_marks(values, missing)  # a row for each column

    def decimal(self, i: int) -> str | None:
        """The mark in column `i`, or "" if its numbers have none. None if it is not plain numbers."""
        return "".join(self._marks[i]) if self._readable[i] and len(self._marks[i]) < 2 else None

    def fits(self, i: int, form: NumberFormat) -> bool:
        return not form.percent and self.decimal(i) in ("", form.decimal)

    def filled(self, i: int) -> pa.Array:
        return self._filled[self._starts[i] : self._starts[i + 1]]

    def matching(self, pattern: str, first: int | None = None) -> Ints:
        """Per column, how many of its filled cells match, or how many of the `first` of them."""
        cells, starts = self._filled, self._starts
        if first is not None:
            leading = np.arange(first) < self.counts[:, None]
            cells = cells.take((starts[:-1, None] + np.arange(first))[leading])
            starts = np.r_[0, np.cumsum(leading.sum(axis=1))]
        return np.diff(np.searchsorted(np.flatnonzero(matches(cells, pattern)), starts))

    def gap_marks(self) -> list[list[str]]:
        """Per column, the missing marks that occur, other than a blank."""
        encoded, owners = self._gaps.fill_null("").dictionary_encode(), np.nonzero(self._is_gap)[0]
        seen = np.zeros((len(self.counts), len(encoded.dictionary)), bool)
        seen[owners, encoded.indices.to_numpy()] = True
        marks = encoded.dictionary.to_pylist()
        return [sorted(filter(None, compress(marks, own))) for own in seen.tolist()]


def _end_to_end(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Array:
    if len({column.type.id for column in columns}) > 1:
        columns = [column.cast(pa.large_string()) for column in columns]
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    cells = pa.chunked_array(chunks, columns[0].type)
    if cells.get_total_buffer_size() < 2**31:  # They fit in one array, which is quicker to cast than many.
        return cells.combine_chunks().cast(pa.large_string())
    return cells.cast(pa.large_string()).combine_chunks()


def _as_floats(texts: pa.Array) -> Floats | None:
    cast = cast_whole(texts, pa.float64())
    return None if cast is None else cast.to_numpy(zero_copy_only=False)


def cast_whole(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Arrow's own parser, faster than the patterns, if it accepts every text."""
    try:
        if len(texts) > 8 * _TRIED_CELLS:  # A failing cast still visits every cell, so fail early.
            texts.take(np.arange(0, len(texts), len(texts) // _TRIED_CELLS)).cast(kind)
        return texts.cast(kind)
    except pa.ArrowInvalid:
        return None


def guess_number_format(cells: Cells, rules: ColumnRules) -> tuple[NumberFormat, Readings, list[Notice]]:
    """The format that reads most of the cells, their values under it, and what had to be assumed."""
    cells = replace(cells, values=zero_cents(ascii_digits(cells.values)))
    unit = _common_unit(cells.values)
    percent = bool(2 * cells.counts[matches(cells.values, "%$")].sum() > cells.counts.sum())
    form = NumberFormat(".", percent, unit)
    form, readings = _with_notation(form, form.face_values(cells.values), cells)
    decimal = (rules.decimal or ".") if readings.support == 0 else "." if readings.support > 0 else ","
    if decimal == ",":
        readings = readings.swapped()
    assumed = []
    # Where the point is known to be the decimal mark, nobody needs telling that 1.234 is what it says.
    unsure = readings.ambiguous & ~((rules.decimal == decimal == ".") & ~matches(cells.values, ","))
    if unsure.any() and (readings.support == 0 or readings.contrary.any()):
        first = int(np.argmax(unsure))
        choice = f"{readings.own[first]:.15g}, not {readings.other[first]:.15g}"
        assumed.append(Notice("ambiguous-decimal", f"{quoted([cells.values[first]])} is read as {choice}."))
    form = replace(form, decimal=decimal)
    if form.notation is None:
        return form, readings, assumed
    # A limit that is only named lies at that end of the column's numbers.
    named = ~np.isnan(form.notation.named_limits(cells.values))
    numbers = readings.values[~named & np.isfinite(readings.values)]
    notation = replace(form.notation, lowest=float(numbers.min()), highest=float(numbers.max()))
    form = replace(form, notation=notation)
    readings = form.face_values(cells.values)
    return form, readings, [*assumed, *_notation_notices(notation, cells, readings.values)]


def _with_notation(form: NumberFormat, readings: Readings, cells: Cells) -> tuple[NumberFormat, Readings]:
    """The format with the words beside its numbers, if they explain cells that it misreads."""
    if (notation := guess_notation(cells.values, cells.counts, form.unit)) is None:
        return form, readings
    unit = notation.unit or _common_unit(notation.split(cells.values)[0])
    fuller = replace(form, unit=unit, notation=notation)
    found = fuller.face_values(cells.values)
    before, after = readings.values, found.values
    numbers = np.isfinite(after) & np.isnan(notation.named_limits(cells.values))
    no_fewer = np.isnan(after).sum() <= np.isnan(before).sum()
    if numbers.any() and no_fewer and not np.array_equal(before, after, equal_nan=True):
        return fuller, found
    return form, readings


def _notation_notices(notation: Notation, cells: Cells, values: Floats) -> Iterator[Notice]:
    def examples(chosen: Bools) -> str:
        shown = np.flatnonzero(chosen)[np.argsort(-cells.counts[chosen], kind="stable")[:3]].tolist()
        return ", ".join(f"{quoted([cells.values[at]])} as {values[at]:,.12g}" for at in shown)

    readable = ~np.isnan(values)
    if (limits := notation.is_limit(cells.values) & readable).any():
        rows = counted(cells.counts[limits].sum(), "row")
        yield Notice("limits-as-values", f"a limit is read as the value ({rows}): {examples(limits)}.")
    if (scaled := (notation.split(cells.values)[1] != 1) & readable).any():
        unit = f", in {notation.unit}" if notation.unit else ""
        yield Notice("amounts-converted", f"read {examples(scaled)}{unit}.")


def ascii_digits(texts: pa.Array) -> pa.Array:
    """East Asian keyboards type full-width digits and signs."""
    if pc.all(pc.string_is_ascii(texts)).as_py() or not matches(texts, "[０-９]").any():
        return texts
    return pa.array([text and text.translate(FULL_WIDTH) for text in texts.to_pylist()], texts.type)


def zero_cents(texts: pa.Array) -> pa.Array:
    """A round price may end in a dash that is no minus: 12,-   12.–   12:-   12/-."""
    if not matches(texts, r"\d[.,:/][-–—]").any():
        return texts
    texts = pc.replace_substring_regex(texts, r"(\d[.,])[-–—]{1,2}(\D*)$", r"\100\2")
    return pc.replace_substring_regex(texts, r"(\d)[:/][-–—](\D*)$", r"\1\2")


def typed_numbers(column: pa.Array) -> Floats | None:
    """A column of numbers, booleans, times or durations (in seconds) as float64. None for any other."""
    kind, types = column.type, pa.types
    if types.is_time(kind) or types.is_duration(kind):
        ticks = column.view(pa.int32() if kind.bit_width == 32 else pa.int64())
        return ticks.to_numpy(zero_copy_only=False) / PER_SECOND[kind.unit]
    if types.is_decimal(kind):
        column = column.cast(pa.large_string())  # the direct cast can be off in the last digit
    elif not (types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)):
        return None
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def without_marks(values: Floats, missing: Sequence[str]) -> Floats:
    """Turn numeric missing marks into gaps, so that "-999" also covers -999.0."""
    for mark in missing:
        with suppress(ValueError, FloatingPointError), np.errstate(over="raise"):
            values = np.where((values == float(mark)) | (values == np.float32(mark)), np.nan, values)
    return values


def clock_seconds(texts: pa.Array) -> Floats:
    """Seconds in texts such as 9:05, 26:00:30.5 or 1:15 PM; NaN for the rest."""
    if not pc.any(pc.match_substring(texts, ":")).as_py():
        return np.full(len(texts), np.nan)
    days, hours, minutes, seconds, half = pc.extract_regex(texts, _CLOCK).flatten()
    hour = 24 * np.nan_to_num(digits(days)) + digits(hours)
    half = pc.utf8_lower(half.fill_null(""))
    hour = np.where(matches(half, "m"), hour % 12 + 12 * matches(half, "p"), hour)
    return 3600 * hour + 60 * digits(minutes) + np.nan_to_num(digits(seconds))


def digits(texts: pa.Array) -> Floats:
    """Captured groups of digits as numbers; NaN where a group is empty or null."""
    texts = pc.if_else(pc.equal(texts, ""), pa.scalar(None, texts.type), texts)
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _read(texts: pa.Array, decimal: str, group: str) -> Floats:
    marks = f"[{group}{GROUP_MARKS}]"
    # Groups of three digits, or of two before the last as in India.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{marks}\d{{3}})+|[1-9]\d?(?:,\d\d)+{marks}\d{{3}}"
    number = rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    valid = pc.match_substring_regex(texts, rf"^[-+]?(?:{number}|(?i:inf|infinity))$")
    texts = pc.replace_substring_regex(pc.if_else(valid, texts, pa.scalar(None, texts.type)), marks, "")
    return digits(pc.replace_substring(texts, ",", "."))


def _common_unit(texts: pa.Array) -> str:
    """The word that follows nearly every number. A few values could be codes, such as 4G and 5G."""
    found = pc.extract_regex(
        texts[:200], rf"^[-+]?[\d.,]*\d[{_SPACES}]?(?P<unit>[A-Za-zµ°][A-Za-z/²³]{{0,7}})$"
    )
    units = Counter(found.flatten()[0].drop_null().to_pylist())
    unit, count = units.most_common(1)[0] if units else ("", 0)
    return unit if len(units) == 1 and count >= max(8, 0.9 * len(found)) else ""
