"""How well the PSD models know their own spread.

python benchmarks/psd_spread.py FOLDER variance|coverage|correlation

FOLDER holds TABLE.parquet, whose last column is `target`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal, norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import KFold

from fewlabel import PSDDensity, PSDMeanVariance, PSDQuantileRegressor


def curve(folder, name):
    table = pd.read_parquet(folder / f"{name}.parquet")
    y, X = table.pop("target").to_numpy(), table.select_dtypes("number").to_numpy(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def wave(n_rows, seed):
    """Rows, labels, and the true mean and deviation."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, n_rows)
    mean, deviation = np.sin(2 * x) + x / 2, 0.1 + 0.5 / (1 + np.exp(-3 * x))
    return x[:, None], rng.normal(mean, deviation), mean, deviation


def log_likelihood(model, X, y):
    return norm.logpdf(y, *model.predict(X, return_std=True)).mean()


def variance(folder):
    process = GaussianProcessRegressor(1.0 * RBF(0.5) + WhiteKernel(0.1), normalize_y=True)
    for name in "mcycle", "lidar", "gag_urine", "engel":
        X, y = curve(folder, name)
        scores = [
            [
                log_likelihood(m.fit(X[train], y[train]), X[test], y[test])
                for m in (PSDMeanVariance(), process)
            ]
            for train, test in KFold(5, shuffle=True, random_state=0).split(X)
        ]
        print("{}: PSD {:.3f}, Gaussian process {:.3f}".format(name, *np.mean(scores, axis=0)), flush=True)
    X, y, *truth = wave(5000, 100)
    fits = [log_likelihood(PSDMeanVariance().fit(*wave(400, seed)[:2]), X, y) for seed in range(3)]
    print("wave, nats below the truth:", np.round(norm.logpdf(y, *truth).mean() - fits, 3))


def coverage(folder, draws=40):
    names = "mcycle", "lidar", "gag_urine", "engel", "melbourne_temperature"
    for name, (X, y) in ({name: curve(folder, name) for name in names} | {"wave": wave(2000, 0)[:2]}).items():
        shares = []
        for seed in range(draws):
            train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [30])
            low, high = PSDQuantileRegressor([0.1, 0.9]).fit(X[train], y[train]).predict(X[test]).T
            shares.append(np.mean((low <= y[test]) & (y[test] <= high)))
        print(f"{name}: {np.mean(shares):.3f} ± {np.std(shares) / np.sqrt(draws):.3f}", flush=True)


def correlation(_):
    for n_rows, n_columns in (200, 2), (500, 5), (1000, 10):
        gains = []
        for rho in 0, 0.5, 0.9, 0.99, 0.9999:
            truth = multivariate_normal(cov=rho + (1 - rho) * np.eye(n_columns))
            X, test = truth.rvs(n_rows, random_state=0), truth.rvs(5000, random_state=1)
            single = multivariate_normal(X.mean(axis=0), np.cov(X.T))
            gains.append(f"{rho}: {PSDDensity().fit(X).score(test) - single.logpdf(test).mean():+.3f}")
        print(f"{n_rows} × {n_columns}, nats above one Gaussian at each correlation:", *gains, flush=True)


def main():
    jobs = {job.__name__: job for job in (variance, coverage, correlation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("job", choices=jobs)
    options = parser.parse_args()
    jobs[options.job](options.folder)


if __name__ == "__main__":
    main()
