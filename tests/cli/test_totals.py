"""Totals by group and period, and the files that hand them on."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import fewlabel
from fewlabel._verdict.differences import differences

FILL = "fill orders.csv -t state --effort fast"


def orders(n=600, labels=200, days=360):
    """Orders from the north are late far more often. Nothing else matters."""
    rng = np.random.default_rng(0)
    region = rng.choice(["north", "south", "east"], n)
    late = rng.random(n) < np.where(region == "north", 0.8, 0.15)
    table = pd.DataFrame({"region": region, "shop": rng.choice(["web", "mall"], n)})
    table["day"] = pd.Timestamp("2023-07-01") + pd.to_timedelta(rng.integers(0, days * 24, n), "h")
    table["wait"] = (4 * late + rng.normal(size=n)).round(2)
    known = table.index < labels
    table["state"] = pd.Series(np.where(late, "late", "fine")).where(known)
    return table.assign(cost=(50 + 10 * table["wait"] + rng.normal(size=n)).round(2).where(known))


def test_a_cross_table_is_short_marks_what_differs_and_is_in_the_file(run):
    orders().drop(columns="cost").to_csv("orders.csv", index=False)
    lines = run(f"{FILL} --by region --by shop --totals t.csv").out.splitlines()
    assert sum(1 + len(line) // 100 for line in lines) <= 20
    summary = run(f"{FILL} --by region --by shop --force --json").json
    assert summary["by"] == ["region", "shop"]
    groups = {tuple(each["group"]): each for each in summary["totals_by"]}
    assert {key: each["rows"] for key, each in groups.items()} == orders().value_counts(
        summary["by"]
    ).to_dict()
    assert groups["north", "web"]["differs"] == {"late": "higher", "fine": "lower"}

    table = pd.read_csv("t.csv").set_index(["region", "shop", "value"])
    assert len(table) == 2 * 7
    for key, each in [(("(all)", "(all)"), summary), *groups.items()]:
        for total in each["totals"]:
            row = table.loc[(*key, total["value"])]
            assert row["count_low"] <= row["count"] == total["count"] <= row["count_high"]
            assert [row["share_low"], row["share_high"]] == pytest.approx(total["interval"], abs=1e-6)
    assert table.loc[("north", "web", "late"), "differs"] == "higher"


@pytest.mark.parametrize(
    ("days", "period", "code"),
    [(9, "day", "%Y-%m-%d"), (90, "week", "%G-W%V"), (360, "month", "%Y-%m"), (3000, "year", "%Y")],
)
@pytest.mark.parametrize("written", ["%d/%m/%Y %H:%M", "%b %d, %Y", "%Y-%m-%dT%H:%M:%S+09:00"])
def test_dates_are_grouped_by_period_in_order(run, in_batches, days, period, code, written):
    table = orders(120, 40, days).sort_values("day").drop(columns="cost")
    table.assign(day=table["day"].dt.strftime(written)).to_csv("orders.csv", index=False)
    expected = list(table["day"].dt.strftime(code).value_counts().sort_index().items())
    in_batches()
    for command in f"{FILL} --model m", "predict m orders.csv":
        summary = run(f"{command} --by day --json").json
        assert summary["periods"] == {"day": period}
        assert [(each["group"], each["rows"]) for each in summary["totals_by"]] == expected


def test_local_midnights_stay_in_their_month_and_codes_are_no_dates():
    months = pd.date_range("2024-01-01", periods=3, freq="MS", tz="Asia/Tokyo")[np.arange(60) // 3 % 3]
    table = orders(60, 30).assign(day=months, shop=np.resize([45385, 9001, 10115], 60))
    groups = fewlabel.fill(table, "state", by=["day", "shop"], effort="fast").summary["totals_by"]
    expected = [[f"2024-0{month}", shop] for month in (1, 2, 3) for shop in ("9001", "10115", "45385")]
    assert [each["group"] for each in groups] == expected


def test_several_targets_share_a_file_in_which_text_stays_text(run):
    table = orders(150, 60).rename(columns={"region": "rows"}).replace({"north": "=1+1", "late": "$a^$ <b>"})
    model = fewlabel.fill(table, ["state", "cost"], by="rows", totals="t.xlsx", effort="fast").model
    head, *rows = openpyxl.load_workbook("t.xlsx").active
    assert [cell.value for cell in head[:3]] == ["target", "by_rows", "value"]
    assert {(row[1].value, row[1].data_type) for row in rows} >= {("=1+1", "s")}
    assert [row[0].value for row in rows] == ["state"] * 8 + ["cost"] * 4

    for path in "t.csv", "t.svg":
        assert fewlabel.predict(model, table, by="rows", totals=path).summary["totals_file"] == path
    assert "'=1+1" in set(pd.read_csv("t.csv")["by_rows"])
    assert {"=1+1", "$a^$ <b>", "Mean cost, by rows"} <= set(ElementTree.parse("t.svg").getroot().itertext())
    fewlabel.predict(model, table, by=["day", "shop"], totals="trend.png")
    assert Path("trend.png").read_bytes().startswith(b"\x89PNG")


def test_tags_have_one_table_and_their_totals_are_handed_on(run):
    table = orders(150, 60).drop(columns="cost")
    table["state"] += "; " + table["shop"]
    table.to_csv("orders.csv", index=False, sep=";", decimal=",")
    (head,) = [line for line in run(f"{FILL} --task tags --totals t.csv").out.splitlines() if "Share" in line]
    assert head.split()[0::7] == ["state", "Precision"]
    found = pd.read_csv("t.csv", sep=";", decimal=",").set_index("value")["share"]
    assert found["web"] == pytest.approx((table["shop"] == "web").mean(), abs=0.05)
    assert found.sum() == pytest.approx(2, abs=0.1)


def test_without_totals_the_file_says_why(run):
    orders(30, 3).assign(state=["late", "fine", "late", *[None] * 27]).to_csv("orders.csv", index=False)
    assert "t.csv has no figures" in run(f"{FILL} --totals t.csv").err
    table = pd.read_csv("t.csv")
    assert table["share"].isna().all()
    assert table["note"].str.startswith("There are no totals.").all()
    run(f"{FILL} --force --totals t.svg")
    assert "There are no totals." in Path("t.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("path", "words"), [("orders.csv", "overwrite the input"), ("t.pdf", "does not end in")]
)
def test_a_bad_name_for_the_totals_is_refused_first(run, path, words):
    orders(30, 20).to_csv("orders.csv", index=False)
    assert words in run(f"{FILL} --force --totals {path}").err
    assert not Path("orders.filled.csv").exists()


@pytest.mark.parametrize("late", range(10, 30, 2))
def test_two_counted_groups_differ_as_in_fishers_test(late):
    shares = np.repeat([[[late / 40]], [[12 / 60]]], 3, axis=2)
    chance = fisher_exact([[late, 40 - late], [12, 48]], alternative="greater").pvalue
    assert differences(np.array([40, 60]), shares, None, 1)[0, 0] == (chance < 0.025)


@pytest.mark.parametrize("quantity", [False, True])
def test_many_alike_groups_are_seldom_marked(quantity):
    rng, rows, marked = np.random.default_rng(0), np.repeat([2, 10, 80], 10), 0
    groups = np.repeat(np.arange(len(rows)), rows)
    for _ in range(200):
        values = rng.lognormal(size=len(groups)) if quantity else rng.random(len(groups)) < 0.03
        means = np.tile((np.bincount(groups, values) / rows)[:, None, None], 3)
        marked += differences(rows, means, values if quantity else None, 1).any()
    assert marked <= 14


def test_rows_that_continue_a_record_are_in_no_total(tmp_path):
    records = orders()[["wait", "cost"]].rename_axis("order").reset_index()
    lines = records.loc[records.index.repeat(records.index % 3), ["order"]]
    table = pd.concat([records, lines]).sort_values("order", kind="stable")
    result = fewlabel.fill(table, "cost", totals=tmp_path / "t.csv", effort="fast")
    assert "the 600 rows that can have a label" in str(result)
    [total] = pd.read_csv(tmp_path / "t.csv").itertuples()
    assert total.sum_low < total.sum < total.sum_high
    assert (total.rows, total.sum_high) == (600, pytest.approx(600 * total.mean_high))


def test_labels_of_a_class_that_the_model_lacks_do_not_vanish_silently():
    table = orders()[["wait", "state"]]
    model = fewlabel.fill(table, "state", effort="fast").model
    table.loc[300:339, "state"] = "lost"
    assert "do not list 40 labels of classes that the model lacks" in str(fewlabel.predict(model, table))
