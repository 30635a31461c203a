"""Priors under which near rows are alike."""

from dataclasses import dataclass
from typing import ClassVar

from fewlabel._arguments import check_number
from fewlabel._compute.tiles import Shape
from fewlabel._spectral.kernels import FeatureKernel, Kernel, RadialKernel
from fewlabel._spectral.pool import Pool
from fewlabel._stored import setting
from fewlabel.priors._base import InSpace, KernelPrior
from fewlabel.priors._spaces import Space


def radial(space: Space, shape: Shape, distances: float) -> RadialKernel:
    """The kernel whose width is that many typical distances."""
    typical = space.typical_distance("cityblock" if shape == "laplace" else "euclidean")
    return RadialKernel(space.pool, space.route, shape, distances * typical)


@dataclass(frozen=True)
class _Radial(InSpace, KernelPrior):
    """A kernel that falls with distance.

    Parameters
    ----------
    bandwidth : float, optional
        The kernel's width, in the units of the space. By default the labels choose among a few
        multiples of the typical distance between rows.
    """

    bandwidth: float | None = None

    _shape: ClassVar[Shape]
    _distances: ClassVar[tuple[float, ...]]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bandwidth is not None:
            check_number(self.bandwidth, "bandwidth", above=0)

    def _kernels(self, pool: Pool) -> list[Kernel]:
        space = self._space(pool)
        if self.bandwidth is not None:
            return [RadialKernel(pool, space.route, self._shape, float(self.bandwidth))]
        return [radial(space, self._shape, distances) for distances in self._distances]


@setting("Gaussian")
class Gaussian(_Radial):
    """Near rows are alike: k(x, z) = exp(-‖x - z‖² / (2 bandwidth²)).

    Examples
    --------
    >>> from fewlabel import SpectralClassifier, priors
    >>> X, y = [[1.2], [1.4], [7.9], [8.3]], ["ash", None, "oak", None]
    >>> prior = priors.Gaussian(bandwidth=1.0)
    >>> SpectralClassifier(prior).fit(X, y).predict([[1.3], [8.0]]).tolist()
    ['ash', 'oak']
    """

    _shape = "gaussian"
    _distances = (0.7, 0.175, 0.35, 1.4, 2.8)


@setting("Laplace")
class Laplace(_Radial):
    """k(x, z) = exp(-‖x - z‖₁ / bandwidth). Like trees, it suits effects that act column by column."""

    _shape = "laplace"
    _distances = (1.5, 0.5, 6.0)


@setting("Matern")
class Matern(_Radial):
    """Rougher than `Gaussian`: k(x, z) = (1 + r) exp(-r), with r = √3 ‖x - z‖ / bandwidth."""

    _shape = "matern"
    _distances = (1.0, 0.4, 2.5, 6.0)


@setting("Linear")
class Linear(InSpace, KernelPrior):
    """The target is linear in the columns: k(x, z) = x·z."""

    def _kernels(self, pool: Pool) -> list[Kernel]:
        return [FeatureKernel.linear(pool, self._space(pool).route)]
