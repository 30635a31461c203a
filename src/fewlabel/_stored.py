"""The classes that a model file may hold, each under a tag that never changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TypeVar, dataclass_transform
from weakref import WeakKeyDictionary

from fewlabel._docstrings import entries_in, sections_of, whole_docstring

T = TypeVar("T")
Value = TypeVar("Value")

# Files know a class by its tag alone, so it may be renamed or moved. Renaming a field needs a migration.
STORED_CLASSES: dict[str, type] = {}
TAGS: dict[type, str] = {}


def listed(tag: str) -> Callable[[type[T]], type[T]]:
    """Allow a class's instances in model files."""

    def register(cls: type[T]) -> type[T]:
        if STORED_CLASSES.setdefault(tag, cls) is not cls:
            raise TypeError(f"Two stored classes have the tag {tag}.")
        TAGS[cls] = tag
        return cls

    return register


@dataclass_transform(frozen_default=True)
def setting(tag: str) -> Callable[[type[T]], type[T]]:
    """A frozen value that users write, compared by its fields. Its bases describe those that they declare."""

    def define(cls: type[T]) -> type[T]:
        cls = listed(tag)(dataclass(frozen=True)(cls))
        if shared := entries_in("Parameters", list(map(sections_of, cls.__mro__[1:]))):
            cls.__doc__ = whole_docstring(cls, shared)
        return cls

    return define


@dataclass_transform(frozen_default=True, eq_default=False)
def fitted(tag: str) -> Callable[[type[T]], type[T]]:
    """A frozen result of fitting: arrays, plain values and other listed objects, compared by identity."""
    return lambda cls: listed(tag)(dataclass(frozen=True, eq=False)(cls))


def derived(method: Callable[[T], Value]) -> Callable[[T], Value]:
    """Works out a fitted object's method once, and keeps the value out of its pickles and files."""
    values: WeakKeyDictionary[T, Value] = WeakKeyDictionary()

    @wraps(method)
    def once(self: T) -> Value:
        return values[self] if self in values else values.setdefault(self, method(self))

    return once
