"""Do learned features help with few labels? A probe, CatBoost and the blend, each beside plain CatBoost.

One encoder per table and objective is trained on the pool, without labels, and serves every learner and
label count. Errors are appended to --results as they come, and a later run does only what is missing.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from tasks import geometric_ratio, split, task_arguments

import fewlabel
from fewlabel._neural.recipe import OBJECTIVES

LABEL_COUNTS = (50, 200)
LEARNERS = ("probe", "catboost", "blend")
NO_ENCODER = "none"
KEY = ["table", "seed", "labels"]


def probe(task, Z, Z_test):
    model = (RidgeClassifierCV if task.classify else RidgeCV)(np.logspace(-2, 4, 13))
    return model.fit(Z[: task.labels], task.truth[: task.labels].to_numpy()).predict(Z_test)


def catboost(task, X, X_test):
    model = peers.build("catboost", task).set_params(thread_count=1)
    model.fit(peers.gaps_as_text(X[: task.labels]), task.truth[: task.labels].to_numpy())
    return model.predict(peers.gaps_as_text(X_test))


def blend(task, prior):
    kind = fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor
    return kind(prior, n_jobs=1).fit(task.X, task.y).predict(task.X_test)


def joined(X, Z):
    return X.join(pd.DataFrame(Z).add_prefix("learned "))


def study(path, seed, objective):
    """A row of errors for each label count. Without an encoder, the probe sees the scaled columns."""
    draws = [task for labels in LABEL_COUNTS if (task := split(path, seed, labels)).y.nunique() > 1]
    X, X_test, prior = draws[0].X, draws[0].X_test, ["auto"]
    if objective == NO_ENCODER:
        Z, Z_test = peers.as_matrices(X, X_test)
    else:
        encoder = fewlabel.NeuralEncoder(objective, random_state=seed, n_jobs=1).fit(X)
        Z, Z_test = encoder.transform(X), encoder.transform(X_test)
        X, X_test, prior = joined(X, Z), joined(X_test, Z_test), ["auto", fewlabel.priors.Encoded(encoder)]
    for task in draws:
        predictions = probe(task, Z, Z_test), catboost(task, X, X_test), blend(task, prior)
        yield (
            task.key
            | {"objective": objective}
            | dict(zip(LEARNERS, map(task.error, predictions), strict=True))
        )


def summarise(results):
    errors = {name: rows.set_index(KEY) for name, rows in results.groupby("objective", sort=False)}
    complete = results.groupby(KEY).size().pipe(lambda sizes: sizes.index[sizes == len(errors)])
    errors = {name: rows.loc[complete] for name, rows in errors.items()}
    plain = errors[NO_ENCODER]
    print(f"\nError ÷ plain CatBoost's: geometric mean of {len(complete)} tasks, and tasks won of those")
    print("| Encoder | Probe | CatBoost | Blend |\n|---|---|---|---|")
    for name, rows in errors.items():
        cells = [
            f"{geometric_ratio(rows[learner], plain.catboost):.3f} ({(rows[learner] < plain.catboost).sum()})"
            for learner in LEARNERS
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    print("\nError ÷ the same learner's without an encoder: lowest, median and highest over the objectives")
    print("| Table | Probe | CatBoost | Blend |\n|---|---|---|---|")
    for table in complete.unique("table"):
        ratios = [
            [geometric_ratio(rows[learner][table], plain[learner][table]) for learner in LEARNERS]
            for rows in errors.values()
            if rows is not plain
        ]
        cells = [
            ", ".join(f"{r:.2f}" for r in np.quantile(each, [0, 0.5, 1])) for each in np.transpose(ratios)
        ]
        print(f"| {table} | {' | '.join(cells)} |")


def main():
    parser = task_arguments(__doc__, seeds=(0,))
    parser.add_argument("--results", type=Path, required=True, help="a CSV file to append to")
    parser.add_argument("--every", type=int, default=1, help="take every Nth table")
    parser.add_argument("--start", type=int, default=0, help="beginning with this one, counting from 0")
    parser.add_argument("--objectives", nargs="+", default=OBJECTIVES, choices=OBJECTIVES)
    parser.add_argument("--seconds", type=float, default=np.inf, help="start nothing new after this long")
    given = parser.parse_args()
    paths = [path for folder in given.folders for path in sorted(folder.glob("*.parquet"))]
    paths = [path for path in paths[given.start :: given.every] if not given.only or path.stem in given.only]
    done = pd.read_csv(given.results) if given.results.exists() else pd.DataFrame(columns=[*KEY, "objective"])
    done = set(zip(done.table, done.seed, done.objective, strict=True))
    deadline = time.monotonic() + given.seconds
    for seed in given.seeds:
        for path in paths:
            for objective in (NO_ENCODER, *given.objectives):
                if (path.stem, seed, objective) in done:
                    continue
                if time.monotonic() > deadline:
                    raise SystemExit("Out of time. Run the same command again to go on.")
                rows = pd.DataFrame(study(path, seed, objective))
                rows.to_csv(given.results, mode="a", header=not given.results.exists(), index=False)
                print(path.stem, seed, objective, flush=True)
    summarise(pd.read_csv(given.results))


if __name__ == "__main__":
    main()
