"""A file that a command wrote goes straight back in."""

import pytest

AGAIN = "fill trees.filled.csv --target kind -o again.csv --json"


@pytest.fixture
def filled(run, trees):
    run("fill trees.csv --target kind")
    return trees.load("trees.filled.csv")


def test_an_untouched_file_gives_the_same_file(run, filled, tmp_path):
    summary = run(AGAIN).json
    assert [column["name"] for column in summary["columns"]] == ["id", "height", "leaf", "town"]
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "trees.filled.csv").read_bytes()


def test_edits_and_confirmations_become_labels(run, trees, filled):
    filled[20]["kind"] = "yew"
    filled[21]["kind_source"] = "Given "
    filled[22]["kind"] = filled[22]["kind"].upper()
    filled[0]["kind"] = ""
    trees.save("trees.filled.csv", [*filled, {**trees.rows[1], "id": "0060"}])
    run(AGAIN)
    given = [at for at, source in enumerate(trees.column("again.csv", "kind_source")) if source == "given"]
    assert given == [*range(1, 18), 20, 21, 60]
    assert trees.column("again.csv", "kind")[20] == "yew"


@pytest.mark.parametrize("deleted", ["kind_source", "kind_predicted"])
def test_fills_are_known_by_either_column(run, trees, filled, deleted):
    trees.save("trees.filled.csv", [{key: row[key] for key in row if key != deleted} for row in filled])
    assert run(AGAIN).json["labeled"] == 18


def test_a_respelt_number_is_no_edit(run, trees):
    trees.priced().save()
    run("fill trees.csv --target price")
    rows = [{**row, "price": f"${float(row['price']):,.2f}"} for row in trees.load("trees.filled.csv")]
    rows[30]["price"] = "$1,111.11"
    trees.save("trees.filled.csv", rows)
    assert run("fill trees.filled.csv --target price --json").json["labeled"] == 19


def test_columns_added_for_another_target_are_no_features(run, filled):
    summary = run("fill trees.filled.csv --target town --json").json
    assert [column["name"] for column in summary["columns"]] == ["id", "height", "leaf", "kind"]


def test_the_users_own_column_of_the_same_name_is_kept(run, trees):
    for at, row in enumerate(trees.rows):
        row["kind_source"] = ["seed", "nursery"][at % 2]
    trees.save()
    run("fill trees.csv --target kind")
    summary = run(AGAIN).json
    assert (summary["labeled"], summary["columns"][-1]["name"]) == (18, "kind_source")
    assert trees.column("again.csv", "kind_source") == ["seed", "nursery"] * 30
    assert trees.column("again.csv", "kind_fill_source") == ["given"] * 18 + ["predicted"] * 42
