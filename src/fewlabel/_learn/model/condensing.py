"""A blend is made quick to predict: one linear term and a few landmarks stand in for its costly terms.

They are fitted to those terms' values on some rows, and checked on others. A term that they cannot imitate
closely enough stays, with a factor that lets it make up for the terms like it that are gone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fewlabel._arrays import Floats
from fewlabel._compute.tiles import kernel_matrix
from fewlabel._learn.select.heads import Restored
from fewlabel._learn.select.training import Training
from fewlabel._spectral.functions import Function, LinearFunction, RadialExpansion, Scaled, Sum
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows, Step
from fewlabel.priors._clusters import Memberships
from fewlabel.priors._neighbors import NeighborMean
from fewlabel.priors._spaces import CosineBasis, Project, Ranks
from fewlabel.priors._trees import Forest

# Rough nanoseconds a row, for each part of the work. Terms that need the same part share it.
Costs = dict[object, float]

_LEAST_COST = 1500  # Reading a row takes about as long.
_LEAST_SAVED = 0.2  # Less is not worth any loss.
_FEWEST_REAL_ROWS = 500  # Fewer cannot show how well a blend is imitated.
_FEWEST_ROWS, _MOST_ROWS, _ROWS_PER_LABEL = 1500, 5000, 3
_CHECKED_SHARE, _CROSSED_SHARE = 0.3, 0.35
_LANDMARKS, _ROWS_PER_LANDMARK = (64, 128, 224, 350, 600), 3
_MOST_FEATURES, _MOST_OUTPUTS = 400, 50
_GROVES = 7  # Odd, so that each has trees of every kind and from every fold.
# The mean squared difference from the whole blend, as a share of its held-out squared error: in all, and
# for any one class, so that a rare one is not lost.
_TOLERANCE, _CLASS_TOLERANCE = 0.003, 0.02
# For features, so that an odd row cannot get a wild value; for landmarks, so that float32 will do.
_FEATURE_RIDGE, _LANDMARK_RIDGE = 3e-4, 3e-7
_SURE_ROW_WEIGHT = 0.1  # beside 1.1 for a row between two classes
_FACTOR_RIDGE = 1e-3  # of the tolerance


def condensed(scores: Function, training: Training) -> Function:
    """A single prior stays exact, and so does a fit under a risk that minds a few rows more than the rest."""
    pool, labels, blend = training.pool, training.labels, training.blend
    plain = pool.links is None and not pool.layout.content_columns and not training.reads_table
    blended = len(blend.trials) > 1 and training.objective.traits.is_mean
    if not (plain and blended and isinstance(scores, Sum)) or cost(scores) < _LEAST_COST:
        return scores
    if pool.n_labeled + pool.n_unlabeled < _FEWEST_REAL_ROWS or labels.targets.shape[1] > _MOST_OUTPUTS:
        return scores
    errors = np.average(np.square(blend.held_out - labels.targets), axis=0, weights=labels.weights)
    return condense(scores, *_teaching_rows(pool, scores), errors)


def _teaching_rows(pool: Pool, scores: Sum) -> tuple[Rows, int]:
    """The rows, and how many are to be fitted: labeled ones, others, and crosses of those if they are few."""
    real = pool.n_labeled + pool.n_unlabeled
    wanted = int(np.clip(max(real - _MOST_ROWS, _ROWS_PER_LABEL * pool.n_labeled), _FEWEST_ROWS, _MOST_ROWS))
    n_checked = int(_CHECKED_SHARE * min(real, wanted))
    fitted, checked = np.arange(min(real, wanted) - n_checked), np.arange(real - n_checked, real)
    rng, source, matrix = pool.rng("condensing"), pool.layout.source, pool.rows.matrix
    parents, others = rng.choice(fitted, (2, max(wanted - real, 0)))
    rows = pool.rows.subset(positions := np.r_[fitted, parents, checked])
    made = slice(len(fitted), len(rows) - n_checked)
    crossed = (rng.random((len(parents), source[-1] + 1)) < _CROSSED_SHARE)[:, source]
    np.copyto(rows.matrix[made], matrix[others], where=crossed)
    for term in scores.terms:
        if isinstance(term, LinearFunction) and _searches(term.route):  # The fit did that for the real rows.
            points = pool.rows[term.route][positions]
            points[made] = rows.subset(made)[term.route]
            rows.remember(term.route, points)
    return rows, made.stop


def condense(scores: Sum, rows: Rows, n_fitted: int, errors: Floats) -> Sum:
    """The cheapest sum within the tolerance. `errors` are each output's held-out mean squared error."""
    terms = [piece for term in scores.terms if _costs(term) for piece in _pieces(term)]
    fixed, costs = [term for term in scores.terms if not _costs(term)], [*map(_costs, terms)]
    values = np.stack([term(rows) for term in terms], axis=1)
    ranked = [terms[index] for index in np.argsort(-values.std(axis=0).sum(axis=1))]
    row_weights = _row_weights(Sum(tuple(fixed), scores.offset)(rows) + values.sum(axis=1))
    basis = _Basis(ranked, rows, n_fitted, row_weights)
    means = np.average(values[:n_fitted], axis=0, weights=row_weights[:n_fitted])
    values = np.sqrt(row_weights)[:, None] * (values - means).reshape(len(rows), -1)
    best, least = scores, cost(scores)
    for count in basis.counts:
        paid = _costs(basis.function(np.zeros((basis.width + count, 1))))
        if sum(paid.values()) > (1 - _LEAST_SAVED) * least:
            break
        weights, imitated = basis.fit(count, values)
        misses = (imitated - values).reshape(len(rows), *means.shape)
        factors = _factors(np.split(misses, [n_fitted]), costs, paid, errors)
        kept = [term.times(factor) for term, factor in zip(terms, factors.tolist(), strict=True) if factor]
        stand_in = basis.function((1 - factors) @ weights.reshape(len(weights), *means.shape))
        quick = Sum.of([*fixed, *kept, stand_in], scores.offset + (1 - factors) @ means)
        if (price := cost(quick)) < least:
            best, least = quick, price
    return best if least < (1 - _LEAST_SAVED) * cost(scores) else scores


def _row_weights(scores: Floats) -> Floats:
    """With mean 1. A miss changes a class, or its probability, mostly where two classes come close."""
    if scores.shape[1] == 1:
        return np.ones(len(scores))
    second, first = np.sort(scores, axis=1)[:, -2:].T
    weights = _SURE_ROW_WEIGHT + np.square((1 - first + second).clip(min=0))
    return weights / weights.mean()


class _Basis:
    """The features of the blend's main linear term, then kernels in the space of its main expansion.

    Its columns are centred, and scaled by the roots of the rows' weights. They are made as they are needed.
    """

    def __init__(self, ranked: Sequence[Function], rows: Rows, n_fitted: int, row_weights: Floats) -> None:
        routes = [term.route for term in ranked if isinstance(term, LinearFunction)]
        routes = [each for each in routes if not _searches(each) and rows[each].shape[1] <= _MOST_FEATURES]
        curved = [route for route in routes if any(isinstance(step, CosineBasis) for step in route)]
        smooth = [term for term in ranked if isinstance(term, RadialExpansion) and term.shape != "laplace"]
        self._rows, self._row_weights, self._n_fitted = rows, row_weights, n_fitted
        self._route = next(iter(curved + routes), None)
        features = np.empty((len(rows), 0)) if self._route is None else rows[self._route]
        self.width, self.counts = features.shape[1], [0]
        if smooth:
            self.counts += [count for count in _LANDMARKS if count * _ROWS_PER_LANDMARK <= n_fitted]
            # Its own centres come first, so that the landmarks cost nothing if it stays.
            own = smooth[0]
            centres = np.vstack([own.centres, rows[own.route][len(own.centres) : self.counts[-1]]])
            self._kernel = replace(own, centres=centres, widths=own.widths[:1])
        most = self.width + self.counts[-1]
        self._columns, self._gram = np.empty((most, len(rows))), np.zeros((most, most))
        self._means, self._size = np.zeros(most), 0
        self._add(features.T, _FEATURE_RIDGE)

    def fit(self, count: int, values: Floats) -> tuple[Floats, Floats]:
        """The weights that imitate `values`, and what they give. `count` must grow from call to call."""
        if count:
            kernel, new = self._kernel, self._kernel.centres[self._size - self.width : count]
            points = self._rows[kernel.route]
            self._add(kernel_matrix(kernel.shape, kernel.widths[0], new, points), _LANDMARK_RIDGE)
        columns = self._columns[: self._size]
        root = cho_factor(self._gram[: self._size, : self._size], lower=True)
        weights = cho_solve(root, columns[:, : self._n_fitted] @ values[: self._n_fitted])
        return weights, columns.T @ weights

    def function(self, weights: Floats) -> Sum:
        slopes, rest = np.split(weights, [self.width])
        terms: list[Function] = [] if self._route is None else [LinearFunction(self._route, slopes)]
        if len(rest):
            centres = self._kernel.centres[: len(rest)].copy()
            terms.append(replace(self._kernel, centres=centres, coefficients=rest[None]))
        return Sum(tuple(terms), -self._means[: len(weights)] @ weights)

    def _add(self, columns: Floats, ridge: float) -> None:
        new, counted = slice(self._size, self._size + len(columns)), self._row_weights[: self._n_fitted]
        self._size, self._means[new] = new.stop, columns[:, : self._n_fitted] @ counted / counted.sum()
        np.subtract(columns, self._means[new, None], out=self._columns[new])
        self._columns[new] *= np.sqrt(self._row_weights)
        fitted = self._columns[: new.stop, : self._n_fitted]
        self._gram[new, : new.start] = fitted[new] @ fitted[: new.start].T
        own = fitted[new] @ fitted[new].T
        self._gram[new, new] = own + np.diag(ridge * own.diagonal().clip(min=self._n_fitted))


def _factors(misses: Sequence[Floats], costs: Sequence[Costs], paid: Costs, errors: Floats) -> Floats:
    """Per term, how much of it stays. `misses` are (rows, terms, outputs), on the fitted rows and the rest.

    One by one, the term goes that adds the least error for the time that it saves, and the others' factors
    move to their new optimum.
    """
    prices = {part: max(price - paid.get(part, 0), 0) for each in costs for part, price in each.items()}
    needs = np.array([[part in each for part in prices] for each in costs])
    by_output = [np.ascontiguousarray(part.T) for part in misses]
    products = np.stack([part @ part.mT / part.shape[2] for part in by_output])
    allowed, quadratic = _TOLERANCE * errors.sum(), products.mean(axis=0).sum(axis=0)
    ridge = _FACTOR_RIDGE * allowed + 1e-9 * quadratic.trace() + 1e-30
    inverse, left = np.linalg.inv(quadratic + ridge * np.eye(len(costs))), np.arange(len(costs))
    best = factors = np.ones(len(costs))
    while len(left):
        savings = needs[left] @ ([*prices.values()] / needs[left].sum(axis=0).clip(min=1))
        gone = left[np.argmax(savings * inverse[left, left] / (np.square(factors[left]) + 1e-12))]
        shift, left = inverse[gone] / inverse[gone, gone], left[left != gone]
        factors, inverse = factors - factors[gone] * shift, inverse - np.outer(inverse[:, gone], shift)
        excess = (products @ (1 - factors) @ (1 - factors)).max(axis=0)
        if excess.sum() <= allowed and (excess <= _CLASS_TOLERANCE * errors).all():
            best = factors
    return best


def _pieces(term: Function) -> Iterator[Function]:
    """A forest with little weight needs only some of its trees."""
    if isinstance(term, Scaled) and isinstance(forest := term.inner, Forest):
        trees = np.arange(len(forest.roots))
        yield from (forest.only(trees[at::_GROVES]).times(term.factor) for at in trees[:_GROVES])
    else:
        yield term


def _searches(route: Route) -> bool:
    return any(isinstance(step, NeighborMean | Memberships) for step in route)


def cost(function: Function) -> float:
    return sum(_costs(function).values())


def _costs(term: Function) -> Costs:
    """An unknown term has none, and is never replaced."""
    match term:
        case Sum():
            return {part: price for each in term.terms for part, price in _costs(each).items()}
        case Scaled() | Restored():
            return _costs(term.inner)
        case Forest():
            return {term: 30 * len(term.roots)}
        case RadialExpansion():
            count, width = term.centres.shape
            each = len(term.widths) * (1 if term.shape == "matern" else 0.5)
            each += width / (4 if term.shape == "laplace" else 60)
            own: Costs = {
                (term.route, term.shape): 30 + 2 * width + count * each * (2.5 if term.precise else 1)
            }
        case LinearFunction():
            width = len(term.slopes)
            own = {(term.route, "linear"): 10 + width}
        case _:
            return {}
    return own | {term.route[: at + 1]: _step_cost(step, width) for at, step in enumerate(term.route)}


def _step_cost(step: Step, width: int) -> float:
    match step:
        case NeighborMean():
            return 1500 + len(step.nodes) * (0.4 + step.nodes.shape[1] / 40)
        case Memberships():
            return 300 + step.coefficients.size / 20
        case Project():
            return step.directions.size / 20
        case Ranks() | CosineBasis():
            return 12 * len(step.columns)
    return width / 2
