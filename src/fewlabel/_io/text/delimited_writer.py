"""Writing CSV and TSV."""

import codecs
from collections.abc import Iterable
from gzip import GzipFile
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._io.conversion import Column, as_text, is_text
from fewlabel._io.table import Dialect, Table
from fewlabel._messages import Notice

_FORMULA = r"(?s)^\s*[=+\-@].|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+-][\d.,]+([eE][+-]?\d+)?%?\s*$"


def write_delimited(batches: Iterable[Table], file: BinaryIO | GzipFile, dialect: Dialect) -> list[Notice]:
    """Write a table as UTF-8, and return notices."""
    escaped: dict[str, int] = {}

    def write_rows(table: Table, columns: list[Column]) -> None:
        fields = []
        for name, column in zip(table.names, columns, strict=True):
            text = as_text(column, dialect.decimal)
            # Text typed into a CSV file goes back as typed. Text from elsewhere was inert, and must stay so.
            guard = not table.is_text or name in table.foreign
            if guard and (is_text(column.type) or "binary" in str(column.type)):
                text, count = _escape_formulas(text)
                escaped[name] = escaped.get(name, 0) + count
            fields.append(_quote(text, dialect.delimiter).cast(pa.large_string()))
        file.write(_joined(fields, dialect))

    if dialect.bom:
        file.write(codecs.BOM_UTF8)
    if dialect.sep_line:
        file.write(f"sep={dialect.delimiter}{dialect.newline}".encode())
    for at, batch in enumerate(batches):
        if not at:
            write_rows(batch, [pa.array([name]) for name in batch.header])
        if len(batch):
            write_rows(batch, [column.combine_chunks() for column in batch.cells.columns])

    if not any(escaped.values()):
        return []
    where = ", ".join(repr(name) for name, count in escaped.items() if count)
    change = "Text that a spreadsheet would run as a formula now starts with an apostrophe"
    return [Notice("formulas-escaped", f"{change} ({sum(escaped.values()):,} in {where}).")]


def _escape_formulas(text: pa.Array) -> tuple[pa.Array, int]:
    risky = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER)
    )
    if not risky.true_count:
        return text, 0
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text), risky.true_count


def _quote(text: pa.Array, delimiter: str) -> pa.Array:
    special = f'{delimiter}"\r\n'
    # One scan of the column's bytes is far cheaper than a match per cell, and usually finds nothing.
    content = text.buffers()[2].to_pybytes()
    if not any(character.encode() in content for character in special):
        return text
    needed = pc.match_substring_regex(text, "[" + "".join(rf"\x{{{ord(each):x}}}" for each in special) + "]")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, text)


def _joined(fields: list[pa.Array], dialect: Dialect) -> bytes:
    delimiter, newline = (pa.scalar(mark, pa.large_string()) for mark in (dialect.delimiter, dialect.newline))
    lines = pc.binary_join_element_wise(*fields, delimiter)
    text = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), newline)
    return text[0].as_buffer().to_pybytes() + dialect.newline.encode()
