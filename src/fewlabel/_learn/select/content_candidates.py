"""The automatic priors of a table with texts, photos or vectors."""

from collections.abc import Iterator

from fewlabel._spectral.pool import Pool
from fewlabel.priors import Embeddings, Matern, Ngrams
from fewlabel.priors._base import KernelPrior
from fewlabel.priors._contents import Shares
from fewlabel.priors._parts.embeddings import embedding_route

_WORDING_SHARE = 0.4
_COLUMN_SHARES = (0.15, 0.7, 3.0)


def content_priors(pool: Pool, classify: bool) -> Iterator[tuple[str, KernelPrior, float]]:
    """Each one's name, prior and default weight in the blend."""
    layout = pool.layout
    embedding_route(pool)  # The slow part comes first, with all threads and its own progress bar.
    if layout.content_columns and classify:
        yield (
            "smoothed embeddings" if layout.embedded else "smoothed n-grams",
            smoothed_embeddings(pool),
            15.0,
        )
    if layout.embedded:
        yield "embeddings", _with_the_rest(pool, Embeddings(0.0)), 8.0 if classify else 3.0
    if layout.text:
        yield "n-grams", _with_the_rest(pool, Ngrams()), 2.0 if layout.embedded else 8.0


def smoothed_embeddings(pool: Pool) -> KernelPrior:
    return _with_the_rest(pool, Embeddings())


def _with_the_rest(pool: Pool, prior: KernelPrior) -> Shares:
    """With a share of n-grams, and one of the other columns that the labels choose."""
    members = {prior: 1.0} | ({Ngrams(): _WORDING_SHARE} if pool.layout.text and prior != Ngrams() else {})
    if not (others := pool.layout.plain_positions):
        return Shares(tuple(members), (tuple(members.values()),))
    shares = tuple((*members.values(), share) for share in _COLUMN_SHARES)
    return Shares((*members, Matern(columns=others)), shares)
