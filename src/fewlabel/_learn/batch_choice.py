"""Choose a diverse batch of rows to label."""

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._spectral.pool import Pool
from fewlabel.priors._parts.spaces import clipped, compact, raw

MOST_SUGGESTIONS = 1000
_ROWS = 2000
_LEAST_SURE_SHARE = 0.05


def choose_batch(pool: Pool, margins: Floats | None, size: int) -> Ints:
    """Indices among the pool's unlabeled rows.

    Greedy facility location: each pick most raises the other rows' similarity to some pick, so it is
    typical of them, and unlike the earlier picks. With `margins`, those rows are the ones that the
    model is least sure of. Without, they are all rows, and the labeled ones count as picked.
    """
    space = compact(clipped(raw(pool)))
    labeled, unlabeled = np.split(space.points, [pool.n_labeled])
    count, order = _ROWS, np.arange(len(unlabeled))
    if margins is not None:
        count = min(max(int(_LEAST_SURE_SHARE * len(margins)), 5 * size), _ROWS)
        order = np.argsort(margins, kind="stable")
    # A copy of a labeled or listed row tells little, so copies only make up the number.
    firsts = np.unique(np.vstack([labeled, unlabeled[order]]), axis=0, return_index=True)[1] - len(labeled)
    new = np.isin(np.arange(len(order)), firsts)
    shortlist = np.r_[order[new][:count], order[~new][: max(size - new.sum(), 0)]]
    points, width = unlabeled[shortlist], 0.5 * space.typical_distance()
    similarity = kernel_matrix("matern", width, points, points)
    covered = np.zeros(len(points))
    if margins is None and len(labeled):
        covered = kernel_matrix("matern", width, points, labeled[:_ROWS]).max(axis=1)
    gains = np.maximum(similarity - covered, 0).sum(axis=1)
    picks = np.empty(size, int)
    for turn in range(size):
        picks[turn] = pick = gains.argmax()
        raised = np.flatnonzero(similarity[pick] > covered)
        before, after = covered[raised], similarity[pick, raised]
        gains -= (similarity[:, raised].clip(before, after) - before).sum(axis=1)
        gains[pick] = -np.inf
        covered[raised] = after
    return shortlist[picks]
