"""The map: rows as dots, coloured by their labels and predictions."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest
from fewlabel._learn.themes import NO_THEME, ThemeSpace
from fewlabel._report.shown_rows import ShownRows
from fewlabel._spectral.pool import Pool, draw_pool
from fewlabel._spectral.rows import Links, Rows

# Points whose distances say how alike the sampled rows are, and a flat layout of them.

_SKETCH_WIDTH, _WALK_STEPS = 32, 12
_NEIGHBORS, _STRANGERS, _ROUNDS = 8, 4, 200


def with_columns(pool: Pool) -> tuple[Pool, Ints]:
    """A pool that has columns even where the rows are bare nodes, and each of its rows' index in `pool`."""
    if pool.links is None or pool.layout.names:
        return pool, np.arange(len(pool))
    points = _sketch(pool, pool.links)
    layout = fit_featurizer(points, None).layout
    placed = draw_pool(Rows(points, pool.machine), np.arange(pool.n_labeled), layout, pool.rng.seed)
    return placed, placed.positions


def _sketch(pool: Pool, links: Links) -> Floats:
    """Noise, smoothed over the links: nodes end up alike as far as random walks from them meet."""
    noise = pool.rng("sketch").standard_normal((links.shape[0], _SKETCH_WIDTH), np.float32)
    if not isinstance(links, csr_array):
        return links[pool.positions] @ noise
    walk = normalize(links.astype(np.float32), "l1")
    for _ in range(_WALK_STEPS):
        noise = (noise + 3 * (walk @ noise)) / 4
    return normalize((noise - noise.mean(axis=0))[pool.positions])


def flatten(points: Floats, rng: np.random.Generator, machine: Machine) -> Floats:
    """Rows × 2, within the unit square.

    Neighbours attract and random pairs repel, as in UMAP, for a fixed number of cheap rounds.
    """
    n, centred = len(points), points - points.mean(axis=0)
    left, sizes, _ = randomized_svd(centred, 2, random_state=0)
    start = (left * sizes) @ np.array([1, 1j])[: len(sizes)]
    # As complex numbers, a gap between two places is one subtraction. Ranked radii draw in the outliers.
    radii = 4 * np.sqrt(rankdata(np.abs(start)) / n)
    places = radii * np.exp(1j * np.angle(start)) + 0.01 * (rng.normal(size=n) + 1j * rng.normal(size=n))
    heads = nearest(points, points, _NEIGHBORS + 1, machine).ravel()
    tails = np.repeat(np.arange(n), len(heads) // n)
    ends = csr_array((np.ones(len(heads)), (heads, np.arange(len(heads)))), shape=(n, len(heads)))
    # Without this, a row that is everyone's neighbour would overshoot.
    mass = np.bincount(heads, minlength=n) + _NEIGHBORS
    for rate in np.linspace(1, 0, _ROUNDS):
        gaps = places[tails] - places[heads]
        pulls = gaps / (1 + np.abs(gaps) ** 2)
        apart = places[:, None] - places[rng.integers(n, size=(n, _STRANGERS))]
        squared = np.abs(apart) ** 2
        pushes = apart / ((0.1 + squared) * (1 + squared))
        pulled = (ends @ pulls - pulls.reshape(n, -1).sum(axis=1)) / mass
        places += rate * (2 * pulled + pushes.sum(axis=1))
    flat = np.column_stack([places.real, places.imag])
    return (flat - flat.min(axis=0)) / np.maximum(np.ptp(flat, axis=0), 1e-9)


# The map: rows as dots, coloured by their labels and predictions.

_MOST_LABELED, _MOST_DOTS = 400, 2000
_CLASS_COLORS, _QUANTITY_COLORS = 10, 6
_CROWD = 25


@dataclass(frozen=True)
class _Lettering:
    """Which classes get their name on the map, and the room that a name takes, in percent of the frame."""

    length: int
    letter: float
    line: float
    purity: float  # of the dots around it, the share that must be of its class


_NARROW, _WIDE = _Lettering(14, 2.0, 6.0, 0.8), _Lettering(24, 0.68, 3.0, 0.4)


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
    many_classes: bool  # more than there are colours, so names on a larger map replace the legend
    name_length: int
    n_classes: int  # or sets of tags


def row_map(sample: ShownRows, points: Floats) -> RowMap:
    """`points` has a row for each of the pool's."""
    pool, blank = sample.pool, sample.unlabeled
    n_labeled = min(len(sample.labels), max(_MOST_LABELED, _MOST_DOTS - len(blank)))
    shown = np.r_[np.arange(n_labeled), blank][:_MOST_DOTS]
    values = np.r_[sample.given[:n_labeled], sample.guesses[shown[n_labeled:]]]
    names = sample.task.names
    if sample.task.name == "tags":  # Each set of tags is drawn as a class.
        sets, values = np.unique(values, axis=0, return_inverse=True)
        names, values = list(map(sample.name, sets)), values.ravel()
    codes, legend = (values, None) if names else _quantity_colors(sample, values)
    return _drawn(points[shown], codes, names, legend, n_labeled, pool, wide=len(names) > _CLASS_COLORS)


def theme_map(space: ThemeSpace, members: Ints, names: list[str]) -> RowMap:
    """`members` has, for each row of the pool, its theme's place in `names`."""
    shown = np.flatnonzero(members != NO_THEME)[:_MOST_DOTS]
    points = space.points + space.pool.rows[space.own]  # Smoothing alone would draw each theme into a speck.
    return _drawn(points[shown], members[shown], names, None, 0, space.pool, wide=True)


def _drawn(
    points: Floats,
    codes: Ints,
    names: list[str],
    legend: list[tuple[str, str]] | None,
    n_labeled: int,
    pool: Pool,
    *,
    wide: bool,
) -> RowMap:
    """A quantity has no `names`, and brings its own `legend`."""
    places = (3 + 94 * flatten(points, pool.rng("map"), pool.machine)).round(1)
    many, lettering = len(names) > _CLASS_COLORS, _WIDE if wide else _NARROW
    middles: dict[int, list[float]] = {}
    if legend is None:
        around = codes[nearest(places, places, _CROWD, pool.machine)]
        shades = _class_colors(len(names), codes, around)
        legend = [(name, f"c{shade}") for name, shade in zip(names, shades, strict=True)]
        middles = _middles(names, places, codes, around, lettering)
    given = np.arange(len(points)) < n_labeled
    colors = [
        Dots(
            name,
            color,
            places[(codes == code) & ~given].tolist(),
            places[(codes == code) & given].tolist(),
            middles.get(code),
        )
        for code, (name, color) in enumerate(legend)
        if not many or code in codes
    ]
    return RowMap(colors, len(points), many, lettering.length, len(names))


def _class_colors(n_classes: int, classes: Ints, around: Ints) -> list[int]:
    """Where they must repeat, each class in turn takes the one that its dots meet least."""
    if n_classes <= _CLASS_COLORS:
        return list(range(n_classes))
    colors, uses = np.full(n_classes, _CLASS_COLORS), np.zeros(_CLASS_COLORS)
    for code in _largest_first(classes):
        met = np.bincount(colors[around[classes == code]].ravel(), minlength=_CLASS_COLORS + 1)
        colors[code] = np.lexsort((uses, met[:-1]))[0]
        uses[colors[code]] += 1
    return colors.tolist()


def _quantity_colors(sample: ShownRows, values: NDArray[Any]) -> tuple[Ints, list[tuple[str, str]]]:
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _QUANTITY_COLORS + 1)))
    names = [f"{sample.name(low)} to {sample.name(high)}" for low, high in pairwise(edges)]
    names = names or [sample.name(edges[0])]
    shades = np.linspace(0, _QUANTITY_COLORS - 1, len(names)).round().astype(int)
    legend = [(name, f"q{shade}") for name, shade in zip(names, shades, strict=True)]
    return np.searchsorted(edges[1:-1], values, side="right"), legend


def _middles(
    names: list[str], places: Floats, classes: Ints, around: Ints, lettering: _Lettering
) -> dict[int, list[float]]:
    """A spot for each class that has a patch of its own, clear of the other classes' names."""
    spots: dict[int, list[float]] = {}
    taken = np.empty((0, 4))  # the middle of each name, and half of its width and height
    for code in _largest_first(classes):
        own = classes == code
        pure = (around[own, : own.sum()] == code).mean(axis=1) >= lettering.purity
        if pure.sum() < max(own.sum() / 3, 5) or own.mean() > 0.8:
            continue
        patch, letters = places[own][pure], min(len(names[code]), lettering.length) + 1
        half = np.array([letters * lettering.letter, lettering.line]) / 2
        central = patch[np.abs(patch - np.median(patch, axis=0)).sum(axis=1).argsort()[:10]]
        for spot in central.clip(half, 100 - half).round(1):
            if (np.abs(spot - taken[:, :2]) > half + taken[:, 2:]).any(axis=1).all():
                spots[code], taken = spot.tolist(), np.vstack([taken, np.r_[spot, half]])
                break
    return spots


def _largest_first(classes: Ints) -> list[int]:
    codes, sizes = np.unique(classes, return_counts=True)
    return codes[np.argsort(-sizes, kind="stable")].tolist()
