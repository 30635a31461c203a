"""CSV as people save and type it."""

import gzip

import pytest

from fewlabel import InputError
from fewlabel._io import limits
from fewlabel._io.formats import read_table, write_table
from fewlabel._io.table import ReadOptions

HEADER = "id,size,town,kind\n"
ROWS = '007,1.5,Zürich,oak\n008,2.5,"Bath, UK",\n009,4.0,Lyon,\n010,2.0,Lyon,elm\n'
CELLS = {
    "id": ["007", "008", "009", "010"],
    "size": ["1.5", "2.5", "4.0", "2.0"],
    "town": ["Zürich", "Bath, UK", "Lyon", "Lyon"],
    "kind": ["oak", "", "", "elm"],
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


def separated(by):
    return (HEADER + ROWS).replace(",", by).replace(f"Bath{by}", "Bath,")


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        pytest.param(HEADER + ROWS, None, id="clean"),
        pytest.param("\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"), None, id="excel"),
        pytest.param((HEADER + ROWS).replace("\n", "\r"), None, id="old mac"),
        pytest.param(HEADER + ROWS.rstrip(), None, id="no last line end"),
        pytest.param(separated(";"), None, id="semicolons"),
        pytest.param(separated("\t"), None, id="tabs"),
        pytest.param(separated("|"), None, id="bars"),
        pytest.param(separated(", "), None, id="space before a quote"),
        pytest.param("sep=;\n" + separated(";"), None, id="sep line"),
        pytest.param(HEADER + "\n  \n,,,\n" + ROWS + ",,,,,,\n\n", None, id="blank rows"),
        pytest.param((HEADER + ROWS).replace("\n", ",,\n"), None, id="empty columns"),
        pytest.param(HEADER + ROWS.replace("\n", ",\n"), "one more", id="rows end with a delimiter"),
        pytest.param(HEADER.replace(",", " ,") + ROWS, None, id="spaces in names"),
        pytest.param("Trees\nMade 1 May, all towns\n\n" + HEADER + ROWS, "header is row 4", id="title"),
        pytest.param("Trees, 2024\n" + separated(";"), "header is row 2", id="title with another delimiter"),
        pytest.param("Trees,,,\n,,,\n" + HEADER + ROWS, "header is row 3", id="padded title"),
        pytest.param("Made:,1 May,by Jo\n" + HEADER + ROWS, "header is row 2", id="wide export details"),
        pytest.param(HEADER + ",(m),,\n" + ROWS, "Row 2 ('(m)') is a row of units", id="units"),
        pytest.param(HEADER + ROWS + "Total,10.0,,\n", "Row 6 ('Total, 10.0') is a summary", id="total"),
        pytest.param(HEADER + ROWS + "Sum,10,,\nAverage,2.5,,\n", "is a summary", id="sum and mean"),
        pytest.param(HEADER + ROWS + "\nSource: Jo\n", "Row 7 ('Source: Jo') is a footnote", id="footnote"),
        pytest.param(HEADER + ROWS.replace("009", HEADER + "009"), "Row 4 repeats", id="two files joined"),
        pytest.param(HEADER + ROWS.replace(",\n", "\n"), "2 lines, from line 3, have fewer", id="short rows"),
    ],
)
def test_every_way_of_saving_gives_the_same_cells(read, text, notice):
    table = read(text)
    assert table.cells.to_pydict() == CELLS
    assert notice in " ".join(table.notices) if notice else not table.notices


@pytest.mark.parametrize(
    "row",
    ["Total,3.5,Paris,", "011,,,", "Average,9.9,,"],
    ids=["a firm named Total", "only an id", "not the mean"],
)
def test_a_last_row_that_only_looks_like_a_footer_is_data(read, row):
    assert len(read(HEADER + ROWS + row)) == 5


@pytest.mark.parametrize("row", [",n/a,,", "x,tall,Lyon,"])
def test_a_first_row_without_numbers_is_not_always_units(read, row):
    assert len(read(f"{HEADER}{row}\n{ROWS}")) == 5


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",a,b\nx,y,z\nu,v,w\n", ["(column 1)", "a", "b"]),
        ("text,label\nhello,\nbye,\nhi,yes\n", ["text", "label"]),
        ("My notes\ntext,label\nhello,\nbye,\nhi,\n", ["text", "label"]),
        ("town,2019,2020\nLyon,1,2\nBath,3,4\n", ["town", "2019", "2020"]),
        ('text\n"a, b"\nc; d\ne\n', ["text"]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", ["a", "b"]),
        ("size, m;kind\n1,5;oak\n3,5;elm\n2,25;\n", ["size, m", "kind"]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", ["id", "tags"]),
        ("a;b;c\n1,5;2,5\n3,5;4,5\n1,5;2,5;x\n", ["a", "b", "c"]),
    ],
)
def test_header_and_delimiter(read, text, names):
    assert read(text).names == names


def test_the_expected_column_points_to_the_header(read):
    text = "Plot,Tree,Place,Answer\n" + HEADER + ROWS
    assert read(text, expected=("KIND",)).cells.to_pydict() == CELLS
    assert read(HEADER + ROWS, expected=("oak",)).cells.to_pydict() == CELLS
    assert read(text, header_row=2).cells.to_pydict() == CELLS


def test_the_expected_column_points_to_the_delimiter(read):
    preamble = "".join(f"# setting {at}: on\n" for at in range(70))
    assert read(preamble + separated(";"), expected=("kind",)).cells.to_pydict() == CELLS


@pytest.mark.parametrize(("last", "rows"), [(",30.0,,", 12), (",31.0,,", 13), ("011,30.0,,", 13)])
def test_a_sum_without_a_word(read, last, rows):
    assert len(read(HEADER + ROWS * 3 + last)) == rows


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    assert read('Title\n\na,b,c\n1,"x\ny",2\n\n3,z,4\n').rows.tolist() == [4, 6]


@pytest.mark.parametrize(
    ("text", "decimal"),
    [
        ("a;b\n0.125;2\n", "."),
        ("a;b\n1,5;2\n", ","),
        ("a;b\n1.5;2\n", "."),
        ('a,b\n"1,5",2\n', ","),
        ('a,b\n"1,500",2\n', "."),
    ],
)
def test_decimal_mark(read, text, decimal):
    assert read(text).dialect.decimal == decimal


@pytest.mark.parametrize("n_titles", [0, 30])
def test_a_wide_table_is_found_below_its_titles_and_read_to_the_end(read, n_titles):
    names = [f"c{j}" for j in range(600)]
    rows = [[f"{i}"] * 599 + [f"{i},5"] for i in range(70)]
    table = read("A title\n" * n_titles + "".join(";".join(row) + "\n" for row in [names, *rows]))
    assert table.names == names
    assert table.cells["c599"].to_pylist() == [row[-1] for row in rows]
    assert table.dialect.decimal == ","


def test_tab_separated_text_may_use_quotes_freely(read):
    table = read('text\tkind\n"Big" tree\toak\n"open\t\n5" tall"\telm\n', "table.tsv")
    assert table.cells["text"].to_pylist() == ['"Big" tree', '"open', '5" tall"']


def test_gzip_and_capital_suffix(read):
    assert read(gzip.compress((HEADER + ROWS).encode()), "T.CSV.GZ").cells.to_pydict() == CELLS


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_another_encoding_is_read_only_when_named(read, tmp_path, encoding):
    content = (HEADER + ROWS).encode(encoding)
    with pytest.raises(InputError, match=r"line [12] is not UTF-8.*`encoding="):
        read(content)
    table = read(content, encoding=encoding)
    assert table.cells.to_pydict() == CELLS

    write_table(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == (HEADER + ROWS).encode("utf-8-sig")
    with pytest.raises(InputError, match="marked as UTF-8"):
        read_table(tmp_path / "out.csv", ReadOptions(encoding="cp1252"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        (HEADER, "no rows below"),
        (HEADER + ROWS.replace('"', ""), "line 3 has 5 fields, but the header has 4"),
        (HEADER + '1,2,"two\nlines",\n' + ROWS.replace('"', ""), "line 5 has 5 fields"),
        (HEADER + ROWS.replace("oak", '"oak'), "line 2 opens with a quote"),
        (HEADER + ROWS.replace("elm", '"elm'), "line 5 opens with a quote"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_stray_quote_far_down_swallows_no_rows(read):
    with pytest.raises(InputError, match="line 1002 opens with a quote"):
        read(HEADER + ROWS * 250 + '1,2,Lyon,"oak\n1,2,Lyon,\n')


def test_paths_that_are_no_table(read, tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="format is unknown"):
        read(HEADER + ROWS, "table.doc")
    with pytest.raises(InputError, match="not text"):
        read(gzip.compress((HEADER + ROWS).encode()))
    with pytest.raises(InputError, match="not a whole gzip"):
        read(gzip.compress((HEADER + ROWS).encode())[:-9], "table.csv.gz")


def test_limits(read, monkeypatch):
    longest = "x" * limits.MAX_CELL_LENGTH
    assert read(f"{HEADER}{ROWS}1,2,{longest},\n").cells["town"][-1].as_py() == longest
    with pytest.raises(InputError, match="line 1002 is longer than the limit"):
        read(f"{HEADER}{ROWS * 250}1,2,{longest}x,\n")
    with pytest.raises(InputError, match="16,385 columns"):
        read(",".join(f"c{at}" for at in range(16_385)) + "\n" + "1," * 16_384 + "1\n")
    with pytest.raises(InputError, match="line 2 is longer than the limit"):
        read(HEADER + "," * 10_000_001)
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 10_000)
    with pytest.raises(InputError, match="more than the limit"):
        read(gzip.compress((HEADER + ROWS * 1000).encode()), "table.csv.gz")


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS,
        "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
        "sep=;\nid ;;b\n007;1,50;=A1\n008; x ;-\n",
        'a,b\n"say ""hi""","two\nlines"\n',
    ],
)
def test_csv_is_written_back_as_it_came(read, tmp_path, text):
    assert write_table(read(text), tmp_path / "out.csv") == []
    assert (tmp_path / "out.csv").read_bytes() == text.encode()


def test_reading_leaves_no_file_open(tmp_path, recwarn):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n3,4\n")
    assert len(read_table(tmp_path / "table.csv")) == 2
    assert not recwarn.list
