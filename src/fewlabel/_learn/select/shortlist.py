"""With many labels a fit is costly, so the candidates first compete on a few hundred of them."""

from collections.abc import Sequence

import numpy as np

from fewlabel._learn.select.blend import Blend
from fewlabel._learn.select.bootstrap import Bootstrap
from fewlabel._learn.select.candidates import Candidate
from fewlabel._learn.select.heads import Head
from fewlabel._learn.select.holdout import shortlist_sample
from fewlabel._learn.select.trials import try_candidates
from fewlabel._spectral.effort import LANDMARKS
from fewlabel._spectral.labels import MANY_LABELS, Labels
from fewlabel._spectral.pool import Pool
from fewlabel.priors._base import TeacherPrior


def best_candidates(
    candidates: Sequence[Candidate], pool: Pool, labels: Labels, head: Head, verbose: bool
) -> Sequence[Candidate]:
    """Teachers gain most from more labels, so they are always kept."""
    kernels = [candidate for candidate in candidates if not isinstance(candidate.prior, TeacherPrior)]
    finalists = pool.effort.finalists // (2 if len(labels) > MANY_LABELS else 1)
    if len(labels) <= LANDMARKS or len(kernels) <= finalists:
        return candidates
    few = shortlist_sample(pool, labels)
    bootstrap = Bootstrap.draw(few, pool.rng)
    trials = try_candidates(kernels, pool, few, head.as_ridge(), bootstrap, verbose)
    weights = Blend.fit(trials, few.targets, bootstrap, shrink=False).by_replicate.mean(axis=0)
    dropped = {kernels[index].name for index in np.argsort(-weights, kind="stable")[finalists:]}
    return [candidate for candidate in candidates if candidate.name not in dropped]
