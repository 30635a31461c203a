"""Cells that hold several tags, such as `billing; refund`: splitting them, and writing them alike."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from fewlabel._stored import fitted

NO_TAGS = "none"
_MEANS_NO_TAGS = re.compile(r"\(?(none|no tags?)\)?|\[\s*\]", re.IGNORECASE)
_SEPARATORS = (";", "|", "\n", "；", "、", ",", "，")  # The first that occurs separates; a comma may be text.
_LIST = re.compile(r"\[.*\]|[({]\s*['\"].*[)}]", re.DOTALL)  # as JSON, Python or NumPy print one
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")


@fitted("TagStyle")
class TagStyle:
    separator: str = "; "  # with its spaces; "" for a list in JSON
    no_tags: str = NO_TAGS

    def text(self, tags: Sequence[str]) -> str:
        if not self.separator:
            return json.dumps(list(tags), ensure_ascii=False)
        return self.separator.join(tags) or self.no_tags


def split_cells(texts: Sequence[str]) -> tuple[list[list[str]], TagStyle]:
    """Each of a column's distinct cells as its tags, and how the column writes them."""
    plain = [text for text in texts if not _LIST.fullmatch(text)]
    mark = next((mark for mark in _SEPARATORS if any(mark in text for text in plain)), ";")
    split = [_pieces(text, mark) for text in texts]
    # Someone who mostly types "a; b" may once type "a, b". "Paris, Texas" is no two known tags.
    known = {piece.casefold() for pieces in split for piece in pieces}
    split = [[tag for piece in pieces for tag in _known_parts(piece, known)] for pieces in split]
    if 2 * len(plain) < len(texts):
        return split, TagStyle("")
    between = re.compile(rf"(?<=\S) ?{re.escape(mark)} ?(?=\S)")
    spacings = Counter(found for text in plain for found in between.findall(text))
    no_tags = next(filter(_MEANS_NO_TAGS.fullmatch, plain), NO_TAGS)
    return split, TagStyle(max(spacings, key=spacings.__getitem__, default="; "), no_tags)


def looks_like_tags(texts: Sequence[str]) -> str | None:
    """A cell that shows it: its parts recur in other company, unlike those of "Bath, UK" and "York, UK"."""
    split = split_cells(texts)[0]
    places: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for tags in split:
        for at, tag in enumerate(tags):
            places[tag.casefold()].append((at, len(tags)))
    several = [(text, tags) for text, tags in zip(texts, split, strict=True) if len(tags) > 1]
    parts = [places[tag.casefold()] for _, tags in several for tag in tags]
    moving = sum(len(set(found)) > 1 for found in parts)
    return several[0][0] if several and 2 * moving >= len(parts) and len(several) >= len(texts) / 20 else None


def _pieces(text: str, mark: str) -> list[str]:
    pieces = _list_items(text) if _LIST.fullmatch(text) else text.split(mark)
    return [tag for piece in pieces if (tag := piece.strip()) and not _MEANS_NO_TAGS.fullmatch(tag)]


def _list_items(text: str) -> Iterable[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(text), list):
            return [str(item) for item in items if item is not None]
    return ["".join(found) for found in _QUOTED.findall(text)] or re.split(r"[,;]", text[1:-1])


def _known_parts(piece: str, known: set[str]) -> list[str]:
    parts = [part.strip() for part in re.split("|".join(map(re.escape, _SEPARATORS)), piece)]
    return parts if all(part.casefold() in known for part in parts) else [piece]
