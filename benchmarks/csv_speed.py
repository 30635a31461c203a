"""Read, type and write a CSV of 20 columns, beside pandas.read_csv and to_csv. Target: at most 3 times.

python benchmarks/csv_speed.py [--rows 1000000]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._io.formats import read_table, write_table


def make_table(path: Path, rows: int) -> None:
    """An id, 10 measurements with gaps, 4 counts, 3 categories (one needs quotes), a date and a label."""
    rng = np.random.default_rng(0)

    def pick(words: list[str]) -> pa.Array:
        return pa.array(words).take(rng.integers(len(words), size=rows))

    columns = {"id": np.arange(rows)}
    for j in range(10):
        columns[f"size{j}"] = pa.array(rng.normal(100, 30, rows).round(3), mask=rng.random(rows) < 0.02)
    for j in range(4):
        columns[f"count{j}"] = rng.poisson(10**j, rows)
    columns["town"] = pick(["Zürich", "Bath, UK", "Lyon", "Évora"])
    columns["grade"] = pick(list("ABCDE"))
    columns["shop"] = pick([f"shop{j}" for j in range(500)])
    columns["day"] = pa.array(rng.integers(18_000, 20_000, rows, dtype=np.int32), pa.date32())
    columns["label"] = pick(["yes", "no", *[None] * 98])
    pyarrow.csv.write_csv(pa.table(columns), path)


@contextmanager
def timed(seconds: dict[str, float], step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[step] = time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    ours: dict[str, float] = {}
    peer: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "table.csv"), Path(folder, "out.csv")
        make_table(source, rows)
        print(f"{rows:,} rows × 20 columns, {source.stat().st_size / 1e6:.0f} MB, {os.cpu_count()} cores")
        with timed(ours, "read"):
            table = read_table(source)
        with timed(ours, "type"):
            X = table.cells.drop_columns("label")
            fit_featurizer(X, "auto").transform(X)
        with timed(ours, "write"):
            write_table(table, output)
        with timed(peer, "read"):
            frame = pd.read_csv(source)
        pd.testing.assert_frame_equal(pd.read_csv(output), frame)
        with timed(peer, "write"):
            frame.to_csv(output, index=False)

    for name, seconds in (("fewlabel", ours), ("pandas", peer)):
        steps = ", ".join(f"{step} {spent:.2f}" for step, spent in seconds.items())
        print(f"{name:9}{sum(seconds.values()):6.2f} s  ({steps})")
    print(f"ratio    {sum(ours.values()) / sum(peer.values()):6.2f}")


if __name__ == "__main__":
    main()
