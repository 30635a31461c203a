"""The parts of a summary about rows that the labels may not speak for."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from fewlabel._columns.cells import counted
from fewlabel._columns.layout import Layout
from fewlabel._learn.assess.drift import ColumnProfile
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._messages import Notice
from fewlabel._report.wording import share, shortened
from fewlabel._workflows.filling.additions import Addition, PredictedBatch
from fewlabel._workflows.phrases import listed

_USUAL_SHARE = 0.03  # of rows from the same source that are unfamiliar, at most
_COLUMNS_NAMED = 5


@dataclass(frozen=True, eq=False)
class _DriftTally:
    """Adds no column, only the sums from which `drift_warnings` works."""

    profile: ColumnProfile
    layout: Layout

    def __call__(self, batch: PredictedBatch) -> dict[str, pa.Array]:
        if len(batch.rows):
            sums = batch.apply(partial(self.profile.marks, layout=self.layout)).sum(axis=0)
            batch.counts.update({f"mark {at}": total for at, total in enumerate(sums.tolist())})
        return {}


def drift_tally(model: FittedModel) -> tuple[Addition, ...]:
    return () if model.profile is None else (_DriftTally(model.profile, model.reader.layout),)


def drift_warnings(model: FittedModel, counts: Counter[str], n_predicted: int) -> list[Notice]:
    if (profile := model.profile) is None:
        return []
    sums = np.array([counts[f"mark {at}"] for at in range(len(profile.shares))])
    if not (shifts := profile.shifts(sums, n_predicted, model.reader.layout)):
        return []
    named = [
        f"{shortened(each.column)!r} ({each.size:.0%}{f', {each.direction}' * bool(each.direction)})"
        for each in shifts
    ]
    text = (
        "The new rows have drifted from those that the model learned from, so its estimated error may not "
        f"hold. The least share of rows that moved, by column: {listed(named, _COLUMNS_NAMED)}. Label some "
        "of the new rows, and fit again."
    )
    return [Notice("drift", text)]


def unfamiliar_warnings(n_unfamiliar: int, n_predicted: int) -> list[Notice]:
    """Only for more of them than any table has."""
    usual = _USUAL_SHARE * n_predicted
    if n_unfamiliar <= usual + 3 * usual**0.5 + 1:
        return []
    text = (
        f"{share(n_unfamiliar / n_predicted)} of the predicted rows are unlike any labeled row. The "
        "estimated error does not speak for them, and no label so far may fit them. Label a few of them."
    )
    return [Notice("unfamiliar-rows", text)]


def unfamiliar_lines(n_unfamiliar: int, task: str) -> Iterator[str]:
    if n_unfamiliar:
        effect = "lower confidence" if task == "classify" else "a wider range"
        verb = "is" if n_unfamiliar == 1 else "are"
        yield f"{counted(n_unfamiliar, 'row')} {verb} unlike any labeled row, and got {effect}."
