"""A file's suffix gives its format."""

from pathlib import Path

from fewlabel._errors import InputError
from fewlabel._io.table import Format

_TEXT_FORMATS: dict[str, Format] = {".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv"}
_FORMATS: dict[str, Format] = {
    **_TEXT_FORMATS,
    **{f"{suffix}.gz": format for suffix, format in _TEXT_FORMATS.items()},
    ".gz": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}


def is_table_name(path: Path) -> bool:
    return path.name.lower().endswith(tuple(_FORMATS))


def split_suffix(path: Path) -> tuple[str, str]:
    """`plants.csv.gz` gives `plants` and `.csv.gz`."""
    for suffix in _FORMATS:
        if path.name.lower().endswith(suffix):
            return path.name[: -len(suffix)], path.name[-len(suffix) :]
    raise InputError(
        f"{path} does not end in .csv, .tsv, .csv.gz, .parquet or .xlsx, so its format is unknown. "
        "Use one of those formats, with its suffix."
    )


def format_of(path: Path) -> Format:
    return _FORMATS[split_suffix(path)[1].lower()]
