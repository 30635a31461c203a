"""Class names that are one class typed in two ways, or may be."""

from collections.abc import Iterator
from os.path import commonprefix

import numpy as np
import pyarrow as pa

from fewlabel._columns.cells import Cells, counted, positions, quoted
from fewlabel._columns.encode.categories import case_matters, level_keys
from fewlabel._messages import Notice


def merge_spellings(cells: Cells) -> tuple[Cells, list[Notice]]:
    """Join the values that differ only in case or spaces under their commonest spelling, and say which."""
    group = positions(pa.array(level_keys(cells.values, case_matters(cells))).dictionary_encode().indices)
    by_group = np.lexsort((-cells.counts, group))
    starts = np.flatnonzero(np.diff(group[by_group], prepend=-1))
    counts = np.add.reduceat(cells.counts[by_group], starts)
    merged = Cells(cells.values.take(by_group[starts]), counts, cells.spread(group, -1), cells.marks)
    notices = []
    for g in np.flatnonzero(np.bincount(group) > 1)[:10].tolist():
        rarer = cells.texts((group == g) & (np.arange(len(group)) != by_group[starts[g]]))
        notices.append(Notice("classes-merged", f"{quoted(rarer)} merged into {quoted([merged.values[g]])}."))
    return merged, notices


def near_spellings(classes: Cells) -> Iterator[Notice]:
    """Flag each rare class that is one slip of the hand away from a commoner one."""
    names, counts = classes.values.to_pylist(), classes.counts
    folded = [name.casefold() for name in names]
    for rare in np.flatnonzero(counts <= max(2, 0.1 * counts.max())):
        commoner = np.flatnonzero(counts >= (2 if counts[rare] <= 2 else 10) * counts[rare])
        if alike := [common for common in commoner if _one_slip_apart(folded[rare], folded[common])]:
            common = max(alike, key=lambda i: counts[i])
            yield Notice(
                "class-misspelt",
                f"{names[rare]!r} ({counted(counts[rare], 'row')}) looks like a misspelling of "
                f"{names[common]!r} ({counted(counts[common], 'row')}); it stays a class of its own.",
            )


def _one_slip_apart(typed: str, meant: str) -> bool:
    """One letter added, dropped or changed, or two swapped, inside a word; or a stray stop after it."""
    if typed != meant and typed.rstrip(".,;:!?") == meant:
        return True
    if abs(len(typed) - len(meant)) > 1 or typed == meant:
        return False
    start = len(commonprefix([typed, meant]))
    end = len(commonprefix([typed[start:][::-1], meant[start:][::-1]]))
    ours, theirs = typed[start : len(typed) - end], meant[start : len(meant) - end]
    slip = max(len(ours), len(theirs)) == 1 or (len(ours) == 2 and ours == theirs[::-1])
    # "type a" and "type b", or "grade 1" and "grade 2", differ on purpose.
    word = meant[:start].rpartition(" ")[2] + meant[start:].partition(" ")[0]
    return slip and (ours + theirs).isalpha() and len(word) >= 3 and word.isalpha()
