"""Labels that may mean "no label", and marks of no label that may be a class."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._columns.cells import Cells, counted
from fewlabel._messages import Notice

_PLACEHOLDER = re.compile(
    r"(un|not |non |not yet )(categori[sz]ed|classified|labell?ed|assigned|tagged|sorted|coded|reviewed|set)"
    r"( .*)?|to (be \w+ed|do|review|label|classify|categori[sz]e)|no (category|label|class|tag|selection)"
    r"|please (select|choose).*|t ?b ?[acd]|todo|placeholder|ask my accountant"
    r"|nicht (zugeordnet|kategorisiert|klassifiziert)|(ohne|keine) kategorie|unkategorisiert|unsortiert"
    r"|(sans|sin|sem|senza|zonder|geen|bez|utan|uden|uten|без) (cat[eé]g|kateg|c?lass?if|asign|катег).*"
    r"|non (class|cat[eé]g|attribu|défini|assegn).*|[àa] (classer|définir|determinar|definir)"
    r"|(por|da) (class?ifi|defini|determin)\w+|ongecategoriseerd"
    r"|未(分類|分类|定|設定|设置|标注)|待(定|分类)|미분류"
)
# Each is also a real class in some tables.
_MAYBE_PLACEHOLDER = re.compile(
    r"unknown|none|other|misc|general|new|open|blank|empty|missing|default|x{2,}|select|"
    r"|(pending|needs?|awaiting|un\w+ed|not|nicht|ohne|keine?)( .*)?"
    r"|unbekannt|offen|inconnue?|pendi?ente|desconocido|desconhecido|sconosciuto|onbekend"
)


def placeholder_labels(cells: Cells) -> Iterator[Notice]:
    """A label such as `Uncategorized`, which programs put where a person has chosen none."""
    return (_taken_as_label("placeholder-label", cells, at) for at in _placeholders(cells))


def bulk_label(cells: Cells) -> Iterator[Notice]:
    """Any other word on most rows may be one too, or just the commonest class of a well-labeled table."""
    at = int(cells.counts.argmax())
    if len(cells.values) > 2 and 2 * cells.counts[at] > len(cells.index) and at not in _placeholders(cells):
        yield _taken_as_label("bulk-label", cells, at)


def _placeholders(cells: Cells) -> Iterator[int]:
    n_blank, several = int((~cells.filled).sum()), len(cells.values) > 2
    for rank, at in enumerate(np.argsort(-cells.counts, kind="stable")[:20].tolist()):
        label = cells.values[at].as_py()
        words = " ".join(re.findall(r"[^\W_]+", label.casefold()))
        # Where few rows are labeled, no real class outnumbers the blanks.
        likely = several and not rank and cells.counts[at] > n_blank and _MAYBE_PLACEHOLDER.fullmatch(words)
        if _PLACEHOLDER.fullmatch(words) or label.startswith("??") or likely:
            yield at


def _taken_as_label(code: str, cells: Cells, at: int) -> Notice:
    label = cells.values[at].as_py()
    return Notice(
        code,
        f"{label!r} ({counted(cells.counts[at], 'row')}) is taken as a real label. If it means no label, add "
        f"`missing=[{label!r}]` to have those rows filled.",
    )


def deliberate_marks(column: pa.Array, cells: Cells, missing: Sequence[str]) -> Iterator[Notice]:
    """Where most rows without a label are simply empty, someone who typed N/A may have meant it."""
    if not cells.marks or column.type != pa.large_string():
        return
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(column)).fill_null("")
    n_empty = pc.equal(texts, "").true_count
    named = {mark.strip().lower() for mark in missing}
    for key, mark in {mark.lower(): mark for mark in reversed(cells.marks)}.items():
        count = pc.equal(texts, key).true_count
        # A question mark or a spreadsheet's error is no one's answer.
        if 2 <= count < n_empty and key not in named and not key.startswith(("?", "#")):
            yield Notice(
                "mark-overwritten",
                f"{mark!r} ({counted(count, 'row')}) is taken as no label and filled in, like the "
                f"{n_empty:,} empty cells. If it is a class, add `not_missing=[{mark!r}]`.",
            )
