"""What is saved comes back the same."""

import datetime as dt
import runpy
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import Ridge

import fewlabel
from fewlabel import InputError
from fewlabel.priors import Gaussian

SAVED = Path(__file__).parent / "saved_models"
RECIPES = runpy.run_path(str(SAVED / "regenerate.py"))
MODELS, ROWS = RECIPES["MODELS"], pq.read_table(SAVED / "rows.parquet")


@pytest.fixture
def model():
    return fewlabel.load(SAVED / "classifier.fewlabel")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fewlabel"


@pytest.mark.parametrize("name", MODELS)
def test_models_saved_by_earlier_releases_predict_what_they_did(name):
    with np.load(SAVED / f"{name}.npz") as expected:
        [(method, values)] = expected.items()

    np.testing.assert_allclose(
        getattr(fewlabel.load(SAVED / f"{name}.fewlabel"), method)(ROWS), values, rtol=1e-4
    )


def test_every_public_estimator_has_a_fixture():
    public = {getattr(fewlabel, name) for name in fewlabel.__all__}
    estimators = {cls for cls in public if isinstance(cls, type) and issubclass(cls, BaseEstimator)}

    assert estimators == {type(estimator) for estimator, _, _ in MODELS.values()}


IN_A_NEW_PROCESS = """
import importlib, pathlib, pkgutil, sys
import fewlabel, numpy, pyarrow.parquet
from fewlabel._persist.schema import stored_classes

folder, rows, *jobs = sys.argv[1:]
for name, method in zip(jobs[::2], jobs[1::2]):
    model = fewlabel.load(pathlib.Path(folder, name))
    numpy.save(pathlib.Path(folder, name), getattr(model, method)(pyarrow.parquet.read_table(rows)))

known = set(stored_classes())
for module in pkgutil.walk_packages(fewlabel.__path__, "fewlabel."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
assert set(stored_classes()) == known, f"load cannot find {set(stored_classes()) - known}: see _HOMES"
"""


def test_a_new_process_finds_every_class_and_predicts_the_same(tmp_path):
    table, targets = RECIPES["plants"](60, seed=2)
    expected, jobs = {}, []
    for name, (estimator, target, method) in MODELS.items():
        fitted = clone(estimator).fit(table, targets[target])
        fewlabel.save(fitted, tmp_path / name)
        expected[name] = getattr(fitted, method)(ROWS)
        jobs += [name, method]

    subprocess.run(
        [sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path, SAVED / "rows.parquet", *jobs], check=True
    )

    for name, values in expected.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), values)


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
