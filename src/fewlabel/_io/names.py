"""Finding a column by a name that a person typed."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from fewlabel._errors import InputError


@lru_cache(maxsize=2**16)  # Every batch of a wide table looks the same names up.
def folded(name: str) -> str:
    """What `Leaf mm`, `leaf_mm` and `LEAF_MM ` have in common."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """The name that equals `wanted`, or else differs from it only in case and spacing."""
    for exact in (wanted, wanted.strip()):
        if exact in names:
            return exact
    key = folded(wanted)
    matches = [name for name in names if folded(name) == key]
    if len(matches) > 1:
        raise InputError(f"{wanted!r} could mean {' or '.join(map(repr, matches))}. Type the name exactly.")
    return matches[0] if matches else None


def clean_names(header: Sequence[str], positions: Sequence[int]) -> list[str]:
    """One distinct name per header cell. `positions` count from 0 in the file."""
    seen: dict[str, int] = {}
    for typed, position in zip(header, positions, strict=True):
        name = typed.strip() or f"(column {position + 1})"
        if name in seen:
            raise InputError(
                f"columns {seen[name] + 1} and {position + 1} are both named {name!r}. Rename one of them."
            )
        seen[name] = position
    return list(seen)
