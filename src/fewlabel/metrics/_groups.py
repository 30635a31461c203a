"""Scores per group."""

from typing import Any

import numpy as np

from fewlabel._arguments import check_choice
from fewlabel._learn.assess.intervals import GroupScores
from fewlabel._messages import InputError
from fewlabel._target.label_arrays import (
    as_quantities,
    check_row_order,
    mistakes,
    named_groups,
    values_and_mask,
)
from fewlabel._target.target_column import Task


def by_group(y_true: Any, y_pred: Any, groups: Any, *, task: Task | None = None) -> GroupScores:
    """Score predictions for each group: accuracy for classes, RMSE for a quantity.

    Parameters
    ----------
    y_true, y_pred : array of shape (rows,)
        Labels and predictions. Rows without a true label are left out.
    groups : array or table
        One column, or several whose combinations are the groups.
    task : {"classify", "regress"}, optional
        By default, the target is a quantity if any label or prediction is a number that is not whole.

    Returns
    -------
    GroupScores
        It has `metric` ("accuracy" or "rmse"), `groups` and `worst`, and can be iterated or indexed by
        group. Each entry has `group`, `size`, `score` and a 90% `interval`.

    Examples
    --------
    >>> from fewlabel import metrics
    >>> scores = metrics.by_group([1, 0, 1, 0], [1, 0, 1, 1], ["north", "north", "south", "south"])
    >>> print(scores.worst.group, scores.worst.score)
    south 0.5
    """
    check_row_order(y_true=y_true, y_pred=y_pred, groups=groups)
    (truth, known), (predicted, answered) = values_and_mask(y_true), values_and_mask(y_pred)
    names, codes = named_groups(groups, len(truth))
    if len(predicted) != len(truth):
        raise InputError(f"y_true has {len(truth)} rows but y_pred has {len(predicted)}. Give one for each.")
    if not known.any():
        raise InputError("y_true has no label to score.")
    if len(blank := np.flatnonzero(known & ~answered)):
        raise InputError(f"y_pred, row {blank[0]} (counting from 0) is blank, but that row has a label.")
    check_choice(task, "task", ("classify", "regress", None))
    values = (*truth[known].tolist(), *predicted[known].tolist())
    fractional = any(isinstance(value, float) and not value.is_integer() for value in values)
    if classify := task == "classify" or (task is None and not fractional):
        errors = mistakes(truth[known], predicted[known])
    else:
        errors = np.square(as_quantities(truth, known) - as_quantities(predicted, known))[known]
    return GroupScores._of(
        errors, np.ones(len(errors)), np.arange(len(errors)), classify, names, codes[known]
    )
