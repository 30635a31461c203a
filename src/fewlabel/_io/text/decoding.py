"""A text file as a stream of checked UTF-8, whatever its encoding, and gzipped or not."""

import codecs
import gzip
import io
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewlabel._compute.progress import Advance
from fewlabel._errors import InputError

_OTHER_FORMATS = (b"PK\x03\x04", b"PAR1", b"\x1f\x8b")  # how a workbook, Parquet and gzip begin
_CHUNK_BYTES = 2**18


@dataclass
class TextFile:
    path: Path
    encoding: str | None
    # Whether Excel would need a byte-order mark to show the UTF-8 as it shows what has been read so far.
    bom: bool = False

    @property
    def seekable(self) -> bool:
        return self._codec() == "utf-8" and not self._gzipped()

    @contextmanager
    def open(
        self, start: int = 0, line: int = 1, advance: Advance | None = None
    ) -> Iterator[io.BufferedReader]:
        """From byte `start` of the UTF-8, which is on that `line`. `advance` counts bytes on disk."""
        with closing(self._chunks(start, line, advance)) as chunks:
            yield io.BufferedReader(_Stream(chunks))

    def _chunks(self, start: int, line: int, advance: Advance | None) -> Generator[bytes]:
        codec = self._codec()
        with ExitStack() as stack:
            disk = stack.enter_context(self.path.open("rb"))
            file = stack.enter_context(gzip.open(disk)) if self._gzipped() else disk
            opening = _read(file, 4)
            marked = opening.startswith(codecs.BOM_UTF8)
            if marked and codec != "utf-8":
                raise InputError(f"it is marked as UTF-8, not {self.encoding}. Leave out `encoding=`.")
            if codec == "utf-16" and not opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                codec = "utf-16-le"
            self.bom |= marked
            skip, line = (0, line) if self.seekable else (start, 1)
            file.seek(len(codecs.BOM_UTF8) * marked + start - skip)
            decoder, first, done = codecs.getincrementaldecoder(codec)(), codec != "utf-8", 0
            while True:
                data = _read(file, _CHUNK_BYTES)
                try:
                    text = decoder.decode(data, final=not data)
                except UnicodeError as error:
                    raise self._undecodable(error, line, opening) from None
                chunk = (text.removeprefix("\ufeff") if first else text).encode()
                self.bom |= codec != "utf-8" and chunk != data
                line, first = line + chunk.count(b"\n"), False
                if len(chunk) > skip:
                    yield chunk[skip:]
                skip = max(skip - len(chunk), 0)
                if advance:
                    advance(disk.tell() - done)
                    done = disk.tell()
                if not data:
                    return

    def _gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def _codec(self) -> str:
        try:
            "".encode(self.encoding or "utf-8")  # Unlike `lookup`, this refuses such codecs as hex.
        except (LookupError, ValueError):
            raise InputError(
                f"`encoding=` {self.encoding!r} is unknown. Usual ones are cp1252 and utf-16."
            ) from None
        return codecs.lookup(self.encoding or "utf-8").name.removesuffix("-sig")

    def _undecodable(self, error: UnicodeError, line: int, opening: bytes) -> InputError:
        if opening.startswith(_OTHER_FORMATS):
            return InputError("it is not text. Give it the suffix of its format, such as .xlsx.")
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        return InputError(
            f"line {line} is not {self.encoding or 'UTF-8'} text. Name the file's encoding, such as "
            "`encoding='cp1252'` (Excel on Windows) or `encoding='utf-16'`, or save it as 'CSV UTF-8'."
        )


def _read(file: io.BufferedIOBase, size: int) -> bytes:
    try:
        return file.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is not a whole gzip file ({error}). Copy or pack it again.") from None


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
