"""`predict`: filling a table with a model that was fitted on another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fewlabel._columns.cells import quoted
from fewlabel._columns.frame import plain_array
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.slicing import sample_size
from fewlabel._columns.sparse import Projection
from fewlabel._estimators.few_labels import FewLabelEstimator, fitted_model
from fewlabel._fill.filler import Filler, fill_blanks, suited_options
from fewlabel._fill.new_rows import check_blanks, check_labels, cluster_warnings, sample_new_rows
from fewlabel._fill.result import FillResult, conclude
from fewlabel._fill.writing import Speller
from fewlabel._io.table import Table, find_name
from fewlabel._jobs.declaring import is_path
from fewlabel._jobs.edges import EdgeList, read_new_nodes
from fewlabel._jobs.job import Each, Job
from fewlabel._jobs.labels import LabelReader
from fewlabel._jobs.opening import open_job
from fewlabel._jobs.options import PredictOptions, target_names
from fewlabel._jobs.sample import Kept, check_by
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._messages import InputError, Notice, nearest_names
from fewlabel._persist.model_files import load
from fewlabel._target.hint_columns import guesses_in, read_hints
from fewlabel._target.label_style import QuantityStyle
from fewlabel._verdict.grouping import Grouping
from fewlabel._verdict.judge import judge
from fewlabel._verdict.totals import Tally
from fewlabel._verdict.verdict import Verdict
from fewlabel._wording import listed

_UNNAMED_TARGET = "label"
_MOST_HINTS = 0.8  # of the fit's, for its figures to hold


def predict_table(given: Any, table: Any, target: object, options: PredictOptions) -> FillResult:
    """`given` is an estimator, a mapping of them or its file, and `table` a path or a frame."""
    path = Path(given) if is_path(given) else None
    stored, subject = (given, "The model is") if path is None else (load(path), f"{path} holds")
    estimators = _by_target(stored, () if target is None else target_names(target), subject)
    models = {name: fitted_model(each) for name, each in estimators.items()}
    own_options = suited_options(options, {name: each.task.name for name, each in models.items()})
    needed = tuple(dict.fromkeys(name for each in models.values() for name in each.reader.layout.names))
    reading = options.reading(*models, expected=needed, tasks=[each.task.name for each in models.values()])
    with open_job(table, reading, options, "predicted", [path, options.edges_file], [options.totals]) as job:
        job, graph = _linked(job, max(models.values(), key=lambda each: each.reader.linked_rows), options)
        empty = job.source.empty
        names = [empty.find(name) or name for name in models]
        check_by(options.by, names)
        by = [empty.require(name, "`by=`") for name in options.by]
        columns = [_model_inputs(each, empty, names) for each in models.values()]
        readers = _readers(job, list(estimators.values()), names)

        # One pass gathers all that must be known before a cell is filled under a promise.
        looks = (
            partial(_look, *each)
            for each in zip(readers, map(_hints_in, models.values(), columns), strict=True)
        )
        groups, *seen = job.gather("Checking the new rows", partial(_some_cells, by), *looks)
        grouping = Grouping.of(groups.chosen().table, by, readers[0].rules)
        targets = [
            _checked(job, graph, grouping, *each)
            for each in zip(models.values(), columns, readers, own_options, seen, strict=True)
        ]
        written = fill_blanks(job, [filler for filler, _ in targets])
        verdicts = [verdict(tally) for (_, verdict), tally in zip(targets, written.counts, strict=True)]
        return conclude(job, written, estimators, verdicts, options)[0]


def _readers(job: Job, estimators: Sequence[FewLabelEstimator], names: Sequence[str]) -> list[LabelReader]:
    # A table without labels cannot show which rows only continue a record, but the model's own did.
    stored = [(origin := fitted_model(each).origin) and origin.record_column for each in estimators]
    columns, readers = [job.source.empty.find(name) if name else None for name in stored], []
    surveys = job.surveys(names, always=any(columns))
    for estimator, name, column, survey in zip(estimators, names, columns, surveys, strict=True):
        rules = estimator.preprocess if isinstance(estimator.preprocess, ColumnRules) else ColumnRules()
        survey = replace(survey, continuing=replace(survey.continuing, known=column))
        task = fitted_model(estimator).task
        readers.append(LabelReader(name, rules, survey, task.name, task.names * (task.name == "classify")))
    return readers


def _hints_in(model: FittedModel, columns: Mapping[str, str | None]) -> list[str]:
    return [name for each in (model.hints.columns if model.hints else ()) if (name := columns[each.column])]


def _look(read: LabelReader, hints: Sequence[str], batch: Table) -> Each[Any]:
    """Some labeled rows, some blanks, and the number of hints."""
    columns = (read_hints(plain_array(batch.cells[name], name), read.classes, ()) for name in hints)
    n_hints = sum(int((guesses_in(cells, read.classes) >= 0).sum()) for cells in columns)
    return Each([*sample_new_rows(batch, read), n_hints])


def _some_cells(names: list[str], batch: Table) -> Kept:
    columns = replace(batch, cells=batch.cells.select(list(dict.fromkeys(names))))
    return Kept.of(columns, np.full(len(batch), bool(names)), sample_size(len(names)))


def _checked(
    job: Job,
    graph: EdgeList | None,
    grouping: Grouping,
    model: FittedModel,
    columns: Mapping[str, str | None],
    read: LabelReader,
    options: PredictOptions,
    seen: Each[Any],
) -> tuple[Filler, Callable[[Tally], Verdict]]:
    """What fills one target, given what was `seen` of the table, and what gives the verdict afterwards."""
    empty, (labeled, blanks, n_hints) = job.source.empty, seen
    model, on_hints = _for_hints(model, n_hints / len(job.source))
    style = model.origin.style if model.origin else None
    if isinstance(style, QuantityStyle) and style.decimal != empty.dialect.decimal:
        style = replace(style, decimal=empty.dialect.decimal, group="")
    links = graph.links if graph and model.reader.linked_rows else None
    filler = Filler(
        model, Speller(model.task, style, read), columns, links, options, grouping, False
    ).prepared()
    label_check = check_labels(filler, labeled.chosen(), model) if labeled.n_offered else None
    clusters, moved = check_blanks(filler, blanks.chosen())
    filler = filler.promising_nothing() if moved else filler

    def verdict(tally: Tally) -> Verdict:
        found = judge(model, tally, read.name, own_table=False, by=grouping, bound=filler.bound, moved=moved)
        labels, on_links = read(empty), (*graph.warnings, *graph.notices) if graph else ()
        return replace(
            found,
            label_check=label_check,
            new_clusters=clusters,
            warnings=tuple(dict.fromkeys([*labels.warnings, *found.warnings, *cluster_warnings(clusters)])),
            notices=(*empty.notices, *labels.notices(tally), *found.notices, *on_hints, *on_links),
        )

    return filler, verdict


def _by_target(stored: Any, wanted: Sequence[str], subject: str) -> dict[str, FewLabelEstimator]:
    if not (isinstance(stored, Mapping) and stored):
        origin = getattr(_usable(stored, subject), "origin_", None)
        if len(set(wanted)) > 1:
            raise InputError(f"{subject} an estimator for one column. Name only one in `target=`.")
        return {next(filter(None, wanted), origin.target if origin else _UNNAMED_TARGET): stored}
    estimators = {str(name): _usable(estimator, subject) for name, estimator in stored.items()}
    chosen = {}
    for name in wanted or estimators:
        if (found := find_name(name, list(estimators))) is None:
            known = listed(list(map(repr, estimators)), 8)
            raise InputError(f"`target=`: the model does not fill {name!r}. Its targets are {known}.")
        chosen[found] = estimators[found]
    return chosen


def _usable(estimator: Any, subject: str) -> FewLabelEstimator:
    if not isinstance(estimator, FewLabelEstimator):
        raise InputError(
            f"{subject} a {type(estimator).__name__}, which does not predict labels here. Give a "
            "SpectralClassifier or a SpectralRegressor, as `fill` makes. Use any other by its own methods."
        )
    if not estimator.__sklearn_is_fitted__():
        raise InputError(f"{subject} an estimator that is not fitted. Call its fit first.")
    reader = fitted_model(estimator).reader
    if isinstance(reader.featurizer, Projection):
        raise InputError(
            f"{subject} one fitted on a wide sparse matrix, which no table holds. Use it from Python, by its "
            "own methods."
        )
    return estimator


def _for_hints(model: FittedModel, found: float) -> tuple[FittedModel, tuple[Notice, ...]]:
    """With the figures that hold for as many hints a row as were `found`, and a note if those are fewer."""
    if model.hints is None or found >= _MOST_HINTS * sum(each.share for each in model.hints.columns):
        return model, ()
    columns = quoted(each.column for each in model.hints.columns)
    text = f"The table has no hints in {columns}, so the model predicts from what they taught it."
    if found:
        text = (
            f"The table has fewer hints in {columns} than the fit had. The figures are for rows without one."
        )
    other = replace(model.without_hints(), hints=model.hints)
    return replace(other, predictor=model.predictor) if found else other, (Notice("fewer-hints", text),)


def _model_inputs(model: FittedModel, table: Table, targets: Sequence[str]) -> dict[str, str | None]:
    """The model's columns in its order, found by name. Hints, and those that it left out, may be absent."""
    found = {name: table.find(name) for name in model.reader.layout.names}
    if absent := [name for name, match in found.items() if match is None]:
        spare = [name for name in table.names if name not in found.values()]
        raise InputError(
            f"The table lacks {listed(list(map(repr, absent)), 8)}, which the model uses. Add or rename "
            f"columns. {nearest_names(absent[0], spare or table.names)}{table.header_hint(absent[0])}"
        )
    if used := [target for target in targets if target in found.values()]:
        raise InputError(f"The model predicts from column {used[0]!r}. Name another column with `target=`.")
    found |= {each.column: table.find(each.column) for each in (model.hints.columns if model.hints else ())}
    return {column.name: found.get(column.name) for column in model.reader.featurizer.columns}


def _linked(job: Job, model: FittedModel, options: PredictOptions) -> tuple[Job, EdgeList | None]:
    """With the links from the table's rows to the nodes that the model was fitted on, if it needs them."""
    origin = model.origin
    if not model.reader.linked_rows:
        if options.edges is not None:
            raise InputError("The model was fitted without links. Leave out `edges=`, or fit it with them.")
        return job, None
    if origin is None or origin.id_column is None or origin.node_ids is None:
        raise InputError(
            "The model was fitted on a matrix of links, so it knows no ids. Use its own predict method, or "
            "make one by `fill` with `edges=`."
        )
    if options.edges is None:
        raise InputError(
            f"The model was fitted on links between rows. Give `edges=`, from the ids in "
            f"{origin.id_column!r} to those of the table that it was fitted on."
        )
    job, table = job.in_memory()
    fitted = pa.array(origin.node_ids, pa.large_string())
    return job, read_new_nodes(table, options.id or origin.id_column, fitted, options.edges, options.encoding)
