"""Labels that may mean "no label", and marks of no label that may be a class."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._columns.cells import Cells, counted
from fewlabel._messages import Notice

_PLACEHOLDER = re.compile(
    r"(un|not |non |not yet )(categori[sz]ed|classified|labell?ed|assigned|tagged|sorted|coded|reviewed|rated"
    r"|graded|checked|specified|defined|determined|decided|set|known|selected|done)( .*)?"
    r"|(to be|needs?|awaiting|pending) .*|to (do|review|label|check|classify|categori[sz]e|sort)"
    r"|no (category|label|class|tag|value|data|selection)|(please )?(select|choose)( .*)?"
    r"|t ?b ?[acd]|todo|blank|empty|missing|placeholder|default|x{2,}|ask my accountant"
    r"|(nicht|noch nicht|ohne|keine?|noch zu|zu) \w+|unbekannt|unkategorisiert|unsortiert|offen"
    r"|(sans|sin|sem|senza|zonder|geen|bez|utan|uden|uten|без) (cat|kat|c?lass?i|asign|label|кат).*"
    r"|non (class|cat|attribu|défini|assegn).*|[àa] (classer|définir|faire|determinar|definir)|inconnue?"
    r"|(por|da) \w+[ai]re?|pendi?ente|desconocido|desconhecido|sconosciuto|onbekend|ongecategoriseerd"
    r"|未(分類|分类|定|設定|设置|标注)|待(定|分类)|미분류|"
)
_MAYBE_PLACEHOLDER = re.compile(r"unknown|pending|none|other|misc|general|new|open|0")


def placeholder_labels(cells: Cells) -> Iterator[Notice]:
    """A label such as `Uncategorized`, which programs put where a person has chosen none."""
    n_blank = int((~cells.filled).sum())
    for at in np.argsort(-cells.counts, kind="stable")[:20].tolist():
        label, count = cells.values[at].as_py(), int(cells.counts[at])
        words = " ".join(re.findall(r"[^\W_]+", label.casefold()))
        is_main = count == cells.counts.max()
        # Where few rows are labeled, no real class outnumbers the blanks and all other classes together.
        is_bulk = 2 * count > len(cells.index)
        if (
            (_PLACEHOLDER.fullmatch(words) and (words or "?" in label) and (is_main or count > n_blank))
            or (_MAYBE_PLACEHOLDER.fullmatch(words) and is_main and count > n_blank and len(cells.values) > 2)
            or (is_bulk and len(cells.values) > 2)
        ):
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
