"""Categories as centred one-hot codes, and lists of numbered answers such as 1,3,5 as a flag per answer."""

import re
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import Cells, marks_without, matches, positions, read_cells
from fewlabel._columns.number_text import FULL_WIDTH, NumberFormat
from fewlabel._stored import derived, fitted

_MAX_ONE_HOT = 64
# With more levels, the commonest keep a column each and the rest share columns of random signs.
_COMMON_LEVELS, _SHARED_COLUMNS = 48, 32
_GAP = ""
_REMEMBERED_SPELLINGS = 1_000
# Full-width letters, and the quotes and dashes that a word processor puts in.
_PLAIN_FORMS = FULL_WIDTH | str.maketrans("‘’“”‐‑–—", "''\"\"----")
_WHOLE = re.compile(r"^(-?\d+)\.0+$")

_ANSWER = r"(?:0|[1-9]\d?)"
_LIST = rf"^\[?{_ANSWER}(?:(?: ?[,;|] ?| ){_ANSWER})*[,;|]?\]?$"
_FEWEST_PAIRS = 6


@fitted("Categories")
class Categories:
    levels: tuple[str, ...]  # commonest first; the empty one stands for a gap
    case_matters: bool
    typed: bool  # fitted on numbers, booleans or dates, not text
    rare_signs: Bools  # (levels without a column of their own, shared columns)
    mean: Floats
    not_missing: tuple[str, ...] = ()

    @property
    def continuous(self) -> list[bool]:
        return [False] * len(self.mean)

    def encode(self, column: pa.Array, name: str, missing: Sequence[str]) -> Floats:
        encoded = column.dictionary_encode()
        typed = encoded.dictionary.type != pa.large_string()
        # A null has the index -1, and so gets the last code.
        spellings = [*encoded.dictionary.cast(pa.large_string()).to_pylist(), None]
        places = self._met().get((typed, *missing), {})
        if new := [spelling for spelling in spellings if spelling not in places]:
            cells = read_cells(pa.array(new, pa.large_string()), missing, marks_without(self.not_missing))
            found = self._look_up([*level_keys(cells.values, self.case_matters), _GAP], typed)
            places = places | dict(zip(new, found[cells.index].tolist(), strict=True))
            if len(places) <= _REMEMBERED_SPELLINGS:
                self._met()[typed, *missing] = places
        codes = self._codes()[[places[spelling] for spelling in spellings]]
        return codes.take(positions(encoded.indices), axis=0)

    @derived
    def _met(self) -> dict[tuple[bool | str, ...], dict[str | None, int]]:
        """The level of each spelling that has come up, by the column's kind and missing marks."""
        return {}

    @derived
    def _codes(self) -> Floats:
        """A row for each level, and a last one of zeros for any other."""
        n_common = len(self.levels) - len(self.rare_signs)
        codes = np.zeros((len(self.levels) + 1, len(self.mean)), dtype=np.float32)
        codes[:n_common, :n_common] = np.eye(n_common)
        codes[n_common:-1, n_common:] = _unit_codes(self.rare_signs)
        codes[:-1] -= self.mean
        return codes

    def _look_up(self, keys: list[str], typed: bool) -> Ints:
        index = {level: i for i, level in enumerate(self.levels)}
        found = np.array([index.get(key, -1) for key in keys], dtype=int)
        # The same level may come back in another type: 7 for "007", 2.5 for "2,5", 1 for true.
        unknown = np.flatnonzero(found < 0)
        if len(unknown) and (typed or self.typed):
            numbers = pa.array(_as_numbers([keys[i] for i in unknown]), from_pandas=True)
            found[unknown] = positions(pc.index_in(numbers, pa.array(_as_numbers(self.levels))))
        return found


def fit_categories(cells: Cells, seed: Sequence[int], not_missing: Sequence[str] = ()) -> Categories:
    keeps_case = case_matters(cells)
    keys = level_keys(cells.values, keeps_case)
    if len(set(keys)) == 1 < len(keys):  # case is all there is, as in AA, Aa and aa
        keeps_case, keys = True, level_keys(cells.values, True)
    counts = Counter({_GAP: len(cells.index) - int(cells.counts.sum())})
    for key, count in zip(keys, cells.counts.tolist(), strict=True):
        counts[key] += count
    # Ties go by name, so that the order of the rows does not matter.
    levels = sorted(+counts, key=lambda level: (-counts[level], level))
    shares = np.array([counts[level] for level in levels]) / len(cells.index)
    if len(levels) <= _MAX_ONE_HOT:
        signs, mean = np.zeros((0, 0), dtype=bool), shares
    else:
        shape = (len(levels) - _COMMON_LEVELS, _SHARED_COLUMNS)
        signs = np.random.default_rng(seed).integers(2, size=shape, dtype=bool)
        mean = np.concatenate([shares[:_COMMON_LEVELS], shares[_COMMON_LEVELS:] @ _unit_codes(signs)])
    return Categories(tuple(levels), keeps_case, cells.typed, signs, mean, tuple(not_missing))


def level_keys(values: pa.Array, keep_case: bool) -> list[str]:
    """The form in which a level's spellings agree: no case, single spaces, one way to write é, 3 for 3.0."""
    # A CSV file holds '+ve for +ve, which a spreadsheet would run as a formula.
    values = pc.replace_substring_regex(values, r"^'(\s*[-=+@])", r"\1")
    texts = (
        text if text.isascii() else normalize("NFC", text).translate(_PLAIN_FORMS)
        for text in values.to_pylist()
    )
    keys = (_WHOLE.sub(r"\1", " ".join(text.split())) for text in texts)
    return list(keys if keep_case else map(str.casefold, keys))


def case_matters(cells: Cells) -> bool:
    """Whether values that differ only in case are codes such as aB3 and Ab3, and not careless typing."""
    folded = pc.utf8_lower(cells.values).dictionary_encode()
    if len(folded.dictionary) == len(cells.values):
        return False
    group = positions(folded.indices)
    clashes = np.bincount(group)[group] > 1
    commonest = np.zeros(len(folded.dictionary))
    np.maximum.at(commonest, group[clashes], cells.counts[clashes])
    # Slips are rare beside the usual spelling, and give lower, upper or title case.
    balanced = commonest.sum() <= 0.75 * cells.counts[clashes].sum()
    texts = cells.values.filter(pa.array(clashes))[:1000].to_pylist()
    like_code = [len(text) == 1 or bool(re.search(r"[a-z][A-Z]|^\w*\d\w*$", text)) for text in texts]
    return bool(balanced and np.count_nonzero(commonest) >= 4 and np.mean(like_code) >= 0.3)


def _unit_codes(signs: Bools) -> Floats:
    return np.where(signs, np.float32(1), np.float32(-1)) / np.float32(np.sqrt(signs.shape[1]))


def _as_numbers(keys: Sequence[str]) -> Floats:
    texts = pa.array([{"true": "1", "false": "0"}.get(key, key) for key in keys], pa.large_string())
    # Only bare numbers: $5 is not 5%.
    numbers = np.where(matches(texts, r"^-?[\d.,]+$"), NumberFormat().face_values(texts).values, np.nan)
    return np.where(np.abs(numbers) < 2**53, numbers, np.nan)  # beyond that, different codes round alike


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
    answers = tuple(sorted(+rows, key=lambda answer: (-rows[answer], answer))[:_MAX_ONE_HOT])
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
    if len({answer for each in lists for answer in each}) > min(_MAX_ONE_HOT, len(lists) + 2):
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
