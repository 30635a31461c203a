"""Bringing someone else's encoding to a scale on which its moments keep their digits."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._compute.machine import slices
from fewlabel._spectral.features import positive_eigenpairs
from fewlabel._spectral.view_pairs import ViewMoments

# Long enough for an efficient GEMM, and small beside any input that needs streaming.
TILE_ROWS = 2048


@dataclass(frozen=True)
class Centring:
    """x ↦ (x - mean) · factors, in float64. It acts on the last axis."""

    mean: Floats
    factors: Floats

    @classmethod
    def of(cls, array: Floats, *, each_column: bool) -> "Centring":
        """`each_column` evens out the columns' ranges, for results that no invertible map can change."""
        others = tuple(range(array.ndim - 1))
        ranges = array.max(axis=others).astype(np.float64) - array.min(axis=others)
        # A column of rounding errors must not be blown up into a direction of its own.
        varies = ranges > (1e-13 if array.dtype == np.float64 else 1e-6) * ranges.max()
        units = np.where(varies, ranges if each_column else ranges.max(), np.inf)
        return cls(array.mean(axis=others, dtype=np.float64), 1 / units)

    def __call__(self, tile: Floats) -> Floats:
        centred = tile - self.mean
        centred *= self.factors
        return centred


def narrowed(array: Floats) -> Floats:
    """The same distances, up to scale, in no more columns than there are points."""
    if array.shape[-1] ** 2 <= array.size:
        return array
    flat = Centring.of(array, each_column=False)(array).reshape(-1, array.shape[-1])
    variances, vectors = positive_eigenpairs(flat @ flat.T)
    components = vectors * np.sqrt(variances) if len(variances) else flat[:, :1]
    return components.reshape(*array.shape[:-1], -1)


def streamed_moments(views: Floats, centring: Centring) -> ViewMoments:
    tiles = slices(len(views), -(-TILE_ROWS // views.shape[1]))
    return reduce(add, (ViewMoments.of(centring(views[tile])) for tile in tiles))
