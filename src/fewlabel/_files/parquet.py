"""Reading and writing Parquet."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fewlabel._errors import InputError
from fewlabel._files import limits
from fewlabel._files.names import clean_names
from fewlabel._files.table import Table


def read_parquet(path: Path) -> Table:
    with path.open("rb") as file:
        try:
            source = pq.ParquetFile(file, page_checksum_verification=True)
            about = source.metadata
            limits.check_shape(about.num_rows, len(source.schema_arrow))
            size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
            limits.check_unpacked_size(size, limits.MAX_PARQUET_BYTES)
            cells = source.read()
            cells.validate(full=True)
            header = cells.column_names
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            cause = str(error).strip().splitlines()[0].rstrip(".")
            raise InputError(f"it is not a whole Parquet file ({cause}). Copy or export it again.") from None
    if not cells.num_rows or not header:
        raise InputError("it has no rows.")
    names = clean_names(header, range(len(header)))
    return Table(
        _renamed(cells, names),
        np.arange(1, len(cells) + 1),
        "parquet",
        typed_names={name: typed for name, typed in zip(names, header, strict=True) if name != typed},
    )


def write_parquet(table: Table, file: BinaryIO) -> None:
    # Blank header cells would give several columns the same name.
    names = [typed if typed.strip() else name for name, typed in zip(table.names, table.header, strict=True)]
    pq.write_table(_renamed(table.cells, names), file, write_page_checksum=True)


def _renamed(cells: pa.Table, names: list[str]) -> pa.Table:
    # The metadata tells pandas which column is its index.
    return cells.rename_columns(names).replace_schema_metadata(cells.schema.metadata)
