"""Save a fitted model as one file that is safe to open, whoever wrote it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO
from weakref import WeakKeyDictionary

from sklearn.base import BaseEstimator

from fewlabel._io.safe_writing import current_run, guarded_run, replacing
from fewlabel._messages import InputError
from fewlabel._persist.archive import Damaged, UnusableModel, read_archive, write_archive
from fewlabel._persist.document import from_document, to_document
from fewlabel._persist.schema import EstimatorsByTarget

_SOURCES: WeakKeyDictionary[BaseEstimator, list[Path]] = WeakKeyDictionary()


def save(model: BaseEstimator | Mapping[str, BaseEstimator], path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to one file, which every later fewlabel can open.

    The file holds training rows and labels, so share it only with those who may see the table. A
    model that was read or filled from a file is saved no more openly than that file.

    Parameters
    ----------
    model : estimator or dict
        A fitted fewlabel estimator that is built from fewlabel's own parts, or several by their targets.
    path : str or path
        The file to write, by custom ending in `.fewlabel`. An earlier file is replaced only once the
        new one is whole.

    Raises
    ------
    InputError
        If the model is not fitted, or holds something that a model file cannot, such as your own
        function or another library's estimator. The message names the attribute.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import fewlabel
    >>> X, y = [[1.2], [1.4], [7.9], [8.3]], ["ash", None, "oak", None]
    >>> model = fewlabel.SpectralClassifier().fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "plants.fewlabel")
    ...     fewlabel.save(model, path)
    ...     path.exists()
    True
    """
    if hasattr(model, "best_estimator_"):
        raise InputError(f"Cannot save a {type(model).__name__}. Save its best_estimator_.")
    if not (estimators := _estimators(model)):
        raise InputError(
            f"save(model, path) takes a fitted fewlabel estimator, got a {type(model).__name__}."
        )
    stored = EstimatorsByTarget(dict(model)) if isinstance(model, Mapping) else model
    try:
        document, arrays = to_document(stored)
        if not all(each.__sklearn_is_fitted__() for each in estimators):
            raise UnusableModel("it is not fitted. Call fit first")
        from_document(document, arrays)  # so that no file is written that `load` would refuse
        with replacing_from(estimators, path) as file:
            write_archive(file, document, arrays)
    except Damaged as error:
        raise InputError(f"Cannot save the model: {error.args[0]}. Correct that and fit again.") from None
    except UnusableModel as error:
        raise InputError(f"Cannot save the model: {error}.") from None


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model file. This builds only fewlabel's own classes and runs no stored code.

    Parameters
    ----------
    path : str or path
        A file from `save` or `fewlabel fill --model`, written by this fewlabel or an earlier one.

    Returns
    -------
    estimator or dict
        The fitted estimator, which predicts what it did when it was saved. For several targets, each
        one's by its name.

    Raises
    ------
    InputError
        If the file cannot be read, is no model, is damaged, or needs a newer fewlabel.

    Examples
    --------
    >>> import tempfile
    >>> import fewlabel
    >>> X, y = [[1.2], [1.4], [7.9], [8.3]], ["ash", None, "oak", None]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fewlabel.save(fewlabel.SpectralClassifier().fit(X, y), f"{folder}/plants.fewlabel")
    ...     model = fewlabel.load(f"{folder}/plants.fewlabel")
    >>> model.predict([[1.3], [8.0]]).tolist()
    ['ash', 'oak']
    """
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"Cannot load {path}: it is a folder, a pipe or a device. Give a model file.")
    try:
        with Path(path).open("rb") as file:
            model = from_document(*read_archive(file))
        model = model.estimators if isinstance(model, EstimatorsByTarget) else model
        estimators = _estimators(model)
        if not (estimators and all(each.__sklearn_is_fitted__() for each in estimators)):
            raise Damaged("it holds no fitted estimator")
    except UnusableModel as error:
        raise InputError(f"Cannot load {path}: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot load {path}: {error.strerror}. Check the name.") from error
    note_sources(model, [Path(path)])
    return model


def note_sources(model: object, paths: Iterable[Path]) -> None:
    """The files whose rows the model holds."""
    _SOURCES.update(dict.fromkeys(_estimators(model), [path.absolute() for path in paths]))  # noqa: RUF024


@contextmanager
def replacing_from(estimators: Iterable[BaseEstimator], path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """As `replacing`, for a file that shows the estimators' rows: it is no more open than their sources."""
    outer = current_run()
    with nullcontext(outer) if outer.outputs or outer.sources else guarded_run() as run:
        run.sources += [source for each in estimators for source in _SOURCES.get(each, ())]
        with replacing(path) as file:
            yield file


def _estimators(model: object) -> list[BaseEstimator]:
    """Empty for anything but an estimator, or estimators by name."""
    named = model if isinstance(model, Mapping) else {"": model}
    usable = all(isinstance(name, str) and isinstance(each, BaseEstimator) for name, each in named.items())
    return list(named.values()) if usable else []
