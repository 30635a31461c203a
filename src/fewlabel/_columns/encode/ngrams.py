"""A text's summary in the matrix: the leading singular directions of its character n-grams' TF-IDF."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from fewlabel._arrays import Floats
from fewlabel._columns.cells import Cells, matches, positions, read_cells
from fewlabel._columns.encode.terms import UNSPACED
from fewlabel._columns.parse.markup import plain_text
from fewlabel._stored import fitted

_FITTED_TEXTS = 5_000
_NGRAM_RANGE, _UNSPACED_RANGE = (3, 4), (1, 2)
_READ_CHARACTERS = 2_000
_MAX_NGRAMS = 8_192
_COMPONENTS = 24
_VARIANCE = 2.0  # in all, so that a text counts like two columns of numbers
_BATCH_CHARACTERS = 2_000_000


@fitted("Text")
class NgramComponents:
    ngrams: tuple[str, ...]
    idf: Floats
    directions: Floats  # (n-grams, components)
    mean: Floats
    ngram_range: tuple[int, int] = (3, 4)
    read_characters: int = 2_000  # of each text
    drops_markup: bool = False

    @property
    def continuous(self) -> list[bool]:
        return [False] * len(self.mean)

    def encode(self, column: pa.Array, name: str, missing: Sequence[str]) -> Floats:
        cells = read_cells(column, missing)
        texts = plain_text(cells.values) if self.drops_markup else cells.values
        texts = pc.utf8_slice_codeunits(texts, 0, self.read_characters)
        vectorizer = _vectorizer(self.ngram_range, self.ngrams)
        codes = np.zeros((len(texts) + 1, len(self.mean)), dtype=np.float32)  # the last row is for gaps
        step = max(1, _BATCH_CHARACTERS * len(texts) // max(1, texts.nbytes))
        for start in range(0, len(texts), step):
            uses, words = _words(texts[start : start + step])
            tfidf = _tfidf(uses @ vectorizer.transform(words), self.idf)
            codes[start : start + tfidf.shape[0]] = tfidf @ self.directions - self.mean
        return codes[cells.index]


def fit_text(cells: Cells, seed: Sequence[int]) -> NgramComponents | None:
    """None if the texts have too little in common to compare them."""
    rng = np.random.default_rng(seed)
    sample = rng.permutation(pc.sort_indices(cells.values).to_numpy())[:_FITTED_TEXTS]
    texts = pc.utf8_slice_codeunits(plain_text(cells.values.take(sample)), 0, _READ_CHARACTERS)
    sizes = _UNSPACED_RANGE if matches(texts, f"[{UNSPACED}]").mean() > 0.5 else _NGRAM_RANGE
    uses, words = _words(texts)
    vectorizer = _vectorizer(sizes)
    counts = uses @ vectorizer.fit_transform(words)
    texts_with = np.bincount(counts.indices, minlength=counts.shape[1])
    shared = np.argsort(-texts_with, kind="stable")[: min(_MAX_NGRAMS, np.count_nonzero(texts_with > 1))]
    n_components = min(_COMPONENTS, len(sample) - 1, len(shared))
    if n_components < 2:
        return None
    idf = TfidfTransformer().fit(counts[:, shared]).idf_
    tfidf = _tfidf(counts[:, shared], idf)
    directions = randomized_svd(tfidf, n_components, n_iter=4, random_state=int(rng.integers(2**31)))[2].T
    codes, weights = tfidf @ directions, cells.counts[sample]
    mean = np.average(codes, axis=0, weights=weights)
    variances = np.average((codes - mean) ** 2, axis=0, weights=weights)
    if variances.sum() < 1e-6:
        return None
    # Along a direction that holds only rounding errors, any new text would lie far outside the table.
    real = variances > 1e-10 * variances.max()
    directions, mean, gain = directions[:, real], mean[real], np.sqrt(_VARIANCE / variances.sum())
    ngrams = tuple(vectorizer.get_feature_names_out()[shared])
    directions = (gain * directions).astype(np.float32, order="C")
    return NgramComponents(ngrams, idf, directions, gain * mean, sizes, _READ_CHARACTERS, drops_markup=True)


def _vectorizer(sizes: tuple[int, int], vocabulary: Sequence[str] | None = None) -> CountVectorizer:
    return CountVectorizer(analyzer="char_wb", ngram_range=sizes, vocabulary=vocabulary, dtype=np.float32)


def _words(texts: pa.Array) -> tuple[sparse.csr_matrix, list[str]]:
    """How often each text uses each word, and the words.

    N-grams stop at spaces, so scikit-learn's loop in Python need only see each distinct word once.
    """
    split = pc.utf8_split_whitespace(pc.utf8_lower(texts))
    words = split.flatten().dictionary_encode()
    entries = (np.ones(len(words), dtype=np.float32), positions(words.indices), split.offsets.to_numpy())
    return sparse.csr_matrix(entries, (len(texts), len(words.dictionary))), words.dictionary.to_pylist()


def _tfidf(counts: sparse.csr_matrix, idf: Floats) -> sparse.csr_matrix:
    weighted = (1 + np.log(counts.data, dtype=np.float64)) * idf[counts.indices]
    return normalize(sparse.csr_matrix((weighted, counts.indices, counts.indptr), counts.shape), copy=False)
