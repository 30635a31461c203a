"""Up to 50,000 labels on the largest tables: error and CPU time beside CatBoost and LightGBM."""

from time import process_time

import pandas as pd
from accuracy_workers import MODELS, import_ahead
from tasks import draw, geometric_ratio, read, table_files, task_arguments
from timing import timed

LABELS, TEST_ROWS, FEWEST_ROWS = 50_000, 5000, 40_000


def main():
    parser = task_arguments(__doc__, seeds=(0,))
    parser.add_argument("--models", nargs="+", default=("fewlabel", "catboost", "lightgbm"), choices=MODELS)
    given, errors, seconds = parser.parse_args(), {}, {}
    import_ahead({"catboost", "lightgbm"} & set(given.models))
    for path in (path for folder in given.folders for path in table_files(folder, given.only)):
        X, truth = read(path)
        for seed in given.seeds if len(X) >= FEWEST_ROWS else ():
            task = draw(path.stem, X, truth, seed, LABELS, LABELS, TEST_ROWS)
            for model in given.models:
                key = task.table, task.labels, seed, model
                scores, seconds[key] = timed(lambda: MODELS[model](task), process_time)  # noqa: B023
                errors[key] = scores["error"]
                print(*key, f"error {errors[key]:.4f}, {seconds[key]:.1f} CPU s", flush=True)
    errors, seconds = (pd.Series(values).unstack() for values in (errors, seconds))
    for ours in errors.filter(like="fewlabel"):
        for peer in errors.columns.intersection(["catboost", "lightgbm"]):
            error, time = (
                geometric_ratio(errors[ours], errors[peer]),
                geometric_ratio(seconds[ours], seconds[peer]),
            )
            print(f"{ours} ÷ {peer}: error {error:.3f}, time {time:.2f}")


if __name__ == "__main__":
    main()
