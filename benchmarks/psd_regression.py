"""Quantiles beside gradient boosting, and non-negative regression beside a Tweedie GLM.

python benchmarks/psd_regression.py FOLDER quantiles|claims [TABLE]...

FOLDER holds TABLE.parquet, whose last column is `target`.
"""

import argparse
from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor, early_stopping
from psd_older_ways import WAYS, kernel_on, regression
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_squared_error, mean_tweedie_deviance
from sklearn.model_selection import KFold

from fewlabel import ColumnRules, PSDQuantileRegressor, PSDRegressor

CLAIMS = ["auto_claims", "car_insurance"]
TABLES = {
    "quantiles": ["bone", "engel", "gag_urine", "lidar", "mcycle", "melbourne_temperature", *CLAIMS],
    "claims": CLAIMS,
}
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def splits(path):
    """Five folds, or fewer of them for a large table. Training rows come shuffled."""
    table = pd.read_parquet(path).sample(frac=1, random_state=0)
    y = table.pop("target").to_numpy()
    for train, test in islice(KFold(5).split(y), 5 if len(y) < 5000 else 2 if len(y) < 50_000 else 1):
        numbers = table.select_dtypes("number").iloc[train]
        scaled = table.assign(**(table[numbers.columns] - numbers.mean()) / numbers.std())
        matrix = pd.get_dummies(scaled).to_numpy(float)
        yield (table.iloc[train], matrix[train], y[train]), (table.iloc[test], matrix[test], y[test])


def tuned_boosting(X, y, level):
    """Small trees, whose number is chosen on a fifth of the training rows."""
    settings = {
        "objective": "quantile",
        "alpha": level,
        "num_leaves": 4,
        "min_child_samples": 10,
        "verbose": -1,
    }
    cut, stop = len(y) * 4 // 5, [early_stopping(30, verbose=False)]
    trial = LGBMRegressor(n_estimators=400, n_jobs=1, **settings)
    trial.fit(X[:cut], y[:cut], eval_X=X[cut:], eval_y=y[cut:], callbacks=stop)
    return LGBMRegressor(n_estimators=trial.best_iteration_, n_jobs=1, **settings).fit(X, y)


def quantiles(train, test):
    (table, X, y), (test_table, X_test, y_test) = train, test
    ours = PSDQuantileRegressor(LEVELS, preprocess=ColumnRules(keep=list(table))).fit(table, y)
    boosters = {
        "boosting": [HistGradientBoostingRegressor(loss="quantile", quantile=at).fit(X, y) for at in LEVELS],
        "tuned boosting": [tuned_boosting(X, y, at) for at in LEVELS],
    }
    predictions = {"PSD": ours.predict(test_table)} | {
        name: np.column_stack([model.predict(X_test) for model in models])
        for name, models in boosters.items()
    }
    for name, predicted in predictions.items():
        residuals = y_test[:, None] - predicted
        pinball = np.maximum(LEVELS * residuals, (LEVELS - 1) * residuals).mean()
        yield {"model": name, "pinball": pinball, "crossing": (np.diff(predicted) < 0).any(axis=1).mean()}


def claims(train, test):
    (table, X, y), (test_table, X_test, y_test) = train, test
    cut, kernel = len(y) * 4 // 5, kernel_on(X, 100)

    def tuned(fit, settings):
        def error(setting):
            return mean_squared_error(y[cut:], fit(X[:cut], y[:cut], *setting)(X[cut:]))

        return fit(X, y, *min(settings, key=error))(X_test)

    def tweedie(X, y, ridge):
        model = TweedieRegressor(power=1.5, alpha=ridge, solver="newton-cholesky").fit(X, y / y.mean())
        return lambda rows: model.predict(rows) * y.mean()

    predictions = {
        "mean": np.full(len(y_test), y.mean()),
        "PSD squared": PSDRegressor().fit(table, y).predict(test_table),
        "PSD Poisson": PSDRegressor("poisson").fit(table, y).predict(test_table),
        "Tweedie GLM": tuned(tweedie, product([1e-3, 1e-2, 0.1, 1])),
    }
    for way in WAYS:
        # No grid can cover this many columns, so 500 training rows stand in for one.
        def fit(X, y, width, ridge, way=way):
            return regression(way, kernel(width), X, y, ridge, grid=X[:500])

        predictions[way] = tuned(fit, product([2, 4], [1e-3, 3e-2]))
    for name, predicted in predictions.items():
        yield {
            "model": name,
            "RMSE": np.sqrt(mean_squared_error(y_test, predicted)),
            "deviance": mean_tweedie_deviance(y_test, np.maximum(predicted, y.mean() / 100), power=1.5),
            "negative": np.mean(predicted < 0),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("job", choices=TABLES)
    parser.add_argument("tables", nargs="*")
    options = parser.parse_args()
    job = quantiles if options.job == "quantiles" else claims
    for name in options.tables or TABLES[options.job]:
        found = pd.DataFrame(
            [row for split in splits(options.folder / f"{name}.parquet") for row in job(*split)]
        )
        print(
            name,
            found.groupby("model", sort=False).mean().to_string(float_format="%.5g"),
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
