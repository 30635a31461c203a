"""One whole fit: weigh the rows for the risk, try the candidates, and blend them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

from fewlabel._arrays import Floats
from fewlabel._learn.robust.objective import Objective
from fewlabel._learn.robust.oversampling import Synthetic
from fewlabel._learn.robust.reweighting import Reweighting
from fewlabel._learn.select.blend import Blend
from fewlabel._learn.select.bootstrap import Bootstrap
from fewlabel._learn.select.candidates import Candidate
from fewlabel._learn.select.shortlist import best_candidates
from fewlabel._learn.select.trials import Trial, try_candidates
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool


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
    synthetic = Synthetic.make(objective, pool, labels)
    pool = synthetic.pool
    weighted = objective.applied(labels, objective.first_weights(labels))
    candidates = best_candidates(candidates_for(weighted), pool, weighted, objective.head, verbose)

    def fit(chosen: Sequence[Candidate], weighted: Labels, kept: Iterable[Trial]) -> Training:
        bootstrap = Bootstrap.draw(weighted, pool.rng)
        tried = try_candidates(chosen, pool, synthetic.added_to(weighted), objective.head, bootstrap, verbose)
        trials = [*tried, *kept]
        plain = [trial for trial in trials if not trial.candidate.prior._uses_unlabeled()]
        # The default weights are those that serve the mean error.
        blend = partial(
            Blend.fit, targets=labels.targets, bootstrap=bootstrap, shrink=objective.traits.is_mean
        )
        whole = blend(trials)
        labels_only = whole if len(plain) == len(trials) else blend(plain) if plain else None
        return Training(pool, labels, objective, weighted.weights, whole, labels_only)

    first = fit(candidates, weighted, ())
    if not objective.adaptive:
        return first
    reweighting = Reweighting.after(first.blend, objective, labels)
    # A candidate without weight is not refitted, unless wrong labels may be the reason.
    again = (first.blend.weights > 0) | objective.traits.trims
    weighted = objective.applied(labels, reweighting.weights())
    final = fit(list(compress(candidates, again)), weighted, compress(first.blend.trials, ~again))
    if objective.traits.whole_groups:
        return final
    shift, before, after = reweighting.held_out_shift(), first.labels_only, final.labels_only
    return replace(
        final,
        blend=replace(final.blend, held_out=first.blend.held_out + shift),
        labels_only=before and after and replace(after, held_out=before.held_out + shift),
    )
