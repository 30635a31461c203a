"""Which labels may judge a model: those of rows drawn at random. All others only train.

A figure holds, or it is withheld. So labels that are no fair sample count as chosen, and where too few are
left, there is a reason in place of the figures.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import smirnovi
from scipy.stats import chi2, rankdata
from scipy.stats import t as student

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._compute.neighbors import kmeans
from fewlabel._learn.assess.assessment import (
    FEWEST_UNITS,
    SKIPPED,
    TOO_FEW_LABELS,
    TOO_FEW_RANDOM,
    TRENDING,
    UNLABELED_CLUSTER,
    UNLIKE_THE_REST,
    mostly_alone,
)
from fewlabel._learn.assess.support import reached_nodes
from fewlabel._messages import Notice
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._target.leakage import overwritten
from fewlabel.priors._spaces import clipped, compact, raw

FEWEST_RANDOM = 20
SPOT_CHECK_ROWS = 50  # what a message asks for
COMPARED_BLANKS = 2000
FEWEST_BLANKS = 20  # to tell how they differ from the labeled rows
PYTHON_REMEDY = Notice(
    "python-remedy",
    f"For figures that hold, label the rows that fewlabel.suggest(X, y, {SPOT_CHECK_ROWS}, random=True) "
    "gives, and mark them with spot_checks in fit.",
)

_MOST_SKIPPED = 0.1  # of the random rows


@dataclass(frozen=True, eq=False)
class Provenance:
    """How each labeled row came to be labeled. One with neither mark is taken for random, and tested."""

    chosen: Bools
    spot_checks: Bools
    n_skipped: int  # spot checks without a label
    n_blank: int
    leak: bool  # a column that tells the labels on these rows alone was kept


def judging(chosen: Bools) -> Bools:
    """The random labels. Where those are too few for figures, all labels say how sure to be."""
    return np.ones(len(chosen), bool) if random_labels_lacking(len(chosen), int(chosen.sum())) else ~chosen


def random_labels_lacking(n_labels: int, n_chosen: int) -> int:
    return max(min(FEWEST_RANDOM, n_chosen) - (n_labels - n_chosen), 0)


def not_random(
    pool: Pool, labels: Labels, scores: Floats, came: Provenance, *, tags: bool
) -> tuple[Bools, Notice | None]:
    """The labels that only train, and why the figures are withheld, if they are.

    `scores` are the model's for the first rows of the pool: held out for the labeled ones, then some blanks.
    """
    chosen, reason = came.chosen, None
    checks, unmarked = came.spot_checks & ~chosen, ~came.spot_checks & ~chosen
    if checks.any() and came.n_skipped > _MOST_SKIPPED * (np.count_nonzero(~chosen) + came.n_skipped):
        marked = checks.sum() + came.n_skipped
        text = f"Of the {marked:,} rows marked for a spot check, you skipped {came.n_skipped:,}"
        chosen, reason = chosen | checks, Notice(SKIPPED, f"{text}, which may be the hard ones.")
    if too_few := _too_few(labels, tags):
        return came.chosen, Notice(TOO_FEW_LABELS, too_few)
    unfair = _unfair(pool, labels, scores, unmarked, came.chosen, tags)
    if came.leak and unmarked.any():
        unfair = unfair or Notice(UNLIKE_THE_REST, "A kept column gives the label away on the labeled rows.")
    if unfair:
        chosen, reason = chosen | unmarked, reason or unfair
    if not random_labels_lacking(len(chosen), n_chosen := int(chosen.sum())):
        n_units = len(np.unique(labels.units[~chosen]))
        if n_units >= FEWEST_UNITS:
            return chosen, None
    text = (
        f"You or `suggest` chose {n_chosen:,} of the labeled rows, and {len(chosen) - n_chosen:,} are "
        "random: too few to judge by."
    )
    return chosen, reason or Notice(TOO_FEW_RANDOM, text)


def _too_few(labels: Labels, tags: bool) -> str | None:
    # One example of each class is no sample. A random one of many classes soon repeats a few.
    if not tags and mostly_alone(labels) and (len(labels) < FEWEST_RANDOM or labels.alone.mean() > 0.9):
        return "Most classes have a single label, which cannot be held out."
    if (n_units := labels.units.max() + 1) < FEWEST_UNITS:
        what = "labels" if n_units == len(labels) else "separate units or distinct rows among the labels"
        return f"With only {n_units} {what}, there are too few to judge by."
    return None


# Could these labels be a random sample? Together, the tests reject about one such sample in fifty.

_FEWEST_TESTED, _MOST_TESTED = 8, 500


def _unfair(
    pool: Pool, labels: Labels, scores: Floats, tested: Bools, chosen: Bools, tags: bool
) -> Notice | None:
    # Rows that are held out together came together, so one speaks for each unit.
    rows = np.flatnonzero(tested)
    speakers = rows[np.sort(np.unique(labels.units[rows], return_index=True)[1])]
    # But many labels must not go untested because a few units hold them all, as in a dense, sorted column.
    too_few = len(speakers) < _FEWEST_TESTED and len(rows) >= FEWEST_RANDOM
    rows = (rows if too_few else speakers)[:_MOST_TESTED]
    blanks = np.arange(pool.n_labeled, len(scores))
    if len(rows) < _FEWEST_TESTED or len(blanks) < FEWEST_BLANKS:
        return None
    # In proportion to the blanks that are compared.
    taken = np.flatnonzero(chosen)[: round(chosen.sum() * len(blanks) / pool.n_unlabeled)]
    points = clipped(raw(pool)).points[: len(scores)] if len(pool.layout.source) else scores[:, :0]

    def name(feature: int) -> str:
        return repr(pool.layout.names[pool.layout.source[feature]])

    if stretch := _stretch(pool, rows):
        per_unit = np.count_nonzero(tested) / len(np.unique(labels.units[tested]))
        some = np.r_[rows, blanks[:_ORDERED_ROWS]]
        ordered = _ordered_by(points[some], pool.positions[some], per_unit)
        if ordered is not None or _labels_trend(pool.positions[rows], labels.targets[rows], scores[rows]):
            order = "they change" if ordered is None else f"{name(ordered)} changes"
            text = f"The labels are mostly {stretch} of the table, and {order} with the rows' order."
            return Notice(TRENDING, text)
    rng, unlike = pool.rng("permutations"), "The labeled rows do not look like the rest"
    if points.size:
        shifts = _shifts(points, rows, blanks, taken, _COLUMN_DRAWS, rng)
        sizes = shifts.max(axis=1), np.linalg.norm(shifts, axis=1)
        if shifts[0].max() > _LEAST_SHIFT and any(size[0] > _MARGIN * size[1:].max() for size in sizes):
            return Notice(UNLIKE_THE_REST, f"{unlike}, most of all in {name(int(shifts[0].argmax()))}.")
        if share := _cluster_without(pool, rows, blanks):
            text = f"A cluster of about {share:.0%} of the unlabeled rows holds no random label."
            return Notice(UNLABELED_CLUSTER, text)
    # Known examples of a rare class hardly move any one column, but they do move the model's scores.
    largest = _shifts(scores, rows, blanks, taken, _SCORE_DRAWS, rng).max(axis=1)
    if largest[0] > max(np.quantile(largest[1:], 1 - _SCORE_ALARMS), _LEAST_SHIFT):
        text = f"{unlike}: the model predicts otherwise for them, as when known examples were added."
        return Notice(UNLIKE_THE_REST, text)
    if points.size and not tags:
        ours, rest = pool.rows.matrix[rows], pool.rows.matrix[pool.n_labeled : len(scores)]
        if copy := overwritten(ours, rest, pool.layout, labels.targets[rows], labels.classify):
            text = f"Column {copy!r} gives the label away on the labeled rows, but fits the others less well"
            return Notice(UNLIKE_THE_REST, f"{text}, as if the labels were copied into it.")
    return None


_COLUMN_DRAWS, _MARGIN = 200, 1.15
_SCORE_DRAWS, _SCORE_ALARMS = 1000, 0.007
_LEAST_SHIFT = 0.2  # in deviations. Hundreds of labels can prove one that is too small to matter.


def _shifts(
    values: Floats, rows: Ints, blanks: Ints, chosen: Ints, n_draws: int, rng: np.random.Generator
) -> Floats:
    """How far each column's mean over `rows` lies from the others', and below it the same for random draws.

    Random rows stand for the blanks, and for as many of the chosen rows as were still blank at the time.
    """
    n, points = len(rows), values[np.r_[rows, blanks, chosen]]
    points = points - points.mean(axis=0)
    # The floor keeps a rare category from standing out merely by being drawn.
    deviations = points.std(axis=0)
    points /= np.maximum(deviations, 0.5 * np.median(deviations) + 1e-6)
    ends = np.sort([points[n:].mean(axis=0), points[n : n + len(blanks)].mean(axis=0)], axis=0)
    own = points[:n].mean(axis=0)
    # One shuffle deals many draws. Not its last, which the others would all but determine.
    dealt = max(len(points) // n - 1, 1)
    shuffles = [rng.permutation(len(points))[: dealt * n] for _ in range(0, n_draws, dealt)]
    draws = np.concatenate(shuffles)[: n_draws * n]
    parts = np.ones(len(draws), points.dtype), draws, np.arange(n_draws + 1) * n
    by_chance = csr_array(parts, (n_draws, len(points))) @ points / (n * (1 - n / len(points)))
    return np.abs(np.vstack([own - own.clip(*ends), by_chance]))


def _cluster_without(pool: Pool, rows: Ints, blanks: Ints) -> float:
    """The share of the blanks in a cluster that random rows would hardly ever miss, or 0."""
    points = compact(clipped(raw(pool))).points[np.r_[rows, blanks]]
    points = (points - points.mean(axis=0)).astype(np.float32)
    for size in (3, 8):
        clusters = kmeans(points, size, pool.rng("cluster check"))[1]
        shares = np.bincount(clusters[len(rows) :], minlength=size) / len(blanks)
        shares[clusters[: len(rows)]] = 0
        if (share := shares.max()) >= 0.05 and (1 - share * len(blanks) / len(points)) ** len(rows) < 0.001:
            return float(share)
    return 0.0


# The first rows of a shuffled table are a random sample, and those of a table in any order are not.

_FALSE_ALARMS = 0.004
_LEAST_GAP = 0.2  # between the labels' distribution over the table and an even one
_ORDERED_ROWS, _PARTS, _LEAST_EXPLAINED = 1500, 10, 0.03
_RANKED_CELLS = 2**16  # at a time, so that they stay in the cache
_MOST_CLASSES = 50  # The rarer ones have too few labels to show a trend.
_LEAST_CORRELATION = 0.15


def _stretch(pool: Pool, rows: Ints) -> str | None:
    """Where in the table these rows lie, unless they are spread as random ones are (Kolmogorov's test)."""
    places = np.sort(pool.positions[rows]) / pool.positions.max()
    ahead = (np.arange(len(rows)) + 0.5) / len(rows) - places
    if np.abs(ahead).max() < max(smirnovi(min(len(rows), 100), _FALSE_ALARMS / 2), _LEAST_GAP):
        return None
    return "the first rows" if ahead.min() > -0.1 else "the last rows" if ahead.max() < 0.1 else "one stretch"


def _ordered_by(points: Floats, places: Ints, rows_per_unit: float) -> int | None:
    """The column that differs most between the tenths of the table, if chance cannot explain that."""
    if not points.size:
        return None
    # In ranks, and against those of a column without ties: a few odd rows in one place are no order.
    parts, explained = np.array_split(np.argsort(places), _PARTS), np.empty(points.shape[1])
    for columns in slices(len(explained), _RANKED_CELLS // len(points) + 1):
        ranks = (rankdata(points[:, columns], axis=0) - 0.5) / len(points) - 0.5
        explained[columns] = 12 * np.mean([np.square(ranks[part].mean(axis=0)) for part in parts], axis=0)
    by_chance = chi2.isf(1e-4 / points.shape[1], _PARTS - 1) * rows_per_unit / len(points)
    return int(explained.argmax()) if explained.max() > max(by_chance, _LEAST_EXPLAINED) else None


def _labels_trend(places: Ints, targets: Floats, held_out: Floats) -> bool:
    """Spearman's test. The errors show a trend that the columns drown, and the labels one they explain."""
    common = np.argsort(-targets.mean(axis=0), kind="stable")[:_MOST_CLASSES]
    series = np.hstack([(targets - held_out)[:, common], targets[:, common]])
    ranks = rankdata(np.c_[places, series], axis=0) - (len(places) + 1) / 2
    ranks /= np.linalg.norm(ranks, axis=0).clip(min=1e-12)
    freedom = len(places) - 2
    t = student.isf(_FALSE_ALARMS / (2 * series.shape[1]), freedom)
    return bool(
        np.abs(ranks[:, 0] @ ranks[:, 1:]).max() > max(t / np.hypot(t, freedom**0.5), _LEAST_CORRELATION)
    )


def unreached_warnings(pool: Pool) -> list[Notice]:
    reached = reached_nodes(pool)
    if reached is None or pool.links is None or reached.all():
        return []
    isolated = np.count_nonzero(pool.links.sum(axis=1)[~reached] == 0)
    outcome = (
        "Only their columns speak for them" if len(pool.layout.source) else "They get the baseline guess"
    )
    text = (
        f"No chain of links leads from a label to {np.count_nonzero(~reached):,} of the nodes "
        f"({isolated:,} have no link at all). {outcome}."
    )
    return [Notice("unreached-nodes", text)]
