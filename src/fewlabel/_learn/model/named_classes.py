"""What the classes' names add to a fit, and the fit that has nothing else."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.layout import Layout
from fewlabel._learn.assess.assessment import Assessment
from fewlabel._learn.assess.calibration import Calibration, ConformalScores
from fewlabel._learn.assess.novelty import Novelty
from fewlabel._learn.assess.support import Support
from fewlabel._learn.model.predictor import ClassPredictor
from fewlabel._learn.select.blend import Blend
from fewlabel._learn.select.candidates import Candidate, default_share, smoothed_embeddings
from fewlabel._learn.select.objective import Objective
from fewlabel._learn.select.training import Training, train
from fewlabel._messages import InputError, Notice, with_code
from fewlabel._pretrained.encoder_choice import ENCODER_MISSING, NOT_ENGLISH
from fewlabel._spectral.functions import Function, Scaled
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel.priors._embeddings import from_names

NAMES_UNREAD = Notice(
    "names-unread", "The names in `classes=` went unused: they need a column of text, read by an encoder."
)
NAME, UNASSESSED = "class names", "unassessed"
_SHARP, _SOFT = 0.07, 0.15  # temperatures: for the names alone, and as a start for the labels
_WEIGHT, _LEAST_TRUST = 18.0, 0.25
_BENEFIT_OF_DOUBT = 2.0  # in labels that the names got right
_UNLABELED_SHARE = 0.75


def train_with_names(
    pool: Pool,
    labels: Labels,
    objective: Objective,
    candidates_for: Callable[[Labels], Sequence[Candidate]],
    verbose: bool,
    classes: Sequence[object],
    *,
    declared: bool,
) -> Training:
    """`train`, with one more candidate: it starts from what the names say, and the labels correct that.

    The names are no labels, so they never judge. They count for as much as they explain the labels.
    Unless the classes were `declared`, they are known only from the labels.
    """
    words = "".join(name for name in classes if isinstance(name, str))
    if not reads_names(pool.layout) or not any(map(str.isalpha, words)):
        return train(pool, labels, objective, candidates_for, verbose)
    sharp = from_names(pool, classes, _SHARP)
    guessed = sharp(pool.rows)[labels.rows]
    trust, named = _trust(guessed.argmax(axis=1), labels), []
    if trust and objective.head.squared:
        start = Scaled(replace(sharp, temperature=_SOFT), trust)
        weight = _WEIGHT * trust * default_share(pool.layout)
        named.append(Candidate(NAME, smoothed_embeddings(pool.layout), start=start, weight=weight))
    training = train(pool, labels, objective, lambda own: [*named, *candidates_for(own)], verbose)
    if not declared:
        return replace(training, blend=without_own_name(training.blend, labels)) if named else training
    # The other priors score a class without labels 0, which would outvote its name.
    blend, shares = training.blend, np.where(labels.targets.any(axis=0), 0, _UNLABELED_SHARE * trust)
    if not shares.any():
        return training
    held_out, scores = _raised(blend.held_out, guessed, shares), AtLeast(blend.function(), sharp, shares)
    return replace(training, blend=replace(blend, held_out=held_out, scores=scores))


def without_own_name(blend: Blend, labels: Labels) -> Blend:
    """Held out, a class's only labels take its name with them. They stand for the classes never seen."""
    units_per_class = np.bincount(np.unique(np.c_[labels.y, labels.units], axis=0)[:, 0])
    only = units_per_class[np.asarray(labels.y, int)] == 1
    return replace(blend, held_out=np.where(only[:, None] & (labels.targets > 0), 0, blend.held_out))


def _trust(guesses: Ints, labels: Labels) -> float:
    """From 0 for names that do no better than chance, to 1 for those that get half of the other labels."""
    right, by_chance = np.count_nonzero(guesses == labels.y), labels.targets.mean(axis=0)[guesses].sum()
    trust = (2 * (right - by_chance) + _BENEFIT_OF_DOUBT) / (len(labels) - by_chance + _BENEFIT_OF_DOUBT)
    return float(min(trust, 1)) if trust >= _LEAST_TRUST else 0.0


@fitted("AtLeast")
class AtLeast(Function):
    """Scores that, for the classes with a share, are at least that share of another function's."""

    scores: Function
    floors: Function
    shares: Floats

    def __call__(self, rows: Rows) -> Floats:
        return _raised(self.scores(rows), self.floors(rows), self.shares)


def from_names_alone(
    pool: Pool, table: Rows, labeled: Ints, classes: Sequence[object], notices: Sequence[str]
) -> tuple[ClassPredictor, Assessment]:
    """For labels of one class or of none. `labeled` has the class of each of the pool's labeled rows.

    `notices` are those on the columns, which may say why there is no encoder.
    """
    if not reads_names(pool.layout):
        if causes := with_code(notices, ENCODER_MISSING, NOT_ENGLISH):
            raise InputError(
                "To fill from the names in `classes=` alone, the text needs a pretrained encoder. Supply "
                f"one, or label rows of two classes. {causes[0]}"
            )
        raise InputError(
            "To fill from the names in `classes=` alone, the table needs a column of text, read by a "
            "pretrained encoder. Name one in `text=`, check `encoder=`, or label rows of two classes."
        )
    scores = from_names(pool, classes, _SOFT, labeled)
    return unassessed(scores, pool, table, len(classes), NAME, "the names of the classes")


def unassessed(
    scores: Function, pool: Pool, table: Rows, count: int, name: str, source: str
) -> tuple[ClassPredictor, Assessment]:
    """For the scores of `count` classes that come from one prior, with this `name`, and from no label."""
    predictor = ClassPredictor(
        scores,
        Calibration(1.0, np.full(count, 0.1 / count), np.zeros(count)),
        np.full(count, 1 / count),
        Support(table.matrix.min(axis=0), table.matrix.max(axis=0), None, 0.0),
        ConformalScores(np.zeros(0)),
        Novelty.fit(pool),
    )
    text = f"Unassessed: the predictions come from {source}, and no label has checked them."
    unknown = (np.nan, (np.nan, np.nan), np.nan, np.nan)
    return predictor, Assessment(*unknown, "unclear", {name: 1.0}, {}, None, (Notice(UNASSESSED, text),))


def reads_names(layout: Layout) -> bool:
    return layout.text is not None and layout.text.encoder is not None


def _raised(scores: Floats, floors: Floats, shares: Floats) -> Floats:
    return np.where(shares > 0, np.maximum(scores, shares * floors), scores)
