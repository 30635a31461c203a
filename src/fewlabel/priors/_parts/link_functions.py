"""Fitted functions of a row's links to the training rows."""

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._spectral.functions import Function
from fewlabel._spectral.rows import Links, Rows
from fewlabel._stored import fitted


@fitted("LinkSum")
class LinkSum(Function):
    centres: Ints
    coefficients: Floats

    def __call__(self, rows: Rows) -> Floats:
        return links_of(rows)[:, self.centres] @ self.coefficients


@fitted("LinkMean")
class LinkMean(Function):
    """The weighted mean of `values` over the nodes that a row links to; 0 without links."""

    values: Floats

    def __call__(self, rows: Rows) -> Floats:
        links = links_of(rows)
        degrees = links.sum(axis=1)
        return links @ self.values / np.where(degrees > 0, degrees, 1)[:, None]

    def merged(self, other: Function) -> Function | None:
        return LinkMean(self.values + other.values) if isinstance(other, LinkMean) else None


@fitted("Decoded")
class Decoded(Function):
    inner: Function
    codes: Floats  # (outputs, those of `inner`)

    def __call__(self, rows: Rows) -> Floats:
        return self.inner(rows) @ self.codes.T


@fitted("Ratio")
class Ratio(Function):
    """mean + sums / total, where the last of the sums is the total. Little evidence leaves the mean."""

    sums: Function
    mean: Floats
    little: float

    def __call__(self, rows: Rows) -> Floats:
        sums = self.sums(rows)
        return self.mean + sums[:, :-1] / (np.abs(sums[:, -1:]) + self.little)


@fitted("Sharpened")
class Sharpened(Function):
    """Multiplies a small deviation from the mean by `gain`, and leaves one of a label's `size` as it is."""

    inner: Ratio
    gain: float
    size: float

    def __call__(self, rows: Rows) -> Floats:
        deviations = self.inner(rows) - self.inner.mean
        shares = np.minimum(np.square(deviations / self.size).sum(axis=1, keepdims=True), 1)
        return self.inner.mean + self.gain * deviations / np.sqrt(1 + (self.gain**2 - 1) * shares)


def links_of(rows: Rows) -> Links:
    if rows.links is None:
        raise TypeError("These rows came without links.")
    return rows.links
