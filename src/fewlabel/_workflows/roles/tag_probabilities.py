"""The columns COLUMN_probability_TAG, and knowing them when the table comes back."""

from itertools import pairwise

from fewlabel._io.conversion import is_list
from fewlabel._io.table import Table
from fewlabel._target.target_column import Task
from fewlabel._workflows.roles.added_columns import AddedColumns


def probability_name(added: AddedColumns, tag: str) -> str:
    """Not looked up as other names are: two tags may differ only in what that overlooks."""
    return f"{added.stem}_probability_{tag}"


def named_like_probabilities(added: AddedColumns) -> list[str]:
    return [name for name in added.table.names if name.startswith(probability_name(added, ""))]


def why_tags(table: Table, name: str, task: Task | None) -> str | None:
    """Why the column holds tags, if it does."""
    if task is not None or name not in table.names:
        return "as asked" if task == "tags" else None
    if is_list(table.cells[name].type):
        return "the labels are lists"
    # Ours come straight after COLUMN_confidence, and the user's own before all that we added.
    pairs = pairwise(table.names)
    if any(one == f"{name}_confidence" and other.startswith(f"{name}_probability_") for one, other in pairs):
        return "as in the earlier fill" if f"{name}_predicted" in table.names else None
    return None


def earlier_probabilities(table: Table, added_names: set[str]) -> set[str]:
    """Those beside a COLUMN_source that is among the `added_names`."""
    stems = (name.removesuffix("_source") for name in added_names if name.endswith("_source"))
    starts = tuple(f"{stem}_probability_" for stem in stems)
    return {name for name in table.names if name.startswith(starts)}
