"""Workbooks and Parquet, and tables that cross from one format to another."""

import datetime as dt
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fewlabel import InputError
from fewlabel._io import limits
from fewlabel._io.formats import read_table, write_table
from fewlabel._io.table import ReadOptions

ROWS = [
    ["id", "size", "count", "day", "seen", "mixed", "note"],
    ["007", 1.5, 3, dt.datetime(2024, 4, 3), True, 2.5, "=A1"],
    ["008", 2, None, dt.datetime(2024, 5, 1), False, "n/a", "-5"],
    ["009", 0.1, 4, None, None, dt.datetime(2024, 1, 2), "<r>x</r>"],
]


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for row in sheet.iter_rows():
            for cell in row:
                if cell.data_type == "f":
                    cell.data_type = "s"
    book.save(path)
    return path


def test_a_sheet_keeps_its_types(tmp_path):
    offset = [["Survey"], [], *([None, *row] for row in ROWS)]
    table = read_table(save_workbook(tmp_path / "in.xlsx", data=offset))
    assert table.rows.tolist() == [4, 5, 6]
    assert table.cells.to_pydict() == {
        "id": ["007", "008", "009"],
        "size": [1.5, 2.0, 0.1],
        "count": [3, None, 4],
        "day": [dt.date(2024, 4, 3), dt.date(2024, 5, 1), None],
        "seen": [True, False, None],
        "mixed": ["2.5", "n/a", "2024-01-02"],
        "note": ["=A1", "-5", "<r>x</r>"],
    }


def test_workbook_to_workbook_changes_no_cell(tmp_path):
    notices = write_table(read_table(save_workbook(tmp_path / "in.xlsx", data=ROWS)), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["data"]
    assert [list(row) for row in sheet.values] == ROWS
    assert sheet["G2"].data_type == "s"
    assert "new workbook" in notices[0]


def test_formulas_are_escaped_on_the_way_to_csv(tmp_path):
    notices = write_table(read_table(save_workbook(tmp_path / "in.xlsx", data=ROWS)), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines()[:3] == [
        "\ufeffid,size,count,day,seen,mixed,note",
        "007,1.5,3,2024-04-03,true,2.5,'=A1",
        "008,2,,2024-05-01,false,n/a,-5",
    ]
    assert "(1 in 'note')" in notices[0]


def test_numbers_beside_typed_decimal_commas_are_spelt_alike(tmp_path):
    path = save_workbook(tmp_path / "in.xlsx", data=[["a", "b"], ["1,5", 1], [2.25, 2], ["3,5", 3]])
    assert read_table(path).cells["a"].to_pylist() == ["1,5", "2,25", "3,5"]


def test_choosing_a_sheet(tmp_path):
    small = [["x", "kind"], [1, "oak"]]
    path = save_workbook(tmp_path / "in.xlsx", cover=[["Read me"]], small=small, data=ROWS)
    assert read_table(path).sheet == "data"
    assert read_table(path, ReadOptions(expected=("Kind",))).sheet == "small"
    assert read_table(path, ReadOptions(sheet="SMALL")).sheet == "small"
    assert read_table(path, ReadOptions(sheet="3")).sheet == "data"
    with pytest.raises(InputError, match="Its sheets are 'cover', 'small', 'data'"):
        read_table(path, ReadOptions(sheet="other"))


def test_workbook_limits(tmp_path, monkeypatch):
    book = openpyxl.load_workbook(save_workbook(tmp_path / "in.xlsx", data=ROWS))
    book["data"]["XFD1000000"] = "stray"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="stray cell"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 6_000)
    with pytest.raises(InputError, match="more than the limit"):
        read_table(tmp_path / "in.xlsx")


def test_text_too_long_for_a_sheet_is_refused_not_cut(tmp_path):
    (tmp_path / "in.csv").write_text(f"a,b\n1,x\n2,{'x' * 40_000}\n")
    with pytest.raises(InputError, match="Column 'b', row 3 is longer"):
        write_table(read_table(tmp_path / "in.csv"), tmp_path / "out.xlsx")
    assert not (tmp_path / "out.xlsx").exists()


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_only_plain_numbers_become_numbers(tmp_path, suffix):
    (tmp_path / "in.csv").write_text("id;size;section;card\n007;1,5;1,1;1234567890123456\n8;;1,10;1\n")
    write_table(read_table(tmp_path / "in.csv"), tmp_path / f"out.{suffix}")
    assert read_table(tmp_path / f"out.{suffix}").cells.to_pydict() == {
        "id": ["007", "8"],
        "size": [1.5, None],
        "section": ["1,1", "1,10"],
        "card": ["1234567890123456", "1"],
    }


def test_parquet_keeps_types_and_the_pandas_index(tmp_path):
    frame = pd.DataFrame({"kind": pd.Categorical(["a", None]), "x": [0.5, 1]}, pd.Index([7, 3], name="id"))
    frame.to_parquet(tmp_path / "in.parquet")
    write_table(read_table(tmp_path / "in.parquet"), tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)


@pytest.mark.parametrize(
    ("values", "in_csv", "in_sheet"),
    [
        (pa.array([12345678901.5]), "12345678901.5", 12345678901.5),
        (pa.array([0.1], pa.float32()), "0.1", 0.1),
        (pa.array([float("nan")]), "", None),
        (pa.array([float("inf")]), "inf", "inf"),
        (pa.array([2**60]), str(2**60), str(2**60)),
        (pa.array([Decimal("1.50")]), "1.50", 1.5),
        (pa.array([dt.date(1850, 1, 2)]), "1850-01-02", "1850-01-02"),
        (pa.array([dt.time(9, 30)]), "09:30:00", dt.time(9, 30)),
        (pa.array([dt.timedelta(hours=30)]), "30:00:00", dt.timedelta(hours=30)),
        (pa.array([10**11], pa.duration("ns")), "0:01:40", dt.timedelta(seconds=100)),
        (pa.array([dt.timedelta(hours=-2)]), "-2:00:00", "-2:00:00"),
        (
            pa.array([1_700_000_000 * 10**9], pa.timestamp("ns", "+01:00")),
            "2023-11-14 23:13:20+0100",
            dt.datetime(2023, 11, 14, 23, 13, 20),
        ),
        (pa.array([[1, 2]]), "[1, 2]", "[1, 2]"),
        (pa.array(["@x"]).dictionary_encode(), "'@x", "@x"),
        (pa.array([b"=1"]), "'=1", "=1"),
        (pa.nulls(1), "", None),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_every_parquet_type_can_be_written_out(tmp_path, values, in_csv, in_sheet):
    pq.write_table(pa.table({"id": [1], "x": values}), tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    write_table(table, tmp_path / "out.csv")
    write_table(table, tmp_path / "out.xlsx")
    assert read_table(tmp_path / "out.csv").cells["x"].to_pylist() == [in_csv]
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["B2"].value == in_sheet
