"""The one error that means "your input", as opposed to "our bug"."""

from collections.abc import Iterable
from difflib import get_close_matches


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
