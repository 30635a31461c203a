"""Tables as people have them: exports, reports, other formats, databases, and next month's rows."""

import csv
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import fewlabel

pytestmark = pytest.mark.usefixtures("in_batches")  # for its one prior
KINDS = ["oak", "elm", "ash"] * 20
ROWS = [
    {"height": 10.5 + 10 * (at % 3) + at % 7 / 4, "town": ["Zürich", "Bath"][at % 2], "kind": kind}
    | ({} if at < 18 else {"kind": None})
    for at, kind in enumerate(KINDS)
]


def write_csv(name, rows, **dialect):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def write_rows(name, rows=ROWS):
    write_csv(name, [list(rows[0]), *(row.values() for row in rows)])


def read_csv(name):
    return list(csv.DictReader(io.StringIO(Path(name).read_text("utf-8-sig"))))


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in records))


def read_lines(name):
    return list(map(json.loads, Path(name).read_text().splitlines()))


def kinds(rows, key="kind"):
    return [row[key] for row in rows]


@pytest.mark.parametrize(("first", "last"), [(5, 6), (5, 30), (0, 59)])
def test_stray_quotes_swallow_no_rows(run, first, last):
    for mark, name in ("\t", "t.tsv"), (",", "t.csv"):
        notes = [f"note {at}" for at in range(60)]
        notes[first], notes[last] = '"Never again', 'a 15"'
        rows = [
            [note, str(row["height"]), "7", row["kind"] or ""] for note, row in zip(notes, ROWS, strict=True)
        ]
        Path(name).write_text("\n".join(map(mark.join, [["note", "height", "age", "kind"], *rows])))
    assert fewlabel.read_table("t.tsv")["note"].to_pylist() == notes
    with pytest.raises(fewlabel.InputError, match=f"quote .* on line {first + 2} .* line {last + 2}"):
        fewlabel.read_table("t.csv")


def test_stray_quotes_among_cells_that_never_repeat(run):
    lines = [f"name {at},town {at},note {at}" for at in range(40)]
    lines[5], lines[20] = 'Al,"Never again,soon', 'Bo,a 15",late'
    Path("t.csv").write_text("\n".join(["a,b,c", *lines]))
    with pytest.raises(fewlabel.InputError, match=r"quote .* on line 7 .* line 22"):
        fewlabel.read_table("t.csv")


@pytest.mark.parametrize("mark", ",\t")
def test_a_real_line_break_stays_in_its_cell(run, mark):
    notes = ["Hi,\nthanks", "Dear Sam,\nwell, no,\nbye, Al", *map("note {}".format, range(8))]
    write_csv("t.txt", [["note", "kind"], *zip(notes, ["oak", ""] * 5, strict=True)], delimiter=mark)
    assert fewlabel.read_table("t.txt")["note"].to_pylist() == notes
    with Path("t.txt").open("a") as file:
        file.write(f'"Never again{mark}oak\n')
    with pytest.raises(fewlabel.InputError, match="line 15 opens with a quote"):
        fewlabel.read_table("t.txt")


@pytest.mark.parametrize("batches", [False, True])
@pytest.mark.parametrize(
    "subtotal",
    [
        lambda n, total: [f"Total for week {n}", "", total, ""],
        lambda n, total: [f"Week {n} Total", "all", total, ""],
        lambda n, total: ["", "", total, f"Week {n} total"],
        lambda n, total: ["2024-01-31", "Summe", total, ""],
        lambda n, total: ["2024-01-31", "Result", total, ""],
        lambda n, total: [f"Week {n} Result", "all", total, ""],
        lambda n, total: ["Subtotal", "", "20", ""],
        lambda n, total: ["", "", total, ""],
    ],
)
def test_subtotals_are_copied_in_place_and_are_no_data(run, in_batches, batches, subtotal):
    in_batches() if batches else None
    rows = [["day", "payee", "height", "kind"]]
    for week in range(3):
        own = ROWS[20 * week : 20 * week + 20]
        rows += [["2024-01-02", row["town"], row["height"], row["kind"]] for row in own]
        rows[-4][1] = "Total Energies"
        rows.append(subtotal(week, sum(kinds(own, "height"))))
    write_csv("t.csv", rows)
    summary, written = run("fill t.csv -t kind --json").json, read_csv("t.filled.csv")
    assert (summary["rows"], summary["labeled"], summary["filled"]) == (60, 18, 42)
    assert any("Row 22" in notice and "subtotal" in notice for notice in summary["notices"])
    assert not any("empty" in notice for notice in summary["notices"])
    for at in 20, 41:
        assert list(written[at].values())[:5] == [*map(str, rows[at + 1]), ""]


def test_headings_and_averages_go_with_their_subtotals(run):
    rows = [["day", "town", "note", "height"]]
    for week in range(3):
        own = [["2024-01-02", row["town"], "x", row["height"]] for row in ROWS[20 * week :][:20]]
        total = sum(row[3] for row in own)
        rows += [
            *own,
            ["Total", "", "", round(total)],
            ["Average", "", "", total / 20],
            ["Later", "", "", ""],
        ]
    write_csv("t.csv", rows[:-1])
    assert fewlabel.read_table("t.csv")["town"].to_pylist() == kinds(ROWS, "town")


@pytest.mark.parametrize(
    "odd",
    [
        {30: "Subtotal is wrong on my invoice"},
        {30: "Wrong subtotal"},
        {1: "Total disaster"},
        dict.fromkeys(range(0, 60, 3), "Result"),
        {20: "No result", 59: "Result missing"},
        {at: f"Total mess {at}" for at in range(0, 60, 3)},
    ],
)
def test_records_that_only_sound_like_subtotals(run, odd):
    rows = [
        [100 + at, odd.get(at, "late"), "Al" * (at not in odd), 1 + (at % 3 == 0) * (at > 30)]
        for at in range(60)
    ]
    write_csv("t.csv", [["id", "text", "customer", "count"], *rows])
    assert len(fewlabel.read_table("t.csv")) == 60


def test_totals_do_not_count_rows_that_continue_a_record():
    rows = []
    for at in np.random.default_rng(0).permutation(60):
        rows += [{"handle": f"p{at}"} | ROWS[at], {"handle": f"p{at}", "height": 20.0}]
    assert "of the 60 rows that can have a label" in str(fewlabel.fill(rows, "kind"))


@pytest.mark.parametrize("key", [int, str])
def test_the_key_of_a_record_may_follow_other_columns(key):
    rows = []
    for at, row in enumerate(ROWS):
        own = [row, *[{"height": 20.0 + at}] * (at % 2)]
        rows += [{f"n{j}": len(rows) * j + n for j in range(1, 5)} | each for n, each in enumerate(own)]
        for each in rows[-len(own) :]:
            each["order"] = key(at)
    assert fewlabel.fill(rows, "kind").summary["filled"] == 42


def test_a_block_of_rows_from_another_source_continues_no_record():
    rows = [
        {"source": f"call {at}" if at < 18 else "web", "agent": "Al" if at < 18 else None} | row
        for at, row in enumerate(ROWS)
    ]
    assert fewlabel.fill(rows, "kind").summary["filled"] == 42


@pytest.mark.parametrize("batches", [False, True])
@pytest.mark.parametrize("repeats_key", [False, True])
def test_rows_that_continue_a_record_stay_blank(run, in_batches, batches, repeats_key):
    in_batches() if batches else None
    rows = [["handle", "town", "height", "kind"]]
    for at, row in enumerate(ROWS):
        rows += [[f"p{at}", row["town"], row["height"], row["kind"]]]
        rows += [[f"p{at}" * repeats_key, "", 20, ""]] * (at % 3)
    write_csv("t.csv", rows)
    for name in "t.csv", "t.filled.csv":
        summary = run(f"fill {name} -t kind --json --model {name}.m").json
        assert summary["filled"] == 42
    write_csv("new.csv", [row[:3] for row in rows[:7]])
    assert run("predict t.csv.m new.csv").code == 0
    assert kinds(read_csv("new.predicted.csv")) == ["oak", "elm", "", "ash", "", ""]
    assert [row["kind"] for row in read_csv("t.filled.csv") if row["town"]] == KINDS
    rows[3][3] = "elm"
    write_csv("own.csv", rows)
    assert run("fill own.csv -t kind --json").json["filled"] == 101


def test_columns_of_one_name_are_one_column_of_tags(run):
    rows = [[row["height"], row["kind"], "tall" if row["kind"] == "ash" else ""] for row in ROWS]
    write_csv("t.csv", [["height", "Labels", "Labels"], *rows])
    assert set(run("fill t.csv -t Labels --task tags --json").json["tags"]) == {*KINDS, "tall"}
    assert kinds(read_csv("t.filled.csv"), "Labels")[-3:] == ["oak", "elm", "ash; tall"]
    assert "both named 'Labels'" in run("fill t.csv -t Labels --force").err

    import openpyxl

    book = openpyxl.Workbook()
    for row in ["height", "Labels", "Labels"], *rows:
        book.active.append(row)
    book.save("t.xlsx")
    assert run("fill t.xlsx -t Labels --task tags").code == 0
    back = list(openpyxl.load_workbook("t.filled.xlsx").active.values)
    assert back[0][:4] == ("height", "Labels", "Labels", "Labels_source")
    assert (back[3][1:3], back[-1][1]) == (("ash", "tall"), "ash; tall")


def test_a_correction_from_one_dotted_code_to_another_counts():
    codes = {"oak": "1.1", "elm": "1.10", "ash": "1.2"}
    filled = fewlabel.fill([row | {"kind": codes.get(row["kind"])} for row in ROWS], "kind").table
    assert kinds(filled) == [codes[kind] for kind in KINDS]
    filled[30]["kind"] = "1.10"
    assert fewlabel.fill(filled, "kind").summary["labeled"] == 19


def test_suggest_numbers_rows_as_they_stand_among_subtotals(run):
    rows = [[row["town"], row["height"], row["kind"]] for row in ROWS]
    rows.insert(10, ["Subtotal", sum(row[1] for row in rows[:10]), ""])
    write_csv("t.csv", [["town", "height", "kind"], *rows])
    summary = run("suggest t.csv -t kind --json").json
    marked = [at for at, row in enumerate(read_csv("t.suggested.csv"), 2) if row["kind_suggested"]]
    assert marked in summary.values()


def test_json_lines_come_back_as_they_came(run):
    records = [
        row | {"meta": {"by": "a", "n": [at]}, "odd": [7, "seven", True, {"a": None}, 2**70][at % 5]}
        for at, row in enumerate(ROWS)
    ]
    write_lines("t.jsonl", records)
    assert "meta.by" in fewlabel.read_table("t.jsonl").column_names
    assert run("fill t.jsonl -t kind").code == 0
    back = [{key: each[key] for key in records[0]} for each in read_lines("t.filled.jsonl")]
    assert back == [each | {"kind": kind} for each, kind in zip(records, KINDS, strict=True)]
    assert run("fill t.filled.jsonl -t kind --json").json["labeled"] == 18

    write_rows("c.csv")
    assert run("fill c.csv -t kind -o c.jsonl").code == 0
    assert kinds(read_lines("c.jsonl"), "height") == kinds(ROWS, "height")


@pytest.mark.parametrize("line", ['{"height": 1,}', "[1, 2]", "oak", '{"height": '])
def test_a_bad_line_of_json_is_named(run, line):
    Path("t.jsonl").write_text(f'{{"height": 1}}\n\n{line}')
    assert "line 3 is not the JSON of a row" in run("fill t.jsonl -t kind").err


@pytest.mark.parametrize("whole", [{"data": ROWS}, {"kind": KINDS}, {"kind": dict(enumerate(KINDS))}])
def test_a_table_inside_one_object_is_not_read_as_one_row(run, whole):
    Path("t.json").write_text(json.dumps(whole))
    assert "one object, and not one for each row" in run("fill t.json -t kind").err


def test_an_array_of_one_row_may_hold_only_lists_and_objects(tmp_path):
    (path := tmp_path / "t.json").write_text(json.dumps([{"vector": [0.5, 1.5], "about": {"size": 3}}]))
    assert len(fewlabel.read_table(path)) == 1


def test_doccano(run):
    write_lines(
        "t.jsonl", ({"height": row["height"], "label": [row["kind"]] * bool(row["kind"])} for row in ROWS)
    )
    for name in "t.jsonl", "t.filled.jsonl":
        summary = run(f"fill {name} -t label --json").json
        assert (summary["task"], summary["labeled"]) == ("classify", 18)
    assert kinds(read_lines("t.filled.jsonl"), "label") == [[kind] for kind in KINDS]


def test_label_studio(run):
    def choice(kind, **more):
        return {"result": [{"from_name": "kind", "type": "choices", "value": {"choices": [kind]}}], **more}

    tasks = [
        {
            "id": at,
            "data": {"height": row["height"]},
            "annotations": [
                *[choice(row["kind"])] * bool(row["kind"]),
                choice("skipped", was_cancelled=True),
            ],
            "predictions": [choice("guess")],
        }
        for at, row in enumerate(ROWS)
    ]
    Path("t.json").write_text(json.dumps(tasks, indent=2))
    assert ".json files are only read, so the output is a .csv file" in run("fill t.json -t kind").err
    assert kinds(read_csv("t.filled.csv")) == KINDS
    assert "only read" in run("fill t.json -t kind -o out.json").err


def test_open_document_sheet(run):
    def cell(value):
        if isinstance(value, float):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        text = f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return text if value else "<table:table-cell/>"

    grid = [["Trees"], list(ROWS[0]), *(row.values() for row in ROWS)]
    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in grid)
    sheet = f'<office:spreadsheet><table:table table:name="A">{rows}</table:table></office:spreadsheet>'
    with zipfile.ZipFile("t.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f"<office:body>{sheet}</office:body>")
    assert "output is a .xlsx file" in run("fill t.ods -t kind").err
    assert fewlabel.read_table("t.filled.xlsx")["kind"].to_pylist() == KINDS
    Path("t.xls").write_text("<html></html>")
    assert "not a whole .xls workbook" in run("fill t.xls -t kind --force").err


def test_references(run):
    text = "Provider: x\n\nTY  - JOUR\nT1  - Oaks\nAU  - A, B\nAU  - C, D\nAB  - One\n  two\n"
    text += "AB  - three\nZZ  - z\nER  - \n\nTY  - BOOK\nTI  - Élms\nER  -"
    Path("t.ris").write_text(text, "utf-8-sig", newline="\r\n")
    assert fewlabel.read_table("t.ris").to_pydict() == {
        "type_of_reference": ["JOUR", "BOOK"],
        "title": ["Oaks", "Élms"],
        "authors": ["A, B; C, D", None],
        "abstract": ["One two three", None],
        "ZZ": ["z", None],
    }
    Path("page.ris").write_text(text.replace("  - ", "\xa0\xa0–\xa0"), "utf-8")
    assert fewlabel.read_table("page.ris") == fewlabel.read_table("t.ris")
    Path("t.ris").write_text(text.removesuffix("ER  -"))
    with pytest.raises(fewlabel.InputError, match=r"2 of its references start .* 1 end"):
        fewlabel.read_table("t.ris")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels(run, suffix):
    pyreadstat, pandas = pytest.importorskip("pyreadstat"), pytest.importorskip("pandas")
    frame = pandas.DataFrame(ROWS).assign(scale=[1, 2, 3, 4, 5] * 12)
    frame["kind"] = frame["kind"].map({"oak": 1, "elm": 2, "ash": 3})
    labels = {"kind": {1: "oak", 2: "elm", 3: "ash"}, "scale": {1: "low", 5: "high"}}
    getattr(pyreadstat, f"write_{suffix}")(frame, f"t.{suffix}", variable_value_labels=labels)
    assert run(f"fill t.{suffix} -t kind").code == 0
    back = read_csv("t.filled.csv")
    assert (kinds(back), back[0]["scale"], back[0]["town"]) == (KINDS, "1", "Zürich")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_names_the_encoding(run, encoding):
    Path("t.tsv").write_text("\ufefftown\tn\nKraków\t1\n", encoding)
    Path("t.jsonl").write_text('\ufeff{"town": "Kraków", "n": 1}\n', encoding)
    for name in "t.tsv", "t.jsonl":
        assert fewlabel.read_table(name).to_pylist() == [{"town": "Kraków", "n": 1}]


def test_plain_python_comes_back_as_it_came():
    result = fewlabel.fill([{key: each for key, each in row.items() if each} for row in ROWS], "kind")
    assert kinds(result.table) == KINDS
    assert fewlabel.fill(pa.Table.from_pylist(ROWS).to_pydict(), "kind").table["kind"] == KINDS
    assert fewlabel.predict(result.model, {"height": 31, "town": "Bath"}).table["kind"] == "ash"
    with pytest.raises(fewlabel.InputError, match="unequal lengths: 2 in 'height' and 1 in 'town'"):
        fewlabel.predict(result.model, {"height": [1, 2], "town": ["Bath"]})


def test_round_trip_to_duckdb():
    database = pytest.importorskip("duckdb").connect()
    database.register("trees", pa.Table.from_pylist(ROWS))
    for query in database.sql, database.execute:
        database.register("filled", fewlabel.fill(query("FROM trees"), "kind").table)
        assert [kind for (kind,) in database.sql("SELECT kind FROM filled").fetchall()] == KINDS


def test_round_trip_to_sqlite():
    with pytest.importorskip("adbc_driver_sqlite.dbapi").connect() as database, database.cursor() as cursor:
        cursor.adbc_ingest("trees", pa.Table.from_pylist(ROWS))
        cursor.execute("SELECT * FROM trees")
        cursor.adbc_ingest("filled", fewlabel.fill(cursor, "kind").table)
        assert [kind for (kind,) in cursor.execute("SELECT kind FROM filled").fetchall()] == KINDS


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_last_months_filled_file_beside_this_months_raw_one(run, suffix):
    from fewlabel._io.formats import read_table, write_table

    Path("months").mkdir()
    write_rows("1.csv", ROWS[:39])
    write_rows("2.csv", [{"height": row["height"], "town": row["town"]} for row in ROWS[39:]])
    for month in "12":
        write_table(read_table(Path(f"{month}.csv")), Path(f"months/{month}.{suffix}"))
    assert run(f"fill months/1.{suffix} -t kind --reasons").code == 0
    summary = run("fill months -t kind -o all.csv --json").json
    assert (summary["rows"], summary["labeled"], summary["filled"]) == (60, 18, 42)
    assert kinds(read_csv("all.csv")) == KINDS


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_predict_in_a_pipe(run, monkeypatch, suffix):
    write, read = (write_rows, read_csv) if suffix == "csv" else (write_lines, read_lines)
    write(name := f"t.{suffix}", ROWS)
    assert run(f"fill {name} -t kind --model m").code == 0
    for arguments in "-", f"{name} -o -":
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
        done = run(f"predict m {arguments} --json")
        Path("out").write_text(done.out)
        assert kinds(read("out")) == KINDS
        assert json.loads(done.err[done.err.index("{\n") :])["output"] == "-"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
    assert "Cannot read stdin.csv: it is empty" in run("predict m -").err


def test_predict_reports_its_error_on_labels_that_are_new_to_it():
    model = fewlabel.fill(ROWS, "kind").model
    own = fewlabel.predict(model, ROWS)
    assert (own.summary["label_check"]["error"], own.summary["label_check"]["seen"]) == (None, 18)

    later = [ROWS[at] | {"height": ROWS[at]["height"] + 0.1, "kind": KINDS[at]} for at in range(20)]
    later[:2] = [row | {"kind": "yew"} for row in later[:2]]
    result = fewlabel.predict(model, ROWS + later)
    check = result.summary["label_check"]
    assert (check["labels"], check["seen"], check["error"]) == (20, 18, 0.1)
    assert check["interval"][0] < 0.1 < check["interval"][1]
    assert "picked at random" in str(result)

    corrected = result.table
    corrected[30]["height"], corrected[30]["kind"] = 10.123, "elm"
    assert fewlabel.predict(model, corrected).summary["label_check"]["error"] == 0.1
    only = fewlabel.predict(model, corrected[:60])
    assert (only.summary["label_check"]["chosen"], only.summary["label_check"]["interval"]) == (True, None)
    assert "no fair sample" in str(only)


@pytest.mark.parametrize("n_odd", [0, 25])
def test_new_rows_that_form_a_cluster_are_named(n_odd, monkeypatch):
    monkeypatch.setattr("fewlabel._columns.slicing._MOST_ROWS", 1000)
    rng = np.random.default_rng(0)

    def month(count, centres):
        at = np.arange(count) % len(centres)
        points = np.array(centres)[at] + rng.normal(size=(count, 2))
        return [
            {"height": x, "leaf": y, "kind": KINDS[each]} for (x, y), each in zip(points, at, strict=True)
        ]

    usual = [(0, 0), (8, 0), (0, 8)]
    may = fewlabel.fill(
        [row | {"kind": None} if at > 59 else row for at, row in enumerate(month(400, usual))], "kind"
    )
    june = [row | {"kind": None} for row in month(200, usual) + month(n_odd, [(9, 9)])]
    for result, first in (
        (fewlabel.predict(may.model, june), 200),
        (fewlabel.fill(may.table + june, "kind"), 600),
    ):
        found = result.summary["new_clusters"]
        assert [(each["rows"], set(each["telling"])) for each in found] == [
            (25, {"high height", "high leaf"})
        ] * bool(n_odd)
        assert (f"about 25 like row {first + 1}" in str(result)) == bool(n_odd)


def test_a_new_cluster_is_found_beside_many_more_old_rows(monkeypatch):
    monkeypatch.setattr("fewlabel._columns.slicing._MOST_ROWS", 100_000)
    rng, centres = np.random.default_rng(0), np.array([(0, 0), (8, 0), (0, 8), (9, 9)])
    at = np.r_[np.arange(20_400) % 3, np.full(40, 3)]
    rows = [{"height": x, "leaf": y, "kind": None} for x, y in centres[at] + rng.normal(size=(len(at), 2))]
    old = [row | {"kind": KINDS[each % 3]} for each, row in enumerate(rows[:60])] + rows[60:20_000]
    filled = fewlabel.fill(old, "kind", effort="fast").table
    [found] = fewlabel.fill(filled + rows[20_000:], "kind", effort="fast").summary["new_clusters"]
    assert 35 <= found["rows"] <= 45
