"""Our error over CatBoost's where the class is rare, or a threshold or a short rule nearly decides it.

Each case is KIND:TABLE, with a kind of rule_cases.py. Results are appended to --out, and a rerun resumes.
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd
import peers
from rule_cases import case
from tasks import draw, ratio, read, table_files

from fewlabel import SpectralClassifier

CASES = ("threshold:wine_quality", "threshold:saratoga", "rule:orange_juice", "rare:phoneme", "own:mushroom")
KEY = ["case", "labels", "seed", "model"]


def error(model, task):
    if model == "catboost":
        return peers.scores(model, task)["error"]
    return task.error(SpectralClassifier().fit(task.X, task.y).predict(task.X_test))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="folders of Parquet or CSV tables")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--cases", nargs="+", default=CASES)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10, 20))
    parser.add_argument("--models", nargs="+", default=["fewlabel", "catboost"])
    args = parser.parse_args()
    paths = {path.stem: path for folder in args.folders for path in table_files(folder)}
    if not args.out.exists():
        args.out.write_text(",".join([*KEY, "error"]) + "\n")
    done = set(pd.read_csv(args.out)[KEY].itertuples(index=False, name=None))
    for seed, name, labels in product(args.seeds, args.cases, (50, 200)):
        kind, table = name.split(":")
        task = draw(name, *case(kind, *read(paths[table]), seed), seed, labels)
        for model in args.models:
            if task.y.nunique() > 1 and (key := (name, labels, seed, model)) not in done:
                with args.out.open("a") as out:
                    print(*key, error(model, task), sep=",", file=out)
    errors = pd.read_csv(args.out).pivot(index=KEY[:3], columns="model", values="error").dropna()
    means = errors.groupby(KEY[:2]).mean().assign(seeds=errors.groupby(KEY[:2]).size())
    if {"fewlabel", "catboost"} <= set(means):
        means["ratio"] = ratio(means["fewlabel"], means["catboost"])
    print(means.round(4).to_string())


if __name__ == "__main__":
    main()
