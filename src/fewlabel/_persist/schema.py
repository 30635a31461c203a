"""What a file holds of a listed class, and building one from stored fields that fit its declaration."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from inspect import signature
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, Protocol, Union, get_args, get_origin, get_type_hints

import numpy as np
from sklearn import config_context

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._messages import InputError
from fewlabel._persist.archive import Damaged, UnusableModel
from fewlabel._persist.migrations import Record
from fewlabel._stored import STORED_CLASSES, TAGS, fitted, setting

_REQUESTS = "_metadata_request"
_METHODS = ("fit", "predict", "predict_proba", "score", "transform")

# Importing these lists every stored class. A file never chooses what is imported.
_HOMES = (
    "_estimators.classifier",
    "_estimators.encoder",
    "_estimators.neural_encoder",
    "_estimators.neural_classifier",
    "_estimators.psd_density",
    "_estimators.psd_regressors",
    "_estimators.regressor",
    "_estimators.tagger",
    "_pretrained.encoder_choice",
    "_target.label_style",
    "filters",
    "losses",
    "priors",
    "risks",
)


_ARRAY_KINDS: dict[Any, str] = {Floats: "f", Ints: "iu", Bools: "b"}
_NUMBERS: dict[Any, Any] = {float: Real, int: Integral, bool: bool | np.bool_}


@setting("UnsavedFunction")
class UnsavedFunction:
    """Stands in a loaded model for a user's function that predicting does not need."""

    name: str

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise InputError(
            f"The model file does not hold your function {self.name}, which only fitting needs. "
            "Give it again with set_params."
        )


def storable(owner: object, state: dict[str, Any]) -> dict[str, Any]:
    """A class lists in `_only_to_fit` the fields whose functions can be left out."""
    state = dict(state)
    for name in getattr(owner, "_only_to_fit", ()):
        if callable(function := state[name]) and type(function) not in TAGS:
            state[name] = UnsavedFunction(getattr(function, "__name__", type(function).__name__))
    if _REQUESTS in state:
        requests = {method: dict(getattr(state[_REQUESTS], method).requests) for method in _METHODS}
        state[_REQUESTS] = {method: wanted for method, wanted in requests.items() if wanted}
    return state


def _restore_requests(estimator: Any, requests: Any) -> None:
    if not isinstance(requests, dict) or not set(requests) <= set(_METHODS):
        raise Damaged("its metadata requests cannot be read")
    try:
        with config_context(enable_metadata_routing=True):
            for method, wanted in requests.items():
                getattr(estimator, f"set_{method}_request")(**wanted)
    except (AttributeError, TypeError, ValueError) as error:
        raise Damaged("its metadata requests cannot be read") from error


@fitted("EstimatorsByTarget")
class EstimatorsByTarget:
    """The root of a file for several targets."""

    estimators: dict[str, Any]


def stored_classes() -> dict[str, type]:
    for home in _HOMES:
        import_module(f"fewlabel.{home}")
    return STORED_CLASSES


def build(record: Record, state: dict[str, Any]) -> object:
    """The object that `record` describes, from its fields with their own records already built."""
    tag = record.tag
    cls = STORED_CLASSES.get(tag) or stored_classes().get(tag)
    if cls is None:
        raise _unknown(f"a {tag[:60]!r}")
    declared, hints = declared_fields(cls), _hints(cls)
    for name, value in state.items():
        if name not in declared and (is_dataclass(cls) or name not in record.undeclared):
            raise _unknown(f"a {tag} with the field {name[:60]!r}")
        if name in hints and not conforms(value, hints[name]):
            raise Damaged(f"{tag}.{name} cannot be this {type(value).__name__}")
    parameters = signature(cls).parameters
    _require(tag, state, [name for name, one in parameters.items() if one.default is one.empty])
    if not is_dataclass(cls):
        return _build_estimator(tag, cls, state)
    try:
        return cls(**state)
    except (ValueError, TypeError) as error:
        raise Damaged(f"{tag} refuses its fields: {error}") from error


@cache
def declared_fields(cls: type) -> frozenset[str]:
    """A dataclass's fields, or an estimator's parameters and annotated attributes."""
    if is_dataclass(cls):
        return frozenset(field.name for field in fields(cls))
    return frozenset([*signature(cls).parameters, *_hints(cls)])


def conforms(value: Any, hint: Any) -> bool:
    """Whether `value` has the annotated type, as far as the annotation can be checked."""
    if hint is Any or type(value) is hint:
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
    if Protocol in origin.__bases__:
        return type(value) in STORED_CLASSES.values()
    if origin is Sequence and isinstance(value, np.ndarray) and value.ndim:
        value = list(value)
    if not isinstance(value, _NUMBERS.get(origin, origin)):
        return False
    if not arguments or origin not in (tuple, list, Sequence, dict, Mapping):
        return True
    if origin in (dict, Mapping):
        return all(conforms(key, arguments[0]) and conforms(value[key], arguments[1]) for key in value)
    if origin is tuple and arguments[-1] is not Ellipsis:
        return len(value) == len(arguments) and all(map(conforms, value, arguments))
    return all(conforms(item, arguments[0]) for item in value)


@cache
def _hints(cls: type) -> dict[str, Any]:
    """The fields' types. An estimator's parameters may be anything, as in scikit-learn: `fit` checks them."""
    loose = () if is_dataclass(cls) else signature(cls).parameters
    return {name: hint for name, hint in get_type_hints(cls).items() if name not in loose}


def _build_estimator(tag: str, cls: Any, state: dict[str, Any]) -> object:
    parameters, requests = signature(cls).parameters, state.pop(_REQUESTS, {})
    state = {name: one.default for name, one in parameters.items()} | state
    # A prior may hold an unfitted encoder, which has only its parameters.
    if state.keys() - parameters:
        # An attribute that has a value in the class falls back on that.
        private = [name for name in _hints(cls) if name.startswith("_") and not hasattr(cls, name)]
        _require(tag, state, private)
    for name in state:
        hidden = getattr(cls, name, None)
        if name.startswith("__") or callable(hidden) or hasattr(hidden, "__get__"):
            raise Damaged(f"{tag} cannot have the field {name[:60]!r}")
    estimator = object.__new__(cls)
    vars(estimator).update(state)
    _restore_requests(estimator, requests)
    return estimator


def _require(tag: str, state: dict[str, Any], names: Iterable[str]) -> None:
    if absent := set(names) - state.keys():
        raise Damaged(f"{tag} lacks the field {min(absent)!r}")


def _unknown(what: str) -> UnusableModel:
    return UnusableModel(
        f"it holds {what}, which this fewlabel does not know. If a newer fewlabel wrote it, upgrade"
    )
