"""What the library says to people, and how that reads at each front door.

A message names an option as Python spells it, between backticks: `header_row=`, `risk='balanced'`,
`force=True`. The command line then shows --header-row, --risk balanced and --force.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

_OPTION = re.compile(r"`([a-z_]+)=([^`]*)`")
_OPPOSITE_FLAGS = {"day_first": "month_first"}
_SILENCED: ContextVar[tuple[str, ...]] = ContextVar("silenced", default=())


class Notice(str):
    """A sentence about a guess or a risk. Code tells one from another by `code`, never by its words."""

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        notice = super().__new__(cls, text)
        notice.code = code
        return notice

    def about(self, subject: object) -> Self:
        """The same notice, led by the file or the column that it concerns."""
        return type(self)(self.code, f"{subject}: {self}")

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))


def warn(notice: Notice, stacklevel: int = 1, category: type[Warning] = UserWarning) -> None:
    """Give a notice as a Python warning."""
    if notice.code not in _SILENCED.get():
        warnings.warn(str(notice), category, stacklevel=stacklevel + 1)


@contextmanager
def silenced(*codes: str) -> Iterator[None]:
    """For a caller that says these things in its own way. Other threads still get their warnings."""
    token = _SILENCED.set(_SILENCED.get() + codes)
    try:
        yield
    finally:
        _SILENCED.reset(token)


def for_command(message: str) -> str:
    return _OPTION.sub(_flag, message)


def for_either(message: str) -> str:
    """For a summary, which is the same from Python and from the command."""
    return _OPTION.sub(lambda option: f"{_flag(option)} ({option[1]}={option[2]} in Python)", message)


def _flag(option: re.Match[str]) -> str:
    name, value = option[1], option[2].strip("[]'\"")
    if value == "False":
        name, value = _OPPOSITE_FLAGS.get(name, f"no_{name}"), ""
    flag = "--" + name.replace("_", "-")
    if value in ("", "True"):
        return flag
    return f"{flag}={value}" if value.startswith("-") else f"{flag} {value}"


def with_code(messages: Iterable[str], *codes: str) -> list[Notice]:
    return [each for each in messages if isinstance(each, Notice) and each.code in codes]
