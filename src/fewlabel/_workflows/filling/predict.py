"""Filling a table with a model that was fitted on another."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.sparse import Projection
from fewlabel._errors import InputError, nearest_names
from fewlabel._estimators.few_labels import FewLabelEstimator, fitted_model
from fewlabel._io.table import Table
from fewlabel._persist.model_files import load
from fewlabel._target.label_style import ClassStyle, Origin, QuantityStyle
from fewlabel._workflows.filling.filler import Filler, check_min_confidence, prediction_notices
from fewlabel._workflows.filling.summary_text import filled_line
from fewlabel._workflows.passes.job import Job
from fewlabel._workflows.phrases import listed
from fewlabel._workflows.roles.labels import LabelReader

_UNNAMED_TARGET = "label"


@dataclass(frozen=True)
class PredictSummary:
    output: str | None
    target: str
    task: str
    rows: int
    labeled: int
    filled: int
    left_blank: int
    notices: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        yield filled_line(self.target, self.filled, self.left_blank, self.output)
        if self.labeled and self.labeled < self.rows:
            yield f"Kept the labels that {self.labeled:,} of the {self.rows:,} rows already had."


def load_predictor(path: Path) -> Any:
    model = load(path)
    if not isinstance(model, FewLabelEstimator):
        raise InputError(
            f"{path} holds a {type(model).__name__}, which does not predict labels here. Use it from Python."
        )
    if fitted_model(model).reader.linked_rows:
        raise InputError(
            f"{path} was fitted on links between rows, which `predict` does not take. Add the new rows and "
            "their edges to the original files, and run `fewlabel fill --edges` again."
        )
    if isinstance(fitted_model(model).reader.featurizer, Projection):
        raise InputError(
            f"{path} was fitted on a wide sparse matrix, which no table holds. Use it from Python."
        )
    return model


def target_name(model: Any, chosen: str | None) -> str:
    return chosen or (model.origin_.target if hasattr(model, "origin_") else _UNNAMED_TARGET)


def needed_columns(model: Any) -> tuple[str, ...]:
    return tuple(column.name for column in model.columns_ if column.used)


def predict_table(job: Job, model: Any, target: str | None, min_confidence: float | None) -> PredictSummary:
    empty, name = job.source.empty, target_name(model, target)
    name = empty.find(name) or name
    origin: Origin | None = getattr(model, "origin_", None)
    quantity = not hasattr(model, "classes_")
    check_min_confidence(min_confidence, name, quantity=quantity)
    columns = _model_inputs(model, empty, name)
    rules = model.preprocess if isinstance(model.preprocess, ColumnRules) else ColumnRules()
    classes = pa.array(model.classes_, pa.string()) if origin and not quantity else None
    read = LabelReader(name, rules, job.survey(name), classes)
    style = _style_in(empty, origin.style) if origin else None
    foreign = not (quantity or (origin and origin.typed_as_text))
    filler = Filler.of(job, model, read, columns, style, min_confidence, foreign=foreign)

    counts, notices = filler.fill(job)
    return PredictSummary(
        output=str(job.output),
        target=name,
        task="regress" if quantity else "classify",
        rows=len(job.source),
        labeled=counts["labeled"],
        filled=counts["filled"],
        left_blank=len(job.source) - counts["labeled"] - counts["filled"],
        notices=(*empty.notices, *read(empty).notices(counts), *prediction_notices(counts), *notices),
    )


def _model_inputs(model: Any, table: Table, target: str) -> dict[str, str | None]:
    """The model's columns in its order, found by name. Those that it left out need not be there."""
    found = {name: table.find(name) for name in needed_columns(model)}
    if absent := [name for name, match in found.items() if match is None]:
        spare = [name for name in table.names if name not in found.values()]
        raise InputError(
            f"The table lacks {listed(list(map(repr, absent)), 8)}, which the model uses. Add or rename "
            f"columns. {nearest_names(absent[0], spare or table.names)}"
        )
    if target in found.values():
        raise InputError(f"The model predicts from column {target!r}. Name another column with --target.")
    return {column.name: found.get(column.name) for column in model.columns_}


def _style_in(table: Table, style: ClassStyle | QuantityStyle) -> ClassStyle | QuantityStyle:
    if isinstance(style, QuantityStyle) and style.decimal != table.dialect.decimal:
        return replace(style, decimal=table.dialect.decimal, group="")
    return style
