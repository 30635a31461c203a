"""Time, peak memory and error on generated tables with very many columns, or very many classes."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from timing import timed

import fewlabel

# Rows, columns, classes, labels.
SHAPES = {"columns": (20_000, 5000, 10, 1000), "classes": (50_000, 32, 500, 5000)}


def run(rows, columns, classes, labels):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=rows)
    X = rng.standard_normal((rows, columns), np.float32)
    X[:, :32] += rng.standard_normal((classes, 32), np.float32)[truth]
    y = np.where(np.arange(rows) < labels, truth, -1)
    filled, seconds = timed(lambda: fewlabel.SpectralClassifier(unlabeled=-1).fit(X, y).transduction_)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB
    print(
        f"{rows:,} × {columns:,}, {classes} classes, {labels:,} labels: "
        f"{np.mean((filled != truth)[labels:]):.1%} wrong, {seconds:.0f} s, peak {gigabytes:.2f} GB"
    )


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor:
        for shape in SHAPES.values():
            executor.submit(run, *shape).result()
