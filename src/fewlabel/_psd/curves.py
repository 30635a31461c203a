"""The features of a PSD regression, and the fitted functions on them."""

import numpy as np
from scipy.linalg import block_diag

from fewlabel._arrays import Floats
from fewlabel._compute.machine import Machine
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._psd.convex_problem import Point
from fewlabel._stored import fitted

# Both kinds end in a constant feature, or f would fall to 0 far from the data. This is its entry of K:
# small, so that the overall level is all but free.
_CONSTANT_ROUGHNESS = 0.02


@fitted("GaussianFeatures")
class GaussianFeatures:
    """exp(-‖x - c‖² / (2 width²)) for each centre c."""

    centres: Floats
    width: float
    # Each column is held within its training range. Beyond it, a wide kernel swings like a polynomial.
    low: Floats
    high: Floats

    def __call__(self, rows: Floats) -> Floats:
        values = kernel_matrix("gaussian", self.width, np.clip(rows, self.low, self.high), self.centres)
        return np.column_stack([values, np.ones(len(rows))])

    def kernel(self) -> Floats:
        return block_diag(self(self.centres)[:, :-1], _CONSTANT_ROUGHNESS)


@fitted("GivenFeatures")
class GivenFeatures:
    """The rows' own entries, centred and with a mean squared length of 1."""

    mean: Floats
    length: float

    @classmethod
    def of(cls, rows: Floats) -> "GivenFeatures":
        return cls(rows.mean(axis=0, dtype=float), float(np.sqrt(rows.var(axis=0, dtype=float).sum())) or 1.0)

    def __call__(self, rows: Floats) -> Floats:
        return np.column_stack([(rows - self.mean) / self.length, np.ones(len(rows))])

    def kernel(self) -> Floats:
        return block_diag(np.eye(len(self.mean)), _CONSTANT_ROUGHNESS)


FeatureMap = GaussianFeatures | GivenFeatures


@fitted("Curves")
class Curves:
    """‖factors[k] @ φ(x)‖² for each block k, then linear @ φ(x)."""

    features: FeatureMap
    factors: Floats
    linear: Floats

    def __call__(self, rows: Floats, machine: Machine) -> Floats:
        """(outputs, rows)"""
        point = Point(self.factors, self.linear)
        vectors, outputs = point.vectors, np.empty((len(self.factors) + len(self.linear), len(rows)))

        def fill(tile: slice) -> None:
            outputs[:, tile] = point.outputs(vectors @ self.features(rows[tile]).T)

        machine.for_tiles(fill, len(rows), machine.tile_rows(8 * (vectors.shape[1] + rows.shape[1])))
        return outputs
