"""Where the marks of a chart go, in percent of its frame.

The template draws them as SVG. Its text then keeps one size at any width, in any script.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._report.wording import to_step

_MOST_STEPS = 4


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    logarithmic: bool = False

    @classmethod
    def over(cls, *values: float | Floats, shares: bool = False) -> "Axis":
        """Holds all the values, with ticks at round ones."""
        joined = np.hstack(values).astype(float)
        low, high = float(np.nanmin(joined)), float(np.nanmax(joined))
        if high - low <= 1e-12 * abs(high):
            high = low + (0.1 if shares else abs(low) or 1.0)
        power = 10.0 ** math.floor(math.log10((high - low) / _MOST_STEPS))
        step = next(power * each for each in (1, 2, 5, 10) if high - low <= (_MOST_STEPS + 1) * power * each)
        marks = [at * step for at in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]
        names = [f"{100 * mark:.3g}%" if shares else to_step(mark, step) for mark in marks]
        margin = 0.04 * (high - low)
        return cls(low - margin * bool(low), high + margin, tuple(zip(marks, names, strict=True)))

    @classmethod
    def of_counts(cls, counts: list[int]) -> "Axis":
        """Each doubling takes the same room."""
        room = (max(counts) / min(counts)) ** 0.15
        apart = [count for count, after in pairwise([*counts, math.inf]) if after / count >= room]
        ticks = tuple((count, f"{count:,.0f}") for count in apart)
        margin = (max(counts) / min(counts)) ** 0.07
        return cls(min(counts) / margin, max(counts) * margin, ticks, logarithmic=True)

    def right(self, value: float) -> str:
        return f"{self._percent(value):.1f}%"

    def up(self, value: float) -> str:
        return f"{100 - self._percent(value):.1f}%"

    def _percent(self, value: float) -> float:
        if self.logarithmic:
            return 100 * math.log(value / self.low) / math.log(self.high / self.low)
        return 100 * (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    points: list[tuple[float, float]]

    @classmethod
    def on_diagonal(cls, x: Floats, y: Floats, *also: float, shares: bool = False) -> "Chart":
        """For two things that ought to be equal."""
        axis = Axis.over(x, y, *also, shares=shares)
        return cls(axis, axis, list(zip(x.tolist(), y.tolist(), strict=True)))
