"""What the classifier, the regressor and the tagger share: above all, the fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.featurizer import Featurizer, with_further_encoders
from fewlabel._columns.frame import is_dask
from fewlabel._columns.slicing import numbered, spread
from fewlabel._columns.sparse import Projection
from fewlabel._compute.machine import single_threaded_blas
from fewlabel._dask import PartitionScan, sent_once, spread_out
from fewlabel._estimators.any_size import NO_LINKS, AnySizeEstimator, FitSample, all_rows, draw
from fewlabel._estimators.base import ReadLabels, Scored, seed_from
from fewlabel._learn.assess.assessment import Assessment
from fewlabel._learn.assess.drift import ColumnProfile
from fewlabel._learn.assess.judging import Provenance
from fewlabel._learn.model.fitted_model import FittedModel, LabeledRows
from fewlabel._learn.model.hinted import train_with_hints
from fewlabel._learn.model.outcome import Given, conclude
from fewlabel._learn.model.precedents import Precedents
from fewlabel._learn.model.predictor import Predictor
from fewlabel._learn.model.row_reader import LazyRows, RowReader, SharedTable, by_rows, featurized, in_chunks
from fewlabel._learn.model.student import Student
from fewlabel._learn.model.targets import head_targets, with_first_labels, without_typos
from fewlabel._learn.select.candidates import Candidate, candidates_for
from fewlabel._learn.select.heads import Head
from fewlabel._learn.select.holdout import labels_of
from fewlabel._learn.select.objective import LEFT_OUT, Objective
from fewlabel._learn.select.training import IDLE_WEIGHTS, Training, train
from fewlabel._messages import InputError, warn, with_code
from fewlabel._pretrained.encoder_choice import WITHOUT_ENCODER
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Effort, Pool, draw_pool
from fewlabel._spectral.rows import Rows
from fewlabel._target.label_arrays import (
    as_units,
    as_weights,
    check_enough_labels,
    check_one_per_row,
    check_row_order,
    has_entries,
    named_groups,
    required,
    scorable,
    values_and_mask,
    warn_of_marker,
)
from fewlabel._target.label_style import Origin
from fewlabel._target.leakage import LEAK_KEPT, GivenLabels, without_leaks
from fewlabel._target.tasks import Encoded, TargetTask
from fewlabel.risks import Mean

_NOT_STORED = ("held_out_", "held_out_proba_", "label_doubt_", "_partitions")
_FEWEST_FOR_A_STUDENT = 20_000  # Of fewer blanks, the fit has encoded half already.


class NotKept(InputError, AttributeError):
    """An attribute that this model lacks. `hasattr` expects an AttributeError for those."""


class Fit(NamedTuple):
    model: FittedModel
    table: Rows  # the sample's
    reads_table: bool  # predicting will need the rows as the user gave them


@dataclass(frozen=True)
class Reading:
    """A sample's columns and labels, as they are learned from."""

    reader: RowReader
    table: Rows
    task: TargetTask
    encoded: Encoded  # per row, its label, or anything where there is none
    named: Sequence[str] = ()  # the columns of hints that the user named
    added: Sequence[str] = ()  # the classes that only hints name

    def through(self, featurizer: Featurizer | Projection, X: Any) -> "Reading":
        table = self.table
        if featurizer.layout is not self.reader.layout:
            table = replace(featurized(X, featurizer, table.machine), links=table.links)
        return replace(self, reader=replace(self.reader, featurizer=featurizer), table=table)


class FewLabelEstimator(AnySizeEstimator, ABC):
    """What the classifier, the regressor and the tagger share.

    Parameters
    ----------
    prior : "auto", "precomputed", prior or list of priors, default="auto"
        Which rows are alike: see `fewlabel.priors`. With "precomputed", `X` is a sparse matrix of links,
        or a dense kernel, from its rows to the training rows.
    filter : "auto" or filter, default="auto"
        How much each eigenfunction counts: see `fewlabel.filters`.
    effort : {"fast", "default", "best"}, default="default"
        How much time to trade for accuracy. "best" adds two encoders to the automatic one for English text,
        which needs the extra `models` and a download of 570 MB. On other tables it gains next to nothing.
    ridge : "auto", float or list of float, default="auto"
        The heads' penalty, or those to choose from. A head minimises the sum of the rows' losses plus
        ridge · ‖f‖² (half of that under a margin loss), with its kernel scaled to unit variance.
    risk : risk, optional
        Whose errors matter: see `fewlabel.risks`. None is the mean.
    oversample : augmentation, optional
        One of `fewlabel.augment`, to make synthetic labeled rows for small groups.
    unlabeled : scalar, optional
        A value of `y` that also means "no label", such as scikit-learn's -1.
    device : str, default="cpu"
        A PyTorch device, such as "cuda", for the kernel products and the neighbour search.

    Attributes
    ----------
    assessment_ : Assessment
        The estimated error, its interval and each prior's weight.
    ridge_ : dict
        For each prior with a kernel, the penalty that was chosen most often.
    transduction_ : ndarray of shape (n_rows,)
        Per training row, its label or else its prediction. It is worked out on first use, from a numeric
        copy of the table; or during `fit`, if that copy would take over half of `memory`.
    held_out_ : ndarray of shape (n_rows,)
        Per labeled row, what is predicted without its label; elsewhere None, or NaN for a quantity.
    label_doubt_ : ndarray of shape (n_rows,)
        Per labeled row, from 0 to 1, how much its label looks wrong; NaN elsewhere.
    origin_ : object
        Only in a model from `fewlabel.fill`: the name of its `target` column, and how it was spelt.
    """

    filter: Any
    effort: str
    ridge: Any
    risk: Any
    oversample: Any
    unlabeled: Any
    _model: FittedModel
    _partitions: Sequence[int] | None = None  # their lengths, after a fit on Dask in this process

    # Under metadata routing, links can be meant for nothing else.
    __metadata_request__fit = {"links": True, "nodes": True}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__predict_proba = {"links": True}  # noqa: RUF012
    __metadata_request__score = {"links": True}  # noqa: RUF012

    def __init__(
        self,
        prior: Any = "auto",
        filter: Any = "auto",
        *,
        effort: str = "default",
        ridge: Any = "auto",
        risk: Any = None,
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

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        units: Any = None,
        links: Any = None,
        nodes: Any = None,
        chosen: Any = None,
        spot_checks: Any = None,
        first_labels: Any = None,
    ) -> Self:
        """Learn from all rows of `X`, and from the labels that `y` has.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            An array, a sparse matrix, a pandas, Polars or Arrow table, or a Dask array or DataFrame.
            A tagger takes no Dask table.
            Of a long table, the fit takes the labeled rows and a bounded, seeded sample of the others.
        y : array-like of shape (n_rows,)
            None, NaN, `pd.NA`, null or a blank string where there is no label. A classifier that was
            given `classes` needs no `y`. For a tagger, a label is a list of tags, which may be empty.
        sensitive_features : array-like or table, optional
            The groups that a group risk serves, and that `assessment_.by_group` reports on.
            Predictions do not need them.
        units : array-like of shape (n_rows,), optional
            Rows that share a value, such as a patient's visits, are held out together.
        links : sparse matrix of shape (n_rows, n_rows), optional
            Links between the rows, to blend with the columns.
        nodes : array-like of int, of shape (n_rows,), optional
            Each row's column in `links`, which then has a column for every node of a larger graph, here and
            in predicting. Cross-validation cuts only the rows of `links`, so give it `np.arange(n_rows)`.
        chosen : array-like of bool, of shape (n_rows,), optional
            True for rows that were not labeled at random, such as suggested rows and corrected
            predictions. They train the model, but the error, probabilities, sets and intervals come from
            the other labels. Those are tested, and count as chosen if they are no fair sample.
        spot_checks : array-like of bool, of shape (n_rows,), optional
            True for rows that are known to be random, as from `suggest(random=True)`. They need no test.
        first_labels : array-like of shape (n_rows,), optional
            Where a label was changed after seeing the model's guess, what it was before; blank elsewhere.
            The row trains with its new label, and judges with this one.
        """
        self._forget()
        seed, X = seed_from(self.random_state), by_rows(X)
        columns = {
            "sample_weight": sample_weight,
            "sensitive_features": sensitive_features,
            "units": units,
            "chosen": chosen,
            "spot_checks": spot_checks,
            "first_labels": first_labels,
        }
        check_row_order(X=X, y=y, **columns)
        y, links = self._checked_labels(X, y), self._fit_nodes(links, nodes)
        if links is None and not (self._precomputed() or isinstance(X, SharedTable)):
            sample = draw(X, y, self.unlabeled, seed, self._machine(), **columns)
        elif is_dask(X):
            raise InputError(NO_LINKS)
        else:  # A sample of a graph's nodes would have hardly any links.
            sample = all_rows(X, y, self.unlabeled, **columns)
        with numbered(sample.positions):
            model, table, reads_table = self._learn(sample, seed, links)
        self.columns_, self.notices_ = model.reader.featurizer.columns, self._notices(model)
        model = model if reads_table else self._with_student(model, sample, table, seed)
        self._defer_blanks(model, X, sample, table, reads_table)
        self._model, self._partitions = model, sample.partitions
        return self

    def unfamiliar(self, X: Any, *, links: Any = None) -> Bools:
        """Flag the rows that are unlike any labeled row, such as texts on another subject.

        Their classes' probabilities are drawn towards equal chances, and their intervals are wider.

        Returns
        -------
        ndarray of bool, of shape (n_rows,)
            True for an unfamiliar row. So are one or two in a hundred of the rows from the same source.
        """
        return self._results(self._predicting().unfamiliar, X, links)

    @property
    def assessment_(self) -> Assessment:
        """The estimated error, its interval and each prior's weight."""
        return fitted_model(self).assessment

    @property
    def ridge_(self) -> dict[str, float]:
        """For each prior with a kernel, the penalty that was chosen most often."""
        if (penalties := fitted_model(self).penalties) is None:
            raise NotKept("This model was saved before ridge_ was kept. Fit it again.")
        return dict(penalties)

    @property
    def transduction_(self) -> NDArray[Any]:
        """Per training row: its label if it has one, else its prediction. Worked out on first use."""
        model = fitted_model(self)
        if model.transduction is None:
            raise NotKept(
                "This model keeps no transduction_, as none that is fitted on Dask does. Use predict(X)."
            )
        model.finish_transduction(verbose=self.verbose)
        return model.task.decode(model.transduction.values)

    @cached_property
    def held_out_(self) -> NDArray[Any]:
        """Per labeled row, what is predicted without its label. Elsewhere None, or NaN for a quantity."""
        model = fitted_model(self)
        held_out = model.task.decode(model.labeled.held_out)
        if model.task.names:
            return self._per_training_row(held_out.astype(object), None)
        return self._per_training_row(held_out, np.nan)

    @cached_property
    def label_doubt_(self) -> Floats:
        """Per labeled row, from 0 to 1, how much its label looks wrong. NaN elsewhere."""
        return self._per_training_row(fitted_model(self).labeled.doubt, np.nan)

    @property
    def origin_(self) -> Origin | None:
        """The name and the spelling of the target, for a model from `fill`."""
        model = fitted_model(self)
        if model.origin is None and model.task.name != "tags":
            raise NotKept("Only a model from fill has an origin_.")
        return model.origin

    @origin_.setter
    def origin_(self, origin: Origin) -> None:
        self._model = replace(fitted_model(self), origin=origin)

    def __getstate__(self) -> dict[str, Any]:
        # A stored model keeps the predictions for the training table, not the table.
        if self.__sklearn_is_fitted__():
            self._model.finish_transduction(verbose=self.verbose)
        return {name: value for name, value in super().__getstate__().items() if name not in _NOT_STORED}

    def _learn(self, sample: FitSample, seed: int, links: Any = None) -> Fit:
        return self._trained(sample, self._reading(sample, seed, links), seed)

    def _reading(self, sample: FitSample, seed: int, links: Any) -> Reading:
        """Without leaks, which are one target's own, even where several share a table."""
        values, known = sample.values, sample.known
        if self.unlabeled is None:
            warn_of_marker(values, known)
        reader, table = self._fit_reader(sample.X, known, seed, links)
        check_enough_labels(sample.weights)
        task, encoded = self._encode(values, known, sample.weights > 0)
        labels = GivenLabels(known, encoded[known], sample.marks("chosen"))
        featurizer = without_leaks(reader.featurizer, table.matrix, sample.own, self.preprocess, labels, seed)
        return Reading(reader, table, task, encoded).through(featurizer, sample.own)

    def _for_effort(self, reader: RowReader) -> RowReader:
        if self.effort != "best" or not isinstance(reader.featurizer, Featurizer):
            return reader
        return replace(reader, featurizer=with_further_encoders(reader.featurizer, self.preprocess))

    def _trained(self, sample: FitSample, read: Reading, seed: int) -> Fit:
        reader, table, task, encoded = self._for_effort(read.reader), read.table, read.task, read.encoded
        known, weights, column = sample.known, sample.weights, sample.columns.get
        chosen, checks = sample.marks("chosen"), sample.marks("spot_checks")
        features = column("sensitive_features")
        groups, codes = ((), None) if features is None else named_groups(features, len(table))

        with single_threaded_blas():
            effort = Effort.named(self.effort)
            pool = draw_pool(table, np.flatnonzero(weights), reader.layout, seed, effort=effort)
            rows = pool.positions[: pool.n_labeled]
            believed, typos = without_typos(pool, encoded[rows], task)
            skipped, leak = int((checks & ~known).sum()), with_code(reader.featurizer.notices, LEAK_KEPT)
            came = Provenance(chosen[rows], checks[rows], skipped, sample.n_rows - len(rows), bool(leak))
            first = with_first_labels(encoded, column("first_labels"), task)[rows]
            given = Given(task, sample.positions[rows], encoded[rows], believed, typos, first, came, groups)
            targets, zero = head_targets(believed, task)
            units = None if column("units") is None else as_units(column("units"), len(table), rows)
            labels = labels_of(pool, targets, weights[rows] * np.where(typos, LEFT_OUT, 1), units)
            objective = self._objective(None if codes is None else codes[rows])
            candidates = partial(self._candidates, pool, zero)
            training = self._trainer(read)(pool, labels, objective, candidates, self.verbose)
            hinted = train_with_hints(training, reader.featurizer, task.names, came, read.added, read.named)
            training = hinted.training if hinted else training
            predictor, assessment, labeled = self._concluded(training, table, given)
            unhinted = self._concluded(hinted.unhinted, table, given) if hinted else None
            precedents = Precedents.fit(pool, labels, given.positions, given.labels)

        # Of the notices on the columns, those on a lacking encoder belong to the verdict.
        lacking = with_code(reader.featurizer.notices, *WITHOUT_ENCODER)
        for notice in *with_code(assessment.warnings, IDLE_WEIGHTS), *lacking:
            warn(notice)
        model = FittedModel(
            reader,
            predictor,
            task,
            replace(assessment, warnings=(*lacking, *assessment.warnings)),
            labeled,
            sample.transduction(encoded),
            penalties=training.blend.penalties(),
            profile=ColumnProfile.fit(table, reader.layout, pool.rng("profile")),
            precedents=precedents,
        )
        if hinted and unhinted:
            predictor, without, labeled = unhinted
            other = replace(
                model, predictor=predictor, assessment=without, labeled=labeled, transduction=None
            )
            assessment = replace(model.assessment, warnings=(*model.assessment.warnings, *hinted.warnings))
            assessment = assessment._without_figures() if assessment.withheld else assessment
            report = hinted.report.unjudged() if np.isnan(assessment.error) else hinted.report
            model = replace(model, assessment=assessment, hints=report, unhinted=other)
        return Fit(model, table, training.reads_table)

    def _concluded(
        self, training: Training, table: Rows, given: Given
    ) -> tuple[Predictor, Assessment, LabeledRows]:
        return conclude(training, table, given)

    def _notices(self, model: FittedModel) -> tuple[str, ...]:
        return model.reader.featurizer.notices

    def _checked_labels(self, X: Any, y: Any) -> Any:
        return required(y)

    def _candidates(self, pool: Pool, zero: float, labels: Labels) -> Sequence[Candidate]:
        return candidates_for(self.prior, self.filter, pool, zero, labels)

    def _trainer(self, read: Reading) -> Callable[..., Training]:
        return train

    def _with_student(self, model: FittedModel, sample: FitSample, table: Rows, seed: int) -> FittedModel:
        """For a long table of text, where only the mean error counts. A student reads no hints."""
        reader, labeled = model.reader, np.searchsorted(sample.positions, model.labeled.positions)
        plain = self.effort != "best" and self.risk in (None, Mean()) and model.hints is None
        long = sample.n_rows - len(labeled) >= _FEWEST_FOR_A_STUDENT
        if not (plain and long and reader.layout.text and len(labeled)):
            return model
        with single_threaded_blas():
            pool = draw_pool(table, labeled, reader.layout, seed, effort=Effort.named(self.effort))
            return replace(model, student=Student.fit(model.predictor, model.assessment, pool, table))

    def _defer_blanks(
        self, model: FittedModel, X: Any, sample: FitSample, rows: Rows, reads_table: bool
    ) -> None:
        """The caller may change X later, so keep a copy of our own, or else predict the blanks now."""
        if model.transduction is None:
            return
        table = rows if sample.whole else model.reader.read(X, rows.machine)
        if reads_table or isinstance(rows.links, np.ndarray):
            own = None
        elif isinstance(table, LazyRows):
            own = table.owned()
        else:
            matrix = rows.matrix if model.reader.layout.standardized else rows.matrix.copy()
            own = replace(rows, matrix=matrix, table=None)
        blanks = np.delete(np.arange(sample.n_rows), sample.positions[sample.known])
        model.transduction.pending = blanks, table if own is None else own
        if own is None:
            model.finish_transduction(verbose=self.verbose)

    def _per_training_row(self, values: NDArray[Any], gap: Any) -> NDArray[Any]:
        """From an entry per labeled row. Lazy for Dask."""
        positions, transduction = self._model.labeled.positions, self._model.transduction
        if transduction is not None:
            return spread(values, positions, len(transduction.values), gap)
        if self._partitions is None:
            raise NotKept(
                "A model that was fitted on Dask and then stored keeps no array with an entry per row."
            )
        return spread_out(values, positions, self._partitions, gap)

    def _fitted_reader(self) -> RowReader:
        return fitted_model(self).reader

    def _predicting(self) -> FittedModel:
        return fitted_model(self).for_prediction()

    def _objective(self, groups: Ints | None) -> Objective:
        risk = Mean() if self.risk is None else self.risk
        return Objective(risk, Head.of("squared", self.ridge), oversample=self.oversample, groups=groups)

    def _scored(
        self, X: Any, y: Any, sample_weight: Any, links: Any, read: ReadLabels | None = None
    ) -> Scored:
        predict, reader = self._predicting().predict, self._checked_reader(X, links)
        if is_dask(X):
            weighted = {"sample_weight": sample_weight} if has_entries(sample_weight) else {}
            scan = PartitionScan.of(X, {"y": required(y), **weighted}, self.unlabeled)
            predicted, taken = scan.gather(scorable(scan.labeled), sent_once(self._for_workers(predict)))
            values, known = values_and_mask(taken["y"], self.unlabeled)
            with numbered(scan.labeled):
                weights = as_weights(taken.get("sample_weight", sample_weight), known)
                return read(values, known) if read else values, predicted, weights
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        values, known = values_and_mask(y, self.unlabeled)
        table = self._read(X, links)
        check_one_per_row(known, len(table))
        rows = scorable(np.flatnonzero(known))
        predicted = in_chunks(predict, table, reader.featurizer, rows, verbose=self.verbose)
        labels = read(values, known) if read else values
        return labels[rows], predicted, as_weights(sample_weight, known)[rows]

    @abstractmethod
    def _encode(self, values: NDArray[Any], known: Bools, used: Bools) -> tuple[TargetTask, Encoded]:
        """The task; and per row its label, or anything where there is none."""


def fitted_model(estimator: FewLabelEstimator) -> FittedModel:
    """How the rest of the library gets at a fit."""
    check_is_fitted(estimator)
    return estimator._model
