"""Decide what each column of a table is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Bools, Floats
from fewlabel._columns.categories import Categories, Choices, fit_categories, fit_choices, lists_choices
from fewlabel._columns.cells import (
    Cells,
    Readings,
    counted,
    marks_without,
    matches,
    quoted,
    read_cells,
)
from fewlabel._columns.dates import Dates, fit_dates, from_day_numbers, guess_date_order, typed_dates
from fewlabel._columns.frame import CellTypeError, Frame, plain_array
from fewlabel._columns.notation import clashing_currencies
from fewlabel._columns.number_text import (
    NumberFormat,
    PlainNumbers,
    ascii_digits,
    guess_number_format,
    typed_numbers,
    without_marks,
)
from fewlabel._columns.photos_and_vectors import (
    Photos,
    Vectors,
    completed,
    count_found,
    fit_components,
    list_share,
    named_like_photos,
    photo_vectors,
    read_number_lists,
    unread_notice,
    unread_photos,
)
from fewlabel._columns.quantities import (
    Amounts,
    ColumnStatistics,
    column_blocks,
    find_gap_codes,
    fit_amounts,
    flagged_share,
    measure,
    plain_blocks,
    read_numbers,
)
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.screening import (
    are_intervals,
    follows_labels,
    identifier_evidence,
    is_saved_index,
    like_day_numbers,
    named_like_code,
    named_like_identifier,
    reads_like_text,
)
from fewlabel._columns.text import NgramComponents, fit_text
from fewlabel._messages import InputError, Notice
from fewlabel._pretrained.encoder_choice import ENCODER_MISSING, photo_encoder
from fewlabel._pretrained.weights import OutOfReach

Encoder = Amounts | Categories | Choices | Dates | NgramComponents | Photos | Vectors

# Shorter lists of whole numbers, of unequal lengths, are tags or codes.
_FEWEST_WHOLE_NUMBERS = 8
_EMBEDDED_ROWS_TRIED, _EMBEDDED_VALUES_TRIED = 256, 32

_SAMPLED_VALUES = 256
_FIRST_CELLS = 16
_PADDED, _PADDED_SHARE = r"^0\d{2,}$", 0.02  # Nobody pads a measurement: these are postcodes and the like.
_TELLING_MARK = r"[.,](?:\d\d?|\d{4,})$|^-?(?:0|\d{4,})[.,]"  # a mark that cannot separate thousands

_CODES = Notice("numbers-as-codes", "named like a code, so read as categories; `keep=` reads it as numbers.")
_DAY_NUMBERS = Notice("day-numbers", "read as a spreadsheet's dates; `keep=` reads it as numbers.")
_CHOICES = Notice("multiple-choices", "read as lists of answers, not as numbers; `keep=` overrules.")


@dataclass(frozen=True)
class Number:
    """One column of `Quantities`, which stores and transforms them all together."""

    form: NumberFormat
    mean: float = 0.0
    scale: float = 1.0
    gap_share: float = 0.0

    @property
    def continuous(self) -> list[bool]:
        return [True, False] if self.gap_share else [True]


@dataclass(frozen=True)
class ColumnType:
    kind: str
    detail: str
    encoder: Encoder | Number | None = None  # None leaves the column out
    guesses: Sequence[Notice] = ()

    def after(self, *guesses: Notice) -> "ColumnType":
        return replace(self, guesses=[*guesses, *self.guesses]) if guesses else self


_EMPTY = ColumnType("empty", "no values")
_CONSTANT = ColumnType("constant", "the same value on every row")
LEAK = ColumnType("leak", "gives the label away, and differs between labeled and other rows")
HINTS = ColumnType("hints", "guesses at the label")
NO_HINTS = ColumnType("no-hints", "names classes, but agrees with the labels no better than chance")


class TypeInference:
    def __init__(self, table: Frame, rules: ColumnRules, labeled: Bools | None, seed: int) -> None:
        self.table, self.rules, self.labeled, self.seed = table, rules, labeled, seed
        self.ignored, kept, self.categorical, self.text, self.images = rules._locate(table.names)
        self.kept = kept | self.categorical | self.text | self.images
        self.default_form = NumberFormat(rules.decimal or ".")

    def column_types(self) -> list[ColumnType]:
        everything, form, missing = range(len(self.table.names)), self.default_form, self.rules.missing
        spoken_for = self.ignored | self.categorical | self.text | self.images
        types: dict[int, ColumnType] = {}
        for columns, plain in plain_blocks(self.table, sorted({*everything} - spoken_for), missing):
            types.update(self._plain_numbers(columns, plain))
        types |= {j: found for j in everything if j not in types and (found := self._by_type(j))}
        # The rest are typed as numbers, and are measured many at a time too.
        typed = np.array([j for j in everything if j not in types], dtype=int)
        for part, block in column_blocks(self.table, typed, [form] * len(typed), missing):
            statistics = measure(block)
            for i, j in enumerate(typed[part].tolist()):
                types[j] = self._number(
                    j, form, statistics, i, partial(read_numbers, self.table, j, form, missing)
                )
        return [types[j] for j in everything]

    def _by_type(self, j: int) -> ColumnType | None:
        """None for a column that is typed as numbers."""
        if j in self.ignored:
            return ColumnType("ignored", "ignored on request")
        if j in self.text or j in self.images:
            cells = read_cells(self.table.column(j), self.rules.missing)
            return (self._text if j in self.text else self._photos)(j, cells) if len(cells.values) else _EMPTY
        if self.table.holds_numbers(j) and j not in self.categorical:
            return None
        try:
            column = self.table.column(j, lists=True)
            if j not in self.categorical and (vectors := self._vectors(j, column)):
                return vectors
            column = plain_array(column, self.table.names[j])
        except CellTypeError:
            if j in self.kept or not self.table.named:
                raise
            return ColumnType("unreadable", "holds lists, records or bytes")
        if j not in self.categorical and not pa.types.is_boolean(column.type):
            if (seconds := typed_dates(column)) is not None:
                return self._dates(j, seconds, self.default_form)
            if typed_numbers(column) is not None:
                return None
        cells = read_cells(column, self.rules.missing)
        if not len(cells.values):
            return _EMPTY
        if (
            j in self.categorical
            or pa.types.is_boolean(column.type)
            or are_intervals(cells.values[:_SAMPLED_VALUES])
        ):
            return self._one_sided(j, cells.filled) or self._categories(j, cells)
        if j not in self.kept and may_be_photos(cells, self.rules):
            return self._one_sided(j, cells.filled) or self._photos(j, cells)
        found = None if pa.types.is_dictionary(column.type) else self._parsed(j, cells)
        found = found or self._one_sided(j, cells.filled) or self._worded(j, cells)
        levels = found.encoder.levels if isinstance(found.encoder, Categories) else ()
        return found.after(*_marks([mark for mark in cells.marks if mark.lower() not in levels]))

    def _plain_numbers(self, columns: list[int], plain: PlainNumbers) -> Iterator[tuple[int, ColumnType]]:
        """The short cut for the commonest text: bare numbers and gaps, with a clear decimal mark."""
        marks = {i: mark for i in range(len(columns)) if (mark := plain.decimal(i)) is not None}
        if not marks:
            return
        unpadded = plain.matching(_PADDED) < _PADDED_SHARE * plain.counts
        told, gap_marks = plain.matching(_TELLING_MARK, _FIRST_CELLS), plain.gap_marks()
        forms = {"": self.default_form, ".": NumberFormat("."), ",": NumberFormat(",")}
        statistics = measure(plain.values.copy().T)
        # Where the file has a decimal comma, only a list that is no number makes a column one of lists.
        like_list = r"^\d\d?,$" if self.rules.decimal == "," else r"^\d\d?,\d?\d?$"
        may_list = plain.matching(like_list, None if "," in marks.values() else 0)
        for i, mark in marks.items():
            j = columns[i]
            if not unpadded[i] or (mark and not (told[i] or matches(plain.filled(i), _TELLING_MARK).any())):
                continue
            if may_list[i] and self._lists_choices(j, plain.filled(i).unique()):
                continue
            found = self._number(j, forms[mark], statistics, i, partial(plain.values.__getitem__, i))
            yield j, found.after(*_marks(gap_marks[i]))

    def _parsed(self, j: int, cells: Cells) -> ColumnType | None:
        """Text that spells numbers or dates."""
        sample = self._sample(cells)
        if self._lists_choices(j, sample.values):
            choices = fit_choices(cells)
            detail = f"lists of {counted(sum(map(bool, choices.answers)), 'answer')}"
            return self._one_sided(j, cells.filled) or ColumnType("category", detail, choices, [_CHOICES])
        plain = ascii_digits(sample.values)
        if matches(plain, r"\d").mean() < 0.5 or matches(plain, _PADDED).mean() >= _PADDED_SHARE:
            return None
        if _promising(guess_number_format(sample, self.rules)[1]):
            form, readings, assumed = guess_number_format(cells, self.rules)
            if readings.fit_a_column(cells):
                values = form.in_units(cells, cells.spread(readings.values, np.nan), self.rules.missing)
                found = self._measured(j, form, values)
                if found.kind == "date":  # The cells that are no numbers may be dates as text.
                    return (self._written_dates(j, cells, form) or found).after(_DAY_NUMBERS)
                if found.kind == "number" and (mixed := clashing_currencies(cells.values, cells.counts)[0]):
                    detail = f"amounts in {', '.join(mixed[:10])}, each on its own scale"
                    if (amounts := fit_amounts(cells, values, form)).currencies:  # or only strays have one
                        found = ColumnType("number", detail, amounts)
                return found.after(*assumed, *_strays(cells, readings))
        if _promising(guess_date_order(sample, self.rules, self.default_form)[1]):
            return self._written_dates(j, cells, self.default_form)
        return None

    def _written_dates(self, j: int, cells: Cells, form: NumberFormat) -> ColumnType | None:
        day_first, readings, assumed = guess_date_order(cells, self.rules, form)
        if not readings.fit_a_column(cells):
            return None
        found = self._dates(j, cells.spread(readings.values, np.nan), form, day_first)
        return found.after(*assumed, *_strays(cells, readings))

    def _lists_choices(self, j: int, values: pa.Array) -> bool:
        return j not in self.kept and lists_choices(values, self.rules.decimal == ",")

    def _worded(self, j: int, cells: Cells) -> ColumnType:
        """Text that is categories, free text or an identifier."""
        n_values, n_filled = len(cells.values), cells.counts.sum()
        unique = n_values >= 0.9 * n_filled and n_filled >= (4 if self._identifier_name(j) else 10)
        if not unique and n_values <= max(10, min(64, n_filled / 2)):
            return self._categories(j, cells)
        prose = reads_like_text(self._sample(cells).values, n_values / n_filled)
        if unique and j not in self.kept and (not prose or self._identifier_name(j)):
            return ColumnType("identifier", "a different value on nearly every row")
        return self._text(j, cells) if prose or unique else self._categories(j, cells)

    def _text(self, j: int, cells: Cells) -> ColumnType:
        """In the matrix, texts that share no n-grams can only be told apart."""
        summary = fit_text(cells, [self.seed, j]) or self._categories(j, cells).encoder
        return ColumnType("text", "text", summary) if summary else _CONSTANT

    def _photos(self, j: int, cells: Cells) -> ColumnType:
        def declined(reason: str, code: str = "photos-left-out") -> ColumnType:
            if j in self.images:
                name = self.table.names[j]
                raise InputError(f"`images=`: column {name!r} cannot be read as photos. {reason}")
            detail = f"names photos, but is left out. {reason}"
            return ColumnType("unread-photos", detail.rstrip("."), None, [Notice(code, detail)])

        if not count_found(cells):
            return declined(
                f"There is no file such as {quoted(cells.values[:1].to_pylist())}. A relative path starts "
                "from the table's folder, or for a frame from the current one, and no address is downloaded."
            )
        try:
            encoder = photo_encoder()
        except OutOfReach as error:
            return declined(str(error), ENCODER_MISSING)
        vectors = photo_vectors(encoder, cells)
        unread = unread_photos(cells, vectors)
        if (components := fit_components(vectors, self.seed)) is None:
            return declined("Fewer than two different photos can be opened.")
        photos = Photos(encoder, tuple(self.rules.missing), components)
        return ColumnType(
            "photo", f"photos, read by {encoder.name}", photos, [unread_notice(unread)] if unread else []
        )

    def _vectors(self, j: int, column: pa.Array) -> ColumnType | None:
        """None if the cells are not vectors."""
        name, missing = self.table.names[j], self.rules.missing
        if not (pa.types.is_nested(column.type) or _spells_lists(column, missing)):
            return None
        lists = read_number_lists(column, name, missing)
        if not len(lengths := lists.lengths[lists.lengths > 0]):
            return _EMPTY
        dims = int(np.bincount(lengths).argmax())
        whole, usual = not (lists.values % 1 > 0).any(), np.mean(lengths == dims)
        if dims < 2 or (whole and usual < 1 and (usual <= 0.5 or dims < _FEWEST_WHOLE_NUMBERS)):
            return None
        if usual < 0.5:
            return ColumnType("uneven-lists", f"lists of {lengths.min():,} to {lengths.max():,} numbers")
        if left_out := self._one_sided(j, lists.lengths > 0):
            return left_out
        matrix = lists.matrix(dims, name)
        mean = np.ma.masked_invalid(matrix).mean(axis=0, dtype=float).filled(0)
        if (components := fit_components(completed(matrix, mean), self.seed)) is None:
            return _CONSTANT
        gaps = int((~matrix.any(axis=1)).sum())
        detail = f"vectors of {counted(dims, 'number')}" + f", {counted(gaps, 'gap')}" * (gaps > 0)
        return ColumnType("vector", detail, Vectors(name, tuple(missing), components))

    def _categories(self, j: int, cells: Cells) -> ColumnType:
        if kept_marks := self.rules.not_missing:
            cells = read_cells(self.table.column(j), self.rules.missing, marks_without(kept_marks))
        categories = fit_categories(cells, [self.seed, j], kept_marks)
        if len(categories.levels) == 1:
            return _CONSTANT
        has_gaps = not cells.filled.all()
        n_levels = len(categories.levels) - has_gaps
        guesses = []
        if n_levels < len(cells.values):
            merged = counted(len(cells.values) - n_levels, "spelling")
            text = f"{merged} merged with others that differ only in case or spaces."
            guesses.append(Notice("spellings-merged", text))
        return ColumnType(
            "category", counted(n_levels, "level") + " and gaps" * has_gaps, categories, guesses
        )

    def _dates(
        self, j: int, seconds: Floats, form: NumberFormat, day_first: bool | None = None
    ) -> ColumnType:
        day_first = self.rules.day_first is not False if day_first is None else day_first
        filled = ~np.isnan(seconds)
        if not filled.any():
            return _EMPTY
        if one_sided := self._one_sided(j, filled):
            return one_sided
        if dates := fit_dates(seconds, day_first, form):
            return ColumnType("date", ", ".join(["dates", *dates.cycles]), dates)
        return _CONSTANT

    def _measured(self, j: int, form: NumberFormat, values: Floats) -> ColumnType:
        return self._number(j, form, measure(values[:, None].copy()), 0, lambda: values)

    def _number(
        self, j: int, form: NumberFormat, statistics: ColumnStatistics, i: int, read: Callable[[], Floats]
    ) -> ColumnType:
        """Column `j` of the table is column `i` of `statistics`. Only a suspect one is `read` again."""
        n_rows, gaps = self.table.n_rows, int(statistics.gaps[i])
        if gaps == n_rows:
            return _EMPTY
        if j not in self.kept and like_day_numbers(self.table.names[j], statistics.high[i], read):
            return self._dates(j, from_day_numbers(read()), form).after(_DAY_NUMBERS)
        if codes := find_gap_codes(statistics.low[i], statistics.high[i], read, self.rules.not_missing):
            form = replace(form, gap_codes=(*form.gap_codes, *codes))
            found = self._measured(j, form, without_marks(read(), codes))
            text = (
                f"{quoted(codes)} read as missing, being far from all other values; `not_missing=` overrules."
            )
            return found.after(Notice("missing-marks", text)) if found.kind == "number" else found
        could_be_unique = statistics.high[i] / 2 - statistics.low[i] / 2 >= 0.45 * (n_rows - gaps - 2)
        if j not in self.kept and (gaps or could_be_unique):
            values = read()
            if gaps and (one_sided := self._one_sided(j, np.isfinite(values))):
                return one_sided
            name = self.table.names[j] if self.table.named else None
            if could_be_unique and (evidence := identifier_evidence(values, name)):
                return ColumnType("identifier", evidence)
        if j not in self.kept and is_saved_index(self.table.names[j], read):
            return ColumnType("identifier", "row numbers, as pandas and Dask save them")
        if j not in self.kept and self.table.named and named_like_code(self.table.names[j]):
            cells = read_cells(self.table.column(j), self.rules.missing)
            if len(cells.values) > 2 and matches(cells.values, r"^\d+(\.0+)?$").all():
                return self._categories(j, cells).after(_CODES)
        gap_share = flagged_share(gaps, n_rows)
        if statistics.scale[i] == 0 and not gap_share:
            return _CONSTANT
        number = Number(form, statistics.mean[i], statistics.scale[i] or np.inf, gap_share)
        detail = str(form) + (f", {counted(gaps, 'gap')}" if gaps else "")
        return ColumnType("number", detail, number, list(_extremes(statistics, i)))

    def _one_sided(self, j: int, filled: Bools) -> ColumnType | None:
        side = None if j in self.kept or filled.all() else follows_labels(filled, self.labeled)
        return ColumnType(f"{side}-only", f"filled only on {side} rows") if side else None

    def _identifier_name(self, j: int) -> bool:
        return self.table.named and named_like_identifier(self.table.names[j])

    def _sample(self, cells: Cells) -> Cells:
        """A bounded sample of the distinct values, enough to rule a kind out."""
        if len(cells.values) <= _SAMPLED_VALUES:
            return cells
        chosen = np.random.default_rng(self.seed).choice(len(cells.values), _SAMPLED_VALUES, replace=False)
        return Cells(cells.values.take(chosen), cells.counts[chosen], np.arange(len(chosen)), ())


def _spells_lists(column: pa.Array, missing: Sequence[str]) -> bool:
    if not pa.types.is_large_string(column.type):
        return False
    sample = read_cells(
        column.take(np.arange(0, len(column), len(column) // _EMBEDDED_ROWS_TRIED + 1)), missing
    )
    # A few that repeat, such as the bins "[0, 5]" and "[5, 10]", are categories.
    varied = len(sample.values) > 1 and 2 * len(sample.values) > min(
        sample.counts.sum(), _EMBEDDED_VALUES_TRIED
    )
    return (
        varied
        and not are_intervals(sample.values)
        and list_share(sample.values[:_EMBEDDED_VALUES_TRIED]) > 0.8
    )


def may_be_photos(cells: Cells, rules: ColumnRules) -> bool:
    return rules.encoder != "none" and named_like_photos(cells)


def _marks(marks: Sequence[str]) -> Iterator[Notice]:
    if marks:
        yield Notice("missing-marks", f"{quoted(marks)} read as missing.")


def _promising(readings: Readings) -> bool:
    return bool(np.isnan(readings.values).mean() <= 0.5)


def _strays(cells: Cells, readings: Readings) -> Iterator[Notice]:
    if (stray := np.isnan(readings.values)).any():
        rows = counted(cells.counts[stray].sum(), "row")
        yield Notice(
            "unreadable-cells", f"{quoted(cells.texts(stray))} ({rows}) unreadable, so read as missing."
        )


def _extremes(statistics: ColumnStatistics, i: int) -> Iterator[Notice]:
    if statistics.infinities[i]:
        yield Notice("infinities", f"{counted(statistics.infinities[i], 'infinite value')} read as missing.")
    if i in statistics.outliers:
        values = quoted(f"{value:.15g}" for value in statistics.outliers[i][:4])
        remedy = "if that stands for a gap, name it in `missing=`"
        yield Notice("outliers", f"{values} far from all other values; {remedy}.")
