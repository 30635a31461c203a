"""How well each group is served."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._learn.assess.intervals import error_with_interval
from fewlabel._stored import fitted


@fitted("GroupScore")
class GroupScore:
    """How well one group is served.

    Attributes
    ----------
    group : object
        Its value, or a tuple of values for several columns.
    size : int
        The number of its rows that were scored.
    score : float
        The accuracy, or the RMSE in the target's units.
    interval : tuple of float
        A 90% interval for the score.
    """

    group: Any
    size: int
    score: float
    interval: tuple[float, float]


@fitted("GroupScores")
class GroupScores:
    """The score of each group. Iterate over it, or index it by a group's value.

    Attributes
    ----------
    metric : {"accuracy", "rmse"}
        Accuracy for classes, and RMSE for a quantity.
    groups : tuple of GroupScore
        One for each group.
    worst : GroupScore
        The group that is served worst.
    """

    metric: Literal["accuracy", "rmse"]
    groups: tuple[GroupScore, ...]

    @classmethod
    def _of(
        cls,
        errors: Floats,
        weights: Floats,
        units: Ints,
        classify: bool,
        names: Sequence[Any],
        codes: Ints,
        scale: float = 1.0,
    ) -> "GroupScores":
        """`errors` are 1 for a wrong class, or squared errors in units of `scale`."""

        def score(rows: Ints) -> GroupScore:
            error, low, high = error_with_interval(errors[rows], weights[rows], units[rows], classify)
            if classify:
                return GroupScore(names[codes[rows[0]]], len(rows), 1 - error, (1 - high, 1 - low))
            return GroupScore(names[codes[rows[0]]], len(rows), scale * error, (scale * low, scale * high))

        order = np.argsort(codes, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
        return cls("accuracy" if classify else "rmse", tuple(map(score, parts)))

    @property
    def worst(self) -> GroupScore:
        """The group that is served worst."""
        return (min if self.metric == "accuracy" else max)(self.groups, key=lambda group: group.score)

    def __getitem__(self, group: Any) -> GroupScore:
        return {score.group: score for score in self.groups}[group]

    def __iter__(self) -> Iterator[GroupScore]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)
