"""The map: rows as dots, coloured by their labels and predictions."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.neighbors import nearest
from fewlabel._report.sections.likeness import flatten
from fewlabel._report.shown_rows import ShownRows

_MOST_LABELED, _MOST_DOTS = 400, 2000
_CLASS_COLORS, _QUANTITY_COLORS = 10, 6
_CROWD, _PURE = 25, 0.8


@dataclass(frozen=True)
class Dots:
    """The rows of one colour, in percent of the frame."""

    name: str
    color: str  # a class of the style sheet
    predicted: list[list[float]]
    given: list[list[float]]
    middle: list[float] | None  # where its name can stand


@dataclass(frozen=True)
class RowMap:
    colors: list[Dots]
    shown: int


def row_map(sample: ShownRows, points: Floats) -> RowMap:
    """`points` has a row for each of the pool's."""
    pool, blank = sample.pool, sample.unlabeled
    n_labeled = min(len(sample.labels), max(_MOST_LABELED, _MOST_DOTS - len(blank)))
    shown = np.r_[np.arange(n_labeled), blank][:_MOST_DOTS]
    values = np.r_[sample.given[:n_labeled], sample.guesses[shown[n_labeled:]]]
    places = (3 + 94 * flatten(points[shown], pool.rng("map"), pool.machine)).round(1)
    codes, legend = _class_colors(sample, values) if sample.classify else _quantity_colors(sample, values)
    middles = _middles(sample, places, codes) if sample.classify else {}
    given = np.arange(len(shown)) < n_labeled
    colors = [
        Dots(
            name,
            color,
            places[(codes == code) & ~given].tolist(),
            places[(codes == code) & given].tolist(),
            middles.get(code),
        )
        for code, (name, color) in enumerate(legend)
    ]
    return RowMap(colors, len(shown))


def _class_colors(sample: ShownRows, classes: Ints) -> tuple[Ints, list[tuple[str, str]]]:
    counts = np.bincount(classes, minlength=len(sample.model.class_names))
    named = np.sort(np.argsort(-counts, kind="stable")[:_CLASS_COLORS])
    legend = [(sample.name(each), f"c{at}") for at, each in enumerate(named)]
    if others := len(counts) - len(named):
        legend.append((f"{others:,} other class{'es' * (others > 1)}", "other"))
    return np.where(np.isin(classes, named), np.searchsorted(named, classes), len(named)), legend


def _quantity_colors(sample: ShownRows, values: NDArray[Any]) -> tuple[Ints, list[tuple[str, str]]]:
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _QUANTITY_COLORS + 1)))
    names = [f"{sample.name(low)} to {sample.name(high)}" for low, high in pairwise(edges)]
    names = names or [sample.name(edges[0])]
    shades = np.linspace(0, _QUANTITY_COLORS - 1, len(names)).round().astype(int)
    legend = [(name, f"q{shade}") for name, shade in zip(names, shades, strict=True)]
    return np.searchsorted(edges[1:-1], values, side="right"), legend


def _middles(sample: ShownRows, places: Floats, codes: Ints) -> dict[int, list[float]]:
    """A spot for each class that has a patch of its own, clear of the other classes' names."""
    alike = (codes[nearest(places, places, _CROWD, sample.pool.machine)] == codes[:, None]).mean(axis=1)
    spots: dict[int, list[float]] = {}
    for code in range(_CLASS_COLORS):
        patch = places[(codes == code) & (alike >= _PURE)]
        size = np.count_nonzero(codes == code)
        if len(patch) < max(size / 3, 5) or size > _PURE * len(codes):
            continue
        spot = patch[np.abs(patch - np.median(patch, axis=0)).sum(axis=1).argmin()].clip([8, 4], [92, 96])
        room = [min(4 + 2 * len(sample.name(code)), 30), 6]
        if all((np.abs(spot - other) > room).any() for other in spots.values()):
            spots[code] = spot.tolist()
    return spots
