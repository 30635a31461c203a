"""The automatic priors of a table with texts, photos or vectors."""

from collections.abc import Iterator

from fewlabel._spectral.pool import Pool
from fewlabel.priors import Embeddings, Matern, Ngrams
from fewlabel.priors._base import KernelPrior
from fewlabel.priors._contents import Shares


def content_priors(pool: Pool, classify: bool) -> Iterator[tuple[str, KernelPrior, float]]:
    """Each one's name, prior and default weight in the blend."""
    layout = pool.layout
    wording = [Ngrams()] if layout.text else []
    if layout.embedded:
        if classify:
            yield "smoothed embeddings", _beside_columns(pool, [Embeddings(0.8), *wording]), 15.0
        yield "embeddings", _beside_columns(pool, [Embeddings(0.0), *wording]), 8.0 if classify else 3.0
    if layout.text:
        yield "n-grams", _beside_columns(pool, [Ngrams()]), 2.0 if layout.embedded else 8.0


def _beside_columns(pool: Pool, members: list[KernelPrior]) -> Shares:
    own = (0.7, 0.3)[: len(members)]
    if not (others := pool.layout.plain_positions):
        return Shares(tuple(members), (own,))
    return Shares((*members, Matern(columns=others)), tuple((*own, share) for share in (0.1, 0.5, 2.0)))
