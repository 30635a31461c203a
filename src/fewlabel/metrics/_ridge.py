"""The linear probe's ridge regression, at every penalty from one SVD."""

import numpy as np

from fewlabel._arrays import Floats

# In units of the encoding's total variance, so that its overall scale changes nothing.
PENALTIES = np.geomspace(1e-4, 1e3, 15)


class Ridge:
    """Minimises Σ‖wᵀz + b - y‖² + penalty·‖w‖². The fitted values are H y, with H = Q·diag(shrink)·Qᵀ."""

    def __init__(self, Z: Floats) -> None:
        self._mean = Z.mean(axis=0, dtype=np.float64)
        vectors, singular, axes = np.linalg.svd(Z - self._mean, full_matrices=False)
        kept = singular > max(1e-7 * singular[0], 1e-13 * len(Z) * np.abs(self._mean).max())
        self._slopes = axes[kept].T / singular[kept]
        shares = np.square(singular[kept] / np.linalg.norm(singular[kept]))
        # The intercept is one more direction, which is never shrunk.
        self._vectors = np.column_stack([np.full(len(Z), len(Z) ** -0.5), vectors[:, kept]])
        self._shrink = np.ones((len(PENALTIES), 1 + len(shares)))
        self._shrink[:, 1:] = shares / (shares + PENALTIES[:, None] / len(Z))
        self._slack = 1 - self._shrink @ np.square(self._vectors).T

    def left_out(self, targets: Floats, penalty: int) -> Floats:
        """Each row as predicted from the others, at the penalty of that index."""
        fitted = self._vectors @ (self._shrink[penalty, :, None] * (self._vectors.T @ targets))
        return targets - (targets - fitted) / self._slack[penalty, :, None]

    def predict(self, Z: Floats, targets: Floats, penalty: int) -> Floats:
        shrunk = self._shrink[penalty, 1:, None] * (self._vectors[:, 1:].T @ targets)
        return (Z - self._mean) @ (self._slopes @ shrunk) + targets.mean(axis=0)

    def expected_squares(self, covariance: Floats) -> Floats:
        """(penalties, rows): the mean squared left-out residual, over random targets of this covariance.

        That is the diagonal of (I - H) C (I - H), over (1 - Hᵢᵢ)².
        """
        crossed = covariance @ self._vectors
        inner = self._vectors.T @ crossed
        shrunk = self._shrink[:, None, :] * self._vectors
        squares = covariance.diagonal() + np.einsum("pij,pij->pi", shrunk, shrunk @ inner - 2 * crossed)
        return squares / np.square(self._slack)
