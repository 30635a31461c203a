"""Which rows are unlike any labeled row.

A row's distance to the reference rows, ranked among their own leave-one-out distances, is a conformal
p-value.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.stats import binom

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.layout import EmbeddedColumn, JoinedText
from fewlabel._columns.text import Hashes, count_terms, look_up
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest, nearest_distances
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted
from fewlabel.priors._spaces import Space, clipped, raw

# The rows that a new row is compared with, to tell whether it is familiar.
#
# A few labels are a thin reference, so the unlabeled rows that lie among them count too.

FEWEST_ROWS = 20
NEAR = 0.5  # of the typical distance between rows. A nearer row is familiar, however dense the rest.

_NEIGHBORS = 10
_COPY = 0.15  # of `near`
_LABELS_MISSING = 5.0  # A region is short of labels if this many random ones would have fallen in it.


def reference_rows(pool: Pool, points: Floats, most: int, near: float, usable: Bools | None = None) -> Ints:
    """Labeled rows, and unlabeled ones unless they lie where no label does."""
    rows = np.arange(pool.n_labeled + pool.n_unlabeled)
    rows = rows if usable is None else rows[usable[rows]]
    labeled = rows[rows < pool.n_labeled][:most]
    unlabeled = rows[rows >= pool.n_labeled][: max(most - len(labeled), most // 2)]
    # Between copies there is no gap, beside which any other row would seem far off.
    distinct = [each[_first_copies(points[each], _COPY * near)] for each in (labeled, unlabeled)]
    spaced = distinct[0]
    if sum(map(len, distinct)) >= FEWEST_ROWS:
        labeled, unlabeled = distinct
    room = most - len(unlabeled)
    if len(unlabeled) > _NEIGHBORS and len(labeled):
        unlabeled = unlabeled[~_stranded(points[unlabeled], points[spaced], near, pool.machine)]
    return np.r_[labeled[:room], unlabeled]


def _first_copies(points: Floats, radius: float) -> Bools:
    """The rows that have no earlier one so close."""
    if len(points) < 2:
        return np.ones(len(points), bool)
    return np.asarray(~np.tril(_within(points, radius), -1).any(axis=1))


def _within(points: Floats, radii: Floats | float) -> Bools:
    """Rows × rows: whether the second lies inside the first one's radius."""
    centred = points - points.mean(axis=0, dtype=np.float64)
    norms = np.vecdot(centred, centred)
    scores = np.c_[centred, np.ones(len(points))] @ np.vstack([-2 * centred.T, norms])
    return scores < (np.square(radii) - (1 + 1e-12) * norms)[:, None]


def _stranded(points: Floats, labeled: Floats, near: float, machine: Machine) -> Bools:
    """Judged with each row's neighbours: a few rows of an unlabeled topic would vouch for all of it."""
    gaps, usual = nearest_distances(points, labeled, machine), own_gaps(labeled, machine)
    # With random labels, the share of rows nearer than the nearest label, times the labels, is Exp(1).
    nearer = _within(points, (1 - 1e-4) * gaps).sum(axis=1, dtype=np.int32)
    neighbors = nearest(points, points, _NEIGHBORS, machine)
    missing, gaps = (
        (len(labeled) * nearer / len(points))[neighbors].mean(axis=1),
        gaps[neighbors].mean(axis=1),
    )
    middle, wide, widest = np.quantile(usual, [0.5, 0.9, 1])
    bare = (missing > _LABELS_MISSING) & (gaps > wide)
    remote = (gaps > middle + 1.5 * (widest - middle)) & (len(labeled) >= FEWEST_ROWS)
    return (bare | remote) & (gaps > near)


def own_gaps(points: Floats, machine: Machine) -> Floats:
    """The distance to the nearest other point."""
    return _lengths(points - points[nearest(points, points, 2, machine)[:, -1]])


def upper_quantile(scores: Floats, share: float) -> float:
    """What a new score exceeds with a chance below `share`, nine times in ten; or else the largest."""
    rank = int(binom.ppf(0.9, len(scores), 1 - share))
    return float(np.sort(scores)[min(rank, len(scores) - 1)])


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))


# Which texts are on another subject: far from the known ones in meaning, in their words and in length.

_MOST_TEXT_ANCHORS, _READ_CHARACTERS = 2000, 400
_FALSE_ALARMS = 0.022
# For the distance, the rarity of words, that of character n-grams, and the length.
_WEIGHTS, _WEIGHTS_WITHOUT_ENCODER = (1.0, 0.6, 0.1, 0.3), (0.0, 0.5, 1.0, 0.3)
_LEAST_DEVIATIONS = (0.05, 0.3, 0.3, 0.2)  # Among texts from a few templates, any change would stand out.
_LEAST_LIMIT = 2.0


@fitted("TermRarity")
class TermRarity:
    """Minus the logarithm of the share of texts that have a term."""

    hashes: Ints  # ascending
    rarities: Floats
    unseen: float

    @classmethod
    def fit(cls, counts: csr_array, hashes: Hashes) -> tuple["TermRarity", Floats]:
        """Also gives each text's mean, as if it were not among them."""
        n_texts, uses = counts.shape[0], np.bincount(counts.indices, minlength=len(hashes))
        own, others = (np.log(n_texts / np.where(each > 1, each, 0.5)) for each in (uses, uses - 1))
        unseen = float(np.log(2 * n_texts))
        rarity = cls(hashes[uses > 1].view(np.int64), own[uses > 1].astype(np.float32), unseen)
        return rarity, _means(counts, others)

    def __call__(self, counts: csr_array, hashes: Hashes) -> Floats:
        """The mean over each text's terms."""
        return _means(counts, np.append(self.rarities, [self.unseen])[look_up(hashes, self.hashes)])


@fitted("TextLimit")
class TextLimit:
    """An encoder places all texts about equally far apart in a broad table, so the words count too."""

    text: JoinedText
    anchors: Floats  # as the encoder gives them; no columns without one
    near: float
    rarities: tuple[TermRarity, ...]  # of words, and of character n-grams
    read_characters: int
    usual_length: float
    slopes: Floats
    limit: float
    headroom: float  # from a usual text's score up to the limit

    @classmethod
    def fit(cls, pool: Pool, text: JoinedText) -> "TextLimit | None":
        """None where too few rows have a text."""
        vectors, texts = pool.rows.vectors(text, pool.machine), text.texts(pool.rows.contents)
        near = NEAR * 2**0.5  # Unrelated texts are at right angles.
        lengths = _log_lengths(texts)
        columns = [pool.layout.positions[column] for column in text.columns]
        points = vectors if text.encoder else clipped(raw(pool, columns)).points
        rows = reference_rows(pool, points, _MOST_TEXT_ANCHORS, near, lengths > 0)
        if len(rows) < FEWEST_ROWS:
            return None
        gaps = own_gaps(vectors[rows], pool.machine) if text.encoder else np.zeros(len(rows))
        usual_length = float(np.median(lengths[rows]))
        means = [own for _, own in _fit_rarities(texts.take(rows))]
        signs = np.column_stack([gaps, *means, np.abs(lengths[rows] - usual_length)])
        weights = _WEIGHTS if text.encoder else _WEIGHTS_WITHOUT_ENCODER
        slopes = weights / np.maximum(signs.std(axis=0), _LEAST_DEVIATIONS)
        scores = signs @ slopes
        middle = float(np.median(scores))
        limit = max(upper_quantile(scores, _FALSE_ALARMS), middle + _LEAST_LIMIT)
        kept = rows[(scores <= limit) | (rows < pool.n_labeled)]
        rarities = tuple(rarity for rarity, _ in _fit_rarities(texts.take(kept)))
        return cls(
            text, vectors[kept], near, rarities, _READ_CHARACTERS, usual_length, slopes, limit, limit - middle
        )

    def __call__(self, rows: Rows) -> Floats:
        """Positive for an unfamiliar text, and 1 for one that is plainly so. A blank is neither."""
        texts = self.text.texts(rows.contents)
        gaps: Floats = np.zeros(len(rows))
        judged = _log_lengths(texts) > 0
        if self.text.encoder:
            gaps = nearest_distances(rows.vectors(self.text), self.anchors, rows.machine)
            judged &= gaps > self.near
        excess = np.full(len(rows), -1.0)
        if judged.any():
            excess[judged] = self.excess(gaps[judged], self.wording(texts.filter(judged)))
        return excess

    def wording(self, texts: pa.Array) -> Floats:
        """Per text: the mean rarities of its words and of its n-grams, and how unusual its length is."""
        found = count_terms(pc.utf8_slice_codeunits(texts, 0, self.read_characters))
        means = [rarity(*terms) for rarity, terms in zip(self.rarities, found, strict=True)]
        return np.column_stack([*means, np.abs(_log_lengths(texts) - self.usual_length)])

    def excess(self, gaps: Floats | float, wording: Floats) -> Floats:
        return 2 * (self.slopes[0] * gaps + wording @ self.slopes[1:] - self.limit) / self.headroom


def _fit_rarities(texts: pa.Array) -> list[tuple[TermRarity, Floats]]:
    return [
        TermRarity.fit(*terms) for terms in count_terms(pc.utf8_slice_codeunits(texts, 0, _READ_CHARACTERS))
    ]


def _means(counts: csr_array, values: Floats) -> Floats:
    return counts @ values / counts.sum(axis=1).clip(min=1)


def _log_lengths(texts: pa.Array) -> Floats:
    return np.log1p(pc.utf8_length(texts).to_numpy())


_MOST_ANCHORS, _MOST_CELLS, _MOST_CHECKED_LABELS = 1000, 1_000_000, 20_000
# The share of rows that pass a quantile, and a margin on it. A row a little apart from the others in plain
# columns is mostly predicted well, while a stranger's embedding is only a little further off than any other.
_FOR_COLUMNS, _FOR_EMBEDDINGS = (0.01, 1.05), (0.02, 1.0)
_FIRST_ANCHORS, _SAFE_HALF = (32, 250), 0.5001


@fitted("WholeVectors")
class WholeVectors:
    """A step to a column's embeddings as its encoder gives them. Centred, strangers would stand out less."""

    source: EmbeddedColumn

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return rows.vectors(self.source)


@fitted("DistanceLimit")
class DistanceLimit:
    """How far from every anchor a row may lie in one space."""

    route: Route
    anchors: Floats
    limit: float

    @classmethod
    def fit(cls, space: Space, share: float, margin: float) -> "DistanceLimit":
        pool, points, machine = space.pool, space.points, space.pool.machine
        most = int(np.clip(_MOST_CELLS // points.shape[1], 200, _MOST_ANCHORS))
        near = NEAR * space.typical_distance()
        rows = reference_rows(pool, points, most, near)
        gaps = own_gaps(points[rows], machine)
        # In a small table that quantile is the largest gap, which one stranger would set.
        limit = max(min(margin * upper_quantile(gaps, share), 2 * float(np.quantile(gaps, 0.97))), near)
        anchors = points[rows[(gaps <= limit) | (rows < pool.n_labeled)]]
        # Of many labels only some are anchors, and those of a rare kind of row must be.
        labeled = points[: min(pool.n_labeled, _MOST_CHECKED_LABELS)]
        apart = labeled[nearest_distances(labeled, anchors, machine) > limit][:most]
        return cls(space.route, np.vstack([anchors, apart], dtype=np.float32), limit)

    def __call__(self, rows: Rows) -> Floats:
        """Positive for an unfamiliar row, and 1 for one that is plainly so."""
        points = rows[self.route]
        # Most rows are plainly within the limit of one of a few anchors, and need no search among all.
        far, gaps = np.flatnonzero(~self._plainly_near(points, _FIRST_ANCHORS[0])), np.zeros(len(points))
        if len(far := far[~self._plainly_near(points[far], _FIRST_ANCHORS[1])]):
            gaps[far] = nearest_distances(points[far], self.anchors, rows.machine)
        return gaps / self.limit - 1

    @np.errstate(over="ignore", invalid="ignore")
    def _plainly_near(self, points: Floats, count: int) -> Bools:
        """To one of the first anchors, by more than float32 could round."""
        anchors = self.anchors[:count]
        scores = anchors @ points.T
        scores -= _SAFE_HALF * np.vecdot(anchors, anchors)[:, None]
        return _SAFE_HALF * np.einsum("ij,ij->i", points, points) - scores.max(axis=0) < self.limit**2 / 2


@fitted("Novelty")
class Novelty:
    checks: tuple[DistanceLimit | TextLimit, ...]
    trust: tuple[float, float]  # in a row just past a limit, and in one far beyond

    @classmethod
    def fit(cls, pool: Pool) -> "Novelty | None":
        """None where the rows are too few to tell, or links say which are alike."""
        if pool.links is not None or pool.n_labeled + pool.n_unlabeled < FEWEST_ROWS:
            return None
        layout = pool.layout
        checks: list[DistanceLimit | TextLimit] = []
        if layout.plain_positions:
            columns = layout.plain_positions if layout.content_columns else None
            checks.append(DistanceLimit.fit(clipped(raw(pool, columns)), *_FOR_COLUMNS))
        for source in layout.vectors:
            width = pool.rows.vectors(source).shape[1]
            space = Space(pool, (WholeVectors(source),), np.arange(width), np.ones(width, bool))
            checks.append(DistanceLimit.fit(space, *_FOR_EMBEDDINGS))
        if layout.text and (texts := TextLimit.fit(pool, layout.text)):
            checks.append(texts)
        return cls(tuple(checks), (0.75, 0.35)) if checks else None

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        """A step, so that a batch of rows works it out once."""
        excess = np.max([check(rows) for check in self.checks], axis=0)
        most, least = self.trust
        return np.where(excess > 0, least + (most - least) * np.exp(-excess.clip(min=0)), 1.0)


def trust_in(rows: Rows, novelty: Novelty | None) -> Floats:
    """Per row: 1 if it is familiar, and else the share of its confidence that it keeps."""
    return np.ones(len(rows)) if novelty is None else rows[(novelty,)]
