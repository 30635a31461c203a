"""Are suggested labels worth more than random ones, and are flipped labels found?"""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from tasks import task_arguments, tasks

import fewlabel

ROUNDS, BATCH = 5, 10


def fitted(task, known):
    kind = fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor
    return kind().fit(task.X, task.truth.where(known))


def suggested(task, known):
    return fewlabel.suggest(
        task.X, task.truth.where(known), BATCH, task="classify" if task.classify else "regress"
    )


def least_sure(task, known):
    """Plain uncertainty sampling, after a random start."""
    unlabeled = np.flatnonzero(~known)
    if task.truth[known].nunique() < 2:
        return unlabeled[:BATCH]
    model, X = fitted(task, known), task.X.iloc[unlabeled]
    if task.classify:
        certainty = np.diff(np.sort(model.predict_proba(X))[:, -2:])
    else:
        certainty = -np.diff(model.predict_interval(X, 0.5))
    return unlabeled[np.argsort(certainty[:, 0])[:BATCH]]


def at_random(task, known):
    return np.flatnonzero(~known)[:BATCH]


def error_after(choose, task):
    known = np.zeros(len(task.X), bool)
    for _ in range(ROUNDS):
        known[choose(task, known)] = True
    if task.truth[known].nunique() < 2:
        return task.error(task.truth[known].iloc[0])
    return task.error(fitted(task, known).predict(task.X_test))


def choices(args):
    rows = [
        {"task": "classes" if task.classify else "quantities", "table": task.table}
        | {choose.__name__: error_after(choose, task) for choose in (at_random, suggested, least_sure)}
        for task in tasks(args.folders, args.seeds, [ROUNDS * BATCH], args.only)
    ]
    errors = pd.DataFrame(rows).groupby(["task", "table"]).mean()
    ratios = errors[["suggested", "least_sure"]].div(errors["at_random"], axis=0)
    print(errors.round(3).to_string(), "\nratio to random labels, geometric mean:")
    print(np.exp(np.log(ratios).groupby("task").mean()).round(3).to_string())


def doubts(args):
    """10% of 200 labels are changed to another class."""
    rows = []
    for task in tasks(args.folders, args.seeds, [200], args.only):
        if task.classify:
            rng, y = np.random.default_rng(task.seed), task.y.copy()
            flipped, classes = rng.permutation(task.labels) < task.labels // 10, y.dropna().unique()
            for row in np.flatnonzero(flipped):
                y[row] = rng.choice([name for name in classes if name != y[row]])
            doubt = fewlabel.SpectralClassifier().fit(task.X, y).label_doubt_[: task.labels]
            rows.append({"table": task.table, "AUROC": roc_auc_score(flipped, doubt)})
    means = pd.DataFrame(rows).groupby("table")["AUROC"].mean()
    print(means.round(3).to_string(), f"\nmean AUROC: {means.mean():.3f}")


def main():
    studies = {study.__name__: study for study in (choices, doubts)}
    parser = task_arguments(__doc__)
    parser.add_argument("--study", choices=studies, required=True)
    args = parser.parse_args()
    studies[args.study](args)


if __name__ == "__main__":
    main()
