"""How well each group is served."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._learn.intervals import rate_interval, rmse_interval
from fewlabel._stored import fitted

_NORMAL_90 = 1.645


@fitted
class GroupScore:
    group: Any
    size: int
    score: float
    interval: tuple[float, float]


@fitted
class GroupScores:
    """Each group's size, score and 90% interval. The metric is accuracy for classes, and RMSE otherwise."""

    metric: Literal["accuracy", "rmse"]
    groups: tuple[GroupScore, ...]

    @classmethod
    def of(cls, errors: Floats, classify: bool, names: Sequence[Any], codes: Ints) -> "GroupScores":
        """`errors` are 1 for a wrong class, or squared errors. Groups without a row are left out."""
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        parts = zip(present, np.split(errors[order], starts[1:]), strict=True)
        scores = tuple(_score(names[code], part, classify) for code, part in parts)
        return cls("accuracy" if classify else "rmse", scores)

    @property
    def worst(self) -> GroupScore:
        return (min if self.metric == "accuracy" else max)(self.groups, key=lambda group: group.score)

    def __getitem__(self, group: Any) -> GroupScore:
        return {score.group: score for score in self.groups}[group]

    def __iter__(self) -> Iterator[GroupScore]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)


def _score(name: Any, errors: Floats, classify: bool) -> GroupScore:
    size, mean = len(errors), float(errors.mean())
    if classify:
        return GroupScore(name, size, 1 - mean, rate_interval(1 - mean, size, _NORMAL_90))
    interval = rmse_interval(mean, float(errors.std()) / size**0.5, size, _NORMAL_90)
    return GroupScore(name, size, mean**0.5, interval)
