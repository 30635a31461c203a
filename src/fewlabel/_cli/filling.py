"""The main job, from a table in memory to the filled table, its model and its summary."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from fewlabel._cli.edges import Graph
from fewlabel._cli.inputs import Labels, read_features, read_labels, read_units
from fewlabel._cli.predictions import check_min_confidence, predict_rows, with_predictions
from fewlabel._cli.problem import Fits, Problem
from fewlabel._cli.risk_choice import RiskChoice
from fewlabel._cli.summarizing import summarize
from fewlabel._cli.summary import FillSummary
from fewlabel._errors import InputError
from fewlabel._features.columns import ColumnJudge
from fewlabel._features.rules import ColumnRules
from fewlabel._features.table import as_table
from fewlabel._features.target import Task, read_target
from fewlabel._files.origin import Origin
from fewlabel._files.table import Table
from fewlabel._pages.report import write_report
from fewlabel._pages.summary import Context
from fewlabel._pages.wording import group_name


@dataclass(frozen=True, eq=False)
class Filled:
    table: Table
    model: Any
    summary: FillSummary
    problem: Problem
    judge: Any

    def write_report(self, path: Path, source: str) -> None:
        summary, problem = self.summary, self.problem
        context = Context(
            target=summary.target,
            source=source,
            row_numbers=self.table.rows,
            warnings=summary.warnings,
            notices=summary.notices,
            judge=self.judge,
            plain_error=summary.plain_error,
            plain_scores={group_name(each.group): each.plain_score for each in summary.groups},
        )
        y = problem.target.values
        write_report(self.model, problem.X, y, path, context, links=problem.links, units=problem.units)


def fill_table(
    table: Table,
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
    verbose: bool = False,
) -> Filled:
    name = table.require(target_name, "--target")
    units = None
    if unit is not None:
        unit = table.require(unit, "--unit")
        if unit == name:
            raise InputError(f"--unit and --target both name {name!r}. A unit is what rows share: a patient.")
        units = read_units(table, unit, rules)
        rules = replace(rules, ignore=[*rules.ignore, unit])
    if graph is not None:
        if graph.id_column == name:
            raise InputError(
                f"--id and --target both name {name!r}. Name the column that the edges refer to."
            )
        rules = replace(rules, ignore=[*rules.ignore, graph.id_column])
    X, rules = read_features(table, name, rules)
    labels = read_labels(table, name, rules)
    target = read_target(labels.column, name, task, rules, table.rows)
    check_min_confidence(min_confidence, name, quantity=target.task == "regress")
    risk = choice.risk(name, classify=target.task == "classify")
    groups = choice.read_groups(table, name, labels.given, rules)
    links = graph.links if graph else None
    if graph and not _any_usable(X, rules, labels, seed):
        X, links = links, None
    problem = Problem(X, labels, target, rules, links, units, groups, settings or {})

    model = problem.fit(risk, seed, verbose)
    plain = None if risk is None else problem.fit(None, seed, verbose)
    model.origin_ = Origin(name, target.style, table.is_text)
    predictions = predict_rows(model, *problem.blank_rows(), target.style, min_confidence)
    # A fit that favours small classes would doubt correct labels of the large ones.
    judge = plain if choice.by_groups and target.task == "classify" else model
    summary = summarize(table, problem, graph, choice, Fits(model, plain, judge), predictions)
    return Filled(with_predictions(table, labels, predictions), model, summary, problem, judge)


def _any_usable(X: pa.Table, rules: ColumnRules, labels: Labels, seed: int) -> bool:
    return any(verdict.encoder for verdict in ColumnJudge(as_table(X), rules, labels.given, seed).verdicts())
