"""Radial kernels, evaluated a tile of rows at a time."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._compute.devices import NUMPY, Array, Device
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

    def __init__(
        self, shape: Shape, centres: Floats, widths: Sequence[float], dtype: type, device: Device = NUMPY
    ) -> None:
        self._shape, self._device, self._xp = shape, device, device.xp
        self._dtype, self._unit = getattr(self._xp, dtype.__name__), widths[0]
        self._ratios = [(widths[0] / width) ** (2 if shape == "gaussian" else 1) for width in widths]
        # Far from the origin, ‖x‖² - 2x·z + ‖z‖² loses every digit. A shift leaves distances alone.
        origin = centres.mean(axis=0, dtype=np.float64)
        centres = (centres - origin) / self._unit
        if shape != "laplace":
            # With the norms as two more columns, one GEMM gives the scaled squared distances.
            norms = np.einsum("ij,ij->i", centres, centres)
            folded = np.vstack([-2 * centres.T, np.ones_like(norms), norms])
            centres = (folded * (-0.5 if shape == "gaussian" else 3)).astype(dtype)
        self._origin, self._centres = device.put(origin), device.put(centres)

    def prepare(self, rows: Floats) -> Array:
        """The rows on the device, in the centres' frame, and with their norms where a GEMM will take them."""
        xp = self._xp
        # Past this a kernel is 0 anyway, and a square would overflow float32.
        scaled = xp.clip((self._device.put(rows) - self._origin) * (1 / self._unit), -1e12, 1e12)
        if self._shape == "laplace":
            return scaled
        padded = xp.ones((len(rows), rows.shape[1] + 2), dtype=self._dtype, device=scaled.device)
        padded[:, :-2] = scaled
        padded[:, -2] = xp.vecdot(padded[:, :-2], padded[:, :-2])
        return padded

    def exponents(self, prepared: Array) -> Array:
        """What the first width's kernel takes the exponential of."""
        xp = self._xp
        if self._shape == "laplace":
            tile = xp.astype(self._device.l1_distances(prepared, self._centres), self._dtype, copy=False)
            return xp.negative(tile, out=tile)
        tile = prepared @ self._centres
        if self._shape == "matern":
            # Equal rows can round below zero.
            xp.negative(xp.sqrt(xp.abs(tile, out=tile), out=tile), out=tile)
        return tile

    def values(self, exponents: Array, width: int) -> Array:
        """The kernel at the width of that index. Index 0 overwrites `exponents`, so ask for it last."""
        xp, scaled = self._xp, exponents * self._ratios[width] if width else exponents
        if self._shape != "matern":
            return xp.exp(scaled, out=scaled)
        decay = xp.exp(scaled)
        return xp.multiply(xp.subtract(1, scaled, out=scaled), decay, out=scaled)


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
    device = machine.device
    dtype = np.float64 if precise or len(rows) <= SMALL_BATCH else device.quick_dtype
    product = np.empty((len(rows), coefficients.shape[2]))
    tiles = RadialTiles(shape, centres, widths, dtype, device)
    factors = device.put(coefficients.astype(dtype))

    def fill(block: slice) -> None:
        # Small array operations hold the interpreter's lock, so they are done for many tiles at once.
        prepared = tiles.prepare(rows[block])
        sums = device.xp.zeros(product[block].shape, dtype=device.xp.float64, device=prepared.device)
        for tile in slices(len(prepared), tile_rows):
            exponents = tiles.exponents(prepared[tile])
            for width in reversed(range(len(widths))):
                sums[tile] += tiles.values(exponents, width) @ factors[width]
        product[block] = device.fetch(sums)

    with machine.on_device() as tiler:
        sum_bytes = 8 * product.shape[1]
        tile_rows = tiler.tile_rows((len(centres) + rows.shape[1]) * np.dtype(dtype).itemsize + sum_bytes)
        block_rows = tiler.tile_rows(32 * (rows.shape[1] + 2) + sum_bytes)
        tiler.for_tiles(fill, len(rows), max(tile_rows, block_rows))
    return product
