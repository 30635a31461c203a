"""Radial kernels, evaluated a tile of rows at a time."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from fewlabel._arrays import Floats
from fewlabel._compute.machine import Machine, slices

Shape = Literal["gaussian", "matern", "laplace"]

# Up to here float64 costs next to nothing, and one row gives the same digits alone as in a batch.
SMALL_BATCH = 512


class RadialTiles:
    """Kernel values between any rows and fixed centres, at several widths that share the distances.

    gaussian: exp(-‖x - z‖² / (2 width²))
    matern:   (1 + r) exp(-r), with r = √3 ‖x - z‖ / width
    laplace:  exp(-‖x - z‖₁ / width)
    """

    def __init__(self, shape: Shape, centres: Floats, widths: Sequence[float], dtype: type) -> None:
        self._shape, self._dtype = shape, dtype
        # Far from the origin, ‖x‖² - 2x·z + ‖z‖² loses every digit. A shift leaves distances alone.
        self._origin = centres.mean(axis=0, dtype=np.float64)
        self._unit = widths[0]
        self._ratios = [(widths[0] / width) ** (2 if shape == "gaussian" else 1) for width in widths]
        self._centres = (centres - self._origin) / self._unit
        if shape != "laplace":
            # With the norms as two more columns, one GEMM gives the scaled squared distances.
            norms = np.einsum("ij,ij->i", self._centres, self._centres)
            folded = np.vstack([-2 * self._centres.T, np.ones_like(norms), norms])
            self._folded: Floats = (folded * (-0.5 if shape == "gaussian" else 3)).astype(dtype)

    def prepare(self, rows: Floats) -> Floats:
        """The rows in the centres' frame, and with their norms where a GEMM will take them."""
        # Past this a kernel is 0 anyway, and a square would overflow float32.
        scaled = ((rows - self._origin) * (1 / self._unit)).clip(-1e12, 1e12)
        if self._shape == "laplace":
            return scaled
        padded: Floats = np.ones((len(rows), rows.shape[1] + 2), self._dtype)
        padded[:, :-2] = scaled
        padded[:, -2] = np.einsum("ij,ij->i", padded[:, :-2], padded[:, :-2])
        return padded

    def exponents(self, prepared: Floats) -> Floats:
        """What the first width's kernel takes the exponential of."""
        if self._shape == "laplace":
            distances = cdist(prepared, self._centres, "cityblock")
            return np.negative(distances, dtype=self._dtype, casting="same_kind")
        tile = prepared @ self._folded
        if self._shape == "matern":
            # Equal rows can round below zero.
            np.negative(np.sqrt(np.abs(tile, out=tile), out=tile), out=tile)
        return tile

    def values(self, exponents: Floats, width: int) -> Floats:
        """The kernel at the width of that index. Index 0 overwrites `exponents`, so ask for it last."""
        scaled = exponents * self._ratios[width] if width else exponents
        if self._shape != "matern":
            return np.exp(scaled, out=scaled)
        decay = np.exp(scaled)
        return np.multiply(np.subtract(1, scaled, out=scaled), decay, out=scaled)


def kernel_matrix(shape: Shape, width: float, rows: Floats, centres: Floats) -> Floats:
    """The (rows, centres) kernel matrix, in float64."""
    tiles = RadialTiles(shape, centres, [width], np.float64)
    return tiles.values(tiles.exponents(tiles.prepare(rows)), 0)


def kernel_product(
    shape: Shape,
    widths: Sequence[float],
    rows: Floats,
    centres: Floats,
    coefficients: Floats,
    machine: Machine,
    *,
    precise: bool = False,
) -> Floats:
    """Σ_w K_w(rows, centres) @ coefficients[w], without ever holding more than a tile of K."""
    dtype = np.float64 if precise or len(rows) <= SMALL_BATCH else np.float32
    tiles = RadialTiles(shape, centres, widths, dtype)
    coefficients = coefficients.astype(dtype)
    product = np.zeros((len(rows), coefficients.shape[2]))

    tile_rows = machine.tile_rows((len(centres) + rows.shape[1]) * coefficients.itemsize)

    def add_block(block: slice) -> None:
        # Small array operations hold the interpreter's lock, so they are done for many tiles at once.
        prepared, sums = tiles.prepare(rows[block]), product[block]
        for tile in slices(len(prepared), tile_rows):
            exponents = tiles.exponents(prepared[tile])
            for width in reversed(range(len(widths))):
                sums[tile] += tiles.values(exponents, width) @ coefficients[width]

    machine.for_tiles(add_block, len(rows), max(tile_rows, machine.tile_rows(32 * (rows.shape[1] + 2))))
    return product
