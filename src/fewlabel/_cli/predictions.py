"""Predicting a table's blank labels, and writing them into it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats
from fewlabel._cli.added_columns import GIVEN, PREDICTED
from fewlabel._cli.inputs import Labels
from fewlabel._errors import InputError
from fewlabel._features.label_style import ClassStyle, QuantityStyle
from fewlabel._files.cells import Column, as_numbers, as_text, is_text
from fewlabel._files.table import Table

COVERAGE = 0.9  # of COLUMN_low to COLUMN_high


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry per blank label."""

    values: pa.Array
    confident: Bools  # the rest stay blank
    confidence: Floats | None = None
    bounds: tuple[pa.Array, pa.Array] | None = None

    @property
    def notices(self) -> list[str]:
        if self.bounds and self.bounds[0].null_count:
            return [f"There are too few labels for a {COVERAGE:.0%} range, so low and high are blank."]
        return []


def check_min_confidence(min_confidence: float | None, target: str, *, quantity: bool) -> None:
    if min_confidence is not None and quantity:
        raise InputError(
            f"--min-confidence is for classes, but {target!r} is a quantity. Leave it out: the columns "
            f"'{target}_low' and '{target}_high' show how sure each value is."
        )


def predict_rows(
    model: Any, X: Any, links: Any, style: ClassStyle | QuantityStyle | None, min_confidence: float | None
) -> Predictions:
    """`style` is None for a model fitted in Python, whose values are written as they are."""
    n_rows, linked = X.shape[0], {} if links is None else {"links": links}
    if hasattr(model, "classes_"):
        probabilities = model.predict_proba(X, **linked) if n_rows else np.empty((0, len(model.classes_)))
        classes = style.format(model.classes_) if style else pa.array(model.classes_)
        confidence = probabilities.max(axis=1).astype(np.float64).round(3)
        values = classes.take(probabilities.argmax(axis=1))
        return Predictions(values, confidence >= (min_confidence or 0), confidence=confidence)

    middle = model.predict(X, **linked) if n_rows else np.empty(0)
    low, high = (model.predict_interval(X, coverage=COVERAGE, **linked) if n_rows else np.empty((0, 2))).T
    if isinstance(style, QuantityStyle) and not style.scientific:
        # Rounding inwards would cost the interval its coverage.
        step = 10.0**-style.places
        low, high = np.floor(low / step) * step, np.ceil(high / step) * step
    spell = style.format if style else lambda numbers: pa.array(numbers, from_pandas=True)
    low, high = (np.where(np.isfinite(bound), bound, np.nan) for bound in (low, high))
    return Predictions(spell(middle), np.ones(n_rows, dtype=bool), bounds=(spell(low), spell(high)))


def with_predictions(table: Table, labels: Labels, predictions: Predictions) -> Table:
    """`table` with its blank labels filled, and the columns that tell fills from labels."""
    blank = ~labels.given
    filled = blank.copy()
    filled[blank] = predictions.confident
    position = pa.array(np.cumsum(blank) - 1, mask=labels.given)

    def per_row(values: pa.Array) -> pa.Array:
        return _as_cells(values, table, labels.name).take(position)

    guesses = per_row(predictions.values)
    source = pa.array([GIVEN, PREDICTED]).take(pa.array(blank.astype(int), mask=blank & ~filled))
    parts = {"source": source, "predicted": guesses}
    if predictions.confidence is not None:
        parts["confidence"] = _confidence_cells(predictions.confidence, table).take(position)
    if predictions.bounds is not None:
        parts["low"], parts["high"] = map(per_row, predictions.bounds)

    table = with_cells(table, labels.name, blank, pc.if_else(filled, guesses, None))
    added = {labels.added.name(part): column for part, column in parts.items()}
    table = table.without(set(labels.added.present()) - set(added))
    for name, column in added.items():
        table = table.with_column(name, column)
    return table


def with_cells(table: Table, name: str, rows: Bools, values: pa.Array) -> Table:
    """`table` with `values` (one per row of the table) in these `rows` of a column, which may be new."""
    if name not in table.names:
        return table.with_column(name, values)
    column = table.cells[name]
    changed = table.with_column(name, _merged(column, rows, values))
    if table.format == "xlsx" and column.type != values.type and not rows.all():
        # The other cells keep their own types: a number beside a word stays a number.
        own = table.mixed[name] if name in table.mixed else _objects(column)
        return replace(changed, mixed={**changed.mixed, name: np.where(rows, _objects(values), own)})
    return changed


def _merged(column: pa.ChunkedArray, rows: Bools, values: pa.Array) -> Column:
    if pa.types.is_dictionary(column.type):
        levels = column.unify_dictionaries().chunk(0).dictionary
        merged = _merged(column.cast(levels.type), rows, values)
        codes = pc.index_in(merged, levels) if merged.type == levels.type else None
        if codes is None or codes.null_count > merged.null_count:
            return merged.dictionary_encode()
        codes = codes.cast(column.type.index_type).combine_chunks()
        return pa.DictionaryArray.from_arrays(codes, levels, ordered=column.type.ordered)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pc.if_else(rows, values.cast(column.type), column)
    if rows.all():
        return pa.chunked_array([values])
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Whole numbers, and fills with decimals.
        return pc.if_else(rows, values, column.cast(values.type))
    text = pc.if_else(rows, as_text(values), as_text(column))
    return pc.if_else(pc.equal(text, ""), None, text)


def _as_cells(values: pa.Array, table: Table, target: str) -> pa.Array:
    """Predictions as this file would hold them, which may not be how the labels' file did."""
    if table.is_text:
        return as_text(values, table.dialect.decimal)
    column = table.cells[target] if target in table.names else pa.nulls(0)
    holds_words = is_text(column.type) and column.null_count < len(column) and target not in table.mixed
    return as_numbers(values, ".") if is_text(values.type) and not holds_words else values


def _confidence_cells(confidence: Floats, table: Table) -> pa.Array:
    if not table.is_text:
        return pa.array(confidence)
    thousandths = pa.array([f"{step / 1000:.3f}".replace(".", table.dialect.decimal) for step in range(1001)])
    return thousandths.take(np.rint(confidence * 1000).astype(int))


def _objects(column: Column) -> np.ndarray:
    return np.array(column.to_pylist(), dtype=np.object_)
