"""What an estimator holds only in order to be fitted again: the user's functions, and metadata requests."""

from typing import Any

from sklearn import config_context

from fewlabel._errors import InputError
from fewlabel._persist.archive import Damaged
from fewlabel._stored import TAGS, setting

REQUESTS = "_metadata_request"
_METHODS = ("fit", "predict", "predict_proba", "score", "transform")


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
    if REQUESTS in state:
        requests = {method: dict(getattr(state[REQUESTS], method).requests) for method in _METHODS}
        state[REQUESTS] = {method: wanted for method, wanted in requests.items() if wanted}
    return state


def restore_requests(estimator: Any, requests: Any) -> None:
    if not isinstance(requests, dict) or not set(requests) <= set(_METHODS):
        raise Damaged("its metadata requests cannot be read")
    try:
        with config_context(enable_metadata_routing=True):
            for method, wanted in requests.items():
                getattr(estimator, f"set_{method}_request")(**wanted)
    except (AttributeError, TypeError, ValueError) as error:
        raise Damaged("its metadata requests cannot be read") from error
