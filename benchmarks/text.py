"""Tables with text or photos, beside other learners on the same pretrained encoders."""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from tasks import Task, add_task_arguments, draw, geometric_ratio, ratio, read, run_study, split, tasks, timed

import fewlabel
from fewlabel import SpectralClassifier
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._compute.machine import Machine
from fewlabel._pretrained.encoder_choice import ENGLISH, PHOTOS

EFFORTS = ("default", "best")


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


def task_errors(task: Task, names: bool) -> dict:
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


def errors(parser):
    """The error on tables with text, beside a tuned linear head on the same encoder."""
    add_task_arguments(parser, seeds=(0,))
    parser.add_argument("--names", action="store_true", help="also give the names of all classes")
    options = parser.parse_args()
    every = tasks(options.folders, options.seeds, only=options.only)
    found = pd.DataFrame(task_errors(task, options.names) for task in every)
    table = found.drop(columns="seed").groupby(["classes", "table", "labels"]).mean()
    print(table.round(3).to_string())
    for classes, part in table.groupby("classes"):
        for peer in ("linear head", "labeled rows alone"):
            mean = geometric_ratio(part["fewlabel"], part[peer])
            print(f"{'Classes' if classes else 'Quantities'}, error ÷ {peer}: {mean:.3f}")


def effort(parser):
    """The error at `effort="best"`, beside that at the default. It needs the extra `models`."""
    options = add_task_arguments(parser, seeds=(0,)).parse_args()
    found = []
    for task in tasks(options.folders, options.seeds, only=options.only):
        models = {name: estimator(task, effort=name).fit(task.X, task.y) for name in EFFORTS}
        own = {name: task.error(model.predict(task.X_test)) for name, model in models.items()}
        found.append(task.key | {"classes": task.classify} | own)
        print(found[-1], file=sys.stderr)
    table = pd.DataFrame(found).drop(columns="seed").groupby(["classes", "table", "labels"]).mean()
    print(table.assign(ratio=ratio(table["best"], table["default"])).round(3).to_string())
    for classes, part in table.groupby("classes"):
        print(
            f"{'Classes' if classes else 'Quantities'}: {geometric_ratio(part['best'], part['default']):.3f}"
        )


PUBLISHED = "sentence-transformers/all-MiniLM-L6-v2"
SETFIT_STEPS = 100


def cpu_timed(work):
    return timed(work, time.process_time)


def ours(task, **settings):
    return SpectralClassifier(n_jobs=1, **settings).fit(task.X, task.y).predict(task.X_test)


def photos(folder):
    table = pd.read_csv(folder / "labels.csv")
    X = pd.DataFrame({"file": [str(folder / name) for name in table["file"]]})
    vectors = dict(zip(X["file"], PHOTOS.encode([Path(name) for name in X["file"]]), strict=True))

    def logistic(task):
        known, test = (np.stack(part["file"].map(vectors)) for part in (task.X[: task.labels], task.X_test))
        head = GridSearchCV(LogisticRegression(max_iter=500), {"C": [1000, 100, 10, 1]}, cv=KFold(5))
        return head.fit(known, task.truth[: task.labels]).predict(test)

    means = []
    for labels in (50, 200):
        draws = [draw(folder.name, X, table["target"], seed, labels) for seed in range(3)]
        means.append([np.mean([task.error(model(task)) for task in draws]) for model in (ours, logistic)])
        print(f"{labels} labels: fewlabel {means[-1][0]:.3f}, logistic head {means[-1][1]:.3f}", flush=True)
    print(f"ratio {geometric_ratio(*np.transpose(means)):.2f}")


def encoding(path):
    from sentence_transformers import SentenceTransformer

    texts = read(path)[0].iloc[:, 0].drop_duplicates().sample(500, random_state=0).tolist()
    peer = SentenceTransformer(PUBLISHED, device="cpu")
    runs = {"fewlabel": partial(ENGLISH._compute, machine=Machine()), "sentence-transformers": peer.encode}
    for name, run in runs.items():
        run(texts[:8])
        seconds = min(cpu_timed(partial(run, texts))[1] for _ in range(2))
        print(f"{path.stem}: {name} {len(texts) / seconds:.0f} texts/s", flush=True)


def cached(path):
    task = split(path, 0, 200, test_rows=1)
    classes = pd.factorize(task.truth)[0]
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(classes.max() + 1, 16))[classes] + rng.normal(size=(len(classes), 16))
    ENGLISH.encode(task.X.iloc[:, 0].tolist())
    texts, plain = (
        min(cpu_timed(partial(SpectralClassifier(n_jobs=1).fit, X, task.y))[1] for _ in range(2))
        for X in (task.X, numbers)
    )
    print(f"{path.stem}, {len(classes):,} rows: text {texts:.1f} s, 16 numbers {plain:.1f} s", flush=True)


def efforts(path):
    task = split(path, 0, 200)
    for name in EFFORTS:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            os.environ["FEWLABEL_CACHE"] = folder  # The time includes encoding every row.
            predicted, seconds = cpu_timed(partial(ours, task, effort=name))
        print(f"{path.stem}: {name} error {task.error(predicted):.3f}, {seconds:.0f} s", flush=True)


def setfit(path, models=("fewlabel", "setfit")):
    def fine_tuned(task):
        from datasets import Dataset
        from setfit import SetFitModel, Trainer, TrainingArguments

        known = {"text": task.X.iloc[: task.labels, 0].tolist(), "label": task.truth[: task.labels].tolist()}
        model = SetFitModel.from_pretrained(PUBLISHED, device="cpu")
        with tempfile.TemporaryDirectory() as folder:
            settings = TrainingArguments(
                folder, max_steps=SETFIT_STEPS, save_strategy="no", report_to="none", show_progress_bar=False
            )
            Trainer(model, settings, Dataset.from_dict(known)).train()
        return np.asarray(model.predict(task.X_test.iloc[:, 0].tolist()))

    os.environ["FEWLABEL_CACHE"] = "off"  # Our time includes encoding every row.
    task = split(path, 0, 50)
    for name in models:
        predicted, seconds = cpu_timed(partial(ours if name == "fewlabel" else fine_tuned, task))
        print(f"{path.stem}: {name} error {task.error(predicted):.3f}, {seconds:.0f} s", flush=True)


def pretrained(parser):
    """The pretrained encoders beside their peers, in CPU seconds on one thread.

    photos FOLDER        photos, and a labels.csv with `file` and `target`
    encoding TABLE...    against sentence-transformers
    cached TABLE...      a fit on cached texts, against one on numbers
    efforts TABLE...     the best effort against the default, with nothing cached
    setfit TABLE...      needs `pip install setfit`

    A TABLE has `target` and one column of text.
    """
    jobs = {job.__name__: job for job in (photos, encoding, cached, efforts, setfit)}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("paths", type=Path, nargs="+")
    arguments = parser.parse_args()
    for path in arguments.paths:
        jobs[arguments.job](path)


if __name__ == "__main__":
    run_study(__doc__, errors, effort, pretrained)
