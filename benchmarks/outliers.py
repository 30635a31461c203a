"""Wrong labels under plain and trimmed risks: gross errors in a quantity, and flipped classes."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from tasks import split, tasks

import fewlabel
from fewlabel.risks import ChiSquare, CVaR, Mean, Trimmed

HALF = CVaR(0.5)
SHARES = (0.0, 0.05, 0.1, 0.2)


def with_gross_errors(task, share):
    """Some labels move 5 to 15 deviations, up or down."""
    rng, y = np.random.default_rng(task.seed), task.y.to_numpy(copy=True)
    wrong = rng.choice(task.labels, round(share * task.labels), replace=False)
    y[wrong] += np.nanstd(y) * rng.uniform(5, 15, len(wrong)) * rng.choice([-1, 1], len(wrong))
    return y


def predictions(task, risk, share):
    return (
        fewlabel.SpectralRegressor(risk=risk).fit(task.X, with_gross_errors(task, share)).predict(task.X_test)
    )


def rmse(args):
    """With 10% gross errors among 200 labels, as a ratio to the default fit on clean labels."""
    rows = []
    for task in tasks([args.data / "tables"], args.seeds, [200]):
        if not task.classify:
            clean = task.error(predictions(task, None, 0))
            risks = {"mean": None, "trimmed CVaR": Trimmed(HALF, 0.15)}
            ratios = {name: task.error(predictions(task, risk, 0.1)) / clean for name, risk in risks.items()}
            rows.append({"table": task.table} | ratios)
    logs = np.log(pd.DataFrame(rows).set_index("table")).groupby("table").mean()
    print(np.exp(logs).round(2).to_string(), "\ngeometric mean:", np.exp(logs.mean()).round(3).to_dict())


def plot(args):
    """Clean test risks against the share of gross errors, on abalone, whose groups are the sexes."""
    risks = {"CVaR": HALF, "drop 0.075": Trimmed(HALF, 0.075), "drop 0.25": Trimmed(HALF, 0.25)}
    figure, axes = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
    for name, risk in risks.items():
        curves = np.zeros((2, len(SHARES)))
        for task in (split(args.data / "tables/abalone.parquet", seed, 200) for seed in args.seeds):
            sexes = task.X_test.select_dtypes(exclude="number").iloc[:, 0].to_numpy()
            for index, share in enumerate(SHARES):
                losses = np.square(predictions(task, risk, share) - task.y_test) / task.y_test.var()
                curves[:, index] += HALF(losses)[0], losses.groupby(sexes).mean().max()
        for axis, curve in zip(axes, curves / len(args.seeds), strict=True):
            axis.plot(SHARES, curve, marker="o", label=name)
    for axis, title in zip(
        axes, ("CVaR(0.5) of clean test losses", "Worst group's clean test loss"), strict=True
    ):
        axis.set(title=title, xlabel="share of gross errors among the labels", yscale="log")
    axes[0].legend()
    figure.savefig(args.out, dpi=90)


def doro(args):
    """Average and worst-group accuracy on compas. The groups are race and sex, each on its own."""
    risks = {"mean": Mean(), "CVaR": HALF, "chi2": ChiSquare()}
    risks |= {f"trimmed {name}": Trimmed(risk, 0.2) for name, risk in risks.items()}
    rows = []
    for task in (split(args.data / "groups/compas.parquet", seed, 400) for seed in args.seeds):
        first, second = task.truth.unique()
        draws = np.random.default_rng(task.seed).random(len(task.X))
        for share in (0.0, 0.2):
            y = task.y.mask(draws < share, task.y.map({first: second, second: first}))
            for name, risk in risks.items():
                predicted = fewlabel.SpectralClassifier(risk=risk).fit(task.X, y).predict(task.X_test)
                groups = task.X_test["race"] == "African-American", task.X_test["sex"]
                worst = min(fewlabel.metrics.by_group(task.y_test, predicted, g).worst.score for g in groups)
                rows.append(
                    {"flipped": share, "risk": name, "average": 1 - task.error(predicted), "worst": worst}
                )
    print(
        pd.DataFrame(rows).groupby(["flipped", "risk"], sort=False).agg(["mean", "std"]).round(3).to_string()
    )


def main():
    studies = {study.__name__: study for study in (rmse, plot, doro)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("data", type=Path, help="the folder that holds groups/ and tables/")
    parser.add_argument("--seeds", type=int, nargs="+", default=(0, 1, 2))
    parser.add_argument("--out", default="outliers.png", help="where the plot goes")
    args = parser.parse_args()
    studies[args.study](args)


if __name__ == "__main__":
    main()
