"""With many labels a fit is costly, so kernels and candidates first compete on a few hundred of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._learn.select.candidates import Candidate
from fewlabel._spectral.effort import LANDMARKS
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.labels import MANY_LABELS, Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.ridge import RidgePath
from fewlabel.priors._base import TeacherPrior

SHORTLIST_LABELS = 400


def best_kernels(kernels: list[Kernel], labels: Labels, cheap_head: bool) -> list[Kernel]:
    """Ridge picks them, also for a head that is not cheap enough to try them all."""
    if len(kernels) == 1 or (len(labels) <= SHORTLIST_LABELS and cheap_head):
        return kernels
    few = _few(kernels[0].pool, labels)

    def risk(kernel: Kernel) -> float:
        misses = RidgePath(kernel, few).held_out(RidgePath.penalties) - few.targets
        return float((np.square(misses).sum(axis=2) @ few.weights).min())

    return sorted(kernels, key=risk)[: 2 if len(labels) <= LANDMARKS and cheap_head else 1]


def best_candidates(
    candidates: Sequence[Candidate],
    pool: Pool,
    labels: Labels,
    weigh: Callable[[Sequence[Candidate], Labels], Floats],
) -> Sequence[Candidate]:
    """Teachers gain most from more labels, so they skip the audition."""
    rivals = [candidate for candidate in candidates if not isinstance(candidate.prior, TeacherPrior)]
    finalists = pool.effort.finalists // (2 if len(labels) > MANY_LABELS else 1)
    if len(labels) <= LANDMARKS or len(rivals) <= finalists:
        return candidates
    ranking = np.argsort(-weigh(rivals, _few(pool, labels)), kind="stable")
    dropped = {rivals[index].name for index in ranking[finalists:]}
    return [candidate for candidate in candidates if candidate.name not in dropped]


def _few(pool: Pool, labels: Labels) -> Labels:
    few = labels.sample(SHORTLIST_LABELS, pool.rng("audition"))
    if len(few) < 2:  # One row outweighs all the rest, yet some jurors must do without it.
        few = labels[:SHORTLIST_LABELS]
    # One huge unit can fill the whole sample.
    return few if np.ptp(few.folds) else replace(few, units=few.rows, folds=np.arange(len(few)) % 2)
