"""Which unlabeled rows of a long table a fit looks at.

A row's priority depends only on its position and the seed, and the lowest priorities win. So a table
gives the same sample whether it is read at once, in batches, or in parts on many machines.
"""

import numpy as np
from numpy.typing import NDArray

from fewlabel._arrays import Ints

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 100_000, 10_000, 10_000_000
_STRETCH = 2**21


def sample_size(n_columns: int) -> int:
    """How many unlabeled rows a fit keeps of a table this wide, the target not counted."""
    return max(min(_MOST_ROWS, _MOST_CELLS // max(n_columns, 1)), _FEWEST_ROWS)


def sampled(positions: Ints, size: int, seed: int) -> Ints:
    """Ascending indices into `positions` of the `size` rows that win.

    The winners among the winners of any parts are the winners of the whole.
    """
    if len(positions) <= size:
        return np.arange(len(positions))
    return np.sort(np.argpartition(_priorities(positions, seed), size - 1)[:size])


def sample_positions(n_rows: int, labeled: Ints, size: int, seed: int) -> Ints:
    """The `labeled` positions, which ascend, and the `size` others that win. No row has to be read."""
    winners = labeled[:0]
    for start in range(0, n_rows, _STRETCH):
        stop = min(start + _STRETCH, n_rows)
        taken = labeled[slice(*np.searchsorted(labeled, [start, stop]))]
        candidates = np.r_[winners, np.delete(np.arange(start, stop), taken - start)]
        winners = candidates[sampled(candidates, size, seed)]
    return np.union1d(labeled, winners)


def _priorities(positions: Ints, seed: int) -> NDArray[np.uint64]:
    """SplitMix64, which is one to one: no two rows tie."""
    bits = (positions.astype(np.uint64) + np.uint64(seed << 32 | 1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
