"""Is a column of many different values text, or names of things and codes?"""

import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._columns.cells import matches
from fewlabel._columns.encode.terms import UNSPACED
from fewlabel._columns.parse.markup import plain_text

_EMOJI = r"\x{2600}-\x{27bf}\x{1f300}-\x{1faff}"
# Scripts without spaces count a word for every two characters.
_WORD = rf"[{UNSPACED}]{{1,2}}|[{_EMOJI}]|[^\s,;|{UNSPACED}{_EMOJI}]+"
# Letters between digits are part of a code, but a word may lead one, as in TAXI4471.
_LETTERS = re.compile(r"(?<![^\W_])[^\W\d_]{3,}(?![^\W_])|^[^\W\d_]{4,}(?=\d)")
_FEWEST_RECURRING = 3


def reads_like_text(sample: pa.Array, distinct_share: float) -> bool:
    """`sample` holds distinct values, and `distinct_share` is the column's values per filled cell."""
    texts = pc.utf8_slice_codeunits(plain_text(sample), 0, 2000)
    words = pc.mean(pc.count_substring_regex(texts, _WORD)).as_py()
    if words >= 5:
        return True
    if len(pc.replace_substring_regex(texts, r"\d+", "0").unique()) == 1:  # Sample 1, Sample 2
        return False
    if words >= 3 or distinct_share <= 0.5:
        return words >= 3
    return words >= 1.5 or matches(texts, f"[{UNSPACED}{_EMOJI}]").mean() > 0.5 or _words_recur(texts)


def _words_recur(texts: pa.Array) -> bool:
    """As in a bank's SHOP*POS*4F726: the code differs on every row, but the words in it say something."""
    if matches(texts, r"^\S+@\S+\.\S+$").mean() > 0.5:
        return False
    words = [set(_LETTERS.findall(text.lower())) for text in texts.to_pylist()]
    uses = Counter(word for row in words for word in row)
    recurring = {word for word, count in uses.items() if 1 < count < 0.9 * len(words)}
    return (
        len(recurring) >= _FEWEST_RECURRING and sum(bool(row & recurring) for row in words) > len(words) / 2
    )
