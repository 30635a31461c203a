"""The main job, from a table to its model, what fills it, and its summary."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from fewlabel._cli.edges import Graph
from fewlabel._cli.inputs import read_features, read_units
from fewlabel._cli.job import Job
from fewlabel._cli.labels import LabelReader, Labels
from fewlabel._cli.predictions import Filler, check_min_confidence
from fewlabel._cli.problem import Fits, Problem
from fewlabel._cli.risk_choice import RiskChoice, read_groups
from fewlabel._cli.sampling import scan_labels
from fewlabel._cli.summarizing import summarize
from fewlabel._cli.summary import FillSummary
from fewlabel._columns.fit_sample import sample_size
from fewlabel._columns.frame import as_frame
from fewlabel._columns.infer.type_inference import TypeInference
from fewlabel._columns.rules import ColumnRules
from fewlabel._errors import InputError
from fewlabel._io.table import Table
from fewlabel._report.contents import Context
from fewlabel._report.page import write_report
from fewlabel._report.wording import group_name
from fewlabel._target.origin import Origin
from fewlabel._target.target_column import Task, read_target


@dataclass(frozen=True, eq=False)
class Fitted:
    table: Table  # the rows that the fit saw
    n_rows: int  # of the whole table
    problem: Problem
    graph: Graph | None
    choice: RiskChoice
    fits: Fits
    filler: Filler

    def summary(self, counts: Counter[str]) -> FillSummary:
        """`counts` are the filler's, over the whole table."""
        return summarize(self.table, self.problem, self.graph, self.choice, self.fits, self.n_rows, counts)

    def write_report(self, summary: FillSummary, path: Path, source: str) -> None:
        problem = self.problem
        context = Context(
            target=summary.target,
            source=source,
            n_rows=self.n_rows,
            row_numbers=self.table.rows,
            warnings=summary.warnings,
            notices=summary.notices,
            judge=self.fits.judge,
            plain_error=summary.plain_error,
            plain_scores={group_name(each.group): each.plain_score for each in summary.groups},
        )
        y = problem.target.values
        write_report(self.fits.model, problem.X, y, path, context, links=problem.links, units=problem.units)


def fit_table(
    job: Job,
    target_name: str,
    rules: ColumnRules,
    *,
    task: Task | None = None,
    unit: str | None = None,
    graph: Graph | None = None,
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


def _any_usable(X: pa.Table, rules: ColumnRules, labels: Labels, seed: int) -> bool:
    return any(
        verdict.encoder for verdict in TypeInference(as_frame(X), rules, labels.given, seed).verdicts()
    )
