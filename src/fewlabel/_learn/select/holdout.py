"""Which labeled rows are held out together, and the folds and bootstrap replicates that respect this."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest
from fewlabel._messages import InputError
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool, RandomStreams

_TESTED_ROWS, _FEWEST_UNLABELED, _FAMILY_LINKS = 300, 20, 10
_LARGEST_FAMILY = 2 / 3

_FEW_LABELS = 100
_ROWS_PER_PROFILE = 10
SHORTLIST_LABELS = 400
_FEWEST_CLASSES = 50
_SHORTLIST_STREAM = "audition"  # part of the seed: another name would change every fit

_BOOTSTRAP_ROUNDS, _BOOTSTRAP_PARTS = 4, 8
_BOOTSTRAP_STREAM = "jury"  # part of the seed: another name would change every fit


def _near_copies(pool: Pool, profiles: Ints) -> Ints:
    """Equal for the labeled rows of one template. `profiles` are equal for identical ones.

    Among random labels, a labeled row is as far from the other labels as an unlabeled row is. Nothing is
    joined unless the labeled rows are closer than chance allows.
    """
    _, first, profiles = np.unique(profiles, return_index=True, return_inverse=True)
    if pool.n_unlabeled < _FEWEST_UNLABELED or len(first) < 3 or not pool.rows.matrix.shape[1]:
        return profiles
    order = np.argsort(first)  # The pool's order is random, so its first rows are a fair sample.
    labeled, machine = pool.rows.matrix[first[order]], pool.machine
    blank = pool.rows.matrix[pool.n_labeled :][: min(_TESTED_ROWS, pool.n_unlabeled)]
    to_blank = _neighbours(blank, labeled, 1, machine)[1][:, 0]
    among = _neighbours(labeled[:_TESTED_ROWS], labeled, 2, machine)[1].max(axis=1)
    radius = float(np.median(to_blank)) / 2
    if np.mean(among < radius) - np.mean(to_blank < radius) < max(0.25, 2.5 / np.sqrt(len(among))):
        return profiles
    found, gaps = _neighbours(labeled, labeled, _FAMILY_LINKS, machine)
    rows, ranks = np.nonzero(gaps < radius)
    links = coo_array((np.ones(len(rows)), (order[rows], order[found[rows, ranks]])), (len(first),) * 2)
    families = connected_components(links, directed=False)[1]
    # One chain through most labels is a corner of the table, of which the sampling checks warn.
    return profiles if np.bincount(families).max() > _LARGEST_FAMILY * len(first) else families[profiles]


def _neighbours(rows: Floats, among: Floats, count: int, machine: Machine) -> tuple[Ints, Floats]:
    """Per row, the nearest ones and their distances."""
    found = nearest(rows, among, count, machine)
    return found, np.column_stack([np.linalg.norm(rows - among[each], axis=1) for each in found.T])


def labels_of(pool: Pool, targets: Floats, weights: Floats, units: Ints | None) -> Labels:
    """The arguments follow the pool's labeled rows."""
    if units is not None and units.min() == units.max():
        raise InputError(
            "Every labeled row belongs to one unit, so none can be held out. Label another unit."
        )
    rows, weights = np.arange(pool.n_labeled), weights / weights.max()  # Their sum could overflow.
    given = rows if units is None else units
    profiles = _duplicates(pool)
    joined = _join(given, _near_copies(pool, profiles))
    joined = joined if joined.max() > 0 else _join(given, profiles)
    units = joined if joined.max() > 0 else np.unique(given, return_inverse=True)[1]
    return Labels(rows, targets, weights / weights.mean(), units, _folds(units, targets), np.ones(len(rows)))


def shortlist_sample(pool: Pool, labels: Labels) -> Labels:
    """With many labels a fit is costly, so kernels and candidates first compete on these."""
    rng = pool.rng(_SHORTLIST_STREAM)
    few = (_whole_classes(labels, rng) if labels.many_classes else labels).sample(SHORTLIST_LABELS, rng)
    if len(few) < 2:  # One row outweighs all the rest, yet some replicates must do without it.
        few = labels[:SHORTLIST_LABELS]
    # One huge unit can fill the whole sample.
    return few if np.ptp(few.folds) else replace(few, units=few.rows, folds=np.arange(len(few)) % 2)


def _whole_classes(labels: Labels, rng: np.random.Generator) -> Labels:
    """Enough of the classes to fill a shortlist. In a plain sample, most labels would be alone in theirs."""
    ranks = rng.permutation(labels.targets.shape[1])[np.asarray(labels.y, int)]
    fewest = np.unique(ranks)[:_FEWEST_CLASSES].max()
    return labels[ranks <= max(np.sort(ranks)[:SHORTLIST_LABELS].max(), fewest)]


def _duplicates(pool: Pool) -> Ints:
    """Equal for identical labeled rows, which would otherwise predict each other and bias the estimate.

    In a table of a few categories, though, the rows to fill have labeled duplicates too. Holding
    duplicates out together would then tune and assess the model for a harder job than it has.
    """
    n, matrix = pool.n_labeled, np.ascontiguousarray(pool.rows.matrix + 0.0)
    if not matrix.shape[1]:
        return np.arange(n)
    profiles = np.unique(matrix.view(f"V{matrix[0].nbytes}").ravel(), return_inverse=True)[1]
    if len(matrix) >= n + 20:
        usual = np.isin(profiles[n:], profiles[:n]).mean() > 0.5
    else:
        usual = len(matrix) >= _ROWS_PER_PROFILE * (profiles.max() + 1)
    return np.arange(n) if usual else profiles[:n]


def _join(first: Ints, second: Ints) -> Ints:
    """Equal for rows that a chain of shared values in either array connects."""
    second = second + first.max() + 1
    size = second.max() + 1
    pieces = connected_components(coo_array((np.ones(len(first)), (first, second)), shape=(size, size)))[1]
    return np.unique(pieces[first], return_inverse=True)[1]


def learning_folds(labels: Labels) -> Ints:
    """For a kernel that is learned anew in each. The more labels, the less a fold misses those it lacks."""
    if len(labels) > SHORTLIST_LABELS:
        return labels.folds % 2
    return labels.folds if len(labels) <= _FEW_LABELS else _folds(labels.units, labels.targets, 3)


def _folds(units: Ints, targets: Floats, count: int = 5) -> Ints:
    """Units are dealt out in order of their target, so that each fold sees each class."""
    _, first_rows, units = np.unique(units, return_index=True, return_inverse=True)
    values = targets.argmax(axis=1) if targets.shape[1] > 1 else targets[:, 0]
    ranks = np.argsort(np.lexsort((first_rows, values[first_rows])))
    return (ranks % count)[units]


@dataclass(frozen=True)
class Bootstrap:
    """Reweightings of the labeled rows, under each of which every choice is made anew.

    Averaging the choices keeps a fit from following the noise in a few labels. The rows that a replicate
    leaves out of its bag give an unbiased test of what it chose.
    """

    weights: Floats  # (replicates, rows), each summing to 1
    out_of_bag: Bools  # (replicates, rows)

    @classmethod
    def draw(cls, labels: Labels, streams: RandomStreams) -> "Bootstrap":
        """A Bayesian bootstrap of the units. In each round, exactly one replicate leaves a unit out."""
        units, rng = np.unique(labels.units, return_inverse=True)[1], streams(_BOOTSTRAP_STREAM)
        n_units = units.max() + 1
        parts = min(_BOOTSTRAP_PARTS, n_units)
        part_of = rng.permuted(np.tile(np.arange(n_units) % parts, (_BOOTSTRAP_ROUNDS, 1)), axis=1)
        out_of_bag = (part_of[:, None] == np.arange(parts)[:, None]).reshape(-1, n_units)
        weights = (rng.exponential(size=out_of_bag.shape) * ~out_of_bag)[:, units] * labels.weights
        return cls(weights / weights.sum(axis=1, keepdims=True), out_of_bag[:, units])

    def __len__(self) -> int:
        return len(self.weights)
