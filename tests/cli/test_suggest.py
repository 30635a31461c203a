"""`fewlabel suggest`: the labeling loop."""


def marked(rows):
    return [at for at, row in enumerate(rows) if row["kind_suggested"] == "yes"]


def answer(trees, name):
    """Type the true label into each marked row, and return those rows."""
    rows = trees.load(name)
    for at in marked(rows):
        assert rows[at]["kind"] == ""
        rows[at]["kind"] = trees.truth[at]
    trees.save(name, rows)
    return marked(rows)


def test_from_no_column_to_a_filled_table(run, trees):
    trees.save(rows=[{key: row[key] for key in row if key != "kind"} for row in trees.rows])
    summary = run("suggest trees.csv --target kind -n 6 -o one.csv --json").json
    first = answer(trees, "one.csv")
    assert summary["suggested"] == [at + 2 for at in first]
    assert {trees.truth[at] for at in first} == {"oak", "elm", "ash"}

    assert "fewlabel fill two.csv --target kind" in run("suggest one.csv --target kind -n 4 -o two.csv").out
    second = answer(trees, "two.csv")
    assert (len(first), len(second), len({*first, *second})) == (6, 4, 10)

    summary = run("fill two.csv --target kind --json").json
    assert trees.column("two.filled.csv", "kind") == trees.truth
    assert "kind_suggested" not in [column["name"] for column in summary["columns"]]
    assert summary["error"] is None
    assert "chose 10 of" in summary["withheld"]


def test_a_filled_table_can_be_asked_too(run, trees):
    run("fill trees.csv --target kind")
    run("suggest trees.filled.csv --target kind -n 5 -o next.csv")
    assert min(answer(trees, "next.csv")) >= 18
    assert run("fill next.csv --target kind --json").json["labeled"] == 23


def test_labels_of_one_class_are_a_start(run, trees):
    trees.save(rows=[{**row, "kind": "oak" if row["kind"] == "oak" else ""} for row in trees.rows])
    assert "Only 54 of the rows" in run("suggest trees.csv --target kind -n 100").err
    assert len(answer(trees, "trees.suggested.csv")) == 54


def test_the_next_command_reads_the_columns_as_this_one_did(run, trees):
    said = run("suggest trees.csv -t kind --ignore town --missing=-999 --month-first --encoder none").out
    command = said.splitlines()[-1].strip().removeprefix("fewlabel ")
    assert command.endswith("--ignore=town --missing=-999 --month-first --encoder none")
    assert run(command).code == 0
