"""Which rows are worth labeling next?"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fewlabel._arguments import check_choice, check_count
from fewlabel._arrays import Floats, Ints
from fewlabel._columns.slicing import numbered
from fewlabel._columns.sparse import fit_any_featurizer
from fewlabel._compute.machine import Machine, single_threaded_blas
from fewlabel._errors import InputError
from fewlabel._estimators.any_size import by_rows
from fewlabel._estimators.base import seed_from
from fewlabel._estimators.classifier import SpectralClassifier
from fewlabel._estimators.sampling import draw
from fewlabel._learn.batch_choice import MOST_SUGGESTIONS, choose_batch
from fewlabel._spectral.effort import Resolution
from fewlabel._spectral.pool import draw_pool
from fewlabel._spectral.rows import Rows
from fewlabel._target.target_column import few_enough_for_classes

_ROWS_TO_CHOOSE_FROM = 5000


def suggest(
    X: Any,
    y: Any,
    n: int,
    *,
    task: Literal["classify", "regress"] | None = None,
    preprocess: Any = "auto",
    unlabeled: Any = None,
    random_state: Any = 0,
    verbose: bool = False,
) -> Ints:
    """The positions of up to `n` unlabeled rows to label next, most useful first.

    They are typical rows that are unlike each other. For classes they come from where the model is
    least sure; for a quantity, or before two classes are known, from where no label is near. `y` may
    be None. Without `task`, numbers count as classes if they are whole, few and repeat.
    """
    check_count(n, "n", 1, MOST_SUGGESTIONS)
    check_choice(task, "task", ("classify", "regress", None))
    seed, machine = seed_from(random_state), Machine.from_settings("2GB", None)
    sample = draw(by_rows(X), y, unlabeled, seed, machine)
    values, known = sample.values, sample.known
    if known.all():
        raise InputError("Every row has a label already, so there is none to suggest.")
    classify = _looks_like_classes(values[known]) if task is None else task == "classify"
    with numbered(sample.positions):
        if classify and len(set(values[known].tolist())) > 1:
            model = SpectralClassifier(preprocess=preprocess, unlabeled=unlabeled, verbose=verbose)
            table, featurizer = model._learn(sample, seed)[0], model._featurizer
        else:
            model, featurizer = None, fit_any_featurizer(sample.X, preprocess, known, seed)
            table = Rows(featurizer.transform(sample.X), machine)
    # However many labels there are, the pool must hold unlabeled rows to choose from.
    enough = Resolution(landmarks=int(known.sum()) + _ROWS_TO_CHOOSE_FROM)
    pool = draw_pool(table, np.flatnonzero(known), featurizer.layout, seed, enough)
    blanks = pool.positions[pool.n_labeled :]

    margins: Floats | None = None
    if model is not None:
        second, first = np.sort(model._probabilities(table.subset(blanks)))[:, -2:].T
        margins = first - second
    with single_threaded_blas():
        return sample.positions[blanks[choose_batch(pool, margins, min(n, len(blanks)))]]


def _looks_like_classes(labels: NDArray[Any]) -> bool:
    distinct = set(labels.tolist())
    if not all(isinstance(label, int | float | np.number) for label in distinct):
        return True
    whole = all(float(label).is_integer() for label in distinct)
    return whole and few_enough_for_classes(np.array(list(distinct), float), len(labels))
