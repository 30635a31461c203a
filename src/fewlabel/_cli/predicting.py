"""Filling a table with a model that was fitted on another."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._cli.inputs import read_labels
from fewlabel._cli.predictions import check_min_confidence, predict_rows, with_predictions
from fewlabel._cli.summary import filled_line, listed
from fewlabel._errors import InputError, nearest_names
from fewlabel._features.label_style import ClassStyle, QuantityStyle
from fewlabel._features.rules import ColumnRules
from fewlabel._files.cells import as_text
from fewlabel._files.models import load
from fewlabel._files.origin import Origin
from fewlabel._files.table import Table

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
    if not hasattr(model, "predict"):
        raise InputError(f"{path} holds a {type(model).__name__}, which does not predict labels.")
    if getattr(model, "_linked_rows", 0):
        raise InputError(
            f"{path} was fitted on links between rows, which `predict` does not take. Add the new rows and "
            "their edges to the original files, and run `fewlabel fill --edges` again."
        )
    return model


def needed_columns(model: Any) -> tuple[str, ...]:
    return tuple(column.name for column in model.columns_ if column.used)


def predict_table(
    model: Any, table: Table, target: str | None, min_confidence: float | None
) -> tuple[Table, PredictSummary]:
    origin: Origin | None = getattr(model, "origin_", None)
    wanted = target or (origin.target if origin else _UNNAMED_TARGET)
    name = table.find(wanted) or wanted
    quantity = not hasattr(model, "classes_")
    check_min_confidence(min_confidence, name, quantity=quantity)
    X = _model_inputs(model, table, name)
    rules = model.preprocess if isinstance(model.preprocess, ColumnRules) else ColumnRules()
    labels = read_labels(table, name, rules)
    if origin and not quantity:  # A class such as "-" would otherwise pass for a blank.
        known = pc.is_in(as_text(labels.column), pa.array(model.classes_, pa.string()))
        labels = replace(labels, given=labels.given | known.to_numpy(zero_copy_only=False))

    style = _style_in(table, origin.style) if origin else None
    with warnings.catch_warnings():
        # A model of an array calls its columns x0, x1 and so on, and they were just found by those names.
        warnings.filterwarnings("ignore", "X has feature names")
        predictions = predict_rows(model, X.filter(~labels.given), None, style, min_confidence)
    predicted = with_predictions(table, labels, predictions)
    if not (quantity or (origin and origin.typed_as_text)):
        predicted = replace(predicted, foreign=frozenset({name, labels.added.name("predicted")}))
    labeled, filled = int(labels.given.sum()), int(predictions.confident.sum())
    return predicted, PredictSummary(
        output=None,
        target=name,
        task="regress" if quantity else "classify",
        rows=len(table),
        labeled=labeled,
        filled=filled,
        left_blank=len(table) - labeled - filled,
        notices=(*table.notices, *labels.notices, *predictions.notices),
    )


def _model_inputs(model: Any, table: Table, target: str) -> pa.Table:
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
    return pa.table(
        {
            column.name: table.cells[found[column.name]] if column.used else pa.nulls(len(table))
            for column in model.columns_
        }
    )


def _style_in(table: Table, style: ClassStyle | QuantityStyle) -> ClassStyle | QuantityStyle:
    if isinstance(style, QuantityStyle) and style.decimal != table.dialect.decimal:
        return replace(style, decimal=table.dialect.decimal, group="")
    return style
