"""CPU time, peak memory and error on generated tables with very many columns, or very many classes."""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import process_time

import numpy as np
from sklearn.linear_model import LogisticRegression
from timing import timed

from fewlabel import SpectralClassifier

# Rows, columns, classes, labels.
SHAPES = {
    "columns": (20_000, 5000, 10, 1000),
    "classes": (50_000, 32, 500, 5000),
    "three-each": (10_000, 32, 1000, 3000),
}


def run(rows, columns, classes, labels):
    rng = np.random.default_rng(0)
    truth = np.arange(rows) % classes
    X = rng.standard_normal((rows, columns), np.float32)
    X[:, :32] += rng.standard_normal((classes, 32), np.float32)[truth]
    y = np.where(np.arange(rows) < labels, truth, -1)
    fills = {
        "fewlabel": lambda: SpectralClassifier(unlabeled=-1).fit(X, y).transduction_[labels:],
        "LogisticRegression": lambda: LogisticRegression().fit(X[:labels], y[:labels]).predict(X[labels:]),
    }
    print(f"{rows:,} × {columns:,}, {classes:,} classes, {labels:,} labels")
    for name, fill in fills.items():
        filled, seconds = timed(fill, process_time)
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB
        wrong = np.mean(filled != truth[labels:])
        print(f"  {name}: {wrong:.1%} wrong, {seconds:.1f} CPU s, peak so far {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor:
        for name in parser.parse_args().shapes:
            executor.submit(run, *SHAPES[name]).result()
