"""Warn when the labeled rows cannot speak for the rest."""

import numpy as np
from scipy.sparse import csr_array

from fewlabel._arrays import Bools, Floats
from fewlabel._compute.kmeans import kmeans
from fewlabel._learn.assess.assessment import FEWEST_UNITS, alone, mostly_alone
from fewlabel._learn.assess.support import reached_nodes
from fewlabel._messages import Notice
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel.priors._parts.spaces import clipped, compact, raw

UNLIKE_THE_REST, UNLABELED_CLUSTER = "unlike-the-rest", "unlabeled-cluster"

_ROWS, _LABELED_ROWS, _DRAWS = 2000, 500, 200
_FEWEST_UNLABELED = 20
_WEAK_BELOW = 20


def sampling_warnings(pool: Pool, labels: Labels, judges: Bools) -> list[Notice]:
    found = {"few-labels": _too_few(labels), "unreached-nodes": _unreached_nodes(pool)}
    if pool.n_unlabeled >= _FEWEST_UNLABELED and len(pool.layout.source):
        found |= {
            UNLIKE_THE_REST: _unlike_the_rest(pool, judges),
            UNLABELED_CLUSTER: _cluster_without_label(pool),
        }
    return [Notice(code, text) for code, text in found.items() if text]


def _too_few(labels: Labels) -> str | None:
    if mostly_alone(labels):
        return "Most classes have a single label, so there is no error estimate. Label a second row of each."
    n_units = labels.units.max() + 1
    if n_units < _WEAK_BELOW:
        what = "labels" if n_units == len(labels) else "separate units or distinct rows among the labels"
        consequence = "there is no error estimate" if n_units < FEWEST_UNITS else "the error estimate is weak"
        return f"With only {n_units} {what}, {consequence}. Label more rows."
    if count := int(alone(labels).sum()):
        subject = "One class has" if count == 1 else f"{count} classes have"
        return f"{subject} a single label, which cannot be held out, so the error estimate is weak there."
    return None


def _unreached_nodes(pool: Pool) -> str | None:
    reached = reached_nodes(pool)
    if reached is None or pool.links is None or reached.all():
        return None
    isolated = np.count_nonzero(pool.links.sum(axis=1)[~reached] == 0)
    outcome = (
        "Only their columns speak for them" if len(pool.layout.source) else "They get the baseline guess"
    )
    return (
        f"No chain of links leads from a label to {np.count_nonzero(~reached):,} of the nodes "
        f"({isolated:,} have no link at all). {outcome}."
    )


def _unlike_the_rest(pool: Pool, judges: Bools) -> str | None:
    """A permutation test on the column means: would a random choice of rows ever differ this much?"""
    n, points = min(int(judges.sum()), _LABELED_ROWS), clipped(raw(pool)).points
    judged = points[np.flatnonzero(judges)[:n]]
    points = np.vstack([judged, points[pool.n_labeled :][: min(_ROWS, pool.n_unlabeled)]])
    points = points - points.mean(axis=0)
    # The floor keeps a rare category from standing out merely by being drawn.
    deviations = points.std(axis=0)
    points /= np.maximum(deviations, 0.5 * np.median(deviations) + 1e-12)
    rng = pool.rng("permutations")
    draws = np.array([np.arange(n), *(rng.choice(len(points), n, replace=False) for _ in range(_DRAWS))])
    chosen = csr_array((np.ones(draws.size, points.dtype), draws.ravel(), np.arange(len(draws) + 1) * n))
    chosen.resize(len(draws), len(points))
    shifts: Floats = np.abs(chosen @ points) / n
    stands_out = any(
        size[0] > 1.1 * size[1:].max() for size in (shifts.max(axis=1), np.linalg.norm(shifts, axis=1))
    )
    if not stands_out or shifts[0].max() / (1 - n / len(points)) < 0.25:
        return None
    column = pool.layout.names[pool.layout.source[shifts[0].argmax()]]
    return (
        f"The labeled rows do not look like the rest (most of all in {column!r}), so the estimate may not "
        "hold for the rest. Label some rows from all over the table."
    )


def _cluster_without_label(pool: Pool) -> str | None:
    n = pool.n_labeled
    points = compact(clipped(raw(pool))).points[: n + min(_ROWS, pool.n_unlabeled)]
    points = (points - points.mean(axis=0)).astype(np.float32)
    for size in (3, 8):
        clusters = kmeans(points, size, pool.rng("cluster check"))[1]
        shares = np.bincount(clusters[n:], minlength=size) / (len(points) - n)
        shares[clusters[:n]] = 0
        # A tenth of the rows always matters; a twentieth, if chance cannot explain it.
        if (share := shares.max()) >= 0.1 or (share >= 0.05 and (1 - share) ** n < 0.01):
            return (
                f"A cluster of about {share:.0%} of the unlabeled rows holds no label, so its rows may "
                "be filled wrongly without the estimate showing it. Label a few of them (fewlabel suggest)."
            )
    return None
