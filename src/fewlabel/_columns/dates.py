"""Columns of dates: read as people type them, and encoded as a time and a place in its cycles."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Floats
from fewlabel._columns.cells import Cells, Readings, matches, positions, quoted, read_cells
from fewlabel._columns.number_text import NumberFormat, cast_whole, clock_seconds, digits, typed_numbers
from fewlabel._columns.quantities import flagged_share, measure, z_scores
from fewlabel._columns.rules import ColumnRules
from fewlabel._messages import Notice
from fewlabel._stored import fitted

_DAY = 86_400
_FIRST_SHORT_YEAR = 1969  # 69 is 1969, and 68 is 2068
_DAY_NUMBER_OF_1970 = 25_569
_NUMERAL = r"^\d[\d., ]+$"
_MONTHS = (  # in English, German, French, Spanish, Italian, Portuguese, Dutch, Swedish, Polish and Russian
    "january januar jänner janvier enero gennaio janeiro januari stycznia января",
    "february februar février fevrier febrero febbraio fevereiro februari lutego февраля",
    "march märz maerz mrz mars marzo março maart mrt marca марта",
    "april avril abril aprile kwietnia апреля",
    "may mai mayo maggio maio mei maj maja мая",
    "june juni juin junio giugno junho czerwca июня",
    "july juli juillet julio luglio julho lipca июля",
    "august août aout agosto augustus augusti sierpnia августа",
    "september septembre septiembre settembre setembro września сентября",
    "october oktober octobre octubre ottobre outubro października октября",
    "november novembre noviembre novembro listopada ноября",
    "december dezember décembre decembre diciembre dicembre dezembro grudnia декабря",
)
_MONTH_NUMBER = {
    name[:end]: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for end in (3, 4, None)
    if name[:end] != "jui"
}
_ZONES = {"wet": 0, "bst": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "msk": 3}
_ZONES |= {"jst": 9, "kst": 9, "aest": 10, "aedt": 11, "edt": -4, "est": -5, "cdt": -5, "cst": -6}
_ZONES |= {"mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
# Those of the names here, in lower case. A pattern that repeats \pL takes milliseconds to compile.
_LETTER = "[a-zß-öø-ɏа-џ]"
_WEEKDAY = (
    rf"(?:mon|tue|wed|thu|fri|sat|sun|lun|mer|mié|jeu|jue|gio|ven|vie|s[aá][bm]|dim|dom){_LETTER}*"
    rf"|{_LETTER}+(?:tag|dag|-feira)|mittwoch|mardi|marte{_LETTER}+|mo|di|mi|do|fr|sa|so"
)
# Each turns other ways to write a date into one that `_DATE` reads.
_RESPELLINGS = (
    (r"[\s\x{a0}\x{202f}]+", " "),
    (rf"^(?:{_WEEKDAY})\.?,? (?:den )?| ?[(（][^)）]*[)）]| (?:uhr|г\.?|r\.)$", ""),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일号] ?(\d)", r"\1-\2-\3 \4"),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일号]$", r"\1-\2-\3"),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월]$", r"\1-\2-1"),
    (r"(\d) ?[時时시] ?(\d\d) ?[分분](?: ?\d\d? ?[秒초])?$", r"\1:\2"),
    (rf"^(\d\d?)({_LETTER}{{3}})(\d\d(?:\d\d)?)($|[ :])", r"\1-\2-\3\4"),  # SAS and Stata
    (r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", r"\1-\2-\3t\4:\5:\6"),
    (rf"^({_LETTER}{{3}} \d\d?) (\d\d:\d\d:\d\d.*) (\d{{4}})$", r"\1 \3 \2"),  # C's ctime
    (r",? (?:of|del?|at|um|à|a las|às|om|kl\.?) ", " "),
    (rf"({_LETTER})\.([ ,-])", r"\1\2"),
    (r"([ap])\.? ?m\.?($| )", r"\1m\2"),
)
_DATE = (
    rf"^(?P<first>\d{{1,4}}|{_LETTER}{{3,12}})(?:st|nd|rd|th|er|º)?(?P<mark>[-/. ]) ?"
    rf"(?P<second>\d{{1,4}}|{_LETTER}{{3,12}})(?:st|nd|rd|th)?(?:[-/., ] ?(?P<third>\d{{1,4}})\.?)?"
    r"(?:(?:[t:]|,? )(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?)"
    r" ?(?P<zone>[a-z]{1,4})? ?(?:(?P<hours>[-+]\d\d?):?(?P<minutes>\d\d)?)?)?$"
)

_CYCLES = {"time of year": 365.2425 * _DAY, "day of the week": 7.0 * _DAY, "time of day": 1.0 * _DAY}
_RADIUS = 0.5  # a cycle then carries a quarter of the variance of a column of numbers


def read_dates(
    column: pa.Array,
    name: str,
    day_first: bool,
    missing: Sequence[str],
    first_short_year: int,
    day_numbers: NumberFormat,
) -> Floats:
    """Any column as seconds since 1970 in UTC, with NaN for gaps and stray words."""
    if (typed := typed_dates(column)) is not None:
        return typed
    cells = read_cells(column, missing)
    readings = _readings(cells, first_short_year, day_numbers)
    if not day_first:
        readings = readings.swapped()
    return readings.per_row(cells, name, f"dates with the {'day' if day_first else 'month'} first")


def typed_dates(column: pa.Array) -> Floats | None:
    """A column of dates or timestamps as seconds. None for any other."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if not pa.types.is_timestamp(column.type):
        return None
    return typed_numbers(column.view(pa.duration(column.type.unit)))


def from_day_numbers(days: Floats) -> Floats:
    """A spreadsheet's count of days as seconds. Others, such as 0, a year or 99999, are no dates."""
    return np.where((days > 2_200) & (days < 80_000), (_DAY * (days - _DAY_NUMBER_OF_1970)).round(), np.nan)


def _readings(cells: Cells, first_short_year: int, form: NumberFormat) -> Readings:
    """A cell that has lost its date format shows the number."""
    readings = _read(cells.values, first_short_year)
    if not (numeric := np.isnan(readings.values) & matches(cells.values, _NUMERAL)).any():
        return readings
    seconds = np.full(len(numeric), np.nan)
    seconds[numeric] = from_day_numbers(form.face_values(cells.values.filter(numeric)).values)
    return Readings(np.fmax(readings.own, seconds), np.fmax(readings.other, seconds))


def guess_date_order(
    cells: Cells, rules: ColumnRules, day_numbers: NumberFormat
) -> tuple[bool, Readings, list[Notice]]:
    """Whether the day comes first, the cells' values if so read, and what had to be assumed."""
    readings = _readings(cells, _FIRST_SHORT_YEAR, day_numbers)
    if readings.support != 0:
        day_first = readings.support > 0
    elif rules.day_first is not None:
        day_first = rules.day_first
    else:
        # 01/01, 02/01, 03/01 over several years is a monthly series, not the first days of each January.
        day_first = len(cells.values) < 4 or not matches(cells.values, r"^\d\d?[-/]0?1[-/]").all()
    if not day_first:
        readings = readings.swapped()
    assumed = []
    if readings.ambiguous.any() and (readings.support == 0 or readings.contrary.any()):
        first = int(np.argmax(readings.ambiguous))
        day = date(1970, 1, 1) + timedelta(seconds=float(readings.own[first]))
        choice = f"{quoted([cells.values[first]])} is read as {day.day} {day:%B} {day.year}"
        assumed.append(Notice("ambiguous-date", f"the values do not settle day against month, so {choice}."))
    return day_first, readings, assumed


def _read(texts: pa.Array, first_short_year: int) -> Readings:
    """Each text with the day first, and with the month first. A leading year or a month's name decides."""
    if (cast := cast_whole(texts, pa.timestamp("us"))) is not None and (iso := typed_dates(cast)) is not None:
        return Readings(iso, iso)
    first, mark, second, third, clock, zone_name, zone_hours, zone_minutes = _parts(pc.utf8_lower(texts))
    (a, a_size), (b, b_size), (c, c_size) = _field(first), _field(second), _field(third)
    a_named, b_named = matches(first, r"^\D"), matches(second, r"^\D")

    # Short fields between points or spaces are more often versions and codes: 1.2.10, 2024.5, 12 34 56.
    loose = matches(mark, "[. ]") & ~a_named & ~b_named
    padded = (a_size == 2) & (b_size == 2) & matches(mark, r"\.")
    short_year = (c_size == 2) & (~loose | padded)
    last_year = np.where(c_size == 4, c, np.where(short_year, _full_year(c, first_short_year), np.nan))
    no_day = (c_size == 0) & ~loose
    month_and_year = a_named & (b_size == 2) & no_day & matches(mark, "-")  # Excel's Sep-22
    forms = [  # when each applies; then year, month and day
        ((a_size == 4) & (c_size > 0), a, b, c),
        ((a_size == 4) & no_day & ((b_size == 2) | b_named), a, b, 1),
        ((b_size == 4) & no_day, b, a, 1),
        (month_and_year, _full_year(b, first_short_year), a, 1),
        (a_named & ~b_named, last_year, a, b),
        (b_named & ~a_named, last_year, b, a),
    ]
    applies, years, months, days = zip(*forms, strict=True)
    year = np.select(applies, years, last_year)

    zone = 3600 * np.nan_to_num(np.fmax(digits(zone_hours), _looked_up(zone_name, _ZONES)))
    zone += np.copysign(60 * np.nan_to_num(digits(zone_minutes)), zone)
    time = np.nan_to_num(clock_seconds(clock)) - zone
    day_first, month_first = (
        _midnight(year, np.select(applies, months, month), np.select(applies, days, day)) + time
        for day, month in ((a, b), (b, a))
    )
    return Readings(day_first, month_first)


def _parts(texts: pa.Array) -> list[pa.Array]:
    """The groups of `_DATE`. Only a text that it does not read as it stands is respelt, which is slow."""
    found = pc.extract_regex(texts, _DATE)
    if found.null_count:
        odd = texts.filter(found.is_null())
        for pattern, plain in _RESPELLINGS:
            odd = pc.replace_substring_regex(odd, pattern, plain)
        found = pc.extract_regex(pc.replace_with_mask(texts, found.is_null(), odd), _DATE)
    return [part.fill_null("") for part in found.flatten()]


def _looked_up(texts: pa.Array, numbers: Mapping[str, int]) -> Floats:
    return np.array([*numbers.values(), np.nan])[
        positions(pc.index_in(texts, pa.array([*numbers], texts.type)))
    ]


def _field(texts: pa.Array) -> tuple[Floats, Floats]:
    """A field's number, be it digits or a month's name, and its count of digits."""
    numeral = pc.if_else(pc.ascii_is_decimal(texts), texts, pa.scalar("", texts.type))
    return np.fmax(digits(numeral), _looked_up(texts, _MONTH_NUMBER)), pc.binary_length(numeral).to_numpy()


def _full_year(two_digits: Floats, first: int) -> Floats:
    return first + (two_digits - first) % 100


def _midnight(year: Floats, month: Floats, day: Floats) -> Floats:
    plausible = (year >= 1000) & (year < 10_000) & (month >= 1) & (month <= 12) & (day >= 1)
    start = np.where(plausible, 12 * (year - 1970) + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    months = start, start + np.timedelta64(1, "M")
    this_month, next_month = (first.astype("datetime64[D]").astype(np.int64) for first in months)
    return np.where(plausible & (day <= next_month - this_month), _DAY * (this_month + day - 1), np.nan)


@fitted("Dates")
class Dates:
    """A z-scored time, plus its place in the year, the week and the day."""

    day_first: bool
    mean: float
    scale: float
    cycles: tuple[str, ...]
    cycle_mean: Floats
    gap_share: float  # 0 for a column without a gap flag
    radius: float = 0.5  # of each cycle's circle
    first_short_year: int = 1969  # a year of two digits lies in the century that starts here
    day_numbers: NumberFormat = field(default_factory=NumberFormat)  # of a spreadsheet's days, such as 45385

    @property
    def continuous(self) -> list[bool]:
        return [True] + [False] * (len(self.cycle_mean) + (self.gap_share > 0))

    def encode(self, column: pa.Array, name: str, missing: Sequence[str]) -> Floats:
        seconds = read_dates(column, name, self.day_first, missing, self.first_short_year, self.day_numbers)
        parts = [z_scores(seconds.copy(), self.mean, self.scale)]
        parts.append(np.nan_to_num(self.radius * _on_circles(seconds, self.cycles) - self.cycle_mean))
        if self.gap_share:
            parts.append(np.isnan(seconds) - self.gap_share)
        return np.column_stack(parts)


def fit_dates(seconds: Floats, day_first: bool, day_numbers: NumberFormat) -> Dates | None:
    """None if all the dates are the same."""
    spread = measure(seconds[:, None].copy())
    if not spread.scale[0] > 0:
        return None
    known = seconds[~np.isnan(seconds)]
    # A cycle that the column never completes only repeats the time itself, and the weekday of a monthly
    # series is noise.
    span, finest = np.ptp(np.percentile(known, [1, 99])), np.diff(np.unique(known)).min()
    cycles = tuple(
        cycle
        for cycle, period in _CYCLES.items()
        if finest < period < span and _varies(_on_circles(known, [cycle]))
    )
    return Dates(
        day_first,
        float(spread.mean[0]),
        float(spread.scale[0]),
        cycles,
        _RADIUS * _on_circles(known, cycles).mean(axis=0),
        flagged_share(int(spread.gaps[0]), len(seconds)),
        _RADIUS,
        _FIRST_SHORT_YEAR,
        day_numbers,
    )


def _on_circles(seconds: Floats, cycles: Sequence[str]) -> Floats:
    periods = np.array([_CYCLES[cycle] for cycle in cycles])
    angles = 2 * np.pi * (seconds[:, None] % periods) / periods
    return np.hstack([np.cos(angles), np.sin(angles)])


def _varies(circle: Floats) -> bool:
    # Local midnights move by an hour with daylight saving, which stays below this.
    return bool(circle.var(axis=0).sum() > 0.05)
