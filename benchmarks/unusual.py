"""Unfamiliar rows, drift, typos and long tails: does the model say what it does not know?"""

import argparse
from dataclasses import replace
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from tasks import geometric_ratio, split, table_files, tasks

import fewlabel
from fewlabel._estimators.few_labels import fitted_model

TEXTS = 300


def subjects(args) -> None:
    """Each table of texts against the texts of all the others. `index.csv` names the `text_columns`."""
    texts = {}
    for path in (path for folder in args.folders for path in table_files(folder, args.only)):
        task = split(path, args.seeds[0], 200, pool_rows=2500, test_rows=1000)
        columns = pd.read_csv(path.with_name("index.csv"), index_col="name")["text_columns"][path.stem]
        own = [name for name in task.X if name in columns.split(";")]
        X, X_test = (part[own].apply(joined, axis=1).to_frame("text") for part in (task.X, task.X_test))
        texts[path.stem] = replace(task, X=X, X_test=X_test)
    results = []
    for name, task in texts.items():
        model = estimator(task, args.effort).fit(task.X, task.y)
        others = [other.X_test.iloc[:TEXTS, 0] for key, other in texts.items() if key != name]
        foreign = pd.concat(others, ignore_index=True).to_frame(task.X.columns[0])
        result = {"table": name, "same": model.unfamiliar(task.X_test).mean()}
        result["other"] = model.unfamiliar(foreign).mean()
        if task.classify:
            result["other above 0.9"] = (model.predict_proba(foreign).max(axis=1) > 0.9).mean()
        results.append(result)
    show(pd.DataFrame(results).set_index("table"))


def tables(args) -> None:
    """What the checks cost on rows from the same source."""
    results = []
    for task in tasks(args.folders, args.seeds, only=args.only):
        model = estimator(task, args.effort).fit(task.X, task.y)
        result = task.key | {"flagged": model.unfamiliar(task.X_test).mean()}
        for size in 30, len(task.X_test):
            warnings = fewlabel.predict(model, task.X_test[:size]).summary["warnings"]
            result["false drift, few rows" if size == 30 else "false drift, many"] = bool(warnings)
        if task.classify:
            fitted = fitted_model(model)
            for name, novelty in ("with", fitted.predictor.novelty), ("without", None):
                model._model = replace(fitted, predictor=replace(fitted.predictor, novelty=novelty))
                start, probabilities = process_time(), model.predict_proba(task.X_test)
                result[f"seconds {name}"] = process_time() - start
                result[f"brier {name}"] = task.brier(probabilities, model.classes_)
        results.append(result)
    results = pd.DataFrame(results).set_index(["table", "labels", "seed"])
    show(results)
    print(f"Brier ratio {geometric_ratio(results['brier with'], results['brier without']):.3f}")


def typos(args) -> None:
    """The first label that is not zero, typed 100 times too large."""
    results = []
    for task in tasks(args.folders, args.seeds, only=args.only):
        if not task.classify:
            typed = task.y * np.where(task.y.index == np.flatnonzero(task.y)[0], 100, 1)
            clean, spoilt = (estimator(task, args.effort).fit(task.X, y) for y in (task.y, typed))
            ratio = task.error(spoilt.predict(task.X_test)) / task.error(clean.predict(task.X_test))
            false = "likely-typo" in codes(clean)
            results.append(task.key | {"ratio": ratio, "within 1.3": ratio <= 1.3, "false alarm": false})
    show(pd.DataFrame(results).set_index(["table", "labels", "seed"]))


def tails(args) -> None:
    """Of 20 runs on made-up targets, how many intervals hold the RMSE of 2,000 new rows."""
    results = []
    for seed in range(20):
        rng = np.random.default_rng([args.seeds[0], seed])
        X, noise = rng.normal(size=(2500, 4)), rng.normal(size=2500)
        targets = {
            "log-normal": np.exp(0.7 * X[:, 0] + 0.4 * X[:, 1] + 0.7 * noise),
            "zero-inflated": (rng.logistic(size=2500) < 1.5 * X[:, 0] - 0.8)
            * np.exp(X[:, 1] / 2 + 0.8 * noise),
            "multiplicative": np.exp(0.6 * X[:, :3].sum(axis=1) + 0.2 * noise),
        }
        for (name, y), labels in ((target, n) for target in targets.items() for n in (50, 200)):
            given = np.where(np.arange(500) < labels, y[:500], np.nan)
            model = fewlabel.SpectralRegressor(effort=args.effort).fit(X[:500], given)
            (low, high), error = (
                model.assessment_.interval,
                np.sqrt(np.mean((model.predict(X) - y)[500:] ** 2)),
            )
            held, warned = low <= error <= high, "long-tail" in codes(model)
            results.append(
                {"target": name, "labels": labels, "held": held, "warned": warned, "either": held or warned}
            )
    print(pd.DataFrame(results).groupby(["target", "labels"]).sum().to_string())


def joined(cells) -> str:
    return ". ".join(cells.dropna().astype(str))


def estimator(task, effort):
    return (fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor)(effort=effort)


def codes(model) -> list[str]:
    return [warning.code for warning in model.assessment_.warnings]


def show(results) -> None:
    print(results.round(3).to_string(), "", "mean", results.mean().round(3).to_string(), sep="\n")


def main() -> None:
    studies = {study.__name__: study for study in (subjects, tables, typos, tails)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", help="folders of Parquet or CSV tables")
    parser.add_argument("--study", choices=studies, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", nargs="+", default=(), help="table names")
    parser.add_argument("--effort", default="default")
    args = parser.parse_args()
    studies[args.study](args)


if __name__ == "__main__":
    main()
