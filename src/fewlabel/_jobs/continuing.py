"""Rows that only continue the record above them, as a product's variants do in a shop's export.

Such a row lacks what its record has once, such as a title, and never has a label.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools
from fewlabel._io.conversion import Column, as_text, is_blank, is_text
from fewlabel._io.table import Table
from fewlabel._messages import Notice

_COLUMNS = 12  # the first so many may name a record, or describe it
_FEWEST, _FEWEST_RECORDS = 5, 3


@dataclass(frozen=True, eq=False)
class Continuing:
    """What a table shows of such rows. The sum over its batches is that of the whole table."""

    counts: Counter[tuple[str, ...]] = field(default_factory=Counter)
    edges: tuple[pa.Table, ...] = ()  # the first and the last row
    known: str | None = None  # the column that marked such rows where a model was fitted

    @classmethod
    def of(cls, table: Table, target: str, labeled: Bools) -> "Continuing":
        flat = [each.name for each in table.cells.schema if not pa.types.is_nested(each.type)]
        cells = table.cells.select([name for name in flat if name != target][:_COLUMNS])
        if not len(table):
            return cls()
        counts = _repeats(cells) + Counter({("rows",): len(table), ("labels",): int(labeled.sum())})
        counts["filled before",] = f"{target}_source" in table.names
        gaps = {name: gaps_in(cells[name]) for name in cells.column_names}
        for name, own in gaps.items():
            counts["gaps", name], counts["labels", name] = int(own.sum()), int((own & labeled).sum())
            counts["as the first", name] = int((own == next(iter(gaps.values()))).sum())
        return cls(counts, (cells.take([0]), cells.take([len(table) - 1])))

    def __add__(self, later: "Continuing") -> "Continuing":
        if not (self.edges and later.edges):
            return self if self.edges else later
        across = _repeats(pa.concat_tables([self.edges[1], later.edges[0]]))
        return Continuing(self.counts + later.counts + across, (self.edges[0], later.edges[1]))

    def column(self) -> str | None:
        """The one that is blank on just those rows, if the table has any."""
        counts, n_rows = self.counts, self.counts["rows",]
        if self.known and counts["gaps", self.known] and not counts["labels", self.known]:
            return self.known
        names = self.edges[0].column_names if self.edges else []
        for name in names:
            n_gaps = counts["gaps", name]
            if n_gaps < _FEWEST or counts["labels", name] or gaps_in(self.edges[0][name])[0]:
                continue
            if counts["runs", name] < _FEWEST_RECORDS:  # One block of gaps is another source's rows.
                continue
            for key in names:
                inside = counts["repeats in gaps", key, name]
                if inside >= 0.95 * n_gaps and counts["repeats", key] - inside <= 0.1 * (n_rows - n_gaps):
                    return name
            # The key may be blank too. Then only the labels' absence tells such rows from incomplete ones.
            together = name != names[0] and counts["as the first", name] == n_rows
            scattered = counts["runs", name] >= max(_FEWEST, n_gaps / 10)
            # Where all the other rows are labeled by hand, the columns may be the labeler's own.
            has_blanks = counts["labels",] < n_rows - n_gaps or counts["filled before",]
            if together and scattered and has_blanks and _FEWEST * n_rows / n_gaps <= counts["labels",]:
                return name
        return None

    @property
    def n_rows(self) -> int:
        return self.counts["gaps", self.column() or ""]

    def notices(self) -> list[Notice]:
        if (name := self.column()) is None:
            return []
        text = (
            f"the {self.n_rows:,} rows without {name!r} continue the record above them, so "
            f"they stay blank. If each is a record of its own, label one of them, or fill in {name!r}."
        )
        return [Notice("continuing-rows", text)]

    def rows(self, table: Table) -> Bools:
        name = self.column()
        return np.zeros(len(table), bool) if name is None else gaps_in(table.cells[name])


def gaps_in(column: Column) -> Bools:
    if is_text(column.type):
        return is_blank(as_text(column))
    return column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)


def _repeats(cells: pa.Table) -> Counter[tuple[str, ...]]:
    """How each row compares with the one above it."""
    counts: Counter[tuple[str, ...]] = Counter()
    gaps = {name: gaps_in(cells[name]) for name in cells.column_names}
    same = {}
    for key, own in gaps.items():
        values = cells[key] if cells[key].type in (pa.int64(), pa.float64()) else as_text(cells[key])
        same[key] = pc.equal(values[1:], values[:-1]).fill_null(False).to_numpy(False) & ~own[1:]
        counts["repeats", key] = int(same[key].sum())
        counts["runs", key] = int((own[1:] & ~own[:-1]).sum())
    for key, name in product(same, gaps):
        counts["repeats in gaps", key, name] = int((same[key] & gaps[name][1:]).sum())
    return counts
