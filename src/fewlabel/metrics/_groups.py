"""Scores per group."""

from typing import Any

import numpy as np

from fewlabel._arguments import check_choice
from fewlabel._errors import InputError
from fewlabel._learn.assess.group_scores import GroupScores
from fewlabel._target.groups import named_groups
from fewlabel._target.label_arrays import as_quantities, values_and_mask
from fewlabel._target.target_column import Task


def by_group(y_true: Any, y_pred: Any, groups: Any, *, task: Task | None = None) -> GroupScores:
    """Each group's `size`, `score` and 90% `interval`, and the `worst` group.

    `groups` is one column or several. Rows without a true label are left out. Without `task`, the
    target is a quantity, scored by RMSE, if any label or prediction is a number that is not whole.
    """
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
        if isinstance(values[0], str) != isinstance(values[-1], str):
            raise InputError(
                f"y_true holds {values[0]!r} and y_pred {values[-1]!r}, but text never equals a number. "
                "Give both in one type."
            )
        errors = (truth[known].astype(object) != predicted[known].astype(object)).astype(float)
    else:
        errors = np.square(as_quantities(truth, known) - as_quantities(predicted, known))[known]
    return GroupScores._of(
        errors, np.ones(len(errors)), np.arange(len(errors)), classify, names, codes[known]
    )
