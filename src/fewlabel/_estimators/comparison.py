"""Ranking encodings of a table's rows without labels, against the table's own prior."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import Any, Literal

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fewlabel import augment, metrics, priors
from fewlabel._arrays import Floats, Ints
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._columns.layout import Layout
from fewlabel._columns.rules import ColumnRules
from fewlabel._compute.machine import Machine, single_threaded_blas
from fewlabel._compute.neighbors import nearest
from fewlabel._compute.progress import progress
from fewlabel._estimators.encoder import LOW_RANK, KernelEncoder
from fewlabel._messages import silenced
from fewlabel._target.target_column import Target
from fewlabel.metrics._probe import probe_target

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
    pca_regret: float  # with 16 or 64 components, whichever did better


RELIABILITY = (
    Reliability(19, 50, rank_correlation=0.536, regret=0.264, random_regret=0.327, pca_regret=0.263),
    Reliability(19, 200, rank_correlation=0.456, regret=0.166, random_regret=0.311, pca_regret=0.372),
)


@dataclass(frozen=True, eq=False)
class Eigenbasis:
    eigenvalues: Floats
    functions: Floats  # rows × dims, white

    @classmethod
    def fit(cls, encoder: KernelEncoder, X: Any) -> "Eigenbasis":
        with silenced(LOW_RANK):
            functions = encoder.fit_transform(X)
        # Outputs beyond the kernel's rank are constant, and the others have unit variance.
        kept = functions.std(axis=0) > 0.5
        return cls(encoder.eigenvalues_[kept], functions[:, kept])

    def features(self, share: float, power: float = 1.0) -> Floats:
        """Of the kernel with its eigenvalues raised to `power`, and a total variance of `share`."""
        weights = self.eigenvalues**power
        return self.functions * np.sqrt(share * weights / weights.sum())


@dataclass(frozen=True)
class Ranked:
    """A given encoding is scored whole, and a built-in one at its suggested dimension."""

    name: str
    built_in: bool
    dims: int
    score: float
    probe_error: float | None
    suggested_dims: int
    keep: Order  # what the first so many dimensions are
    tried_dims: tuple[int, ...]
    tried_scores: tuple[float, ...]
    spectrum: tuple[float, ...]
    likeness: tuple[float, ...]  # to each in the ranking


@dataclass(frozen=True, eq=False)
class _Scored:
    name: str
    built_in: bool
    encoding: Floats
    keep: Order
    curve: dict[int, float]  # the score at each dimension tried

    @property
    def score(self) -> float:
        return self.curve[self.encoding.shape[1]]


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
    parts = [
        linear.features((1 - share) * 2 / 3, power=2),
        linear.features((1 - share) / 3, power=0.3),
        bases["Clusters"].features(share / 2),
        bases["Matern whitened"].features(share / 2),
    ]
    # Where rows say or show something, targets mostly follow that.
    return np.hstack(parts + [bases[name].features(2) for name in bases if name.startswith("Embeddings")])


def neighborhoods(matrix: Floats, machine: Machine) -> Ints:
    """Each row and its two nearest. They stand in for views, which a stored encoding cannot be run on."""
    return nearest(matrix, matrix, 3, machine)


@single_threaded_blas()
def rank_encodings(
    X: Any,
    rules: ColumnRules,
    given: Mapping[str, Floats],
    target: Target | None,
    *,
    labels: int,
    seed: int,
    verbose: bool,
) -> tuple[tuple[Ranked, ...], tuple[str, ...]]:
    """The given encodings of `X` and the built-in ones, best first; and the guesses about its columns."""
    featurizer = fit_featurizer(X, rules, None, seed)
    matrix = featurizer.transform(X)
    bases, scored = {}, []
    tried = PRIORS | _content_priors(featurizer.layout)
    with progress("Comparing", 2 * len(tried) + 1 + len(given), show=verbose) as advance:
        for name, prior in tried.items():
            bases[name] = Eigenbasis.fit(encoder_for(prior, preprocess=rules, random_state=seed), X)
            advance(1)
        score = partial(
            metrics.expected_error, reference=table_prior(matrix, bases), labels=labels, seed=seed
        )
        for name, Z in given.items():
            scored.append(_score_given(name, Z, score, seed))
            advance(1)
        built_in = {name: basis.functions for name, basis in bases.items() if basis.functions.size}
        for name, Z in {"PCA": _principal(matrix, seed)[:, :LARGEST], **built_in}.items():
            scored.append(_score_built_in(name, Z, score))
            advance(1)
    # Rounding errors must not put a fancier encoding above an equal one.
    scored.sort(key=lambda one: round(one.score, 6))
    return _described(scored, matrix, target), featurizer.notices


def _content_priors(layout: Layout) -> dict[str, priors.Prior]:
    found: dict[str, priors.Prior] = {"Ngrams": priors.Ngrams()} if layout.text else {}
    if layout.embedded:
        found |= {"Embeddings": priors.Embeddings(0.0), "Embeddings smoothed": priors.Embeddings()}
    return found


def _described(scored: list[_Scored], matrix: Floats, target: Target | None) -> tuple[Ranked, ...]:
    near, alike = neighborhoods(matrix, Machine.from_settings("2GB", None)), np.eye(len(scored))
    for i, j in combinations(range(len(scored)), 2):
        alike[i, j] = alike[j, i] = metrics.cka(scored[i].encoding, scored[j].encoding)
    return tuple(
        Ranked(
            name=one.name,
            built_in=one.built_in,
            dims=one.encoding.shape[1],
            score=one.score,
            probe_error=probe_target(one.encoding, target).error if target else None,
            suggested_dims=_fewest_good(one.curve),
            keep=one.keep,
            tried_dims=tuple(one.curve),
            tried_scores=tuple(one.curve.values()),
            spectrum=tuple(metrics.view_spectrum(one.encoding[near], held_out=True)[:LARGEST].tolist()),
            likeness=tuple(likeness),
        )
        for one, likeness in zip(scored, alike.tolist(), strict=True)
    )


def _score_given(name: str, Z: Floats, score: Callable[[Floats], float], seed: int) -> _Scored:
    # A white encoding has no principal components to speak of, but its columns may be in order.
    orders: dict[Order, Floats] = {"columns": Z, "principal components": _principal(Z, seed)}
    whole = {Z.shape[1]: score(Z)}
    curves = {order: _curve(leading, score) | whole for order, leading in orders.items()}
    # Columns are the easier to cut, so they win a tie.
    keep = min(curves, key=lambda order: round(fmean(curves[order].values()), 4))
    return _Scored(name, False, Z, keep, curves[keep])


def _score_built_in(name: str, Z: Floats, score: Callable[[Floats], float]) -> _Scored:
    curve = _curve(Z, score)
    return _Scored(name, True, Z[:, : _fewest_good(curve)], "columns", curve)


def _principal(Z: Floats, seed: int) -> Floats:
    centred = Z - Z.mean(axis=0, dtype=np.float64)
    left, singular, _ = randomized_svd(centred, min(*Z.shape, 2 * LARGEST), n_iter=2, random_state=seed)
    return (left * singular)[:, singular > 1e-6 * singular[0]]


def _curve(Z: Floats, score: Callable[[Floats], float]) -> dict[int, float]:
    sizes = sorted({min(2**power, Z.shape[1]) for power in range(1, 8)})
    return {size: score(Z[:, :size]) for size in sizes}


def _fewest_good(curve: Mapping[int, float]) -> int:
    return min(size for size, error in curve.items() if error <= _AS_GOOD * min(curve.values()))
