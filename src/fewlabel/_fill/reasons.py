"""COLUMN_reason: an explanation in a few words."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fewlabel._arrays import Ints
from fewlabel._fill.writing import Speller
from fewlabel._io.table import Table
from fewlabel._jobs.added_columns import BY_HINTS, BY_LINKS, BY_NAME, LIKE, NOTHING_TO_READ, UNLIKE
from fewlabel._learn.model.explanation import Explanation, explain
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._learn.model.named_classes import UNASSESSED
from fewlabel._learn.model.row_reader import RowWise
from fewlabel._messages import InputError, with_code
from fewlabel._verdict.printed import shown_texts
from fewlabel._wording import shortened


def check_explainable(model: FittedModel) -> None:
    from_names = with_code(model.assessment.warnings, UNASSESSED)
    if model.precedents is None and model.reader.layout.names and not from_names:
        raise InputError(
            "This model was saved without the labeled rows that `reasons=True` points to. Run `fill` with "
            "`model=` again."
        )


def reasons(
    model: FittedModel,
    spell: Speller,
    columns: Mapping[str, str | None],
    table: Table,
    rows: Ints,
    answers: NDArray[Any],
    on_rows: Callable[[RowWise], NDArray[Any]],
    own_table: bool,
) -> pa.Array:
    """For the blank `rows` of a batch. `columns` gives each of the model's its name in the table."""
    precedents, layout, origin = model.precedents, model.reader.layout, model.origin
    if not layout.names or not len(rows):
        return pa.array(np.where(answers["unfamiliar"], UNLIKE, BY_LINKS).tolist(), pa.string())
    found: list[Explanation] = on_rows(partial(explain, model=model, precedents=precedents)).tolist()
    cited: list[tuple[int, str]] = []
    if precedents:
        numbers = precedents.positions if origin is None or origin.row_numbers is None else origin.row_numbers
        labels = precedents.labels
        spelt = model.task.spell(labels, None) if model.task.names else spell(labels, table)
        cited = list(zip(numbers.tolist(), map(_short, shown_texts(spelt)), strict=True))

    names, contents = [columns[name] or name for name in layout.names], layout.content_columns
    cells, stated = cache(lambda at: shown_texts(table.cells[names[at]].take(rows))), cache(_stated)

    def shown(at: int, row: int) -> str:
        """A text, photo or vector is only named."""
        return stated(names[at], None if at in contents else cells(at)[row])

    texts, sentences = layout.text, []
    for row, (each, unfamiliar) in enumerate(zip(found, answers["unfamiliar"], strict=True)):
        lead = (f"{UNLIKE}; nearest:" if unfamiliar else LIKE) + " training" * (not own_table)
        words = ", ".join(f"'{_short(word)}'" for word in each.words)
        deciding = [
            words if words and texts and at in texts.columns else shown(at, row) for at in each.columns
        ]
        reason = (BY_HINTS if model.hints else BY_NAME) + ", but unlike the other rows" * bool(unfamiliar)
        if each.blank:
            reason = BY_HINTS if each.hints else NOTHING_TO_READ
        elif precedents:
            reason = f"{lead} {_rows([cited[at] for at in each.similar])}"
        reason += "".join(f"; {_short(name)} says {_short(hint)}" for name, hint in each.hints)
        sentences.append(reason + f"; decided by {', '.join(deciding)}" * bool(deciding))
    return pa.array(sentences, pa.string())


def _rows(cited: list[tuple[int, str]]) -> str:
    """A label that they share is given once."""
    noun = "row" if len(cited) == 1 else "rows"
    if len({label for _, label in cited}) == 1:
        return f"{noun} {' and '.join(str(number) for number, _ in cited)} ({cited[0][1]})"
    return f"{noun} {' and '.join(f'{number} ({label})' for number, label in cited)}"


def _stated(name: str, cell: str | None) -> str:
    return _short(name) + ("" if cell is None else f" = {_short(_few_digits(cell.strip()) or '(blank)')}")


def _few_digits(cell: str) -> str:
    """A number that a program wrote with all its decimals."""
    return f"{float(cell):.7g}" if re.fullmatch(r"-?\d+\.\d{9,}", cell) else cell


def _short(text: str) -> str:
    """With no character of our own that the table's encoding might lack."""
    return shortened(text).replace("…", "...")
