"""Error, Brier score and time beside the peers, on any folders of tables. A rerun resumes from --out."""

import warnings
from pathlib import Path

import pandas as pd
import peers
from tasks import geometric_ratio, task_arguments, tasks
from timing import timed

import fewlabel

COLUMNS = ["table", "labels", "seed", "model", "error", "brier", "seconds"]


def our_scores(task):
    if not task.classify:
        return {"error": task.error(fewlabel.SpectralRegressor().fit(task.X, task.y).predict(task.X_test))}
    model = fewlabel.SpectralClassifier().fit(task.X, task.y)
    probabilities = model.predict_proba(task.X_test)
    predicted = model.classes_[probabilities.argmax(axis=1)]
    return {"error": task.error(predicted), "brier": task.brier(probabilities, model.classes_)}


def run(task, model):
    with warnings.catch_warnings():
        # The peers' grid searches meet folds with one class, and say so at length.
        warnings.simplefilter("default" if model == "fewlabel" else "ignore")
        scores, seconds = timed(
            lambda: our_scores(task) if model == "fewlabel" else peers.scores(model, task)
        )
    return pd.DataFrame([task.key | scores | {"model": model, "seconds": seconds}], columns=COLUMNS)


def describe(results):
    """A ratio is a geometric mean over tables and label counts. The best peer is picked in hindsight."""
    for metric in ("error", "brier"):
        means = results.pivot_table(metric, ["table", "labels"], "model")
        if means.empty:
            continue
        ours = means.pop("fewlabel")
        means["best peer"] = means.min(axis=1)
        if metric == "error":
            print(means.assign(fewlabel=ours).round(3).to_string())
        print(f"{metric} ratio:", {peer: round(geometric_ratio(ours, means[peer]), 3) for peer in means})
    print("median seconds:", results.groupby("model")["seconds"].median().round(2).to_dict())


def main():
    parser = task_arguments(__doc__)
    parser.add_argument("--labels", type=int, nargs="+", default=(50, 200))
    parser.add_argument("--peers", nargs="+", choices=peers.NAMES, default=peers.NAMES)
    parser.add_argument("--out", type=Path, required=True, help="a CSV file with a row per task and model")
    args = parser.parse_args()
    if not args.out.exists():
        pd.DataFrame(columns=COLUMNS).to_csv(args.out, index=False)
    done = set(pd.read_csv(args.out)[COLUMNS[:4]].itertuples(index=False, name=None))
    fewlabel.SpectralRegressor()  # imports are not part of the first task's time
    for task in tasks(args.folders, args.seeds, args.labels, args.only):
        for model in ("fewlabel", *args.peers):
            if (*task.key.values(), model) not in done:
                run(task, model).to_csv(args.out, mode="a", header=False, index=False)
    describe(pd.read_csv(args.out))


if __name__ == "__main__":
    main()
