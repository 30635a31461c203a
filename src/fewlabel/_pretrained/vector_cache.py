"""Vectors that were already computed, in one bounded SQLite file that processes share."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from fewlabel._arrays import Floats

_DISK_BYTES = 2**30
_MEMORY_BYTES = 2**28
_KEYS_PER_QUERY = 900
# An interrupted run loses no more than this many vectors.
_VECTORS_PER_WRITE = 1024
_LOCK = threading.Lock()


def cache_key(recipe: bytes, content: bytes) -> bytes:
    """`recipe` is a digest of everything but the content that decides a vector."""
    return hashlib.blake2b(content, digest_size=16, key=recipe).digest()


def cached_vectors(keys: Sequence[bytes], dims: int, compute: Callable[[list[int]], Floats]) -> Floats:
    """A vector per key. `compute` gets the positions of the keys that are not stored yet."""
    store = _store(os.environ.get("FEWLABEL_CACHE", ""), os.getpid())
    known = store.read(keys)
    vectors = np.empty((len(keys), dims), dtype=np.float32)
    absent = []
    for position, key in enumerate(keys):
        if len(stored := known.get(key, b"")) == 4 * dims:
            vectors[position] = np.frombuffer(stored, dtype="<f4")
        else:
            absent.append(position)
    for start in range(0, len(absent), _VECTORS_PER_WRITE):
        part = absent[start : start + _VECTORS_PER_WRITE]
        vectors[part] = compute(part)
        store.write([(keys[position], vectors[position].astype("<f4").tobytes()) for position in part])
    return vectors


class _Store:
    """A cache that is full, locked or damaged costs time, never the result."""

    def __init__(self, path: Path | str, limit: int) -> None:
        self._limit = limit
        self._database = sqlite3.connect(path, timeout=10, check_same_thread=False)
        self._database.executescript(
            "PRAGMA page_size = 16384;"
            "CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE NOT NULL, vector BLOB NOT NULL);"
        )

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with _LOCK, suppress(sqlite3.Error):
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                part = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(part))})"
                found.update(self._database.execute(query, part))
        return found

    def write(self, entries: Sequence[tuple[bytes, bytes]]) -> None:
        """Store the entries, and drop the oldest ones while the file is over its limit."""
        with _LOCK, suppress(sqlite3.Error), self._database as database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", entries)
            oldest = "DELETE FROM vectors WHERE rowid IN (SELECT rowid FROM vectors ORDER BY rowid LIMIT 64)"
            while self._bytes_used() > self._limit and database.execute(oldest).rowcount:
                pass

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
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            return _Store(path, _DISK_BYTES)
        except (OSError, sqlite3.OperationalError):
            pass
        except sqlite3.DatabaseError:
            with suppress(OSError):  # It is damaged. The next run starts a new one.
                path.unlink()
    return _Store(":memory:", _MEMORY_BYTES)
