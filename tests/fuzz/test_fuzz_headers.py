"""Headers and margins: any grid is read or refused, and reads the same in batches as whole."""

import pytest
import xlsxwriter
from hypothesis import example, given
from hypothesis import strategies as st

from fewlabel import InputError
from fewlabel._io.folders import list_parts
from fewlabel._io.formats import open_source, read_table
from fewlabel._io.table import ReadOptions

WORDS = ["", "", " ", "a", "a (1)", "kind", "1", "2", "3.5", "1,3", "Total", "(kg)", "Why?", "End of report"]
ODD = ["column 1", "sep=;", '"', '"a" ', ' "b,c"', '"x\ny"', "\r", "\0", "\ufeff", ";", "\t", "=B2", "é"]
CELLS = st.sampled_from(WORDS + ODD)
OPTIONS = st.builds(
    ReadOptions,
    header_row=st.sampled_from([None, None, 2]),
    expected=st.sampled_from([(), ("kind",)]),
    may_lack=st.just(("kind",)),
    header=st.booleans(),
)


@st.composite
def grids(draw):
    """A regular body, if any, between odd rows."""
    odd = st.lists(st.lists(CELLS, max_size=5), max_size=4)
    body = draw(st.lists(st.lists(CELLS, min_size=3, max_size=3), max_size=2)) * draw(st.integers(1, 8))
    return draw(odd) + body + draw(odd)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("grids")


def outcome(read, *arguments):
    try:
        table = read(*arguments)
    except InputError:
        return None
    assert len(set(table.names)) == len(table.names)
    return table.cells.to_pydict(), table.rows.tolist()


@given(grids(), st.sampled_from(",;\t"), OPTIONS)
@example([["", "", "a", '"'], *[["a", "a", '"']] * 3], ",", ReadOptions(header=False))
def test_text(folder, grid, mark, options):
    path = folder / "grid.csv"
    path.write_bytes("\n".join(map(mark.join, grid)).encode())
    in_batches = outcome(lambda: open_source(list_parts(path), options, 16).whole())
    assert outcome(read_table, path, options) == in_batches


@given(grids(), OPTIONS, st.sampled_from(["A1:A2", "A2:C2", "B2:C9", "H20:H21"]))
def test_a_sheet(folder, grid, options, merged):
    with xlsxwriter.Workbook(folder / "grid.xlsx", {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.merge_range(merged, "")
        for at, row in enumerate(grid):
            sheet.write_row(at, 0, row)
    if found := outcome(read_table, folder / "grid.xlsx", options):
        assert 1 <= found[1][0] <= found[1][-1] <= len(grid)
