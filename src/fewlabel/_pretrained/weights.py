"""An encoder's files: named by their contents, found on this machine or fetched, and checked."""

import hashlib
from functools import lru_cache
from pathlib import Path

from fewlabel._errors import InputError
from fewlabel._stored import setting


class MissingEncoder(InputError):
    """The encoder's files, or the libraries that run them, cannot be had."""


@setting("Weights")
class Weights:
    """`source` is a hub repository at `commit`, or a folder if there is no commit."""

    source: str
    commit: str | None
    sha256: tuple[tuple[str, str], ...]  # each file's name and digest

    def folder(self) -> Path:
        """Where the files lie, each with its digest. The hub is asked only for those that do not."""
        from huggingface_hub import hf_hub_download

        for name, digest in self.sha256:
            path = Path(hf_hub_download(self.source, name, revision=self.commit))
            if file_digest(path) != digest:
                raise MissingEncoder(f"{path} is damaged.")
        return path.parents[name.count("/")]


def file_digest(path: Path) -> str:
    status = path.stat()
    return _digest(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=256)
def _digest(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
