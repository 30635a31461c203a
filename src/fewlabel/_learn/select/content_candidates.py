"""The automatic priors of a table with texts, photos or vectors."""

from collections.abc import Iterator

from fewlabel._columns.layout import Layout
from fewlabel._spectral.pool import Pool
from fewlabel.priors import Embeddings, Laplace, Linear, Matern, Ngrams
from fewlabel.priors._base import KernelPrior
from fewlabel.priors._contents import Shares
from fewlabel.priors._parts.embeddings import embedding_route

# A name, a prior, and its default weight in the blend.
Entry = tuple[str, KernelPrior, float]

LINEAR_CONTENTS = "linear in contents"
# Beside this many other columns, the contents' default weights are halved.
_RIVAL_COLUMNS = 8


def content_priors(pool: Pool, classify: bool) -> Iterator[Entry]:
    layout = pool.layout
    if layout.content_columns:
        embedding_route(pool)  # The slow part comes first, with all threads and its own progress bar.
        for name, prior, weight in _for_classes(layout) if classify else _for_quantity(layout):
            yield name, prior, weight * (default_share(layout) if classify else 1)


def default_share(layout: Layout) -> float:
    return 1 / (1 + len(layout.plain_positions) / _RIVAL_COLUMNS)


def smoothed_embeddings(layout: Layout) -> KernelPrior:
    return _beside_columns(layout, {Embeddings(): 1.0} | _wording(layout, 0.4))


def _for_classes(layout: Layout) -> Iterator[Entry]:
    if layout.embedded:
        yield "smoothed embeddings", smoothed_embeddings(layout), 18.0
        lightly = {Embeddings(0.6, 1.3): 1.0} | _wording(layout, 1.0)
        yield "lightly smoothed embeddings", _beside_columns(layout, lightly), 9.0
        yield "embeddings", _beside_columns(layout, {Embeddings(0.0): 1.0} | _wording(layout, 0.4)), 3.0
    else:
        yield "smoothed n-grams", smoothed_embeddings(layout), 12.0
    if layout.text:
        yield "n-grams", _beside_columns(layout, {Ngrams(): 1.0}), 2.0 if layout.embedded else 6.0


def _for_quantity(layout: Layout) -> Iterator[Entry]:
    """A quantity follows single words more than topics, so smoothing and narrow kernels gain nothing."""
    members = _wording(layout, 1.0) | ({Embeddings(0.0, 2.0): 0.4} if layout.embedded else {})
    others = layout.plain_positions
    linear = Linear(space="unskewed", columns=others) if others else None
    yield LINEAR_CONTENTS, _sums(members, linear, (0.3, 1.0, 3.0)), 5.0
    yield "contents and rank distance", _sums(members, Laplace(space="ranks"), (0.5, 2.0)), 3.0


def _wording(layout: Layout, share: float) -> dict[KernelPrior, float]:
    return {Ngrams(): share} if layout.text else {}


def _beside_columns(layout: Layout, members: dict[KernelPrior, float]) -> Shares:
    others = layout.plain_positions
    return _sums(members, Matern(columns=others) if others else None, (0.15, 0.7, 3.0))


def _sums(members: dict[KernelPrior, float], last: KernelPrior | None, shares: tuple[float, ...]) -> Shares:
    """The labels choose among the `shares` of `last`."""
    if last is None:
        return Shares(tuple(members), (tuple(members.values()),))
    return Shares((*members, last), tuple((*members.values(), share) for share in shares))
