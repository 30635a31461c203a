"""Gaussian features with a width for each centre and column, and their integrals."""

from collections.abc import Sequence

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._stored import fitted


@fitted("Bumps")
class Bumps:
    """vᵢ(x) = √N(x; centresᵢ, diag variancesᵢ), so that ∫vᵢ² = 1. Each is a product over the columns."""

    centres: Floats
    variances: Floats

    def __len__(self) -> int:
        return len(self.centres)

    @classmethod
    def joined(cls, parts: Sequence["Bumps"]) -> "Bumps":
        return cls(np.vstack([part.centres for part in parts]), np.vstack([part.variances for part in parts]))

    def on(self, columns: Ints | slice) -> "Bumps":
        return Bumps(self.centres[:, columns], self.variances[:, columns])

    def logs(self, rows: Floats) -> Floats:
        """log vᵢ(x), as (rows, bumps)."""
        precisions = 1 / self.variances
        constants = (self.centres**2 * precisions + np.log(2 * np.pi * self.variances)).sum(axis=1)
        folded = np.vstack([precisions.T, -2 * (self.centres * precisions).T, constants]) / -4
        return np.column_stack([rows**2, rows, np.ones(len(rows))]) @ folded

    def values(self, rows: Floats) -> tuple[Floats, Floats]:
        """v(x) over its largest entry, and that entry's logarithm. Far rows would otherwise be all zero."""
        logs = self.logs(rows)
        peaks = logs.max(axis=1)
        logs -= peaks[:, None]
        # Denormal values would slow the next GEMM many times over.
        return np.exp(np.maximum(logs, -200, out=logs), out=logs), peaks

    def overlaps(self) -> Floats:
        """H = ∫vvᵀ."""
        logs = np.zeros((len(self), len(self)))
        for centres, variances in zip(self.centres.T, self.variances.T, strict=True):
            sums, widths = np.add.outer(variances, variances), np.sqrt(variances)
            logs += np.log(2 * np.outer(widths, widths) / sums) / 2
            logs -= np.subtract.outer(centres, centres) ** 2 / (4 * sums)
        return np.exp(logs)

    def products(self, column: int) -> tuple[Floats, Floats]:
        """In one column, vᵢvⱼ / Hᵢⱼ is a normal density. These are its means and its variances."""
        precisions = 1 / self.variances[:, column]
        shifts, sums = self.centres[:, column] * precisions, np.add.outer(precisions, precisions)
        return np.add.outer(shifts, shifts) / sums, 2 / sums
