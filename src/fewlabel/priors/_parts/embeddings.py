"""The spaces of rows' texts, photos and vectors: their embeddings, and the terms of their texts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import positions
from fewlabel._columns.contents import EmbeddedColumn, JoinedText
from fewlabel._columns.encode.terms import Terms
from fewlabel._pretrained.text_encoder import TextEncoder
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted

_SKETCH_WIDTH = 384


@fitted("Embed")
class Embed:
    """Each source's vectors, centred and equally long, side by side: of unit length, or 0 if all are gaps."""

    sources: tuple[JoinedText | EmbeddedColumn, ...]
    means: tuple[Floats, ...]

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return self.placed([rows.vectors(source) for source in self.sources])

    def placed(self, vectors: list[Floats]) -> Floats:
        parts = [
            # What is left of a vector that all rows share is rounding.
            unit_length((part - mean) * part.any(axis=1, keepdims=True), 1e-4 * float(np.linalg.norm(mean)))
            for part, mean in zip(vectors, self.means, strict=True)
        ]
        return parts[0] if len(parts) == 1 else unit_length(np.hstack(parts))


@fitted("CountTerms")
class CountTerms:
    """The sparse TF-IDF of a row's text."""

    text: JoinedText
    terms: Terms

    def __call__(self, matrix: Floats, rows: Rows) -> csr_array:
        texts = self.text.texts(rows.contents).dictionary_encode()
        return self.terms.encode(texts.dictionary)[positions(texts.indices)]


@fitted("Sketch")
class Sketch:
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
        sources = pool.layout.embedded
        vectors = [pool.rows.vectors(source, pool.machine) for source in sources]
        real = [part[: pool.n_labeled + pool.n_unlabeled] for part in vectors]
        means = [part.sum(axis=0, dtype=float) / max(part.any(axis=1).sum(), 1) for part in real]
        embed = Embed(sources, tuple(mean.astype(np.float32) for mean in means))
        pool.rows.remember((embed,), embed.placed(vectors))
        return (embed,)

    return pool.shared("embedding", fit) if pool.layout.embedded else ()


def embed_texts(pool: Pool, texts: Sequence[str]) -> Floats:
    """As the embeddings of rows that hold nothing else. An encoder must read the pool's text."""
    embed = cast(Embed, embedding_route(pool)[0])
    encoder = cast(TextEncoder, cast(JoinedText, embed.sources[0]).encoder)
    gaps = [np.zeros((len(texts), len(mean)), np.float32) for mean in embed.means[1:]]
    return embed.placed([encoder.encode(texts, pool.machine), *gaps])


def terms_route(pool: Pool) -> Route:
    """Empty if no column is text."""
    if (text := pool.layout.text) is None:
        return ()

    def fit() -> Route:
        texts: pa.Array = text.texts(pool.rows.contents).unique()
        order = pool.rng("terms").permutation(pc.sort_indices(texts).to_numpy())
        return (CountTerms(text, Terms.fit(texts.take(order))),)

    return pool.shared("terms", fit)


def sketch_route(pool: Pool) -> Route:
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
