"""Do the error interval, the verdict on unlabeled rows, the sets and the intervals keep their word?"""

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from tasks import task_arguments, tasks

import fewlabel
from fewlabel import priors

LABELS_ONLY = [
    priors.Relevance(),
    priors.Relevance(space="curves"),
    priors.Trees(),
    priors.Laplace(space="ranks"),
    priors.Matern(),
    priors.Linear(space="ranks"),
    priors.Linear(),
]


def plain_width(task, model) -> float:
    """Of a 90% Wilson or percentile-bootstrap interval on the same held-out predictions."""
    held_out, given = model.held_out_[: task.labels], task.truth[: task.labels].to_numpy()
    if task.classify:
        low, high = binomtest(int((held_out != given).sum()), task.labels).proportion_ci(0.9, "wilson")
        return high - low
    draws = np.random.default_rng(0).choice((held_out - given) ** 2, (1000, task.labels))
    return float(np.ptp(np.quantile(np.sqrt(draws.mean(axis=1)), [0.05, 0.95])))


def measure(task) -> dict:
    kind = fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor
    model, truth = kind().fit(task.X, task.y), task.y_test.to_numpy()
    unit = 1 if task.classify else truth.std()
    if task.classify:
        covered = (model.predict_set(task.X_test) & (truth[:, None] == model.classes_)).any(axis=1)
    else:
        low, high = model.predict_interval(task.X_test).T
        covered = (low <= truth) & (truth <= high)
    low, high = model.assessment_.interval
    return task.key | {
        "task": "classes" if task.classify else "quantities",
        "error": task.error(model.predict(task.X_test)),
        "labels_only": task.error(
            kind(LABELS_ONLY, fewlabel.filters.Identity()).fit(task.X, task.y).predict(task.X_test)
        ),
        "estimate": model.assessment_.error / unit,
        "low": low / unit,
        "high": high / unit,
        "width": (high - low) / plain_width(task, model),
        "helped": model.assessment_.unlabeled_helped,
        "coverage": covered.mean(),
        "false_alarm": any("the rest" in w or "cluster" in w for w in model.assessment_.warnings),
    }


def describe(name, results) -> None:
    yes, big_gain = results["helped"] == "yes", results["error"] <= 0.8 * results["labels_only"]
    agrees = results["error"] < results["labels_only"]
    print(f"{name}: {len(results)} tasks")
    held = results["error"].between(results["low"], results["high"])
    print(f"  interval holds the test error   {held.mean():.3f}")
    print(f"  median width / plain width      {results['width'].median():.2f}")
    print(f"  median estimate / test error    {(results['estimate'] / results['error']).median():.3f}")
    print(f"  'yes' and the test rows agree   {(yes & agrees).sum()} of {yes.sum()}")
    print(f"  cut by a fifth and said 'yes'   {(yes & big_gain).sum()} of {big_gain.sum()}")
    print(f"  mean coverage at 0.9            {results['coverage'].mean():.3f}")
    print(f"  warnings on random labels       {results['false_alarm'].sum()}")


def main() -> None:
    parser = task_arguments(__doc__)
    parser.add_argument("--out", help="write one row per task to this CSV file")
    args = parser.parse_args()
    results = pd.DataFrame(map(measure, tasks(args.folders, args.seeds, only=args.only)))
    if args.out:
        results.to_csv(args.out, index=False)
    for name, part in [("all", results), *results.groupby("task")]:
        describe(name, part)


if __name__ == "__main__":
    main()
