"""COLUMN_reason: an explanation in a few words."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from fewlabel._errors import InputError
from fewlabel._io.conversion import as_text
from fewlabel._learn.model.explanation import Explanation, explain
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._report.wording import shortened
from fewlabel._workflows.filling.additions import PredictedBatch
from fewlabel._workflows.roles.added_columns import BY_LINKS, LIKE, UNLIKE

_NAME, _CELL = 30, 24  # characters


@dataclass(frozen=True, eq=False)
class Reasons:
    model: FittedModel
    columns: dict[str, str | None]  # the model's, each with its name in the table
    own_table: bool  # the labeled rows are in the table that is being filled

    def __post_init__(self) -> None:
        if self.model.precedents is None and self.model.reader.layout.names:
            raise InputError(
                "This model was saved before `reasons=True` existed, and lacks the labeled rows to point to. "
                "Run `fill` with `model=` again."
            )

    def __call__(self, batch: PredictedBatch) -> dict[str, pa.Array]:
        if (precedents := self.model.precedents) is None or not len(batch.rows):
            return {"reason": pa.array(np.where(batch.unfamiliar, UNLIKE, BY_LINKS).tolist(), pa.string())}
        found: list[Explanation] = batch.apply(
            partial(explain, model=self.model, precedents=precedents)
        ).tolist()
        cited = self._citations(batch)
        cells = {at: self._cells(batch, at) for at in {at for each in found for at in each.columns}}
        texts = self.model.reader.layout.text
        reasons = []
        for row, (each, unfamiliar) in enumerate(zip(found, batch.unfamiliar, strict=True)):
            rows = f"{'training ' * (not self.own_table)}row{'s' * (len(each.similar) > 1)}"
            lead = f"{UNLIKE}; nearest:" if unfamiliar else LIKE
            words = ", ".join(f"“{shortened(word, _CELL)}”" for word in each.words)
            deciding = [
                words if words and texts and at in texts.columns else cells[at][row] for at in each.columns
            ]
            reason = f"{lead} {rows} {' and '.join(cited[at] for at in each.similar)}"
            reasons.append(reason + f"; decided by {', '.join(deciding)}" * bool(deciding))
        return {"reason": pa.array(reasons, pa.string())}

    def _citations(self, batch: PredictedBatch) -> list[str]:
        """Each precedent's number and label."""
        model, precedents = self.model, self.model.precedents
        assert precedents is not None
        numbers = precedents.positions
        if model.origin is not None and model.origin.row_numbers is not None:
            numbers = model.origin.row_numbers
        if model.classes is None:
            labels = as_text(batch.spelling.quantities(precedents.labels, batch.table)).to_pylist()
        else:
            labels = np.array(model.class_names)[precedents.labels.astype(int)].tolist()
        return [f"{n} ({shortened(label, _CELL)})" for n, label in zip(numbers.tolist(), labels, strict=True)]

    def _cells(self, batch: PredictedBatch, at: int) -> list[str]:
        """For each row, the column's name and the cell. A text, photo or vector is only named."""
        layout = self.model.reader.layout
        name = self.columns[layout.names[at]] or layout.names[at]
        if at in layout.content_columns:
            return [shortened(name, _NAME)] * len(batch.rows)
        column = batch.table.cells[name].take(batch.rows)
        if pa.types.is_floating(column.type):
            cells = [
                "" if value is None or value != value else f"{value:.6g}" for value in column.to_pylist()
            ]
        else:
            cells = as_text(column).to_pylist()
        return [f"{shortened(name, _NAME)} = {shortened(cell.strip() or '(blank)', _CELL)}" for cell in cells]
