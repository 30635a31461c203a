"""A text file as a stream of UTF-8, whatever its encoding, and gzipped or not."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from fewlabel._compute.progress import Advance
from fewlabel._errors import InputError

_OTHER_FORMATS = (b"PK\x03\x04", b"PAR1", b"\x1f\x8b")  # how a workbook, Parquet and gzip begin


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str | None

    @property
    def seekable(self) -> bool:
        return self._codec() == "utf-8" and self.path.suffix.lower() != ".gz"

    @contextmanager
    def open(self, start: int = 0, advance: Advance | None = None) -> Iterator[io.BufferedReader]:
        """From byte `start` of the UTF-8; `advance` counts bytes on disk.

        UTF-8 passes through unchecked. The parser's UnicodeError becomes a message that names the line.
        """
        with self._unpacked(advance) as raw:
            opening, codec = raw.peek(4), self._codec()
            if opening.startswith(codecs.BOM_UTF8) and codec != "utf-8":
                raise InputError(f"it is marked as UTF-8, not {self.encoding}. Leave out `encoding=`.")
            if codec == "utf-16" and not opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                codec = "utf-16-le"
            file = raw
            if codec != "utf-8":
                file = io.BufferedReader(pa.transcoding_input_stream(pa.PythonFile(raw, "r"), codec, "utf-8"))
            try:
                if file.peek(3).startswith(codecs.BOM_UTF8):
                    start += len(codecs.BOM_UTF8)
                skip = file.seek if self.seekable else file.read
                skip(start)
                yield file
            except UnicodeError:
                raise self._undecodable(codec, opening) from None

    def needs_bom(self) -> bool:
        """Whether Excel needs a byte-order mark to show the UTF-8 as it shows this file."""
        with self._unpacked() as raw:
            if self._codec() == "utf-8":
                return raw.peek(3).startswith(codecs.BOM_UTF8)
            return any(not chunk.isascii() or b"\0" in chunk for chunk in iter(raw.read1, b""))

    @contextmanager
    def _unpacked(self, advance: Advance | None = None) -> Iterator[Any]:
        with io.BufferedReader(_CountedFile(self.path, advance)) as disk:
            try:
                yield gzip.GzipFile(fileobj=disk) if self.path.suffix.lower() == ".gz" else disk
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise InputError(f"it is not a whole gzip file ({error}). Copy or pack it again.") from None

    def _codec(self) -> str:
        try:
            "".encode(self.encoding or "utf-8")  # Unlike `lookup`, this refuses such codecs as hex.
        except (LookupError, ValueError):
            raise InputError(
                f"`encoding=` {self.encoding!r} is unknown. Usual ones are cp1252 and utf-16."
            ) from None
        return codecs.lookup(self.encoding or "utf-8").name.removesuffix("-sig")

    def _undecodable(self, codec: str, opening: bytes) -> InputError:
        if opening.startswith(_OTHER_FORMATS):
            return InputError("it is not text. Give it the suffix of its format, such as .xlsx.")
        line = 1
        with self._unpacked() as raw:
            try:
                for text in codecs.iterdecode(iter(raw.read1, b""), codec):
                    line += text.count("\n")
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += error.object.count(b"\n", 0, error.start)
        return InputError(
            f"line {line} is not {self.encoding or 'UTF-8'} text. Name the file's encoding, such as "
            "`encoding='cp1252'` (Excel on Windows) or `encoding='utf-16'`, or save it as 'CSV UTF-8'."
        )


class _CountedFile(io.FileIO):
    def __init__(self, path: Path, advance: Advance | None) -> None:
        super().__init__(path)
        self._advance = advance

    def readinto(self, buffer: Any) -> Any:
        size = super().readinto(buffer)
        if self._advance:
            self._advance(size)
        return size
