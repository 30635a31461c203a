"""A Box–Cox scale for skewed positive quantities."""

from dataclasses import replace

import numpy as np
from scipy.special import boxcox, inv_boxcox

from fewlabel._arrays import Floats
from fewlabel._stored import fitted

_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
_LIFTS = (0.5, 3.0)


@fitted("PowerScale")
class PowerScale:
    """Maps standardised targets t to ((t + shift)^power - 1) / power, and back."""

    shift: float
    power: float
    lowest: float  # the way back is clipped to these, as it grows exponentially
    highest: float
    lift: float = 1.0  # the way back gives a median, and this turns it into a mean

    @classmethod
    def fit(cls, targets: Floats, zero: float) -> "PowerScale | None":
        """The likeliest power, or None if there is no skew to remove. `zero` is where 0 lies among them."""
        values = targets.ravel() - zero
        if values.min() < -1e-9 or np.ptp(values) == 0:
            return None
        # Counts and amounts include 0, which has no logarithm.
        above_zero = 0.0 if values.min() > 1e-9 else float(np.quantile(values[values > 1e-9], 0.1))
        values = values + above_zero
        relative = values / np.exp(np.log(values).mean())
        power = min(_POWERS, key=lambda power: boxcox(relative, power).var())
        if power == 1:
            return None
        lowest, highest = boxcox([values.min() / 2, values.max() * 2], power)
        return cls(above_zero - zero, power, float(lowest), float(highest))

    def forward(self, targets: Floats) -> Floats:
        # Rows that a trimmed risk left out of `fit` can lie anywhere.
        return boxcox((targets + self.shift).clip(min=1e-12), self.power).clip(self.lowest, self.highest)

    def back(self, scores: Floats) -> Floats:
        return self.lift * inv_boxcox(scores.clip(self.lowest, self.highest), self.power) - self.shift

    def unbiased(self, held_out: Floats, targets: Floats, weights: Floats) -> tuple["PowerScale", Floats]:
        """The scale whose predictions have the right mean, and `held_out` with each row lifted by the rest.

        `held_out` is (settings, rows, 1), and came back through this scale.
        """
        wanted = weights * (targets[:, 0] + self.shift).clip(min=0)
        found = weights * (held_out[:, :, 0].mean(axis=0) + self.shift)
        lifts = ((wanted.sum() - wanted) / (found.sum() - found + 1e-300)).clip(*_LIFTS)[:, None]
        lift = float(np.clip(wanted.sum() / found.sum(), *_LIFTS))
        return replace(self, lift=lift), (lifts * (held_out + self.shift) - self.shift).astype(held_out.dtype)
