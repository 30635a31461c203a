"""Texts as sparse TF-IDF vectors of their words, pairs of words and character n-grams, in any script.

A term is known by a 64-bit hash, so that whole arrays of them are made and looked up at once.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import matches, positions
from fewlabel._stored import fitted

Hashes: TypeAlias = NDArray[np.uint64]

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = r"\x{0e00}-\x{109f}\x{1780}-\x{17ff}\x{3040}-\x{30ff}\x{3400}-\x{9fff}"
# Such a run, or a sign such as "?" or an emoji, is a word of its own.
_SET_APART = rf"[{UNSPACED}]+|[^\pL\pN\pM ]"
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MOST_TERMS = 2**17
_BATCH_BYTES, _FITTED_BYTES = 2**20, 2**23


@fitted("Vocabulary")
class Vocabulary:
    hashes: Ints  # ascending
    idf: Floats

    @classmethod
    def fit(cls, found: list[tuple[sparse.csr_array, Hashes]]) -> "Vocabulary":
        """The commonest terms, of those that more than one text has."""
        hashes, index = np.unique(np.concatenate([hashes for _, hashes in found]), return_inverse=True)
        uses = [np.bincount(counts.indices, minlength=counts.shape[1]) for counts, _ in found]
        texts_with = np.bincount(index, np.concatenate(uses))
        count = min(_MOST_TERMS, np.count_nonzero(texts_with > 1))
        kept = np.sort(np.argsort(-texts_with, kind="stable")[:count])
        n_texts = sum(counts.shape[0] for counts, _ in found)
        idf = 1 + np.log((1 + n_texts) / (1 + texts_with[kept]))
        return cls(hashes[kept].view(np.int64), idf.astype(np.float32))

    def tfidf(self, counts: sparse.csr_array, hashes: Hashes) -> sparse.csr_array:
        """Rows of unit length, or empty ones."""
        known = self.hashes.view(np.uint64)
        _, theirs, own = np.intersect1d(hashes, known, assume_unique=True, return_indices=True)
        counts = counts[:, theirs]
        columns, rows = own[counts.indices], np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        weights = (1 + np.log(counts.data)) * self.idf[columns]
        weights /= np.sqrt(np.bincount(rows, np.square(weights)))[rows]
        entries = weights, columns.astype(np.int32), counts.indptr
        return sparse.csr_array(entries, (counts.shape[0], len(known)))


@fitted("Terms")
class Terms:
    words: Vocabulary  # with pairs of words
    characters: Vocabulary

    @classmethod
    def fit(cls, texts: pa.Array) -> "Terms":
        """`texts` are distinct, and in random order: the first few megabytes stand for all."""
        enough = np.searchsorted(np.cumsum(pc.binary_length(texts)), _FITTED_BYTES) + 1
        words, characters = zip(*map(count_terms, _batches(texts[: int(enough)])), strict=True)
        return cls(Vocabulary.fit(list(words)), Vocabulary.fit(list(characters)))

    def __len__(self) -> int:
        return len(self.words.idf) + len(self.characters.idf)

    def encode(self, texts: pa.Array) -> sparse.csr_array:
        """Words and characters each take half of a row's squared length, which is at most 1."""
        parts = [
            sparse.hstack([self.words.tfidf(*words), self.characters.tfidf(*characters)], format="csr")
            for words, characters in map(count_terms, _batches(texts))
        ]
        return sparse.csr_array(sparse.vstack(parts, format="csr") * np.float32(0.5**0.5))


def _batches(texts: pa.Array) -> Iterator[pa.Array]:
    ends = np.cumsum(pc.binary_length(texts).to_numpy()) // _BATCH_BYTES
    cuts = [0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(texts)]
    return (texts[start:stop] for start, stop in pairwise(cuts))


def count_terms(texts: pa.Array) -> tuple[tuple[sparse.csr_array, Hashes], tuple[sparse.csr_array, Hashes]]:
    """How often each text uses each word or pair, and each character n-gram; and which those are."""
    spaced = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), _SET_APART, r" \0 ")
    split = pc.utf8_split_whitespace(spaced)
    filled = pc.not_equal(split.flatten(), "")
    rows = pc.list_parent_indices(split).filter(filled).to_numpy()
    encoded = split.flatten().filter(filled).dictionary_encode()
    words, used = encoded.dictionary, positions(encoded.indices)

    padded = "".join(f" {word} " for word in words.to_pylist())
    codes = np.frombuffer(padded.encode("utf-32-le"), np.uint32).astype(np.uint64)
    lengths = pc.utf8_length(words).to_numpy() + 2
    owners = np.repeat(np.arange(len(words)), lengths)
    places = np.arange(len(codes)) - (np.cumsum(lengths) - lengths)[owners]
    of_words = np.zeros(len(words), np.uint64)
    np.add.at(of_words, owners, _joined(codes, places.astype(np.uint64)))

    pairs = np.flatnonzero(rows[1:] == rows[:-1])
    hashes = np.r_[of_words[used], _joined(of_words[used[pairs]], of_words[used[pairs + 1]])]
    by_word, ngrams = _character_ngrams(codes, owners, matches(words, f"^[{UNSPACED}]"))
    uses = sparse.csr_array((np.ones(len(rows), np.float32), (rows, used)), (len(texts), len(words)))
    return _tally(np.r_[rows, rows[pairs]], hashes, len(texts)), (uses @ by_word, ngrams)


def _character_ngrams(
    codes: Hashes, owners: Ints, unspaced: NDArray[np.bool_]
) -> tuple[sparse.csr_array, Hashes]:
    """Per word, its runs of 3 and 4 characters, or of 1 and 2 in a script without spaces."""
    words, hashes, running = [], [], np.zeros(len(codes) + 1, np.uint64)
    for size in range(1, 5):
        running = _joined(running[:-1], codes[size - 1 :])
        first = owners[: len(running)]
        wanted = (first == owners[size - 1 :]) & (unspaced[first] == (size <= 2))
        wanted &= size > 1 or codes != ord(" ")
        words.append(first[wanted])
        hashes.append(running[wanted])
    return _tally(np.concatenate(words), np.concatenate(hashes), len(unspaced))


def _tally(rows: Ints, hashes: Hashes, n_rows: int) -> tuple[sparse.csr_array, Hashes]:
    distinct, columns = np.unique(hashes, return_inverse=True)
    return sparse.csr_array(
        (np.ones(len(rows), np.float32), (rows, columns)), (n_rows, len(distinct))
    ), distinct


def _joined(first: Hashes, second: Hashes) -> Hashes:
    """A hash of the ordered pair. Model files hold such hashes, so it must never change."""
    bits = (first * _MULTIPLIER + second + np.uint64(1)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(32)
