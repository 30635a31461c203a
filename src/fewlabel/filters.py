"""How much does each eigenfunction count?

A filter s turns the kernel Σ λᵢ φᵢ(x) φᵢ(z), scaled to λ₁ = 1, into Σ s(λᵢ) φᵢ(x) φᵢ(z).
The faster s falls, the more a fit leans on the few smoothest eigenfunctions.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from fewlabel._arguments import check_count, check_number
from fewlabel._arrays import Floats
from fewlabel._columns.plain_arrays import as_numbers
from fewlabel._errors import InputError
from fewlabel._stored import setting

__all__ = ["Diffusion", "Filter", "Identity", "InverseLaplacian", "Polynomial", "TopD"]


class Filter(ABC):
    def __call__(self, eigenvalues: Floats) -> Floats:
        """s(λ), for eigenvalues in descending order."""
        eigenvalues = np.asarray(eigenvalues, dtype=float)
        return eigenvalues * self._gain(eigenvalues)

    @abstractmethod
    def _gain(self, eigenvalues: Floats) -> Floats:
        """s(λ) / λ, which is what carries a fit over to new rows."""


@setting("Identity")
class Identity(Filter):
    """s(λ) = λ: plain kernel ridge."""

    def _gain(self, eigenvalues: Floats) -> Floats:
        return np.ones_like(eigenvalues)


@setting("Polynomial")
class Polynomial(Filter):
    """s(λ) = c₁λ + c₂λ² + …"""

    coefficients: Sequence[float]

    def __post_init__(self) -> None:
        values = as_numbers(self.coefficients, "coefficients", (1,)).astype(float)
        if (values < 0).any() or not values.any():
            raise InputError(f"coefficients must be numbers ≥ 0, not all zero, got {self.coefficients!r}.")
        object.__setattr__(self, "coefficients", tuple(values.tolist()))

    def _gain(self, eigenvalues: Floats) -> Floats:
        return np.polynomial.polynomial.polyval(eigenvalues, self.coefficients)


@setting("Diffusion")
class Diffusion(Filter):
    """s(λ) = λ^steps: a random walk of that many steps."""

    steps: int

    def __post_init__(self) -> None:
        check_count(self.steps, "steps", 1)

    def _gain(self, eigenvalues: Floats) -> Floats:
        return eigenvalues ** (self.steps - 1)


@setting("InverseLaplacian")
class InverseLaplacian(Filter):
    """s(λ) = λ / (1 - eta·λ): walks of every length, each further step discounted by eta."""

    eta: float

    def __post_init__(self) -> None:
        check_number(self.eta, "eta", least=0, below=1)

    def _gain(self, eigenvalues: Floats) -> Floats:
        return 1 / (1 - self.eta * eigenvalues)


@setting("TopD")
class TopD(Filter):
    """s(λᵢ) = λᵢ for the d largest eigenvalues, and 0 for the rest: kernel PCA."""

    d: int

    def __post_init__(self) -> None:
        check_count(self.d, "d", 1)

    def _gain(self, eigenvalues: Floats) -> Floats:
        return (np.arange(len(eigenvalues)) < self.d).astype(float)
