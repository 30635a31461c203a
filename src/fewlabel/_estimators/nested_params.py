"""scikit-learn's `a__b` names, for parameters that are frozen values or lists of them."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import fields, is_dataclass, replace
from typing import Any

from fewlabel._errors import InputError


def parts_within(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """All that `value` holds, at any depth, under the names that `with_part` takes."""
    for key, part in _parts(value).items():
        yield f"{name}__{key}", part
        yield from parts_within(f"{name}__{key}", part)


def with_part(name: str, value: Any, path: str, new: Any) -> Any:
    """A copy of `value`, the parameter `name`, with `new` at `path`. Others may share the original."""
    parts, (key, _, rest) = _parts(value), path.partition("__")
    if hasattr(value, "get_params"):
        return value if path in parts and parts[path] is new else deepcopy(value).set_params(**{path: new})
    if key not in parts:
        known = f"It has {', '.join(parts)}." if parts else f"Set {name} to a value that has one first."
        raise InputError(f"Invalid parameter {key!r} for {name}={value!r}. {known}")
    new = with_part(f"{name}__{key}", parts[key], rest, new) if rest else new
    if new is parts[key]:
        return value
    if isinstance(value, list | tuple):
        return type(value)((parts | {key: new}).values())
    return replace(value, **{key: new})


def _parts(value: Any) -> dict[str, Any]:
    if isinstance(value, type):
        return {}
    if hasattr(value, "get_params"):
        return dict(value.get_params(deep=True))
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    if isinstance(value, list | tuple) and any(map(is_dataclass, value)):
        return {str(index): item for index, item in enumerate(value)}
    return {}
