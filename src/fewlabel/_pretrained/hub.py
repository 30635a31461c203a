"""The Hugging Face hub. It is asked only for what this machine lacks, and never waited on for long."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from fewlabel._errors import InputError

_SECONDS_TO_ANSWER = 5.0
# Cross-validation fits many times, and each fit would wait again.
_SECONDS_BEFORE_ASKING_AGAIN = 60.0
_silent_until: dict[str, float] = {}


class MissingEncoder(InputError):
    """An encoder's files, or the libraries that run them, cannot be had."""


def cached_file(repository: str, revision: str | None, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with _fetching(repository):
        found = try_to_load_from_cache(repository, name, revision=revision)
    return Path(found) if isinstance(found, str) else None


def fetch_files(repository: str, commit: str, names: Sequence[str]) -> None:
    """Into the hub's cache, in place of any copy that it has."""
    from huggingface_hub import hf_hub_download

    with _fetching(repository):
        _check_answers(repository, commit, names[0])
        for name in names:
            damaged = cached_file(repository, commit, name) is not None
            hf_hub_download(repository, name, revision=commit, force_download=damaged)


def fetch_latest(repository: str, patterns: Sequence[str], ignored: Sequence[str]) -> Path:
    """The folder, named after its commit, that now holds the files of the main branch that match."""
    from huggingface_hub import snapshot_download

    with _fetching(repository):
        _check_answers(repository, None, "config.json")
        return Path(snapshot_download(repository, allow_patterns=[*patterns], ignore_patterns=[*ignored]))


def _check_answers(repository: str, revision: str | None, name: str) -> None:
    """The hub's client would try again for minutes, and its timeout does not cover looking up the host."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

    answer: Future[object] = Future()

    def ask() -> None:
        try:
            url = hf_hub_url(repository, name, revision=revision)
            answer.set_result(get_hf_file_metadata(url, timeout=2 * _SECONDS_TO_ANSWER))
        except Exception as error:
            answer.set_exception(error)

    if time.monotonic() >= _silent_until.get(constants.ENDPOINT, 0):
        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        asking.join(_SECONDS_TO_ANSWER)
        if answer.done():
            answer.result()
            return
        _silent_until[constants.ENDPOINT] = time.monotonic() + _SECONDS_BEFORE_ASKING_AGAIN
    raise TimeoutError(f"no answer within {_SECONDS_TO_ANSWER:g} seconds")


@contextmanager
def _fetching(repository: str) -> Iterator[None]:
    from huggingface_hub import constants

    # The variable comes too late if the user's program imported the client first.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except MissingEncoder:
        raise
    except Exception as error:  # The client's errors share no base class.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 404) or isinstance(error, ValueError):
            cause = "the hub has no such model, or it is private"
        elif constants.HF_HUB_OFFLINE:
            cause = "HF_HUB_OFFLINE is set"
        else:
            cause = f"the hub answered {status}" if status else str(error).partition("\n")[0].rstrip(".")
        raise MissingEncoder(
            f"The encoder {repository} is missing, and cannot be fetched ({cause}). To supply it offline, "
            f"copy the folder models--{repository.replace('/', '--')} from a connected machine's Hugging "
            f"Face cache into {constants.HF_HUB_CACHE}."
        ) from error
