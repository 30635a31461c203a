"""A file that is not what `save` wrote gets our own error, quickly."""

import hashlib
import io
import json
import pickle
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewlabel
from fewlabel import InputError
from fewlabel._persist.archive import VERSION

GOOD = (Path(__file__).parent / "released/f4d4647/classifier.fewlabel").read_bytes()
with zipfile.ZipFile(io.BytesIO(GOOD)) as archive:
    MEMBERS = {name: archive.read(name) for name in archive.namelist()}
SEEDED = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.fewlabel"

    def load(data):
        path.write_bytes(data)
        return fewlabel.load(path)

    return load


def zipped(members, method=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def with_header(members, **changes):
    return members | {"header.json": json.dumps(json.loads(MEMBERS["header.json"]) | changes)}


def sealed(changes, method=zipfile.ZIP_STORED):
    """The model with some members changed and checksums to match, as a faulty writer would leave it."""
    members = {name: data for name, data in (MEMBERS | changes).items() if name != "header.json"}
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    return zipped(with_header(members, sha256=digests), method)


def edited(edit):
    objects = json.loads(MEMBERS["model.json"])["objects"]
    edit(objects)
    return sealed({"model.json": json.dumps({"objects": objects}).encode()})


def fields(objects, name):
    return next(entry["fields"] for entry in objects if entry.get("class") == name)


def npy(descr, shape, data=b""):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": descr, "fortran_order": False, "shape": shape})
    return {"arrays/0.npy": buffer.getvalue() + data}


def chain(objects, length, links):
    """Objects that each refer `links` times to the one before."""
    for _ in range(length):
        objects.append({"shape": [links], "items": [{"object": len(objects) - 1}] * links})


def last_byte_flipped(data):
    return data[:-1] + bytes([data[-1] ^ 1])


BAD_FILES = {
    "empty": (lambda: b"", "not a fewlabel model"),
    "a table": (lambda: b"a,b\n1,2\n", "not a fewlabel model"),
    "a pickle": (lambda: pickle.dumps({}), "not a fewlabel model"),
    "another zip": (lambda: zipped({"sheet.xml": b"<a/>"}), "not a fewlabel model"),
    "truncated": (lambda: GOOD[:-30], "cut short"),
    "newer": (lambda: zipped(with_header(MEMBERS, version=VERSION + 1)), "newer fewlabel.*Upgrade"),
    "array edited": (
        lambda: zipped(MEMBERS | {"arrays/0.npy": last_byte_flipped(MEMBERS["arrays/0.npy"])}),
        "arrays/0.npy fails its checksum",
    ),
    "text edited": (
        lambda: zipped(MEMBERS | {"model.json": MEMBERS["model.json"].replace(b"oak", b"elm")}),
        "model.json fails its checksum",
    ),
    "part added": (lambda: zipped(MEMBERS | {"notes.txt": b""}), "missing or was added"),
    "part removed": (lambda: zipped({n: d for n, d in MEMBERS.items() if n != "arrays/1.npy"}), "missing"),
    "bzip2": (lambda: zipped(MEMBERS, zipfile.ZIP_BZIP2), "compression"),
    "unpacks hugely": (
        lambda: sealed(npy("|u1", (2**25,), bytes(2**25)), zipfile.ZIP_DEFLATED),
        "times its size",
    ),
    "array claims a terabyte": (lambda: sealed(npy("<f8", (2**37,))), "size differs"),
    "array of pickles": (lambda: sealed(npy("|O", (1,), pickle.dumps(1))), "the type object"),
    "array of nothings": (lambda: sealed(npy("<U0", (2**40,))), "has the type"),
    "deep JSON": (lambda: sealed({"model.json": b"[" * 100_000}), "cannot be read"),
    "deep objects": (lambda: edited(lambda objects: chain(objects, 500, 1)), "nests over"),
    "objects that multiply": (lambda: edited(lambda objects: chain(objects, 30, 2)), "objects"),
    "foreign class": (lambda: edited(lambda objects: objects[-1].update({"class": "Ridge"})), "'Ridge'"),
    "no estimator": (lambda: edited(lambda objects: objects.pop()), "no fitted estimator"),
    "loop": (
        lambda: edited(lambda objects: objects[-1]["fields"].update(me_={"object": len(objects) - 1})),
        "not there",
    ),
    "wrong type": (
        lambda: edited(lambda o: fields(o, "Layout").update(names={"tuple": [1]})),
        "Layout.names",
    ),
    "wrong array": (
        lambda: edited(lambda o: fields(o, "Layout").update(source=fields(o, "Layout")["continuous"])),
        "Layout.source",
    ),
    "field absent": (lambda: edited(lambda o: fields(o, "Layout").pop("source")), "'source'"),
    "unknown field": (lambda: edited(lambda o: fields(o, "Layout").update(hue=1)), "'hue'.*newer.*upgrade"),
    "no version": (lambda: zipped(with_header(MEMBERS, version=0)), "header is incomplete"),
    "state absent": (
        lambda: edited(lambda objects: objects[-1]["fields"].pop("_predictor")),
        "'_model'",
    ),
    "method hidden": (lambda: edited(lambda objects: objects[-1]["fields"].update(predict=1)), "'predict'"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_refused_with_little_memory(load, fault):
    make, message = BAD_FILES[fault]
    data = make()
    load(GOOD)  # so that imports are not counted
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=rf"Cannot load .*model\.fewlabel: .*{message}"):
            load(data)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


def test_a_model_that_was_unpacked_and_zipped_again_still_opens(load):
    repacked = zipped({"arrays/": b""} | MEMBERS, zipfile.ZIP_DEFLATED)

    assert load(repacked).classes_.tolist() == ["ash", "birch", "oak"]


def test_a_folder_or_an_absent_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="folder"):
        fewlabel.load(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        fewlabel.load(tmp_path / "absent")


@SEEDED
@given(
    st.integers(0, len(GOOD)) | st.integers(len(GOOD) - 2000, len(GOOD)),
    st.integers(0, 8),
    st.binary(max_size=8),
)
def test_changed_bytes_give_the_same_model_or_our_error(load, tmp_path_factory, start, removed, inserted):
    try:
        model = load(GOOD[:start] + inserted + GOOD[start + removed :])
    except InputError:
        return
    again, original = (tmp_path_factory.getbasetemp() / name for name in ("again", "original"))
    fewlabel.save(model, again)
    fewlabel.save(load(GOOD), original)
    assert again.read_bytes() == original.read_bytes()


TAGS = st.sampled_from(
    ["object", "array", "scalar", "tuple", "dict", "float", "date", "timedelta", "decimal", "shape", "items"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 40) | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TAGS, inner, min_size=1, max_size=2),
    max_leaves=5,
)


@SEEDED
@given(st.data(), JSON)
def test_a_changed_document_gives_a_model_or_our_error(load, data, value):
    def edit(objects):
        parent, key = objects, data.draw(st.integers(0, len(objects) - 1))
        while isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 5)) < 5:
            parent = parent[key]
            key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        parent[key] = value

    with suppress(InputError):
        assert isinstance(load(edited(edit)), fewlabel.SpectralClassifier)


@SEEDED
@given(st.integers(0, 80), st.text("'(){}<|,:0129OUVfi- \n", min_size=1, max_size=4))
def test_a_changed_array_header_gives_a_model_or_our_error(load, start, text):
    array = MEMBERS["arrays/0.npy"]
    changed = array[:start] + text.encode() + array[start + len(text) :]

    with suppress(InputError):
        assert isinstance(load(sealed({"arrays/0.npy": changed})), fewlabel.SpectralClassifier)
