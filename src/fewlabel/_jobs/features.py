"""A table and the user's options, turned into features."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Ints
from fewlabel._columns.cells import Cells, quoted, read_cells
from fewlabel._columns.column_types import may_be_photos
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.frame import plain_array
from fewlabel._columns.photos_and_vectors import PHOTO_SUFFIXES, count_found, photo_path
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.sparse import Projection
from fewlabel._io.conversion import is_text
from fewlabel._io.table import Table
from fewlabel._jobs.added_columns import Evidence, all_added_names, evidence_in, filled_before
from fewlabel._messages import InputError

# A table's columns of photos, and the files that their cells stand for.

_SAMPLED_CELLS = 100


def photo_columns(table: Table, rules: ColumnRules) -> dict[str, Path]:
    """The columns that name photos, each with the folder where its relative paths start."""
    found, claimed = {}, {*rules.ignore, *rules.keep, *rules.categorical, *rules.text}
    for name in table.names if len(table) else ():
        if rules.encoder == "none" and name not in rules.images:
            continue
        column, insisted = table.cells[name], name in rules.images
        if is_text(column.type) and (insisted or (name not in claimed and _ends_like_photos(column))):
            cells = read_cells(plain_array(column, name), rules.missing)
            if (insisted or may_be_photos(cells, rules)) and (folder := _photo_folder(cells, table.path)):
                found[name] = folder
    return found


def photo_file(cell: str | None, folder: Path) -> Path | None:
    """None if the cell is blank."""
    return photo_path(cell, folder) if cell and cell.strip() else None


def selected(table: Table, names: Iterable[str], rules: ColumnRules) -> pa.Table:
    """These columns for the fit of an estimator, which knows nothing of the table's folder."""
    X = table.cells.select(list(names))
    for name, folder in photo_columns(table, rules).items():
        if name in X.column_names:
            X = _from_folder(X, name, folder, rules.missing)
    return X


def with_whole_paths(X: pa.Table, path: Path | None, featurizer: Featurizer | Projection) -> pa.Table:
    """Rows of the table at `path`, for an estimator that is fitted."""
    missing = featurizer.missing if isinstance(featurizer, Featurizer) else ()
    for name in (column.name for column in featurizer.columns if column.kind == "photo"):
        folder = _photo_folder(read_cells(plain_array(X[name], name), missing), path)
        X = _from_folder(X, name, folder or _own_folder(path), missing)
    return X


def _ends_like_photos(column: pa.ChunkedArray) -> bool:
    """A quick look that rules most columns out."""
    sample = [cell.strip().lower() for cell in column.slice(0, _SAMPLED_CELLS).to_pylist() if cell]
    return len(sample) < _SAMPLED_CELLS / 2 or any(cell.endswith(PHOTO_SUFFIXES) for cell in sample)


def _own_folder(path: Path | None) -> Path:
    return Path.cwd() if path is None else path if path.is_dir() else path.parent


def _photo_folder(cells: Cells, path: Path | None) -> Path | None:
    """The table's own, or else the one inside it that has the photos: `images/`, or `NAME/` for NAME.csv."""
    own = _own_folder(path)
    if count_found(cells, own):
        return own
    if path is None or not len(cells.values):
        return None
    inside = list(own.glob("*/"))
    namesakes = [folder for folder in inside if path.name.startswith(f"{folder.name}.")]
    for folders in (namesakes, [deeper for folder in namesakes for deeper in folder.glob("*/")], inside):
        if holders := [folder for folder in folders if count_found(cells, folder)]:
            return holders[0] if len(holders) == 1 else None
    return None


def _from_folder(X: pa.Table, name: str, folder: Path, missing: Sequence[str]) -> pa.Table:
    cells = read_cells(plain_array(X[name], name), missing)
    paths = pa.array([str(photo_path(cell, folder)) for cell in cells.values.to_pylist()], pa.large_string())
    return X.set_column(
        X.column_names.index(name), name, paths.take(pa.array(cells.index, mask=~cells.filled))
    )


# A table and the user's options, turned into features.


def read_features(
    table: Table,
    target: str | Sequence[str],
    rules: ColumnRules,
    whole: Evidence | None = None,
    *,
    learning: bool = True,
) -> tuple[pa.Table, ColumnRules]:
    """The columns to learn from, and `rules` with their names spelt as in the table.

    If `table` has only some of the rows, `whole` is the evidence of all. Without `learning`, nothing is
    predicted from the columns.
    """
    targets = [target] if isinstance(target, str) else target
    evidence = {each: whole or evidence_in(table, each) for each in targets}
    added = {name for each in targets for name in all_added_names(table, each, evidence[each])}
    if len(targets) > 1 and (ours := [name for name in targets if name in added]):
        raise InputError(f"`target=`: {ours[0]!r} is a column that an earlier run added. Leave it out.")
    dropped = {*added, *targets}
    insisted = *rules.keep, *rules.categorical, *rules.text, *rules.images
    kept = [name for wanted in insisted for name in [wanted, *wanted.split(",")]]
    dropped |= table.set_aside - set(map(table.find, kept))
    if not (features := [name for name in table.names if name not in dropped]):
        raise InputError(
            f"The table has no column beside {quoted(targets)}. Add columns that describe the rows."
        )
    named: dict[str, Any] = {}
    for option in ("ignore", "keep", "categorical", "text", "images"):
        names = columns_in(table, getattr(rules, option), option)
        if option != "ignore" and (barred := dropped.intersection(names)):
            remedy = "For labels that are classes, use `task='classify'`." * (option == "categorical")
            raise InputError(f"`{option}=`: {min(barred)!r} holds labels, so it is never a feature. {remedy}")
        named[option] = [name for name in names if name not in dropped]
    if learning:  # Those predictions may be copies of this target's labels, which would flatter the error.
        filled = filled_before(table, targets[0], evidence[targets[0]])
        named["ignore"] += sorted(filled.intersection(features).difference(*named.values()))
    rules = replace(rules, **named)
    return selected(table, features, rules), rules


def read_units(table: Table, name: str, rules: ColumnRules) -> Ints:
    """A number per unit. A row without one is a unit of its own."""
    cells = read_cells(plain_array(table.cells[name], name), rules.missing)
    spelt_alike = pc.utf8_lower(cells.values).dictionary_encode().indices.to_numpy()
    return np.where(cells.filled, cells.spread(spelt_alike, -1), len(table) + np.arange(len(table)))


def columns_in(table: Table, given: Iterable[str], option: str) -> list[str]:
    """Those that `option` names, each once. One value may be several names with commas between them."""
    parts = (part for wanted in given for part in ([wanted] if table.find(wanted) else wanted.split(",")))
    return list(dict.fromkeys(table.require(part, f"`{option}=`") for part in parts))
