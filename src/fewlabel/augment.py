"""Changes that leave a row what it is. `priors.Views` turns one into a kernel.

They act on source columns, so a category's whole code is masked or replaced, never a part of it.
Under `preprocess="auto"` quantities are z-scores, and 0 stands for the mean or for "unknown".
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fewlabel._arguments import check_number
from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.plain_arrays import as_numbers
from fewlabel._messages import InputError
from fewlabel._stored import setting

__all__ = ["Augmentation", "BlockMask", "Corrupt", "Mask", "Noise"]


@dataclass(frozen=True)
class _Stage:
    """The matrix that views are made of."""

    rows: Floats  # a sample, for the columns' marginal distributions
    source: Ints  # per matrix column, its source column
    continuous: Bools

    @property
    def n_sources(self) -> int:
        return int(self.source.max()) + 1


class Augmentation(ABC):
    """The base class, for type annotations and `isinstance`.

    Write your own as a function `(X, rng) -> X`, not as a subclass.
    """

    def __call__(self, X: Any, rng: np.random.Generator | int | None = None) -> Floats:
        """Draw one view of each row.

        Parameters
        ----------
        X : array of shape (rows, columns)
            Finite numbers.
        rng : Generator or int, optional
            The source of randomness, or its seed.

        Returns
        -------
        ndarray
            The views, in the shape of `X`.
        """
        X = as_numbers(X, "X", (2,)).astype(float, copy=False)
        stage = _Stage(X, np.arange(X.shape[1]), np.ones(X.shape[1], bool))
        return _views(self, X, stage, np.random.default_rng(rng))

    @abstractmethod
    def _draw(self, count: int, stage: _Stage, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """(count, columns) factors and shifts: a view is row · factor + shift, whatever the row."""


_AnyAugmentation: TypeAlias = Augmentation | Callable[[Floats, np.random.Generator], Floats]


@setting("Noise")
class Noise(Augmentation):
    """Adds Gaussian noise to each quantity. Categories stay as they are.

    Parameters
    ----------
    sigma : float
        Its standard deviation, above 0.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import augment
    >>> print(augment.Noise(0.5)(np.zeros((1000, 2)), rng=0).std().round(1))
    0.5
    """

    sigma: float

    def __post_init__(self) -> None:
        check_number(self.sigma, "sigma", above=0)

    def _draw(self, count: int, stage: _Stage, rng: np.random.Generator) -> tuple[Floats, Floats]:
        shifts = self.sigma * stage.continuous * rng.standard_normal((count, len(stage.source)))
        return np.ones_like(shifts), shifts


@dataclass(frozen=True)
class _AtRate(Augmentation):
    """Changes a share of the columns.

    Parameters
    ----------
    rate : float
        From 0 to below 1.
    """

    rate: float

    def __post_init__(self) -> None:
        check_number(self.rate, "rate", least=0, below=1)

    def _spared(self, count: int, stage: _Stage, rng: np.random.Generator) -> Floats:
        return (rng.random((count, stage.n_sources)) >= self.rate).astype(float)[:, stage.source]


@setting("Mask")
class Mask(_AtRate):
    """Sets each column to 0 with probability `rate`.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import augment
    >>> print(augment.Mask(0.3)(np.ones((1000, 2)), rng=0).mean().round(1))
    0.7
    """

    def _draw(self, count: int, stage: _Stage, rng: np.random.Generator) -> tuple[Floats, Floats]:
        factors = self._spared(count, stage, rng)
        return factors, np.zeros_like(factors)


@setting("Corrupt")
class Corrupt(_AtRate):
    """Replaces each column, with probability `rate`, by its value in a random row, as SCARF does."""

    def _draw(self, count: int, stage: _Stage, rng: np.random.Generator) -> tuple[Floats, Floats]:
        factors = self._spared(count, stage, rng)
        donors = rng.integers(len(stage.rows), size=(count, stage.n_sources))[:, stage.source]
        return factors, (1 - factors) * np.take_along_axis(stage.rows, donors, axis=0)


@setting("BlockMask")
class BlockMask(_AtRate):
    """Sets a run of ⌈rate · columns⌉ adjacent columns to 0, at a random place.

    Parameters
    ----------
    flip : bool
        Whether each other quantity also changes sign with probability rate / 2.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import augment
    >>> augment.BlockMask(0.4)(np.ones((3, 5)), rng=0).sum(axis=1)
    array([3., 3., 3.])
    """

    flip: bool = False

    def _length(self, n_columns: int) -> int:
        return int(np.ceil(self.rate * n_columns - 1e-9))

    def _draw(self, count: int, stage: _Stage, rng: np.random.Generator) -> tuple[Floats, Floats]:
        length = self._length(stage.n_sources)
        offsets = stage.source - rng.integers(stage.n_sources - length + 1, size=(count, 1))
        factors = ((offsets < 0) | (offsets >= length)).astype(float)
        if self.flip:
            flipped = (rng.random((count, stage.n_sources)) < self.rate / 2)[:, stage.source]
            factors[flipped & stage.continuous] *= -1
        return factors, np.zeros_like(factors)


def _views(augmentation: _AnyAugmentation, rows: Floats, stage: _Stage, rng: np.random.Generator) -> Floats:
    """An independent view of each row."""
    if isinstance(augmentation, Augmentation):
        factors, shifts = augmentation._draw(len(rows), stage, rng)
        return rows * factors + shifts
    return _checked_views(augmentation, rows, rng)


def _checked_views(function: Callable[..., Any], rows: Floats, rng: np.random.Generator) -> Floats:
    views = np.asarray(function(rows.copy(), rng), dtype=float)
    if views.shape != rows.shape or not np.isfinite(views).all():
        raise InputError(
            f"An augmentation(X, rng) must return finite numbers in X's shape {rows.shape}; "
            f"this one returned shape {views.shape}."
        )
    return views


def _check_augmentation(augmentation: object) -> None:
    if isinstance(augmentation, type) or not callable(augmentation):
        raise InputError(
            "augmentation must be one of fewlabel.augment, such as Noise(0.5), or a function (X, rng) -> X; "
            f"got {augmentation!r}."
        )
