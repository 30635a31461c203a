"""Phrases that several summaries use."""

from collections.abc import Sequence

from fewlabel._columns.featurizer import ColumnReport
from fewlabel._report.wording import shortened


def listed(items: Sequence[str], most: int) -> str:
    if len(items) <= most + 1:
        return ", ".join(items)
    return f"{', '.join(items[:most])} and {len(items) - most:,} more"


def by_kind(columns: Sequence[ColumnReport]) -> str:
    names: dict[str, list[str]] = {}
    for column in columns:
        names.setdefault(column.kind, []).append(shortened(column.name))
    return "; ".join(f"{listed(alike, 4)} ({kind})" for kind, alike in names.items())
