"""What is saved comes back the same."""

import datetime as dt
import json
import os
import re
import runpy
import subprocess
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

import fewlabel
from fewlabel import InputError
from fewlabel._cli.app import main
from fewlabel._columns.dates import Dates
from fewlabel._messages import Notice
from fewlabel._persist.document import from_document, to_document
from fewlabel._persist.migrations import Record, migrate
from fewlabel.priors import Gaussian

HERE = Path(__file__).parent
recipes, snapshot = (runpy.run_path(str(HERE / name)) for name in ("recipes.py", "snapshot.py"))
NUMBER = re.compile(r'(?<=")\d+,\d+')
HOLD_A_USERS_FUNCTION = {"Custom", "CustomExpansion", "OwnViews"}
# Cells that a release took for stray words, each with a spelling that it did understand.
MISREAD = {
    ("height", "６１"): "61",
    ("sampled", "45325"): "2024-02-03",
    ("sampled", "3 févr. 2024"): "2024-02-03",
    ("sampled", "2024年2月3日"): "2024-02-03",
    ("sampled", "2024-02-03 10:00 CET"): "2024-02-03T10:00+01:00",
}


def as_released(path):
    """The releases took this date for a stray word, so their predictions are those for one."""
    return path.read_text("utf-8").replace("3 mars 2024", "3 xxxx 2024")


@pytest.fixture
def new_plants(fixture, tmp_path):
    (path := tmp_path / "new_plants.csv").write_text(as_released(fixture.with_name(path.name)), "utf-8")
    return path


def released(pattern):
    paths = sorted(HERE.glob(f"released/*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("fixture", paths, ids=lambda path: f"{path.parent.name}/{path.stem}")


def tags_in(paths):
    documents = (json.loads(zipfile.Path(path, "model.json").read_bytes()) for path in paths)
    return {entry["class"] for document in documents for entry in document["objects"] if "class" in entry}


@pytest.fixture
def model():
    return fewlabel.load(HERE / "released/f4d4647/classifier.fewlabel")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fewlabel"


@released("*.npz")
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_released_model_predicts_what_it_did(fixture, saved_again, path, new_plants):
    stored, model = dict(np.load(fixture)), fewlabel.load(fixture.with_suffix(".fewlabel"))
    if saved_again:
        fewlabel.save(model, path)
        model = fewlabel.load(path)

    found = recipes["answers"](model, stored, recipes["read_text"](new_plants))

    for name in filter(lambda name: name.startswith("="), stored):
        if stored[name].dtype.kind == "f":
            np.testing.assert_allclose(found[name], stored[name], rtol=1e-4, atol=1e-6, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], stored[name], err_msg=name)


@released("odd_cells.jsonl")
def test_a_released_model_reads_each_cell_as_it_did(fixture):
    model = fewlabel.load(fixture.with_name("classifier.fewlabel"))
    table = recipes["read_text"](fixture.with_name("new_plants.csv"))

    lines = map(json.loads, fixture.read_text("utf-8").splitlines())
    stored = {(column, cell): probabilities for column, cell, *probabilities in lines}

    for column, cell in stored:
        expected = stored[column, cell]
        if understood := MISREAD.get((column, cell)):
            expected = model.predict_proba(recipes["with_cell"](table, column, understood))[0]
        found = model.predict_proba(recipes["with_cell"](table, column, cell))[0]
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6, err_msg=f"{column}: {cell!r}")


@pytest.mark.parametrize(
    ("name", "tag", "change"),
    [
        ("classifier", "Text", {"shortest": 1}),
        ("classifier", "Text", {"read_characters": 5}),
        ("classifier", "Dates", {"radius": 2.0}),
        ("classifier", "SoftClip", {"limit": 1.0}),
        ("classifier", "Reach", {"tolerance": 0.5}),
        ("regressor", "Spread", {"n_nearest": 1}),
        ("neural", "BinEmbedding", {"limit": 1.0}),
    ],
    ids=str,
)
def test_predictions_follow_the_file_and_not_a_constant(name, tag, change):
    fixture = HERE / "released/f4d4647" / name
    stored = dict(np.load(fixture.with_suffix(".npz")))
    document, arrays = to_document(fewlabel.load(fixture.with_suffix(".fewlabel")))
    for entry in document["objects"]:
        if entry.get("class") == tag:
            entry["fields"] |= change

    found = recipes["answers"](from_document(document, arrays), stored, recipes["new_plants"]())

    floats = [key for key in found if found[key].dtype.kind == "f" and not key.endswith("_")]
    assert any(not np.allclose(found[key], stored[key], atol=1e-3) for key in floats)


def test_a_level_that_format_1_stored_with_its_apostrophe_is_still_found():
    fields = {"levels": ("'+ve", "'-ve", "-ve"), "unescapes": False}
    migrate(record := Record("Categories", fields), 1)

    assert record.fields == {"levels": ("+ve", "'-ve", "-ve")}


def test_a_short_year_lies_in_the_stored_century():
    dates = Dates(True, 0.0, 365.2425 * 86_400, (), np.zeros(0), 0.0, first_short_year=1950)
    years = 1970 + dates.encode(pa.array(["1/1/49", "1/1/50"], pa.large_string()), "day", ())

    assert years.round().ravel().tolist() == [2049, 1950]


@released("fill_*.csv")
def test_the_command_fills_from_a_released_model_as_it_did(fixture, tmp_path, new_plants):
    files = [fixture.with_suffix(".fewlabel"), new_plants]
    with pytest.raises(SystemExit, match="0"):
        main(["predict", *map(str, files), "--output", str(tmp_path / "out.csv")])

    found, expected = map(as_released, (tmp_path / "out.csv", fixture))
    assert NUMBER.sub("0", found) == NUMBER.sub("0", expected)
    # On another processor, a figure may round the other way.
    digits = [[int(number.replace(",", "")) for number in NUMBER.findall(text)] for text in (found, expected)]
    np.testing.assert_allclose(*digits, rtol=0, atol=1)


@released("stored.txt")
def test_a_releases_fixtures_hold_every_class_that_it_could_save(fixture):
    tags = {
        item for item, (how, _) in snapshot["parsed"](fixture.read_text("utf-8")).items() if how == "class"
    }

    assert tags - tags_in(fixture.parent.glob("*.fewlabel")) == HOLD_A_USERS_FUNCTION


@released("stored.txt")
def test_a_released_default_of_a_stored_field_stays(fixture):
    before, after = map(snapshot["parsed"], [fixture.read_text("utf-8"), snapshot["take"]()])
    changed = [item for item, (_, was) in before.items() if was and after.get(item, (0, was))[1] != was]

    assert not changed, "Files that lack these fields rely on their defaults. Pass the new value in fitting."


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Today's models, each beside its inputs and answers, and the released ones saved anew."""
    folder = tmp_path_factory.mktemp("saved")
    for name, recipe in recipes["RECIPES"].items():
        model, inputs = recipe()
        fewlabel.save(model, folder / f"{name}.fewlabel")
        np.savez(folder / name, **inputs, **recipes["answers"](model, inputs, recipes["new_plants"]()))
    for fixture in HERE.glob("released/*/*.fewlabel"):
        fewlabel.save(fewlabel.load(fixture), folder / f"{fixture.parent.name}-{fixture.name}")
    return folder


def test_every_stored_class_is_in_a_file_that_is_tested(saved):
    untested = set(snapshot["every_stored_class"]()) - tags_in(saved.glob("*.fewlabel"))

    assert untested == HOLD_A_USERS_FUNCTION, "Add a model that holds the class to tests/persist/recipes.py"


IN_A_NEW_PROCESS = """
import pathlib, runpy, sys
import fewlabel, numpy
from fewlabel._persist.schema import stored_classes

here, folder = map(pathlib.Path, sys.argv[1:])
known = set(stored_classes())
recipes, snapshot = (runpy.run_path(str(here / name)) for name in ("recipes.py", "snapshot.py"))
hidden = set(snapshot["every_stored_class"]()) - known
assert not hidden, f"load cannot find {hidden}: see _HOMES"

for path in folder.glob("*.npz"):
    stored, model = dict(numpy.load(path)), fewlabel.load(path.with_suffix(".fewlabel"))
    for name, found in recipes["answers"](model, stored, recipes["new_plants"]()).items():
        numpy.testing.assert_array_equal(found, stored[name], f"{path.stem} {name}")
"""


def test_a_new_process_finds_every_class_and_predicts_the_same(saved):
    subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, HERE, saved], check=True)


@pytest.mark.parametrize(
    "labels", [[3, 7], [True, False], [1.0, 2.0], [dt.date(2024, 1, 1), dt.date(2025, 1, 1)]], ids=str
)
def test_classes_of_any_type_come_back(labels, path):
    X = np.random.default_rng(0).normal(size=(20, 2))
    model = fewlabel.SpectralClassifier(prior=Gaussian(columns=[0]), preprocess=None, memory=1e9)
    fewlabel.save(model.fit(X, labels * 5 + [None] * 10), path)

    loaded = fewlabel.load(path)

    assert loaded.get_params() == model.get_params()
    assert repr(loaded.predict(X)) == repr(model.predict(X))
    assert repr(loaded.transduction_) == repr(model.transduction_)


def test_saving_a_loaded_model_gives_the_same_bytes(model, path):
    fewlabel.save(model, path)
    first = path.read_bytes()
    fewlabel.save(fewlabel.load(path), path)

    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -0.0, 0.1, float("nan"), -float("inf"), "é\ud800", ("a", [1])],
        {1: "a", ("b", 2): {"tuple": []}},
        [np.float32(0.1), np.float64(2), np.int8(3), np.True_, np.str_("x"), np.datetime64("2024-01-01")],
        [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 2, tzinfo=dt.UTC), dt.time(3), dt.timedelta(-1, 2, 3)],
        Decimal("1.50"),
        np.arange(12, dtype=np.float32).reshape(3, 4)[::2, ::-1],
        np.asfortranarray(np.eye(2, 3, dtype=bool)),
        np.array([["a", None], [1, 2.5]], dtype=object),
        np.array(["ash", "oak"]),
        np.empty((0, 3)),
        fewlabel.ColumnRules(ignore=["id"], decimal=","),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_keep_their_types(model, path, value):
    model.extra_ = value
    fewlabel.save(model, path)

    assert repr(fewlabel.load(path).extra_) == repr(value)


def test_a_notice_keeps_its_code(model, path):
    model.notices_ = (Notice("guess", "A guess."),)
    fewlabel.save(model, path)

    assert [(notice.code, notice) for notice in fewlabel.load(path).notices_] == [("guess", "A guess.")]


def test_what_was_shared_is_stored_once_and_stays_shared(model, path):
    fewlabel.save(model, path)
    size, array, rules = path.stat().st_size, np.ones(100_000), fewlabel.ColumnRules()
    model.extra_ = [array, array, rules, rules]
    fewlabel.save(model, path)

    first, second, third, fourth = fewlabel.load(path).extra_

    assert first is second
    assert third is fourth
    assert path.stat().st_size - size < 1.1 * array.nbytes


def test_what_cannot_be_stored_is_named_and_the_earlier_file_stays(model, path):
    class ColumnRules:
        """Has a listed class's name, but is not that class."""

    loop = []
    loop.append(loop)
    path.write_text("earlier")
    for value, message in [
        ([lambda x: x], r"SpectralClassifier\.extra_\[0\] is the function <lambda>"),
        (Ridge(), "extra_ is a Ridge"),
        (ColumnRules(), "extra_ is a ColumnRules"),
        (np.array([1j]), "extra_ is a ndarray"),
        (loop, "contains itself"),
    ]:
        model.extra_ = value
        with pytest.raises(InputError, match=message):
            fewlabel.save(model, path)

    assert path.read_text() == "earlier"


def test_what_load_would_refuse_is_not_saved(model, path):
    model.set_params(prior=Gaussian(columns=[0.5]))

    with pytest.raises(InputError, match=r"Cannot save the model: Gaussian\.columns cannot be"):
        fewlabel.save(model, path)


def test_only_a_fitted_estimator_of_ours_is_saved(model, path):
    with pytest.raises(InputError, match="not fitted"):
        fewlabel.save(clone(model), path)
    with pytest.raises(InputError, match="is a Ridge"):
        fewlabel.save(Ridge().fit([[0], [1]], [0, 1]), path)
    with pytest.raises(InputError, match=r"save\(model, path\)"):
        fewlabel.save(path, model)


def test_a_model_over_the_limit_is_not_written(model, path, monkeypatch):
    monkeypatch.setattr("fewlabel._persist.archive.MAX_BYTES", 1000)

    with pytest.raises(InputError, match="limit"):
        fewlabel.save(model, path)
    assert not list(path.parent.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_a_loaded_model_is_saved_no_more_openly_than_its_file(tmp_path, mode):
    first, second = tmp_path / "first.fewlabel", tmp_path / "second.fewlabel"
    model = fewlabel.SpectralClassifier(effort="fast")
    fewlabel.save(model.fit([[1.2], [1.4], [7.9], [8.3]], ["ash", None, "oak", None]), first)
    usual = first.stat().st_mode & 0o777
    first.chmod(mode)

    fewlabel.save(fewlabel.load(first), second)

    assert second.stat().st_mode & 0o777 == mode & usual
