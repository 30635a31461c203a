"""The list of classes that a model file may hold."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")

# A class's name is what files call it, so renaming one, or a field of one, needs a migration.
STORED_CLASSES: dict[str, type] = {}


def listed(cls: type[T]) -> type[T]:
    """Allow instances of `cls` in model files."""
    if STORED_CLASSES.setdefault(cls.__name__, cls) is not cls:
        raise TypeError(f"Two stored classes are named {cls.__name__}.")
    return cls


@dataclass_transform(frozen_default=True)
def setting(cls: type[T]) -> type[T]:
    """A frozen value that users write, compared by its fields."""
    return listed(dataclass(frozen=True)(cls))


@dataclass_transform(frozen_default=True, eq_default=False)
def fitted(cls: type[T]) -> type[T]:
    """A frozen result of fitting: arrays, plain values and other listed objects, compared by identity."""
    return listed(dataclass(frozen=True, eq=False)(cls))
