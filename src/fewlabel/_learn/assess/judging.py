"""Which labels may judge a model: those of rows drawn at random. Chosen rows are harder, and only train."""

import numpy as np

from fewlabel._arrays import Bools
from fewlabel._messages import Notice

FEWEST_RANDOM = 20
TOO_FEW_RANDOM = "too-few-random"
SPOT_CHECK_ROWS = 50  # what a message asks for


def judging(chosen: Bools) -> Bools:
    """The random labels; or all, where the random ones are too few to say anything."""
    return ~chosen if np.count_nonzero(~chosen) >= FEWEST_RANDOM else np.ones(len(chosen), bool)


def chosen_warnings(chosen: Bools) -> list[Notice]:
    if not chosen[judging(chosen)].any():
        return []
    remedy = f"label the rows that fewlabel.suggest(X, y, {SPOT_CHECK_ROWS}, random=True) gives."
    return [too_few_random(int(chosen.sum()), int((~chosen).sum()), remedy)]


def too_few_random(n_chosen: int, n_random: int, remedy: str) -> Notice:
    return Notice(
        TOO_FEW_RANDOM,
        f"You or `suggest` chose {n_chosen:,} of the labeled rows, and {n_random:,} are random: too few to "
        "judge by. So the figures rest on chosen rows too, which are the harder cases: the error is likely "
        f"pessimistic, and totals may be off. For honest figures, {remedy}",
    )
