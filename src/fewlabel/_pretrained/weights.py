"""An encoder's files: named by their contents, found on this machine or fetched, and checked."""

import hashlib
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

from fewlabel._messages import InputError
from fewlabel._stored import setting

INSTALL_MODELS = "pip install 'fewlabel[models]'"
_MOST_SECONDS = 25
# Cross-validation and the labeling page fit many times, and each fit would wait again.
_given_up: dict[str, str] = {}

DOWNLOADING: list[str] = []  # the models on their way, for a page that cannot show the hub's progress bar


class MissingEncoder(InputError):
    """An encoder's files, or the libraries that run them, cannot be had."""


class OutOfReach(MissingEncoder):
    """This machine has no way to the hub, or lacks the extra. Only then may a fit go on without it."""


def cached_file(repository: str, revision: str | None, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with _fetching(repository):
        found = try_to_load_from_cache(repository, name, revision=revision)
    return Path(found) if isinstance(found, str) else None


def fetch_files(repository: str, commit: str, names: Sequence[str]) -> None:
    """Into the hub's cache, in place of any copy that it has."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import are_progress_bars_disabled

    download = partial(hf_hub_download, repository, revision=commit)
    with _downloading(repository):
        _require_reach(repository, commit, names[0])
        if not are_progress_bars_disabled():  # The hub's bars name the files, but not the model.
            size = sum(download(name, dry_run=True).file_size or 0 for name in names)
            print(f"Downloading {repository} ({size / 1e6:,.0f} MB), which happens once.", file=sys.stderr)
        for name in names:
            download(name, force_download=cached_file(repository, commit, name) is not None)


def fetch_latest(repository: str, patterns: Sequence[str], ignored: Sequence[str]) -> Path:
    """The folder, named after its commit, that now holds the files of the main branch that match."""
    from huggingface_hub import snapshot_download

    with _downloading(repository):
        _require_reach(repository, None, "config.json")
        return Path(snapshot_download(repository, allow_patterns=[*patterns], ignore_patterns=[*ignored]))


def _require_reach(repository: str, revision: str | None, name: str) -> None:
    """A download would try a dead hub for six minutes, and has no setting against that."""
    from huggingface_hub import constants, hf_hub_url

    if not (
        cause := "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else _given_up.get(constants.ENDPOINT)
    ):
        start = time.monotonic()
        cause = _why_unreachable(hf_hub_url(repository, name, revision=revision))
        if cause and time.monotonic() - start >= 1:
            _given_up[constants.ENDPOINT] = cause
    if cause:
        raise OutOfReach(_missing(repository, f"the hub cannot be reached ({cause})"))


def _why_unreachable(url: str) -> str | None:
    """None if the hub answers. A refusal, or a fault in this machine's settings, is raised."""
    from huggingface_hub import constants, get_hf_file_metadata
    from huggingface_hub.utils import httpx

    # Unless it is told otherwise, the client too waits for longer than its first 10 seconds.
    own = constants.HF_HUB_ETAG_TIMEOUT if "HF_HUB_ETAG_TIMEOUT" in os.environ else _MOST_SECONDS
    seconds = min(own, _MOST_SECONDS)
    answer: Future[object] = Future()

    def ask(again: bool = False) -> None:
        try:
            answer.set_result(get_hf_file_metadata(url, timeout=seconds, retry_on_errors=again))
        except Exception as error:
            ask(again=True) if _status(error) >= 500 and not again else answer.set_exception(error)

    # The client's timeout starts anew for each of a host's addresses, and leaves out looking them up.
    threading.Thread(target=ask, daemon=True).start()
    try:
        answer.result(seconds)
    except (TimeoutError, httpx.TimeoutException):
        return f"no answer within {seconds} seconds"
    except Exception as error:
        mendable = any(word in str(error).lower() for word in ("certificate", "authentication", "password"))
        if _status(error) >= 500 or (isinstance(error, httpx.TransportError) and not mendable):
            return _cause(error)
        if _status(error) != 429:  # The download waits for its turn.
            raise
    return None


@contextmanager
def _downloading(repository: str) -> Iterator[None]:
    DOWNLOADING.append(repository)
    try:
        with _fetching(repository):
            yield
    finally:
        DOWNLOADING.remove(repository)


@contextmanager
def _fetching(repository: str) -> Iterator[None]:
    from huggingface_hub import constants
    from huggingface_hub.errors import HFValidationError

    # The variable comes too late if the user's program imported the client first.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except MissingEncoder:
        raise
    except Exception as error:  # The client's errors share no base class.
        unknown = _status(error) in (401, 404) or isinstance(error, HFValidationError)
        cause = "the hub has no such model, or it is private" if unknown else _cause(error)
        raise MissingEncoder(_missing(repository, f"cannot be fetched ({cause})")) from error


def _status(error: BaseException) -> int:
    return getattr(getattr(error, "response", None), "status_code", 0)


def _cause(error: BaseException) -> str:
    while error.__cause__ and not _status(error):
        error = error.__cause__
    return (
        f"the hub answered {_status(error)}" if _status(error) else str(error).partition("\n")[0].rstrip(".")
    )


def _missing(repository: str, cause: str) -> str:
    from huggingface_hub import constants

    return (
        f"The encoder {repository} is missing, and {cause}. To supply it offline, copy the folder "
        f"models--{repository.replace('/', '--')} from a connected machine's Hugging Face cache into "
        f"{constants.HF_HUB_CACHE}."
    )


@setting("Weights")
class Weights:
    """`source` is a hub repository at `commit`, or a folder if there is no commit."""

    source: str
    commit: str | None
    sha256: tuple[tuple[str, str], ...]  # each file's name and digest

    def __post_init__(self) -> None:
        names = [Path(name) for name, _ in self.sha256]
        if not names or any(name.anchor or ".." in name.parts for name in names):
            raise ValueError("an encoder's files must lie inside its folder")
        if self.commit is not None and not re.fullmatch("[0-9a-f]{40}", self.commit):
            raise ValueError("a commit has 40 hexadecimal digits")

    @classmethod
    def of(cls, source: str, commit: str | None, folder: Path, names: Iterable[str]) -> "Weights":
        return cls(source, commit, tuple((name, _file_digest(folder / name)) for name in sorted(names)))

    def folder(self) -> Path:
        """Where the files lie, each with its digest. The hub is asked only for those that do not."""
        if self.commit is not None and (wanting := self._wanting()):
            fetch_files(self.source, self.commit, wanting)
        if wanting := self._wanting():
            raise MissingEncoder(
                f"The encoder {self.source} is missing: "
                + (
                    f"the {wanting[0]} that the hub sent is not the expected one. Check your proxy or mirror."
                    if self.commit
                    else f"its {wanting[0]} is gone or has changed since the fit. Put it back, or fit again."
                )
            )
        name = self.sha256[0][0]
        return (self._path(name) or Path(name)).parents[name.count("/")]

    def _path(self, name: str) -> Path | None:
        return cached_file(self.source, self.commit, name) if self.commit else Path(self.source, name)

    def _wanting(self) -> list[str]:
        return [
            name
            for name, digest in self.sha256
            if not ((path := self._path(name)) and path.is_file() and _file_digest(path) == digest)
        ]


def has_models_extra() -> bool:
    return all(map(find_spec, ("torch", "transformers", "sentence_transformers")))


def require_models_extra(name: str) -> None:
    if not has_models_extra():
        raise OutOfReach(f"The encoder {name} needs more packages: {INSTALL_MODELS}.")


def _file_digest(path: Path) -> str:
    try:
        status = path.stat()
        return _digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise MissingEncoder(f"Cannot read the encoder's file {path}: {error.strerror}.") from None


@lru_cache(maxsize=256)
def _digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


# What the encoders that run on PyTorch share.

# PyTorch spreads one batch over the cores, and its tokenizers cannot be shared between threads.
ONE_AT_A_TIME = threading.Lock()


def best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def quietly() -> Iterator[None]:
    """transformers draws a bar and prints a report each time that it loads weights."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
