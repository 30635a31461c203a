"""From a table to the numeric matrix that the priors work on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from scipy.sparse import issparse

from fewlabel._arrays import Bools, Floats
from fewlabel._columns.cells import quoted
from fewlabel._columns.column_types import HINTS, ColumnType, Encoder, Number, TypeInference
from fewlabel._columns.frame import Frame, as_frame
from fewlabel._columns.layout import EmbeddedColumn, JoinedText, Layout, joined, read_texts
from fewlabel._columns.number_text import NumberFormat, typed_numbers
from fewlabel._columns.photos_and_vectors import Photos, Vectors
from fewlabel._columns.quantities import Quantities
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.slicing import RowError
from fewlabel._messages import InputError, Notice
from fewlabel._pretrained.encoder_choice import choose_encoder, further_encoders
from fewlabel._stored import fitted
from fewlabel._wording import listed, shortened

_OVERRULABLE = ("identifier", "labeled-only", "unlabeled-only", "leak", "no-hints")


@fitted("ColumnReport")
class ColumnReport:
    """How one column of the table was read."""

    name: str
    kind: str
    used: bool
    detail: str


@fitted("Featurizer")
class Featurizer:
    """What was decided about each column, applied in the same way to any later rows."""

    layout: Layout
    columns: tuple[ColumnReport, ...]
    notices: tuple[str, ...]
    missing: tuple[str, ...]
    quantities: Quantities | None  # None takes the numbers as they are
    encoders: tuple[Encoder | None, ...]  # per column in use; None for those among `quantities`

    @property
    def hints(self) -> tuple[int, ...]:
        """Where the columns of hints stood in the table."""
        return tuple(j for j, column in enumerate(self.columns) if column.kind == HINTS.kind)

    def transform(self, X: Any) -> Floats:
        """The dense, finite, C-ordered matrix of rows that have the fitted columns in the fitted order."""
        table = as_frame(X.toarray() if issparse(X) else X)
        if len(table.names) != len(self.columns):
            raise InputError(f"X has {len(table.names)} columns, but {len(self.columns)} were fitted.")
        if self.quantities is None:
            return _as_given(table)
        out = np.empty((table.n_rows, len(self.layout.source)), dtype=np.float32)
        self.quantities.write(table, self.missing, out)
        starts = np.searchsorted(self.layout.source, np.arange(len(self.encoders) + 1))
        for i, (j, encoder) in enumerate(zip(self.layout.positions, self.encoders, strict=True)):
            if encoder is not None:
                column = table.column(j, lists=isinstance(encoder, Vectors))
                codes = np.ascontiguousarray(encoder.encode(column, table.names[j], self.missing), out.dtype)
                # NumPy copies a short row far faster as one item.
                row = f"V{codes.shape[1] * codes.itemsize}"
                out[:, starts[i] : starts[i + 1]].view(row)[:] = codes.view(row)
        return out

    def contents(self, X: Any) -> pa.Table:
        """The cells that priors read in full: see `fewlabel._columns.layout`. The hints come last."""
        if not ((layout := self.layout).content_columns or self.hints):
            return pa.table({})
        table = as_frame(X)
        found = {
            i: table.column(layout.positions[i], lists=isinstance(self.encoders[i], Vectors))
            for i in layout.content_columns
        }
        for i in layout.text.columns if layout.text else ():
            found[i] = read_texts(found[i], self.missing)
        hints = {hint_key(j): table.column(j).cast(pa.large_string()) for j in self.hints}
        return pa.table({str(i): column for i, column in found.items()} | hints)


def hint_key(position: int) -> str:
    return f"hints {position}"


def fit_featurizer(
    X: Any,
    preprocess: Literal["auto"] | ColumnRules | None,
    labeled: Bools | None = None,
    seed: int = 0,
    overruled: Mapping[int, ColumnType] | None = None,
) -> Featurizer:
    """Decide how to read each column of `X`. `labeled` marks the rows that have a label.

    `overruled` has, by position, the columns that the labels have shown to be leaks or hints.
    """
    table = as_frame(X.toarray() if issparse(X) else X)
    if preprocess is None:
        return _identity(table)
    if not (isinstance(preprocess, ColumnRules) or preprocess == "auto"):
        raise InputError(f"preprocess must be 'auto', None or a fewlabel.ColumnRules, got {preprocess!r}.")
    rules = preprocess if isinstance(preprocess, ColumnRules) else ColumnRules()
    inferred = TypeInference(table, rules, labeled, seed).column_types()
    types = [(overruled or {}).get(j, found) for j, found in enumerate(inferred)]
    if not any(found.encoder for found in types):  # Then hints are all that describes a row.
        types = [
            replace(found, encoder=own.encoder) if found is HINTS else found
            for found, own in zip(types, inferred, strict=True)
        ]
    if not any(found.encoder for found in types):
        types = _fallback_types(table, rules, types)
    return _with_text(_assemble(table.names, types, tuple(rules.missing)), table, rules)


def _with_text(featurizer: Featurizer, table: Frame, rules: ColumnRules) -> Featurizer:
    """Choose the encoder that reads the text columns, if there are any."""
    layout = featurizer.layout
    columns = {i: j for i, j in enumerate(layout.positions) if featurizer.columns[j].kind == "text"}
    if not columns:
        return featurizer
    texts = joined([read_texts(table.column(j), rules.missing) for j in columns.values()])
    choice = choose_encoder(rules.encoder, texts.to_pylist())
    return _read_by(featurizer, [JoinedText(tuple(columns), choice.encoder)], choice.notices)


def with_further_encoders(featurizer: Featurizer, preprocess: Any) -> Featurizer:
    """For the best effort. The user's own choice of an encoder, or of none, stands."""
    text = featurizer.layout.text
    if text is None or (isinstance(preprocess, ColumnRules) and preprocess.encoder != "auto"):
        return featurizer
    encoders, notices = further_encoders(text.encoder)
    return _read_by(featurizer, [text, *(replace(text, encoder=each) for each in encoders)], notices)


def _read_by(featurizer: Featurizer, readers: list[JoinedText], notices: Sequence[Notice]) -> Featurizer:
    layout, reports = featurizer.layout, list(featurizer.columns)
    names = ", ".join(each.encoder.name for each in readers if each.encoder)
    how = f"read with {names} and as n-grams" if names else "read as n-grams"
    for j in (positions := [layout.positions[i] for i in readers[0].columns]):
        reports[j] = replace(reports[j], detail=f"text, {how}")
    notices = [*notices, *[Notice("further-encoders", f"{how}.")] * (len(readers) > 1)]
    subject = columns_named([reports[j].name for j in positions])
    return replace(
        featurizer,
        layout=replace(layout, text=readers[0], further=tuple(readers[1:])),
        columns=tuple(reports),
        notices=(*featurizer.notices, *(notice.about(subject) for notice in notices)),
    )


def _assemble(names: Sequence[str], types: Sequence[ColumnType], missing: tuple[str, ...]) -> Featurizer:
    used = {j: found.encoder for j, found in enumerate(types) if found.encoder}
    continuous = [encoder.continuous for encoder in used.values()]
    source = np.repeat(np.arange(len(used)), [len(flags) for flags in continuous])
    layout = Layout(tuple(names[j] for j in used), tuple(used), source, np.concatenate(continuous), True)
    vectors = [EmbeddedColumn(i, e) for i, e in enumerate(used.values()) if isinstance(e, Photos | Vectors)]
    layout = replace(layout, vectors=tuple(vectors))

    numbers = {j: encoder for j, encoder in used.items() if isinstance(encoder, Number)}
    quantities = Quantities(
        positions=np.array(list(numbers), dtype=int),
        formats=tuple(number.form for number in numbers.values()),
        mean=np.array([number.mean for number in numbers.values()]),
        scale=np.array([number.scale for number in numbers.values()]),
        gap_share=np.array([number.gap_share for number in numbers.values()]),
        destinations=np.searchsorted(source, [i for i, j in enumerate(used) if j in numbers]),
    )
    reports = tuple(
        ColumnReport(name, found.kind, found.encoder is not None or found is HINTS, found.detail)
        for name, found in zip(names, types, strict=True)
    )
    encoders = tuple(None if isinstance(encoder, Number) else encoder for encoder in used.values())
    return Featurizer(layout, reports, tuple(_notices(names, types)), missing, quantities, encoders)


def _notices(names: Sequence[str], types: Sequence[ColumnType]) -> Iterator[Notice]:
    """One sentence per guess, naming together the columns that share it."""
    columns: dict[Notice, list[str]] = {}
    for name, found in zip(names, types, strict=True):
        if found.kind in _OVERRULABLE:
            left_out = Notice("column-left-out", f"left out ({found.detail}); `keep=` overrules.")
            columns.setdefault(left_out, []).append(name)
        for guess in found.guesses if found.encoder or found.kind == "unread-photos" else ():
            columns.setdefault(guess, []).append(name)
    for guess, shared in columns.items():
        yield guess.about(columns_named(shared))


def columns_named(names: Sequence[str]) -> str:
    noun = "Column" if len(names) == 1 else "Columns" if len(names) <= 3 else f"{len(names)} columns,"
    return f"{noun} {quoted(names)}"


def _fallback_types(table: Frame, rules: ColumnRules, types: list[ColumnType]) -> list[ColumnType]:
    """With nothing usable, an unnamed array of numbers is taken as meant, and anything else is refused."""
    spare = [j for j, found in enumerate(types) if found.kind in ("identifier", "constant")]
    if table.named or not spare or any(typed_numbers(table.column(j)) is None for j in spare):
        reasons = [f"{name!r}: {found.detail}" for name, found in zip(table.names, types, strict=True)]
        raise InputError(
            f"No column is left to learn from ({'; '.join(reasons[:8])}{'; ...' * (len(reasons) > 8)}). "
            "Add columns that describe the rows, or name one in `keep=`."
        )
    keeping = replace(rules, keep=[table.names[j] for j in spare])
    types = TypeInference(table, keeping, None, 0).column_types()
    zeros = Number(NumberFormat(), scale=np.inf)
    return [replace(found, encoder=zeros) if found.kind == "constant" else found for found in types]


def _identity(table: Frame) -> Featurizer:
    n_columns = len(table.names)
    layout = Layout(
        table.names, tuple(range(n_columns)), np.arange(n_columns), np.ones(n_columns, bool), False
    )
    reports = tuple(ColumnReport(name, "number", True, "numbers, taken as they are") for name in table.names)
    return Featurizer(layout, reports, (), (), None, ())


def _as_given(table: Frame) -> Floats:
    matrix = table.matrix
    if matrix is None:
        matrix = np.column_stack([_numeric_column(table, j) for j in range(len(table.names))])
    matrix = np.ascontiguousarray(matrix, dtype=np.float32 if matrix.dtype == np.float32 else np.float64)
    if not (np.isfinite(matrix.min()) and np.isfinite(matrix.max())):
        row, j = np.argwhere(~np.isfinite(matrix))[0]
        raise not_finite(table.names[j], int(row), matrix[row, j])
    return matrix


def not_finite(name: str, row: int, value: float) -> RowError:
    return RowError(
        f"Column {name!r}, row ",
        row,
        f" (counting from 0) is {value}, but preprocess=None allows no NaN or inf. "
        "Replace the value, or use preprocess='auto'.",
    )


def _numeric_column(table: Frame, j: int) -> np.ndarray:
    if table.holds_numbers(j):
        return np.asarray(table.sources[j])
    column = table.column(j)
    if (numbers := typed_numbers(column)) is None:
        raise InputError(
            f"Column {table.names[j]!r} holds {quoted(column.drop_null()[:4].to_pylist())}, but "
            "preprocess=None takes only numbers. Convert the column, or use preprocess='auto'."
        )
    return numbers


def by_kind(columns: Sequence[ColumnReport]) -> str:
    names: dict[str, list[str]] = {}
    for column in columns:
        names.setdefault(column.kind, []).append(shortened(column.name))
    return "; ".join(f"{listed(alike, 4)} ({kind})" for kind, alike in names.items())
