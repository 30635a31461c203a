"""`fewlabel.predict`: filling a table with a model that was fitted on another."""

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
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._persist.model_files import load
from fewlabel._target.label_style import ClassStyle, QuantityStyle
from fewlabel._workflows.filling.additions import prediction_notices
from fewlabel._workflows.filling.fill_options import PredictOptions
from fewlabel._workflows.filling.filler import Filler, check_min_confidence
from fewlabel._workflows.filling.result import Filled, FillResult
from fewlabel._workflows.filling.spelling import Spelling
from fewlabel._workflows.filling.summary_text import filled_line
from fewlabel._workflows.job_options import as_name, is_path, takes
from fewlabel._workflows.passes.job import Job
from fewlabel._workflows.passes.opening import open_job
from fewlabel._workflows.phrases import listed
from fewlabel._workflows.roles.label_reader import LabelReader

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


@takes(PredictOptions)
def predict(model: Any, table: Any, *, target: str | None = None, **options: Any) -> FillResult:
    """Label new rows with a fitted model.

    This is `fewlabel predict`, with the same options, cells and summary. Columns are matched by name, and
    labels that the table has are kept.

    Parameters
    ----------
    model : SpectralClassifier, SpectralRegressor or path
        The `model` of a `fill`, an estimator that you fitted, or a file that holds one.
    table : path, pandas.DataFrame, polars.DataFrame or pyarrow.Table
        As for `fill`.
    target : str, optional
        The column to fill or add. By default the one that the model learned, or else "label".
    output : path or True, optional
        Write the result here, or with True to NAME.predicted.EXT beside the input. A file is then streamed
        in batches, so it may be larger than memory. By default nothing is written.
    min_confidence : float, optional
        Leave a cell blank if its class is less likely than this.
    sheet, encoding, delimiter, header_row : optional
        How to read a file, as for `read_table`.
    memory, device, scheduler, force, quiet : optional
        As for `fill`.

    Returns
    -------
    FillResult
        The labeled `table`, the `summary` and the `model`.

    Raises
    ------
    InputError
        If the model, the table or an option cannot be used. The message names the cause and a remedy.

    Examples
    --------
    >>> import pyarrow as pa, fewlabel
    >>> trees = pa.table({"height": [2, 3, 4, 30, 31, 32], "kind": ["box", "box", None, "fir", "fir", None]})
    >>> model = fewlabel.fill(trees, "kind", effort="fast").model
    >>> fewlabel.predict(model, pa.table({"height": [29, 3]})).table["kind"].to_pylist()
    ['fir', 'box']
    """
    target = None if target is None else as_name(target, "target")
    return FillResult(predict_table(model, table, target, PredictOptions.checked(options)))


def predict_table(given: Any, table: Any, target: str | None, options: PredictOptions) -> Filled:
    """`given` is an estimator or its file, and `table` a path or a frame."""
    path = Path(given) if is_path(given) else None
    estimator = _usable(given, "The model is") if path is None else _usable(load(path), f"{path} holds")
    model = fitted_model(estimator)
    name = target or (model.origin.target if model.origin else _UNNAMED_TARGET)
    with open_job(table, options.reading(name, _needed_columns(model)), options, "predicted", [path]) as job:
        empty = job.source.empty
        filler = _filler(job, estimator, empty.find(name) or name, options)
        written = filler.fill(job)
    counts, n_rows = written.counts, len(job.source)
    notices = (*empty.notices, *filler.read(empty).notices(counts), *prediction_notices(counts))
    summary = PredictSummary(
        output=str(job.output) if job.output else None,
        target=filler.read.name,
        task=model.task,
        rows=n_rows,
        labeled=counts["labeled"],
        filled=counts["filled"],
        left_blank=n_rows - counts["labeled"] - counts["filled"],
        notices=(*notices, *written.notices),
    )
    return Filled(job, written.table, estimator, summary, tuple(summary.lines()))


def _usable(estimator: Any, subject: str) -> FewLabelEstimator:
    if not isinstance(estimator, FewLabelEstimator):
        raise InputError(
            f"{subject} a {type(estimator).__name__}, which does not predict labels here. Give a "
            "SpectralClassifier or a SpectralRegressor, as `fill` makes. Use any other by its own methods."
        )
    if not estimator.__sklearn_is_fitted__():
        raise InputError(f"{subject} an estimator that is not fitted. Call its fit first.")
    reader = fitted_model(estimator).reader
    if reader.linked_rows:
        raise InputError(
            f"{subject} one fitted on links between rows, which `predict` does not take. Add the new rows "
            "and their edges to the original files, and run `fill` with `edges=` again."
        )
    if isinstance(reader.featurizer, Projection):
        raise InputError(
            f"{subject} one fitted on a wide sparse matrix, which no table holds. Use it from Python, by its "
            "own methods."
        )
    return estimator


def _filler(job: Job, estimator: FewLabelEstimator, target: str, options: PredictOptions) -> Filler:
    model = fitted_model(estimator)
    empty, origin, quantity = job.source.empty, model.origin, model.task == "regress"
    check_min_confidence(options.min_confidence, target, quantity=quantity)
    columns = _model_inputs(model, empty, target)
    rules = estimator.preprocess if isinstance(estimator.preprocess, ColumnRules) else ColumnRules()
    classes = pa.array(model.classes, pa.string()) if origin and not quantity else None
    read = LabelReader(target, rules, job.survey(target), classes)
    spelling = Spelling(_style_in(empty, origin.style) if origin else None, read)
    foreign = not (quantity or (origin and origin.typed_as_text))
    return replace(Filler.of(model, spelling, columns, options), foreign=foreign)


def _needed_columns(model: FittedModel) -> tuple[str, ...]:
    return tuple(column.name for column in model.reader.featurizer.columns if column.used)


def _model_inputs(model: FittedModel, table: Table, target: str) -> dict[str, str | None]:
    """The model's columns in its order, found by name. Those that it left out need not be there."""
    found = {name: table.find(name) for name in _needed_columns(model)}
    if absent := [name for name, match in found.items() if match is None]:
        spare = [name for name in table.names if name not in found.values()]
        raise InputError(
            f"The table lacks {listed(list(map(repr, absent)), 8)}, which the model uses. Add or rename "
            f"columns. {nearest_names(absent[0], spare or table.names)}"
        )
    if target in found.values():
        raise InputError(f"The model predicts from column {target!r}. Name another column with `target=`.")
    return {column.name: found.get(column.name) for column in model.reader.featurizer.columns}


def _style_in(table: Table, style: ClassStyle | QuantityStyle) -> ClassStyle | QuantityStyle:
    if isinstance(style, QuantityStyle) and style.decimal != table.dialect.decimal:
        return replace(style, decimal=table.dialect.decimal, group="")
    return style
