"""Which texts are on another subject: far from the known ones in meaning, in their words and in length."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.contents import JoinedText
from fewlabel._columns.encode.terms import Hashes, count_terms
from fewlabel._compute.neighbors import nearest_distances
from fewlabel._learn.assess.reference import (
    FEWEST_ROWS,
    NEAR,
    own_gaps,
    reference_rows,
    upper_quantile,
)
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel.priors._parts.spaces import clipped, raw

_MOST_ANCHORS, _READ_CHARACTERS = 2000, 400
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
        known, unseen = uses > 1, float(np.log(2 * n_texts))
        return cls(hashes[known].view(np.int64), own[known].astype(np.float32), unseen), _means(
            counts, others
        )

    def __call__(self, counts: csr_array, hashes: Hashes) -> Floats:
        """The mean over each text's terms."""
        known, rarities = self.hashes.view(np.uint64), np.full(len(hashes), self.unseen)
        _, theirs, own = np.intersect1d(hashes, known, assume_unique=True, return_indices=True)
        rarities[theirs] = self.rarities[own]
        return _means(counts, rarities)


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
        rows = reference_rows(pool, points, _MOST_ANCHORS, near, lengths > 0)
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
        lengths = _log_lengths(texts)
        gaps: Floats = np.zeros(len(rows))
        judged = lengths > 0
        if self.text.encoder:
            gaps = nearest_distances(rows.vectors(self.text), self.anchors, rows.machine)
            judged &= gaps > self.near
        excess = np.full(len(rows), -1.0)
        if judged.any():
            means = self.mean_rarities(texts.filter(judged))
            signs = np.column_stack([gaps[judged], *means, np.abs(lengths[judged] - self.usual_length)])
            excess[judged] = 2 * (signs @ self.slopes - self.limit) / self.headroom
        return excess

    def mean_rarities(self, texts: pa.Array) -> list[Floats]:
        found = count_terms(pc.utf8_slice_codeunits(texts, 0, self.read_characters))
        return [rarity(*terms) for rarity, terms in zip(self.rarities, found, strict=True)]


def _fit_rarities(texts: pa.Array) -> list[tuple[TermRarity, Floats]]:
    return [
        TermRarity.fit(*terms) for terms in count_terms(pc.utf8_slice_codeunits(texts, 0, _READ_CHARACTERS))
    ]


def _means(counts: csr_array, values: Floats) -> Floats:
    return counts @ values / counts.sum(axis=1).clip(min=1)


def _log_lengths(texts: pa.Array) -> Floats:
    return np.log1p(pc.utf8_length(texts).to_numpy())
