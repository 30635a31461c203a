"""Rows predicted per second, beside CatBoost and LabelSpreading fitted on the same pool of 10,000 rows.

The GEMM share is the arithmetic of the model's own matrix products per second, over this machine's
float32 rate on large matrices. The rest of the time goes to exponentials, trees and preparing columns.
"""

import warnings

import numpy as np
import pandas as pd
import peers
from sklearn.semi_supervised import LabelSpreading
from tasks import draw, read, table_files, task_arguments
from timing import best_seconds, timed

import fewlabel
from fewlabel._spectral.functions import RadialExpansion
from fewlabel.priors._neighbors import NeighborMean

POOL_ROWS, NEW_ROWS, SLOW_PEER_ROWS = 10_000, 50_000, 10_000


def parts_of(value, seen):
    """Every fitted object that a model holds, once."""
    if isinstance(value, tuple):
        for item in value:
            parts_of(item, seen)
    elif hasattr(value, "__dataclass_fields__") and id(value) not in seen:
        seen[id(value)] = value
        parts_of(tuple(vars(value).values()), seen)
    return seen.values()


def flops_per_row(model):
    total = 0
    for part in parts_of(model._model.predictor, {}):
        if isinstance(part, RadialExpansion):
            total += 2 * part.centres.size * (part.shape != "laplace") + 2 * part.coefficients.size
        elif isinstance(part, NeighborMean):
            total += 2 * part.nodes.size
    return total


def rate(predict, X):
    return len(X) / timed(lambda: predict(X))[1]


def rates(task, gemm_rate):
    new = task.X_test.sample(NEW_ROWS, replace=True, random_state=0)
    given, (pool, matrix) = task.truth[: task.labels], peers.as_matrices(task.X, new)
    codes = np.pad(pd.factorize(given)[0], (0, len(pool) - task.labels), constant_values=-1)
    found = {}
    for effort in ("default", "fast"):
        model = fewlabel.SpectralClassifier(effort=effort).fit(task.X, task.y)
        found[effort] = rate(model.predict_proba, new)
        found[f"{effort} GEMM %"] = 100 * found[effort] * flops_per_row(model) / gemm_rate
    catboost = peers.build("catboost", task).fit(peers.gaps_as_text(task.X[: task.labels]), given)
    found["CatBoost"] = rate(catboost.predict_proba, peers.gaps_as_text(new))
    for kernel in ("rbf", "knn"):
        spreading = LabelSpreading(kernel, gamma=1 / pool.shape[1], max_iter=1).fit(pool, codes)
        found[f"LabelSpreading {kernel}"] = rate(spreading.predict_proba, matrix[:SLOW_PEER_ROWS])
    return found


def main():
    parser = task_arguments(__doc__, seeds=(0,))
    parser.add_argument("--labels", type=int, nargs="+", default=(200, 1000))
    given, found = parser.parse_args(), {}
    warnings.simplefilter("ignore")  # LabelSpreading stops after one step, as only its prediction is timed.
    square = np.ones((2000, 2000), np.float32)
    gemm_rate = 2 * 2000**3 / best_seconds(lambda: square @ square, 5)
    for path in (path for folder in given.folders for path in table_files(folder, given.only)):
        for labels in given.labels:
            task = draw(path.stem, *read(path), given.seeds[0], labels, POOL_ROWS)
            if task.classify and len(task.X) == POOL_ROWS:
                found[task.table, labels] = rates(task, gemm_rate)
    table = pd.DataFrame(found).T
    print(f"GEMM rate {gemm_rate / 1e9:.0f} GFLOP/s\n{table.round().astype(int).to_string()}")
    for peer in table.columns[4:]:
        ratios = np.exp(np.log(table[["default", "fast"]].div(table[peer], axis=0)).mean())
        print(f"÷ {peer}: {ratios.round(2).to_dict()}")


if __name__ == "__main__":
    main()
