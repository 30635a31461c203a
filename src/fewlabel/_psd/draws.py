"""Exact draws from a PSD density. Its mixture has negative weights, so picking a component will not do."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from fewlabel._arrays import Floats
from fewlabel._compute.machine import Machine
from fewlabel._psd.density import Density

_MOST_PROPOSALS_PER_DRAW = 3000  # about where inverting the CDF becomes the cheaper way
_BATCH = 8192
_BISECTIONS = 50


def sample(density: Density, count: int, rng: np.random.Generator, machine: Machine) -> Floats:
    if density.tilted is None:
        return density.origin + _from_bumps(density, count, rng, machine) * density.units
    bumps = replace(density, factor=density.factor / np.sqrt(density.weights().sum()))
    tilted, draws = rng.random(count) < density.tilted.mass, np.empty((count, len(density.units)))
    draws[tilted] = density.tilted.sample(int(tilted.sum()), rng)
    draws[~tilted] = _from_bumps(bumps, int((~tilted).sum()), rng, machine)
    return density.origin + draws * density.units


def _from_bumps(density: Density, count: int, rng: np.random.Generator, machine: Machine) -> Floats:
    cheap = not count or np.abs(density.weights()).sum() <= _MOST_PROPOSALS_PER_DRAW
    return by_rejection(density, count, rng) if cheap else by_inversion(density, count, rng, machine)


def by_rejection(density: Density, count: int, rng: np.random.Generator) -> Floats:
    """Proposes from vᵀ|A|v, an ordinary mixture that lies above vᵀAv everywhere."""
    bumps, weights = density.bumps, np.abs(density.weights()).ravel()
    ceiling, shares = np.abs(density.factor.T @ density.factor), weights / weights.sum()
    draws, done = np.empty((count, len(density.units))), 0
    while done < count:
        size = min(int(1.2 * weights.sum() * (count - done)) + 16, _BATCH)
        pairs = np.array(np.divmod(rng.choice(len(shares), size, p=shares), len(bumps)))
        precisions = 1 / bumps.variances[pairs]
        sums = precisions.sum(axis=0)
        proposed = rng.normal((bumps.centres[pairs] * precisions).sum(axis=0) / sums, np.sqrt(2 / sums))
        values = bumps.values(proposed)[0]
        heights = rng.random(size) * np.einsum("ij,ij->i", values @ ceiling, values)
        accepted = proposed[heights < np.square(values @ density.factor.T).sum(axis=1)][: count - done]
        draws[done : done + len(accepted)] = accepted
        done += len(accepted)
    return draws


def by_inversion(density: Density, count: int, rng: np.random.Generator, machine: Machine) -> Floats:
    """Draws a column at a time, from its CDF given the earlier ones."""
    bumps, draws = density.bumps, rng.random((count, len(density.units)))

    def invert(tile: slice) -> None:
        for column in range(draws.shape[1]):
            earlier = bumps.on(slice(column)).values(draws[tile, :column])[0]
            later = density.factor.T @ density.factor * bumps.on(slice(column, None)).overlaps()
            weights = (earlier[:, :, None] * later * earlier[:, None, :]).reshape(len(earlier), -1)
            means, variances = bumps.products(column)
            draws[tile, column] = _quantiles(draws[tile, column], weights, means.ravel(), variances.ravel())

    machine.for_tiles(invert, count, machine.tile_rows(8 * len(bumps) ** 2, at_least=1))
    return draws


def _quantiles(levels: Floats, weights: Floats, means: Floats, variances: Floats) -> Floats:
    """Of one signed normal mixture per row of `weights`."""
    widths, masses = np.sqrt(variances), levels * weights.sum(axis=1)
    low, high = (
        np.full(len(levels), end) for end in ((means - 9 * widths).min(), (means + 9 * widths).max())
    )
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        below = np.einsum("ij,ij->i", weights, ndtr((middle[:, None] - means) / widths)) < masses
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return (low + high) / 2
