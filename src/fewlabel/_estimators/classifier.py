"""Classes from few labels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.featurizer import Featurizer, hint_key
from fewlabel._estimators.any_size import FitSample
from fewlabel._estimators.few_labels import FewLabelEstimator, Fit, NotKept, Reading, fitted_model
from fewlabel._learn.assess.assessment import COPIED, Assessment
from fewlabel._learn.assess.judging import judging
from fewlabel._learn.model.fitted_model import FittedModel, LabeledRows
from fewlabel._learn.model.hinted import HintResult, from_hints_alone
from fewlabel._learn.model.named_classes import (
    NAMES_UNREAD,
    from_names_alone,
    reads_names,
    train_with_names,
    unassessed,
    without_own_name,
)
from fewlabel._learn.model.outcome import Given
from fewlabel._learn.model.predictor import Predictor
from fewlabel._learn.model.ratings import in_order
from fewlabel._learn.model.row_reader import RowWise
from fewlabel._learn.select.heads import Head
from fewlabel._learn.select.objective import Objective
from fewlabel._learn.select.training import Training
from fewlabel._messages import InputError, with_code
from fewlabel._spectral.pool import Effort, draw_pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import listed
from fewlabel._target.hint_columns import NO_CLASSES, added_classes, with_hint_gaps, with_hints
from fewlabel._target.label_arrays import check_two_classes, encode_classes, mistakes
from fewlabel._target.leakage import GivenLabels
from fewlabel._target.target_column import MAX_CLASSES, class_names
from fewlabel._target.tasks import Classes, Encoded, TargetTask

_FEWEST_TO_COMPARE = 100  # labels
_EVEN = 0.85


def _may_be_plain(model: FittedModel) -> bool:
    """Whether it has hints that are no leak, and other columns for them to interact with."""
    if not (model.hints and model.reader.layout.plain_positions) or len(model.labeled) < _FEWEST_TO_COMPARE:
        return False
    # Where the blanks have fewer hints than the labeled rows, only a fit with hints allows for that.
    judges = max(len(model.labeled) - model.assessment.n_chosen, 1)
    even = all(each.share > _EVEN * min(each.judged / judges, 1) for each in model.hints.columns)
    return even and not with_code(model.assessment.warnings, "label-leakage", COPIED)


def _clearly_better(model: FittedModel, other: FittedModel) -> bool:
    """By more than the standard error of a count of mistakes."""
    own, others = (np.sum(each.labeled.held_out != each.labeled.labels) for each in (model, other))
    return bool(own + np.sqrt(own) < others)


@listed("SpectralClassifier")
class SpectralClassifier(ClassifierMixin, FewLabelEstimator):
    """Predicts classes from a table in which few rows have a label.

    Each prior says which rows are alike. A ridge head is fitted on each, and the heads are blended
    and calibrated on held-out predictions.

    Parameters
    ----------
    classes : list or dict, optional
        The names of the classes, such as ["billing", "outage"], for a table with text. Rows that resemble
        a name lean to its class, so a class needs no label, and `y` may be None. Without labels of two
        classes there is no error estimate. A dict gives each name a description, which rows resemble too.
    hints : str or list of str, optional
        Columns of `X` with guesses at the class, such as a language model's. With `prior="auto"`, a column
        of class names that agrees with the labels is found without this. `y` may then be None, and a later
        table may lack the columns.
    loss : {"squared", "logistic", "polynomial"} or callable, default="squared"
        The loss that the heads minimise. A function maps an array of margins to their losses, or to
        (losses, derivatives): see `fewlabel.losses`. A saved model predicts without it.
    logit_adjustment : {"additive", "multiplicative"}, optional
        "additive" takes the classes' shares out of the prediction, and "multiplicative" demands wider
        margins of small groups.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, in the labels' own type.
    held_out_proba_ : ndarray of shape (n_rows, n_classes)
        Per labeled row, its probabilities as predicted without its label; NaN elsewhere.
    hints_ : tuple
        For each column of hints, its name (`column`), and its `error` and `interval` by the labels.

    Examples
    --------
    >>> from fewlabel import SpectralClassifier
    >>> X = [[0.1], [0.3], [0.2], [0.4], [5.1], [5.3], [5.2], [5.4]]
    >>> y = ["low", None, "low", None, "high", None, "high", None]
    >>> model = SpectralClassifier(effort="fast").fit(X, y)
    >>> model.transduction_.tolist()
    ['low', 'low', 'low', 'low', 'high', 'high', 'high', 'high']
    >>> model.predict([[5.0]]).tolist()
    ['high']
    """

    classes: Any
    hints: Any = None
    loss: Any
    logit_adjustment: Any
    _only_to_fit = ("loss",)

    def __init__(
        self,
        prior: Any = "auto",
        filter: Any = "auto",
        *,
        effort: str = "default",
        ridge: Any = "auto",
        risk: Any = None,
        classes: Any = None,
        hints: Any = None,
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
        self._keep_parameters(locals())

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted classes, in the labels' own type."""
        return cast(Classes, fitted_model(self).task).classes

    @property
    def hints_(self) -> tuple[HintResult, ...]:
        """For each column of hints, its name (`column`), and its `error` and `interval` by the labels."""
        return report.columns if (report := fitted_model(self).hints) else ()

    @cached_property
    def held_out_proba_(self) -> Floats:
        """Per labeled row, its probabilities as predicted without its label. NaN elsewhere."""
        if (stored := fitted_model(self).labeled.probabilities) is None:
            raise NotKept("This model was saved before held_out_proba_ was kept. Fit it again.")
        probabilities = stored.astype(float)
        return self._per_training_row(probabilities / probabilities.sum(axis=1, keepdims=True), np.nan)

    def predict(self, X: Any, *, links: Any = None) -> NDArray[Any]:
        """Predict the likeliest class of each row.

        Returns
        -------
        ndarray of shape (n_rows,)
            Classes, in the labels' own type.
        """
        return self._results(self._predicting().predict, X, links, self.classes_)

    def predict_proba(self, X: Any, *, links: Any = None) -> Floats:
        """Predict calibrated probabilities.

        A row far outside the range of the training rows gets the classes' shares.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes_`.
        """
        return self._results(self._predicting().outputs, X, links, self.classes_)

    def predict_set(self, X: Any, coverage: float = 0.9, *, links: Any = None) -> Bools:
        """Predict a conformal set of classes for each row.

        Returns
        -------
        ndarray of bool, of shape (n_rows, n_classes)
            True for the classes that remain possible. The likeliest one is always among them.
        """
        sets = partial(self._predicting().conformal_region, coverage=coverage)
        return self._results(sets, X, links, self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, links: Any = None) -> float:
        """Measure the accuracy on the rows that have a label.

        Returns
        -------
        float
            The weighted share of them that is predicted rightly.
        """
        labels, predicted, weights = self._scored(X, y, sample_weight, links)
        return float(np.average(1 - mistakes(labels, predicted), weights=weights))

    def _objective(self, groups: Ints | None) -> Objective:
        head = Head.of(self.loss, self.ridge)
        return replace(super()._objective(groups), head=head, logit_adjustment=self.logit_adjustment)

    def _checked_labels(self, X: Any, y: Any) -> Any:
        return y if self.classes is not None or self._hint_names() else super()._checked_labels(X, y)

    def _trainer(self, read: Reading) -> Callable[..., Training]:
        declared = self.classes is not None or bool(read.added and self._automatic())
        if not (declared or self._automatic()):
            return super()._trainer(read)
        return partial(train_with_names, classes=self._worded(read.task), declared=declared)

    def _concluded(
        self, training: Training, table: Rows, given: Given
    ) -> tuple[Predictor, Assessment, LabeledRows]:
        # Hints that name only the labels' classes cannot help with a class that the labels have missed.
        if self._hint_names() and self.classes is None and training.labels.targets.any(axis=0).all():
            training = replace(training, blend=without_own_name(training.blend, training.labels))
            given = replace(given, nameless=True)
        if self._automatic():
            training = in_order(training, given.task.names, judging(given.came.chosen))
        return super()._concluded(training, table, given)

    def _automatic(self) -> bool:
        return isinstance(self.prior, str) and self.prior == "auto"

    def _hint_names(self) -> list[str]:
        given = () if self.hints is None else self.hints
        return [given] if isinstance(given, str) else list(map(str, np.ravel(given)))

    def _with_hints(self, sample: FitSample, read: Reading, seed: int) -> Reading:
        """With the columns of hints read as such, and the classes that only they name."""
        X, known, named, task = sample.own, sample.known, self._hint_names(), cast(Classes, read.task)
        featurizer, classes = read.reader.featurizer, task.classes
        if not (isinstance(featurizer, Featurizer) and featurizer.layout.standardized and not issparse(X)):
            if named:
                raise InputError("`hints=` needs a dense table with typed columns, as by preprocess='auto'.")
            return read
        labels = GivenLabels(known, read.encoded[known])
        detect = self._automatic()
        featurizer = with_hints(featurizer, X, self.preprocess, labels, task.names, seed, named, detect)
        read = replace(read.through(featurizer, X), named=named)
        open_list = self.classes is None and classes.dtype.kind in "iufOU"
        columns = [read.table.contents[hint_key(j)] for j in featurizer.hints if open_list]
        if not (added := added_classes(columns, task.names, labels, featurizer.missing)):
            return read
        new = np.array(added, np.int64 if classes.dtype.kind in "iuf" and len(classes) else object)
        everything, encoded = np.unique(np.r_[classes, new] if len(classes) else new), read.encoded.copy()
        encoded[known] = np.searchsorted(everything, classes[encoded[known]])
        return replace(read, task=Classes(everything), encoded=encoded, added=added)

    def _results(self, work: RowWise, X: Any, links: Any = None, labels: Any = None) -> NDArray[Any]:
        return super()._results(work, with_hint_gaps(X, self._fitted_reader().featurizer), links, labels)

    def _worded(self, task: TargetTask) -> list[Any]:
        described = self.classes if isinstance(self.classes, Mapping) else {}
        names = cast(Classes, task).classes.tolist()
        return [f"{name}: {text}" if (text := described.get(name)) else name for name in names]

    def _learn(self, sample: FitSample, seed: int, links: Any = None) -> Fit:
        if self.classes is not None or self._hint_names():
            classes, codes = self._classes_and_codes(sample.values, sample.known)
            if len(np.unique(codes[sample.weights > 0])) < 2:
                reader, table = self._fit_reader(sample.X, sample.known, seed, links)
                read = Reading(reader, table, Classes(classes), codes)
                return self._without_labels(sample, self._with_hints(sample, read, seed), seed)
        plain = self._reading(sample, seed, links)
        read = self._with_hints(sample, plain, seed)
        fit = self._trained(sample, read, seed)
        if read.named or not _may_be_plain(fit.model):
            return fit
        # A column of class names may be no guess but a cause, as last year's grade is. The labels decide.
        other = self._trained(sample, plain, seed)
        return other if _clearly_better(other.model, fit.model) else fit

    def _notices(self, model: FittedModel) -> tuple[str, ...]:
        unread = self.classes is not None and not reads_names(model.reader.layout) and not model.hints
        return *super()._notices(model), *[NAMES_UNREAD] * unread

    def _without_labels(self, sample: FitSample, read: Reading, seed: int) -> Fit:
        """From the hints, or else from the names of the classes."""
        reader, table, task = self._for_effort(read.reader), read.table, read.task
        labeled = np.flatnonzero(sample.weights)
        pool = draw_pool(table, labeled, reader.layout, seed, effort=Effort.named(self.effort))
        if hinted := from_hints_alone(pool, reader.featurizer, task.names, read.added):
            predictor, assessment = unassessed(hinted[0], pool, table, len(task.names), "hints", "the hints")
        elif self.classes is None:
            raise InputError(NO_CLASSES)
        else:
            codes, notices = read.encoded[pool.positions[: pool.n_labeled]], reader.featurizer.notices
            predictor, assessment = from_names_alone(pool, table, codes, self._worded(task), notices)
        filled = sample.transduction(read.encoded)
        model = FittedModel(reader, predictor, task, assessment, LabeledRows.none(), filled)
        return Fit(replace(model, hints=hinted[1] if hinted else None), table, False)

    def _classes_and_codes(self, values: NDArray[Any], known: Bools) -> tuple[NDArray[Any], Encoded]:
        codes = np.zeros(len(values), np.int32)
        if self.classes is None and not known.any():
            return np.zeros(0, object), codes
        if self.classes is None:
            classes, codes[known] = encode_classes(values, known)
            return classes, codes
        as_given = np.iterable(self.classes) and not isinstance(self.classes, str)
        names = list(self.classes if as_given else class_names(self.classes))
        if len(set(names)) < 2:
            raise InputError(f"`classes=` needs two names or more, got {self.classes!r}.")
        both = np.array([None, *values[known].tolist(), *names], dtype=object)
        classes, found = encode_classes(both, np.arange(len(both)) > 0)
        codes[known] = found[: -len(names)]
        return classes, codes

    def _encode(self, values: NDArray[Any], known: Bools, used: Bools) -> tuple[Classes, Encoded]:
        classes, codes = self._classes_and_codes(values, known)
        check_two_classes(classes, codes[used])
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"y has {len(classes):,} classes and the limit is {MAX_CLASSES:,}. "
                "Merge some, or use SpectralRegressor for a quantity."
            )
        self._machine().require(64 * int(used.sum()) * len(classes), "This many labels and classes")
        return Classes(classes), codes
