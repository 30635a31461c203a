"""Ranking encodings of a table's rows without labels, against the table's own prior."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fewlabel import augment, metrics, priors
from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest
from fewlabel._estimators.encoder import KernelEncoder

Order = Literal["columns", "principal components"]

LARGEST = 64
PRIORS = {
    "Linear": priors.Linear(),
    "Linear curves": priors.Linear(space="curves"),
    "Gaussian": priors.Gaussian(),
    "Laplace ranks": priors.Laplace(space="ranks"),
    "Matern whitened": priors.Matern(space="whitened"),
    "Neighbors": priors.Neighbors(),
    "Clusters": priors.Clusters(),
    "Views Corrupt": priors.Views(augment.Corrupt(0.3)),
}
_LANDMARKS = 400
# A smaller dimension is suggested if its expected error is within this factor of the least.
_AS_GOOD = 1.01


@dataclass(frozen=True)
class Reliability:
    """How the ranking fared in benchmarks/label_free_scores.py, on tables that it was not tuned on."""

    tables: int
    labels: int
    rank_correlation: float  # with the probe's error; the median over tables
    regret: float  # by what share the pick's error exceeded the best encoder's; a geometric mean
    random_regret: float
    pca_regret: float


RELIABILITY: tuple[Reliability, ...] = ()


@dataclass(frozen=True, eq=False)
class Eigenbasis:
    eigenvalues: Floats
    functions: Floats  # rows × dims, white

    @classmethod
    def fit(cls, encoder: KernelEncoder, X: Any) -> "Eigenbasis":
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The kernel has only")
            functions = encoder.fit_transform(X)
        kept = encoder.eigenvalues_ > 0
        return cls(encoder.eigenvalues_[kept], functions[:, kept])

    def features(self, share: float, power: float = 1.0) -> Floats:
        """Of the kernel with its eigenvalues raised to `power`, and a total variance of `share`."""
        weights = self.eigenvalues**power
        return self.functions * np.sqrt(share * weights / weights.sum())


@dataclass(frozen=True, eq=False)
class Judged:
    name: str
    built_in: bool
    encoding: Floats
    score: float
    by_dimension: dict[int, float]  # the score of the first so many of `order`
    order: Order
    spectrum: Floats

    @property
    def suggested_dims(self) -> int:
        return _fewest_good(self.by_dimension)


def encoder_for(prior: Any, **settings: Any) -> KernelEncoder:
    return KernelEncoder(prior, LARGEST, _LANDMARKS, **settings)


def table_prior(matrix: Floats, bases: Mapping[str, Eigenbasis]) -> Floats:
    """Features whose random combinations stand for the targets that such a table tends to have.

    Targets follow clusters where many measured quantities lie on a graph that falls into clumps.
    Elsewhere they are near linear: mostly in the strong directions, but in the weak ones too.
    The constants come from half of the benchmark's tables; changing one voids RELIABILITY.
    """
    linear = bases["Linear"]
    measured = np.mean([len(np.unique(column)) > 8 for column in matrix[:500].T])
    clumpy = np.sum(bases["Neighbors"].eigenvalues[:32] / 32) ** 4
    many = min(metrics.rankme(linear.features(1)) / 12, 1)
    share = float(min(measured * clumpy * many, 1))
    return np.hstack(
        [
            linear.features((1 - share) * 2 / 3, power=2),
            linear.features((1 - share) / 3, power=0.3),
            bases["Clusters"].features(share / 2),
            bases["Matern whitened"].features(share / 2),
        ]
    )


def neighborhoods(matrix: Floats, machine: Machine) -> Ints:
    """Each row and its two nearest. They stand in for views, which a stored encoding cannot be run on."""
    return nearest(matrix, matrix, 3, machine)


def ranked(
    matrix: Floats, bases: Mapping[str, Eigenbasis], given: Mapping[str, Floats], labels: int, seed: int
) -> list[Judged]:
    """Best first. A given encoding is judged whole, and a built-in one at its suggested dimension."""
    reference, near = table_prior(matrix, bases), neighborhoods(matrix, Machine.from_settings("2GB", None))

    def score(Z: Floats) -> float:
        return metrics.expected_error(Z, reference, labels=labels, seed=seed)

    def spectrum(Z: Floats) -> Floats:
        return metrics.view_spectrum(Z[near], held_out=True)[:LARGEST]

    judged = []
    for name, Z in given.items():
        # A white encoding has no principal components to speak of, but its columns may be in order.
        orders: dict[Order, Floats] = {"columns": Z, "principal components": _principal(Z, seed)}
        whole = score(Z)
        curves = {order: _curve(leading, score) | {Z.shape[1]: whole} for order, leading in orders.items()}
        order = min(curves, key=lambda order: round(float(np.mean([*curves[order].values()])), 6))
        judged.append(Judged(name, False, Z, whole, curves[order], order, spectrum(Z)))
    for name, Z in _built_in(matrix, bases, seed):
        curve = _curve(Z, score)
        Z = Z[:, : _fewest_good(curve)]
        judged.append(Judged(name, True, Z, curve[Z.shape[1]], curve, "columns", spectrum(Z)))
    return sorted(judged, key=lambda one: one.score)


def likeness(judged: list[Judged]) -> Floats:
    """Linear CKA between each pair."""
    alike = np.eye(len(judged))
    for i, j in combinations(range(len(judged)), 2):
        alike[i, j] = alike[j, i] = metrics.cka(judged[i].encoding, judged[j].encoding)
    return alike


def _built_in(matrix: Floats, bases: Mapping[str, Eigenbasis], seed: int) -> Iterator[tuple[str, Floats]]:
    yield "PCA", _principal(matrix, seed)[:, :LARGEST]
    yield from ((name, basis.functions) for name, basis in bases.items() if len(basis.eigenvalues))


def _principal(Z: Floats, seed: int) -> Floats:
    centred = Z - Z.mean(axis=0, dtype=np.float64)
    left, singular, _ = randomized_svd(centred, min(*Z.shape, 2 * LARGEST), n_iter=2, random_state=seed)
    return (left * singular)[:, singular > 1e-6 * singular[0]]


def _curve(Z: Floats, score: Callable[[Floats], float]) -> dict[int, float]:
    sizes = sorted({min(2**power, Z.shape[1]) for power in range(1, 8)})
    return {size: score(Z[:, :size]) for size in sizes}


def _fewest_good(curve: Mapping[int, float]) -> int:
    return min(size for size, error in curve.items() if error <= _AS_GOOD * min(curve.values()))
