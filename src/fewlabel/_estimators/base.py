"""What the estimators share: their set-up, their parameters and their reading of tables."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import fields, is_dataclass, replace
from inspect import isfunction
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel._arrays import Bools, Floats
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.frame import as_frame
from fewlabel._columns.sparse import Projection, fit_any_featurizer, shape_of
from fewlabel._compute.machine import Machine
from fewlabel._docstrings import entries_in, sections_of, whole_docstring
from fewlabel._messages import InputError, Notice, warn
from fewlabel._target.label_arrays import (
    as_weights,
    check_one_per_row,
    check_row_order,
    scorable,
    values_and_mask,
)
from fewlabel._target.leakage import GivenLabels, without_leaks

ReadLabels = Callable[[NDArray[Any], Bools], NDArray[Any]]  # from y and where it has labels
Scored = tuple[NDArray[Any], NDArray[Any], Floats]  # the labeled rows' labels, predictions and weights


class Estimator(BaseEstimator):
    """The base of all estimators.

    A subclass documents only what is its own. Its docstring gains its bases' entries for the other
    parameters of its `__init__`, and for all their attributes. Its methods gain those under "Arguments".

    Parameters
    ----------
    memory : str or int
        The budget for working arrays, as text or in bytes. The table and the results come on top.
    n_jobs : int, optional
        The number of threads. None uses all cores.
    random_state : int, Generator, RandomState or None
        The seed of every random choice.
    verbose : bool
        Show progress on stderr during long work.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of str
        Their names, if they had any.

    Arguments
    ---------
    X : table of shape (n_rows, n_columns)
        The columns that `fit` saw, in the same order.
    y : array-like of shape (n_rows,)
        The labels, with None, NaN, `pd.NA`, null or a blank string where there is none.
    sample_weight : array-like of shape (n_rows,), optional
        How much each labeled row counts. Only the ratios matter.

    Arguments of fit
    ----------------
    X : table of shape (n_rows, n_columns)
        An array, or a pandas, Polars or Arrow table.
    """

    memory: str | int
    n_jobs: int | None
    random_state: Any
    _result = "_model"  # the attribute that a fit ends with

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        if not cls.__module__.startswith("fewlabel."):
            return
        docs = [sections_of(each) for each in cls.__mro__ if issubclass(each, Estimator)]
        for name, method in vars(cls).items():
            if isfunction(method) and not name.startswith("_"):
                shared = entries_in("Arguments", docs)
                shared |= entries_in("Arguments of fit", docs) if name.startswith("fit") else {}
                itself = ["self\n    The fitted estimator."] * (name == "fit")
                method.__doc__ = whole_docstring(method, shared, Returns=itself)
        # The bases have no examples, and their docstrings stay as written for others to draw on.
        if "Examples" in docs[0]:
            attributes = entries_in("Attributes", docs).values()
            cls.__doc__ = whole_docstring(cls, entries_in("Parameters", docs), Attributes=attributes)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, type(self)._result)

    def _forget(self) -> None:
        """A fit that fails halfway must not leave the old model behind the new columns."""
        for name in [name for name in vars(self) if name.endswith("_") or name == type(self)._result]:
            delattr(self, name)

    def _keep_parameters(self, given: dict[str, Any]) -> None:
        """For `__init__` to call with its `locals()`. As in scikit-learn, only `fit` checks them."""
        for name, value in given.items():
            if value is not self:
                setattr(self, name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Also give those of priors, filters, risks and other parts, as `prior__bandwidth`.

        Returns
        -------
        dict
            The values by name.
        """
        params: dict[str, Any] = super().get_params(deep=False)
        for name, value in list(params.items()) if deep else []:
            params.update(_parts_within(name, value))
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A part such as a prior is frozen, so it is replaced by a changed copy.

        Parameters
        ----------
        **params
            By name. `prior__bandwidth` reaches into a part, and `prior__0__bandwidth` into a list.

        Returns
        -------
        self
            The estimator.
        """
        for key in sorted(params, key=lambda key: key.count("__")):
            name, _, path = key.partition("__")
            own = super().get_params(deep=False)
            if path and name in own and not hasattr(own[name], "get_params"):
                setattr(self, name, _with_part(name, own[name], path, params[key]))
            else:
                super().set_params(**{key: params[key]})
        return self

    def _machine(self) -> Machine:
        return Machine.from_settings(self.memory, self.n_jobs)


class CheckedEstimator(Estimator):
    """Holds later tables to the columns that `fit` saw.

    Parameters
    ----------
    preprocess : "auto", ColumnRules or None
        "auto" types each column, a `ColumnRules` overrules its guesses, and None takes a numeric array
        as it is.

    Attributes
    ----------
    columns_ : tuple
        How each column was read: its `name`, `kind`, whether it is `used`, and a `detail`.
    notices_ : tuple of str
        The guesses that reading the columns took.
    """

    preprocess: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = self.preprocess is not None
        return tags

    def _check_training_rows(self, X: Any, labeled: Bools | None) -> None:
        n_rows = self._count_rows(X)
        if labeled is not None:
            check_one_per_row(labeled, n_rows)

    def _check_columns(self, X: Any) -> int:
        """The number of these later rows."""
        check_is_fitted(self)
        n_rows = self._count_rows(X)  # its messages for a wrong shape are clearer than a count of features
        validate_data(self, X, skip_check_array=True, reset=False)
        return n_rows

    def _count_rows(self, X: Any) -> int:
        return shape_of(X)[0] if self.__sklearn_tags__().input_tags.sparse else as_frame(X).n_rows


class TableEstimator(CheckedEstimator):
    """Works on the whole feature matrix of a table in memory."""

    _featurizer: Featurizer | Projection

    def _fit_columns(self, X: Any, labeled: Bools | None, seed: int) -> Floats:
        """The feature matrix of the training rows."""
        self._check_training_rows(X, labeled)
        self._featurizer = fit_any_featurizer(X, self.preprocess, labeled, seed)
        validate_data(self, X, skip_check_array=True)
        self.columns_, self.notices_ = self._featurizer.columns, self._featurizer.notices
        return self._featurizer.transform(X)

    def _without_leaks(self, X: Any, matrix: Floats, labels: GivenLabels, seed: int) -> Floats:
        layout = self._featurizer.layout
        self._featurizer = without_leaks(self._featurizer, matrix, X, self.preprocess, labels, seed)
        self.columns_, self.notices_ = self._featurizer.columns, self._featurizer.notices
        return matrix if self._featurizer.layout is layout else self._featurizer.transform(X)

    def _matrix(self, X: Any) -> Floats:
        """The feature matrix of later rows."""
        self._check_columns(X)
        return self._featurizer.transform(X)

    def _scored(self, X: Any, y: Any, sample_weight: Any, read: ReadLabels | None = None) -> Scored:
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        predicted, (values, known) = self.predict(X), values_and_mask(y, getattr(self, "unlabeled", None))
        check_one_per_row(known, len(predicted))
        rows = scorable(np.flatnonzero(known))
        return (
            (read(values, known) if read else values)[rows],
            predicted[rows],
            as_weights(sample_weight, known)[rows],
        )


class NeuralEstimator(TableEstimator):
    """Trains a network.

    Parameters
    ----------
    network : torch.nn.Module, optional
        Maps a float32 tensor of (rows, columns) to (rows, any width). A copy is trained, with a linear
        layer on top.
    max_steps : int
        The most steps of AdamW. Raise it for large tables or networks.
    batch_size : int
        Rows per step.
    learning_rate : float
        The highest rate. It falls to 0 along a cosine.
    patience : int or None
        Stop after this many checks without a lower held-out loss. None never does.
    device : str
        "cpu", "cuda" or "cuda:N", for training. "auto" takes CUDA if it is present. Naming an absent device
        is an error.
    random_state : int, Generator, RandomState or None
        The seed. On one CPU with the same `n_jobs`, it gives the same network.

    Attributes
    ----------
    stopped_ : {"max_steps", "patience", "diverged"}
        Why training ended. The network is that of the best check.
    """

    history_: dict[str, np.ndarray]
    stopped_: str

    def _keep_history(self, history: Any, *cautions: str, **more: Floats) -> None:
        self.history_, self.stopped_ = history.arrays() | more, history.stopped
        for message in *history.warnings(self.learning_rate), *cautions:
            warn(Notice("not-converged", message), ConvergenceWarning)


def seed_from(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state) % 2**32
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    return int(check_random_state(random_state).randint(2**31))


def _parts_within(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """All that `value` holds, at any depth, under scikit-learn's `a__b` names."""
    for key, part in _parts(value).items():
        yield f"{name}__{key}", part
        yield from _parts_within(f"{name}__{key}", part)


def _with_part(name: str, value: Any, path: str, new: Any) -> Any:
    """A copy of `value`, the parameter `name`, with `new` at `path`. Others may share the original."""
    parts, (key, _, rest) = _parts(value), path.partition("__")
    if hasattr(value, "get_params"):
        return value if path in parts and parts[path] is new else deepcopy(value).set_params(**{path: new})
    if key not in parts:
        known = f"It has {', '.join(parts)}." if parts else f"Set {name} to a value that has one first."
        raise InputError(f"Invalid parameter {key!r} for {name}={value!r}. {known}")
    new = _with_part(f"{name}__{key}", parts[key], rest, new) if rest else new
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
