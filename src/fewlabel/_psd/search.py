"""Choosing a setting on held-out rows."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from fewlabel._arrays import Bools, Floats, Ints

Setting = TypeVar("Setting")

_FOLDS = 5
_ENOUGH_HELD_OUT = 2000
_MOST_ROWS = 25_000
_PATIENCE = 2


def search_rows(n_rows: int, rng: np.random.Generator) -> Ints:
    """A shuffled, bounded sample of the rows, so that choosing costs no more on a larger table."""
    return rng.permutation(n_rows)[:_MOST_ROWS]


def held_out_masks(n_rows: int) -> list[Bools]:
    """Five folds of shuffled rows, or as few of them as give a steady mean."""
    folds = min(_FOLDS, n_rows, -(-_FOLDS * _ENOUGH_HELD_OUT // n_rows))
    return [np.arange(n_rows) % _FOLDS == fold for fold in range(folds)]


def best_along(
    settings: Iterable[Setting], errors_of: Callable[[Setting], Floats], standard_errors: float
) -> tuple[Setting, float]:
    """Of ever more flexible settings, the first within `standard_errors` of the best; and its error.

    `errors_of` gives each held-out row's part of the total error.
    """
    tried: list[tuple[Setting, Floats]] = []
    for setting in settings:
        tried.append((setting, errors_of(setting)))
        best = int(np.argmin([errors.sum() for _, errors in tried]))
        if len(tried) - 1 - best >= _PATIENCE:
            break

    def is_close(errors: Floats) -> bool:
        excess = errors - tried[best][1]
        return bool(excess.sum() <= standard_errors * excess.std() * np.sqrt(len(excess)))

    return next((setting, float(errors.sum())) for setting, errors in tried if is_close(errors))


def best_near(count: int, start: int, error: Callable[[int], float]) -> int:
    """Walks downhill over range(count) from `start`, in whichever direction that is."""
    errors, best = {start: error(start)}, start
    for step in (-1, 1):
        while 0 <= best + step < count and best + step not in errors:
            errors[best + step] = error(best + step)
            best = min(errors, key=errors.__getitem__)
    return best
