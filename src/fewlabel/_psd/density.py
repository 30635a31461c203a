"""A fitted PSD density, and everything about it that has a closed form."""

import numpy as np
from scipy.special import ndtr

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._psd.bumps import Bumps
from fewlabel._stored import fitted

_FARTHEST = 1e100  # keeps squares finite


@fitted("Density")
class Density:
    """f(x) = ‖factor @ v(z)‖² / Π units, where z = (x - origin) / units and v are the bumps.

    With A = factorᵀ factor, f is a mixture of the normal densities vᵢvⱼ / Hᵢⱼ whose weights A∘H sum to 1.
    Some of those weights are negative.
    """

    bumps: Bumps
    factor: Floats
    origin: Floats
    units: Floats

    def log_density(self, rows: Floats, machine: Machine) -> Floats:
        logs = np.empty(len(rows))

        def fill(tile: slice) -> None:
            values, peaks = self.bumps.values(self._standardised(rows[tile]))
            squares = np.square(values @ self.factor.T).sum(axis=1)
            logs[tile] = np.log(np.maximum(squares, np.finfo(float).tiny)) + 2 * peaks

        machine.for_tiles(fill, len(rows), machine.tile_rows(8 * (len(self.bumps) + len(self.units))))
        return logs - np.log(self.units).sum()

    def weights(self) -> Floats:
        return self.factor.T @ self.factor * self.bumps.overlaps()

    def marginal(self, columns: Ints) -> "Density":
        matrix = self.factor.T @ self.factor * self.bumps.on(self.others(columns)).overlaps()
        sizes, rows = np.linalg.eigh(matrix)
        kept = sizes > 0
        return self._on(columns, (rows[:, kept] * np.sqrt(sizes[kept])).T)

    def conditional(self, columns: Ints, values: Floats) -> "Density":
        """The density of the other columns."""
        given = self._on(columns, self.factor)
        factor = self.factor * given.bumps.values(given._standardised(values[None]))[0]
        rest = self._on(self.others(columns), factor / np.abs(factor).max())
        return rest._on(np.arange(len(rest.units)), rest.factor / np.sqrt(rest.weights().sum()))

    def probability(self, low: Floats, high: Floats) -> float:
        masses = self.weights()
        for column, ends in enumerate(zip(self._standardised(low), self._standardised(high), strict=True)):
            means, variances = self.bumps.products(column)
            start, stop = ((end - means) / np.sqrt(variances) for end in ends)
            # Mirrored into the lower tail, where ndtr keeps its digits.
            masses *= np.where(start > 0, ndtr(-start) - ndtr(-stop), ndtr(stop) - ndtr(start))
        return float(np.clip(masses.sum(), 0, 1))

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the covariance."""
        precisions, size = 1 / self.bumps.variances, len(self.units)
        shifts, mean, second = self.bumps.centres * precisions, np.zeros(size), np.zeros((size, size))
        for weights, precision, shift in zip(self.weights(), precisions, shifts, strict=True):
            variances = 2 / (precision + precisions)
            means = (shift + shifts) * variances / 2
            mean += weights @ means
            second += means.T * weights @ means + np.diag(weights @ variances)
        covariance = second - np.outer(mean, mean)
        with np.errstate(over="ignore"):
            return self.origin + mean * self.units, covariance * np.outer(self.units, self.units)

    def others(self, columns: Ints) -> Ints:
        return np.setdiff1d(np.arange(len(self.units)), columns)

    def _on(self, columns: Ints, factor: Floats) -> "Density":
        return Density(self.bumps.on(columns), factor, self.origin[columns], self.units[columns])

    def _standardised(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((rows - self.origin) / self.units, -_FARTHEST, _FARTHEST)
