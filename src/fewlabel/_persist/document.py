"""A model's objects as plain JSON plus arrays, and back. No stored class has code of its own for this.

Objects stand in one flat list and refer only to earlier ones, so a document can share but never loop.
"""

import math
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from fewlabel._messages import Notice
from fewlabel._persist.archive import ARRAY_KINDS, VERSION, Damaged, UnusableModel
from fewlabel._persist.migrations import Record, migrate, replace_records
from fewlabel._persist.schema import build, declared_fields, storable
from fewlabel._stored import TAGS

MAX_DEPTH = 64
MAX_OBJECTS = 5_000_000  # counting a shared one at each use, as predicting does
_PLAIN = (type(None), bool, int, str)
_MOMENTS: tuple[Any, ...] = datetime, date, time
_FROM_TEXT = {"float": float, "decimal": Decimal} | {kind.__name__: kind.fromisoformat for kind in _MOMENTS}


def to_document(model: object) -> tuple[dict[str, Any], list[np.ndarray]]:
    writer = _Writer()
    writer.value(model, type(model).__name__, 0)
    return {"objects": writer.objects}, writer.arrays


def from_document(document: Any, arrays: list[np.ndarray], version: int = VERSION) -> object:
    """The last of the document's objects, which is the model."""
    reader = _Reader(arrays)
    match document:
        case {"objects": [_, *_] as entries}:
            for entry in entries:
                reader.add_object(entry)
            migrate(reader.objects[-1], version)
            try:
                return replace_records(reader.objects[-1], build)
            except TypeError as error:  # such as a dict's key that cannot be hashed
                raise Damaged("a value cannot be read") from error
    raise Damaged("it lists no objects")


class _Writer:
    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        # By id. Each entry holds its value too, so that the id cannot pass to another.
        self._written: dict[int, tuple[object, Any]] = {}

    def value(self, value: Any, where: str, depth: int) -> Any:
        """The JSON form of `value`, which the user knows as `where`."""
        if type(value) in _PLAIN:
            return value
        if depth > MAX_DEPTH:
            raise UnusableModel(f"{where[:80]}... contains itself, or nests over {MAX_DEPTH} deep")
        if isinstance(value, np.generic) and value.dtype.kind in ARRAY_KINDS:
            return {"scalar": self._add_array(np.asarray(value))}
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": str(value)}
        if type(value) in (list, tuple):
            items = self._items(value, where, depth)
            return items if type(value) is list else {"tuple": items}
        if type(value) is dict:
            return {"dict": [self._items(half, where, depth) for half in (value, value.values())]}
        for kind in _MOMENTS:
            if isinstance(value, kind):
                return {kind.__name__: kind.isoformat(value)}
        if isinstance(value, timedelta):
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        if isinstance(value, Decimal):
            return {"decimal": str(value)}
        if isinstance(value, Notice):
            return {"notice": [value.code, str(value)]}
        if id(value) not in self._written:
            self._written[id(value)] = value, self._shared(value, where, depth)
        return self._written[id(value)][1]

    def _shared(self, value: Any, where: str, depth: int) -> Any:
        entry: dict[str, Any]
        if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
            return {"array": self._add_array(value)}
        if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
            entry = {"shape": list(value.shape), "items": self._items(value.flat, where, depth)}
        elif type(value) in TAGS:
            state: Any = (
                {field.name: getattr(value, field.name) for field in fields(value)}
                if is_dataclass(value)
                else value.__getstate__()
            )
            state = storable(value, state)
            written = {name: self.value(part, f"{where}.{name}", depth + 1) for name, part in state.items()}
            entry = {"class": TAGS[type(value)], "fields": written}
            cls: type = type(value)
            if undeclared := [name for name in state if name not in declared_fields(cls)]:
                entry["undeclared"] = undeclared
        else:
            is_function = hasattr(value, "__code__")
            what = f"the function {value.__name__}" if is_function else f"a {type(value).__name__}"
            raise UnusableModel(
                f"{where} is {what}, and a model file holds only fewlabel's own classes, arrays and plain "
                "values. Replace it, or use pickle for a file that only you will open"
            )
        self.objects.append(entry)
        return {"object": len(self.objects) - 1}

    def _items(self, items: Any, where: str, depth: int) -> list[Any]:
        return [
            item if type(item) in _PLAIN else self.value(item, f"{where}[{i}]", depth + 1)
            for i, item in enumerate(items)
        ]

    def _add_array(self, array: np.ndarray) -> int:
        self.arrays.append(array)
        return len(self.arrays) - 1


class _Reader:
    def __init__(self, arrays: list[np.ndarray]) -> None:
        self.arrays = arrays
        self.objects: list[object] = []
        # Per object, with all that it refers to. The last entries grow while an object is being read.
        self._depths: list[int] = []
        self._sizes: list[int] = []

    def add_object(self, entry: Any) -> None:
        self._depths.append(0)
        self._sizes.append(1)
        match entry:
            case {"class": str(tag), "fields": dict(written)}:
                state = {name: self._value(part, 1) for name, part in written.items()}
                undeclared = entry.get("undeclared")
                self.objects.append(Record(tag, state, undeclared if isinstance(undeclared, list) else []))
            case {"shape": list(shape), "items": list(items)}:
                try:
                    self.objects.append(np.fromiter(self._value(items, 0), object, len(items)).reshape(shape))
                except (ValueError, TypeError, OverflowError) as error:
                    raise Damaged("an array's size differs from its shape") from error
            case _:
                raise Damaged("an object has no class")

    def _value(self, node: Any, depth: int) -> Any:
        if not isinstance(node, list | dict):
            return node
        self._reach(depth)
        match node:
            case list():
                return [self._value(item, depth + 1) for item in node]
            case {"tuple": list(items)}:
                return tuple(self._value(items, depth))
            case {"array": int(index)} if 0 <= index < len(self.arrays):
                return self.arrays[index]
            case {"scalar": int(index)} if 0 <= index < len(self.arrays) and self.arrays[index].ndim == 0:
                return self.arrays[index][()]
            case {"object": int(index)} if 0 <= index < len(self.objects):
                self._reach(depth + self._depths[index], self._sizes[index])
                return self.objects[index]
        try:
            return self._parsed(node, depth)
        except (ValueError, TypeError, ArithmeticError) as error:
            raise Damaged("a value cannot be read") from error

    def _parsed(self, node: dict[str, Any], depth: int) -> Any:
        match node:
            case {"dict": [list(keys), list(values)]}:
                return dict(zip(self._value(keys, depth), self._value(values, depth), strict=True))
            case {"notice": [str(code), str(text)]}:
                return Notice(code, text)
            case {"timedelta": [int(days), int(seconds), int(microseconds)]}:
                return timedelta(days, seconds, microseconds)
        for kind, parse in _FROM_TEXT.items():
            if isinstance(node.get(kind), str):
                return parse(node[kind])
        raise Damaged("a value is of no known kind, or refers to a part that is not there")

    def _reach(self, depth: int, objects: int = 0) -> None:
        self._depths[-1] = max(self._depths[-1], depth)
        self._sizes[-1] += objects
        if depth > MAX_DEPTH or self._sizes[-1] > MAX_OBJECTS:
            raise Damaged(f"it nests over {MAX_DEPTH} deep or has over {MAX_OBJECTS:,} objects")
