"""How a folder of tables becomes few-label tasks, and how predictions are scored.

A folder holds Parquet files whose label column is `target`: text for classes, numbers for a quantity.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

POOL_ROWS, TEST_ROWS = 5000, 2000
# Added to both sides of a ratio, so that a nearly solved table cannot dominate it.
RATIO_FLOOR = 0.005


@dataclass(frozen=True)
class Task:
    """A pool of rows, of which the first `labels` show their label, and test rows never seen."""

    table: str
    seed: int
    labels: int
    X: pd.DataFrame
    truth: pd.Series  # of the whole pool; a fit may only see `y`
    X_test: pd.DataFrame
    y_test: pd.Series

    @property
    def classify(self) -> bool:
        return not pd.api.types.is_numeric_dtype(self.truth)

    @property
    def y(self) -> pd.Series:
        return self.truth.where(self.truth.index < self.labels)

    @property
    def key(self) -> dict:
        return {"table": self.table, "labels": self.labels, "seed": self.seed}

    def error(self, predicted) -> float:
        """The error rate, or the RMSE as a share of the target's deviation."""
        truth = self.y_test.to_numpy()
        if self.classify:
            return float(np.mean(np.ravel(predicted) != truth))
        return float(np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std())

    def brier(self, probabilities, classes) -> float:
        """A class that had no label counts as predicted with probability 0."""
        given = (probabilities * (self.y_test.to_numpy()[:, None] == classes)).sum(axis=1)
        return float(np.mean(np.square(probabilities).sum(axis=1) - 2 * given + 1))


def split(path: Path, seed: int, labels: int, pool_rows: int = POOL_ROWS, test_rows: int = TEST_ROWS) -> Task:
    frame = pd.read_parquet(path)
    frame = frame.take(np.random.RandomState(seed).permutation(len(frame)))
    n_test = min(test_rows, int(0.3 * len(frame)))
    test, pool = (
        part.reset_index(drop=True) for part in (frame[:n_test], frame[n_test : n_test + pool_rows])
    )
    truth, y_test = pool.pop("target"), test.pop("target")
    return Task(path.stem, seed, min(labels, len(pool)), pool, truth, test, y_test)


def tasks(folders, seeds=(0, 1, 2), label_counts=(50, 200), only=()):
    """Labels are drawn at random, so a rare class may have none. A draw with one class is skipped."""
    for seed in seeds:
        for path in (path for folder in folders for path in sorted(Path(folder).glob("*.parquet"))):
            for labels in label_counts if not only or path.stem in only else ():
                if (task := split(path, seed, labels)).y.nunique() > 1:
                    yield task


def task_arguments(description: str, seeds=(0, 1, 2)) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folders", type=Path, nargs="+", help="folders of Parquet tables")
    parser.add_argument("--seeds", type=int, nargs="+", default=seeds)
    parser.add_argument("--only", nargs="+", default=(), help="table names")
    return parser


def geometric_ratio(ours, theirs) -> float:
    return float(np.exp(np.log((ours + RATIO_FLOOR) / (theirs + RATIO_FLOOR)).mean()))
