"""One whole fit: weigh the rows for the risk, try every candidate, and blend them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fewlabel._arrays import Floats
from fewlabel._compute.progress import progress
from fewlabel._learn.blend import Blend
from fewlabel._learn.candidates import Candidate
from fewlabel._learn.jury import Jury
from fewlabel._learn.objective import Objective
from fewlabel._learn.oversampling import Synthetic
from fewlabel._learn.reweighting import balanced_weights
from fewlabel._learn.trials import Trial, try_candidate
from fewlabel._spectral.pool import Labels, Pool
from fewlabel.risks import Trimmed


@dataclass(frozen=True)
class Training:
    pool: Pool
    labels: Labels
    objective: Objective
    weights: Floats  # per labeled row, as the risk set them
    blend: Blend
    labels_only: Blend | None  # None if every prior uses unlabeled rows


def train(
    pool: Pool,
    labels: Labels,
    objective: Objective,
    candidates_for: Callable[[Labels], Sequence[Candidate]],
    verbose: bool,
) -> Training:
    """The same row weights drive each head, the choice of its settings, and the blend."""
    weights = objective.first_weights(labels)
    candidates = candidates_for(objective.applied(labels, weights))
    synthetic = Synthetic.make(objective, pool, labels)

    def try_all(weighted: Labels, settled: dict[str, Trial]) -> tuple[list[Trial], Jury]:
        jury, taught = Jury.draw(weighted, pool.rng("jury")), synthetic.added_to(weighted)

        def attempt(candidate: Candidate) -> Trial:
            trial = settled.get(candidate.name) or try_candidate(
                candidate, pool, taught, objective.loss, jury
            )
            advance(1)
            return trial

        return pool.machine.map(attempt, candidates), jury

    with progress("Fitting", len(candidates) * (1 + objective.adaptive), show=verbose) as advance:
        settled: dict[str, Trial] = {}
        if objective.adaptive:
            trials, jury = try_all(objective.applied(labels, weights), {})
            first = Blend.fit(trials, labels.targets, jury)
            weights = balanced_weights(objective, labels, weights, first)
            # A candidate that earned nothing is not refitted, unless wrong labels may be what sank it.
            if not isinstance(objective.risk, Trimmed):
                settled = {t.candidate.name: t for t, w in zip(trials, first.weights, strict=True) if not w}
        weighted = objective.applied(labels, weights)
        trials, jury = try_all(weighted, settled)
    plain = [trial for trial in trials if not trial.candidate.prior._uses_unlabeled()]
    labels_only = Blend.fit(plain, labels.targets, jury) if plain else None
    return Training(
        pool, labels, objective, weighted.weights, Blend.fit(trials, labels.targets, jury), labels_only
    )
