"""What the report says, for tables whose truth is known."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import coo_array
from sklearn.preprocessing import FunctionTransformer

import fewlabel
from fewlabel import InputError, SpectralClassifier, SpectralRegressor, SpectralTagger
from fewlabel._learn.select.candidates import candidates_for
from fewlabel._report.quality import Axis
from fewlabel._report.row_map import flatten
from fewlabel._report.workings import weighted_priors
from fewlabel._spectral.pool import Effort
from fewlabel._wording import share
from fewlabel.priors import Encoded, Linear, Matern

KINDS = np.array(["oak", "elm", "ash"], dtype=object)
WRONG_ROW = 7


def trees(n=240, labeled=60):
    """Only `height` tells the kinds apart."""
    rng, kind = np.random.default_rng(0), np.arange(n) % 3
    X = pd.DataFrame({"noise": rng.normal(size=n), "height": 10 * kind + rng.normal(size=n), "same": 1})
    return X, pd.Series(np.where(np.arange(n) < labeled, KINDS[kind], None), name="kind")


def quick(estimator=SpectralClassifier, **settings):
    return estimator(Matern(), fewlabel.filters.Identity(), **settings)


@pytest.fixture(scope="module")
def fitted():
    X, y = trees()
    y[WRONG_ROW] = "ash"
    return SpectralClassifier().fit(X, y), X, y


@pytest.fixture(scope="module")
def page(fitted, page_of):
    return page_of(*fitted)


def test_the_headline_comes_first_and_every_section_follows(page, fitted):
    assert [part for part in page.parts if part != "unfamiliar"] == [
        *("target-1", "headline", "totals", "map", "safe", "curve", "confusion", "calibration"),
        *("doubts", "next", "reasons", "influence", "priors", "spectrum", "columns"),
    ]
    assert f"About {1 - fitted[0].assessment_.error:.0%} of the predictions" in page["headline"]
    assert "kind · 240 rows, 60 labeled · 3 classes" in page["headline"]


def test_a_wrong_label_is_listed_with_its_neighbours(page):
    assert "elm was taken" not in page["confusion"]
    assert "ash was taken for elm (1 row)" in page["confusion"]
    neighbours = re.search(rf"{WRONG_ROW} ash elm elm in (\d+), (\d+), (\d+)", page["doubts"]).groups()
    assert all(int(row) % 3 == 1 and int(row) < 60 and int(row) != WRONG_ROW for row in neighbours)


def test_the_column_that_matters_is_on_top_and_the_constant_one_is_left_out(page):
    assert re.search(r"causes what\. height \d\d%", page["influence"])
    assert "same constant left out" in page["columns"]


def test_rows_to_label_have_no_label_and_are_quoted_rightly(page, fitted):
    rows = re.findall(r"(\d+) (?:oak|elm|ash) [\d.]+% (\S+)", page["next"])
    assert len({row for row, _ in rows}) == 10
    for row, height in rows:
        assert int(row) >= 60
        assert float(height) == pytest.approx(fitted[1]["height"][int(row)], rel=1e-5)


def test_a_loaded_model_gives_the_same_page(page, fitted, page_of, tmp_path):
    fewlabel.save(fitted[0], tmp_path / "model")
    again = page_of(fewlabel.load(tmp_path / "model"), *fitted[1:])
    assert again.path.read_bytes() == page.path.read_bytes()


def test_a_quantity_gets_residuals_and_a_curve_in_its_own_units(page_of):
    X, _ = trees(labeled=80)
    noise = np.random.default_rng(1).normal(scale=2000, size=len(X))
    y = np.where(np.arange(len(X)) < 80, 1e6 + 1000 * X["height"] + noise, np.nan)
    page = page_of(SpectralRegressor(Linear()).fit(X, y), X, y)
    assert "confusion" not in page.parts
    usual = re.search(r"missed by at most ([\d,]+)", page["residuals"])[1]
    refit = re.search(r"With 40 labels the error was about ([\d,]+)", page["curve"])[1]
    assert int(usual.replace(",", "")) == pytest.approx(0.674 * 2000, rel=0.3)
    assert int(refit.replace(",", "")) == pytest.approx(2000, rel=0.3)


def test_tags_get_the_whole_page(page_of, tmp_path):
    X, _ = trees()
    y = [[[], ["tall"], ["old", "tall"]][row % 3] if row < 60 else None for row in range(len(X))]
    y[WRONG_ROW] = ["old"]
    model = SpectralTagger(effort="fast").fit(X, y)
    page = page_of(model, X, y)
    assert "240 rows, 60 labeled · 2 tags" in page["headline"]
    assert {"totals", "map", "safe", "curve", "tags", "calibration", "next", "reasons"} <= set(page.parts)
    assert int(re.search(r"tall 39 labeled; \S+ to \S+ (\d+)", page["totals"])[1]) == pytest.approx(
        160, abs=8
    )
    assert f"{WRONG_ROW} old tall tall in" in page["doubts"]
    assert "old; tall" in page["map"]
    with pytest.raises(InputError, match="y, row 0 "):
        fewlabel.report(model, X, [["old"], *y[1:]], tmp_path / "report.html")


def test_labels_that_are_noise_are_not_praised(page_of):
    X, y = trees(labeled=100)
    y[:100] = np.random.default_rng(0).choice(["usual", "rare"], 100, p=[0.85, 0.15])
    headline = page_of(quick().fit(X, y), X, y)["headline"]
    assert re.search("The predictions are (no|not clearly) better than guessing", headline)
    assert "'rare' is hardly ever predicted" in headline


def test_groups_come_worst_first(page_of):
    X, y = trees(labeled=120)
    town = np.where(np.arange(len(X)) % 4, "Bath", "Zug")
    y[:120:4] = np.random.default_rng(0).choice(KINDS, 30)
    page = page_of(quick().fit(X, y, sensitive_features=town), X, y)
    assert "It does worst on the group Zug" in page["headline"]
    assert re.search(r"Zug 30 labeled .* Bath 90 labeled", page["groups"])


@pytest.mark.parametrize("columns", [False, True])
def test_a_graph(page_of, columns):
    X, y = trees(120, 30)
    nodes = np.arange(111)  # Each links on to its own kind. The last three are isolated.
    links = coo_array((np.ones(222), (np.r_[nodes, nodes], np.r_[nodes + 3, nodes + 6])), shape=(120, 120))
    links = coo_array(links + links.T)
    if columns:
        page = page_of(quick().fit(X, y, links=links), X, y, links=links)
    else:
        page = page_of(SpectralClassifier("precomputed").fit(links, y), links, y)
    assert ("columns" in page.parts) == columns
    assert {"map", "curve", "next"} <= set(page.parts)
    assert "to 3 of the nodes" in page["headline"]


def test_no_ranking_of_columns_where_an_encoder_reads_the_table_itself(page_of):
    X, y = trees()
    model = SpectralClassifier([Encoded(FunctionTransformer(lambda X: X[["height"]])), Linear()]).fit(X, y)
    assert "influence" not in page_of(model, X, y).parts


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, np.asarray, lambda X: X.to_numpy().tolist()])
def test_any_kind_of_table(page_of, convert):
    X, y = trees(40, 9)
    assert (
        "height" in (page := page_of(quick().fit(convert(X), y), convert(X), y))["next"]
        or "x1" in page["next"]
    )


@pytest.mark.parametrize(
    ("estimator", "y", "absent"),
    [
        (SpectralClassifier, ["a", "b", None], "curve"),
        (SpectralClassifier, ["a", "b"] * 8, "next"),
        (SpectralRegressor, [1.0, 2.0], "calibration"),
        (SpectralRegressor, [5.0] * 30 + [np.nan] * 5, "influence"),
        (SpectralRegressor, [1e-200, 3e-200, 2e-200] * 10 + [np.nan], "confusion"),
    ],
    ids=["two labels", "no blank", "two rows", "constant", "tiny"],
)
def test_little_to_go_on(page_of, estimator, y, absent):
    X = np.random.default_rng(0).normal(size=(len(y), 1))
    page = page_of(quick(estimator).fit(X, y), X, y)
    assert absent not in page.parts
    assert not re.search(r"\b(nan|inf)\b", page.path.read_text(encoding="utf-8"))


def test_size_is_bounded(page_of):
    rng, classes = np.random.default_rng(0), np.arange(400) % 100
    X = pd.DataFrame(rng.normal(size=(100, 400))[classes], columns=[f"{j}{'<&>' * 900}" for j in range(400)])
    y = [f"{each}{'<&>' * 9000}" if row < 200 else None for row, each in enumerate(classes)]
    page = page_of(SpectralClassifier(Linear(), fewlabel.filters.Identity()).fit(X, y), X, y)
    assert page.size < 500_000
    assert "of the 100 classes have room for their name" in page["map"]


def test_a_long_table_is_sampled(page_of):
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    y = np.where(np.arange(len(X)) < 30, X[:, 0], np.nan)
    page = page_of(SpectralRegressor(Linear()).fit(X, y), X, y)
    assert page.size < 200_000
    assert "a sample of 2,000 rows" in page["map"]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X[:-1], y), "X has 239 rows"),
        (lambda X, y: (X, y[:-1]), "y has 239 rows"),
        (lambda X, y: (X[::-1].reset_index(drop=True), y), "X holds other values"),
        (lambda X, y: (X, y.replace("elm", "oak")), "y, row 1 "),
        (lambda X, y: (X, y.mask(y.index == 4)), "y, row 4 "),
        (lambda X, y: (X, y.mask(y.index == 99, "elm")), "y, row 99 "),
    ],
)
def test_other_data_is_refused(tmp_path, stored, change, message):
    X, y = trees()
    model, path = quick().fit(X, y), tmp_path / "report.html"
    if stored:
        fewlabel.save(model, tmp_path / "model")
        model = fewlabel.load(tmp_path / "model")
    path.write_text("earlier")
    with pytest.raises(InputError, match=message):
        fewlabel.report(model, *change(X, y), path)
    assert path.read_text() == "earlier"


def test_shuffled_rows_are_refused_without_a_blank_to_compare(tmp_path):
    X, y = trees(60, 60)
    fewlabel.save(quick().fit(X, y), tmp_path / "model")
    with pytest.raises(InputError, match="X holds other values"):
        fewlabel.report(
            fewlabel.load(tmp_path / "model"), X[::-1].reset_index(drop=True), y, tmp_path / "report.html"
        )


@pytest.mark.parametrize("spare_columns", [0, 600])
def test_a_sparse_table_has_a_page_without_quoted_cells(page_of, spare_columns):
    X, y = trees(60, 30)
    X = coo_array(np.pad(X, ((0, 0), (0, spare_columns))))
    page = page_of(quick().fit(X, y), X, y)
    assert "60 rows, 30 labeled" in page["headline"]
    assert len(re.findall(r"\d+ (?:oak|elm|ash) [\d.]+%", page["next"])) == 10


def test_other_models_and_bad_paths_are_refused(fitted, tmp_path):
    model, X, y = fitted
    with pytest.raises(InputError, match="not fitted"):
        fewlabel.report(SpectralClassifier(), X, y, tmp_path / "report.html")
    with pytest.raises(InputError, match="got a KernelEncoder"):
        fewlabel.report(fewlabel.KernelEncoder(), X, y, tmp_path / "report.html")
    with pytest.raises(InputError, match="no folder"):
        fewlabel.report(model, X, y, tmp_path / "absent" / "report.html")


def test_the_map_keeps_clusters_apart_that_a_projection_would_not(fitted):
    rng, cluster = np.random.default_rng(0), np.arange(400) % 10
    points = np.eye(10)[cluster] + rng.normal(scale=0.1, size=(400, 10))
    flat = flatten(points, rng, fitted[0]._machine())
    second_nearest = np.linalg.norm(flat[:, None] - flat, axis=2).argsort(axis=1)[:, 1]
    assert np.mean(cluster[second_nearest] == cluster) > 0.97


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (-3e-9, 2e-9), (1e12, 1e12 + 7), (62_500, 775_000), (4, 4)]
)
def test_ticks_say_where_they_stand(low, high):
    ticks = Axis.over(low, high).ticks
    assert 2 <= len(ticks) <= 6
    for value, text in ticks:
        assert float(text.replace(",", "")) == pytest.approx(
            value, rel=0, abs=(ticks[1][0] - ticks[0][0]) / 100
        )


@pytest.mark.parametrize("classify", [True, False])
def test_every_automatic_prior_is_explained(make_pool, make_labels, classify):
    pool = make_pool(np.random.default_rng(0).lognormal(size=(60, 3)), 60)
    pool = replace(pool, effort=Effort.named("best"))
    targets = np.eye(2)[np.arange(60) % 2] if classify else pool.rows.matrix[:, :1]
    names = [each.name for each in candidates_for("auto", "auto", pool, 0.0, make_labels(targets))]
    assert [name for name in names if not weighted_priors({name: 1.0})[0].meaning] == []


def test_a_page_without_a_curve_still_says_when_to_stop(fitted, page_of, monkeypatch):
    monkeypatch.setattr("fewlabel._report.quality.learning_curve", lambda *given: None)
    assert "Doubling the labels" in page_of(*fitted)["stopping"]


def test_a_share_is_never_rounded_to_none_or_all():
    assert list(map(share, (0, 0.0002, 0.004, 0.9998, 1))) == ["0%", "<0.1%", "0.4%", ">99.9%", "100%"]


def test_long_texts_get_room_and_stay_text(page_of):
    rng, words = np.random.default_rng(0), [["leaf", "bark", "root"], ["fin", "gill", "scale"]]
    texts = [" ".join(rng.choice(words[row % 2], 30)) + " 1 <2 & the end" for row in range(60)]
    X, y = (
        pd.DataFrame({"note": texts}),
        [["tree", "fish"][row % 2] if row < 20 else None for row in range(60)],
    )
    model = SpectralClassifier(effort="fast", preprocess=fewlabel.ColumnRules(encoder="none")).fit(X, y)
    page = page_of(model, X, y)
    assert page["next"].count("1 <2 & the end") == 10
    assert re.search("“(leaf|bark|root|fin|gill|scale)”", page["reasons"])


def test_a_quantity_has_its_typical_error_and_its_unfamiliar_rows(page_of):
    X, _ = trees()
    y = (2 * X["height"] + X["noise"] ** 2).where(X.index < 60)
    X.loc[200, "noise"] = 12
    model = quick(SpectralRegressor).fit(X, y)
    page = page_of(model, X, y)
    assert f"typically off by about {model.assessment_.typical_error:.3g}" in page["headline"]
    assert " 200 " in page["unfamiliar"]
    assert "height = " in page["reasons"]


def test_the_page_opens_with_what_was_done_and_shows_every_class_but_no_option(tmp_path):
    kinds = np.arange(400) % 20
    table = pd.DataFrame(9 * np.eye(20)[kinds] + np.random.default_rng(0).normal(size=(400, 20))).add_prefix(
        "x"
    )
    table["kind"] = pd.Series([f"kind{each:02}" for each in kinds]).where(table.index < 200)
    table.assign(side=np.resize(["left", "right"], 400)).to_csv(tmp_path / "a.csv", index=False)
    options = {"by": "side", "max_error": 0.1, "effort": "fast", "output": True}
    summary = fewlabel.fill(tmp_path / "a.csv", "kind", report=tmp_path / "a.html", **options).summary
    text = (tmp_path / "a.html").read_text("utf-8")
    top = text[text.index("<header") : text.index('<details class="technical">')]
    opening = top.partition("<h1>")[0]
    for words in (
        "a.csv",
        "a.filled.csv",
        "<time",
        f"Filled {summary['filled']} blanks",
        "at most 10% are wrong",
    ):
        assert words in opening
    assert not re.search(r"--[a-z]+|prior|<code>", top)
    for part in "totals", "totals-by":
        assert (
            len(set(re.findall(r"kind\d\d", top.partition(f'id="{part}"')[2].partition("</section>")[0])))
            == 20
        )
