"""What `fill` gives to an estimator."""

import warnings
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from scipy.sparse import csr_array, issparse

from fewlabel._arrays import Ints
from fewlabel._cli.labels import Labels
from fewlabel._columns.rules import ColumnRules
from fewlabel._estimators.classifier import SpectralClassifier
from fewlabel._estimators.regressor import SpectralRegressor
from fewlabel._learn.robust.risk_checks import INTERPOLATES
from fewlabel._target.target_column import Target
from fewlabel.risks import Risk


@dataclass(frozen=True, eq=False)
class Problem:
    """What an estimator is fitted on."""

    X: Any  # the columns, or the links where no column is usable
    labels: Labels
    target: Target
    rules: ColumnRules
    links: csr_array | None  # to blend with the columns
    units: Ints | None
    groups: pa.Table | None
    settings: dict[str, Any]  # the estimator's

    def fit(self, risk: Risk | None, seed: int, verbose: bool) -> Any:
        estimator = SpectralClassifier if self.target.task == "classify" else SpectralRegressor
        settings: dict[str, Any] = self.settings | ({"prior": "precomputed"} if issparse(self.X) else {})
        model = estimator(risk=risk, preprocess=self.rules, random_state=seed, verbose=verbose, **settings)
        groups = self.groups
        if groups is None and risk is not None and risk._group_risk() is not None:
            groups = pa.repeat("", len(self.labels.given))  # One nameless group, split by class.
        with warnings.catch_warnings():
            # The summary has both among its notices and warnings.
            warnings.filterwarnings("ignore", f".* of y is -1|{INTERPOLATES}")
            return model.fit(
                self.X, self.target.values, sensitive_features=groups, units=self.units, links=self.links
            )


@dataclass(frozen=True, eq=False)
class Fits:
    model: Any
    plain: Any | None  # for the mean error, if `model` is not
    judge: Any  # the one whose doubts about the labels count
