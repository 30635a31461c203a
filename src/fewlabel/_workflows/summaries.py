"""A job's summary as every front door shows it."""

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, Protocol

from fewlabel._messages import for_either

# Control characters, and those that reverse the direction of the text after them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Summary(Protocol):
    """A dataclass that says what a job did. Its fields are the keys of the JSON summary."""

    @property
    def notices(self) -> tuple[str, ...]: ...


def as_json(value: Any) -> Any:
    """In JSON's own types, so that it equals what parsing the command's output gives."""
    if is_dataclass(value):
        return {field.name: as_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    if isinstance(value, str):
        return for_either(str(value))
    return value.item() if hasattr(value, "item") else value  # NumPy's scalars


def printable(line: str) -> str:
    """Cells and file names may hold anything, but what is shown is never a control code."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line)
