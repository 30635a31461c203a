"""Themes: clusters of the smoothed embeddings, found without labels."""

from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa
from scipy.cluster.hierarchy import fcluster, ward
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.telling import telling_columns, telling_words
from fewlabel._compute.machine import Machine, single_threaded_blas
from fewlabel._messages import InputError
from fewlabel._spectral.functions import Function
from fewlabel._spectral.pool import Pool, Resolution, draw_pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._wording import shortened
from fewlabel.priors._distance import radial
from fewlabel.priors._embeddings import (
    ETA,
    Embed,
    dense_route,
    embedding_route,
    smoothed_route,
    terms_route,
    unit_length,
)
from fewlabel.priors._spaces import clipped, raw

_EIGENFUNCTIONS = Resolution(components=32, landmarks=300, rank=128)
_WARD_ROWS, _MOST_PIECES, _ROWS_PER_PIECE, _ROUNDS = 2000, 100, 8, 8
_SHARPENING_PIECES, _SHRINKAGE, _OWN_SHARE = 60, 2.0, 0.3
# Two themes stay apart if merging them costs this much. In a small table, chance alone adds to the cost.
_LEAST_COST, _CHANCE_ROWS, _COST_RANGE, _COARSE = 0.041, 350, (0.045, 0.137), 2.0
_CLEAR_STEP, _FIRST_STEP = 1.9, 7.0
# A row fits no theme if it has less than this share of the usual likeness to any. Few can be.
_LEAST_LIKENESS, _MOST_MISFITS = 0.4, 0.05
_TELLING, _IN_A_NAME, _TYPICAL, _TYPICAL_SHARE = 8, 3, 5, 0.7
_QUOTED, _NAME_LENGTH = 300, 42
NO_THEME = -1


@dataclass(frozen=True)
class Theme:
    name: str
    telling: tuple[str, ...]  # words or columns, best first
    typical: tuple[int, ...]  # rows of the pool, most typical first

    @property
    def description(self) -> str:
        return ", ".join(self.telling)


@dataclass(frozen=True, eq=False)
class ThemeModel:
    """Gives any row its theme. It is sent to a cluster's workers."""

    smoothed: Route  # to where a row's neighbours draw it
    centres: Floats  # there
    bare: Route  # to where it stands by itself, uncentred: centring would make all strange rows alike
    means: Floats  # there
    least_likeness: float

    def __call__(self, rows: Rows) -> Ints:
        bare, nearest = rows[self.bare], (rows[self.smoothed] @ self.centres.T).argmax(axis=1)
        fits = bare.any(axis=1) & ((bare @ self.means.T).max(axis=1) >= self.least_likeness)
        return np.where(fits, nearest, NO_THEME)


@dataclass(frozen=True, eq=False)
class ThemeSpace:
    """A sample of rows, placed for clustering. Texts, photos and vectors place a row if it has any."""

    X: pa.Table  # in the pool's order
    featurizer: Featurizer
    pool: Pool
    own: Route
    smoothed: Route

    @classmethod
    def fit(
        cls, X: pa.Table, featurizer: Featurizer, machine: Machine, seed: int, groups: Ints | None = None
    ) -> Self:
        """What the rows of one of the `groups` share is taken out first."""
        layout, rows = featurizer.layout, theme_rows(X, featurizer, machine, groups)
        pool = draw_pool(rows, np.zeros(0, int), layout, seed, _EIGENFUNCTIONS)
        with single_threaded_blas():
            if not layout.content_columns:
                own = _eigenfunction_route(pool, groups is not None)
                smoothed = smoothed_route(pool, ETA, ((*own, _Centre(pool.rows[own].mean(axis=0))), ()))
            elif groups is None:
                own = dense_route(pool)
                smoothed = smoothed_route(pool, ETA, (own, terms_route(pool)))
            else:  # Shared terms would link rows by their group's name.
                own = (*_within_groups(pool, dense_route(pool)), _Centre(np.zeros(1, np.float32)))
                smoothed = smoothed_route(pool, ETA, (own, ()))
            smoothed = _sharpened(pool, own, smoothed) if layout.content_columns else smoothed
        return cls(X.take(pool.positions), featurizer, pool, own, smoothed)

    @property
    def points(self) -> Floats:
        return self.pool.rows[self.smoothed]

    def model(self, count: int | None = None) -> ThemeModel:
        """With the largest theme first. Without a `count`, the rows decide how many there are."""
        own = self.pool.rows[self.own]
        filled = own.any(axis=1)
        if not np.ptp(own, axis=0).max() > 1e-3:
            raise InputError("The rows are all alike, so there are no themes to tell apart.")
        with single_threaded_blas():
            centres = cluster(self.points[filled], count, coarse=not self.pool.layout.content_columns)
            nearest = (self.points[filled] @ centres.T).argmax(axis=1)
        # Without an encoder, rows on one subject may share no word.
        bare, share = self.own, _LEAST_LIKENESS / (2 if self.pool.layout.content_columns else 1)
        for embed in cast(tuple[Embed, ...], embedding_route(self.pool)):
            bare, share = (replace(embed, means=tuple(map(np.zeros_like, embed.means))),), _LEAST_LIKENESS
        means = unit_length(_sums(vectors := self.pool.rows[bare][filled], nearest))
        likeness = (vectors @ means.T).max(axis=1)
        least = min(share * np.median(likeness), np.quantile(likeness, _MOST_MISFITS) - 1e-4)
        return ThemeModel(self.smoothed, centres, bare, means, float(least))

    def describe(self, themes: Ints, among: Ints | None = None) -> list[Theme]:
        """`themes` has the theme of each of the pool's rows, or of those `among` them. All names differ."""
        among = np.arange(len(themes)) if among is None else among
        rows, text = self.pool.rows.subset(among), self.pool.layout.text
        if text is not None:
            telling = telling_words(text.texts(rows.contents), themes, _TELLING)
        else:
            telling = telling_columns(self.X.take(among), rows.matrix, self.featurizer, themes, _TELLING)
        found: dict[str, Theme] = {}
        for at, phrases in enumerate(telling):
            names = list(accumulate(phrases[: _IN_A_NAME + 1], "{} / {}".format))
            names = names[sum(len(name) <= _NAME_LENGTH for name in names[1:_IN_A_NAME]) :]
            names.append(f"{names[0]} ({at + 1})" if names else f"theme {at + 1}")
            name = next(name for name in names if name.casefold() not in found)
            found[name.casefold()] = Theme(name, tuple(phrases), self._typical(among[themes == at]))
        return list(found.values())

    def quote(self, row: int, theme: Theme) -> str:
        """A row of the pool, in a line: its text, or else its cells, those that tell its theme first.

        It is empty if the row has nothing to read, as with vectors alone.
        """
        layout = self.pool.layout
        if layout.text is not None:
            return shortened(layout.text.texts(self.pool.rows.contents.slice(row, 1))[0].as_py(), _QUOTED)
        cells = {}
        for at in layout.positions:
            column, cell = self.featurizer.columns[at], self.X.column(at)[row].as_py()
            if column.kind == "photo":  # Its path was made whole, and would give away the user's folders.
                cells[column.name] = Path(cell).name if isinstance(cell, str) else None
            elif column.kind != "vector":
                cells[column.name] = cell
        said = (
            f"{name}={cells[name]:{'.6g' * isinstance(cells[name], float)}}"
            for name in sorted(cells, key=lambda name: name not in theme.description)
            if cells[name] not in (None, "")
        )
        return shortened(", ".join(said), _QUOTED)

    def _typical(self, members: Ints) -> tuple[int, ...]:
        own = self.pool.rows[self.own][members]
        likeness = (own @ unit_length(own.sum(axis=0, keepdims=True))[0]).round(4)
        firsts = np.unique(-likeness, return_index=True)[1]  # Copies count once.
        # The very nearest rows would all say the same, and hide that a theme is a mixture.
        step = max(int(_TYPICAL_SHARE * len(firsts) / _TYPICAL), 1)
        return tuple(members[firsts[::step][:_TYPICAL]].tolist())


def cluster(points: Floats, count: int | None, *, coarse: bool = False) -> Floats:
    """The centres of unit vectors, which come in random order. The largest cluster is first.

    Ward's method cuts many small pieces. Those are merged, cheapest first, and k-means settles the rest.
    Plain columns vary smoothly, so that any cut pays a little: they are to be cut `coarse`ly.
    """
    pieces = _pieces(points, max(min(_MOST_PIECES, len(points) // _ROWS_PER_PIECE), 2 * (count or 1)))
    levels, costs = _merges(_sums(points, pieces), np.bincount(pieces))
    if count is None:
        least = np.clip(_LEAST_COST * (1 + _CHANCE_ROWS / len(points)), *_COST_RANGE)
        count = _natural_count(costs, least * (_COARSE if coarse else 1))
    centres, nearest = _k_means(points, unit_length(levels[min(count, len(levels)) - 1]), _ROUNDS)
    return centres[np.argsort(-np.bincount(nearest), kind="stable")]


def _pieces(points: Floats, most: int) -> Ints:
    if len(first := points[:_WARD_ROWS]) < 2:
        return np.zeros(len(points), int)
    distances = np.sqrt((2 - 2 * first @ first.T).clip(min=0)).round(2)  # Copies are at 0.
    pieces = fcluster(ward(squareform(distances, checks=False)), most, "maxclust") - 1
    return _k_means(points, unit_length(_sums(first, pieces)), 3)[1]


def _merges(sums: Floats, sizes: Ints) -> tuple[list[Floats], Floats]:
    """The clusters' sums at 1, 2, ... clusters, and the cost of the merge that led to each but the last.

    Ward's cost is ab / (a + b) ‖x - z‖² for shares a, b and means x, z. It would cut a large theme in two
    sooner than keep a small and distinct one, so the shares count only by their square root.
    """
    levels, costs = [sums], []
    while len(sums) > 1:
        means, shares = sums / sizes[:, None], sizes / sizes.sum()
        norms = np.vecdot(means, means)
        weights = np.sqrt(np.outer(shares, shares) / np.add.outer(shares, shares))
        cost = weights * (np.add.outer(norms, norms) - 2 * means @ means.T)
        np.fill_diagonal(cost, np.inf)
        pair = list(np.unravel_index(cost.argmin(), cost.shape))
        sums = np.vstack([np.delete(sums, pair, axis=0), sums[pair].sum(axis=0)])
        sizes = np.append(np.delete(sizes, pair), sizes[pair].sum())
        levels.append(sums)
        costs.append(cost.min())
    return levels[::-1], np.array(costs[::-1])


def _natural_count(costs: Floats, least: float) -> int:
    """As many as cost at `least` that to merge, or fewer if the cost takes a clear step there."""
    costly = int(np.argmin(np.append(costs, [0]) >= least))
    before, after = costs[:costly], np.append(costs, [0])[1 : costly + 1]
    # The first cut is much the dearest in most tables, so it needs a far higher step.
    steps = np.flatnonzero(before >= after * np.where(np.arange(costly), _CLEAR_STEP, _FIRST_STEP))
    return int(steps[(before - after)[steps].argmax()]) + 2 if len(steps) else costly + 1


def _k_means(points: Floats, centres: Floats, rounds: int) -> tuple[Floats, Ints]:
    """The centres, and each point's nearest. It stops before a round that would leave a cluster empty."""
    used, nearest = np.unique((points @ centres.T).argmax(axis=1), return_inverse=True)
    centres = centres[used]
    for _ in range(rounds):
        moved = unit_length(_sums(points, nearest))
        if len(np.unique(anew := (points @ moved.T).argmax(axis=1))) < len(centres):
            break
        centres, nearest = moved, anew
    return centres, nearest


def _sums(points: Floats, clusters: Ints) -> Floats:
    return csr_array((np.ones(len(points)), (clusters, np.arange(len(points))))) @ points


# The steps that place a row.


def theme_rows(X: pa.Table, featurizer: Featurizer, machine: Machine, groups: Ints | None) -> Rows:
    """Each row's group rides along as its table. -1 is a group that the sample lacked."""
    matrix = featurizer.transform(X) if featurizer.layout.text is None else np.empty((len(X), 0), np.float32)
    return Rows(matrix, machine, table=groups, contents=featurizer.contents(X))


@dataclass(frozen=True, eq=False)
class _WithinGroups:
    offsets: Floats  # per group, and then zeros

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return matrix - self.offsets[rows.as_given()] * matrix.any(axis=1, keepdims=True)


def _within_groups(pool: Pool, route: Route) -> Route:
    """Each group's mean is shrunk by as much of it as chance would explain, as by James and Stein."""
    filled = pool.rows[route].any(axis=1)
    points, groups = pool.rows[route][filled], cast(Any, pool.rows.as_given())[filled]
    offsets = np.zeros((pool.rows.table.max() + 2, points.shape[1]), np.float32)
    for group in np.unique(groups):
        own = points[groups == group]
        mean, chance = own.mean(axis=0) - points.mean(axis=0), points.var(axis=0).sum() / len(own)
        offsets[group] = mean * (1 - chance / max(mean @ mean, chance, 1e-12)) * (len(own) > 2)
    return (*route, _WithinGroups(offsets))


@dataclass(frozen=True, eq=False)
class _Centre:
    mean: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return unit_length((matrix - self.mean) * matrix.any(axis=1, keepdims=True), 1e-4)


@dataclass(frozen=True, eq=False)
class _Sharpen:
    own: Route
    whitening: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return unit_length((matrix + _OWN_SHARE * rows[self.own]) @ self.whitening)


def _sharpened(pool: Pool, own: Route, smoothed: Route) -> Route:
    """Shrinks the directions in which rows differ within small clusters: those are wording, not subject."""
    points, vectors = pool.rows[smoothed][:_WARD_ROWS], pool.rows[own][:_WARD_ROWS]
    pieces = _pieces(points, min(_SHARPENING_PIECES, len(points) // _ROWS_PER_PIECE + 1))
    spread = vectors - (_sums(vectors, pieces) / np.bincount(pieces)[:, None])[pieces]
    values, directions = np.linalg.eigh(spread.T @ spread)
    whitening = directions / np.sqrt(values / max(values.mean(), 1e-6) + _SHRINKAGE)
    return (*smoothed, _Sharpen(own, whitening.astype(np.float32)))


@dataclass(frozen=True, eq=False)
class _Values:
    function: Function

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return self.function(rows).astype(np.float32)


def _eigenfunction_route(pool: Pool, grouped: bool) -> Route:
    """What stands in for the embedding of plain columns: a Gaussian kernel's top eigenfunctions."""
    space = clipped(raw(pool))
    space = replace(space, route=_within_groups(pool, space.route)) if grouped else space
    values, functions = radial(space, "gaussian", 0.7).features().eigenfunctions(_EIGENFUNCTIONS.components)
    return (_Values(functions.combine(np.diag(np.sqrt(values)))),)
