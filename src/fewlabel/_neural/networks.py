"""A trained encoder as arrays, evaluated with NumPy."""

from typing import Protocol

import numpy as np

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._spectral.functions import Function
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel.priors._views import FixedViews, OwnViews

_CLIP_DEVIATIONS = 4.0
_BIN_EDGES = (0.02, 0.25, 0.5, 0.75, 0.98)
# Wider tables are pixels or embeddings, whose columns mean little one by one.
_MOST_BINNED_COLUMNS = 256
_MOST_DEVIATIONS = 1e6
_TILE_ROWS, _FLOAT64_ROWS = 1024, 512
_TILE_ROWS_WITH_VIEWS = 32


class Network(Protocol):
    def __call__(self, matrix: Floats, /, *, precise: bool) -> Floats: ...


@fitted("BinEmbedding")
class BinEmbedding:
    """Softly clipped z-scores, and for each quantity a ramp from -1 to 1 across each quartile.

    The ramps let the first layer bend a column, and resolve the bulk of a skewed one.
    """

    origin: Floats
    scale: Floats
    binned: Ints  # per ramp, its column
    middles: Floats
    slopes: Floats
    limit: float = 4.0  # of the clipped z-scores

    @classmethod
    def fit(cls, sample: Floats, continuous: Bools) -> "BinEmbedding":
        origin, deviations = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
        # Scaled to unit variance, a rare category's code would drown the other columns.
        scale = np.where(continuous & (deviations > 1e-7 * np.abs(origin)), deviations, 1.0)
        columns = np.flatnonzero(continuous & (continuous.sum() <= _MOST_BINNED_COLUMNS))
        values = _clipped((sample - origin) / scale, _CLIP_DEVIATIONS)
        edges = np.quantile(values, _BIN_EDGES, axis=0, method="lower").T[columns]
        widths = np.diff(edges, axis=1)
        kept = widths > 1e-3
        kept &= kept.sum(axis=1, keepdims=True) > 1
        middles = edges[:, :-1] + widths / 2
        return cls(
            origin, scale, columns[kept.nonzero()[0]], middles[kept], 2 / widths[kept], _CLIP_DEVIATIONS
        )

    @property
    def width(self) -> int:
        return len(self.origin) + len(self.binned)

    def __call__(self, matrix: Floats, dtype: type) -> Floats:
        values: Floats = _clipped((matrix - self.origin) / self.scale, self.limit).astype(dtype)
        ramps = (values[:, self.binned] - self.middles.astype(dtype)) * self.slopes.astype(dtype)
        return np.hstack([values, ramps.clip(-1, 1)])


@fitted("TableNetwork")
class TableNetwork:
    """Dense layers with SiLU between them."""

    embedding: BinEmbedding
    weights: tuple[Floats, ...]  # (inputs, outputs) each
    biases: tuple[Floats, ...]

    def __call__(self, matrix: Floats, *, precise: bool) -> Floats:
        values = self.embedding(matrix, np.float64 if precise else np.float32)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if depth:
                values /= 2  # x·sigmoid(x) = (x/2)(1 + tanh(x/2)), which cannot overflow
                values += values * np.tanh(values)
            values = values @ weight
            values += bias
        return values


@fitted("NeuralFunction")
class NeuralFunction(Function):
    """(E[network(view) | x] - origin) @ directions. Without viewers, a row is its own view."""

    columns: Ints
    network: Network
    viewers: tuple[FixedViews | OwnViews, ...]
    shares: tuple[float, ...]  # of the viewers
    origin: Floats
    directions: Floats

    def __call__(self, rows: Rows) -> Floats:
        return (self.outputs(rows.matrix) - self.origin) @ self.directions

    def outputs(self, matrix: Floats) -> Floats:
        precise = len(matrix) <= _FLOAT64_ROWS
        tiles = slices(len(matrix), _TILE_ROWS_WITH_VIEWS if self.viewers else _TILE_ROWS)
        return np.vstack([self._mean(matrix[tile][:, self.columns], precise) for tile in tiles])

    def _mean(self, rows: Floats, precise: bool) -> Floats:
        if not self.viewers:
            return self.network(rows, precise=precise).astype(np.float64)
        means = []
        for viewer in self.viewers:
            views = viewer(rows)
            outputs = self.network(views.reshape(-1, rows.shape[1]), precise=precise)
            means.append(outputs.reshape(*views.shape[:2], -1).mean(axis=1, dtype=np.float64))
        return np.tensordot(self.shares, means, 1)


def _clipped(z_scores: Floats, limit: float) -> Floats:
    z_scores = z_scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    return z_scores / np.sqrt(1 + np.square(z_scores / limit))
