"""Radial and sparse kernels, evaluated a tile of rows at a time."""

from collections.abc import Sequence
from itertools import pairwise
from math import e, log2
from typing import Literal

import numpy as np
from numpy.lib.introspect import opt_func_info
from scipy.sparse import csr_array

from fewlabel._arrays import Floats
from fewlabel._compute.machine import NUMPY, Array, Device, Machine, slices

Shape = Literal["gaussian", "matern", "laplace"]

# Up to here float64 costs next to nothing, and one row gives the same digits alone as in a batch.
_SMALL_BATCH = 512
# With AVX-512, NumPy's float32 exp2 takes half the time of its exp. Without, it takes several times as long.
_QUICK_EXP2 = any(
    not loop["current"].startswith("baseline")
    for loop in opt_func_info("^exp2$", "float32").get("exp2", {}).values()
)
# Below this, float32 powers and their products near the denormal numbers, which are many times slower.
_LEAST_EXPONENT = -64.0
_GATHERED_ENTRIES = 2**18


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
        self._dtype, self._unit = getattr(self._xp, dtype.__name__), float(widths[0])
        self._ratios = [float(widths[0] / width) ** (2 if shape == "gaussian" else 1) for width in widths]
        self._single = dtype is np.float32
        # Exponents are in the units of the power that is taken, and a Matérn value is too high by that unit.
        base_two = self._single and _QUICK_EXP2
        self._power = np.exp2 if base_two else self._xp.exp
        self._per_nat = log2(e) if base_two else 1.0
        self._unit /= self._per_nat ** (0.5 if shape == "gaussian" else 1)
        self.factor = 1 / self._per_nat if shape == "matern" else 1.0
        # Far from the origin, ‖x‖² - 2x·z + ‖z‖² loses every digit. A shift leaves distances alone.
        origin = centres.mean(axis=0, dtype=np.float64)
        if np.abs(origin).max(initial=0) < min(1e3 * self._unit, 1e30):
            origin = origin.astype(dtype)  # so that float32 rows are not widened
        centres = np.subtract(centres, origin, dtype=np.float64) / self._unit
        norms = np.vecdot(centres, centres)
        self._radius = float(np.sqrt(norms.max(initial=0)))
        if shape != "laplace":
            # With the norms as two more columns, one GEMM gives the scaled squared distances.
            folded = np.vstack([-2 * centres.T, np.ones_like(norms), norms])
            centres = (folded * (-0.5 if shape == "gaussian" else 3)).astype(dtype, order="C")
        self._origin, self._centres = device.put(origin), device.put(centres)

    def prepare(self, rows: Floats) -> Array:
        """The rows on the device, in the centres' frame, and with their norms where a GEMM will take them."""
        xp = self._xp
        # Past this a kernel is 0 anyway, and a square would overflow float32.
        most = min(1e12 * self._unit, float(xp.finfo(self._dtype).max))
        scaled = (self._device.put(rows) - self._origin).clip(-most, most)
        scaled /= self._unit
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

    def may_underflow(self, prepared: Array) -> bool:
        """Whether some of these rows may be far enough from a centre for `values` to need its floor."""
        if not self._single or self._shape == "laplace":
            return self._single
        reach = float(prepared[:, -2].max()) ** 0.5 + self._radius
        exponent = reach**2 / 2 if self._shape == "gaussian" else 3**0.5 * reach
        return -exponent * max(self._ratios) < _LEAST_EXPONENT

    def values(self, exponents: Array, width: int, floor: bool = False) -> Array:
        """The kernel ÷ `factor`, at the width of that index. Ask for 0 last: it overwrites `exponents`."""
        xp, scaled = self._xp, exponents * self._ratios[width] if width else exponents
        if floor:
            scaled.clip(_LEAST_EXPONENT, np.inf, out=scaled)
        if self._shape != "matern":
            return self._power(scaled, out=scaled)
        decay = self._power(scaled)
        return xp.multiply(xp.subtract(self._per_nat, scaled, out=scaled), decay, out=scaled)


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
    ready: dict[object, RadialTiles] | None = None,
) -> Floats:
    """Σ_w K_w(rows, centres) @ coefficients[w], without ever holding more than a tile of K.

    `ready` keeps the centres between calls, since preparing them costs more than a few rows do.
    """
    device = machine.device
    dtype = np.float64 if precise or len(rows) <= _SMALL_BATCH else device.quick_dtype
    product = np.empty((len(rows), coefficients.shape[2]))
    ready, key = {} if ready is None else ready, (dtype, device)
    tiles = ready[key] = ready.get(key) or RadialTiles(shape, centres, widths, dtype, device)
    factors = device.put((tiles.factor * coefficients).astype(dtype))

    def fill(block: slice) -> None:
        # Small array operations hold the interpreter's lock, so they are done for many tiles at once.
        prepared = tiles.prepare(rows[block])
        sums = device.xp.zeros(product[block].shape, dtype=device.xp.float64, device=prepared.device)
        floor = tiles.may_underflow(prepared)
        for tile in slices(len(prepared), tile_rows):
            exponents = tiles.exponents(prepared[tile])
            for width in reversed(range(len(widths))):
                sums[tile] += tiles.values(exponents, width, floor) @ factors[width]
        product[block] = device.fetch(sums)

    with machine.on_device() as tiler:
        sum_bytes = 8 * product.shape[1]
        tile_rows = tiler.tile_rows((len(centres) + rows.shape[1]) * np.dtype(dtype).itemsize + sum_bytes)
        block_rows = tiler.tile_rows(32 * (rows.shape[1] + 2) + sum_bytes)
        tiler.for_tiles(fill, len(rows), max(tile_rows, block_rows))
    return product


def sparse_product(left: csr_array, right: csr_array) -> Floats:
    """`left @ right` as a dense array, in the type of `right`.

    The rows of `right` that a row of `left` names are scaled and strung together, and `toarray` adds up
    the repeated columns. That is three times as fast as building a sparse result first.
    """
    product = np.empty((left.shape[0], right.shape[1]), right.dtype)
    sizes = right.indptr[left.indices + 1] - right.indptr[left.indices]
    starts = np.r_[0, np.cumsum(sizes)][left.indptr]
    cuts = np.flatnonzero(np.diff(starts[:-1] // _GATHERED_ENTRIES, prepend=-1))
    for start, stop in pairwise([*cuts, len(product)]):
        own = slice(left.indptr[start], left.indptr[stop])
        gathered, part = right[left.indices[own]], product[start:stop]
        gathered.data *= left.data[own].repeat(sizes[own])
        bounds = (starts[start : stop + 1] - starts[start]).astype(gathered.indptr.dtype)
        csr_array((gathered.data, gathered.indices, bounds), part.shape).toarray(out=part)
    return product
