"""The probe that the error bound is about, and where its error comes from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from fewlabel._arguments import check_number
from fewlabel._arrays import Floats
from fewlabel._columns.plain_arrays import as_encoding, as_numbers, check_same_rows
from fewlabel._errors import InputError
from fewlabel._spectral.features import whitener
from fewlabel.theory._finite import Spectrum


@dataclass(frozen=True)
class ErrorParts:
    """Mean squared distances along target → prior's space → encoder's span → prediction."""

    prior: float
    approximation: float
    estimation: float
    total: float  # from target to prediction; the sum of the three if each space lies in the one before


def constrained_probe(features: Any, y: Any, G: Any, *, norm: float, epsilon: float) -> Floats:
    """The linear probe that `error_bound_terms` is about.

    Parameters
    ----------
    features : array of shape (labels, dims)
        The labeled rows of `row_features`, from `encoder_moments`.
    y : array of shape (labels,)
        Their labels.
    G : array of shape (dims, dims)
        From `encoder_moments`.
    norm : float
        B, a bound on the target's root mean square.
    epsilon : float
        ε, the target's `soft_invariance`, from 0 to below 1.

    Returns
    -------
    ndarray of shape (dims,)
        The w that minimises ‖features·w - y‖² subject to wᵀG w ≤ norm² / (1 - ε).
    """
    check_number(epsilon, "epsilon", least=0, below=1)
    check_number(norm, "norm", least=0)
    features, y, G = (
        as_numbers(features, "features", (2,)),
        as_numbers(y, "y", (1,)),
        as_numbers(G, "G", (2,)),
    )
    check_same_rows(features=features, y=y)
    dims = features.shape[1]
    if G.shape != (dims, dims) or not np.allclose(G, G.T, atol=1e-6 * np.abs(G).max()):
        raise InputError(f"G must be symmetric and {dims} × {dims}, as features has {dims} columns.")
    radius, whiten = norm / np.sqrt(1 - epsilon), whitener(G.astype(float))
    left, singular, right = np.linalg.svd(features @ whiten, full_matrices=False)
    kept = singular > 1e-12 * singular.max(initial=0)
    squares, pulls = singular[kept] ** 2, singular[kept] * (y @ left[:, kept])

    def excess(penalty: float) -> float:
        return float(np.linalg.norm(pulls / (squares + penalty)) - radius)

    if not radius:
        return np.zeros(dims)
    penalty = brentq(excess, 0, 2 * np.linalg.norm(pulls) / radius, xtol=1e-300) if excess(0) > 0 else 0.0
    return whiten @ (right[kept].T @ (pulls / (squares + penalty)))


def error_decomposition(target: Any, prediction: Any, features: Any, prior: Any) -> ErrorParts:
    """Split a prediction's error along target → prior's space → encoder's span → prediction.

    Parameters
    ----------
    target, prediction : array of shape (rows,)
        A value for every row of the population.
    features : array of shape (rows, dims)
        The encoder's outputs.
    prior : Spectrum or array
        The result of `augmentation_spectrum`, which also weighs the rows, or columns that span the prior's
        space.

    Returns
    -------
    ErrorParts
        The mean squared distances `prior`, `approximation` and `estimation`, and the `total` from target to
        prediction. The three add up if the prediction lies in the features' span, and that in the prior's
        space.
    """
    target, prediction = as_numbers(target, "target", (1,)), as_numbers(prediction, "prediction", (1,))
    basis = prior.row_functions if isinstance(prior, Spectrum) else as_encoding(prior, "prior")
    features = as_encoding(features, "features")
    check_same_rows(target=target, prediction=prediction, features=features, prior=basis)
    roots = np.sqrt(prior.row_weights if isinstance(prior, Spectrum) else np.full(len(basis), 1 / len(basis)))

    def projection(span: Floats) -> Floats:
        return span @ np.linalg.lstsq(roots[:, None] * span, roots * target, rcond=1e-10)[0]

    def distance(one: Floats, other: Floats) -> float:
        return float(np.sum(np.square(roots * one - roots * other)))

    in_prior, in_span = projection(basis), projection(features)
    return ErrorParts(
        prior=distance(target, in_prior),
        approximation=distance(in_prior, in_span),
        estimation=distance(in_span, prediction),
        total=distance(target, prediction),
    )
