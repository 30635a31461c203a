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
    n_blank, several = int((~cells.filled).sum()), len(cells.values) > 2
    for rank, at in enumerate(np.argsort(-cells.counts, kind="stable")[:20].tolist()):
        label, count = cells.values[at].as_py(), int(cells.counts[at])
        words = " ".join(re.findall(r"[^\W_]+", label.casefold()))
        # Where few rows are labeled, no real class outnumbers the blanks, let alone all other rows.
        likely = several and not rank and count > n_blank and _MAYBE_PLACEHOLDER.fullmatch(words)
        is_bulk = several and 2 * count > len(cells.index)
        if _PLACEHOLDER.fullmatch(words) or label.startswith("??") or likely or is_bulk:
            yield Notice(
                "placeholder-label",
                f"{label!r} ({counted(count, 'row')}) is taken as a real label. If it means no label, add "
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
