"""Spot a column that alone nearly gives the label away, as one filled in after the fact does."""

import numpy as np
from scipy.special import gammaln
from scipy.stats import rankdata

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import quoted
from fewlabel._columns.layout import Layout
from fewlabel._messages import Notice

_MIN_LABELS, _MAX_LABELS = 20, 1_000
_FALSE_ALARM = 1e-3  # for the whole table


def leakage_warnings(matrix: Floats, layout: Layout, targets: Floats, classify: bool) -> list[Notice]:
    """Warn of such columns, given the labeled rows' matrix and their (n, c) one-hot or (n, 1) targets.

    With the rows sorted by a column that gives the label away, neighbours have nearly the same label.
    """
    if len(matrix) < _MIN_LABELS:
        return []
    rng = np.random.default_rng(0)
    # Shuffled, or a file sorted by class would put equal labels side by side wherever a column has ties.
    rows = rng.permutation(len(matrix))[:_MAX_LABELS]
    matrix, targets = matrix[rows], targets[rows]
    labels = targets.argmax(axis=1) if classify else rankdata(targets[:, 0])
    if labels.min() == labels.max():
        return []
    log_level = np.log(_FALSE_ALARM / len(layout.names))

    in_order = labels[np.argsort(matrix.T[layout.continuous], axis=1, kind="stable")]
    telling = _classes_in_runs(in_order, labels, log_level) if classify else _ranks_in_order(in_order, labels)
    found = set(layout.source[layout.continuous][telling].tolist())
    for source in np.unique(layout.source[~layout.continuous]).tolist():
        codes = matrix[:, (layout.source == source) & ~layout.continuous]
        levels = (codes * rng.normal(size=codes.shape[1])).sum(axis=1)  # equal exactly when the codes are
        if _levels_decide(levels, labels, classify, log_level):
            found.add(source)
    if not found:
        return []
    names = quoted(layout.names[source] for source in sorted(found))
    subject = f"Column {names} alone" if len(found) == 1 else f"Each of the columns {names} alone"
    risk = "If it was filled in from the label, or after it, the estimated error is too low"
    return [Notice("label-leakage", f"{subject} nearly gives the label away. {risk}: name it in `ignore=`.")]


def _classes_in_runs(in_order: Ints, labels: Ints, log_level: float) -> Bools:
    """Per row of `in_order`: each class forms about one run, which hardly any shuffle would do."""
    n, counts = len(labels), np.unique(labels, return_counts=True)[1]
    changes = (np.diff(in_order, axis=1) != 0).sum(axis=1)
    fewest, by_chance = len(counts) - 1, (n - 1) * _disagreement(labels, True)
    # At most C(n - 1, k) · c · (c - 1)^k sequences change k times, of n! / ∏ counts! equally likely ones.
    log_sequences = gammaln(n) - gammaln(changes + 1) - gammaln(n - changes)
    log_sequences += np.log(len(counts)) + changes * np.log(fewest)
    log_chance = log_sequences - gammaln(n + 1) + gammaln(counts + 1).sum()
    return (changes - fewest <= 0.05 * (by_chance - fewest)) & (log_chance < log_level)


def _ranks_in_order(in_order: Floats, ranks: Floats) -> Bools:
    return (np.diff(in_order, axis=1) ** 2).mean(axis=1) <= 0.02 * _disagreement(ranks, False)


def _levels_decide(levels: Floats, labels: np.ndarray, classify: bool, log_level: float) -> bool:
    """Rows of one level agree. A level's first row proves nothing, so many rare levels raise no alarm."""
    order = np.argsort(levels, kind="stable")
    steps = np.diff(labels[order])[np.diff(levels[order]) == 0]
    if len(steps) < len(labels) / 2:
        return False
    within = (steps != 0).mean() if classify else (steps**2).mean()
    # Two rows drawn at random would agree with the chance below.
    log_chance = len(steps) * np.log(1 - _disagreement(labels, True) if classify else 0.5)
    return bool(
        within <= (0.05 if classify else 0.02) * _disagreement(labels, classify) and log_chance < log_level
    )


def _disagreement(labels: np.ndarray, classify: bool) -> float:
    """Between two rows drawn at random: the chance of different classes, or the mean squared difference."""
    if classify:
        return float(1 - ((np.unique(labels, return_counts=True)[1] / len(labels)) ** 2).sum())
    return float(2 * labels.var())
