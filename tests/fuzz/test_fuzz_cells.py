"""Numbers and dates: any cells are read or refused, and what is written is read back."""

import datetime as dt
from contextlib import suppress

import numpy as np
import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from fewlabel import ColumnRules, InputError
from fewlabel._columns.dates import read_dates
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._columns.number_text import NumberFormat
from fewlabel._target.target_column import read_target

NUMBERS = st.sampled_from(
    ["0", "1", "07", "12", "31", "345", "2024", "1.5", "1,5", "1e308", "9" * 400, "٣", "²"]
)
WORDS = "K M bn DR CR kg g LOD ND inf e USD kr 万 Jan pm T Z st days".split()  # noqa: SIM905
MARKS = st.sampled_from([*" .,:/-+−()<>≤~'%$€|;[]\n\0", *WORDS, "\\E"])
CELLS = st.lists(NUMBERS | MARKS | st.characters(codec="utf-8"), max_size=5).map("".join)


@st.composite
def columns(draw):
    """Cells that share a pattern, as only those get past the first test of their kind, and some strays."""
    parts = draw(st.lists(st.just("{}") | MARKS, min_size=1, max_size=6))
    if "{}" not in parts:
        parts.insert(len(parts) // 2, "{}")
    numbers = draw(st.lists(NUMBERS, max_size=4)) + [str(n) for n in range(1, draw(st.integers(1, 12)))]
    return ["".join(parts).replace("{}", number) for number in numbers] + draw(st.lists(CELLS, max_size=3))


def text(cells):
    return pa.array(cells, pa.large_string())


@given(columns(), columns())
@example([*"12345678", "0²", "0²K"], [])
def test_any_cells_give_finite_features_or_a_message(fitted, later):
    with suppress(InputError):
        featurizer = fit_featurizer(pa.table({"v": text(fitted)}), ColumnRules(encoder="none"))
        for cells in fitted, later:
            assert np.isfinite(featurizer.transform(pa.table({"v": text(cells)}))).all()


@given(columns(), st.sampled_from([None, "regress"]))
@example(["1.5", "1e308", "1"], None)
@example(["1212", "9" * 400], None)
def test_any_labels_can_be_written_back_or_give_a_message(cells, task):
    with suppress(InputError):
        target = read_target(text(cells), "y", task, ColumnRules())
        assert target.style.format(target.values).is_valid().to_pylist() == target.labeled.tolist()


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=4, max_size=9, unique=True),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.sampled_from(
        [("{}", "-{}"), ("${}", "(${})"), ("{} €", "−{} €"), ("{} CR", "{} DR"), ("CZK {}", "CZK {}-")]
    ),
)
def test_amounts_come_back(cents, marks, patterns):
    cents = [-abs(cents[0]) - 1, *cents[1:]]
    digits = (f"{abs(each) / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in cents)
    cells = [patterns[each < 0].format(shown) for each, shown in zip(cents, digits, strict=True)]
    values = read_target(text(cells), "y", "regress", ColumnRules()).values
    np.testing.assert_allclose(values, np.divide(cents, 100))


@given(
    st.lists(st.datetimes(dt.datetime(1000, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%a, %B %d, %Y", "%Y/%m/%d"]
    ),
    st.sampled_from([" %H:%M:%S", "T%H:%M:%SZ", " %I:%M:%S %p"]),
)
def test_dates_come_back(moments, day, clock):
    cells = text([moment.strftime(day + clock) for moment in moments])
    seconds = [
        (moment.replace(microsecond=0) - dt.datetime(1970, 1, 1)).total_seconds() for moment in moments
    ]
    assert read_dates(cells, "v", not day.startswith("%m"), (), 1969, NumberFormat()).tolist() == seconds
