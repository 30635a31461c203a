"""Several tags a row, from few labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel._arrays import Bools, Floats
from fewlabel._columns.frame import is_dask
from fewlabel._estimators.classifier import SpectralClassifier
from fewlabel._estimators.few_labels import FewLabelEstimator, fitted_model
from fewlabel._estimators.regressor import SpectralRegressor
from fewlabel._learn.select.candidates import Candidate
from fewlabel._messages import InputError
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._stored import listed
from fewlabel._target.label_arrays import check_row_order, tag_sets
from fewlabel._target.tasks import Tags, TaskName
from fewlabel.priors import Trees
from fewlabel.priors._clusters import SelfTaught
from fewlabel.priors._trees import Boosting


@listed("SpectralTagger")
class SpectralTagger(FewLabelEstimator):
    """Predicts any number of tags for each row of a table in which few rows have their tags.

    All tags share one blend of priors. Each gets a probability of its own, calibrated on held-out
    predictions. In `assessment_`, `error` is the share of rows with any mistake, and each tag has its
    `precision` and `recall`.

    Attributes
    ----------
    tags_ : list of str
        The sorted tags.
    origin_ : object
        None, except in a model from `fewlabel.fill`: the name of its `target` column, and how it was spelt.

    Examples
    --------
    >>> from fewlabel import SpectralTagger
    >>> X = [[0.1], [0.3], [0.2], [0.4], [5.1], [5.3], [5.2], [5.4]]
    >>> y = [[], None, [], None, ["tall", "old"], None, ["old", "tall"], None]
    >>> SpectralTagger(effort="fast").fit(X, y).predict([[0.2], [5.2]])
    [[], ['old', 'tall']]
    """

    filter = ridge = "auto"
    risk = oversample = unlabeled = None

    def __init__(
        self,
        *,
        prior: Any = "auto",
        effort: str = "default",
        preprocess: Any = "auto",
        memory: str | int = "2GB",
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def tags_(self) -> list[str]:
        """The sorted tags."""
        return fitted_model(self).task.names

    def predict(self, X: Any, *, links: Any = None) -> list[list[str]]:
        """Predict each row's tags: those more likely than not.

        If every labeled row had a tag, each row gets at least its likeliest. It takes no Dask table.

        Returns
        -------
        list of lists of str
            Each row's tags, sorted.
        """
        return list(self._results(self._predicting().predict, _in_memory(X), links))

    def predict_proba(self, X: Any, *, links: Any = None) -> Floats:
        """Predict a calibrated probability for each tag.

        Returns
        -------
        ndarray of shape (n_rows, n_tags)
            A column for each of `tags_`. A row need not add up to 1.
        """
        return self._results(self._predicting().outputs, X, links, self.tags_)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, links: Any = None) -> float:
        """Measure the share of the labeled rows that get exactly their tags.

        Parameters
        ----------
        y : sequence of n_rows lists of str
            Each row's tags. Rows with None or NaN do not count.

        Returns
        -------
        float
            What `1 - assessment_.error` estimates.
        """
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        sets, predicted, weights = self._scored(X, self._checked_labels(X, y), sample_weight, links)
        right = [given == set(found) for given, found in zip(sets, predicted, strict=True)]
        return float(np.average(right, weights=weights))

    def _checked_labels(self, X: Any, y: Any) -> NDArray[np.object_]:
        _in_memory(X)
        return np.fromiter(tag_sets(y), object)

    def _encode(self, values: NDArray[Any], known: Bools, used: Bools) -> tuple[Tags, Bools]:
        if len(set(values[used])) < 2:
            raise InputError("The labeled rows do not differ in their tags. Label a row that has others.")
        tags = tuple(sorted(frozenset[str]().union(*values[known])))
        self._machine().require(64 * int(used.sum()) * len(tags), "This many labels and tags")
        has = np.zeros((len(values), len(tags)), bool)
        has[known] = [[tag in own for tag in tags] for own in values[known]]
        return Tags(tags, never_empty=all(values[used])), has

    def _candidates(self, pool: Pool, zero: float, labels: Labels) -> Sequence[Candidate]:
        """Without those that take each row to have exactly one class."""
        return [
            replace(each, name="trees", prior=Trees()) if isinstance(each.prior, Boosting) else each
            for each in super()._candidates(pool, zero, labels)
            if not isinstance(each.prior, SelfTaught)
        ]


ESTIMATORS: dict[TaskName, type[FewLabelEstimator]] = {
    "classify": SpectralClassifier,
    "regress": SpectralRegressor,
    "tags": SpectralTagger,
}


def _in_memory(X: Any) -> Any:
    if is_dask(X):
        raise InputError("With Dask, a tagger offers only predict_proba. Call compute() on X.")
    return X
