"""Columns of text: the message in a cell, its terms, and its summary in the matrix."""

import html
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import Cells, matches, positions, read_cells
from fewlabel._stored import fitted

# Arrow's regular expressions take linear time, whatever a cell holds.
_IS_HTML = (
    r"(?i)<(?:!doctype|!--|/?(?:html|head|body|style|script|div|p|br|span|table|tr|td|a|b|i|u|ul|ol|li|"
    r"h[1-6]|img|font|strong|em|blockquote)(?:\s[^<>=]*=[^<>]*|\s*)/?>)|&(?:amp|lt|gt|quot|nbsp|#\d+);"
)
_UNSEEN = r"(?is)<!--.*?-->|<style\b.*?</style\s*>|<script\b.*?</script\s*>"
_TAG = r"<[!/]?[a-zA-Z][^<>]*>"
_QUOTED = r"(?ms)^>[^\n]*|^On [^\n]{5,200}wrote:\s*$|^-{2,} ?Original Message ?-{2,}.*"
_MAYBE_MARKED = "[<>&]|wrote:|Original Message"  # far quicker to compile and to run than those
# A reply as short as "Yes, please" says what it is about only in what it quotes.
_SHORTEST_REPLY = 30

Hashes: TypeAlias = NDArray[np.uint64]
# How often each text uses each term, and which terms those are.
Counts: TypeAlias = tuple[sparse.csr_array, Hashes]

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = r"\x{0e00}-\x{109f}\x{1780}-\x{17ff}\x{3040}-\x{30ff}\x{3400}-\x{9fff}"
# N-grams have this many characters, or one more.
_SHORTEST_NGRAM, _SHORTEST_UNSPACED = 3, 1
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MOST_TERMS = 2**17
_BATCH_BYTES, _FITTED_BYTES = 2**20, 2**23

_FITTED_TEXTS = 5_000
_READ_CHARACTERS = 2_000
_MAX_NGRAMS = 8_192
_COMPONENTS = 24
_VARIANCE = 2.0  # in all, so that a text counts like two columns of numbers


def plain_text(texts: pa.Array) -> pa.Array:
    """Each text without its HTML and quoted replies, on one line. One with nothing else stays as it is."""
    plain, marked = _one_line(texts), pc.match_substring_regex(texts, _MAYBE_MARKED)
    if marked.true_count:
        plain = pc.replace_with_mask(plain, marked, _without_markup(texts.filter(marked)))
    return pc.if_else(pc.binary_length(plain).cast(pa.bool_()), plain, texts)


def _without_markup(texts: pa.Array) -> pa.Array:
    is_html = pc.match_substring_regex(texts, _IS_HTML)
    bare = pc.replace_substring_regex(texts.filter(is_html), _UNSEEN, " ")
    bare = pc.replace_substring_regex(bare, _TAG, " ")
    texts = pc.replace_with_mask(texts, is_html, pa.array(map(html.unescape, bare.to_pylist()), texts.type))
    reply = _one_line(pc.replace_substring_regex(texts, _QUOTED, " "))
    return pc.if_else(pc.less(pc.utf8_length(reply), _SHORTEST_REPLY), _one_line(texts), reply)


def _one_line(texts: pa.Array) -> pa.Array:
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(texts))
    return pc.binary_join(words, pa.scalar(" ", texts.type))


@fitted("Vocabulary")
class Vocabulary:
    hashes: Ints  # ascending
    idf: Floats

    @classmethod
    def fit(cls, found: list[Counts], most: int = _MOST_TERMS) -> "Vocabulary":
        """The commonest terms, of those that more than one text has."""
        hashes, index = np.unique(np.concatenate([hashes for _, hashes in found]), return_inverse=True)
        uses = [np.bincount(counts.indices, minlength=counts.shape[1]) for counts, _ in found]
        texts_with = np.bincount(index, np.concatenate(uses))
        count = min(most, np.count_nonzero(texts_with > 1))
        kept = np.sort(np.argsort(-texts_with, kind="stable")[:count])
        n_texts = sum(counts.shape[0] for counts, _ in found)
        idf = 1 + np.log((1 + n_texts) / (1 + texts_with[kept]))
        return cls(hashes[kept].view(np.int64), idf.astype(np.float32))

    def tfidf(self, counts: sparse.csr_array, hashes: Hashes) -> sparse.csr_array:
        """Rows of unit length, or empty ones."""
        columns = look_up(hashes, self.hashes)[counts.indices]
        kept = np.flatnonzero(columns >= 0)
        columns, starts = columns[kept], kept.searchsorted(counts.indptr).astype(np.int32)
        weights = (1 + np.log(counts.data[kept])) * self.idf[columns]
        return unit_rows(weights, columns, starts, len(self.idf))


def unit_rows(weights: Floats, columns: Ints, starts: Ints, width: int) -> sparse.csr_array:
    """From the parts of a CSR array, whose `weights` it scales in place."""
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    weights /= np.sqrt(np.bincount(rows, np.square(weights)))[rows]
    return sparse.csr_array((weights, columns, starts), (len(starts) - 1, width))


def look_up(hashes: Hashes, stored: Ints) -> Ints:
    """The place of each among the ascending `stored` ones, or -1."""
    known = stored.view(np.uint64)
    places = known.searchsorted(hashes)
    return np.where(places < known.searchsorted(hashes, "right"), places, -1).astype(np.int32)


@fitted("Terms")
class Terms:
    """Texts as sparse TF-IDF vectors of their words, pairs of words and character n-grams, in any script.

    A term is known by a 64-bit hash, so that whole arrays of them are made and looked up at once.
    """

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
        terms = parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")
        terms.data *= np.float32(0.5**0.5)
        return terms


def _batches(texts: pa.Array) -> Iterable[pa.Array]:
    if texts.nbytes <= _BATCH_BYTES:
        return [texts]
    ends = np.cumsum(pc.binary_length(texts).to_numpy()) // _BATCH_BYTES
    cuts = [0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(texts)]
    return (texts[start:stop] for start, stop in pairwise(cuts))


def count_terms(texts: pa.Array) -> tuple[Counts, Counts]:
    """Of words and pairs of words, and of character n-grams."""
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    # A run without spaces, or a sign such as "?" or an emoji, is a word of its own. Only the signs at hand
    # are listed, since a pattern for all of Unicode's takes longer to compile than a text does to count.
    signs = {sign for sign in {*"".join(texts.to_pylist())} if unicodedata.category(sign)[0] not in "LNM"}
    listed = "".join(rf"\x{{{ord(sign):x}}}" for sign in signs - {" "})
    uses, words = _words(pc.replace_substring_regex(texts, rf"[{UNSPACED}]+|[?{listed}]", r" \0 "))
    codes, owners = _characters(words)
    starts = owners.searchsorted(np.arange(len(words)))
    places = (np.arange(len(codes)) - starts[owners]).astype(np.uint64)
    used = np.add.reduceat(_joined(codes, places), starts)[uses.indices]
    rows = np.repeat(np.arange(len(texts)), np.diff(uses.indptr))
    hashes = np.column_stack([used, _joined(used, np.roll(used, -1))])
    wanted = np.column_stack([np.ones(len(rows), bool), np.diff(rows, append=-1) == 0])

    shortest = np.where(matches(words, f"^[{UNSPACED}]"), _SHORTEST_UNSPACED, _SHORTEST_NGRAM)
    by_word, ngrams = _ngrams(codes, owners, shortest, spaces=False)
    return _tally(rows, hashes, wanted, len(texts)), (uses @ by_word, ngrams)


def _words(texts: pa.Array) -> tuple[sparse.csr_array, pa.Array]:
    """A 1 for each word of each text, in their order; and the distinct words.

    N-grams stop at spaces, so they need be found only once for each distinct word.
    """
    split = pc.utf8_split_whitespace(texts)
    filled = pc.indices_nonzero(pc.binary_length(split.values))
    words = split.values.take(filled).dictionary_encode()
    starts = filled.to_numpy().searchsorted(split.offsets.to_numpy().astype(np.uint64))
    entries = np.ones(len(words), np.float32), positions(words.indices), starts.astype(np.int32)
    return sparse.csr_array(entries, (len(texts), len(words.dictionary))), words.dictionary


def _characters(words: pa.Array) -> tuple[Hashes, Ints]:
    """The words' code points, each word between two spaces; and the word that each belongs to."""
    padded = "  ".join(["", *words.to_pylist(), ""])[1:-1]
    codes = np.frombuffer(padded.encode("utf-32-le"), np.uint32).astype(np.uint64)
    return codes, np.repeat(np.arange(len(words)), pc.utf8_length(words).to_numpy() + 2)


def _ngrams(codes: Hashes, owners: Ints, shortest: Ints, *, spaces: bool) -> Counts:
    """Per word, its runs of `shortest` characters and of one more. With `spaces`, a lone one is a run."""
    hashes, wanted = np.zeros((len(codes), 4), np.uint64), np.zeros((len(codes), 4), bool)
    running, least = np.zeros(len(codes) + 1, np.uint64), shortest[owners]
    for last in range(4):
        running = _joined(running[:-1], codes[last:])
        own = slice(len(running))
        hashes[own, last] = running
        wanted[own, last] = (owners[own] == owners[last:]) & (last <= least[own]) & (least[own] <= last + 1)
    wanted[:, 0] &= spaces | (codes != ord(" "))
    return _tally(owners, hashes, wanted, len(shortest))


def ngram_hashes(ngrams: Sequence[str]) -> Hashes:
    """By which a vocabulary knows these runs of characters."""
    codes = np.array([[*map(ord, ngram), 0, 0, 0][:4] for ngram in ngrams], np.uint64)
    hashes, sizes = np.zeros(len(ngrams), np.uint64), np.array([len(ngram) for ngram in ngrams])
    for last in range(4):
        hashes = np.where(last < sizes, _joined(hashes, codes[:, last]), hashes)
    return hashes


def _tally(rows: Ints, hashes: Hashes, wanted: Bools, n_rows: int) -> Counts:
    """`hashes` has a few terms for each of the ascending `rows`, of which the `wanted` ones count."""
    at = np.flatnonzero(wanted)
    distinct, columns = np.unique(hashes.ravel()[at], return_inverse=True)
    starts = rows[at // wanted.shape[1]].searchsorted(np.arange(n_rows + 1))
    entries = np.ones(len(at), np.float32), columns.astype(np.int32), starts.astype(np.int32)
    counts = sparse.csr_array(entries, (n_rows, len(distinct)))
    counts.sum_duplicates()
    return counts, distinct


def _joined(first: Hashes, second: Hashes) -> Hashes:
    """A hash of the ordered pair. Model files hold such hashes, so it must never change."""
    bits = (first * _MULTIPLIER + second + np.uint64(1)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(32)


@fitted("Text")
class NgramComponents:
    """A text's summary in the matrix: the leading singular directions of its character n-grams' TF-IDF."""

    ngrams: Vocabulary
    directions: Floats  # (n-grams, components)
    mean: Floats
    shortest: int = 3  # of the n-grams
    read_characters: int = 2_000  # of each text
    drops_markup: bool = False  # format 1 was fitted on texts with their markup

    @property
    def continuous(self) -> list[bool]:
        return [False] * len(self.mean)

    def encode(self, column: pa.Array, name: str, missing: Sequence[str]) -> Floats:
        cells = read_cells(column, missing)
        texts = plain_text(cells.values) if self.drops_markup else cells.values
        texts = pc.utf8_slice_codeunits(texts, 0, self.read_characters)
        codes = [
            self.ngrams.tfidf(*_count_ngrams(batch, self.shortest)) @ self.directions - self.mean
            for batch in _batches(texts)
        ]
        return np.vstack([*codes, np.zeros_like(self.mean)], dtype=np.float32)[cells.index]  # Gaps are last.


def fit_text(cells: Cells, seed: Sequence[int]) -> NgramComponents | None:
    """None if the texts have too little in common to compare them."""
    rng = np.random.default_rng(seed)
    sample = rng.permutation(pc.sort_indices(cells.values).to_numpy())[:_FITTED_TEXTS]
    texts = pc.utf8_slice_codeunits(plain_text(cells.values.take(sample)), 0, _READ_CHARACTERS)
    shortest = _SHORTEST_UNSPACED if matches(texts, f"[{UNSPACED}]").mean() > 0.5 else _SHORTEST_NGRAM
    found = [_count_ngrams(batch, shortest) for batch in _batches(texts)]
    ngrams = Vocabulary.fit(found, _MAX_NGRAMS)
    if (n_components := min(_COMPONENTS, len(sample) - 1, len(ngrams.idf))) < 2:
        return None
    tfidf = sparse.vstack([ngrams.tfidf(*counts) for counts in found], format="csr")
    directions = randomized_svd(tfidf, n_components, n_iter=4, random_state=int(rng.integers(2**31)))[2].T
    codes, weights = tfidf @ directions, cells.counts[sample]
    mean = np.average(codes, axis=0, weights=weights)
    variances = np.average((codes - mean) ** 2, axis=0, weights=weights)
    if variances.sum() < 1e-6:
        return None
    # Along a direction that holds only rounding errors, any new text would lie far outside the table.
    real = variances > 1e-10 * variances.max()
    directions, mean, gain = directions[:, real], mean[real], np.sqrt(_VARIANCE / variances.sum())
    directions = (gain * directions).astype(np.float32, order="C")
    return NgramComponents(ngrams, directions, gain * mean, shortest, _READ_CHARACTERS, drops_markup=True)


def _count_ngrams(texts: pa.Array, shortest: int) -> Counts:
    uses, words = _words(pc.utf8_lower(texts))
    by_word, ngrams = _ngrams(*_characters(words), np.full(len(words), shortest), spaces=True)
    uses.data = uses.data.astype(float)  # Some models of format 1 would magnify float32's rounding.
    return uses @ by_word, ngrams
