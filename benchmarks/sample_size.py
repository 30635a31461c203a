"""What a larger sample of unlabeled rows buys: the error on new rows, by the sample's size.

python benchmarks/sample_size.py TABLE.parquet... [--labels 200] [--seeds 3]

It fits with effort="best", whose priors learn from up to 30,000 rows.
Each table has its classes in the column `target`. Without any, it uses the table of streaming.py.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from streaming import CLASSES, make_table

import fewlabel

TEST_ROWS = 5000


def errors(table: pa.Table, sizes: list[int], labels: int, seed: int) -> list[float]:
    """NaN for a size that the table cannot fill."""
    rows = table.take(np.random.default_rng(seed).permutation(len(table)))
    X, y = rows.drop_columns("target"), np.array(rows["target"].to_pylist(), dtype=object)
    found = []
    for size in sizes:
        if TEST_ROWS + labels + size > len(table):
            found.append(np.nan)
            continue
        known = np.r_[y[TEST_ROWS:][:labels], [None] * size]
        model = fewlabel.SpectralClassifier(effort="best", random_state=seed)
        model.fit(X.slice(TEST_ROWS, labels + size), known)
        found.append(1 - model.score(X.slice(0, TEST_ROWS), y[:TEST_ROWS]))
    return found


def synthetic(rows: int) -> pa.Table:
    with tempfile.TemporaryDirectory() as folder:
        make_table(path := Path(folder, "table.parquet"), rows)
        return pq.read_table(path).drop_columns("label").append_column("target", [np.arange(rows) % CLASSES])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path, nargs="*")
    parser.add_argument("--sizes", type=int, nargs="+", default=[0, 1000, 10_000, 30_000])
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    sizes, labels = arguments.sizes, arguments.labels
    print(f"| Unlabeled rows | {' | '.join(f'{size:,}' for size in sizes)} |\n{'|---' * (len(sizes) + 1)}|")
    for path in arguments.tables or [None]:
        table = pq.read_table(path) if path else synthetic(TEST_ROWS + labels + max(sizes))
        means = np.mean([errors(table, sizes, labels, seed) for seed in range(arguments.seeds)], axis=0)
        cells = ("" if np.isnan(mean) else f"{mean:.1%}" for mean in means)
        print(f"| {path.stem if path else 'Gaussian classes'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
