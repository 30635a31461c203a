"""Tables with text: the error beside a tuned linear head on the same encoder, and the time of a cached fit.

python benchmarks/text.py FOLDER [--seeds 0] [--only NAME ...]
python benchmarks/text.py FOLDER --names    # also with every class named, and from the names alone
python benchmarks/text.py FOLDER --speed
"""

import time

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from tasks import Task, geometric_ratio, task_arguments, tasks

import fewlabel
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._compute.machine import Machine


def estimator(task: Task, **settings):
    return (fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor)(**settings)


def linear_head(task: Task) -> np.ndarray:
    """On the encoder's vectors, beside the other columns at a small weight."""
    featurizer, rows = fit_featurizer(task.X, "auto"), pd.concat([task.X[: task.labels], task.X_test])
    layout, contents = featurizer.layout, featurizer.contents(rows)
    others = featurizer.transform(rows)[:, layout.select(layout.plain_positions)].clip(-5, 5)
    features = np.hstack([*(source.vectors(contents, Machine()) for source in layout.embedded), 0.1 * others])
    head, grid, scoring = (
        (LogisticRegression(max_iter=300), {"C": [1, 10, 100]}, "accuracy")
        if task.classify
        else (Ridge(), {"alpha": [3, 0.3, 0.03]}, "neg_mean_squared_error")
    )
    search = GridSearchCV(head, grid, scoring=scoring, cv=KFold(5, shuffle=True, random_state=0))
    return search.fit(features[: task.labels], task.truth[: task.labels]).predict(features[task.labels :])


def errors(task: Task, names: bool) -> dict:
    X, y, few = task.X, task.y, slice(task.labels)
    models = {
        "fewlabel": estimator(task).fit(X, y),
        "labeled rows alone": estimator(task).fit(X[few], y[few]),
    }
    if names and task.classify:
        classes = sorted(set(task.truth))
        models["with names"] = estimator(task, classes=classes).fit(X, y)
        models["names alone"] = estimator(task, classes=classes).fit(X, None)
    found = {name: task.error(model.predict(task.X_test)) for name, model in models.items()}
    return task.key | {"classes": task.classify, "linear head": task.error(linear_head(task))} | found


def fit_seconds(X, y) -> float:
    started = time.process_time()
    fewlabel.SpectralClassifier(n_jobs=1).fit(X, y)
    return time.process_time() - started


def speed(task: Task) -> dict:
    """CPU time, beside 20 columns of numbers with as many rows, labels and classes."""
    classes = task.truth.nunique()
    X, y = make_classification(len(task.X), n_informative=12, n_classes=classes, random_state=0)
    fit_seconds(task.X, task.y)  # fills the cache
    text, numbers = fit_seconds(task.X, task.y), fit_seconds(X, np.where(task.y.notna(), y, np.nan))
    return task.key | {"text": text, "numbers": numbers, "ratio": text / numbers}


def main() -> None:
    parser = task_arguments(__doc__, seeds=(0,))
    parser.add_argument("--names", action="store_true", help="also give the names of all classes")
    parser.add_argument("--speed", action="store_true", help="time a fit whose texts are in the cache")
    options = parser.parse_args()
    every = tasks(options.folders, options.seeds, only=options.only)
    if options.speed:
        print(pd.DataFrame(speed(task) for task in every if task.classify).round(2).to_string(index=False))
        return
    found = pd.DataFrame(errors(task, options.names) for task in every)
    table = found.drop(columns="seed").groupby(["classes", "table", "labels"]).mean()
    print(table.round(3).to_string())
    for classes, part in table.groupby("classes"):
        for peer in ("linear head", "labeled rows alone"):
            ratio = geometric_ratio(part["fewlabel"], part[peer])
            print(f"{'Classes' if classes else 'Quantities'}, error ÷ {peer}: {ratio:.3f}")


if __name__ == "__main__":
    main()
