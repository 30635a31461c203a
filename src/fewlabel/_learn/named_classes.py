"""What the classes' names add to a fit, and the fit that has nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._errors import InputError
from fewlabel._learn.assess.assessment import Assessment
from fewlabel._learn.assess.calibration import Calibration
from fewlabel._learn.assess.conformal import ConformalScores
from fewlabel._learn.assess.support import Support
from fewlabel._learn.predictor import ClassPredictor
from fewlabel._learn.select.blend import Blend
from fewlabel._learn.select.candidates import Candidate
from fewlabel._learn.training import Training
from fewlabel._messages import Notice
from fewlabel._spectral.functions import Function
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel.priors._class_names import ClassNames

NAME, UNASSESSED = "class names", "unassessed"
_WEIGHT = 25.0  # in the blend, at one label for each class
_BENEFIT_OF_DOUBT = 2.0  # in labels that the names got right
_UNLABELED_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class NamedClasses:
    """The names count for as much as they explain the labels, so meaningless ones do no harm."""

    prior: ClassNames
    guess: Function  # from the names alone
    guessed: Floats  # per labeled row
    unlabeled: Bools  # per class

    @classmethod
    def of(cls, pool: Pool, labels: Labels, classes: Sequence[object]) -> "NamedClasses | None":
        """None if no encoder reads the table's text."""
        if not _reads_names(pool):
            return None
        prior = ClassNames.of(pool, classes)
        guess = prior._fit(pool, None)
        guessed = guess(pool.rows)[labels.rows]
        right = np.count_nonzero(guessed.argmax(axis=1) == labels.y)
        by_chance = labels.targets.mean(axis=0)[guessed.argmax(axis=1)].sum()
        # Names that close half of the gap between chance and perfection plainly mean something.
        trust = (2 * (right - by_chance) + _BENEFIT_OF_DOUBT) / (len(labels) - by_chance + _BENEFIT_OF_DOUBT)
        prior = replace(prior, trust=float(np.clip(trust, 0, 1)))
        return cls(prior, guess, guessed, ~labels.targets.any(axis=0))

    def candidate(self, labels: Labels) -> Candidate:
        scarcity = min(labels.targets.shape[1] / len(labels), 4) ** 0.5
        return Candidate(NAME, self.prior, weight=_WEIGHT * self.prior.trust * scarcity + 0.01)

    def speaking_for_unlabeled(self, training: Training) -> Training:
        """The other priors score a class without labels 0, which would outvote its name."""
        if not self.unlabeled.any():
            return training
        blend, shares = training.blend, _UNLABELED_SHARE * self.prior.trust * self.unlabeled
        held_out = _raised(blend.held_out, self.guessed, shares)
        return replace(training, blend=_NamedBlend(blend.trials, blend.by_replicate, held_out, self.guess, shares))


@fitted("AtLeast")
class AtLeast(Function):
    """Scores that, for the classes with a share, are at least that share of another function's."""

    scores: Function
    floors: Function
    shares: Floats

    def __call__(self, rows: Rows) -> Floats:
        return _raised(self.scores(rows), self.floors(rows), self.shares)


@dataclass(frozen=True)
class _NamedBlend(Blend):
    guess: Function
    shares: Floats

    def function(self) -> Function:
        return AtLeast(super().function(), self.guess, self.shares)


def from_names_alone(
    pool: Pool, table: Rows, labeled: Ints, classes: Sequence[object]
) -> tuple[ClassPredictor, Assessment]:
    """For labels of one class or of none. `labeled` has the class of each of the pool's labeled rows."""
    if not _reads_names(pool):
        raise InputError(
            "To fill from the names in `classes=` alone, the table needs a column of text, read by a "
            "pretrained encoder. Name one in `text=`, check `encoder=`, or label rows of two classes."
        )
    count, rows, ones = len(classes), np.arange(len(labeled)), np.ones(len(labeled))
    labels = Labels(rows, np.eye(count)[labeled], ones, rows, rows, ones)
    predictor = ClassPredictor(
        ClassNames.of(pool, classes)._fit(pool, labels),
        Calibration(1.0, np.full(count, 0.1 / count), np.zeros(count)),
        np.full(count, 1 / count),
        Support(table.matrix.min(axis=0), table.matrix.max(axis=0), None, 0.0),
        ConformalScores(np.zeros(0)),
    )
    text = "Unassessed: the predictions come from the names of the classes, and no label has checked them."
    unknown = (np.nan, (np.nan, np.nan), np.nan, np.nan)
    return predictor, Assessment(*unknown, "unclear", {NAME: 1.0}, {}, None, (Notice(UNASSESSED, text),))


def unread_names() -> Notice:
    text = "The names in `classes=` were not used: that takes a column of text, read by a pretrained encoder."
    return Notice("names-unread", text)


def _reads_names(pool: Pool) -> bool:
    return pool.layout.text is not None and pool.layout.text.encoder is not None


def _raised(scores: Floats, floors: Floats, shares: Floats) -> Floats:
    return np.where(shares > 0, np.maximum(scores, shares * floors), scores)
