"""The groups that `by=` makes of a table's rows: by the values of some columns, and dates by period."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import Cells, matches, quoted, read_cells
from fewlabel._columns.dates import guess_date_order
from fewlabel._columns.frame import plain_array
from fewlabel._columns.number_text import NumberFormat
from fewlabel._columns.rules import ColumnRules
from fewlabel._io.table import Table
from fewlabel._messages import InputError, Notice

Group = tuple[str | None, ...]  # a value for each column of `by=`, with None for a blank

_MOST_GROUPS, _MOST_PERIODS = 1000, 24
_CLOCK = r"(?i)(T|,? )\d\d?:\d\d.*$"
_NUMBER = r"^[-+]?\d+([.,]\d+)?$"
# Finest first. The names sort in the order of time.
_PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: "{}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: f"{day.year}-{day.month:02}",
    "quarter": lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
    "year": lambda day: str(day.year),
}


class ByGroup(dict[Group, Any]):
    """For each group, something that adds up over batches."""

    def __add__(self, later: Mapping[Group, Any]) -> "ByGroup":
        return ByGroup(self | {key: self[key] + own if key in self else own for key, own in later.items()})


@dataclass(frozen=True)
class Grouping:
    """Settled on a sample of the whole table, so that all its batches are grouped alike."""

    columns: tuple[str, ...] = ()
    rules: ColumnRules = field(default_factory=ColumnRules)
    periods: dict[str, str] = field(default_factory=dict)  # of the columns of dates
    day_first: dict[str, bool] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of(cls, sample: Table, by: Sequence[str], rules: ColumnRules) -> "Grouping":
        columns = tuple(dict.fromkeys(sample.require(name, "`by=`") for name in by))
        periods, day_first, notices = {}, {}, list[Notice]()
        for name in columns:
            cells = _without_clock(_cells(sample, name, rules))
            # A bare number may be a spreadsheet's day, but is more often a code.
            written = ~matches(cells.values, _NUMBER)
            first, readings, assumed = guess_date_order(cells, rules, NumberFormat())
            dates = written & ~np.isnan(readings.values)
            if 2 * cells.counts[dates].sum() > cells.counts.sum():
                periods[name], day_first[name] = _period(_days(np.unique(readings.values[dates]))), first
                notices += [each.about(f"Column {name!r}") for each in assumed]
        grouping = cls(columns, rules, periods, day_first, tuple(notices))
        grouping(sample)  # Too many groups are refused before the long work.
        return grouping

    def __call__(self, table: Table) -> tuple[list[Group], Ints]:
        """The groups that occur, and each row's index among them."""
        groups: list[Group] = [()]
        at = np.zeros(len(table), int)
        for name in self.columns:
            cells = _cells(table, name, self.rules)
            cells = self._by_period(_without_clock(cells), name) if name in self.periods else cells
            pairs, at = np.unique(at * (len(cells.values) + 1) + cells.index + 1, return_inverse=True)
            if len(pairs) > _MOST_GROUPS:
                raise InputError(
                    f"`by=`: {quoted(self.columns)} has more than {_MOST_GROUPS:,} different values, which "
                    "is the limit. Choose a column with a few values, such as a region, or one of dates."
                )
            values = [None, *cells.values.to_pylist()]
            groups = [(*groups[pair // len(values)], values[pair % len(values)]) for pair in pairs.tolist()]
        return groups, at

    def merged(self, sums: ByGroup, n_rows: Callable[[Any], int]) -> ByGroup:
        """Values that differ only in case are one group, under the spelling that most rows have.

        The order is column by column: periods and numbers ascending, and then other values, largest first.
        """
        spelt, folded = Counter[tuple[int, str | None]](), Counter[tuple[int, str | None]]()
        for group, own in sums.items():
            spelt.update(dict.fromkeys(enumerate(group), n_rows(own)))
            folded.update(dict.fromkeys(enumerate(folded_group(group)), n_rows(own)))
        rarest_first = sorted(spelt, key=lambda each: (spelt[each], each[1] or ""))
        usual, merged = {(at, value and value.lower()): value for at, value in rarest_first}, ByGroup()
        for group in sorted(sums, key=repr):
            merged += {tuple(usual[each] for each in enumerate(folded_group(group))): sums[group]}

        def rank(at: int, value: str | None) -> tuple[bool, float, str]:
            place: float | None = None
            if period := self.periods.get(self.columns[at]):
                place = place_in_time(value, period)
            elif re.fullmatch(_NUMBER, value or ""):
                place = float(str(value).replace(",", "."))
            return (
                place is None,
                -folded[at, value and value.lower()] if place is None else place,
                value or "",
            )

        return ByGroup(sorted(merged.items(), key=lambda item: [rank(*each) for each in enumerate(item[0])]))

    def _by_period(self, cells: Cells, name: str) -> Cells:
        """A cell that is no date stays a group of its own."""
        first, readings, _ = guess_date_order(cells, self.rules, NumberFormat())
        seconds = (readings if first == self.day_first[name] else readings.swapped()).values
        names, dated = np.array(cells.values.to_pylist(), object), ~np.isnan(seconds)
        names[dated] = list(map(_PERIODS[self.periods[name]], _days(seconds[dated])))
        return _renamed(cells, pa.array(names, pa.large_string()))


def folded_group(group: Group) -> Group:
    return tuple(value and value.lower() for value in group)


def places_among(groups: Iterable[Group], known: Iterable[Group]) -> Ints:
    """Whatever their case. -1 for a group that is not known."""
    places = {folded_group(group): at for at, group in enumerate(known)}
    return np.array([places.get(folded_group(group), -1) for group in groups], int)


def place_in_time(name: str | None, period: str) -> int | None:
    """Counts the periods, so that a gap between two shows. None for a group that is no period."""
    year, _, rest = (name or "").partition("-")
    try:
        if period in ("day", "week"):
            return date.fromisoformat(name or "").toordinal() // (7 if period == "week" else 1)
        return int(year) * {"month": 12, "quarter": 4, "year": 1}[period] + int(rest.lstrip("Q") or 0)
    except ValueError:
        return None


def _period(days: list[date]) -> str:
    """The finest of which the `days`, in order, span few. A series of first days is one of months."""
    usual = [days[len(days) // 100], days[-1 - len(days) // 100]]  # A mistyped year must not count.
    periods = list(_PERIODS)[2 * all(day.day == 1 for day in days) :]
    for period in periods:
        first, last = (place_in_time(_PERIODS[period](day), period) or 0 for day in usual)
        if last - first < _MOST_PERIODS or len(days) <= _MOST_PERIODS / 2:
            return period
    return "year"


def _cells(table: Table, name: str, rules: ColumnRules) -> Cells:
    return read_cells(plain_array(table.cells[name], name), rules.missing)


def _without_clock(cells: Cells) -> Cells:
    """The day is the one that is written, whatever the time zone."""
    return _renamed(cells, pc.replace_substring_regex(cells.values, _CLOCK, ""))


def _renamed(cells: Cells, names: pa.Array) -> Cells:
    merged = read_cells(names, (), frozenset({""}))
    index = cells.spread(merged.index, -1)
    return replace(merged, index=index, counts=np.bincount(index + 1, minlength=len(merged.values) + 1)[1:])


def _days(seconds: Floats) -> list[date]:
    return list((seconds // 86_400).astype(np.int64).astype("datetime64[D]").tolist())
