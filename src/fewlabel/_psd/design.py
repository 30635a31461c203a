"""The training rows' features, in the coordinates that the solvers work in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._compute.machine import Machine, slices

_TILE_BYTES = 2**22
_SMALLEST_EIGENVALUE = 1e-9  # as a share of the largest; rounding decides the directions below it
_SMALLEST_MASS = 1e-12


@dataclass(frozen=True, eq=False)
class Basis:
    """Coordinates u = φ @ `directions` in which a mass matrix is I and the penalty's K is diagonal.

    The mass is the features' integral matrix or their second moment. Either is close to the loss's
    curvature, so one step size suits every direction.
    """

    directions: Floats
    roughness: Floats  # the diagonal of K

    @classmethod
    def of(cls, mass: Floats, kernel: Floats) -> "Basis":
        masses, vectors = np.linalg.eigh(mass)
        kept = masses > _SMALLEST_EIGENVALUE * masses[-1]
        whiten = vectors[:, kept] / np.sqrt(masses[kept])
        roughness, rotation = np.linalg.eigh(whiten.T @ kernel @ whiten)
        return cls(whiten @ rotation, np.maximum(roughness, 1e-14 * roughness[-1]))

    @classmethod
    def seen_by_rows(cls, mass: Floats, kernel: Floats) -> "Basis":
        """For a second moment. What is dropped is K-orthogonal to the rest, so no optimum uses it."""
        swapped = cls.of(kernel, mass)
        kept = swapped.roughness > _SMALLEST_MASS * swapped.roughness[-1]
        return cls(
            swapped.directions[:, kept] / np.sqrt(swapped.roughness[kept]), 1 / swapped.roughness[kept]
        )


@dataclass(frozen=True, eq=False)
class Design:
    """A (rows, features) matrix U. Products run a tile at a time, and sums over tiles are float64."""

    matrix: Floats
    machine: Machine

    @classmethod
    def build(
        cls, features: Callable[[slice], Floats], n_rows: int, basis: Basis, machine: Machine, dtype: type
    ) -> "Design":
        """`features` gives φ for a slice of the rows."""
        width, size = basis.directions.shape
        needed = n_rows * size * np.dtype(dtype).itemsize
        machine.require(needed, f"A PSD model of {n_rows:,} rows and {size} features")
        matrix: Floats = np.empty((n_rows, size), dtype)

        def fill(tile: slice) -> None:
            matrix[tile] = features(tile) @ basis.directions

        machine.for_tiles(fill, n_rows, machine.tile_rows(8 * width))
        return cls(matrix, machine)

    def __len__(self) -> int:
        return len(self.matrix)

    def project(self, vectors: Floats) -> Floats:
        """vectors @ Uᵀ"""
        vectors = vectors.astype(self.matrix.dtype, copy=False)
        projections = np.empty((len(vectors), len(self)), vectors.dtype)
        self._per_tile(lambda tile: np.matmul(vectors, self.matrix[tile].T, out=projections[:, tile]))
        return projections

    def pull_back(self, weights: Floats) -> Floats:
        """weights @ U"""
        return self._summed(lambda tile: weights[:, tile] @ self.matrix[tile])

    def moment(self, weights: Floats) -> Floats:
        """Σ wᵢuᵢuᵢᵀ"""
        weights = weights.astype(self.matrix.dtype, copy=False)
        return self._summed(lambda tile: (self.matrix[tile].T * weights[tile]) @ self.matrix[tile])

    def _summed(self, work: Callable[[slice], Floats]) -> Floats:
        first, *others = self._per_tile(work)
        return sum(others, first.astype(np.float64, copy=False))

    def _per_tile(self, work: Callable[[slice], Floats]) -> list[Floats]:
        if self.matrix.nbytes <= _TILE_BYTES:
            return [work(slice(None))]
        return self.machine.map(work, slices(len(self), _TILE_BYTES // self.matrix[0].nbytes))
