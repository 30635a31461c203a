"""What the classifier and the regressor share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.frame import is_dask
from fewlabel._columns.slicing import numbered, spread
from fewlabel._compute.machine import single_threaded_blas
from fewlabel._dask.scan import PartitionScan
from fewlabel._dask.workers import sent_once
from fewlabel._errors import InputError
from fewlabel._estimators.any_size import NO_LINKS, AnySizeEstimator, by_rows, on_worker
from fewlabel._estimators.base import seed_from
from fewlabel._estimators.lazy_rows import LazyRows
from fewlabel._estimators.sampling import FitSample, all_rows, draw
from fewlabel._learn.assess.assessment import Assessment
from fewlabel._learn.outcome import Outcome
from fewlabel._learn.robust.objective import Objective
from fewlabel._learn.robust.risk_checks import INTERPOLATES
from fewlabel._learn.select.candidates import candidates_for
from fewlabel._learn.select.holdout import labels_of
from fewlabel._learn.training import Training, train
from fewlabel._spectral.effort import Effort
from fewlabel._spectral.pool import draw_pool
from fewlabel._spectral.rows import Rows
from fewlabel._target.groups import named_groups
from fewlabel._target.label_arrays import (
    as_units,
    as_weights,
    check_enough_labels,
    check_one_per_row,
    has_entries,
    required,
    scorable,
    values_and_mask,
    warn_of_marker,
)
from fewlabel.risks import Mean


class NotKept(InputError, AttributeError):
    """An attribute that this model lacks. `hasattr` expects an AttributeError for those."""


class FewLabelEstimator(AnySizeEstimator, ABC):
    assessment_: Assessment
    label_doubt_: Floats
    held_out_: NDArray[Any]
    _held_out_scores: Floats  # per labeled row with weight, in the table's order
    _filled: NDArray[Any]  # per training row, its label or prediction, as a class's index or a quantity
    _unfilled: tuple[Ints, Rows | LazyRows] | None
    _on_dask = False  # if so, `_filled` covers only the fit's sample, and only its labels count

    def __init__(
        self,
        prior: Any = "auto",
        filter: Any = "auto",
        *,
        effort: str = "default",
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
        self.prior = prior
        self.filter = filter
        self.effort = effort
        self.risk = risk
        self.oversample = oversample
        self.preprocess = preprocess
        self.unlabeled = unlabeled
        self.memory = memory
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        units: Any = None,
        links: Any = None,
    ) -> Self:
        """Learn from all rows of `X`, and from the labels that `y` has.

        Parameters
        ----------
        X : an array, a sparse matrix, a pandas, Polars or Arrow table, or a Dask array or DataFrame.
            Of a long table, the fit takes the labeled rows and a bounded, seeded sample of the others.
        y : one entry per row; None, NaN, pd.NA, null or a blank string where there is no label.
        sample_weight : how much each labeled row counts. Only their ratios matter.
        sensitive_features : one column or several: the groups that a group risk serves, and that
            `assessment_.by_group` reports on. Predictions do not need them.
        units : one entry per row. Rows that share one, such as a patient's visits, are held out together.
        links : a sparse rows × rows matrix of links, to blend with the columns.
        """
        # A fit that fails halfway must not leave the old predictor behind the new columns.
        self.__dict__.pop("_unfilled", None)
        seed, X = seed_from(self.random_state), by_rows(X)
        columns = {"sample_weight": sample_weight, "sensitive_features": sensitive_features, "units": units}
        if links is None and not self._precomputed():
            sample = draw(X, required(y), self.unlabeled, seed, self._machine(), **columns)
        elif is_dask(X):
            raise InputError(NO_LINKS)
        else:  # A sample of a graph's nodes would have hardly any links.
            sample = all_rows(X, y, self.unlabeled, **columns)
        with numbered(sample.positions):
            table, reads_table = self._learn(sample, seed, links, **sample.columns)
        self._on_dask = sample.partitions is not None
        if self._on_dask:
            self._unfilled = None
        else:
            self._put_off_filling(X, sample, table, reads_table)
        return self

    def _learn(
        self,
        sample: FitSample,
        seed: int,
        links: Any = None,
        sample_weight: Any = None,
        sensitive_features: Any = None,
        units: Any = None,
    ) -> tuple[Rows, bool]:
        """The sample's rows, and whether predicting will need them as the user gave them."""
        values, known = sample.values, sample.known
        if self.unlabeled is None:
            warn_of_marker(values, known)
        table, layout = self._fit_rows(sample.X, known, seed, links)
        weights = as_weights(sample_weight, known)
        check_enough_labels(weights)
        encoded = self._encode(values, known, weights > 0)

        groups, codes = (
            ((), None) if sensitive_features is None else named_groups(sensitive_features, len(table))
        )

        with single_threaded_blas():
            pool = draw_pool(table, np.flatnonzero(weights), layout, seed, effort=Effort.named(self.effort))
            labeled = pool.positions[: pool.n_labeled]
            targets, zero = self._targets(encoded[labeled])
            units = None if units is None else as_units(units, len(table), labeled)
            labels = labels_of(pool, targets, weights[labeled], units)
            objective = self._objective(None if codes is None else codes[labeled])
            candidates = partial(candidates_for, self.prior, self.filter, pool, zero)
            training = train(pool, labels, objective, candidates, self.verbose)
            outcome = self._conclude(training, table, encoded, groups)

        for message in outcome.assessment.warnings:
            if message.startswith(INTERPOLATES):
                warnings.warn(message, stacklevel=3)
        self.assessment_ = outcome.assessment
        self.label_doubt_ = sample.per_table_row(spread(outcome.doubt, labeled, len(table), np.nan), np.nan)
        held_out, gap = self._as_labels(outcome.held_out)
        self.held_out_ = sample.per_table_row(spread(held_out, labeled, len(table), gap), gap)
        self._held_out_scores = outcome.held_out[np.argsort(labeled)].astype(np.float32)
        self._filled = encoded
        return table, training.reads_table

    def _put_off_filling(self, X: Any, sample: FitSample, rows: Rows, reads_table: bool) -> None:
        """The caller may change X later, so keep a copy of our own, or else predict the blanks now."""
        table = rows if sample.whole else LazyRows(X, sample.n_rows, self._featurizer, rows.machine)
        if reads_table or isinstance(rows.links, np.ndarray):
            own = None
        elif isinstance(table, LazyRows):
            own = table.owned()
        else:
            matrix = rows.matrix if self._featurizer.layout.standardized else rows.matrix.copy()
            own = replace(rows, matrix=matrix, table=None)
        self._filled = sample.per_table_row(self._filled, 0)
        blanks = np.delete(np.arange(sample.n_rows), sample.positions[sample.known])
        self._unfilled = blanks, table if own is None else own
        if own is None:
            try:
                self._fill()
            except BaseException:
                del self._unfilled
                raise

    @property
    def transduction_(self) -> NDArray[Any]:
        """Per training row: its label if it has one, else its prediction. Worked out on first use."""
        check_is_fitted(self)
        if self._on_dask:
            raise NotKept("A model fitted on Dask keeps no transduction_. Use predict(X), which is lazy.")
        self._fill()
        return self._decode(self._filled)

    def __getstate__(self) -> dict[str, Any]:
        # A stored model keeps the predictions for the training table, not the table.
        if hasattr(self, "_unfilled"):
            self._fill()
        return {name: value for name, value in super().__getstate__().items() if not is_dask(value)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_unfilled")

    def _objective(self, groups: Ints | None) -> Objective:
        return Objective(
            Mean() if self.risk is None else self.risk, oversample=self.oversample, groups=groups
        )

    def _fill(self) -> None:
        if self._unfilled is not None:
            blanks, table = self._unfilled
            self._filled[blanks] = self._in_chunks(type(self)._predict_encoded, table, blanks)
            self._unfilled = None

    def _labeled_part(
        self, X: Any, y: Any, sample_weight: Any, links: Any
    ) -> tuple[NDArray[Any], NDArray[Any], Floats]:
        """The labels, the predictions and the weights of the labeled rows."""
        method = type(self)._predictions
        if is_dask(X):
            self._check_dask(X, links)
            weighted = {"sample_weight": sample_weight} if has_entries(sample_weight) else {}
            scan = PartitionScan.of(X, {"y": required(y), **weighted}, self.unlabeled)
            model = sent_once(self._for_workers())
            predicted, taken = scan.gather(scorable(scan.labeled), on_worker, model, method)
            values, known = values_and_mask(taken["y"], self.unlabeled)
            with numbered(scan.labeled):
                return values, predicted, as_weights(taken.get("sample_weight", sample_weight), known)
        values, known = values_and_mask(y, self.unlabeled)
        table = self._table(X, links)
        check_one_per_row(known, len(table))
        predicted = self._in_chunks(method, table, scorable(np.flatnonzero(known)))
        return values[known], predicted, as_weights(sample_weight, known)[known]

    def _predictions(self, rows: Rows) -> NDArray[Any]:
        return self._decode(self._predict_encoded(rows))

    @abstractmethod
    def _encode(self, values: NDArray[Any], known: Bools, used: Bools) -> NDArray[Any]:
        """Per row, a class's index or a quantity; anything where there is no label."""

    @abstractmethod
    def _decode(self, encoded: NDArray[Any]) -> NDArray[Any]: ...

    @abstractmethod
    def _targets(self, encoded: NDArray[Any]) -> tuple[Floats, float]:
        """What the heads are fitted to, and where a quantity of 0 lies on that scale."""

    @abstractmethod
    def _conclude(
        self, training: Training, table: Rows, encoded: NDArray[Any], groups: Sequence[Any]
    ) -> Outcome[Any]:
        """Keeps the predictor."""

    @abstractmethod
    def _as_labels(self, held_out: Floats) -> tuple[NDArray[Any], Any]:
        """The entries of `held_out_`, and what stands for none."""

    @abstractmethod
    def _predict_encoded(self, rows: Rows) -> NDArray[Any]: ...
