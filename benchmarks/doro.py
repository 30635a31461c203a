"""Does trimming (DORO) steady a network's worst-group accuracy across epochs, under CVaR and χ²?"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import split
from worst_group import GROUPS

from fewlabel import NeuralClassifier
from fewlabel.risks import ChiSquare, CVaR, GroupDRO, Mean, Trimmed

EPOCHS, BATCH, LABELS, SETTLED_AFTER = 20, 256, 4096, 4
TAIL = 0.5


def risks(drop):
    cvar, chi_square = CVaR(TAIL), ChiSquare((1 / TAIL - 1) ** 2 / 2)
    return {
        "mean": Mean(),
        "CVaR": cvar,
        "CVaR, trimmed": Trimmed(cvar, drop),
        "χ²": chi_square,
        "χ², trimmed": Trimmed(chi_square, drop),
        "group DRO": GroupDRO(),
    }


def across_epochs(task, group_of, risk, flipped):
    """The test rows keep their true labels. They are only watched: training never stops early."""
    X = pd.concat([task.X, task.X_test], ignore_index=True)
    y = np.r_[task.truth, task.y_test] == task.truth.min()
    test = np.arange(len(X)) >= len(task.X)
    y ^= ~test & (np.random.default_rng(task.seed).random(len(X)) < flipped)
    groups = pd.DataFrame({"race": group_of(X), "sex": X["sex"]})
    steps = LABELS // BATCH
    model = NeuralClassifier(
        risk,
        hidden=(32, 32),
        max_steps=EPOCHS * steps,
        batch_size=BATCH,
        patience=None,
        random_state=task.seed,
    )
    with warnings.catch_warnings(action="ignore"):
        history = model.fit(X, y, sensitive_features=groups, validation=test).history_
    settled = history["step"] > SETTLED_AFTER * steps
    worst, overall = (100 * history[name][settled] for name in ("worst_group_accuracy", "accuracy"))
    return {"worst group": worst.mean(), "its deviation": worst.std(), "overall": overall.mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds groups/")
    parser.add_argument("--seeds", type=int, nargs="+", default=(0, 1, 2))
    parser.add_argument("--drop", type=float, default=0.2, help="the share that trimming drops")
    args = parser.parse_args()
    rows = []
    for table in ("groups/compas", "groups/law_school"):
        for seed in args.seeds:
            task = split(args.data / f"{table}.parquet", seed, LABELS, pool_rows=LABELS, test_rows=4000)
            for flipped in (0, 0.2):
                for name, risk in risks(args.drop).items():
                    scores = across_epochs(task, GROUPS[table], risk, flipped)
                    rows.append({"table": task.table, "flipped": flipped, "risk": name} | scores)
    print(pd.DataFrame(rows).groupby(["table", "flipped", "risk"], sort=False).mean().round(1).to_string())


if __name__ == "__main__":
    main()
