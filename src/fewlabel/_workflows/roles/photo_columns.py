"""A table's columns of photos, and the files that their cells stand for."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from fewlabel._columns.cells import Cells, read_cells
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.frame import plain_array
from fewlabel._columns.infer.embedded_columns import may_be_photos
from fewlabel._columns.parse.photo_paths import PHOTO_SUFFIXES, count_found, photo_path
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.sparse import Projection
from fewlabel._io.conversion import is_text
from fewlabel._io.table import Table

_SAMPLED_CELLS = 100


def photo_columns(table: Table, rules: ColumnRules) -> dict[str, Path]:
    """The columns that name photos, each with the folder where its relative paths start."""
    found, claimed = {}, {*rules.ignore, *rules.keep, *rules.categorical, *rules.text}
    for field in table.cells.schema:
        column, insisted = table.cells[field.name], field.name in rules.images
        if is_text(field.type) and (insisted or (field.name not in claimed and _ends_like_photos(column))):
            cells = read_cells(plain_array(column, field.name), rules.missing)
            if (insisted or may_be_photos(cells, rules)) and (folder := _photo_folder(cells, table.path)):
                found[field.name] = folder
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
