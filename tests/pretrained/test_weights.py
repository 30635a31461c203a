import shutil
import subprocess
import sys

import pytest
from huggingface_hub import constants

from fewlabel._pretrained.hub import MissingEncoder
from fewlabel._pretrained.weights import Weights


def fetched(hub):
    return [path.rpartition("/")[2] for method, path in hub.requests if method == "GET"]


def test_weights_are_fetched_once_and_then_need_no_connection(hub):
    folder = hub.encoder.weights.folder()
    assert sorted(fetched(hub)) == ["model.onnx", "tokenizer.json"]
    assert all(f"/resolve/{hub.encoder.weights.commit}/" in path for _, path in hub.requests)
    hub.requests.clear()

    assert hub.encoder.weights.folder() == folder
    assert hub.encoder.encode(["bill"]).any()
    assert hub.requests == []


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[::-1]], ids=["cut", "changed"])
def test_a_damaged_copy_is_fetched_again(hub, damage):
    path = hub.encoder.weights.folder() / "onnx/model.onnx"
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    hub.requests.clear()

    hub.encoder.weights.folder()

    assert path.read_bytes() == whole
    assert fetched(hub) == ["model.onnx"]


def test_other_weights_than_the_pinned_ones_are_refused(hub, make_tiny):
    make_tiny(seed=1)

    with pytest.raises(MissingEncoder, match="not the expected one"):
        hub.encoder.encode(["bill"])


def test_a_silent_hub_is_given_up_on_and_not_asked_again_at_once(hub, monkeypatch):
    monkeypatch.setattr("fewlabel._pretrained.hub._SECONDS_TO_ANSWER", 1.0)
    hub.silent = True

    for _ in range(2):
        with pytest.raises(MissingEncoder, match=r"no answer.*copy the folder models--trees--tiny"):
            hub.encoder.weights.folder()
    assert len(hub.requests) <= 1


@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_refusal_is_not_retried(hub, status):
    hub.status = status

    with pytest.raises(MissingEncoder, match=f"answered {status}"):
        hub.encoder.weights.folder()
    assert len(hub.requests) == 1


def test_the_copied_cache_folder_serves_an_offline_machine(hub, tmp_path, monkeypatch):
    hub.encoder.weights.folder()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "offline"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(MissingEncoder, match="HF_HUB_OFFLINE"):
        hub.encoder.weights.folder()

    shutil.copytree(tmp_path / "hub/models--trees--tiny", tmp_path / "offline/models--trees--tiny")

    assert hub.encoder.weights.folder().is_relative_to(tmp_path / "offline")


@pytest.mark.parametrize("name", ["../secret", "/etc/secret"])
def test_a_stored_name_cannot_leave_the_folder(name):
    with pytest.raises(ValueError, match="inside its folder"):
        Weights("trees/tiny", None, ((name, "0"),))


NUMBERS_ONLY = """
import os, sys, fewlabel
fewlabel.SpectralClassifier(effort="fast").fit([[1.2], [1.4], [7.9], [8.3]], ["ash", None, "oak", None])
assert not {"onnxruntime", "tokenizers", "huggingface_hub", "torch", "transformers"} & set(sys.modules)
assert os.environ["ORT_DISABLE_TELEMETRY"] == os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"
"""


def test_numbers_import_no_encoder_and_telemetry_is_off_before_any_is(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY")

    subprocess.run([sys.executable, "-c", NUMBERS_ONLY], check=True)
