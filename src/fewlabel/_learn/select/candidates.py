"""From the user's `prior` and `filter` to the list of things to try."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scipy.sparse import issparse

from fewlabel._columns.layout import Layout
from fewlabel._learn.select.heads import Logits, PowerScale
from fewlabel._messages import InputError
from fewlabel._spectral.functions import Function
from fewlabel._spectral.kernels import Kernel, SumKernel
from fewlabel._spectral.labels import MANY_LABELS, Labels
from fewlabel._spectral.pool import LANDMARKS, Pool
from fewlabel.filters import Filter, Identity
from fewlabel.priors import (
    Clusters,
    Embeddings,
    FewColumns,
    Gaussian,
    Laplace,
    Linear,
    Matern,
    Neighbors,
    Ngrams,
    Prior,
    Relevance,
    Trees,
)
from fewlabel.priors._base import InSpace, KernelPrior
from fewlabel.priors._clusters import ClassMeans, SelfTaught
from fewlabel.priors._contents import Shares
from fewlabel.priors._distance import radial
from fewlabel.priors._embeddings import ETA, embedding_route
from fewlabel.priors._links import SPREAD, GivenKernel, GivenLinks, Spreading
from fewlabel.priors._rules import ShortRules
from fewlabel.priors._spaces import cosines_fit, raw
from fewlabel.priors._trees import Boosting

_PLAIN = (Identity(),)
_MOST_LABELS_TIMES_LINKS = 10**8
_MOST_CLASSES_TIMES_COLUMNS = 1500
_MOST_CURVES = 256
_MOST_LABELS_FOR_RIVALS = 3 * MANY_LABELS
# Squared distances between curves are nearly L1 distances between ranks, and a GEMM gives them far faster.
_MOST_L1_LABELS = 400
# Some threshold parts any handful of labels.
_FEWEST_RULE_LABELS, _MOST_RULE_CELLS = 20, 200_000
# Beside this many other columns, the contents' default weights are halved.
_RIVAL_COLUMNS = 8
_LINEAR_CONTENTS = "linear in contents"


@dataclass(frozen=True)
class Candidate:
    name: str
    prior: Prior
    filters: Sequence[Filter] | None = _PLAIN  # None: those that suit the kernel
    matern_shares: Sequence[float] = ()  # for a kernel too coarse to stand alone
    scale: PowerScale | Logits | None = None
    weight: float = 1.0  # its default in the blend, relative to the others
    start: Function | None = None  # a guess, to which a head with the squared loss adds corrections

    def variants(self, kernel: Kernel) -> list[Kernel]:
        filtered = kernel.filtered(self.filters)
        if not self.matern_shares:
            return filtered
        own = self.prior if isinstance(self.prior, InSpace) else Matern()
        fine = radial(own._space(kernel.pool), "matern", 1.5)
        return [SumKernel.of_shares([k, fine], [1 - s, s]) for k in filtered for s in self.matern_shares]


# The default weights come from what wins on noisy tables, where the labels cannot decide.
_FEW_UNSKEWED = Candidate("few columns, unskewed", FewColumns(space="unskewed"), weight=3.0)
_FEW = Candidate("few columns", FewColumns(), weight=1.5)
_RELEVANT = Candidate("relevant columns", Relevance(), weight=0.7)
_RELEVANT_CURVES = Candidate("relevant curves", Relevance(space="curves"), weight=0.5)
_RANK_DISTANCE = Candidate("rank distance", Laplace(space="ranks"), weight=0.7)
_CURVE_DISTANCE = replace(_RANK_DISTANCE, prior=Gaussian(space="curves"))
_DISTANCE = Candidate("distance", Matern(), weight=0.1)
_LINEAR = Candidate("linear", Linear(), weight=0.1)
_SELF_TAUGHT = Candidate("self-taught distance", SelfTaught(), weight=0.1)
_CLUSTERS = Candidate("clusters", Clusters(), matern_shares=(0.3, 0.75), weight=0.1)
_NEIGHBORS = Neighbors(space="whitened")
_GRAPH = Candidate("neighbor graph", _NEIGHBORS, None, matern_shares=(0.1, 0.5), weight=0.1)
TREES = Candidate("trees", Trees())
_CLASS_MEANS = Candidate("class means", ClassMeans(), scale=Logits())
_FOR_TEXT = ("trees", "boosted trees", _FEW_UNSKEWED.name, _RANK_DISTANCE.name, _LINEAR.name)


def candidates_for(prior: Any, filter: Any, pool: Pool, zero: float, labels: Labels) -> list[Candidate]:
    """`zero` is where a quantity of 0 lies on the scale of the targets."""
    if not isinstance(filter, Filter) and filter != "auto":
        raise InputError(f"filter must be 'auto' or one of fewlabel.filters, got {filter!r}.")
    found: list[Candidate] = []
    for item in prior if isinstance(prior, list | tuple) else [prior]:
        if isinstance(item, Prior):
            found.append(Candidate(type(item).__name__.lower(), item, filters=None))
        elif isinstance(item, str) and item == "auto":
            found += _automatic(pool, labels, zero)
        elif not (isinstance(item, str) and item == prior == "precomputed"):
            raise InputError(
                f"prior must be 'auto', one of fewlabel.priors or a list of those, got {item!r}."
            )
    found += _on_links(pool, labels, filter)
    if not found:
        raise InputError("prior is an empty list. Give at least one prior, or 'auto'.")
    if isinstance(filter, Filter):
        found = [replace(candidate, filters=(filter,)) for candidate in found]
    return _named_apart(found)


def _automatic(pool: Pool, labels: Labels, zero: float) -> list[Candidate]:
    """Slow ones first, so that the threads finish together."""
    scale = None if labels.classify else PowerScale.fit(labels.targets[labels.counted], zero)
    # Among hundreds of columns, few labels cannot shape curves.
    curves = pool.layout.continuous.sum() <= _MOST_CURVES and cosines_fit(raw(pool))
    classify, skewed = labels.classify, scale is not None
    full, clustered = pool.effort.name != "fast", classify and len(labels) <= MANY_LABELS
    # Among a text's many components, one always seems to explain a few large labels.
    wide_and_skewed = skewed and bool(pool.layout.content_columns)

    def box_cox(candidate: Candidate) -> Candidate:
        return replace(candidate, name=f"{candidate.name}, Box-Cox", scale=scale)

    wanted = [
        (_GRAPH, clustered and full),
        (_trees(pool, labels), full or len(labels) > LANDMARKS),
        (_CLUSTERS, clustered),
        (_RELEVANT_CURVES, curves and full and not skewed),
        (box_cox(_RELEVANT_CURVES), curves and full and skewed),
        (_RELEVANT, full and not classify),
        (_FEW_UNSKEWED, True),
        (_FEW, full),
        (_SELF_TAUGHT, clustered and full),
        (_CURVE_DISTANCE if curves and len(labels) > _MOST_L1_LABELS else _RANK_DISTANCE, full),
        (box_cox(replace(_LINEAR, prior=Linear(space="unskewed"))), skewed),
        (_LINEAR, not wide_and_skewed),
    ]
    many_classes = labels.many_classes and labels.targets.sum(axis=1).max() == 1  # unlike tags
    if pool.effort.name != "best" and many_classes:
        # Each tree's leaves and each kernel's solve would hold a value for every class.
        wanted = [(_DISTANCE, True)]
    elif pool.effort.name != "best" and len(labels) > _MOST_LABELS_FOR_RIVALS and _can_boost(pool, labels):
        # The trees get most of the weight, and one smooth kernel adds what several would.
        wanted = [(_trees(pool, labels), True), (_FEW_UNSKEWED, True)]
    wanted.append((_CLASS_MEANS, many_classes))
    found = _on_contents(pool, classify)
    found = [box_cox(each) if skewed and each.name == _LINEAR_CONTENTS else each for each in found]
    # On the n-grams' components alone, the priors on the whole text leave the others nothing to add.
    only_text = classify and pool.layout.text and not (pool.layout.plain_positions or pool.layout.vectors)
    found += _short_rules(pool, labels) if classify and full and not only_text else []
    found += [each for each, included in wanted if included and (not only_text or each.name in _FOR_TEXT)]
    # Its eigenvectors are slow to find, and it would earn no weight.
    return [each for each in found if each is not _GRAPH or not _NEIGHBORS._contradicted(pool, labels)]


def _short_rules(pool: Pool, labels: Labels) -> list[Candidate]:
    """Only where they explain the labels, so that other tables pay for no more than a glance."""
    affordable = (
        len(labels) <= LANDMARKS and labels.targets.size * len(pool.layout.source) <= _MOST_RULE_CELLS
    )
    exclusive = (labels.targets.sum(axis=1) == 1).all()
    if len(labels) < _FEWEST_RULE_LABELS or not (affordable and exclusive and pool.layout.plain_positions):
        return []
    credit = ShortRules().credit(pool, labels)
    return [Candidate("short rules", ShortRules(), weight=credit)] if credit else []


def _trees(pool: Pool, labels: Labels) -> Candidate:
    if _can_boost(pool, labels):
        return Candidate("boosted trees", Boosting(), weight=3.0)
    return TREES


def _can_boost(pool: Pool, labels: Labels) -> bool:
    """Boosting needs many labels, and its cost grows with the classes times the columns."""
    cost = labels.targets.shape[1] * max(len(pool.layout.source), 30)
    return len(labels) > LANDMARKS and cost <= _MOST_CLASSES_TIMES_COLUMNS


def _on_contents(pool: Pool, classify: bool) -> list[Candidate]:
    """For a table with texts, photos or vectors."""
    layout = pool.layout
    if not layout.content_columns:
        return []
    embedding_route(pool)  # The slow part comes first, with all threads and its own progress bar.
    if not classify:
        return list(_for_quantity(layout))
    return [replace(each, weight=each.weight * default_share(layout)) for each in _for_classes(layout)]


def default_share(layout: Layout) -> float:
    return 1 / (1 + len(layout.plain_positions) / _RIVAL_COLUMNS)


def smoothed_embeddings(
    layout: Layout, eta: float = ETA, bandwidth: float = 0.8, wording: float = 0.4
) -> KernelPrior:
    # Several encoders are less noisy than one, so their likeness holds further and needs the words less.
    reach = 2 if layout.further else 1
    members: dict[KernelPrior, float] = {Embeddings(eta, bandwidth * reach): 1.0}
    return _beside_columns(layout, members | _wording(layout, wording / reach))


def _for_classes(layout: Layout) -> Iterator[Candidate]:
    if layout.embedded:
        yield Candidate("smoothed embeddings", smoothed_embeddings(layout), weight=18.0)
        yield Candidate("lightly smoothed embeddings", smoothed_embeddings(layout, 0.6, 1.3, 1.0), weight=9.0)
        yield Candidate("embeddings", smoothed_embeddings(layout, 0.0), weight=3.0)
    else:
        yield Candidate("smoothed n-grams", smoothed_embeddings(layout), weight=12.0)
    if layout.text:
        yield Candidate(
            "n-grams", _beside_columns(layout, {Ngrams(): 1.0}), weight=2.0 if layout.embedded else 6.0
        )


def _for_quantity(layout: Layout) -> Iterator[Candidate]:
    """A quantity follows single words more than topics, so smoothing and narrow kernels gain nothing."""
    members = _wording(layout, 1.0) | ({Embeddings(0.0, 2.0): 0.4} if layout.embedded else {})
    others = layout.plain_positions
    linear = Linear(space="unskewed", columns=others) if others else None
    yield Candidate(_LINEAR_CONTENTS, _sums(members, linear, (0.3, 1.0, 3.0)), weight=5.0)
    yield Candidate(
        "contents and rank distance", _sums(members, Laplace(space="ranks"), (0.5, 2.0)), weight=3.0
    )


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


def _on_links(pool: Pool, labels: Labels, filter: Filter | str) -> list[Candidate]:
    if pool.links is None:
        return []
    if not issparse(pool.links):
        return [Candidate("precomputed", GivenKernel(), filters=None)]
    spreading = Candidate("spreading over links", Spreading(filter if isinstance(filter, Filter) else SPREAD))
    # The kernel needs one pass over the links for each label, and spreading one for each class.
    if (
        len(labels) > LANDMARKS
        or len(labels) * max(pool.links.size, pool.links.shape[0]) > _MOST_LABELS_TIMES_LINKS
    ):
        return [spreading]
    kernel = Candidate("links", GivenLinks(), filters=None)
    # A blend can only average two effects; one kernel over both can add them.
    both = [replace(kernel, name="links and columns", matern_shares=(0.2, 0.6))] if pool.layout.names else []
    return [kernel, *both] if isinstance(filter, Filter) else [kernel, *both, spreading]


def _named_apart(candidates: list[Candidate]) -> list[Candidate]:
    names = [candidate.name for candidate in candidates]
    return [
        replace(candidate, name=f"{name} {names[: index + 1].count(name)}")
        if names.count(name) > 1
        else candidate
        for index, (name, candidate) in enumerate(zip(names, candidates, strict=True))
    ]
