"""From a network's outputs, which only span the eigenfunctions, to the eigenfunctions in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._spectral.features import positive_eigenpairs, whitener
from fewlabel._spectral.view_pairs import ViewMoments

# What varies by less than this share of the terms that make it up is float32's rounding.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Ordering:
    eigenvalues: Floats  # descending
    directions: tuple[Floats, ...]  # per tower: (outputs, eigenvalues)

    @classmethod
    def ordered(cls, eigenvalues: Floats, *directions: Floats) -> "Ordering":
        order = np.argsort(-eigenvalues, kind="stable")
        return cls(eigenvalues[order], tuple(matrix[:, order] for matrix in directions))


def mixed(moments: Sequence[ViewMoments], shares: Floats) -> ViewMoments:
    """The moments when each row's views come from one member, drawn by its share."""
    parts = zip(*((member.mean, member.own, member.paired) for member in moments), strict=True)
    return ViewMoments(moments[0].rows, *(np.tensordot(shares, part, 1) for part in parts))


def of_views(trained: ViewMoments, held_out: ViewMoments, count: int) -> Ordering:
    """Eigenvalues measured on the rows that chose the eigenfunctions would be too high."""
    directions = trained.eigenpairs()[1][:, :count]
    return Ordering.ordered(held_out.agreement(directions), directions)


def of_pairs(trained: Floats, held_out: Floats, count: int) -> Ordering:
    """Canonical correlation analysis, given covariances of two towers' outputs side by side: λ = ρ²."""
    first, second = slice(len(trained) // 2), slice(len(trained) // 2, None)
    whiten_first, whiten_second = whitener(trained[first, first]), whitener(trained[second, second])
    between = whiten_first.T @ trained[first, second] @ whiten_second
    left, _, right = np.linalg.svd(between, full_matrices=False)
    a, b = whiten_first @ left[:, :count], whiten_second @ right[:count].T

    def moment(u: Floats, block: Floats, v: Floats) -> Floats:
        return np.einsum("ij,ij->j", u, block @ v)

    variances = moment(a, held_out[first, first], a) * moment(b, held_out[second, second], b)
    correlations = moment(a, held_out[first, second], b) / np.sqrt(np.maximum(variances, 1e-300))
    return Ordering.ordered(correlations.clip(0, 1) ** 2, a, b)


def of_factors(outputs: Floats, unit: float, count: int) -> Ordering:
    """The eigenpairs of the centred kernel unit · outputs(x)·outputs(z)."""
    centred = outputs - outputs.mean(axis=0)
    eigenvalues, directions = positive_eigenpairs(centred.T @ centred / len(centred), count)
    return Ordering(unit * eigenvalues, (directions,))


def whitened(outputs: Floats, directions: Floats) -> Floats:
    """Directions along which the outputs have unit variance and no correlation; 0 where they have collapsed.

    Gram–Schmidt in order, so that each is corrected only by those that are better determined.
    """
    centred, sizes = outputs - outputs.mean(axis=0), np.sqrt(np.square(outputs).mean(axis=0))
    # Through R, the products lose half as many digits as through the covariance.
    root = np.linalg.qr(centred / np.sqrt(len(centred)), mode="r")
    result = np.zeros_like(directions)
    for index, direction in enumerate(directions.T):
        rest = direction - result @ ((root @ result).T @ (root @ direction))
        deviation = np.linalg.norm(root @ rest)
        if deviation > _ROUNDING * sizes @ np.maximum(np.abs(direction), np.abs(rest)):
            result[:, index] = rest / deviation
    return result
