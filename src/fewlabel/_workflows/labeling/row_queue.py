"""Which rows come next. A few are always ready, so that no answer waits for a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Bools, Ints

AHEAD = 5
SPOT_CHECK_EVERY = 4
_ON_SCREEN = 2  # A page may already show these, so a new model does not replace them.


@dataclass(frozen=True)
class Offer:
    row: int
    random: bool


class RowQueue:
    """`open` marks the rows that still need an answer."""

    def __init__(self, order: Ints) -> None:
        self._order = order  # of the spot checks
        self._ahead: list[Offer] = []
        self._choices: list[int] = []
        self._only_random = False

    def upcoming(self, open: Bools) -> list[Offer]:
        self._ahead = [offer for offer in self._ahead if open[offer.row]]
        free = open.copy()
        free[[offer.row for offer in self._ahead]] = False
        while len(self._ahead) < AHEAD and free.any():
            latest = self._ahead[1 - SPOT_CHECK_EVERY :]
            due = len(latest) == SPOT_CHECK_EVERY - 1 and not any(offer.random for offer in latest)
            choice = (
                None if due or self._only_random else next((row for row in self._choices if free[row]), None)
            )
            row = int(self._order[np.argmax(free[self._order])]) if choice is None else choice
            self._ahead.append(Offer(row, choice is None))
            free[row] = False
        return list(self._ahead)

    def choose(self, rows: Sequence[int]) -> None:
        """The model's choices, best first. They take the places of older ones, never of spot checks."""
        self._choices = list(rows)
        kept = [at < _ON_SCREEN or offer.random for at, offer in enumerate(self._ahead)]
        staying = {offer.row for offer, stays in zip(self._ahead, kept, strict=True) if stays}
        fresh = (Offer(row, False) for row in rows if row not in staying)
        offers = (
            offer if stays else next(fresh, None) for offer, stays in zip(self._ahead, kept, strict=True)
        )
        self._ahead = list(filter(None, offers))

    def put_back(self, offer: Offer) -> None:
        self._ahead = [offer, *(each for each in self._ahead if each.row != offer.row)]

    def only_random(self, wanted: bool) -> None:
        if wanted != self._only_random:
            self._only_random, self._ahead = wanted, self._ahead[:1]
