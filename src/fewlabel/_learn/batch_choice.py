"""Choose a diverse batch of rows to label."""

import os

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._spectral.pool import Pool
from fewlabel.priors._spaces import clipped, compact, raw, whitened

_ROWS = 2000
_LABELED_ROWS = 2000


def choose_batch(pool: Pool, doubt: Floats | None, size: int) -> Ints:
    """Indices among the pool's unlabeled rows, given how unsure the model is of each.

    Greedy facility location: each pick is the row that most raises the doubtful rows' likeness to
    some labeled or picked row. It is therefore typical of them, and unlike all earlier picks.
    """
    share, width, wh, lab = map(float, os.environ.get("SG", "0.2,0.5,0,1").split(","))
    space = whitened(clipped(raw(pool))) if wh else compact(clipped(raw(pool)))
    labeled, unlabeled = np.split(space.points, [pool.n_labeled])
    count = max(_ROWS, size)
    if doubt is None:
        shortlist = np.arange(min(len(unlabeled), count))
    else:
        shortlist = np.argsort(-doubt, kind="stable")[: max(min(int(share * len(doubt)), _ROWS), 5 * size)]
    points, width = unlabeled[shortlist], width * space.typical_distance()
    likeness = kernel_matrix("matern", width, points, points).astype(np.float32)
    covered = np.zeros(len(points), np.float32)
    if len(labeled) and lab:
        covered += kernel_matrix("matern", width, points, labeled[:_LABELED_ROWS]).max(axis=1)
    picks: list[int] = []
    for _ in range(size):
        gains = np.maximum(likeness - covered, 0).sum(axis=1)
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        np.maximum(covered, likeness[picks[-1]], out=covered)
    return shortlist[picks]
