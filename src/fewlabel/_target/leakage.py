"""Columns that give the label away.

One that was filled in after the fact has no such values on the unlabeled rows, and is left out. One that is
alike on all rows may be a strong predictor, which only the user can know, so it stays and gets a warning. If
it fits the other columns better on the labeled rows than on the rest, those labels cannot judge.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import gammaln
from scipy.stats import hypergeom, linregress, norm, rankdata
from sklearn.linear_model import Ridge

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import quoted
from fewlabel._columns.column_types import LEAK
from fewlabel._columns.featurizer import Featurizer, columns_named, fit_featurizer
from fewlabel._columns.layout import Layout
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.sparse import Projection
from fewlabel._messages import Notice

LEAK_KEPT = "leak-kept"
_MIN_LABELS, _MAX_LABELS = 20, 1_000
_FALSE_ALARM = 1e-3  # for the whole table
_FEWEST_ROWS = 6  # on either side
_LABELED_SAMPLE, _OTHER_SAMPLE, _MOST_SUSPECTS = 300, 1_000, 30
# The share of one class's, one tag's or a quantity's variance that a leak explains.
_TELLS_A_CLASS, _TELLS_A_QUANTITY = 0.4, 0.8
_RARE = 0.1  # how often the unlabeled rows have a leak's values, beside how often the labeled ones do


@dataclass(frozen=True, eq=False)
class GivenLabels:
    known: Bools  # per row of the table
    values: NDArray[Any]  # per labeled row: a class's index, a quantity as a float, or a row of tags
    chosen: Bools | None = None  # per row of the table: not labeled at random


def without_leaks(
    featurizer: Featurizer | Projection,
    matrix: Floats,
    X: Any,
    preprocess: Any,
    labels: GivenLabels,
    seed: int,
) -> Featurizer | Projection:
    """The featurizer that made `matrix` of `X`, or one with another layout if it has leaks to leave out."""
    layout = featurizer.layout
    if isinstance(featurizer, Projection) or not layout.standardized:
        return featurizer
    leaks = {layout.positions[source] for source in leaking_columns(matrix, layout, labels)}
    names = [column.name for column in featurizer.columns]
    kept = leaks & preprocess._locate(names)[1] if isinstance(preprocess, ColumnRules) else set()
    if leaks - kept:
        featurizer = fit_featurizer(X, preprocess, labels.known, seed, dict.fromkeys(leaks - kept, LEAK))
    if kept:
        notice = Notice(LEAK_KEPT, f"kept on request ({LEAK.detail}).")
        subject = columns_named([names[j] for j in sorted(kept)])
        featurizer = replace(featurizer, notices=(*featurizer.notices, notice.about(subject)))
    return featurizer


def leaking_columns(matrix: Floats, layout: Layout, labels: GivenLabels) -> Iterator[int]:
    """Indices into the layout's names. Chosen rows differ from the rest by design, so they prove nothing."""
    labeled, others = np.flatnonzero(labels.known), np.flatnonzero(~labels.known)
    random = np.ones(len(labeled), bool) if labels.chosen is None else ~labels.chosen[labeled]
    if min(random.sum(), len(others)) < _FEWEST_ROWS:
        return
    rng, labeled = np.random.default_rng(0), labeled[random]
    drawn = rng.permutation(len(labeled))[:_LABELED_SAMPLE]
    ours, rest = matrix[labeled[drawn]], matrix[rng.permutation(others)[:_OTHER_SAMPLE]]
    values = labels.values[random][drawn]
    if quantity := values.dtype.kind == "f":
        targets = rankdata(values)[:, None]
    else:
        targets = (values if values.ndim == 2 else values[:, None] == np.unique(values)).astype(float)
    level = _FALSE_ALARM / len(layout.names)
    for source in _suspects(ours, rest, layout):
        own = layout.source == source
        continuous = bool(layout.continuous[own].any())
        implied, elsewhere = _implied(ours[:, own], rest[:, own], targets, continuous)
        variance = targets.var(axis=0)
        needed = max(_TELLS_A_QUANTITY if quantity else _TELLS_A_CLASS, (_FEWEST_ROWS - 1) / len(ours))
        if not (told := ((implied - targets) ** 2).mean(axis=0) < (1 - needed) * variance).any():
            continue
        implied, elsewhere = implied[:, told], elsewhere[:, told]
        if _left_at_default(matrix[:, own], continuous, labeled, others, level) or (
            _says_one_thing(implied, elsewhere, level)
            and not _follows_the_rows(targets[:, told], drawn)
            and _contradicted(implied, elsewhere, ours[:, ~own], rest[:, ~own])
        ):
            yield source


def _suspects(ours: Floats, rest: Floats, layout: Layout) -> list[int]:
    """A cheap screen: columns with another mean on the unlabeled rows, or less spread. The flattest first."""
    here, there = ours.var(axis=0, dtype=float), rest.var(axis=0, dtype=float)
    shifted = (ours.mean(axis=0) - rest.mean(axis=0)) ** 2 > 9 * (here / len(ours) + there / len(rest))
    here, there = np.bincount(layout.source, here), np.bincount(layout.source, there)
    found = np.flatnonzero((here > 0) & ((np.bincount(layout.source, shifted) > 0) | (there < here / 2)))
    return found[np.argsort(there[found] / here[found], kind="stable")[:_MOST_SUSPECTS]].tolist()


def _implied(ours: Floats, rest: Floats, targets: Floats, continuous: bool) -> list[Floats]:
    """What a column alone says of the labeled rows, held out, and of the rest: the nearest labels' mean."""
    n, k = len(ours), min(len(ours) // 20, 4)
    distances = cdist(np.vstack([ours, rest]), ours)
    np.fill_diagonal(distances, np.inf)
    if not continuous:  # Levels and texts that no labeled row shares have that in common.
        lone = distances.min(axis=1) > 0
        distances += 100 * (lone[:, None] != lone[:n])
    near = distances <= np.partition(distances, k, axis=1)[:, k, None] * (1 + 1e-5)  # with all that are tied
    return np.split(near @ targets / near.sum(axis=1, keepdims=True), [n])


def _left_at_default(codes: Floats, continuous: bool, labeled: Ints, others: Ints, level: float) -> bool:
    """The unlabeled rows hold stand-ins, such as 0 or "open", and the real values are on labeled rows."""
    cells = _levels(codes, np.array([0]))[:, 0]
    values, counts = np.unique(cells[others], return_counts=True)
    defaults = values[counts >= max(3, 0.02 * len(others))]
    real, strays = (int(np.isin(cells[rows], defaults, invert=True).sum()) for rows in (labeled, others))
    shared = np.isin(defaults, cells[labeled]).sum()
    # Labels that were drawn by class leave some rows of a rare class unlabeled.
    if shared > 1 or strays > _RARE * real or not _rarer(real, len(labeled), strays, len(others), level):
        return False
    # The first rows of a table that is sorted by the column differ from the rest, too.
    if not continuous:
        return not (shared and np.count_nonzero(np.diff(cells)) < len(np.unique(cells)))
    steps = np.diff(codes[:, 0])
    monotone = (steps >= 0).all() or (steps <= 0).all()
    return not (monotone and (shared or 2 * len(np.unique(cells)) <= len(labeled)))


def _says_one_thing(implied: Floats, elsewhere: Floats, level: float) -> bool:
    """The column implies one label for nearly all unlabeled rows, but not for the labeled ones."""
    usual, margin = np.median(elsewhere, axis=0), implied.std(axis=0) / 2
    here, there = (int((np.abs(each - usual) > margin).any(axis=1).sum()) for each in (implied, elsewhere))
    return _rarer(here, len(implied), there, len(elsewhere), level)


def _rarer(here: int, n_labeled: int, there: int, n_others: int, level: float) -> bool:
    if there / n_others > _RARE * here / n_labeled:
        return False
    return bool(hypergeom.sf(here - 1, n_labeled + n_others, n_labeled, here + there) < level)


def _follows_the_rows(targets: Floats, positions: Ints) -> bool:
    """As the first labels of a sorted table do, which speak for no other rows."""
    return bool((np.abs(np.corrcoef(positions, targets.T)[0, 1:]) > 0.5).any())


def _contradicted(implied: Floats, elsewhere: Floats, ours: Floats, rest: Floats) -> bool:
    """The other columns predict this one, and by them the unlabeled rows are as mixed as the labeled.

    That tells a leak from labels that were drawn by class, which shift the other columns as well.
    """
    moved = implied - np.median(elsewhere, axis=0)
    said = moved[:, np.abs(moved.mean(axis=0)).argmax()]
    if not ours.size or not np.ptp(said):
        return False
    ours = ours.clip(-3, 3) - rest.clip(-3, 3).mean(axis=0, dtype=float)  # So the unlabeled rows score 0.
    centred, pull = ours - ours.mean(axis=0), said - said.mean()
    scores = ours @ (pull @ centred) - pull * (ours * centred).sum(axis=1)  # each without its own row
    line = linregress(said, scores)
    alike = abs(scores.mean()) < 2.5 * scores.std() / np.sqrt(len(scores))
    return bool(alike and line.slope > 0 and abs(line.intercept) > 3.5 * line.intercept_stderr)


def leakage_warnings(matrix: Floats, layout: Layout, targets: Floats, classify: bool) -> list[Notice]:
    """Given the labeled rows' matrix, and their (n, c) one-hot or (n, 1) targets."""
    if not (found := _telling(matrix, layout, targets, classify)):
        return []
    names = quoted(layout.names[source] for source in found)
    subject = f"Column {names} alone" if len(found) == 1 else f"Each of the columns {names} alone"
    text = f"{subject} nearly gives the label away, and the figures are for rows that have it"
    return [Notice("label-leakage", f"{text}. To predict without it, name it in `ignore=`.")]


def overwritten(ours: Floats, rest: Floats, layout: Layout, targets: Floats, classify: bool) -> str | None:
    """A column that gives the label away on `ours`, and that the other columns foresee less well on the rest.

    A column that decides the label on all rows leaves random labeled rows exchangeable with the rest.
    """
    found = _telling(ours, layout, targets, classify)
    others = ~np.isin(layout.source, found)
    if not (found and others.any()):
        return None
    targets, half = targets if classify else rankdata(targets, axis=0), len(rest) // 2
    for source in found[:_MOST_SUSPECTS]:
        own = layout.source == source
        here, there = _implied(ours[:, own], rest[:, own], targets, bool(layout.continuous[own].any()))
        ridge = Ridge(half / 10).fit(rest[:half, others].clip(-3, 3), there[:half])
        said = np.vstack([here, there[half:]])
        foreseen = ridge.predict(np.vstack([ours, rest[half:]])[:, others].clip(-3, 3)).reshape(said.shape)
        errors, n = np.square(said - foreseen).sum(axis=1), len(ours)
        by_chance = errors.std() * np.sqrt(1 / n + 1 / (len(errors) - n))
        if errors[n:].mean() - errors[:n].mean() > norm.isf(_FALSE_ALARM / len(found)) * by_chance:
            return layout.names[source]
    return None


def _telling(matrix: Floats, layout: Layout, targets: Floats, classify: bool) -> list[int]:
    """With the rows sorted by a column that gives the label away, neighbours have nearly the same label."""
    # Shuffled, or a file sorted by class would put equal labels side by side wherever a column has ties.
    rows = np.random.default_rng(0).permutation(len(matrix))[:_MAX_LABELS]
    # A row's copy has its label whatever the columns mean.
    rows = np.array(list({matrix[row].tobytes(): row for row in rows}.values()))
    if len(rows) < _MIN_LABELS:
        return []
    matrix, targets = matrix[rows], targets[rows]
    labels = targets.argmax(axis=1) if classify else rankdata(targets[:, 0])
    if labels.min() == labels.max():
        return []
    log_level = np.log(_FALSE_ALARM / len(layout.names))

    in_order = labels[np.argsort(matrix.T[layout.continuous], axis=1, kind="stable")]
    telling = _classes_in_runs(in_order, labels, log_level) if classify else _ranks_in_order(in_order, labels)
    found = set(layout.source[layout.continuous][telling].tolist())
    texts = layout.text.columns if layout.text else ()  # They are equal only as copies.
    coded = ~layout.continuous & ~np.isin(layout.source, texts)
    sources, starts = np.unique(layout.source[coded], return_index=True)
    levels = _levels(matrix[:, coded], starts).T
    found.update(sources[_levels_decide(levels, labels, classify, log_level)].tolist())
    return sorted(found)


def _levels(codes: Floats, starts: Ints) -> Floats:
    """A number for each row and each column whose codes begin at `starts`, equal exactly when those are."""
    return np.add.reduceat(codes * np.random.default_rng(0).normal(size=codes.shape[1]), starts, axis=1)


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


def _levels_decide(levels: Floats, labels: np.ndarray, classify: bool, log_level: float) -> Bools:
    """Per row of `levels`, equal ones agree. A level's first proves nothing, so rare ones raise no alarm."""
    alike = np.diff(np.sort(levels)) == 0
    steps, n_pairs = alike * np.diff(labels[np.argsort(levels, kind="stable")]), alike.sum(axis=1)
    within = (steps != 0 if classify else steps**2).sum(axis=1) / np.maximum(n_pairs, 1)
    by_chance = _disagreement(labels, classify)
    # Two rows drawn at random would agree with the chance below.
    unlikely = n_pairs * np.log(1 - by_chance if classify else 0.5) < log_level
    return (2 * n_pairs >= len(labels)) & (within <= (0.05 if classify else 0.02) * by_chance) & unlikely


def _disagreement(labels: np.ndarray, classify: bool) -> float:
    """Between two rows drawn at random: the chance of different classes, or the mean squared difference."""
    if classify:
        return float(1 - ((np.unique(labels, return_counts=True)[1] / len(labels)) ** 2).sum())
    return float(2 * labels.var())
