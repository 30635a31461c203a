"""Priors that run the user's own code."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fewlabel._arrays import Floats, Ints
from fewlabel._messages import InputError
from fewlabel._spectral.functions import Function, Sum
from fewlabel._spectral.kernels import FeatureKernel, Kernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted, setting
from fewlabel.priors._base import InSpace, KernelPrior, TeacherPrior
from fewlabel.priors._distance import Matern, radial
from fewlabel.priors._spaces import Space


@setting("Custom")
class Custom(InSpace, KernelPrior):
    """Any positive semi-definite kernel. A model that holds it cannot be saved.

    Parameters
    ----------
    function : callable
        `function(X, Z)` maps arrays of shapes (n, d) and (m, d) to the kernel's values, of shape (n,
        m).

    Examples
    --------
    >>> from fewlabel import SpectralClassifier, priors
    >>> X, y = [[1.2], [1.4], [7.9], [8.3]], ["ash", None, "oak", None]
    >>> prior = priors.Custom(lambda X, Z: X @ Z.T)
    >>> SpectralClassifier(prior).fit(X, y).predict([[1.3], [8.0]]).tolist()
    ['ash', 'oak']
    """

    function: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        _need(self.function, "__call__", "Custom takes a function (X, Z) -> kernel matrix")

    def _kernels(self, pool: Pool) -> list[Kernel]:
        return [_CustomKernel(pool, self._space(pool).route, self.function)]


@setting("Teacher")
class Teacher(TeacherPrior):
    """Any scikit-learn estimator, fitted on the numeric matrix of the labeled rows.

    Parameters
    ----------
    estimator : estimator
        A classifier for classes, a regressor for a quantity. It is cloned for each fit. A model that
        holds another library's estimator cannot be saved.

    Examples
    --------
    >>> from fewlabel import SpectralClassifier, priors
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[1.2], [1.4], [7.9], [8.3]], ["ash", None, "oak", None]
    >>> prior = priors.Teacher(LogisticRegression())
    >>> SpectralClassifier(prior).fit(X, y).predict([[1.3], [8.0]]).tolist()
    ['ash', 'oak']
    """

    estimator: Any

    def __post_init__(self) -> None:
        _need(self.estimator, "predict", "Teacher takes a scikit-learn classifier or regressor")

    def _fit(self, pool: Pool, labels: Labels) -> Function:
        if labels.classify != (hasattr(self.estimator, "predict_proba") or is_classifier(self.estimator)):
            wanted = "classifier" if labels.classify else "regressor"
            raise InputError(f"This model's Teacher must be a {wanted}, got {type(self.estimator).__name__}.")
        weighted = bool(np.ptp(labels.weights))
        if weighted and not has_fit_parameter(self.estimator, "sample_weight"):
            # Repeating rows in proportion to their weight, lest a risk be dropped without a word.
            repeats = np.diff(np.floor(2 * labels.weights.cumsum() + 0.5), prepend=0).astype(int)
            labels, weighted = labels[np.repeat(np.arange(len(labels)), repeats)], False
        y = labels.y
        if np.ptp(y) == 0:  # most estimators refuse such a fold
            return Sum((), labels.targets[0])
        estimator, weights = clone(self.estimator), {"sample_weight": labels.weights} if weighted else {}
        estimator.fit(pool.rows.matrix[labels.rows], y, **weights)
        return EstimatorFunction(
            estimator, np.unique(y) if labels.classify else None, labels.targets.shape[1]
        )


@setting("Encoded")
class Encoded(KernelPrior):
    """Rows are alike if `transformer` maps them close together.

    Parameters
    ----------
    transformer : object with a `transform` method
        It sees the rows of `X` just as they were given. One that is already fitted is used as it is;
        any other is fitted on a sample of the rows, without their labels.
    """

    transformer: Any

    def __post_init__(self) -> None:
        _need(self.transformer, "transform", "Encoded takes an object with a transform method")

    def _uses_unlabeled(self) -> bool:
        return not _is_fitted(self.transformer)

    def _reads_table(self) -> bool:
        return True

    def _kernels(self, pool: Pool) -> list[Kernel]:
        transformer = self.transformer
        if not _is_fitted(transformer):
            transformer = clone(transformer).fit(pool.rows.subset(pool.sample()).as_given())
        route = (Transform(transformer),)
        width = pool.rows[route].shape[1]
        space = Space(pool, route, np.arange(width), np.ones(width, bool))
        curved = [radial(space, "matern", distances) for distances in Matern._distances]
        return [*curved, FeatureKernel.linear(pool, route)]


@dataclass(frozen=True, eq=False)
class _CustomKernel(Kernel):
    route: Route
    function: Any

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        points = self.pool.rows[self.route]
        return _evaluate(self.function, points[rows], points[centres])

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        return CustomExpansion(self.route, self.function, self.pool.rows[self.route][centres], coefficients)


@fitted("CustomExpansion")
class CustomExpansion(Function):
    route: Route
    function: Any
    centres: Floats
    coefficients: Floats

    def __call__(self, rows: Rows) -> Floats:
        points, values = rows[self.route], np.empty((len(rows), self.coefficients.shape[1]))

        def fill(tile: slice) -> None:
            values[tile] = _evaluate(self.function, points[tile], self.centres) @ self.coefficients

        rows.machine.for_tiles(fill, len(rows), rows.machine.tile_rows(8 * len(self.centres)))
        return values


@fitted("Taught")
class EstimatorFunction(Function):
    estimator: Any
    classes: Ints | None  # those that its labels held
    outputs: int

    def __call__(self, rows: Rows) -> Floats:
        if self.classes is not None and hasattr(self.estimator, "predict_proba"):
            scores = np.zeros((len(rows), self.outputs))
            scores[:, self.classes] = self.estimator.predict_proba(rows.matrix)
            return scores
        predicted = np.reshape(self.estimator.predict(rows.matrix), (-1, 1))
        return (predicted if self.classes is None else predicted == np.arange(self.outputs)).astype(float)


@fitted("Transform")
class Transform:
    transformer: Any

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        output = self.transformer.transform(rows.as_given())
        points = np.asarray(output.toarray() if issparse(output) else output, dtype=float)
        if points.ndim != 2 or len(points) != len(rows) or not np.isfinite(points).all():
            raise InputError(
                f"Encoded's transformer must give finite numbers, one row for each of the {len(rows)} "
                f"rows; {type(self.transformer).__name__} gave shape {points.shape}."
            )
        return points


def _evaluate(function: Any, rows: Floats, centres: Floats) -> Floats:
    values = np.asarray(function(rows.astype(float), centres.astype(float)), dtype=float)
    if values.shape != (len(rows), len(centres)) or not np.isfinite(values).all():
        raise InputError(
            f"Custom's function must give finite numbers of shape {(len(rows), len(centres))} for these "
            f"rows; it gave shape {values.shape}."
        )
    return values


def _is_fitted(transformer: Any) -> bool:
    if not hasattr(transformer, "__sklearn_tags__"):
        return True
    try:
        check_is_fitted(transformer)
    except NotFittedError:
        return False
    return True


def _need(given: object, method: str, rule: str) -> None:
    if isinstance(given, type) or not hasattr(given, method):
        raise InputError(f"{rule}, got {given!r}.")
