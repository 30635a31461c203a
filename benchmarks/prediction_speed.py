"""Rows predicted per CPU second, beside CatBoost and LabelSpreading fitted on the same 10,000 rows."""

import time
import warnings

import numpy as np
import pandas as pd
import peers
from sklearn.semi_supervised import LabelSpreading
from tasks import draw, read, table_files, task_arguments
from timing import timed

import fewlabel

POOL_ROWS, NEW_ROWS, SLOW_PEER_ROWS = 10_000, 50_000, 10_000


def rate(predict, X):
    return len(X) / timed(lambda: predict(X), time.process_time)[1]


def rates(task, effort):
    new = task.X_test.sample(NEW_ROWS, replace=True, random_state=0)
    given, (pool, matrix) = task.truth[: task.labels], peers.as_matrices(task.X, new)
    codes = np.pad(pd.factorize(given)[0], (0, len(pool) - task.labels), constant_values=-1)
    model = fewlabel.SpectralClassifier(effort=effort, n_jobs=1).fit(task.X, task.y)
    catboost = peers.build("catboost", task).fit(peers.gaps_as_text(task.X[: task.labels]), given)
    spreading = LabelSpreading("knn", max_iter=1).fit(pool, codes)
    return {
        "fewlabel": rate(model.predict_proba, new),
        "CatBoost": rate(lambda X: catboost.predict_proba(X, thread_count=1), peers.gaps_as_text(new)),
        "LabelSpreading": rate(spreading.predict_proba, matrix[:SLOW_PEER_ROWS]),
    }


def main():
    parser = task_arguments(__doc__, seeds=(0,))
    parser.add_argument("--labels", type=int, nargs="+", default=(200, 1000))
    parser.add_argument("--effort", default="default")
    given, found = parser.parse_args(), []
    warnings.simplefilter("ignore")  # LabelSpreading stops after one step, as only its prediction is timed.
    for path in (path for folder in given.folders for path in table_files(folder, given.only)):
        for labels in given.labels:
            task = draw(path.stem, *read(path), given.seeds[0], labels, POOL_ROWS)
            if task.classify and len(task.X) == POOL_ROWS:
                found.append(rates(task, given.effort))
                print(task.table, labels, {name: round(each) for name, each in found[-1].items()}, flush=True)
    means = np.exp(np.log(pd.DataFrame(found)).mean())
    print("Ours ÷ the peer's:", (means["fewlabel"] / means.drop("fewlabel")).round(2).to_dict())


if __name__ == "__main__":
    main()
