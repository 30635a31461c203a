"""One whole fit: weigh the rows for the risk, try the candidates, and blend them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

from fewlabel._arrays import Floats
from fewlabel._compute.progress import progress
from fewlabel._learn.robust.objective import Objective
from fewlabel._learn.robust.oversampling import Synthetic
from fewlabel._learn.robust.reweighting import Reweighting
from fewlabel._learn.select.blend import Blend
from fewlabel._learn.select.bootstrap import Bootstrap
from fewlabel._learn.select.candidates import Candidate
from fewlabel._learn.select.heads import Loss
from fewlabel._learn.select.shortlist import best_candidates
from fewlabel._learn.select.trials import Trial, try_candidate
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel.risks import GroupDRO, Mean, Trimmed


@dataclass(frozen=True)
class Training:
    pool: Pool
    labels: Labels
    objective: Objective
    weights: Floats  # per labeled row, as the risk set them
    blend: Blend
    labels_only: Blend | None  # None if every prior uses unlabeled rows

    @property
    def reads_table(self) -> bool:
        """Whether predicting will need the rows as the user gave them."""
        return any(trial.candidate.prior._reads_table() for trial in self.blend.trials)


def train(
    pool: Pool,
    labels: Labels,
    objective: Objective,
    candidates_for: Callable[[Labels], Sequence[Candidate]],
    verbose: bool,
) -> Training:
    """The same row weights drive each head, the choice of its settings, and the blend."""

    def try_all(candidates: Sequence[Candidate], taught: Labels, loss: Loss, jury: Bootstrap) -> list[Trial]:
        with progress(f"Fitting {len(candidates)} priors", len(candidates), show=verbose) as advance:

            def attempt(candidate: Candidate) -> Trial:
                trial = try_candidate(candidate, pool, taught, loss, jury)
                advance(1)
                return trial

            return pool.machine.map(attempt, candidates)

    def weigh(candidates: Sequence[Candidate], few: Labels) -> Floats:
        jury = Bootstrap.draw(few, pool.rng("jury"))
        trials = try_all(candidates, few, "squared", jury)
        return Blend.fit(trials, few.targets, jury, cautious=False).votes.mean(axis=0)

    def blends(trials: Sequence[Trial], jury: Bootstrap) -> tuple[Blend, Blend | None]:
        plain = [trial for trial in trials if not trial.candidate.prior._uses_unlabeled()]
        # The usual weights are those that serve the mean error.
        fit = partial(Blend.fit, targets=labels.targets, jury=jury, cautious=isinstance(objective.risk, Mean))
        return fit(trials), fit(plain) if plain else None

    synthetic = Synthetic.make(objective, pool, labels)
    pool = synthetic.pool
    weighted = objective.applied(labels, objective.first_weights(labels))
    candidates = best_candidates(candidates_for(weighted), pool, weighted, weigh)
    jury = Bootstrap.draw(weighted, pool.rng("jury"))
    trials = try_all(candidates, synthetic.added_to(weighted), objective.loss, jury)
    first, first_plain = blends(trials, jury)
    if not objective.adaptive:
        return Training(pool, labels, objective, weighted.weights, first, first_plain)

    reweighting = Reweighting.after(first, objective, labels)
    weighted = objective.applied(labels, reweighting.weights())
    jury = Bootstrap.draw(weighted, pool.rng("jury"))
    # A candidate that earned nothing is not refitted, unless wrong labels may be what sank it.
    again = (first.weights > 0) | isinstance(objective.risk, Trimmed)
    refitted = try_all(list(compress(candidates, again)), synthetic.added_to(weighted), objective.loss, jury)
    blend, plain = blends([*refitted, *compress(trials, ~again)], jury)
    if not isinstance(objective.risk, GroupDRO):
        shift = reweighting.held_out_shift()
        blend = replace(blend, held_out=first.held_out + shift)
        plain = plain and first_plain and replace(plain, held_out=first_plain.held_out + shift)
    return Training(pool, labels, objective, weighted.weights, blend, plain)
