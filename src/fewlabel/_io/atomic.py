"""Writing a file, or a folder of parts, so that it is either whole or absent."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fewlabel._errors import InputError
from fewlabel._io.run_guard import current_run

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a seekable binary file that takes the place of `path` once the block has ended well.

    A link is written through, and a replaced file keeps its permissions. On Linux the draft has no
    name until it is whole, so even `kill -9` leaves nothing behind; elsewhere it is a hidden file.
    """
    with _explained(path):
        final = _destination(path)
        draft = _hidden(final)
        nameless = _open_nameless(final.parent)
        try:
            with nameless or draft.open("xb") as file:
                if final.exists():
                    shutil.copymode(final, _OPEN_FILES / str(file.fileno()) if nameless else draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
                if nameless:
                    _give_name(file, draft)
            with current_run().putting_in_place(path):
                draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder for files named by `part_name`, which takes the place of `path` in the end."""
    with _explained(path):
        final = _folder_destination(path)
        draft, waste = _hidden(final), _hidden(final)
        try:
            draft.mkdir()
            yield draft
            _folder_destination(path)  # Someone may have put a file there since.
            waste.mkdir()
            with current_run().putting_in_place(path):
                if final.exists():
                    final.rename(waste / "earlier")
                draft.rename(final)
        finally:
            if os.path.lexists(waste / "earlier") and not final.exists():
                (waste / "earlier").rename(final)
            if draft.exists():  # Under another name, so that workers who are still at it can add nothing.
                waste.mkdir(exist_ok=True)
                draft.rename(waste / "draft")
            shutil.rmtree(waste, ignore_errors=True)


def part_name(at: int, count: int) -> str:
    return f"part-{at:0{max(len(str(count)), 5)}}.parquet"


def check_writable(path: str | os.PathLike[str], *, folder: bool = False) -> None:
    """Raise now what `replacing` or `replacing_folder` would raise only after the long work."""
    with _explained(path):
        probe = _hidden(_folder_destination(Path(path)) if folder else _destination(path))
        probe.touch(exist_ok=False)
        probe.unlink()


def _hidden(beside: Path) -> Path:
    return beside.with_name(f".fewlabel-{secrets.token_hex(6)}.part")


def _folder_destination(path: Path) -> Path:
    """Replacing a folder deletes what is in it, so only one that we wrote will do."""
    if not path.is_dir():
        return _destination(path)
    for entry in path.iterdir():
        if not (re.fullmatch(r"part-\d{5,}\.parquet", entry.name) and entry.is_file()):
            raise InputError(f"Cannot write {path}: that folder holds {entry.name!r}. Choose another name.")
    return path.resolve()


def _destination(path: str | os.PathLike[str]) -> Path:
    given, final = Path(path), Path(os.path.realpath(path))
    if given.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if given.exists() and not given.is_file():
        raise InputError(f"Cannot write {path}: it is a device or a pipe. Give the name of a file.")
    if given.exists() and not os.access(final, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only. Choose another name.")
    if not final.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {final.parent}. Create it first.")
    return final


def _open_nameless(folder: Path) -> BinaryIO | None:
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):  # Not every file system has them.
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _give_name(file: BinaryIO, name: Path) -> None:
    # Only with a folder descriptor does `os.link` call linkat(2), which can follow the /proc link.
    folder = os.open(_OPEN_FILES, os.O_RDONLY)
    try:
        os.link(str(file.fileno()), name, src_dir_fd=folder, follow_symlinks=True)
    finally:
        os.close(folder)


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Choose" if current_run().written else "Nothing was changed; choose"
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. {remedy} another place."
        ) from error
