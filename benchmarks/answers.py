"""Do the totals, the stated error, the worth of more labels and the estimate beside chosen labels hold?"""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import task_arguments, tasks

import fewlabel
from fewlabel._estimators.few_labels import fitted_model
from fewlabel._learn.model.conclusions import bound_for, doubling_for, table_totals

LABEL_COUNTS, RANDOM, CHOSEN = (50, 100, 200), 50, 100
MAX_ERRORS = (0.05, 0.1)


def fit(task, y, **more):
    return (fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor)().fit(
        task.X, y, **more
    )


def totals(task, model, answers) -> dict:
    """Errors are summed over the classes, or in deviations of the quantity."""
    found, given = table_totals(model, answers, len(answers)), task.truth[: task.labels]
    if task.classify:
        names, shares = [total.value for total in found], [total.share for total in found]
        truth, alone = (each.value_counts(normalize=True)[names].to_numpy() for each in (task.truth, given))
        estimate, unit = np.array(shares), 1
    else:
        truth, alone, estimate, unit = task.truth.mean(), given.mean(), found[0].mean, task.truth.std()
    low, high = np.array([total.interval for total in found]).T
    return {
        "total_error": np.abs(estimate - truth).sum() / unit,
        "labels_error": np.abs(alone - truth).sum() / unit,
        "total_held": np.mean((low <= truth) & (truth <= high)),
    }


def stated_errors(model, confidence, unfamiliar, wrong) -> dict:
    running = np.cumsum(wrong[np.argsort(-confidence, kind="stable")]) / np.arange(1, len(wrong) + 1)
    found = {}
    for most in MAX_ERRORS:
        safe = bound_for(model, most).safe(confidence) & ~unfamiliar
        found[f"broken {most}"] = float(wrong[safe].sum() > most * safe.sum())
        found[f"filled {most}"] = safe.mean()
        found[f"hindsight {most}"] = (np.flatnonzero(running <= most).max(initial=-1) + 1) / len(wrong)
    return found


def with_random_labels(task) -> dict:
    estimator, blanks = fit(task, task.y), task.X[task.labels :]
    model, found = fitted_model(estimator), {}
    if task.classify:
        probabilities = estimator.predict_proba(blanks)
        answers = np.c_[probabilities.argmax(axis=1), probabilities.max(axis=1)]
        predicted = estimator.classes_[probabilities.argmax(axis=1)]
        wrong = predicted != task.truth[task.labels :].to_numpy()
        found = stated_errors(model, answers[:, 1], estimator.unfamiliar(blanks), wrong)
    else:
        answers = estimator.predict(blanks)[:, None]
    doubling = doubling_for(model)
    least, most = doubling.gain if doubling else (np.nan, np.nan)
    error = task.error(estimator.predict(task.X_test))
    return task.key | found | totals(task, model, answers) | {"error": error, "least": least, "most": most}


def with_chosen_labels(task) -> dict:
    rows = fewlabel.suggest(task.X, task.y, CHOSEN, task="classify" if task.classify else "regress")
    chosen = np.isin(task.X.index, rows)
    estimator = fit(task, task.truth.where(chosen | task.y.notna()), chosen=chosen)
    unit = 1 if task.classify else task.y_test.to_numpy().std()
    error, (low, high) = task.error(estimator.predict(task.X_test)), estimator.assessment_.interval
    return {
        "chosen_held": float(low <= unit * error <= high),
        "chosen_ratio": estimator.assessment_.error / unit / (error or np.nan),
    }


def at_each_label_count(task) -> list[dict]:
    rows = [with_random_labels(replace(task, labels=count)) for count in LABEL_COUNTS]
    for fewer, more in pairwise(rows):
        fewer["gain"] = round(1 - more["error"] / fewer["error"], 2) if fewer["error"] else 0.0
    return rows


def describe_chosen(results) -> None:
    print(f"  the interval holds the test error  {results['chosen_held'].sum():.0f}")
    print(f"  median estimate / test error       {results['chosen_ratio'].median():.2f}")


def describe_random(results) -> None:
    ratio = results["total_error"].sum() / results["labels_error"].sum()
    print(
        f"  totals: error / the labels' alone {ratio:.2f}, intervals hold {results['total_held'].mean():.3f}"
    )
    doubled = results.dropna(subset=["gain", "least"])
    below, above = (doubled["gain"] < doubled["least"]).sum(), (doubled["gain"] > doubled["most"]).sum()
    print(f"  doubling: of {len(doubled)} gains, {below} below the range and {above} above")
    for most in MAX_ERRORS if (results["task"] == "classes").any() else ():
        broken, at_most = results[f"broken {most}"].dropna(), results[results["labels"] == LABEL_COUNTS[-1]]
        share = at_most[f"filled {most}"].sum() / at_most[f"hindsight {most}"].sum()
        print(f"  max_error={most}: {broken.sum():.0f} of {len(broken)} broken, filled/hindsight {share:.2f}")


STUDIES = {
    "random": (at_each_label_count, describe_random),
    "chosen": (lambda task: [task.key | with_chosen_labels(task)], describe_chosen),
}


def main() -> None:
    parser = task_arguments(__doc__, seeds=(1,))
    parser.add_argument("--out", type=Path, help="keep one row per task in this CSV file, and resume from it")
    parser.add_argument("--study", choices=STUDIES, default="random")
    args = parser.parse_args()
    measure, describe = STUDIES[args.study]
    rows = pd.read_csv(args.out).to_dict("records") if args.out and args.out.exists() else []
    for task in tasks(args.folders, args.seeds, (RANDOM,), args.only):
        if not any((row["table"], row["seed"]) == (task.table, task.seed) for row in rows):
            rows += [row | {"task": "classes" if task.classify else "quantities"} for row in measure(task)]
            if args.out:
                pd.DataFrame(rows).to_csv(args.out, index=False)
    results = pd.DataFrame(rows)
    for name, part in [("all", results), *results.groupby("task")]:
        print(f"{name}: {len(part)} tasks")
        describe(part)


if __name__ == "__main__":
    main()
