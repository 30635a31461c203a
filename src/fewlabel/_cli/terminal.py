"""Printing. Cells and file names may hold anything, so what is printed is never markup or control codes."""

import dataclasses
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import Any, Protocol, TextIO

from fewlabel._messages import for_command

# Control characters, and those that reverse the direction of the text after them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LABEL = re.compile(r" *(\S.*?  +)?")
_WIDEST = 110


class Summary(Protocol):
    """A dataclass that says what a command did. Its fields are the keys of `--json`."""

    @property
    def notices(self) -> tuple[str, ...]: ...

    def lines(self) -> Iterable[str]: ...


def say(line: str) -> None:
    """A line of the result, on stdout."""
    _write(line, sys.stdout)


def tell(line: str) -> None:
    """A line about the run, on stderr."""
    _write(line, sys.stderr)


def show(summary: Summary, lines: Iterable[str], *, as_json: bool, quiet: bool) -> None:
    if not quiet:
        for notice in summary.notices:
            tell(f"Note: {notice}")
    if as_json:
        print(json.dumps(summary, default=_fields, indent=2, allow_nan=False))
    elif not quiet:
        if summary.notices:
            tell("")
        for line in lines:
            say(line)


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def _write(line: str, stream: TextIO) -> None:
    line = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], for_command(line))
    if stream.isatty():
        label = _LABEL.match(line)
        line = textwrap.fill(
            line,
            min(shutil.get_terminal_size().columns, _WIDEST),
            subsequent_indent=" " * label.end() if label and line.startswith(" ") else "",
            break_long_words=False,
            break_on_hyphens=False,
        )
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
