"""A workbook comes back as it was, with its blanks filled."""

from zipfile import ZipFile

import openpyxl
import pytest
import xlsxwriter

import fewlabel

FILL = "fill trees.xlsx -t kind"
pytestmark = pytest.mark.filterwarnings(
    "ignore:Read sheet", "ignore:The header is row", "ignore:Row 64", "ignore:Formulas show"
)
ADDED = ["kind_source", "kind_predicted", "kind_confidence"]
TINT = "FFFFF2CC"


@pytest.fixture
def save(trees, in_batches):
    """Saves the trees in an Excel table at A1, or as a report: at B3, with a title and a total."""

    def save(*, report=False, kinds=("oak", "elm", "ash"), more=lambda book, sheet: None):
        with xlsxwriter.Workbook(trees.folder / "trees.xlsx") as book:
            sheet, notes = book.add_worksheet("Our trees"), book.add_worksheet("Notes")
            top, left = (2, 1) if report else (0, 0)
            bold, boxed = book.add_format({"bold": True}), book.add_format({"border": 1, "num_format": "0.0"})
            columns = [{"header": name, "header_format": bold} for name in ("height", "double", "kind")]
            if report:
                sheet.merge_range("B1:D1", "Trees of 2024")
                columns[0]["total_string"], columns[1]["total_function"] = "Total", "sum"
            sheet.add_table(top, left, top + 60 + report, left + 2, {"columns": columns, "total_row": report})
            for at, row in enumerate(trees.rows):
                height, number = float(row["height"]), top + 1 + at
                sheet.write_number(number, left, height, boxed)
                sheet.write_formula(number, left + 1, f"=2*{'AB'[left]}{number + 1}", boxed, 2 * height)
                sheet.write_string(number, left + 2, kinds[at % 3] if at < 18 else "", boxed)
            sheet.set_column("A:K", 17)
            notes.write_formula("A1", "=COUNTA('Our trees'!A:D)", None, 7)
            chart = book.add_chart({"type": "line"})
            chart.add_series({"values": "='Our trees'!$B$4:$B$9"})
            sheet.insert_chart("F2", chart)
            more(book, sheet)

    return save


def sheet_of(name="trees.filled.xlsx", **how):
    return openpyxl.load_workbook(name, **how)["Our trees"]


def test_a_table_at_a1_is_kept_by_default(run, save, trees):
    save()
    before = (trees.folder / "trees.xlsx").read_bytes()
    assert run(FILL).code == run(f"{FILL} --no-keep-workbook -o bare.xlsx").code == 0
    sheet = sheet_of()

    assert (trees.folder / "trees.xlsx").read_bytes() == before
    assert fewlabel.read_table("trees.filled.xlsx") == fewlabel.read_table("bare.xlsx")
    assert list(sheet_of(data_only=True).values) == list(sheet_of("bare.xlsx").values)
    assert [cell.value for cell in sheet["C"][1:]] == trees.truth
    assert [cell.fill.fgColor.rgb == TINT for cell in sheet["C"][1:]] == [False] * 18 + [True] * 42
    assert (sheet["B2"].value, sheet["F1"].font.b, sheet["F30"].border.left.style) == ("=2*A2", True, "thin")
    assert sheet["F30"].number_format == "General"
    table, (rule,) = sheet.tables["Table1"], sheet.data_validations.dataValidation
    assert (table.ref, table.autoFilter.ref, table.column_names[3:]) == ("A1:F61", "A1:F61", ADDED)
    assert (str(rule.sqref), rule.formula1, rule.showErrorMessage) == ("C2:C61", '"ash,elm,oak"', False)
    assert sheet.column_dimensions["A"].width == sheet.column_dimensions["G"].width > 17
    assert sheet._charts[0].anchor._from.col == 5 + 3
    assert sheet.parent.calculation.fullCalcOnLoad
    with ZipFile("trees.xlsx") as given, ZipFile("trees.filled.xlsx") as filled:
        assert set(given.namelist()) == set(filled.namelist())
        for part in ("xl/worksheets/sheet2.xml", "xl/charts/chart1.xml", "xl/theme/theme1.xml"):
            assert given.read(part) == filled.read(part)


def test_a_report_is_kept_on_request(run, save, trees):
    save(report=True)
    assert "add --keep-workbook" in run(f"{FILL} -o bare.xlsx").err
    assert sheet_of("bare.xlsx")["A1"].value == "height"
    fewlabel.fill("trees.xlsx", "kind", keep_workbook=True).write("trees.filled.xlsx")
    sheet = sheet_of()

    assert (sheet["B1"].value, sheet["B64"].value) == ("Trees of 2024", "Total")
    assert [cell.value for cell in sheet[3][4:]] == ADDED
    assert (sheet.tables["Table1"].ref, sheet.tables["Table1"].autoFilter.ref) == ("B3:G64", "B3:G63")
    assert fewlabel.read_table("trees.filled.xlsx")["kind"].to_pylist() == trees.truth


def test_filling_again_adds_nothing_and_takes_the_tint_off_a_correction(run, save):
    save()
    run(FILL)
    book = openpyxl.load_workbook("trees.filled.xlsx")
    book.active["C30"] = "fir"
    book.save("edited.xlsx")
    assert "Formulas in 'double' have no stored result" in run("fill edited.xlsx -t kind -o again.xlsx").err
    sheet = sheet_of("again.xlsx")

    assert (sheet.max_column, sheet["B2"].value, sheet["D30"].value) == (6, "=2*A2", "given")
    assert [sheet[f"C{row}"].fill.fgColor.rgb == TINT for row in (29, 30, 31)] == [True, False, True]
    assert [rule.formula1 for rule in sheet.data_validations.dataValidation] == ['"ash,elm,fir,oak"']


def test_suggest_marks_rows_in_the_workbook(run, save):
    save(report=True)
    summary = run("suggest trees.xlsx -t kind --keep-workbook --json").json
    sheet = sheet_of("trees.suggested.xlsx")
    assert sheet["B1"].value == "Trees of 2024"
    assert [cell.row for cell in sheet["E"] if cell.value == "yes"] == summary["suggested"]


def test_text_stays_text(run, save):
    kinds = ("=1+1", 'a, "b" <c>', "_x0041_ \x07")
    save(kinds=kinds)
    run(FILL)
    sheet = sheet_of()

    assert fewlabel.read_table("trees.filled.xlsx")["kind"].to_pylist() == [*kinds] * 20
    assert sheet["C20"].data_type == "s"
    assert sheet.data_validations.dataValidation[0].formula1 == "'fewlabel classes'!$A$1:$A$2"
    assert sheet.parent["fewlabel classes"].sheet_state == "hidden"


def test_what_is_lost_is_named_and_the_users_own_rule_stays(run, save):
    def more(book, sheet):
        sheet.write_formula("C30", '=IF(TRUE,"")', None, "")
        sheet.data_validation("C2:C61", {"validate": "list", "source": ["oak", "elm"]})

    save(more=more)
    assert "1 formula in column 'kind' gave way to values" in run(FILL).err
    assert sheet_of()["C30"].value == "elm"
    assert [rule.formula1 for rule in sheet_of().data_validations.dataValidation] == ['"oak,elm"']


def test_a_filter_and_merged_cells(run, trees, in_batches):
    with xlsxwriter.Workbook("trees.xlsx") as book:
        sheet = book.add_worksheet("Our trees")
        sheet.write_row(0, 0, ["kind", "height"])
        for at, row in enumerate(trees.rows, 1):
            sheet.write_row(at, 0, [row["kind"], float(row["height"])])
        sheet.autofilter("A1:B61")
        sheet.print_area("A1:B61")
        sheet.merge_range("A30:A31", "")
    assert "'A30:A31' were split" in run(FILL).err
    sheet = sheet_of()
    assert (sheet.auto_filter.ref, sheet.print_area) == ("A1:E61", "'Our trees'!$A$1:$E$61")
    assert [cell.value for cell in sheet["A"][1:]] == trees.truth


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fill trees.csv -t kind -o out.xlsx", "is for a table in one .xlsx file"),
        (f"{FILL} -o out.csv", "must end in .xlsx"),
        (f"{FILL} --no-header", "has no header"),
    ],
)
def test_refusals(run, save, command, message):
    save()
    assert message in run(f"{command} --keep-workbook").err
