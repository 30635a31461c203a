"""The prior under which rows that an augmentation confuses are alike."""

from functools import reduce
from operator import add
from typing import Any
from zlib import crc32

import numpy as np
from scipy.spatial.distance import pdist

from fewlabel._arrays import Floats
from fewlabel._compute.machine import Machine, slices
from fewlabel._compute.tiles import kernel_matrix, kernel_product
from fewlabel._spectral.functions import whitener
from fewlabel._spectral.kernels import FeatureKernel, Kernel
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Rows
from fewlabel._spectral.view_pairs import ViewMoments
from fewlabel._stored import fitted, setting
from fewlabel.augment import Augmentation, _check_augmentation, _checked_views, _Stage, _views
from fewlabel.priors._base import KernelPrior, OnColumns
from fewlabel.priors._spaces import Project, raw

_LANDMARKS = 400
_VIEWS_TO_FIT, _FEWEST_VIEWS_PER_ROW = 60_000, 6
_SMALL_TABLE, _VIEWS_OF_SMALL_TABLE = 500, 12_000
_VIEWS_TO_AVERAGE = 48
_FEWEST_COMPONENTS = 32
_RIDGE = 1e-5
_BATCH_VIEWS = 4096


@setting("Views")
class Views(OnColumns, KernelPrior):
    """Rows are alike if an augmentation confuses them.

    k(x, z) = ∫ p(a|x) p(a|z) / p(a) da, where a is a view that `augmentation` makes of a row.
    Its spectrum is estimated from drawn views. `theory.augmentation_spectrum` is exact, for finitely many.

    Parameters
    ----------
    augmentation : Augmentation or callable
        One of `fewlabel.augment`, or a function (X, rng) -> X on the numeric matrix. A model that holds
        your own function cannot be saved.
    """

    augmentation: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_augmentation(self.augmentation)

    def _uses_unlabeled(self) -> bool:
        return True

    def _kernels(self, pool: Pool) -> list[Kernel]:
        space, rng = raw(pool, self.columns), pool.rng("views")
        sample = rng.permutation(space.points[pool.sample()])
        stage = _Stage(sample, space.source, space.continuous)
        landmarks = _views(self.augmentation, sample[np.arange(_LANDMARKS) % len(sample)], stage, rng)
        distances = pdist(landmarks[:200])
        width = 0.7 * float(np.median(distances[distances > 0])) if distances.any() else 1.0
        whiten = whitener(kernel_matrix("gaussian", width, landmarks, landmarks))
        small = len(sample) <= _SMALL_TABLE
        per_row = int(np.clip(_VIEWS_TO_FIT // len(sample), _FEWEST_VIEWS_PER_ROW, 64))
        if small:
            per_row = int(np.clip(_VIEWS_OF_SMALL_TABLE // len(sample), 32, _BATCH_VIEWS))

        def moments(rows: Floats) -> ViewMoments:
            def of(batch: slice) -> ViewMoments:
                views = _views(self.augmentation, rows[batch].repeat(per_row, axis=0), stage, rng)
                encoded = kernel_matrix("gaussian", width, views, landmarks) @ whiten
                return ViewMoments.of(encoded.reshape(-1, per_row, whiten.shape[1]))

            return reduce(add, map(of, slices(len(rows), _BATCH_VIEWS // per_row)))

        # Eigenvalues measured on the views that chose the eigenfunctions would be too high. Half of a small
        # table is not like the other half, so there the same rows give fresh views.
        fit, check = map(moments, (sample, sample) if small else np.array_split(sample, 2))
        count = min(max(2 * pool.resolution.components, _FEWEST_COMPONENTS), len(sample) - 1)
        directions = fit.eigenpairs(_RIDGE)[1][:, :count]
        eigenvalues = check.agreement(directions)
        order = np.argsort(-eigenvalues)[: np.count_nonzero(eigenvalues > 1e-3)]
        coefficients = whiten @ directions[:, order]

        viewer: FixedViews | OwnViews = (
            FixedViews(*self.augmentation._draw(_VIEWS_TO_AVERAGE, stage, rng))
            if isinstance(self.augmentation, Augmentation)
            else OwnViews(self.augmentation)
        )
        route = (*space.route, MeanOverViews(viewer, landmarks, width, coefficients))
        return [FeatureKernel.linear(pool, (*route, _to_spectrum(pool.rows[route], eigenvalues[order])))]


def _to_spectrum(points: Floats, eigenvalues: Floats) -> Project:
    """From rough eigenfunctions and a last column of 1s to √λ times orthonormal ones, constant first."""
    order = np.roll(np.arange(points.shape[1]), 1)
    moments = points[:, order].T @ points[:, order] / len(points)
    # Gram–Schmidt in order, so that each is corrected only by those that are better determined.
    factor = np.linalg.cholesky(moments + 1e-9 * np.eye(len(moments)))
    directions = np.empty_like(moments)
    directions[order] = np.linalg.inv(factor).T * np.sqrt(np.r_[1, eigenvalues])
    return Project(np.zeros(len(moments)), directions)


@fitted("FixedViews")
class FixedViews:
    """The same draws for every row, so that a row's result is a function of that row alone."""

    factors: Floats
    shifts: Floats

    def __call__(self, matrix: Floats) -> Floats:
        return matrix[:, None] * self.factors + self.shifts


@fitted("OwnViews")
class OwnViews:
    """A user's function can only be made repeatable by seeding it from the row."""

    function: Any

    def __call__(self, matrix: Floats) -> Floats:
        copies = matrix[:, None].repeat(_VIEWS_TO_AVERAGE, axis=1)
        seeds = [crc32((row + 0.0).astype(np.float32).tobytes()) for row in matrix]
        pairs = zip(copies, map(np.random.default_rng, seeds), strict=True)
        return np.stack([_checked_views(self.function, rows, rng) for rows, rng in pairs])


@fitted("MeanOverViews")
class MeanOverViews:
    """x ↦ (E[ψ(view) | x], 1), for functions ψ of a view that are sums of Gaussians."""

    viewer: FixedViews | OwnViews
    landmarks: Floats
    width: float
    coefficients: Floats

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        means = np.ones((len(matrix), self.coefficients.shape[1] + 1))
        for batch in slices(len(matrix), _BATCH_VIEWS // _VIEWS_TO_AVERAGE):
            means[batch, :-1] = self._mean(self.viewer(matrix[batch]), rows.machine)
        return means

    def _mean(self, views: Floats, machine: Machine) -> Floats:
        flat = views.reshape(-1, views.shape[2])
        values = kernel_product(
            "gaussian", [self.width], flat, self.landmarks, self.coefficients[None], machine, precise=True
        )
        return values.reshape(*views.shape[:2], values.shape[1]).mean(axis=1)
