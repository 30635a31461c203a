"""Cells that list several numbered answers, such as 1,3,5, as one flag per answer."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Floats
from fewlabel._columns.cells import Cells, matches, read_cells
from fewlabel._columns.encode.categories import MAX_ONE_HOT
from fewlabel._stored import fitted

_ANSWER = r"(?:0|[1-9]\d?)"
_LIST = rf"^\[?{_ANSWER}(?:(?: ?[,;|] ?| ){_ANSWER})*[,;|]?\]?$"
_FEWEST_PAIRS = 6


@fitted("Choices")
class Choices:
    answers: tuple[str, ...]  # the empty one stands for a gap
    mean: Floats

    @property
    def continuous(self) -> list[bool]:
        return [False] * len(self.answers)

    def encode(self, column: pa.Array, name: str, missing: Sequence[str]) -> Floats:
        cells = read_cells(column, missing)
        return (_flags(cells, self.answers) - self.mean)[cells.index]


def fit_choices(cells: Cells) -> Choices:
    rows = Counter({"": int((~cells.filled).sum())})
    for text, count in zip(cells.values.to_pylist(), cells.counts.tolist(), strict=True):
        rows.update(dict.fromkeys(_answers(text), count))
    answers = tuple(sorted(+rows, key=lambda answer: (-rows[answer], answer))[:MAX_ONE_HOT])
    return Choices(answers, np.array([rows[answer] for answer in answers]) / len(cells.index))


def lists_choices(values: pa.Array, decimal_comma: bool = False) -> bool:
    """Whether these distinct cells are lists of answers, although 1,3 could be a number.

    `decimal_comma` says that the rest of the file has one.
    """
    is_list = matches(values, _LIST)
    if (~is_list).sum() > max(2, 0.1 * len(values)):
        return False
    texts = values.filter(pa.array(is_list))[:2_000].to_pylist()
    lists = [[int(answer) for answer in _answers(text)] for text in texts]
    several = [each for each in lists if len(each) > 1]
    # Nobody ticks one box twice, whereas 2,2 is as good a number as any.
    if len(several) < 3 or any(len(set(each)) < len(each) for each in several):
        return False
    if len({answer for each in lists for answer in each}) > min(MAX_ONE_HOT, len(lists) + 2):
        return False
    ascending = all(each == sorted(each) for each in several)
    if no_numbers := sum(not re.fullmatch(r"\d+(,\d+)?", text) for text in texts):
        return ascending or no_numbers > max(1, 0.1 * len(several))
    first, second = map(set, zip(*several, strict=True))
    varied = min(len(first), len(second)) >= 3 and not first.isdisjoint(second)
    single_digits = max(map(max, several)) < 10  # 1,25 and 3,75 ascend too.
    return ascending and varied and single_digits and len(several) >= _FEWEST_PAIRS and not decimal_comma


def _answers(text: str) -> list[str]:
    """A word among the lists, such as "none", is an answer too. A spreadsheet may have made 1,3 into 1.3."""
    return re.findall(r"\d+", text.removesuffix(".0")) or [text.casefold()]


def _flags(cells: Cells, answers: Sequence[str]) -> Floats:
    """A row per distinct cell, and a last one for a gap."""
    place = {answer: at for at, answer in enumerate(answers)}
    flags = np.zeros((len(cells.values) + 1, len(answers)), dtype=np.float32)
    for row, text in enumerate([*cells.values.to_pylist(), ""]):
        flags[row, [place[answer] for answer in _answers(text) if answer in place]] = 1
    return flags
