"""`fewlabel.read_table`, and a file's table as Python gets it."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from fewlabel._io import formats
from fewlabel._jobs.declaring import is_path
from fewlabel._jobs.frames import UserFrame
from fewlabel._jobs.options import FileOptions
from fewlabel._messages import warn


def read_table(
    path: Any,
    *,
    target: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    header: bool = True,
) -> pa.Table:
    """Read a table as the commands do.

    The delimiter, the decimal mark and the header are found, and titles and totals are left out. Each
    such guess is a warning. In delimited text, a column of plain numbers becomes numbers. Any other stays
    text, exactly as typed, so `00017` keeps its zeros. An empty cell is null.

    Parameters
    ----------
    path : str, path or table
        A file such as .csv, .jsonl, .parquet, .xlsx, .ris or .sav, a folder of parts, or any other table
        that `fill` takes.
    target : str, optional
        The column of labels. Its name helps to find the header and the sheet, and some parts of a folder
        may lack it.
    sheet : str or int, optional
        A workbook's sheet, by name or by number, counting from 1.
    encoding : str, optional
        For text that is not UTF-8 and has no byte-order mark, such as "cp1252".
    delimiter : str, optional
        The character between the cells.
    header_row : int, optional
        The row of column names, counting from 1.
    header : bool, default=True
        False if no row names the columns. They are then "column 1", "column 2" and so on.

    Returns
    -------
    pyarrow.Table
        Its `to_pandas()` gives a pandas frame.

    Raises
    ------
    InputError
        If the file cannot be read. The message names the cause and a remedy.

    Examples
    --------
    >>> import pathlib, tempfile, fewlabel
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trees.csv")
    ...     _ = path.write_text("id;height\\n007;1,5\\n008;12,25\\n")
    ...     fewlabel.read_table(path).to_pydict()
    {'id': ['007', '008'], 'height': [1.5, 12.25]}
    """
    if not is_path(path):
        return UserFrame.of(path).table.cells
    table = formats.read_table(Path(path), FileOptions.of(locals()).reading(target))
    for notice in table.notices:
        warn(notice)
    return formats.as_arrow(table)
