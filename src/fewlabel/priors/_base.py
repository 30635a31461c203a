"""What a prior is, and the three ways in which one can meet the labels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from fewlabel._arguments import check_choice
from fewlabel._messages import InputError
from fewlabel._spectral.functions import Function
from fewlabel._spectral.kernels import Kernel, LearnedKernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel.priors._spaces import SPACES, Columns, Space, SpaceName, raw


class Prior:
    """A belief about which rows are alike. A frozen value: fitting never changes it.

    Give one prior, or a list for the labels to blend, to a predictor. Many priors take a `space`:

    - "values": the encoded columns, with outliers pulled in if they were standardised.
    - "unskewed": the same, with skewed quantities made more symmetric first.
    - "ranks": each quantity's rank among all rows.
    - "curves": the ranks and a few cosines of each, so that a linear kernel fits curves.
    - "whitened": the values, shrunk in the directions in which neighbouring rows differ.

    Examples
    --------
    >>> from fewlabel import SpectralClassifier, priors
    >>> X, y = [[1.2], [1.4], [7.9], [8.3]], ["ash", None, "oak", None]
    >>> prior = [priors.Gaussian(), priors.Linear(space="ranks")]
    >>> SpectralClassifier(prior).fit(X, y).predict([[1.3], [8.0]]).tolist()
    ['ash', 'oak']
    """

    def _uses_unlabeled(self) -> bool:
        """Whether unlabeled rows shape it, beyond simple statistics of the columns."""
        return False

    def _reads_table(self) -> bool:
        """Whether it predicts from the rows as the user gave them, and not from their matrix."""
        return False


class KernelPrior(Prior, ABC):
    """Needs no labels, so leave-one-out is exact and the encoder can take it."""

    @abstractmethod
    def _kernels(self, pool: Pool) -> list[Kernel]:
        """Alternatives for the labels to choose from. The first is the choice without labels."""


class LearnedPrior(Prior, ABC):
    """A kernel that has seen labels, so it is learned anew for each fold, and averaged for the final fit."""

    @abstractmethod
    def _learn(self, pool: Pool, labels: Labels) -> LearnedKernel: ...


class TeacherPrior(Prior, ABC):
    """A whole predictor with no kernel, which joins the blend through held-out folds."""

    @abstractmethod
    def _fit(self, pool: Pool, labels: Labels) -> Function: ...

    def _fit_final(self, pool: Pool, labels: Labels, fold_fits: Sequence[Function]) -> Function:
        """The final predictor, given all the labels and the predictors of the folds."""
        return self._fit(pool, labels)


@dataclass(frozen=True, kw_only=True)
class OnColumns(Prior):
    """A prior that looks at some of the columns, or at all of them.

    Parameters
    ----------
    columns : name, position or sequence of them, optional
        The columns to look at; all by default.
    """

    columns: Columns = None

    def __post_init__(self) -> None:
        if self.columns is not None:
            # A lone name is a sequence too, of its letters.
            columns = (self.columns,) if isinstance(self.columns, str | Integral) else tuple(self.columns)
            if not columns or any(isinstance(column, bool | np.bool_) for column in columns):
                raise InputError(
                    "columns must give at least one column's name or position, or be None for all."
                )
            object.__setattr__(self, "columns", columns)


@dataclass(frozen=True, kw_only=True)
class InSpace(OnColumns):
    """A prior that compares rows by their values, unskewed values, ranks, curves or whitened values.

    Parameters
    ----------
    space : {"values", "unskewed", "ranks", "curves", "whitened"}, default "values"
        How rows are compared; see `Prior`.
    """

    space: SpaceName = "values"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.space, "space", list(SPACES))

    def _uses_unlabeled(self) -> bool:
        return self.space == "whitened"

    def _space(self, pool: Pool) -> Space:
        return SPACES[self.space](raw(pool, self.columns))


def label_free(prior: object, user: str) -> KernelPrior:
    if isinstance(prior, KernelPrior):
        return prior
    if isinstance(prior, Prior):
        raise InputError(
            f"{type(prior).__name__} learns from labels, so {user} cannot take it. "
            "Give it to a predictor, in the list of priors."
        )
    raise InputError(f"{user} takes one of fewlabel.priors, such as priors.Gaussian(), got {prior!r}.")
