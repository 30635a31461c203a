"""Small tables of figures: the totals, which may be a chart instead, and the themes' codebook."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fewlabel._io.formats import write_table
from fewlabel._io.table import Dialect, Table
from fewlabel._learn.model.conclusions import ClassTotal, Totals
from fewlabel._messages import for_either, with_code
from fewlabel._verdict.themes import ThemeCount
from fewlabel._verdict.verdict import Verdict

_WHOLE_TABLE = "(all)"
_OF_CLASSES = ("value", "count", "count_low", "count_high", "share", "share_low", "share_high")
_OF_A_QUANTITY = ("mean", "mean_low", "mean_high", "sum", "sum_low", "sum_high")


def write_totals(verdicts: Sequence[Verdict], path: Path, dialect: Dialect) -> list[str]:
    """Returns notices."""
    lacking = [
        f"{path} has no figures for {each.target!r}, and says why." for each in verdicts if not each.totals
    ]
    if path.suffix.lower() in (".png", ".svg"):
        from fewlabel._report.totals_chart import plot_totals

        return plot_totals(verdicts, path) + lacking
    by, kinds = verdicts[0].by_columns, {bool(each.target_task.names) for each in verdicts}
    own = [*_OF_CLASSES * (True in kinds), *_OF_A_QUANTITY * (False in kinds), "rows", "labels"]
    own += ["differs"] * bool(by) + ["note"]
    names = ["target"]
    for name in by:
        while name in (*names, *own):
            name = f"by_{name}"
        names.append(name)
    rows = [
        dict(zip(names, [verdict.target, *group], strict=True)) | figures
        for verdict in verdicts
        for group, figures in _rows(verdict)
    ]
    return _write(rows, [*names, *own], path, dialect, "Totals") + lacking


def write_codebook(themes: Sequence[ThemeCount], path: Path, dialect: Dialect) -> list[str]:
    """Returns notices."""
    rows = []
    for theme in themes:
        example = theme.typical[0].text if theme.typical else None
        rows.append(vars(theme) | {"class": theme.name, "share": round(theme.share, 4), "example": example})
    return _write(rows, ["class", "description", "rows", "share", "example"], path, dialect, "Codebook")


def _write(rows: list[dict[str, Any]], names: list[str], path: Path, like: Dialect, sheet: str) -> list[str]:
    """A CSV file is `like` the input, so that the same spreadsheet opens it."""
    cells = pa.table({name: [row.get(name) for row in rows] for name in names})
    dialect = Dialect(like.delimiter.replace("\t", ","), like.decimal, like.newline, like.bom)
    table = Table(cells, np.arange(len(rows)), "parquet", dialect, sheet=sheet)
    return list(with_code(write_table(table, path), "formulas-escaped"))


def _rows(verdict: Verdict) -> Iterator[tuple[Sequence[str], dict[str, Any]]]:
    whole, note = [_WHOLE_TABLE] * len(verdict.by_columns), for_either(verdict.totals_note).replace("`", "")
    about = {"rows": verdict.records, "labels": verdict.labeled, "note": note or None}
    withheld = [{"value": name} for name in verdict.target_task.names] or [{}]
    yield from ((whole, each | about) for each in list(_figures(verdict.totals, verdict.records)) or withheld)
    for group in verdict.totals_by:
        values = ["(blank)" if value is None else value for value in group.values]
        about |= {"rows": group.rows, "labels": group.labeled if verdict.own_table else None}
        for each in _figures(group.totals, group.rows):
            yield values, each | about | {"differs": group.differs.get(each.get("value", "mean"))}


def _figures(totals: Totals, n_rows: int) -> Iterator[dict[str, Any]]:
    for total in totals:
        low, high = total.interval
        if isinstance(total, ClassTotal):
            counts = (
                total.count,
                min(round(low * n_rows), total.count),
                max(round(high * n_rows), total.count),
            )
            shares = (round(each, 6) for each in (total.share, low, high))
            yield dict(zip(_OF_CLASSES, (total.value, *counts, *shares), strict=True))
        else:
            sums = (float(f"{each * n_rows:.12g}") for each in (low, high))
            yield dict(zip(_OF_A_QUANTITY, (total.mean, low, high, total.sum, *sums), strict=True))
