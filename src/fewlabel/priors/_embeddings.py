"""The spaces of rows' texts, photos and vectors: their embeddings, and the terms of their texts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, diags_array
from scipy.special import softmax

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import positions
from fewlabel._columns.layout import EmbeddedColumn, JoinedText
from fewlabel._columns.text import Terms, unit_rows
from fewlabel._compute.machine import Machine, slices
from fewlabel._compute.neighbors import GROUP, smallest
from fewlabel._compute.tiles import sparse_product
from fewlabel._spectral.functions import Function
from fewlabel._spectral.kernels import SparseRows, sparse_points
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import ContentStep, Route, Rows
from fewlabel._stored import derived, fitted
from fewlabel._target.tasks import is_catch_all

_SKETCH_WIDTH = 384

_FURTHER_SHARE = 2  # of the variance, for each further encoder against the first
_AXES, _ROWS_PER_AXIS, _AXES_ROWS = 256, 8, 10_000

ETA = 0.9
_NEIGHBORS, _NODES_PER_NEIGHBOR = 20, 8
_TERMS_PER_ROW = 128
_WALK_STEPS = 8
_WALKED_COLUMNS = 64  # at once, so that they stay in the cache
# The commonest terms cost less as dense columns of the GEMM than in the sparse product.
_DENSE_TERMS = 128
_TILE_ROWS = 128

_PROTOTYPE_ROUNDS, _SORTING_TEMPERATURE, _HOLD = 3, 0.05, 1.2
_LABELS_PER_NAME = 2.0
_BEST_MATCHES, _ENOUGH_OF_THE_BEST = 0.995, 0.4
_BETWEEN_WORDS = re.compile(r"[_\s]+|(?<=[a-z])(?=[A-Z])")


@fitted("Embed")
class Embed(ContentStep):
    """Each source's vectors, centred and equally long, side by side: of unit length, or 0 if all are gaps."""

    sources: tuple[JoinedText | EmbeddedColumn, ...]
    means: tuple[Floats, ...]
    scales: Floats | None = None  # per dimension, where the sources do not count alike
    axes: Floats | None = None  # the directions that are kept, if not all

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return self.placed([rows.vectors(source) for source in self.sources])

    def placed(self, vectors: list[Floats]) -> Floats:
        parts = [
            # What is left of a vector that all rows share is rounding.
            unit_length((part - mean) * part.any(axis=1, keepdims=True), 1e-4 * float(np.linalg.norm(mean)))
            for part, mean in zip(vectors, self.means, strict=True)
        ]
        if len(parts) == 1:
            return parts[0]
        whole = np.hstack(parts) if self.scales is None else np.hstack(parts) * self.scales
        return unit_length(whole if self.axes is None else whole @ self.axes)


@fitted("CountTerms")
class CountTerms(ContentStep):
    """The sparse TF-IDF of a row's text."""

    text: JoinedText
    terms: Terms

    def __call__(self, matrix: Floats, rows: Rows) -> csr_array:
        texts = self.text.texts(rows.contents).dictionary_encode()
        terms = self.terms.encode(texts.dictionary)
        return terms if len(texts.dictionary) == len(texts) else terms[positions(texts.indices)]


@fitted("Sketch")
class Sketch(ContentStep):
    """Sparse terms, added with random signs into a few hundred numbers, centred and at unit length."""

    columns: Ints
    signs: Floats
    mean: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        sums = self.sums(matrix)
        return unit_length((sums - self.mean) * sums.any(axis=1, keepdims=True), 1e-4)

    def sums(self, terms: csr_array) -> Floats:
        spread = csr_array(
            (self.signs, (np.arange(len(self.signs)), self.columns)), (len(self.signs), len(self.mean))
        )
        return (terms @ spread).toarray()


def embedding_route(pool: Pool) -> Route:
    """Empty if no column has an embedding."""

    def fit() -> Route:
        sources = (*pool.layout.embedded, *pool.layout.further)
        vectors = [pool.rows.vectors(source, pool.machine) for source in sources]
        real = [part[: pool.n_labeled + pool.n_unlabeled] for part in vectors]
        means = [part.sum(axis=0, dtype=float) / max(part.any(axis=1).sum(), 1) for part in real]
        embed = Embed(sources, tuple(mean.astype(np.float32) for mean in means))
        embed = _combined(embed, vectors, pool) if pool.layout.further else embed
        pool.rows.remember((embed,), embed.placed(vectors))
        return (embed,)

    return pool.shared("embedding", fit) if pool.layout.embedded else ()


def _combined(embed: Embed, vectors: list[Floats], pool: Pool) -> Embed:
    """A text's encoders together count as one source. Their leading directions are those they agree on."""
    further = [_FURTHER_SHARE] * len(pool.layout.further)
    shares = [1, *[1 + sum(further)] * len(pool.layout.vectors), *further]
    embed = replace(embed, scales=np.repeat(np.sqrt(shares, dtype=np.float32), list(map(len, embed.means))))
    rows = distinct_rows(vectors[0], pool.sample(_AXES_ROWS))
    # The axes of few rows would suit those far better than new ones.
    if len(rows) < _ROWS_PER_AXIS * _AXES:
        return embed
    points = embed.placed([part[rows] for part in vectors])
    return replace(embed, axes=np.ascontiguousarray(np.linalg.eigh(points.T @ points)[1][:, -_AXES:]))


def _embed_texts(pool: Pool, texts: Sequence[str]) -> Floats:
    """As the embeddings of rows that hold nothing else. An encoder must read the pool's text."""
    embed = cast(Embed, embedding_route(pool)[0])
    vectors = [
        source.encoder.encode(texts, pool.machine)
        if isinstance(source, JoinedText) and source.encoder
        else np.zeros((len(texts), len(mean)), np.float32)
        for source, mean in zip(embed.sources, embed.means, strict=True)
    ]
    return embed.placed(vectors)


def terms_route(pool: Pool) -> Route:
    """Empty if no column is text."""
    if (text := pool.layout.text) is None:
        return ()

    def fit() -> Route:
        texts: pa.Array = text.texts(pool.rows.contents).unique()
        order = pool.rng("terms").permutation(pc.sort_indices(texts).to_numpy())
        return (CountTerms(text, Terms.fit(texts.take(order))),)

    return pool.shared("terms", fit)


def _sketch_route(pool: Pool) -> Route:
    """What stands in for the embedding of a text that no encoder reads."""

    def fit() -> Route:
        route, rng = terms_route(pool), pool.rng("sketch")
        terms = pool.rows[route][pool.sample()]
        signs = rng.choice(np.array([-1, 1], np.float32), terms.shape[1])
        sketch = Sketch(rng.integers(_SKETCH_WIDTH, size=len(signs)), signs, np.zeros(_SKETCH_WIDTH))
        return (*route, replace(sketch, mean=sketch.sums(terms).mean(axis=0)))

    return pool.shared("sketch", fit)


def unit_length(vectors: Floats, shortest: float = 0.0) -> Floats:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.maximum(norms, max(shortest, 1e-30))).astype(np.float32, copy=False)


@fitted("NearestNodes")
class NearestNodes(ContentStep):
    """Sparse weights, summing to 1, on the nodes most like a row, other than its own.

    A node weighs what its likeness exceeds that of the first one left out. So the weights change
    continuously, and neither a tie nor rounding can make a row's answer depend on its batch.
    """

    vectors: Floats  # without columns where the terms alone say which rows are alike
    terms: SparseRows
    terms_route: Route
    count: int
    terms_per_row: int
    same_within: float = 1e-3

    def __call__(self, matrix: Floats, rows: Rows) -> csr_array:
        return self.weights(matrix, _main_terms(rows, self.terms_route, self.terms_per_row), rows.machine)

    @derived
    def _searched(self) -> dict[int, tuple[Ints, Floats]]:
        """What the fit found for its rows, by their hashes. Most of them come again, to be filled."""
        return {}

    @derived
    def _by_use(self) -> tuple[Ints, Floats, csr_array]:
        """Each term's place among the commonest, or -1; the nodes' vectors with those; and their other terms.

        Both are negated, so that the likest nodes score least.
        """
        theirs, padding = -self.terms.array.astype(np.float32), -len(self.vectors) % GROUP
        uses, places = np.bincount(theirs.indices, minlength=theirs.shape[1]), np.full(theirs.shape[1], -1)
        common = np.argsort(-uses, kind="stable")[:_DENSE_TERMS]
        places[common] = np.arange(len(common))
        dense = np.pad(_with_common(-self.vectors, theirs, places), ((0, padding), (0, 0)))
        theirs.data[places[theirs.indices] >= 0] = 0
        theirs.eliminate_zeros()
        theirs.resize(len(dense), len(places))
        return places, dense.T, theirs.T.tocsr()

    def weights(
        self, vectors: Floats, terms: csr_array, machine: Machine, *, keep: bool = False
    ) -> csr_array:
        (places, dense, rare), searched = self._by_use(), self._searched()
        vectors = vectors[:, : self.vectors.shape[1]]
        own_likeness = np.square(vectors).sum(axis=1) + (np.diff(terms.indptr) > 0)
        found, weights = np.empty((len(vectors), self.count), np.int32), np.empty((len(vectors), self.count))
        keys = [
            hash((vector.tobytes(), terms.indices[start:stop].tobytes(), terms.data[start:stop].tobytes()))
            for vector, (start, stop) in zip(vectors, pairwise(terms.indptr.tolist()), strict=True)
        ]
        new = np.flatnonzero([key not in searched for key in keys])

        def search(tile: slice) -> None:
            at = new[tile]
            own = terms if len(at) == len(vectors) else terms[at]
            unlikeness = sparse_product(own, rare)
            unlikeness += _with_common(vectors[at], own, places) @ dense
            unlikeness[unlikeness < self.same_within - own_likeness[at, None]] = 2
            unlikeness[:, len(self.vectors) :] = np.inf
            nodes, least = smallest(unlikeness, self.count + 1)
            found[at], weights[at] = nodes[:, :-1], least[:, -1:] - least[:, :-1]

        machine.for_tiles(search, len(new), machine.tile_rows(24 * len(self.vectors), at_least=_TILE_ROWS))
        for at in np.delete(np.arange(len(keys)), new).tolist():
            found[at], weights[at] = searched[keys[at]]
        if keep:
            searched.update(zip(keys, zip(found.copy(), weights.copy(), strict=True), strict=True))
        weights /= weights.sum(axis=1, keepdims=True) + self.same_within
        entries = weights.astype(np.float32).ravel(), found.ravel(), np.arange(len(found) + 1) * self.count
        return csr_array(entries, (len(found), len(self.vectors)))


def _with_common(vectors: Floats, terms: csr_array, places: Ints) -> Floats:
    """The vectors, and then the terms that have a place."""
    common = np.zeros((len(vectors), _DENSE_TERMS + 1), np.float32)
    common[np.repeat(np.arange(len(vectors)), np.diff(terms.indptr)), places[terms.indices]] = terms.data
    return np.hstack([vectors, common[:, :-1]], dtype=np.float32)


@fitted("Smooth")
class Smooth(ContentStep):
    """(1 - η) times a row's embedding, plus η times the mean of its neighbours' smoothed ones."""

    links: Route
    values: Floats  # per node
    eta: float

    @derived
    def _single(self) -> Floats:
        return self.values.astype(np.float32)

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        around = sparse_points(rows, self.links) @ self._single()
        return unit_length((1 - self.eta) * matrix + self.eta * around)


@dataclass(frozen=True, eq=False)
class _Walk:
    links: Route
    transition: csr_array
    embeddings: Floats  # of the nodes

    def smoothed(self, eta: float) -> Floats:
        values = np.empty(self.embeddings.shape, np.float16)
        for columns in slices(self.embeddings.shape[1], _WALKED_COLUMNS):
            start = walked = self.embeddings[:, columns].copy()
            for _ in range(_WALK_STEPS):
                walked = (1 - eta) * start + eta * (self.transition @ walked)
            values[:, columns] = walked
        return values


def smoothed_route(pool: Pool, eta: float, routes: tuple[Route, Route] | None = None) -> Route:
    """Z = (1 - η) Σ ηᵗ Pᵗ E, where the last step stands for all later ones.

    `routes` lead to other unit vectors E than the embeddings, and to the terms that help to link rows.
    """
    route = routes[0] if routes else dense_route(pool)

    def fit() -> Route:
        wording = routes[1] if routes else terms_route(pool)
        # A sketch of the terms would only repeat what they say, with noise.
        by_vectors = bool(routes or pool.layout.embedded)
        walk = pool.shared(("walk", routes), lambda: _walk(pool, route, wording, by_vectors))
        return route if walk is None else (*route, Smooth(walk.links, walk.smoothed(eta), eta))

    return pool.shared(("smoothed", eta, routes), fit) if eta else route


def dense_route(pool: Pool) -> Route:
    return embedding_route(pool) or _sketch_route(pool)


def _walk(pool: Pool, route: Route, wording: Route, by_vectors: bool) -> _Walk | None:
    """None if too few rows differ for a graph."""
    vectors, terms = pool.rows[route], _main_terms(pool.rows, wording, _TERMS_PER_ROW)
    nodes = distinct_rows(vectors, pool.sample())
    if not (count := min(_NEIGHBORS, len(nodes) // _NODES_PER_NEIGHBOR)):
        return None
    compared = vectors[nodes, : None if by_vectors else 0].astype(np.float16)
    nearest = NearestNodes(compared, SparseRows.of(terms[nodes]), wording, count, _TERMS_PER_ROW)
    weights = nearest.weights(vectors, terms, pool.machine, keep=True)
    pool.rows.remember((*route, nearest), weights)
    both_ways = weights[nodes] + weights[nodes].T
    transition = csr_array(diags_array(1 / np.maximum(both_ways.sum(axis=1), np.float32(1e-6))) @ both_ways)
    return _Walk((*route, nearest), transition, vectors[nodes])


def distinct_rows(vectors: Floats, among: Ints) -> Ints:
    """One row for each embedding. Copies would be each other's only neighbours."""
    filled = among[vectors[among].any(axis=1)]
    first = {vectors[row].tobytes(): row for row in filled[::-1].tolist()}
    return np.sort(np.array(list(first.values()), dtype=int))


def _main_terms(rows: Rows, route: Route, count: int) -> csr_array:
    """Each row's heaviest terms, at unit length, so that a long text costs no more than a short one."""
    if not route:
        return csr_array((len(rows), 0), dtype=np.float32)
    terms = sparse_points(rows, route)
    heavy = np.ones(terms.nnz, bool)
    for row in np.flatnonzero(np.diff(terms.indptr) > count).tolist():
        own = slice(terms.indptr[row], terms.indptr[row + 1])
        heavy[own] = terms.data[own] >= np.partition(terms.data[own], -count)[-count]
    kept = np.flatnonzero(heavy)
    starts = kept.searchsorted(terms.indptr).astype(np.int32)
    return unit_rows(terms.data[kept], terms.indices[kept], starts, terms.shape[1])


@fitted("NearestPrototype")
class NearestPrototype(Function):
    """A softmax of a row's likeness to each class's prototype. The class `rest` is unlike all the names."""

    route: Route
    prototypes: Floats
    temperature: float
    rest: int | None = None  # it has no prototype
    names: Floats | None = None  # of the other classes, scaled so that a likeness of 1 just suffices

    def __call__(self, rows: Rows) -> Floats:
        points = rows[self.route]
        shares = softmax(points @ self.prototypes.T.astype(float) / self.temperature, axis=1)
        if self.rest is None or self.names is None:
            return shares
        odds = np.exp(((points @ self.names.T).max(axis=1) - 1).clip(-5, 5) / self.temperature)
        # The likeliest named class ties with the rest where the odds are even.
        both = np.insert(shares * odds[:, None], self.rest, shares.max(axis=1), axis=1)
        return both / both.sum(axis=1, keepdims=True)


def from_names(
    pool: Pool, classes: Sequence[object], temperature: float, labeled: Ints | None = None
) -> NearestPrototype:
    """Each class starts at its name, and moves towards the middle of the rows that it attracts.

    `labeled` has the classes of the pool's first rows, if they are to count too.
    """
    names = _embed_texts(pool, [_BETWEEN_WORDS.sub(" ", str(name)).strip() for name in classes])
    points = pool.rows[route := smoothed_route(pool, ETA)]
    # What all names share, such as being short, says nothing of any class.
    start = _LABELS_PER_NAME * unit_length(names - names.mean(axis=0))
    if labeled is not None:
        np.add.at(start, labeled, points[: len(labeled)])
    start, sample, scaled = unit_length(start), points[pool.sample()], None
    if (rest := next((at for at, name in enumerate(classes) if is_catch_all(name)), None)) is not None:
        # The names decide this, since a prototype would move towards whatever rows are there.
        start = np.delete(start, rest, axis=0)
        usual_best = np.median(np.quantile(sample @ start.T, _BEST_MATCHES, axis=0))
        scaled = start / max(_ENOUGH_OF_THE_BEST * float(usual_best), 1e-3)
        sample = sample[(sample @ scaled.T).max(axis=1) > 1]
    prototypes = start
    for _ in range(_PROTOTYPE_ROUNDS if len(sample) else 0):
        shares = softmax(sample @ prototypes.T / _SORTING_TEMPERATURE, axis=1)
        prototypes = unit_length(_HOLD * start + unit_length(shares.T @ sample))
    return NearestPrototype(route, prototypes, temperature, rest, scaled)
