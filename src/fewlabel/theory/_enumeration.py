"""Every view that one of `fewlabel.augment` can make of a small table, with its probability."""

from math import prod
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fewlabel._arrays import Floats
from fewlabel._columns.plain_arrays import as_numbers
from fewlabel._errors import InputError
from fewlabel.augment import BlockMask, Corrupt, Mask

_MOST_CELLS = 2**25

# What can happen to one column, as rows of (factor, shift, probability): its view is value · factor + shift.
Outcomes = Floats


def joint_table(X: Any, augmentation: Mask | BlockMask | Corrupt) -> tuple[csr_array, Floats]:
    """Every view of a small table, with its probability. More than 2²⁵ numbers are refused.

    Parameters
    ----------
    X : array of shape (rows, columns)
        Equally likely rows.
    augmentation : Mask, BlockMask or Corrupt
        These have finitely many views.

    Returns
    -------
    joint : sparse array of shape (rows, views)
        P(X = x, A = a).
    views : ndarray of shape (views, columns)
        The distinct views.

    Examples
    --------
    >>> from fewlabel import augment, theory
    >>> joint, views = theory.joint_table([[-1], [1]], augment.Mask(0.25))
    >>> joint.toarray()
    array([[0.375, 0.125, 0.   ],
           [0.   , 0.125, 0.375]])
    """
    X = as_numbers(X, "X", (2,)).astype(float)
    cases = [[column[column[:, 2] > 0] for column in case] for case in _cases(X, augmentation)]
    per_row = sum(prod(map(len, case)) for case in cases)
    if per_row * X.size > _MOST_CELLS:
        raise InputError(
            f"{augmentation} makes too many views of {X.shape[0]:,} rows × {X.shape[1]} columns to list. "
            "Take fewer columns, or draw views and use encoder_moments and estimate_complexity."
        )
    outcomes = np.concatenate([_combinations(case) for case in cases])
    factors, shifts, chances = outcomes.transpose(2, 0, 1)
    listed = (X[:, None] * factors + shifts).reshape(-1, X.shape[1])

    # Numbering the distinct views a column at a time is faster than sorting whole rows.
    codes = np.zeros(len(listed), int)
    for column in listed.T:
        values, own = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(values) + own, return_inverse=True)[1]
    views = np.empty((codes.max() + 1, X.shape[1]))
    views[codes] = listed
    weights = np.tile(chances.prod(axis=1) / (len(cases) * len(X)), len(X))
    return csr_array((weights, (np.arange(len(X)).repeat(per_row), codes))), views


def _cases(X: Floats, augmentation: object) -> list[list[Outcomes]]:
    """Equally likely cases, within each of which the columns change independently."""
    width = X.shape[1]
    if isinstance(augmentation, Mask):
        return [[np.array([[1, 0, 1 - augmentation.rate], [0, 0, augmentation.rate]])] * width]
    if isinstance(augmentation, Corrupt):
        return [[_corrupted(column, augmentation.rate) for column in X.T]]
    if isinstance(augmentation, BlockMask):
        length, flip = augmentation._length(width), augmentation.flip * augmentation.rate / 2
        masked, spared = np.array([[0.0, 0, 1]]), np.array([[1, 0, 1 - flip], [-1, 0, flip]])
        starts = range(width - length + 1 if length else 1)
        return [[masked if 0 <= at - start < length else spared for at in range(width)] for start in starts]
    raise InputError(
        f"Only Mask, BlockMask and Corrupt have finitely many views, got {augmentation!r}. "
        "Build the table of P(row, view) yourself, or draw views and use encoder_moments."
    )


def _corrupted(column: Floats, rate: float) -> Outcomes:
    values, counts = np.unique(column, return_counts=True)
    replaced = np.column_stack([np.zeros(len(values)), values, rate * counts / len(column)])
    return np.vstack([[1, 0, 1 - rate], replaced])


def _combinations(columns: list[Outcomes]) -> Floats:
    """(combinations, columns, 3)"""
    counts = [len(column) for column in columns]
    numbers = np.arange(prod(counts))
    digits = [numbers // prod(counts[:at]) % count for at, count in enumerate(counts)]
    return np.stack([column[chosen] for column, chosen in zip(columns, digits, strict=True)], axis=1)
