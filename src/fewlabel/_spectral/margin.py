"""Kernel classifiers with a loss of the margin, and their held-out logits by folds."""

from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from fewlabel._arrays import Floats, Ints
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.ridge import RidgePath, Solution
from fewlabel.losses import _MarginLoss

_MOST_DIRECTIONS = 200
_ITERATIONS = 40


def fit_margins(
    features: Floats,
    targets: Floats,
    weights: Floats,
    penalties: Floats,
    loss: _MarginLoss,
    factors: Floats,
    iterations: int = _ITERATIONS,
) -> Floats:
    """Minimises Σ wᵢ loss(factorᵢ · marginᵢ) + penalty·‖β‖²/2, for each row of `weights` with its penalty.

    The margin is the true class's logit less the log-sum-exp of the others. The last feature is the
    constant, and next to free. All the problems share their GEMMs. Returns (classes, problems, features).
    """
    n_classes, (n_problems, n_rows) = targets.shape[1], weights.shape
    own = targets.T[:, None, :] > 0
    ridge = penalties[:, None] * np.r_[np.ones(features.shape[1] - 1), 1e-2]
    # The features are nearly orthogonal, so scaling each by its rough curvature whitens the problem.
    scales = 1 / np.sqrt(0.2 * weights @ np.square(features) + ridge)

    def objective(flat: Floats) -> tuple[float, Floats]:
        slopes = flat.reshape(n_classes, n_problems, -1) * scales
        logits = (slopes.reshape(-1, features.shape[1]) @ features.T).reshape(n_classes, n_problems, n_rows)
        others = np.where(own, -np.inf, logits)
        best = others.max(axis=0)
        shares = np.exp(others - best)
        total = shares.sum(axis=0)
        losses, by_margin = loss(factors * ((own * logits).sum(axis=0) - best - np.log(total)))
        by_logit = (weights * factors * by_margin) * (own - shares / total)
        gradient = (by_logit.reshape(-1, n_rows) @ features).reshape(slopes.shape) + ridge * slopes
        return np.vdot(weights, losses) + np.vdot(ridge * slopes, slopes) / 2, (gradient * scales).ravel()

    options = {"maxiter": iterations, "maxcor": 5, "ftol": 1e-15, "gtol": 1e-12}
    start = np.zeros(n_classes * scales.size)
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    return best.reshape(n_classes, n_problems, -1) * scales


class MarginPath:
    """The counterpart of `RidgePath` for a margin loss, on the kernel's leading directions."""

    penalties: Floats = np.logspace(-3, 1.5, 6)

    def __init__(
        self, kernel: Kernel, labels: Labels, loss: _MarginLoss, penalties: Floats | None = None
    ) -> None:
        self.penalties = self.penalties if penalties is None else penalties
        self._labels, self._loss = labels, loss
        self._ridge = RidgePath(kernel, labels)
        self._features = np.column_stack([self._ridge.features(_MOST_DIRECTIONS), np.ones(len(labels))])

    def held_out(self, penalties: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """(penalties, rows, classes): each row's logits from the fit without its fold."""
        folds, features = self._labels.folds[rows], self._features[rows]
        logits = np.empty((len(penalties), len(folds), self._labels.targets.shape[1]))
        for fold in np.unique(folds):
            slopes = self._fit(self._labels.weights * (self._labels.folds != fold), penalties)
            logits[:, folds == fold] = (slopes @ features[folds == fold].T).transpose(1, 2, 0)
        return logits

    def solve(self, penalty: float) -> Solution:
        slopes = self._on_all_labels[:, self.penalties.tolist().index(penalty)].T
        return self._ridge.linear_in_features(slopes[:-1], slopes[-1], penalty)

    @cached_property
    def _on_all_labels(self) -> Floats:
        return self._fit(self._labels.weights, self.penalties)

    def _fit(self, weights: Floats, penalties: Floats) -> Floats:
        labels = self._labels
        # Else a small factor would weaken the very rows whose margin it is meant to widen.
        repeated = np.tile(weights / labels.margin_factors**2, (len(penalties), 1))
        return fit_margins(
            self._features, labels.targets, repeated, penalties, self._loss, labels.margin_factors
        )
