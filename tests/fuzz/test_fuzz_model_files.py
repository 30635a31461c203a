"""Model files: whatever is changed in one, it loads or is refused with a message."""

import copy
import io
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewlabel
from fewlabel._persist.archive import read_archive, write_archive

VALUES = st.recursive(
    st.none() | st.booleans() | st.sampled_from([-1, 0, 1, 10**30, 0.5, "", "Layout", "é"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=1), inner, max_size=1),
    max_leaves=3,
)
ARRAYS = st.sampled_from([np.zeros(0), np.array(1), np.array(["a"]), np.full((2, 2), np.nan), np.array([-9])])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    table = pa.table({"size": ["<1", *(f"{n}K" for n in range(1, 12))], "site": ["a", "b"] * 6})
    model = fewlabel.SpectralClassifier(fewlabel.priors.Linear()).fit(table, ["x", "y", None] * 4)
    path = tmp_path_factory.mktemp("models") / "model.fewlabel"
    fewlabel.save(model, path)
    fewlabel.save(fewlabel.load(path), path.with_stem("unchanged"))
    return path


def load(content, beside):
    beside.with_stem("changed").write_bytes(content)
    return fewlabel.load(beside.with_stem("changed"))


def places(node):
    """Each container in a JSON document, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@given(st.floats(0, 1), st.integers(0, 8), st.binary(max_size=8))
def test_changed_bytes_never_change_the_model(saved, where, removed, added):
    content = saved.read_bytes()
    at = int(where * len(content))
    with suppress(fewlabel.InputError):
        fewlabel.save(load(content[:at] + added + content[at + removed :], saved), saved.with_stem("again"))
        assert saved.with_stem("again").read_bytes() == saved.with_stem("unchanged").read_bytes()


@given(st.data())
def test_changed_parts_with_right_checksums(saved, data):
    document, arrays, _ = read_archive(io.BytesIO(saved.read_bytes()))
    spots = list(places(document))
    (node, key), (other, other_key) = (spots[data.draw(st.integers(0, len(spots) - 1))] for _ in range(2))
    match data.draw(st.sampled_from(["replace", "copy", "delete", "array"])):
        case "replace":
            node[key] = data.draw(VALUES)
        case "copy":
            node[key] = copy.deepcopy(other[other_key])
        case "delete":
            del node[key]
        case "array":
            arrays[data.draw(st.integers(0, len(arrays) - 1))] = data.draw(ARRAYS)
    write_archive(changed := io.BytesIO(), document, arrays)
    with suppress(fewlabel.InputError):
        assert isinstance(load(changed.getvalue(), saved), fewlabel.SpectralClassifier)
