"""Held-out log-likelihood per row of `PSDDensity()` beside other densities.

python benchmarks/psd_densities.py FOLDER [TABLE]...

FOLDER holds TABLE.parquet. `mixture` is a 10-dimensional mixture of two Gaussians, and needs no file.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from psd_older_ways import WAYS, log_density, tuned_density
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import RepeatedKFold

from fewlabel import PSDDensity

TABLES = ["mixture", "faithful", "galaxies", "quakes", "mcycle", "lidar"]


def mixture_rows(n_rows, rng):
    X = rng.normal(size=(n_rows, 10))
    X[:, 0] += np.where(rng.random(n_rows) < 0.3, -2, 2)
    return X


def mixture_log_density(X):
    return np.log(0.3 * norm.pdf(X[:, 0], -2) + 0.7 * norm.pdf(X[:, 0], 2)) + norm.logpdf(X[:, 1:]).sum(
        axis=1
    )


def kde_score(train, test):
    """The width maximises the leave-one-out likelihood."""

    def score(squares, width):
        sums = logsumexp(-squares / (2 * width**2), axis=1).mean()
        return sums - np.log(len(train)) - train.shape[1] / 2 * np.log(2 * np.pi * width**2)

    others = cdist(train[:1000], train, "sqeuclidean")
    np.fill_diagonal(others, np.inf)
    width = max(np.geomspace(0.03, 1, 20), key=lambda width: score(others, width))
    return score(cdist(test, train, "sqeuclidean"), width)


def mixture_score(train, test):
    """Full covariances; sizes are tried until five in a row fail to lower the BIC."""
    fits, bics = [], []
    while not fits or len(fits) - np.argmin(bics) <= 5:
        fits.append(GaussianMixture(len(fits) + 1, random_state=0).fit(train))
        bics.append(fits[-1].bic(train))
    return fits[np.argmin(bics)].score(test)


def scores(train, test, older):
    """In the units given; every model sees rows standardised by the training rows."""
    mean, deviation = train.mean(axis=0), train.std(axis=0)
    train, test = np.random.default_rng(0).permutation((train - mean) / deviation), (test - mean) / deviation
    found = {
        "PSD": PSDDensity().fit(train).score(test),
        "KDE": kde_score(train, test),
        "mixture": mixture_score(train, test),
    }
    for way in WAYS if older else ():
        if density := tuned_density(way, train):
            found[way] = log_density(density, test).mean()
    return pd.Series(found) - np.log(deviation).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--no-older-ways", dest="older", action="store_false")
    options = parser.parse_args()
    for name in options.tables:
        if name == "mixture":
            splits = [
                (mixture_rows(1000, rng), mixture_rows(5000, rng))
                for rng in np.random.default_rng(0).spawn(3)
            ]
            print(f"truth {np.mean([mixture_log_density(test) for _, test in splits]):.3f}")
        else:
            X = pd.read_parquet(options.folder / f"{name}.parquet").select_dtypes("number").to_numpy(float)
            X = X / X.std(axis=0)  # only so that the tables' figures are of one size
            folds = RepeatedKFold(n_splits=5, n_repeats=int(np.clip(500 // len(X), 1, 6)), random_state=0)
            splits = [(X[train], X[test]) for train, test in folds.split(X)]
        found = pd.DataFrame([scores(*split, options.older) for split in splits])
        cells = "  ".join(f"{model} {value:.3f}" for model, value in found.mean().items())
        print(
            f"{name} ({len(splits)} splits)  {cells}  sem(PSD - KDE) {(found.PSD - found.KDE).sem():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
