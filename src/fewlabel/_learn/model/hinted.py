"""What hints add to a fit, and the fit that has nothing else.

All hinted rows teach a ridge head, whose value for a row is its neighbours' view of the hints. A row's guess
is that view, or its mean with the row's own hint. The labels then correct the guess, and blend it with the
fit that knows no hints. That is done twice: for rows that have a hint of their own, and for the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.featurizer import Featurizer, hint_key
from fewlabel._columns.frame import plain_array
from fewlabel._columns.sparse import Projection
from fewlabel._learn.assess.assessment import COPIED, estimate, row_errors
from fewlabel._learn.assess.judging import FEWEST_RANDOM, Provenance, judging
from fewlabel._learn.model.condensing import condensed
from fewlabel._learn.model.predictor import row_hashes
from fewlabel._learn.select.blend import Blend
from fewlabel._learn.select.candidates import Candidate, smoothed_embeddings
from fewlabel._learn.select.holdout import Bootstrap
from fewlabel._learn.select.training import Training
from fewlabel._learn.select.trials import Trial, try_candidates
from fewlabel._messages import Notice
from fewlabel._spectral.functions import Function, LinearFunction, Sum
from fewlabel._spectral.kernels import FeatureKernel, Kernel, SumKernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.ridge import RidgePath
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted
from fewlabel._target.hint_columns import guesses_in, read_hints, trust_in
from fewlabel.priors import Matern
from fewlabel.priors._base import KernelPrior

# A row's own hint has this share of its guess, less the second where the view finds all hints of that class.
_OWN_SHARE, _YIELD = 0.52, 0.3
_GUESS_SHARE = 0.5  # of the correcting kernel, beside 1 for the columns
_PLAIN, _AS_GIVEN, _CORRECTED = 0.25, 0.3, 0.45  # default weights in the blend
_START = 0.7  # how much of a guess the correcting head starts from
_HABIT = 0.7  # how much of the guesses' lean to some classes is put down to the guesser
_STANDING = (1, 10), (0.35, 1.0)  # by the labels that a class should have had, the share of a guess
_PENALTIES = np.logspace(-1, 2, 4)
_MOST_TEACHING_CELLS = 1_000_000  # hinted rows × classes
_UNFORESEEN, _FEWEST_TO_TELL = 0.02, 200
_FALSE_ALARM, _UNLUCKY_CHECKS = 0.01, 0.05
# Labels that a column matches without a mistake before it may be their copy. Fewer leave a wide interval.
_TOO_GOOD, _TOO_GOOD_THOUGH_NAMED = 10, 50
ASKED_HINTS = "language model"  # starts the name of the column that `llm=` makes, from prompts without labels


@fitted("HintColumn")
class HintColumn:
    """A step that gives the neighbours' view of one column's hints, without the row's own."""

    position: int  # in the table
    classes: tuple[str, ...]
    missing: tuple[str, ...]
    taught: Function
    skill: Floats  # per class, how often the view agrees with its hints: 0 by chance, 1 always
    odds: float  # that the hints know something, before any label is seen
    multipliers: NDArray[np.uint64]  # of the hash by which a teaching row is known again
    hashes: NDArray[np.uint64]  # ascending
    leverages: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        view, guesses = self.taught(rows), self.guesses(rows)
        hashes = row_hashes(np.c_[matrix, guesses], self.multipliers)
        own = np.flatnonzero(np.isin(hashes, self.hashes))
        leverages = self.leverages[np.searchsorted(self.hashes, hashes[own])]
        view[own, guesses[own]] -= leverages
        view[own] /= 1 - leverages[:, None]
        return view

    def guesses(self, rows: Rows) -> Ints:
        return _guesses(rows, self.position, self.classes, self.missing)[0]


@fitted("HintGuesses")
class HintGuesses:
    """A step that gives each column's guess at the classes, side by side."""

    columns: tuple[HintColumn, ...]
    own: tuple[bool, ...]  # whether a row's own hint counts, beside its neighbours' view

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        parts = []
        for column, own in zip(self.columns, self.own, strict=True):
            view, guesses = rows[(column,)].copy(), column.guesses(rows)
            hinted = np.flatnonzero((guesses >= 0) & own)
            shares = _OWN_SHARE - _YIELD * column.skill[guesses[hinted]]
            view[hinted] *= 1 - shares[:, None]
            view[hinted, guesses[hinted]] += shares
            parts.append(view)
        return np.hstack(parts)

    def hinted(self, rows: Rows) -> Bools:
        found = [each.guesses(rows) >= 0 for each in compress(self.columns, self.own)]
        return np.any([np.zeros(len(rows), bool), *found], axis=0)


@fitted("HintMix")
class Mix:
    """What hints make of the scores of the fit that knows none."""

    share: float  # of those scores
    added: Function
    unlabeled: Function  # the shares of the classes that have no label

    def __call__(self, plain: Floats, rows: Rows) -> Floats:
        return _beside(self.share * plain + self.added(rows), self.unlabeled(rows))


@fitted("WhereHinted")
class WhereHinted(Function):
    guesses: HintGuesses
    plain: Function
    within: Mix  # for a row with a hint of its own
    without: Mix

    def __call__(self, rows: Rows) -> Floats:
        plain, hinted = self.plain(rows), self.guesses.hinted(rows)[:, None]
        return np.where(hinted, self.within(plain, rows), self.without(plain, rows))


@fitted("HintResult")
class HintResult:
    """How a column of hints fares against the labels."""

    column: str
    share: float  # of the rows to fill, those with a hint that names a class
    judged: int  # labels
    error: float | None  # on the cells that are not blank
    interval: tuple[float, float] | None


@fitted("HintReport")
class HintReport:
    guesses: HintGuesses
    columns: tuple[HintResult, ...]
    added: tuple[str, ...]  # the classes that only hints name
    share: float  # of the rows to fill, those that are filled with a hint of their own
    hinted_error: float | None = None  # of the fills, if every row had one

    def unjudged(self) -> "HintReport":
        columns = tuple(replace(each, error=None, interval=None) for each in self.columns)
        return replace(self, columns=columns, hinted_error=None)

    def disputed(self, rows: Rows, predicted: Ints) -> Bools:
        """The rows whose own hint is not what their neighbours' hints say, or not what is predicted."""
        found = np.zeros(len(rows), bool)
        for column in self.guesses.columns:
            own = column.guesses(rows)
            found |= (own >= 0) & ((own != rows[(column,)].argmax(axis=1)) | (own != predicted))
        return found


@dataclass(frozen=True, eq=False)
class _AlikeGuesses(KernelPrior):
    """Rows are alike by their columns, and by the guesses that their hints give."""

    route: Route

    def _kernels(self, pool: Pool) -> list[Kernel]:
        return [
            SumKernel.of_shares([_kernel(pool), FeatureKernel.linear(pool, self.route)], [1.0, _GUESS_SHARE])
        ]

    def _uses_unlabeled(self) -> bool:
        return True


@dataclass(frozen=True)
class HintedTraining:
    training: Training  # for rows like those to fill
    unhinted: Training  # for a table without the columns
    report: HintReport
    warnings: tuple[Notice, ...]


def train_with_hints(
    plain: Training,
    featurizer: Featurizer | Projection,
    classes: Sequence[str],
    came: Provenance,
    added: Sequence[str],
    named: Sequence[str],
) -> HintedTraining | None:
    """From the fit that knows no hints. None if no hint names a class. The user `named` some columns."""
    if not (isinstance(featurizer, Featurizer) and featurizer.hints):
        return None
    pool, labels, judges = plain.pool, plain.labels, judging(came.chosen)
    scores = condensed(plain.blend.function(), plain)
    columns, usable, results, warnings = [], [], [], []
    for position in featurizer.hints:
        name = featurizer.columns[position].name
        guesses, filled = _guesses(pool.rows, position, classes, featurizer.missing)
        share = float(np.mean(_blanks(pool, guesses) >= 0))
        judged = judges & filled[labels.rows]
        wrong = (guesses[labels.rows] != labels.y).astype(float)
        # A spot check was labeled after the column was made, so the column cannot be a copy of it.
        older, checks, mistakes = judged & ~came.spot_checks, judged & came.spot_checks, wrong[judged].sum()
        asked = name in named and name.startswith(ASKED_HINTS)
        if suspect := older.any() and not wrong[older].any() and share > 0.5 and not asked:
            by_luck = (checks.sum() / judged.sum()) ** mistakes
            suspect = by_luck < _UNLUCKY_CHECKS or _is_copied(plain, scores, guesses, older)
            too_good = _TOO_GOOD_THOUGH_NAMED if name in named else _TOO_GOOD
            if suspect or (older.sum() >= too_good and checks.sum() < FEWEST_RANDOM):
                warnings.append(_leak_warning(name, suspect, int(older.sum())))
        error, *interval = estimate(wrong, labels, judged) if judged.any() and not suspect else [np.nan]
        figures = (None, None) if np.isnan(error) else (error, (interval[0], interval[1]))
        results.append(HintResult(name, share, int(judged.sum()), *figures))
        if guesses.max() >= 0:
            columns.append(_teach(pool, position, classes, featurizer.missing, guesses))
            usable.append(not suspect)
    if not columns:
        return None
    own, views = (HintGuesses(tuple(columns), tuple(each)) for each in (usable, [False] * len(columns)))
    (without, by_others), (within, by_own) = (
        _blend(plain, views, "neighbors' hints"),
        _blend(plain, own, "hints"),
    )
    # The labeled rows stand for the rows to fill, so no more of them keep their own hint than those have one.
    hinted = own.hinted(pool.rows)
    kept, share = hinted[labels.rows], _blanks(pool, hinted).mean()
    kept &= np.cumsum(kept) <= round(share * len(labels))

    def training(blend: Blend, held_out: Floats, guesses: HintGuesses) -> Training:
        function = WhereHinted(guesses, scores, by_own, by_others)
        # The trials of the fit that knows no hints take the place of the first, which stands for them.
        trials = [*plain.blend.trials, *blend.trials[1:]]
        weights = np.c_[blend.by_replicate[:, :1] * plain.blend.by_replicate, blend.by_replicate[:, 1:]]
        return replace(plain, blend=Blend(trials, weights, held_out, function))

    judged = judges & hinted[labels.rows]
    error = estimate(row_errors(within.held_out, labels), labels, judged)[0] if judged.any() else np.nan
    mixed = np.where(kept[:, None], within.held_out, without.held_out)
    return HintedTraining(
        training(within if share > 0.5 else without, mixed, own),
        training(without, without.held_out, views),
        HintReport(own, tuple(results), tuple(added), float(share), None if np.isnan(error) else error),
        tuple(warnings),
    )


def from_hints_alone(
    pool: Pool, featurizer: Featurizer | Projection, classes: Sequence[str], added: Sequence[str]
) -> tuple[Function, HintReport] | None:
    """Scores for a table whose labels cannot judge. None if no hint names a class."""
    if not isinstance(featurizer, Featurizer) or len(classes) < 2:
        return None
    columns, results = [], []
    for position in featurizer.hints:
        guesses = _guesses(pool.rows, position, classes, featurizer.missing)[0]
        if guesses.max() >= 0:
            columns.append(_teach(pool, position, classes, featurizer.missing, guesses))
            share = float(np.mean(_blanks(pool, guesses) >= 0))
            results.append(HintResult(featurizer.columns[position].name, share, 0, None, None))
    if not columns:
        return None
    own = HintGuesses(tuple(columns), (True,) * len(columns))
    scores = LinearFunction((own,), np.tile(np.eye(len(classes)), (len(columns), 1)) / len(columns))
    return scores, HintReport(
        own, tuple(results), tuple(added), float(_blanks(pool, own.hinted(pool.rows)).mean())
    )


def _guesses(rows: Rows, position: int, classes: Sequence[str], missing: Sequence[str]) -> tuple[Ints, Bools]:
    """Per row, the class that its hint names or -1, and whether its cell is filled."""
    if hint_key(position) not in rows.contents.column_names:
        return np.full(len(rows), -1), np.zeros(len(rows), bool)
    cells = read_hints(plain_array(rows.contents[hint_key(position)], "hints"), classes, missing)
    return guesses_in(cells, classes), cells.filled


def _blanks(pool: Pool, per_row: NDArray[Any]) -> NDArray[Any]:
    """The entries of the rows to fill, or else of all."""
    return per_row[pool.n_labeled * bool(pool.n_unlabeled) : pool.n_labeled + pool.n_unlabeled]


def _kernel(pool: Pool) -> Kernel:
    prior = smoothed_embeddings(pool.layout) if pool.layout.content_columns else Matern(space="ranks")
    kernels = pool.shared("hints' kernels", lambda: prior._kernels(pool))
    return kernels[len(kernels) // 2]


def _teach(
    pool: Pool, position: int, classes: Sequence[str], missing: Sequence[str], guesses: Ints
) -> HintColumn:
    """Labeled rows do not teach: even left out in turn, their hints would show through to a later head."""
    rows = pool.n_labeled + np.flatnonzero(guesses[pool.n_labeled :][: pool.n_unlabeled] >= 0)
    rows, count = rows[: _MOST_TEACHING_CELLS // len(classes)], len(classes)
    taught: Function = Sum((), np.full(count, 1 / count))
    leverages: Floats = np.zeros(len(rows))
    skill, odds = np.zeros(count), 1.0
    if len(rows) > 1:
        ones, targets = np.ones(len(rows)), (guesses[rows, None] == np.arange(count)).astype(float)
        path = RidgePath(_kernel(pool), Labels(rows, targets, ones, rows, rows, ones))
        penalty = min(_PENALTIES, key=lambda each: np.square(path.held_out(each[None]) - targets).sum())
        taught, leverages = path.solve(penalty).function(), path.leverages(penalty)
        viewed = path.held_out(penalty[None])[0].argmax(axis=1)
        counts, chance = targets.sum(axis=0), np.bincount(viewed, minlength=count) / len(rows)
        skill = (((viewed == guesses[rows]) @ targets - chance * counts) / ((1 - chance) * counts + 1)).clip(
            0
        )
        # Guesses that no other column foresees may be noise, so the labels must say more for them.
        luck = binom.sf(np.count_nonzero(viewed == guesses[rows]) - 1, len(rows), chance @ counts / len(rows))
        odds = _UNFORESEEN if len(rows) >= _FEWEST_TO_TELL and luck > _FALSE_ALARM else 1.0
    keys = np.c_[pool.rows.matrix[rows], guesses[rows]]
    multipliers = np.asarray(pool.rng("hints").integers(2**64, size=keys.shape[1], dtype=np.uint64) | 1)
    hashes, first = np.unique(row_hashes(keys, multipliers), return_index=True)
    return HintColumn(
        position, tuple(classes), tuple(missing), taught, skill, odds, multipliers, hashes, leverages[first]
    )


def _blend(plain: Training, guesses: HintGuesses, name: str) -> tuple[Blend, Mix]:
    """Of the fit that knows no hints, the guesses as they are, and the guesses as the labels correct them."""
    pool, labels = plain.pool, plain.labels.weighted(plain.weights)
    route, count = (guesses,), labels.targets.shape[1]
    bootstrap, values = Bootstrap.draw(labels, pool.rng), pool.rows[route]
    by_column = zip(np.split(values[labels.rows], len(guesses.columns), axis=1), guesses.columns, strict=True)
    truth = labels.targets.argmax(axis=1)
    trusts = np.array([trust_in(own.argmax(axis=1), truth, each.odds) for own, each in by_column]) + 1e-9
    slopes, trust = np.kron(trusts[:, None] / trusts.sum(), np.eye(count)), min(4 * trusts.max(), 1)
    guessed = values @ slopes
    usual = _blanks(pool, guessed).mean(axis=0)

    def start(weight: float) -> Function:
        offset = (1 - weight) / count + weight * _HABIT * (1 / count - usual)
        return Sum.of([LinearFunction(route, weight * slopes)], offset)

    def fixed(candidate: Candidate, held_out: Floats, function: Function) -> Trial:
        return Trial(candidate, held_out[None], np.zeros(len(bootstrap), int), [function], None)

    prior, guess = _AlikeGuesses(route), start(1.0)
    corrected = Candidate(f"{name}, corrected", prior, weight=_CORRECTED * trust, start=start(_START * trust))
    trials = [
        fixed(Candidate("", prior, weight=_PLAIN), plain.blend.held_out, Sum((), np.zeros(count))),
        fixed(Candidate(name, prior, weight=_AS_GIVEN * trust), guess(pool.rows)[labels.rows], guess),
        *try_candidates([corrected], pool, labels, plain.objective.head.as_ridge(), bootstrap, False),
    ]
    blend = Blend.fit(trials, labels.targets, bootstrap, shrink=plain.objective.traits.is_mean)
    # The other fits score a class without labels 0. Its guesses stand as far as no labeled row got them, and
    # the more so if random labels would have met it: then the labels say nothing of its rows.
    expected = len(labels) * usual.clip(min=0)
    mistaken = guessed[labels.rows].clip(0, 1).sum(axis=0) / (expected + 1)
    standing = (
        np.interp(expected, *_STANDING) * trust * (1 - mistaken).clip(min=0) * ~labels.targets.any(axis=0)
    )
    mix = Mix(float(blend.weights[0]), blend.function(), LinearFunction(route, slopes * standing))
    return replace(blend, held_out=_beside(blend.held_out, guessed[labels.rows] * standing)), mix


def _beside(scores: Floats, unlabeled: Floats) -> Floats:
    unlabeled = unlabeled.clip(0, 1)
    return scores * (1 - unlabeled.sum(axis=1, keepdims=True)).clip(min=0) + unlabeled


def _is_copied(plain: Training, scores: Function, guesses: Ints, judged: Bools) -> bool:
    """Hints that are right on all rows agree with the other columns as often where there is no label."""
    pool, labels = plain.pool, plain.labels
    others = pool.n_labeled + np.flatnonzero(guesses[pool.n_labeled :][: pool.n_unlabeled] >= 0)[:2000]
    if not len(others):
        return False
    elsewhere = np.mean(scores(pool.rows.subset(others)).argmax(axis=1) == guesses[others])
    here = judged.sum() - row_errors(plain.blend.held_out, labels)[judged].sum()
    return bool(binom.sf(here - 1, judged.sum(), elsewhere) < _FALSE_ALARM)


def _leak_warning(name: str, copied: bool, judged: int) -> Notice:
    if copied:
        text = (
            f"Column {name!r} gives the label away on the labeled rows, but fits the others less well, as if "
            "it was copied from the labels. That leak is left out: no row is filled from its own cell there."
        )
        return Notice("label-leakage", text)
    text = (
        f"Column {name!r} alone gives the label away: it is right on all {judged:,} labeled rows. If it was "
        "filled in from the label, or after it, they cannot judge it."
    )
    return Notice(COPIED, text + " If it was not, name it in `hints=`." * (judged < _TOO_GOOD_THOUGH_NAMED))
