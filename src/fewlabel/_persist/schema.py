"""Build a listed class from stored fields, if they are the fields and types that it declares."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from inspect import signature
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._persist.archive import Damaged, UnusableModel
from fewlabel._stored import STORED_CLASSES

# Importing these lists every stored class. A file never chooses what is imported.
_HOMES = (
    "_estimators.classifier",
    "_estimators.encoder",
    "_estimators.neural",
    "_estimators.psd.psd_density",
    "_estimators.psd.psd_quantiles",
    "_estimators.psd.psd_regressor",
    "_estimators.regressor",
    "_target.origin",
    "filters",
    "priors",
    "risks",
)
_ARRAY_KINDS: dict[Any, str] = {Floats: "f", Ints: "iu", Bools: "b"}
_NUMBERS: dict[Any, Any] = {float: Real, int: Integral, bool: bool | np.bool_}


def stored_classes() -> dict[str, type]:
    for home in _HOMES:
        import_module(f"fewlabel.{home}")
    return STORED_CLASSES


def build(name: str, state: dict[str, Any]) -> object:
    cls = STORED_CLASSES.get(name) or stored_classes().get(name)
    if cls is None:
        raise UnusableModel(
            f"it holds a {name[:60]!r}, which is not one of this fewlabel's classes. "
            "If a newer fewlabel wrote it, upgrade"
        )
    hints = _hints(cls)
    for field, value in state.items():
        if field in hints and not conforms(value, hints[field]):
            raise Damaged(f"{name}.{field} cannot be this {type(value).__name__}")
    return _build_dataclass(cls, state) if is_dataclass(cls) else _build_estimator(cls, state)


def conforms(value: Any, hint: Any) -> bool:
    """Whether `value` has the annotated type, as far as the annotation can be checked."""
    if hint is Any:
        return True
    if hint in _ARRAY_KINDS:
        return isinstance(value, np.ndarray) and value.dtype.kind in _ARRAY_KINDS[hint]
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(conforms(value, option) for option in arguments)
    if origin is Literal:
        return isinstance(value, str | int | None) and value in arguments
    if not isinstance(origin, type):
        return True
    if getattr(origin, "_is_protocol", False):
        return type(value) in STORED_CLASSES.values()
    if origin is Sequence and isinstance(value, np.ndarray) and value.ndim:
        value = list(value)
    if not isinstance(value, _NUMBERS.get(origin, origin)):
        return False
    if not arguments or origin not in (tuple, list, Sequence, dict, Mapping):
        return True
    if origin in (dict, Mapping):
        return _all_conform(value, arguments[0]) and _all_conform(value.values(), arguments[1])
    if origin is tuple and arguments[-1] is not Ellipsis:
        return len(value) == len(arguments) and all(map(conforms, value, arguments))
    return _all_conform(value, arguments[0])


def _all_conform(items: Any, hint: Any) -> bool:
    return all(type(item) is hint or conforms(item, hint) for item in items)


@cache
def _hints(cls: type) -> dict[str, Any]:
    """The fields' types. An estimator's parameters may be anything, as in scikit-learn: `fit` checks them."""
    loose = () if is_dataclass(cls) else signature(cls).parameters
    return {name: hint for name, hint in get_type_hints(cls).items() if name not in loose}


def _build_dataclass(cls: Any, state: dict[str, Any]) -> object:
    if odd := state.keys() ^ {field.name for field in fields(cls)}:
        raise Damaged(f"{cls.__name__} does not match in the field {min(odd)[:60]!r}")
    try:
        return cls(**state)
    except (ValueError, TypeError) as error:
        raise Damaged(f"{cls.__name__} refuses its fields: {error}") from error


def _build_estimator(cls: Any, state: dict[str, Any]) -> object:
    private = {name for name in _hints(cls) if name.startswith("_") and not hasattr(cls, name)}
    parameters = signature(cls).parameters.keys()
    # A prior may hold an unfitted encoder, which has only its parameters.
    unfitted = state.keys() <= parameters
    absent = (parameters | (set() if unfitted else private)) - state.keys()
    hiding_code = {name for name in state if name.startswith("__") or _is_code(getattr(cls, name, None))}
    if odd := absent | hiding_code:
        raise Damaged(f"{cls.__name__} does not match in the field {min(odd)[:60]!r}")
    estimator = object.__new__(cls)
    vars(estimator).update(state)
    return estimator


def _is_code(attribute: object) -> bool:
    return callable(attribute) or hasattr(attribute, "__get__")
