"""What to fit: from a table and the user's options to the fitted model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
from scipy.sparse import csr_array, issparse

from fewlabel._arrays import Ints
from fewlabel._columns.fit_sample import sample_size
from fewlabel._columns.frame import as_frame
from fewlabel._columns.infer.type_inference import TypeInference
from fewlabel._columns.rules import ColumnRules
from fewlabel._errors import InputError
from fewlabel._estimators.classifier import SpectralClassifier
from fewlabel._estimators.regressor import SpectralRegressor
from fewlabel._io.table import Table
from fewlabel._learn.robust.risk_checks import IDLE_WEIGHTS
from fewlabel._messages import silenced
from fewlabel._target.label_style import Origin
from fewlabel._target.target_column import Target, Task, read_target
from fewlabel._workflows.filling.filler import Filler, check_min_confidence
from fewlabel._workflows.filling.risk_choice import RiskChoice, read_groups
from fewlabel._workflows.passes.job import Job
from fewlabel._workflows.passes.kept_rows import scan_labels
from fewlabel._workflows.roles.edges import EdgeList
from fewlabel._workflows.roles.inputs import read_features, read_units
from fewlabel._workflows.roles.labels import LabelColumn, LabelReader
from fewlabel.risks import Risk


@dataclass(frozen=True, eq=False)
class Problem:
    """What an estimator is fitted on."""

    X: Any  # the columns, or the links where no column is usable
    labels: LabelColumn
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
        with silenced("minus-one", IDLE_WEIGHTS):  # The summary has both.
            return model.fit(
                self.X, self.target.values, sensitive_features=groups, units=self.units, links=self.links
            )


@dataclass(frozen=True, eq=False)
class Fits:
    model: Any
    plain: Any | None  # for the mean error, if `model` is not
    judge: Any  # the one whose doubts about the labels count


@dataclass(frozen=True, eq=False)
class Fitted:
    table: Table  # the rows that the fit saw
    n_rows: int  # of the whole table
    problem: Problem
    graph: EdgeList | None
    choice: RiskChoice
    fits: Fits
    filler: Filler


def fit_table(
    job: Job,
    target_name: str,
    rules: ColumnRules,
    *,
    task: Task | None = None,
    unit: str | None = None,
    graph: EdgeList | None = None,
    choice: RiskChoice = RiskChoice(),  # noqa: B008 (it is frozen)
    min_confidence: float | None = None,
    settings: dict[str, Any] | None = None,
    seed: int = 0,
) -> Fitted:
    """`settings` are for the estimator."""
    empty = job.source.empty
    name = empty.require(target_name, "--target")
    if unit is not None:
        unit = empty.require(unit, "--unit")
        if unit == name:
            raise InputError(f"--unit and --target both name {name!r}. A unit is what rows share: a patient.")
        rules = replace(rules, ignore=[*rules.ignore, unit])
    if graph is not None:
        if graph.id_column == name:
            raise InputError(
                f"--id and --target both name {name!r}. Name the column that the edges refer to."
            )
        rules = replace(rules, ignore=[*rules.ignore, graph.id_column])
    group_names = choice.group_names(empty, name)
    survey = job.survey(name)
    X, rules = read_features(empty, name, rules, survey.tally)
    read = LabelReader(name, rules, survey)
    if graph is None:
        scan = partial(scan_labels, read=read, size=sample_size(X.num_columns), seed=seed, memory=job.memory)
        table = job.gather("Sampling", scan).table()
    else:  # A sample of a graph's nodes would have hardly any links.
        table = job.source.whole()

    X, labels = table.cells.select(X.column_names), read(table)
    target = read_target(labels.column, name, task, rules, table.rows)
    check_min_confidence(min_confidence, name, quantity=target.task == "regress")
    risk = choice.risk(name, classify=target.task == "classify")
    groups = read_groups(table, group_names, labels.given, rules)
    units = None if unit is None else read_units(table, unit, rules)
    columns: dict[str, str | None] = {column: column for column in X.column_names}
    links = graph.links if graph else None
    if graph and not _any_usable(X, rules, labels, seed):
        X, links, columns = links, None, {}
    problem = Problem(X, labels, target, rules, links, units, groups, settings or {})

    model = problem.fit(risk, seed, job.verbose)
    plain = None if risk is None else problem.fit(None, seed, job.verbose)
    model.origin_ = Origin(name, target.style, table.is_text)
    filler = Filler.of(job, model, read, columns, target.style, min_confidence, graph and graph.links)
    # A fit that favours small classes would doubt correct labels of the large ones.
    judge = plain if choice.by_groups and target.task == "classify" else model
    return Fitted(table, len(job.source), problem, graph, choice, Fits(model, plain, judge), filler)


def _any_usable(X: pa.Table, rules: ColumnRules, labels: LabelColumn, seed: int) -> bool:
    return any(
        verdict.encoder for verdict in TypeInference(as_frame(X), rules, labels.given, seed).column_types()
    )
