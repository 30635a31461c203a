"""The label column of a file: which rows have a label, and whether they are classes, tags or a quantity."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.categories import case_matters, level_keys
from fewlabel._columns.cells import (
    Cells,
    Readings,
    counted,
    marks_without,
    matches,
    positions,
    quoted,
    read_cells,
)
from fewlabel._columns.frame import plain_array
from fewlabel._columns.notation import clashing_currencies
from fewlabel._columns.number_text import ascii_digits, guess_number_format, without_marks
from fewlabel._columns.rules import ColumnRules
from fewlabel._messages import InputError, Notice
from fewlabel._target.label_style import ClassStyle, QuantityStyle, Style, quantity_style
from fewlabel._target.tag_cells import NO_TAGS, looks_like_tags, split_cells

Task = Literal["classify", "regress", "tags"]
MAX_CLASSES, MAX_TAGS = 2_000, 500
_JOINED = re.compile(r"\w[\s/+&#·•]+\w")
_MAX_SINGLE_EXAMPLES = 10  # one label for each of a few classes is a start; beyond that, they are names
# Each is a real class in some tables, and stands for "no label" in others.
_MAYBE_PLACEHOLDER = re.compile(
    r"unknown|none|other|misc|general|new|open|blank|empty|missing|default|x{2,}|select|"
    r"|(pending|needs?|awaiting|un\w+ed|not|to|nicht|ohne|keine?)( .*)?"
    r"|unbekannt|offen|inconnue?|pendi?ente|desconocido|desconhecido|sconosciuto|onbekend"
)
# The last word tells what a column holds, but not in "lines of code" or "spend per account".
_NAMED_LIKE_CLASSES = re.compile(
    r"((type|category|class|chart) of|code|código) .*|(?!.*\b(of|per|by|on|in|for|n|num|total)\b)(.* )?"
    r"(\w*(code|konto|kostenstelle|rekening)|id|zip|account|acct|gl|ledger|nominal|compte|cuenta|código"
    r"|cost cent(er|re)|group|occupation|[ck]at[eé]gor[ií][ae]"
    r"|(sub)?(category|class|theme|topic|type|section)|chapter|clause|department|dept|cluster|segment|version"
    r"|naics|sic|nace|isco|soc|cpt|drg|mcc|sku|icd|hs|cnae)( ?(no|nr|num|number|nummer))?( ?\d+)?"
)
_CODE_WORDS = re.compile(r"code|código|konto|\b(id|zip|no|nr|num|number|nummer)\b")
_MINUS_ONE = Notice("minus-one", "-1 is taken as a real label; if it means no label, add `missing=['-1']`.")


@dataclass(frozen=True)
class Target:
    task: Task
    reason: str  # why that task
    labeled: Bools
    values: np.ndarray  # as `fit` takes them: class names or tuples of tags with None, or floats with NaN
    notices: tuple[Notice, ...]
    style: Style
    warnings: tuple[Notice, ...] = ()
    classes: list[str] | None = None  # if they were named: every class, as the labels spell it


def read_target(
    column: pa.Array | pa.ChunkedArray,
    name: str,
    task: Task | None,
    rules: ColumnRules,
    rows: Ints | None = None,
    classes: Sequence[str] | None = None,
) -> Target:
    """Read the labels. `rows` has the number by which messages call each row, by default from 1 up.

    Where the user has named the `classes`, the column may hold no label at all.
    """
    column = plain_array(column, name)
    declared = pa.types.is_dictionary(column.type)
    column = column.dictionary_decode() if declared else column
    cells = label_cells(column, rules)
    if classes is not None:
        if task not in (None, "classify"):
            raise InputError(f"`classes=` is for one class a row, not `task={task!r}`. Leave one out.")
        return _named_classes(cells, column.type, name, classes)
    if task == "tags":
        return _tags(cells, name, rules)
    _check_enough(cells, name)
    labels = _Labels(name, column.type, cells, np.arange(1, len(column) + 1) if rows is None else rows, rules)
    asked = task is not None
    if task is not None:
        reason = "as asked"
    elif declared or pa.types.is_boolean(column.type):
        task, reason = "classify", "the column's type is categories"
    else:
        task, reason = labels.guess_task()
    values, style, notes = labels.quantities() if task == "regress" else labels.classes()
    if cells.marks:
        remedy = " To make one a class, name it in `not_missing=`." * (task == "classify")
        notes.insert(0, Notice("unlabeled-marks", f"{quoted(cells.marks)} read as no label.{remedy}"))
    if task == "regress" and not asked and labels.may_be_codes():
        text = "the labels repeat, but are taken as a quantity. If they are codes, add `task='classify'`."
        notes.append(Notice("like-codes", text))
    if labels.minus_one_looks_like_a_marker():
        notes.append(_MINUS_ONE)
    notices = tuple(note.about(f"Column {name!r}") for note in notes)
    warnings = tuple(doubt.about(f"Column {name!r}") for doubt in _bulk_label(cells) if task == "classify")
    if warnings and warnings[0].code == "bulk-label":
        notices, warnings = (*notices, *warnings), ()
    return Target(task, reason, cells.filled, values, notices, style, warnings)


def label_cells(column: pa.Array, rules: ColumnRules) -> Cells:
    """`rules` are the column's own, as `CellRoles.rules` gives them."""
    known = marks_without(rules.not_missing)
    cells = read_cells(column, rules.missing, known)
    # A mark such as -1 also covers -1.0.
    marked: list[str] = []
    if rules.missing and len(cells.values):
        numbers = guess_number_format(cells, rules)[1].values
        is_mark = np.isnan(without_marks(numbers, rules.missing)) & ~np.isnan(numbers)
        marked = cells.values.filter(pa.array(is_mark)).to_pylist()
    return read_cells(column, [*rules.missing, *marked], known) if marked else cells


def guess_from_counts(labels: Mapping[str, int]) -> Task:
    """The task of a column that has each of these labels on so many rows."""
    counts = np.array(list(labels.values()))
    cells = Cells(pa.array(list(labels), pa.large_string()), counts, np.arange(len(labels)), ())
    return _Labels("", cells.values.type, cells, cells.index, ColumnRules()).guess_task()[0]


def _bulk_label(cells: Cells) -> Iterator[Notice]:
    """A word on very many rows may mean "no label", or be the commonest class of a well-labeled table."""
    at = int(cells.counts.argmax())
    label, count = cells.values[at].as_py(), cells.counts[at]
    words = " ".join(re.findall(r"[^\W_]+", label.casefold()))
    # Where few rows are labeled, no real class outnumbers the blanks.
    likely = count > (~cells.filled).sum() and _MAYBE_PLACEHOLDER.fullmatch(words)
    if len(cells.values) > 2 and (likely or 2 * count > len(cells.index)):
        yield Notice(
            "placeholder-label" if likely else "bulk-label",
            f"{label!r} ({counted(count, 'row')}) is taken as a real label. If it means no label, add "
            f"`missing=[{label!r}]` to have those rows filled.",
        )


def few_enough_for_classes(distinct: Floats, n_labels: int) -> bool:
    """Of the whole numbers that so many labels take."""
    small = np.abs(distinct).max(initial=0) <= 10 and (len(distinct) < n_labels or len(distinct) == 2)
    return bool(small or len(distinct) <= min(20, n_labels / 3))


def _check_enough(cells: Cells, name: str) -> None:
    if not len(cells.values):
        marks = f" ({quoted(cells.marks)} count as blank)" if cells.marks else ""
        raise InputError(f"Column {name!r} has no labels{marks}. Type in a few, then run this again.")
    if cells.counts.sum() == 1:
        raise InputError(
            f"Column {name!r} has only one label, {quoted(cells.values)}. "
            "Label at least two rows, with different values."
        )


class _Labels:
    def __init__(self, name: str, kind: pa.DataType, cells: Cells, rows: Ints, rules: ColumnRules) -> None:
        self.name, self.kind, self.cells, self.rows = name, kind, cells, rows
        # The text of a typed number has a decimal point, whatever the user's files have.
        self.form, readings, self.assumed = guess_number_format(
            cells, rules if kind == pa.large_string() else ColumnRules()
        )
        is_time = matches(cells.values, r":\d") | pa.types.is_temporal(kind)
        self.numbers: Floats = np.where(is_time, np.nan, readings.values)

    def guess_task(self) -> tuple[Task, str]:
        is_number = ~np.isnan(self.numbers)
        words = (~is_number).sum()
        mostly_numbers = Readings(self.numbers, self.numbers).fit_a_column(self.cells)
        if words and not (mostly_numbers and is_number.sum() > words):
            return "classify", "the labels are words"
        if self.form.notation and np.median(self.cells.counts) > 2:
            return "classify", "the labels are a few bands that repeat"
        if matches(ascii_digits(self.cells.values), r"^0\d+$").any():
            return "classify", "the labels are codes with leading zeros"
        if matches(self.cells.values, r"%|\p{Sc}").any() or self.form.unit:
            return "regress", "the labels are numbers with a unit"
        if why := self._why_codes():
            return "classify", why
        distinct, n_labels = np.unique(self.numbers[is_number]), self.cells.counts[is_number].sum()
        if len(distinct) == 2 and n_labels >= 6:
            return "classify", "the labels take only two values"
        if (distinct != distinct.round()).any():
            return "regress", "the labels are numbers with decimals"
        if few_enough_for_classes(distinct, n_labels):
            return "classify", f"the labels are whole numbers with only {len(distinct)} different values"
        return "regress", f"the labels are whole numbers with {len(distinct):,} different values"

    def _why_codes(self) -> str | None:
        """The mean of two accounts is no account, and section 1.10 is not section 1.1."""
        values, counts = self.cells.values, self.cells.counts
        if counts[matches(values, r"^\d{1,3}(\.\d{1,2}){2,}$")].sum() > 1:
            return "the labels are codes with dots"
        outline = matches(values, r"^[1-9]\d*(\.[12]?\d)?$").all() and 2 * len(values) <= counts.sum()
        # Prices are typed as 4.5 and 2.10 too, but a tenth section follows nine others.
        tenth, early = (np.floor(self.numbers[matches(values, end)]) for end in (r"\.10$", r"\.[1-9]$"))
        if outline and np.isin(tenth, early).any():
            return "the labels are codes with dots"
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\(.*\)", " ", self.name)
        name = " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
        whole = matches(values, r"^\d+(\.0+)?$").all()
        repeat = 4 * len(values) <= 3 * counts.sum()
        dotted = matches(values, r"^\d+(\.\d{1,4})?$").all() and repeat
        # "Savings account" may hold amounts, which seldom repeat, and differ in length.
        one_length = whole and self.numbers.min() >= 100 and len({*np.floor(np.log10(self.numbers))}) == 1
        like_codes = repeat or one_length or len(values) <= _MAX_SINGLE_EXAMPLES or _CODE_WORDS.search(name)
        if (whole or dotted) and like_codes and _NAMED_LIKE_CLASSES.fullmatch(name):
            return "the column is named like a code"
        return None

    def may_be_codes(self) -> bool:
        """Numbers of one shape that repeat, as codes do, and as prices and ratings do too."""
        values = self.cells.values
        shapes = (r"^\d{3}$", r"^\d{4}$", r"^\d{5}$", r"^\d{6}$", r"^\d\d?\.[1-9]$")
        return 2 * len(values) <= self.cells.counts.sum() and any(matches(values, s).all() for s in shapes)

    def classes(self) -> tuple[np.ndarray, ClassStyle, list[Notice]]:
        classes, merges = merge_spellings(self.cells)
        n_classes = len(classes.values)
        if n_classes == 1:
            raise InputError(
                f"Column {self.name!r} has only one class, {quoted(classes.values)}. "
                "Label some rows of another class too."
            )
        remedy = (
            "Check that `target=` names the right column."
            if np.isnan(self.numbers).any()
            else "If they are a quantity, use `task='regress'`."
        )
        if tagged := looks_like_tags(classes.values[:MAX_CLASSES].to_pylist()):
            remedy = f"Cells such as {quoted([tagged])} look like several tags. If so, add `task='tags'`."
            merges.append(Notice("like-tags", f"each different cell is taken as one class. {remedy}"))
        examples = quoted(classes.values[:4])
        if n_classes == classes.counts.sum() > _MAX_SINGLE_EXAMPLES:
            raise InputError(
                f"All {n_classes:,} labels in column {self.name!r} are different ({examples}), but a class "
                f"needs several rows. {remedy}"
            )
        if n_classes > MAX_CLASSES:
            raise InputError(
                f"Column {self.name!r} has {n_classes:,} classes ({examples}) and the limit is "
                f"{MAX_CLASSES:,}. {remedy}"
            )
        values = classes.spread(np.array(classes.values.to_pylist(), dtype=object), None)
        style = ClassStyle("string" if self.kind == pa.large_string() else str(self.kind))
        return values, style, [*merges, *near_spellings(classes)]

    def quantities(self) -> tuple[Floats, QuantityStyle, list[Notice]]:
        self._check_one_currency()
        unusable = self.cells.spread(~np.isfinite(self.numbers), False)
        if unusable.any():
            row, others = int(np.argmax(unusable)), unusable.sum() - 1
            value = self.cells.values[int(self.cells.index[row])]
            more = f", like {counted(others, 'more row')}" if others else ""
            raise InputError(
                f"Column {self.name!r}, row {self.rows[row]}: {quoted([value])} is not a number{more}. "
                "Correct it, name it in `missing=` if it means no label, or use `task='classify'`."
            )
        if self.numbers.min() == self.numbers.max():
            raise InputError(
                f"Every label in column {self.name!r} is {quoted(self.cells.values[:1])}. "
                "Label some rows that have another value."
            )
        step = -(-len(self.numbers) // 2000)
        texts, notation = ascii_digits(self.cells.values[::step]), self.form.notation
        if notation is not None:  # Predictions are written out in full: 535000, not 535K.
            texts = notation.split(texts, keep_currency=True)[0]
        style = quantity_style(self.kind, texts.to_pylist(), self.numbers[::step], self.form.decimal)
        if notation is not None and notation.unit:
            style = replace(style, suffix=f" {notation.unit}", places=min(style.places, 4))
        return self.cells.spread(self.numbers, np.nan), style, list(self.assumed)

    def _check_one_currency(self) -> None:
        currencies, others = clashing_currencies(self.cells.values, self.cells.counts)
        if currencies:
            row = int(np.argmax(np.isin(self.cells.index, others)))
            raise InputError(
                f"Column {self.name!r}, row {self.rows[row]}: "
                f"{quoted([self.cells.values[int(self.cells.index[row])]])} is not in {currencies[0]}, as "
                f"other labels are. The column mixes {', '.join(currencies[:10])}. Convert them to one."
            )

    def minus_one_looks_like_a_marker(self) -> bool:
        """-1 is common and the only negative value, and is not one half of a -1/+1 or -1/0/+1 coding."""
        is_minus_one = self.numbers == -1
        others = self.numbers[~is_minus_one]
        share = self.cells.counts[is_minus_one].sum() / self.cells.counts.sum()
        signs_only = np.isin(others, [0, 1]).all() and (share <= 0.5 or len(others) < 2)
        return bool(share >= 0.2 and not (others < 0).any() and not signs_only)


def _named_classes(cells: Cells, kind: pa.DataType, name: str, names: Sequence[str]) -> Target:
    style = ClassStyle("string")
    notices: list[Notice] = []
    if len(cells.values):
        cells, notices = merge_spellings(cells)
        notices += near_spellings(cells)
        style = style if kind == pa.large_string() else ClassStyle(str(kind))
    labels = cells.values.to_pylist()
    named = set(class_keys(names))
    if others := [label for label, key in zip(labels, class_keys(labels), strict=True) if key not in named]:
        text = f"{quoted(others)} among the labels but not in `classes=`, so added to the classes."
        notices.append(Notice("classes-added", text))
    known = set(class_keys(labels))
    unlabeled = [each for each, key in zip(names, class_keys(names), strict=True) if key not in known]
    try:
        style.format(unlabeled)
    except pa.ArrowInvalid:
        raise InputError(
            f"`classes=`: column {name!r} holds values such as {quoted(labels)}, so it cannot hold "
            f"{quoted(unlabeled)}. Name the classes as the labels do."
        ) from None
    values = cells.spread(np.array(labels, dtype=object), None)
    notes = tuple(notice.about(f"Column {name!r}") for notice in notices)
    reason = "the classes were named"
    return Target("classify", reason, cells.filled, values, notes, style, classes=labels + unlabeled)


def _tags(cells: Cells, name: str, rules: ColumnRules) -> Target:
    """Order, repeats, case and spacing do not matter. Lists come as their JSON."""
    split, style = split_cells(cells.values.to_pylist())
    owners = np.repeat(np.arange(len(split)), [len(tags) for tags in split]).astype(int)
    typed = pa.array([tag for tags in split for tag in tags], pa.large_string())
    # Each as often as rows have it, so that the commonest spelling wins.
    uses = np.repeat(np.arange(len(typed)), cells.counts[owners])
    found = read_cells(typed.take(uses), rules.missing, frozenset())
    if not len(found.values):
        raise InputError(
            f"Column {name!r} has no tags. Type a few rows' tags with semicolons between them, or "
            f"{NO_TAGS!r} for a row that has none, then run this again."
        )
    tags, notes = merge_spellings(found)
    if len(tags.values) > MAX_TAGS:
        raise InputError(
            f"Column {name!r} has {len(tags.values):,} tags ({quoted(tags.values[:4])}) and the limit is "
            f"{MAX_TAGS:,}. Merge some, or check that `target=` names the right column."
        )
    names, sets = tags.values.to_pylist(), [set[str]() for _ in split]
    for owner, tag in set(zip(owners[uses].tolist(), tags.index.tolist(), strict=True)):
        sets[owner].update([names[tag]] if tag >= 0 else [])
    by_cell = [tuple(sorted(each)) for each in sets]
    if len(set(by_cell)) == 1:
        raise InputError(
            f"Every label in column {name!r} is {quoted(cells.values[:1])}. Label some rows that have other "
            f"tags, or type {NO_TAGS!r} for a row that has none."
        )
    if cells.marks:
        unlabeled = f"{quoted(cells.marks)} read as no label. For a row that has no tags, type {NO_TAGS!r}."
        notes.insert(0, Notice("unlabeled-marks", unlabeled))
    if max(map(len, split)) == 1 and (joined := [each for each in names if _JOINED.search(each)]):
        whole = (
            f"no cell has two tags, so {joined[0]!r} is one. If it is several, put semicolons between them."
        )
        notes.append(Notice("one-tag-a-cell", whole))
    notices = tuple(note.about(f"Column {name!r}") for note in [*notes, *near_spellings(tags, "tag")])
    values = cells.spread(np.fromiter(by_cell, object, len(by_cell)), None)
    return Target("tags", "as asked", cells.filled, values, notices, style)


def class_names(given: object) -> tuple[str, ...]:
    """From a list, or from one string with commas between the names."""
    parts = given.split(",") if isinstance(given, str) else given
    if not isinstance(parts, Sequence | np.ndarray):
        raise InputError(f"`classes=` takes the names of the classes, got {given!r}.")
    names = [name for name in (str(part).strip() for part in parts) if name]
    distinct = dict(zip(class_keys(names[::-1]), names[::-1], strict=True))
    if len(distinct) < 2:
        raise InputError(f"`classes=` needs two names or more, with commas between them; got {given!r}.")
    return tuple(sorted(distinct.values()))


def class_keys(names: Sequence[str] | pa.Array, *, keep_case: bool = False) -> list[str]:
    """The form in which a class's spellings agree: as for a category, and without a stop at the end."""
    keys = level_keys(pa.array(names, pa.large_string()), keep_case)
    return [key.rstrip(" .,;:。、…") or key for key in keys]


def merge_spellings(cells: Cells) -> tuple[Cells, list[Notice]]:
    """Join the values that differ only in case, spaces or a last stop under their commonest spelling."""
    keys = class_keys(cells.values, keep_case=case_matters(cells))
    group = positions(pa.array(keys).dictionary_encode().indices)
    by_group = np.lexsort((-cells.counts, group))
    starts = np.flatnonzero(np.diff(group[by_group], prepend=-1))
    counts = np.add.reduceat(cells.counts[by_group], starts)
    merged = Cells(cells.values.take(by_group[starts]), counts, cells.spread(group, -1), cells.marks)
    notices = []
    for g in np.flatnonzero(np.bincount(group) > 1)[:10].tolist():
        rarer = cells.texts((group == g) & (np.arange(len(group)) != by_group[starts[g]]))
        notices.append(Notice("classes-merged", f"{quoted(rarer)} merged into {quoted([merged.values[g]])}."))
    return merged, notices


def near_spellings(classes: Cells, noun: str = "class") -> Iterator[Notice]:
    """Flag each rare class that is one slip of the hand away from a commoner one."""
    names, counts = classes.values.to_pylist(), classes.counts
    folded = [name.casefold() for name in names]
    for rare in np.flatnonzero(counts <= max(2, 0.1 * counts.max())):
        commoner = np.flatnonzero(counts >= (2 if counts[rare] <= 2 else 10) * counts[rare])
        if alike := [common for common in commoner if one_slip_apart(folded[rare], folded[common])]:
            common = max(alike, key=lambda i: counts[i])
            yield Notice(
                "class-misspelt",
                f"{names[rare]!r} ({counted(counts[rare], 'row')}) looks like a misspelling of "
                f"{names[common]!r} ({counted(counts[common], 'row')}); it stays a {noun} of its own.",
            )


def one_slip_apart(typed: str, meant: str) -> bool:
    """One letter added, dropped or changed, or two swapped, inside a word; or a ? or ! after it."""
    if typed != meant and typed.rstrip("!?") == meant:
        return True
    if abs(len(typed) - len(meant)) > 1 or typed == meant:
        return False
    start = _common_start(typed, meant)
    end = _common_start(typed[start:][::-1], meant[start:][::-1])
    ours, theirs = typed[start : len(typed) - end], meant[start : len(meant) - end]
    slip = max(len(ours), len(theirs)) == 1 or (len(ours) == 2 and ours == theirs[::-1])
    # "type a" and "type b", or "grade 1" and "grade 2", differ on purpose.
    word = meant[:start].rpartition(" ")[2] + meant[start:].partition(" ")[0]
    return slip and (ours + theirs).isalpha() and len(word) >= 3 and word.isalpha()


def _common_start(a: str, b: str) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
