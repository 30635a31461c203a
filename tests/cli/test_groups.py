"""`fill --groups`, `--risk`, `--outliers` and `--report`."""

import numpy as np
import pytest


@pytest.fixture
def patients(trees):
    """One in eight is ill, and the test hardly shows it."""
    rng = np.random.default_rng(0)
    rows = [
        {
            "test": f"{1.1 * (at % 8 == 0) + rng.normal():.2f}",
            "ward": ["east", "West", "west"][at % 3],
            "state": ("well" if at % 8 else "ill") if at < 160 else "",
        }
        for at in range(200)
    ]
    trees.save("patients.csv", rows)
    return trees


def test_groups_are_listed_and_a_neglected_class_is_named(run, patients):
    out = run("fill patients.csv -t state --groups ward").out
    assert "'ill' is hardly ever predicted" in out
    assert "--risk balanced" in out
    assert {tuple(line.split()[:2]) for line in out.splitlines()} > {("east", "54"), ("West", "106")}
    assert "Plain fit" not in out


@pytest.mark.parametrize(
    ("options", "groups"), [("--risk balanced", 2), ("--risk worst-group --groups ward", 4)]
)
def test_a_group_risk_lifts_the_worst_group_and_says_what_that_cost(run, patients, options, groups):
    summary = run(f"fill patients.csv -t state {options} --report page.html --json").json
    assert len(summary["groups"]) == groups
    assert summary["groups"][0]["score"] > min(each["plain_score"] for each in summary["groups"]) + 0.2
    assert summary["error"] > summary["plain_error"]
    assert summary["neglected_class"] is None
    assert all(each["given"] == "ill" for each in summary["doubtful"])
    page = (patients.folder / "page.html").read_text(encoding="utf-8")
    assert "its dot stands apart" in page
    assert page.count("with a plain fit") == groups


def test_outliers_keep_a_gross_error_from_spreading(run, trees):
    trees.priced().rows[4]["price"] = "90000"
    trees.save()
    out = run("fill trees.csv -t price --risk cvar --outliers 0.15 --groups town --report page.html").out
    filled = np.array(trees.column("trees.filled.csv", "price"), float)
    assert np.abs(filled - trees.truth)[18:].mean() < 200
    assert "cvar, discounting 15% of labels" in out
    assert "row 6: 90000" in out
    assert "<tr><th>6</th><td><bdi>90,000</bdi>" in (trees.folder / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--risk worst-group", "needs --groups"),
        ("--groups price", "is the target"),
        ("--groups town,hight", "Did you mean 'height'"),
        ("--groups id", "18 groups of the 18 labeled rows"),
        ("--outliers 10", "such as 0.1"),
        ("--outliers nan", "such as 0.1"),
        ("--report page.pdf", "does not end in .html"),
        ("--report absent/page.html", "no folder"),
    ],
)
def test_refusals(run, trees, options, message):
    trees.priced().save()
    result = run(f"fill trees.csv -t price {options}")
    assert (result.code, message in result.err) == (2, True), result.err
    assert not (trees.folder / "trees.filled.csv").exists()
