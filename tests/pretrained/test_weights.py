import shutil
import socket
import subprocess
import sys
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
from huggingface_hub import close_session, constants

from fewlabel._pretrained.weights import MissingEncoder, OutOfReach, Weights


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


def test_a_download_is_announced_with_its_size(hub, capsys):
    (hub.folder / "big.bin").write_bytes(bytes(2_100_000))
    files = Weights.of("trees/tiny", hub.encoder.weights.commit, hub.folder, ["big.bin", "tokenizer.json"])

    files.folder()
    files.folder()

    assert capsys.readouterr().err.count("Downloading trees/tiny (2 MB)") == 1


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


@pytest.mark.parametrize(("own", "most"), [(1, 25), (10**9, 1)])
def test_a_silent_hub_is_waited_for_once_and_no_longer_than_either_limit(hub, monkeypatch, own, most):
    monkeypatch.setattr("fewlabel._pretrained.weights._MOST_SECONDS", most)
    hub.wait_at_most(own)
    hub.silent = True

    for _ in range(2):
        with pytest.raises(OutOfReach, match=r"no answer within 1 .*copy the folder models--trees--tiny"):
            hub.encoder.weights.folder()
    assert len(hub.requests) <= 1


def test_a_slow_hub_is_waited_for(hub, monkeypatch):
    monkeypatch.delenv("HF_HUB_ETAG_TIMEOUT", raising=False)
    hub.delays = [6]

    assert hub.encoder.encode(["bill"]).any()


@pytest.mark.parametrize("status", [429, 503])
def test_a_passing_fault_is_waited_out(hub, status):
    hub.hiccups = [status, status]

    assert hub.encoder.encode(["bill"]).any()


class Socks(StreamRequestHandler):
    """SOCKS 5 without a password. Whatever is asked for, it leads to the test's hub."""

    rbufsize = 0

    def handle(self):
        self.request.recv(257)
        self.wfile.write(b"\5\0")
        self.server.asked.append(self.request.recv(262))
        with socket.create_connection(self.server.hub) as hub:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            hub.sendall(self.request.recv(2**16))
            while answer := hub.recv(2**16):
                self.wfile.write(answer)


@pytest.fixture
def proxy(hub, monkeypatch):
    with ThreadingTCPServer(("127.0.0.1", 0), Socks) as server:
        server.hub, server.asked = hub.server_address, []

        def use(scheme):
            for name in ("http_proxy", "no_proxy", "HTTP_PROXY", "NO_PROXY"):
                monkeypatch.delenv(name, raising=False)
            monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{server.server_address[1]}")
            close_session()

        server.use = use
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
        close_session()


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_weights_come_through_a_socks_proxy(hub, proxy, scheme):
    proxy.use(scheme)

    assert hub.encoder.encode(["bill"]).any()
    assert len(proxy.asked) == len(hub.requests) > 0


def test_a_proxy_that_the_client_cannot_use_is_named(hub, proxy):
    proxy.use("socks4")

    with pytest.raises(MissingEncoder, match=r"cannot be fetched .*socks4"):
        hub.encoder.weights.folder()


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
