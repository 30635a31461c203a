"""Draw where the older ways fail, and a PSD model's train–test gap. The data is simulated.

python benchmarks/psd_pictures.py docs/images
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from psd_older_ways import kernel_on, regression
from sklearn.metrics import mean_squared_error

from fewlabel import PSDRegressor

WIDTH, NOISE = 0.6, 0.1
PENALTIES = 10.0 ** -np.arange(1, 7)
SIZES = (50, 100, 200, 400)
TITLES = {
    "exp": "exp of a linear model",
    "grid": "linear, ≥ 0 on a grid",
    "NW": "Nadaraya–Watson",
    "PSD": "PSD",
}


def truth(X):
    return np.maximum(np.cos(3 * X[:, 0]), 0)


def noisy(n_rows, rng):
    X = rng.uniform(-3, 3, (n_rows, 1))
    return X, truth(X) + rng.normal(0, NOISE, n_rows)


def psd(X, y, penalty):
    settings = {"width": WIDTH, "frobenius_penalty": 0, "n_centres": 30, "preprocess": None, "tol": 0.01}
    return PSDRegressor(trace_penalty=penalty, **settings).fit(X, y)


def older_ways():
    """All four have the same rows and kernel width, and a penalty chosen on further rows."""
    rng = np.random.default_rng(0)
    (X, y), (X_more, y_more) = noisy(50, rng), noisy(200, rng)
    features, grid, line = (
        kernel_on(X, 30)(WIDTH),
        np.linspace(-3, 3, 10)[:, None],
        np.linspace(-3.8, 3.8, 600)[:, None],
    )
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    for axes, (way, title) in zip(figure.subplots(1, 4, sharey=True), TITLES.items(), strict=True):
        fits = [
            psd(X, y, penalty).predict if way == "PSD" else regression(way, features, X, y, penalty, grid)
            for penalty in PENALTIES
        ]
        best = min(fits, key=lambda fit: mean_squared_error(y_more, fit(X_more)))
        curve, error = best(line), np.sqrt(mean_squared_error(truth(X_more), best(X_more)))
        axes.plot(line, truth(line), ":", color="grey")
        axes.plot(X, y, ".", color="grey", markersize=4)
        axes.plot(line, curve, color="#0072b2")
        axes.fill_between(line[:, 0], np.minimum(curve, 0), color="#d55e00", linewidth=0)
        axes.set(title=f"{title}\nRMSE {error:.3f}, least value {curve.min():.2f}", ylim=(-0.5, 1.5))
    return figure


def train_test_gap():
    rng, records = np.random.default_rng(0), []
    X_test = np.linspace(-3, 3, 1201)[1::2, None]
    for n_rows, _ in product(SIZES, range(30)):
        X, y = noisy(n_rows, rng)
        for penalty in PENALTIES[:5]:
            model = psd(X, y, penalty)
            # The noise's own share of each error is known, and leaving it out steadies the difference.
            train = mean_squared_error(y, model.predict(X)) - mean_squared_error(y, truth(X))
            gap = mean_squared_error(truth(X_test), model.predict(X_test)) - train
            records.append({"n": n_rows, "penalty": penalty, "tr(AK)": model.trace_, "gap": gap})
    means = pd.DataFrame(records).groupby(["n", "penalty"]).mean().reset_index()
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, across, by in zip(
        figure.subplots(1, 2, sharey=True), ("n", "tr(AK)"), ("penalty", "n"), strict=True
    ):
        for value, part in means.groupby(by):
            axes.loglog(part[across], part["gap"], "o-", label=f"{by} = {value:g}")
        axes.set(xlabel=across, ylabel="test minus training squared error" if across == "n" else None)
        axes.legend(fontsize=8)
        axes.minorticks_off()
    figure.axes[0].set_xticks(SIZES, map(str, SIZES))
    return figure


if __name__ == "__main__":
    older_ways().savefig(Path(sys.argv[1], "psd-older-ways.png"), dpi=90)
    train_test_gap().savefig(Path(sys.argv[1], "psd-gap.png"), dpi=90)
