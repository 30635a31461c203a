"""A file's objects before their classes are built, and the edits that a migration makes to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(eq=False)
class Record:
    """A stored object. Its fields hold arrays, plain values and other records."""

    tag: str
    fields: dict[str, Any]
    undeclared: list[str] = field(default_factory=list)  # set on an estimator, but no part of its class

    def rename(self, **new_names: str) -> None:
        """`rename(old="new")`."""
        self.fields = {new_names.get(name, name): value for name, value in self.fields.items()}

    def drop(self, *names: str) -> None:
        self.fields = {name: value for name, value in self.fields.items() if name not in names}

    def regroup(self, into: str, tag: str, /, **new_names: str) -> None:
        """Move fields, given as `old="new"`, to a new record with `tag`, which the field `into` holds.

        Absent fields stay absent, so an estimator that is not fitted gets no such record.
        """
        if moved := {new: self.fields.pop(old) for old, new in new_names.items() if old in self.fields}:
            self.fields[into] = Record(tag, moved)


def replace_records(value: Any, convert: Callable[[Record, dict[str, Any]], Any]) -> Any:
    """A copy of `value` with `convert(record, its converted fields)` for each record.

    What was shared is converted once, and stays shared.
    """
    done: dict[int, Any] = {}

    def visit(part: Any) -> Any:
        if type(part) in (list, tuple):
            return type(part)(map(visit, part))
        if type(part) is dict:
            return {visit(key): visit(item) for key, item in part.items()}
        if type(part) is not Record and not (type(part) is np.ndarray and part.dtype == object):
            return part
        if id(part) not in done:
            done[id(part)] = (
                convert(part, visit(part.fields))
                if isinstance(part, Record)
                else np.fromiter(map(visit, part.flat), object, part.size).reshape(part.shape)
            )
        return done[id(part)]

    return visit(value)


def records_in(value: Any) -> list[Record]:
    """Each record once, after those that it holds."""
    found: list[Record] = []
    replace_records(value, lambda record, _: found.append(record))
    return found
