"""The columns COLUMN_probability_TAG, and knowing them when the table comes back."""

from fewlabel._io.table import Table
from fewlabel._workflows.roles.added_columns import AddedColumns


def probability_name(added: AddedColumns, tag: str) -> str:
    """Not looked up as other names are: two tags may differ only in what that overlooks."""
    return f"{added.stem}_probability_{tag}"


def named_like_probabilities(added: AddedColumns) -> list[str]:
    return [name for name in added.table.names if name.startswith(probability_name(added, ""))]


def earlier_probabilities(table: Table, added_names: set[str]) -> set[str]:
    """Those beside a COLUMN_source that is among the `added_names`."""
    stems = (name.removesuffix("_source") for name in added_names if name.endswith("_source"))
    starts = tuple(f"{stem}_probability_" for stem in stems)
    return {name for name in table.names if name.startswith(starts)}
