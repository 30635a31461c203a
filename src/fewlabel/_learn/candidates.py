"""From the user's `prior` and `filter` to the list of things to try."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from scipy.sparse import issparse

from fewlabel._errors import InputError
from fewlabel._learn.power import PowerScale
from fewlabel._spectral.kernels import Kernel, SumKernel
from fewlabel._spectral.pool import LANDMARKS, Labels, Pool
from fewlabel.filters import Filter, Identity
from fewlabel.priors import Clusters, Laplace, Linear, Matern, Neighbors, Prior, Relevance, Trees
from fewlabel.priors._base import InSpace
from fewlabel.priors._boosting import Boosting
from fewlabel.priors._distance import radial
from fewlabel.priors._links import SPREAD, GivenKernel, GivenLinks, Spreading

_PLAIN = (Identity(),)
_MOST_LABELS_TIMES_LINKS = 10**8
_MOST_CLASSES_TIMES_COLUMNS = 1500
_MOST_CURVES = 256


@dataclass(frozen=True)
class Candidate:
    name: str
    prior: Prior
    filters: Sequence[Filter] | None = _PLAIN  # None: those that suit the kernel
    matern_shares: Sequence[float] = ()  # for a kernel too coarse to stand alone
    scale: PowerScale | None = None

    def variants(self, kernel: Kernel) -> list[Kernel]:
        filtered = kernel.filtered(self.filters)
        if not self.matern_shares:
            return filtered
        own = self.prior if isinstance(self.prior, InSpace) else Matern()
        fine = radial(own._space(kernel.pool), "matern", 1.5)
        return [SumKernel.of_shares([k, fine], [1 - s, s]) for k in filtered for s in self.matern_shares]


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
    shared = [
        Candidate("relevant columns", Relevance()),
        Candidate("clusters", Clusters(), matern_shares=(0.3, 0.75)),
        _trees(pool, labels),
        Candidate("whitened distance", Matern(space="whitened")),
        Candidate("rank distance", Laplace(space="ranks")),
        Candidate("distance", Matern()),
        Candidate("linear in ranks", Linear(space="ranks")),
        Candidate("linear", Linear()),
    ]
    # Curves take six times the room, and among hundreds of columns few labels cannot shape them.
    narrow = pool.layout.continuous.sum() <= _MOST_CURVES
    curves = [Candidate("relevant curves", Relevance(space="curves"))] if narrow else []
    if labels.classify:
        graph = Candidate("neighbor graph", Neighbors(space="whitened"), None, matern_shares=(0.1, 0.5))
        ranks = Candidate("clusters of ranks", Clusters(space="ranks"), matern_shares=(0.3, 0.75))
        return [graph, *curves, ranks, *shared]
    scale = PowerScale.fit(labels.targets[labels.counted], zero)
    if scale is None:
        return [*curves, *shared]
    unskewed = [
        replace(candidate, name=f"{candidate.name}, Box-Cox", scale=scale)
        for candidate in (*curves, shared[0], shared[-1])
    ]
    return [*unskewed, *shared]


def _trees(pool: Pool, labels: Labels) -> Candidate:
    """Boosting needs many labels, and its cost grows with the classes times the columns."""
    cost = labels.targets.shape[1] * max(len(pool.layout.source), 30)
    if len(labels) > LANDMARKS and cost <= _MOST_CLASSES_TIMES_COLUMNS:
        return Candidate("boosted trees", Boosting())
    return Candidate("trees", Trees())


def _on_links(pool: Pool, labels: Labels, filter: Filter | str) -> list[Candidate]:
    if pool.links is None:
        return []
    if not issparse(pool.links):
        return [Candidate("precomputed", GivenKernel(), filters=None)]
    spreading = Candidate("spreading over links", Spreading(filter if isinstance(filter, Filter) else SPREAD))
    # The kernel needs one pass over the links for each label, and spreading one for each class.
    if len(labels) > LANDMARKS or len(labels) * pool.links.size > _MOST_LABELS_TIMES_LINKS:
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
