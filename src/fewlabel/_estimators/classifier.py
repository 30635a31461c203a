"""Classes from few labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._errors import InputError
from fewlabel._estimators.any_size import Method
from fewlabel._estimators.few_labels import FewLabelEstimator
from fewlabel._learn.assess.support import Support
from fewlabel._learn.outcome import Outcome, for_classes
from fewlabel._learn.predictor import ClassPredictor, in_batches
from fewlabel._learn.robust.objective import Objective
from fewlabel._learn.training import Training
from fewlabel._spectral.rows import Rows
from fewlabel._stored import listed
from fewlabel._target.label_arrays import encode_classes
from fewlabel._target.target_column import MAX_CLASSES


@listed("SpectralClassifier")
class SpectralClassifier(ClassifierMixin, FewLabelEstimator):
    """Predicts classes from a table in which few rows have a label.

    Each prior says which rows are alike. A ridge head is fitted on each, and the heads are blended
    and calibrated on held-out predictions.

    Parameters
    ----------
    prior : "auto", one of `fewlabel.priors`, or a list of those. With "precomputed", `X` is a
        sparse matrix of links, or a dense kernel, from its rows to the training rows.
    filter : "auto", or one of `fewlabel.filters`.
    effort : "fast", "default" or "best": how much time to trade for accuracy.
    risk : one of `fewlabel.risks`; None is the mean.
    loss : "squared", "logistic" or "polynomial".
    logit_adjustment : "additive" takes the classes' shares out of the prediction, and "multiplicative"
        demands wider margins of small groups.
    oversample : an augmentation that makes synthetic labeled rows for small groups.
    preprocess : "auto" types each column, a `ColumnRules` overrules its guesses, and None takes a
        numeric array as it is.
    unlabeled : a value of `y` that also means "no label", such as scikit-learn's -1.
    memory : the budget for working arrays.
    n_jobs : the number of threads; None uses all cores.
    device : "cpu", or a PyTorch device such as "cuda" for the kernel products and the neighbour search.
    random_state : the seed.
    verbose : show progress on stderr during long work.

    Attributes
    ----------
    classes_ : the sorted classes, in the labels' own type.
    assessment_ : the estimated error, its interval and each prior's weight.
    transduction_ : per training row, its label, or else its prediction.
    held_out_ : per labeled row, the class predicted without its label; None elsewhere.
    label_doubt_ : per labeled row, from 0 to 1, how much its label looks wrong; NaN elsewhere.
    columns_, notices_ : how each column was read, and the guesses that this took.
    """

    classes_: NDArray[Any]
    _predictor: ClassPredictor

    def __init__(
        self,
        prior: Any = "auto",
        filter: Any = "auto",
        *,
        effort: str = "default",
        risk: Any = None,
        loss: Any = "squared",
        logit_adjustment: Any = None,
        oversample: Any = None,
        preprocess: Any = "auto",
        unlabeled: Any = None,
        memory: str | int = "2GB",
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            prior,
            filter,
            effort=effort,
            risk=risk,
            oversample=oversample,
            preprocess=preprocess,
            unlabeled=unlabeled,
            memory=memory,
            n_jobs=n_jobs,
            device=device,
            random_state=random_state,
            verbose=verbose,
        )
        self.loss = loss
        self.logit_adjustment = logit_adjustment

    def predict(self, X: Any, *, links: Any = None) -> NDArray[Any]:
        """The likeliest class of each row."""
        return self._for_classes(type(self)._predictions, X, links)

    def predict_proba(self, X: Any, *, links: Any = None) -> Floats:
        """Calibrated probabilities, with a column for each of `classes_`."""
        return self._for_classes(type(self)._probabilities, X, links)

    def predict_set(self, X: Any, coverage: float = 0.9, *, links: Any = None) -> Bools:
        """Rows × classes: a set that holds the true class for about that share of the rows."""
        return self._for_classes(partial(type(self)._sets, coverage=coverage), X, links)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, links: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        labels, predicted, weights = self._labeled_part(X, y, sample_weight, links)
        return float(np.average(labels.astype(object) == predicted.astype(object), weights=weights))

    def _for_classes(self, method: Method, X: Any, links: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return self._results(method, X, links, self.classes_)

    def _sets(self, rows: Rows, coverage: float) -> Bools:
        return self._predictor.sets(self._probabilities(rows), coverage)

    def _probabilities(self, rows: Rows) -> Floats:
        return in_batches(self._predictor.probabilities, rows, len(self.classes_), verbose=self.verbose)

    def _predict_encoded(self, rows: Rows) -> Ints:
        def likeliest(batch: Rows) -> Floats:
            return self._predictor.probabilities(batch).argmax(axis=1, keepdims=True)

        return in_batches(likeliest, rows, 1, verbose=self.verbose)[:, 0].astype(np.int32)

    def _objective(self, groups: Ints | None) -> Objective:
        return replace(super()._objective(groups), loss=self.loss, logit_adjustment=self.logit_adjustment)

    def _encode(self, values: NDArray[Any], known: Bools, used: Bools) -> Ints:
        codes = np.zeros(len(values), np.int32)
        self.classes_, codes[known] = encode_classes(values, known)
        if np.ptp(codes[used]) == 0:
            only = self.classes_.tolist()[codes[used][0]]
            raise InputError(f"The labels hold only one class, {only!r}. Label a row of another class.")
        if len(self.classes_) > MAX_CLASSES:
            raise InputError(
                f"y has {len(self.classes_):,} classes and the limit is {MAX_CLASSES:,}. "
                "Merge some, or use SpectralRegressor for a quantity."
            )
        return codes

    def _decode(self, encoded: NDArray[Any]) -> NDArray[Any]:
        return self.classes_[encoded]

    def _targets(self, encoded: NDArray[Any]) -> tuple[Floats, float]:
        self._machine().require(64 * len(encoded) * len(self.classes_), "This many labels and classes")
        return (encoded[:, None] == np.arange(len(self.classes_))).astype(float), 0.0

    def _conclude(
        self, training: Training, table: Rows, encoded: NDArray[Any], groups: Sequence[Any]
    ) -> Outcome[Any]:
        outcome = for_classes(training, self.classes_.tolist(), groups, Support.fit(table, training.pool))
        self._predictor = outcome.predictor
        return outcome

    def _as_labels(self, held_out: Floats) -> tuple[NDArray[Any], Any]:
        return self.classes_[held_out.argmax(axis=1)].astype(object), None
