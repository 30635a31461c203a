"""One whole fit: try every candidate, blend them, and assess the blend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._compute.progress import progress
from fewlabel._features.giveaway import giveaway_warnings
from fewlabel._learn import assessment
from fewlabel._learn.assessment import Assessment
from fewlabel._learn.blend import Blend
from fewlabel._learn.calibration import Calibration
from fewlabel._learn.candidates import Candidate
from fewlabel._learn.conformal import Misses, Spread
from fewlabel._learn.jury import Jury
from fewlabel._learn.predictor import ClassPredictor, QuantityPredictor
from fewlabel._learn.reach import Reach
from fewlabel._learn.sampling_checks import sampling_warnings
from fewlabel._learn.trials import Trial, try_candidate
from fewlabel._spectral.pool import Labels, Pool


@dataclass(frozen=True)
class Training:
    pool: Pool
    labels: Labels
    blend: Blend
    labels_only: Blend | None  # None if every prior uses unlabeled rows
    warnings: tuple[str, ...]

    @classmethod
    def run(cls, pool: Pool, labels: Labels, candidates: Sequence[Candidate], verbose: bool) -> "Training":
        jury = Jury.draw(labels, pool.rng("jury"))
        with progress("Fitting", len(candidates), show=verbose) as advance:

            def attempt(candidate: Candidate) -> Trial:
                trial = try_candidate(candidate, pool, labels, jury)
                advance(1)
                return trial

            trials = pool.machine.map(attempt, candidates)
        plain = [trial for trial in trials if not trial.candidate.prior._uses_unlabeled()]
        labeled = pool.rows.matrix[labels.rows]
        warnings = sampling_warnings(pool, labels)
        if pool.layout.names:
            warnings += giveaway_warnings(labeled, pool.layout, labels.targets, labels.classify)
        labels_only = Blend.fit(plain, labels.targets, jury) if plain else None
        return cls(pool, labels, Blend.fit(trials, labels.targets, jury), labels_only, tuple(warnings))

    def for_classes(self, classes: Sequence[Any], reach: Reach) -> "Outcome[ClassPredictor]":
        labels = self.labels

        def calibrate(blend: Blend) -> Calibration:
            return Calibration.fit(blend.held_out, labels.targets, labels.weights)

        calibration = calibrate(self.blend)
        held_out = calibration(self.blend.held_out)
        misses = Misses.of(1 - (held_out * labels.targets).sum(axis=1))
        shares = labels.weights @ labels.targets / len(labels)
        recall = dict(zip(classes, assessment.recall(held_out, labels).tolist(), strict=True))
        return Outcome(
            ClassPredictor(self.blend.function(), calibration, shares, reach, misses),
            self._assess(lambda blend: calibrate(blend)(blend.held_out), 1.0, recall),
            held_out,
            assessment.label_doubt(held_out, labels, None),
        )

    def for_quantity(self, mean: float, unit: float) -> "Outcome[QuantityPredictor]":
        labels, held_out = self.labels, self.blend.held_out
        spread, spreads = Spread.fit(self.pool, labels, held_out)
        misses = Misses.of(np.abs(held_out - labels.targets)[:, 0] / spreads)
        return Outcome(
            QuantityPredictor(self.blend.function(), mean, unit, spread, misses),
            self._assess(lambda blend: blend.held_out, unit, {}),
            mean + unit * held_out,
            assessment.label_doubt(held_out, labels, spreads),
        )

    def _assess(
        self, predictions: Callable[[Blend], Floats], unit: float, recall: dict[Any, float]
    ) -> Assessment:
        labels, held_out = self.labels, predictions(self.blend)
        weighted = sorted(
            zip(self.blend.weights.tolist(), self.blend.trials, strict=True), key=lambda x: -x[0]
        )
        helped: assessment.Helped = "unclear"
        labels_only_error = np.nan
        if self.labels_only is not None:
            without = predictions(self.labels_only)
            labels_only_error = unit * assessment.overall_error(without, labels)
            their_weight = sum(
                weight for weight, trial in weighted if trial.candidate.prior._uses_unlabeled()
            )
            any_unlabeled = len(self.pool) > len(labels)
            helped = assessment.unlabeled_helped(held_out, without, labels, their_weight * any_unlabeled)
        low, high = assessment.error_interval(held_out, labels)
        return Assessment(
            error=unit * assessment.overall_error(held_out, labels),
            interval=(unit * low, unit * high),
            baseline_error=unit * assessment.baseline_error(labels),
            labels_only_error=labels_only_error,
            unlabeled_helped=helped,
            weights={trial.candidate.name: weight for weight, trial in weighted},
            recall=recall,
            warnings=self.warnings,
        )


P = TypeVar("P")


@dataclass(frozen=True)
class Outcome(Generic[P]):
    predictor: P
    assessment: Assessment
    held_out: Floats  # per labeled row of the pool: probabilities, or the quantity in its own units
    doubt: Floats
