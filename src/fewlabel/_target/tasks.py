"""What is predicted: classes, a quantity or tags. Each knows how to encode, decide, score and spell.

A label is *encoded* as its class's index, as a float, or as a row of booleans with one for each tag. A
model's *outputs* for a row are the probabilities of the classes or the tags, or the one quantity.
"""

import re
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import Cells, positions, read_cells
from fewlabel._columns.number_text import guess_number_format
from fewlabel._columns.rules import ColumnRules
from fewlabel._stored import fitted
from fewlabel._target.label_style import ClassStyle, QuantityStyle, Style
from fewlabel._target.tag_cells import TagStyle, split_cells
from fewlabel._target.target_column import Task as TaskName
from fewlabel._target.target_column import class_keys
from fewlabel._wording import figure, share

__all__ = ["Answers", "Classes", "Encoded", "Quantity", "Tags", "TargetTask", "TaskName"]

Encoded = NDArray[Any]
# A record per row, with the task's `answer_fields`.
Answers = NDArray[np.void]

_CATCH_ALL = re.compile(
    r"(all |any )?others?( (topic|categor|class|reason|issue|theme|type)\w*| misc\w*| none| unknown)?"
    r"|misc(ellaneous)?( other)?|none( of (these|them|the above))?|neither|(some|any|every)thing else"
    r"|(the )?rest|unrelated|irrelevant|off topic|out of scope|oos|sonstige[sr]?|andere?s?|autres?"
    r"|ou?tr[oa]s?|altro|overige?|inne|прочее|другое|其他|其它|その他|기타"
)


def is_catch_all(name: object) -> bool:
    """Whether a class means "unlike the rest". A description may follow its name."""
    words = re.findall(r"[^\W_]+", re.split(r"[:(]", str(name).casefold())[0])
    return bool(_CATCH_ALL.fullmatch(" ".join(words)))


class TargetTask(ABC):
    name: ClassVar[TaskName]
    guessing: ClassVar[str]  # what the baseline always answers

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """Of the classes or the tags; none for a quantity."""

    @property
    def n_outputs(self) -> int:
        return len(self.names) or 1

    @property
    @abstractmethod
    def answer_fields(self) -> list[Any]:
        """What a model says of a row, as the fields of a NumPy record."""

    @abstractmethod
    def read(self, cells: pa.Array, rules: ColumnRules) -> tuple[Encoded, Bools]:
        """The labels that another table already has, encoded, and which of the cells they are from."""

    @abstractmethod
    def decode(self, encoded: Encoded) -> NDArray[Any]:
        """As an estimator predicts them."""

    @abstractmethod
    def spell(self, encoded: Encoded, style: Style | None) -> pa.Array:
        """As the labels were typed. A bare estimator has no `style`."""

    @abstractmethod
    def decide(self, outputs: Floats) -> Encoded: ...

    def confidence(self, outputs: Floats) -> Floats:
        """The chance that what is decided is right. Not for a quantity."""
        return outputs.max(axis=1)

    def margins(self, outputs: Floats) -> Floats | None:
        """Per row, how far the model is from changing its mind, from 0 to 1. None for a quantity."""
        return None

    def errors(self, predicted: Encoded, labels: Encoded) -> Floats:
        """Per row: 1 if it is wrong, or how far off a quantity is."""
        return (predicted != labels).astype(float)

    def amount(self, error: float) -> str:
        """An error rate, or an RMSE, in words."""
        return share(error)

    def sum_of_labels(self, encoded: Encoded) -> Floats:
        """An entry per output."""
        return np.atleast_1d(encoded.sum(axis=0, dtype=float))

    @abstractmethod
    def sum_of_answers(self, answers: Answers) -> Floats:
        """What `sum_of_labels` is expected to be for these rows."""


@fitted("Classes")
class Classes(TargetTask):
    classes: NDArray[Any]  # sorted, in the labels' own type

    name: ClassVar[TaskName] = "classify"
    guessing: ClassVar[str] = "the commonest class"

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.classes]

    @property
    def answer_fields(self) -> list[Any]:
        return [("value", np.int32), ("confidence", float), ("unfamiliar", bool), ("by_student", bool)]

    def read(self, cells: pa.Array, rules: ColumnRules) -> tuple[Encoded, Bools]:
        """A class that the model lacks is -1."""
        found = _distinct(cells)
        return found.spread(_places(found.values, self.names), -1)[found.filled], found.filled

    def decode(self, encoded: Encoded) -> NDArray[Any]:
        return self.classes[np.asarray(encoded, int)]

    def spell(self, encoded: Encoded, style: Style | None) -> pa.Array:
        spelt = style.format(self.classes) if isinstance(style, ClassStyle) else pa.array(self.classes)
        return spelt.take(np.asarray(encoded, int))

    def decide(self, outputs: Floats) -> Encoded:
        return outputs.argmax(axis=1)

    def margins(self, outputs: Floats) -> Floats:
        return np.diff(np.sort(outputs)[:, -2:])[:, 0]

    def sum_of_labels(self, encoded: Encoded) -> Floats:
        return np.bincount(encoded[encoded >= 0], minlength=len(self.classes)).astype(float)

    def sum_of_answers(self, answers: Answers) -> Floats:
        confidence = answers["confidence"].round(3)  # as the table shows it
        others = (1 - confidence) / (len(self.classes) - 1)
        return np.bincount(answers["value"], confidence - others, len(self.classes)) + others.sum()


@fitted("Quantity")
class Quantity(TargetTask):
    name: ClassVar[TaskName] = "regress"
    guessing: ClassVar[str] = "the mean"

    @property
    def names(self) -> list[str]:
        return []

    @property
    def answer_fields(self) -> list[Any]:
        return [("value", float), ("low", float), ("high", float), ("unfamiliar", bool)]

    def read(self, cells: pa.Array, rules: ColumnRules) -> tuple[Encoded, Bools]:
        """A cell that is no number is left out."""
        found, typed_as_text = _distinct(cells), cells.type == pa.large_string()
        readings = guess_number_format(found, rules if typed_as_text else ColumnRules())[1]
        numbers = found.spread(readings.values, np.nan)
        return numbers[np.isfinite(numbers)], np.isfinite(numbers)

    def decode(self, encoded: Encoded) -> NDArray[Any]:
        return encoded.copy()

    def spell(self, encoded: Encoded, style: Style | None) -> pa.Array:
        if isinstance(style, QuantityStyle):
            return style.format(np.ascontiguousarray(encoded))
        return pa.array(np.ascontiguousarray(encoded), from_pandas=True)

    def decide(self, outputs: Floats) -> Encoded:
        return outputs[:, 0].astype(float)

    def errors(self, predicted: Encoded, labels: Encoded) -> Floats:
        return np.abs(predicted - labels)

    def amount(self, error: float) -> str:
        return figure(error)

    def sum_of_answers(self, answers: Answers) -> Floats:
        return answers["value"].sum(keepdims=True)


@fitted("Tags")
class Tags(TargetTask):
    tags: tuple[str, ...]  # sorted
    never_empty: bool  # every labeled row had a tag

    name: ClassVar[TaskName] = "tags"
    guessing: ClassVar[str] = "the commonest set of tags"

    @property
    def names(self) -> list[str]:
        return list(self.tags)

    @property
    def answer_fields(self) -> list[Any]:
        each = (len(self.tags),)
        return [
            ("value", bool, each),
            ("probabilities", float, each),
            ("confidence", float),
            ("unfamiliar", bool),
        ]

    def read(self, cells: pa.Array, rules: ColumnRules) -> tuple[Encoded, Bools]:
        """A tag that the model lacks is passed over. Lists come as their JSON."""
        found = _distinct(cells)
        split = split_cells(found.values.to_pylist())[0]
        places = _places(pa.array([tag for tags in split for tag in tags], pa.large_string()), self.names)
        has = np.zeros((len(split), len(self.tags) + 1), bool)  # The last column takes each -1.
        has[np.repeat(np.arange(len(split)), np.array([len(tags) for tags in split], int)), places] = True
        return has[found.index[found.filled], :-1], found.filled

    def decode(self, encoded: Encoded) -> NDArray[Any]:
        """A list of tags for each row."""
        lists = ([self.tags[at] for at in np.flatnonzero(row)] for row in encoded)
        return np.fromiter(lists, object, len(encoded))

    def spell(self, encoded: Encoded, style: Style | None) -> pa.Array:
        distinct, which = np.unique(encoded, axis=0, return_inverse=True)
        text = (style if isinstance(style, TagStyle) else TagStyle()).text
        return pa.array(map(text, self.decode(distinct)), pa.string()).take(which.ravel())

    def decide(self, outputs: Floats) -> Encoded:
        """The likeliest set of tags."""
        has = outputs > 0.5
        has[np.arange(len(has)), outputs.argmax(axis=1)] |= self.never_empty
        return has

    def confidence(self, outputs: Floats) -> Floats:
        """That the set is exactly right, if the tags err independently."""
        right = np.where(self.decide(outputs), outputs, 1 - outputs).prod(axis=1)
        possible = 1 - self.never_empty * (1 - outputs).prod(axis=1)
        return (right / possible.clip(min=1e-12)).clip(max=1)

    def margins(self, outputs: Floats) -> Floats:
        return np.abs(2 * outputs - 1).min(axis=1)

    def errors(self, predicted: Encoded, labels: Encoded) -> Floats:
        """1 for a row with a tag too many or too few."""
        return (predicted != labels).any(axis=1).astype(float)

    def sum_of_answers(self, answers: Answers) -> Floats:
        return answers["probabilities"].sum(axis=0)


def _distinct(cells: pa.Array) -> Cells:
    return read_cells(cells.cast(pa.large_string()), (), frozenset({""}))


def _places(texts: pa.Array, names: list[str]) -> Ints:
    """Each text's index among the names, whatever its case and spacing, or -1."""
    known, keys = (pa.array(class_keys(each), pa.string()) for each in (names, texts))
    exact = pc.index_in(texts, pa.array(names, pa.large_string()))
    return positions(pc.coalesce(exact, pc.index_in(keys, known)))
