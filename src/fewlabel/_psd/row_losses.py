"""Each row's loss, as a convex function of the model's (outputs, rows) values."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import xlogy

from fewlabel._arrays import Floats
from fewlabel._psd.convex_problem import TotalLoss

POISSON_FLOOR = 1e-6  # added to f, in units of the mean target, so that no row's loss is infinite


class RowLoss(Protocol):
    def __call__(self, outputs: Floats) -> tuple[Floats, Floats]:
        """The (rows,) losses, all ≥ 0, and their (outputs, rows) slopes."""
        ...


def weighted(row_loss: RowLoss, weights: Floats) -> TotalLoss:
    def loss(outputs: Floats) -> tuple[float, Floats]:
        losses, slopes = row_loss(outputs)
        return float(weights @ losses), slopes * weights

    return loss


@dataclass(frozen=True, eq=False)
class Squared:
    """(f - y)² / 2"""

    targets: Floats
    largest_slope = np.inf

    def __call__(self, outputs: Floats) -> tuple[Floats, Floats]:
        errors = outputs - self.targets
        return errors[0] ** 2 / 2, errors

    def conjugate(self, slopes: Floats) -> tuple[Floats, Floats]:
        """ℓ*(t) and its derivative."""
        return slopes * (self.targets + slopes / 2), self.targets + slopes


@dataclass(frozen=True, eq=False)
class Poisson:
    """g - y - y log(g / y) at g = f + floor: half the Poisson deviance."""

    targets: Floats
    largest_slope = 1 - 1e-10

    def __call__(self, outputs: Floats) -> tuple[Floats, Floats]:
        means = outputs[0] + POISSON_FLOOR
        ratios = self.targets / means
        return means - self.targets + xlogy(self.targets, ratios), 1 - ratios[None]

    def conjugate(self, slopes: Floats) -> tuple[Floats, Floats]:
        """ℓ*(t) and its derivative."""
        values = -self.targets * np.log1p(-slopes) - POISSON_FLOOR * slopes
        return values, self.targets / (1 - slopes) - POISSON_FLOOR


@dataclass(frozen=True, eq=False)
class Pinball:
    """The mean over the ascending `levels` of max(τr, (τ - 1)r), its corner rounded where |r| < `corner`."""

    targets: Floats
    levels: Floats
    corner: float

    def __call__(self, outputs: Floats) -> tuple[Floats, Floats]:
        matrix, tilts = quantile_matrix(self.levels), self.levels[:, None] - 0.5
        residuals = self.targets - matrix @ outputs
        signs = np.clip(residuals / self.corner, -1, 1)
        losses = tilts * residuals + signs * residuals / 2 + self.corner * (1 - signs**2) / 4
        return losses.mean(axis=0), matrix.T @ (tilts + signs / 2) / -len(self.levels)


def quantile_matrix(levels: Floats) -> Floats:
    """The matrix from outputs to quantiles: the median is the last output, and the others step from it."""
    indices, middle = np.arange(len(levels)), np.searchsorted(levels, 0.5)
    return np.column_stack(
        [(indices[:, None] > indices[:-1]) - 1.0 * (middle > indices[:-1]), np.ones(len(levels))]
    )


def quantiles_of(outputs: Floats, levels: Floats) -> Floats:
    """`quantile_matrix(levels) @ outputs` by running sums, in which not even rounding can swap two levels."""
    middle = np.searchsorted(levels, 0.5)
    steps, median = outputs[:-1], outputs[-1:]
    below, above = steps[:middle][::-1].cumsum(axis=0)[::-1], steps[middle:].cumsum(axis=0)
    return np.concatenate([median - below, median, median + above])
