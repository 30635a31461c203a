"""Vectors that were already computed, in one bounded SQLite file that processes share."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from fewlabel._arrays import Floats
from fewlabel._compute.machine import slices
from fewlabel._compute.progress import inner_progress

_DISK_BYTES = 2**30
_MEMORY_BYTES = 2**28
_KEYS_PER_QUERY = 900
_LOCK = threading.Lock()


def cache_keys(recipe: object, contents: Iterable[bytes]) -> list[bytes]:
    """`recipe` is made of plain values, and holds everything but the content that decides a vector."""
    digest = hashlib.sha256(repr(recipe).encode()).digest()
    return [hashlib.blake2b(content, digest_size=16, key=digest).digest() for content in contents]


def cached_vectors(
    keys: Sequence[bytes], dims: int, compute: Callable[[list[int]], Floats], description: str, at_once: int
) -> Floats:
    """A vector per key. `compute` gets the positions of up to `at_once` keys that are not stored yet.

    Its results are stored at once, so an interrupted run loses little. Zeros mean a failure, and are not.
    """
    store = _store(os.environ.get("FEWLABEL_CACHE", ""), os.getpid())
    known = store.read(keys)
    vectors = np.empty((len(keys), dims), dtype=np.float32)
    absent = []
    for position, key in enumerate(keys):
        if len(stored := known.get(key, b"")) == 4 * dims:
            vectors[position] = np.frombuffer(stored, dtype="<f4")
        else:
            absent.append(position)
    with inner_progress(description, len(absent)) as advance:
        for part in slices(len(absent), at_once):
            vectors[absent[part]] = compute(absent[part])
            store.write(
                [(keys[i], vectors[i].astype("<f4").tobytes()) for i in absent[part] if vectors[i].any()]
            )
            advance(len(absent[part]))
    return vectors


class _Store:
    """A cache that is full, locked or damaged costs time, never the result."""

    def __init__(self, path: Path | str, limit: int) -> None:
        self._path, self._limit = path, limit
        self._database = sqlite3.connect(path, timeout=10, check_same_thread=False)
        with self._in_use():
            self._database.executescript(
                "PRAGMA page_size = 16384;"
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE NOT NULL, vector BLOB NOT NULL);"
            )

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._in_use():
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                part = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(part))})"
                found.update(self._database.execute(query, part))
        return found

    def write(self, entries: Sequence[tuple[bytes, bytes]]) -> None:
        """Store the entries, and drop the oldest ones while the file is over its limit."""
        with self._in_use(), self._database as database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", entries)
            oldest = "DELETE FROM vectors WHERE rowid IN (SELECT rowid FROM vectors ORDER BY rowid LIMIT 64)"
            while self._bytes_used() > self._limit and database.execute(oldest).rowcount:
                pass

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with _LOCK:
            try:
                yield
            except sqlite3.OperationalError:
                pass
            except sqlite3.DatabaseError:
                with suppress(OSError):  # It is damaged. The next run starts a new one.
                    Path(self._path).unlink()

    def _bytes_used(self) -> int:
        pages, free, size = (
            self._database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (pages - free) * size


@cache
def _store(setting: str, process: int) -> _Store:
    """One per process, since a connection must not cross a fork."""
    if setting.lower() != "off":
        path = (Path(setting).expanduser() if setting else user_cache_path("fewlabel")) / "vectors.sqlite"
        with suppress(OSError, sqlite3.Error):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            return _Store(path, _DISK_BYTES)
    return _Store(":memory:", _MEMORY_BYTES)
