"""New targets for a table's rows, of the kinds that smooth kernels find hard."""

import numpy as np
import pandas as pd

RARE_SHARE, GAP_SHARE = 0.05, 0.15


def quantities(X):
    return [name for name in X.select_dtypes("number") if X[name].nunique() > 30]


def threshold(X, truth, rng):
    """The class is one tail of a quantity, blurred a little. A row with a gap there is never in it."""
    X, names = X.copy(), quantities(X)
    for name in names:
        X[name] = X[name].mask(rng.random(len(X)) < GAP_SHARE)
    # A tail that is one repeated value has no threshold to find.
    tails = [sign * X[name] for name in names for sign in (1, -1)]
    tails = [tail for tail in tails if tail.nlargest(int(RARE_SHARE * len(X))).nunique() > 10]
    ranks = tails[rng.integers(len(tails))].rank(pct=True) + rng.normal(0, 0.01, len(X))
    return X, ranks.fillna(0).rank(pct=True) > 1 - RARE_SHARE


def rule(X, truth, rng):
    """(A and B) or C, on three columns, with one label in a hundred flipped."""
    names = iter(rng.permutation(X.columns))

    def condition(low, high):
        for name in names:
            column = X[name]
            if pd.api.types.is_numeric_dtype(column):
                options = [
                    side(value)
                    for value in column.quantile(rng.random(20))
                    for side in (column.le, column.gt)
                ]
            else:
                options = [column == level for level in rng.permutation(column.dropna().unique())]
            for option in options:
                if low <= option.mean() <= high:
                    return option
        raise ValueError("Too few columns split the rows.")

    holds = condition(0.05, 0.25) | (condition(0.25, 0.7) & condition(0.25, 0.7))
    return X, holds ^ (rng.random(len(X)) < 0.01)


def rare(X, truth, rng):
    """The table's own target: the top of a quantity, or the second commonest class, thinned out."""
    if pd.api.types.is_numeric_dtype(truth):
        return X, truth.rank(pct=True) > 1 - RARE_SHARE
    holds = truth == truth.value_counts().index[1]
    kept = ~holds | (rng.random(len(X)) < RARE_SHARE / (1 - RARE_SHARE) * (~holds).sum() / holds.sum())
    return X[kept], holds[kept]


KINDS = {"threshold": threshold, "rule": rule, "rare": rare}


def case(kind, X, truth, seed):
    """The columns and the target. Each seed has a rule of its own; the kind `own` is the table as it is."""
    if kind == "own":
        return X, truth
    X, holds = KINDS[kind](X, truth, np.random.default_rng(seed))
    return X, holds.map({True: "yes", False: "no"})
