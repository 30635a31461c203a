"""Rows that are exact copies of labeled ones, such as a record that was entered twice."""

import numpy as np
from numpy.typing import NDArray

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._stored import fitted

_CHANCE_COPIES = 0.1  # that a row may expect in the table, for a real copy to be told from a coincidence
_PRIOR_AGREEING, _PRIOR_CONFLICTING = 9, 1
_LEAST_TRUST = 0.6  # Above a half, the twin's class wins.


@fitted("Twins")
class Twins:
    multipliers: NDArray[np.uint64]  # of the hash, one per column
    hashes: NDArray[np.uint64]  # of labeled rows, ascending
    classes: Ints
    trust: float  # the share of a copy's probability that goes to its twin's class

    @classmethod
    def fit(cls, pool: Pool, labels: Labels, counted: Bools) -> "Twins | None":
        """None unless some row to fill is such a copy. Linked rows differ by more than their columns."""
        matrix = pool.rows.matrix[: pool.n_labeled + pool.n_unlabeled]
        if pool.links is not None or not matrix.shape[1]:
            return None
        multipliers = np.asarray(pool.rng("twins").integers(2**64, size=matrix.shape[1], dtype=np.uint64) | 1)
        hashes = _hashes(matrix, multipliers)
        rows, classes = labels.rows[counted], labels.targets.argmax(axis=1)[counted]
        if not np.isin(hashes[pool.n_labeled :], hashes[rows]).any():
            return None
        rare = _chance_copies(matrix, hashes, rows, pool.layout.source, multipliers) < _CHANCE_COPIES
        known, first, group, sizes = np.unique(
            hashes[rows[rare]], return_index=True, return_inverse=True, return_counts=True
        )
        classes = classes[rare]
        agree = np.bincount(group, classes != classes[first][group], len(known)) == 0
        if not np.isin(hashes[pool.n_labeled :], known[agree]).any():
            return None
        # Labeled twins show how far a twin's label can be trusted.
        trust = (agree[sizes > 1].sum() + _PRIOR_AGREEING) / (
            (sizes > 1).sum() + _PRIOR_AGREEING + _PRIOR_CONFLICTING
        )
        return (
            cls(multipliers, known[agree], classes[first][agree], float(trust))
            if trust >= _LEAST_TRUST
            else None
        )

    def __call__(self, matrix: Floats, probabilities: Floats) -> Floats:
        hashes = _hashes(matrix, self.multipliers)
        nearest = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        copies = np.flatnonzero(self.hashes[nearest] == hashes)
        probabilities[copies] *= 1 - self.trust
        probabilities[copies, self.classes[nearest[copies]]] += self.trust
        return probabilities


def _hashes(matrix: Floats, multipliers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    with np.errstate(over="ignore"):
        bits = (matrix.astype(np.float32) + np.float32(0)).view(np.uint32)  # Adding zero turns -0 into 0.
    return np.einsum("ij,j->i", bits, multipliers)


def _chance_copies(
    matrix: Floats, hashes: NDArray[np.uint64], rows: Ints, source: Ints, multipliers: NDArray[np.uint64]
) -> Floats:
    """How many copies each of these rows would have if the table's columns were shuffled one by one.

    In a table of a few categories most rows have some, and one label says less than the model does.
    """
    _, first, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    expected = np.full(len(rows), float(len(matrix)))
    for columns in np.split(np.arange(len(source)), np.flatnonzero(np.diff(source)) + 1):
        values = _hashes(matrix[np.ix_(first, columns)], multipliers[columns])
        _, value, counts = np.unique(values, return_inverse=True, return_counts=True)
        expected *= counts[value[distinct[rows]]] / len(first)
    return expected
