"""Which labeled rows must be held out together, and the folds that respect this."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fewlabel._arrays import Floats, Ints
from fewlabel._errors import InputError
from fewlabel._learn.select.near_copies import near_copies
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool

_FOLDS = 5
_ROWS_PER_PROFILE = 10
SHORTLIST_LABELS = 400
_FEWEST_CLASSES = 50
_STREAM = "audition"  # part of the seed: another name would change every fit


def labels_of(pool: Pool, targets: Floats, weights: Floats, units: Ints | None) -> Labels:
    """The arguments follow the pool's labeled rows."""
    if units is not None and units.min() == units.max():
        raise InputError(
            "Every labeled row belongs to one unit, so none can be held out. Label another unit."
        )
    rows, weights = np.arange(pool.n_labeled), weights / weights.max()  # Their sum could overflow.
    given = rows if units is None else units
    profiles = _duplicates(pool)
    joined = _join(given, near_copies(pool, profiles))
    joined = joined if joined.max() > 0 else _join(given, profiles)
    units = joined if joined.max() > 0 else np.unique(given, return_inverse=True)[1]
    return Labels(rows, targets, weights / weights.mean(), units, _folds(units, targets), np.ones(len(rows)))


def shortlist_sample(pool: Pool, labels: Labels) -> Labels:
    """With many labels a fit is costly, so kernels and candidates first compete on these."""
    rng = pool.rng(_STREAM)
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


def _folds(units: Ints, targets: Floats) -> Ints:
    """Units are dealt out in order of their target, so that each fold sees each class."""
    first_rows = np.unique(units, return_index=True)[1]
    values = targets.argmax(axis=1) if targets.shape[1] > 1 else targets[:, 0]
    ranks = np.argsort(np.lexsort((first_rows, values[first_rows])))
    return (ranks % _FOLDS)[units]
