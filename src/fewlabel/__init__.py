"""Fill in a table's missing labels from a few known ones, and say how far to trust them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewlabel._errors import InputError as InputError

# Names load on first use, so that `fewlabel --help` need not import scikit-learn.
_HOMES = {
    "ColumnRules": "_features.rules",
    "InputError": "_errors",
    "LabeledKFold": "_estimators.splitter",
    "SpectralClassifier": "_estimators.classifier",
    "SpectralRegressor": "_estimators.regressor",
    "load": "_files.models",
    "save": "_files.models",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewlabel' has no attribute {name!r}")
    return getattr(import_module(f"fewlabel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
