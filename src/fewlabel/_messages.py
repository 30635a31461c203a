"""What the library says to people, and how that reads at each front door.

A message names an option as Python spells it, between backticks: `header_row=`, `risk='balanced'`,
`force=True`. The command line then shows --header-row, --risk balanced and --force.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from inspect import currentframe
from traceback import walk_stack
from typing import Self

# The one error that means "your input", as opposed to "our bug".


class InputError(ValueError):
    """A table, label, setting or file that cannot be used. The message names the cause and a remedy.

    It is a `ValueError`. The commands print its message, without a traceback.

    Examples
    --------
    >>> import fewlabel
    >>> try:
    ...     fewlabel.ColumnRules(decimal=";")
    ... except fewlabel.InputError as error:
    ...     print(error)
    decimal must be '.', ',' or None, got ';'.
    """


def nearest_names(wanted: str, names: Iterable[str]) -> str:
    """A sentence that offers the names closest to a misspelt one."""
    by_folded = {name.casefold(): name for name in names}
    close = get_close_matches(wanted.casefold(), by_folded, n=3, cutoff=0.5)
    if close:
        return f"Did you mean {' or '.join(repr(by_folded[name]) for name in close)}?"
    shown = [repr(name) for name in by_folded.values()]
    return f"The columns are {', '.join(shown[:12])}{', ...' if len(shown) > 12 else '.'}"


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


def warn(notice: Notice, category: type[Warning] = UserWarning) -> None:
    """Give a notice as a Python warning, which points to the line that called the library."""
    if notice.code not in _SILENCED.get():
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
        depth = next((at for at, name in enumerate(modules) if not name.startswith("fewlabel.")), 0)
        warnings.warn(str(notice), category, stacklevel=depth + 1)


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
