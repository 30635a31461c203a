"""Time and peak memory of `fewlabel fill` on tables of 20 columns with 1,000 labels, at several lengths.

python benchmarks/streaming.py [--rows 1000000 10000000] [--format parquet] [-- OPTIONS FOR FILL]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from timing import timed

COLUMNS, CLASSES, LABELS = 20, 5, 1000


def make_table(path: Path, rows: int, group_rows: int = 2**20) -> None:
    """Overlapping Gaussian classes, with the labels scattered over the whole table."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(CLASSES, COLUMNS)) * 0.7
    labeled = rng.choice(rows, LABELS, replace=False)
    schema = pa.schema([*((f"x{j}", pa.float64()) for j in range(COLUMNS)), ("label", pa.string())])
    with (pq.ParquetWriter if path.suffix == ".parquet" else pyarrow.csv.CSVWriter)(path, schema) as writer:
        for start in range(0, rows, group_rows):
            at = np.arange(start, min(start + group_rows, rows))
            columns = [(centre[at % CLASSES] + rng.normal(size=len(at))).round(6) for centre in centres.T]
            label = pa.array(list("abcde")).take(pa.array(at % CLASSES, mask=~np.isin(at, labeled)))
            writer.write_table(pa.table([*columns, label], schema=schema))


def batches(path: Path):
    if path.suffix == ".parquet":
        return pq.ParquetFile(path, pre_buffer=False).iter_batches()
    return pyarrow.csv.open_csv(
        path, convert_options=pyarrow.csv.ConvertOptions(column_types={"label": "string"})
    )


def copy_seconds(path: Path) -> tuple[float, float]:
    """The peer: pyarrow reading the table and writing it again, batch by batch. CPU time, then the clock."""

    def copy() -> None:
        source, target = batches(path), path.with_stem("copy")
        first = next(source)
        with (pq.ParquetWriter if path.suffix == ".parquet" else pyarrow.csv.CSVWriter)(
            target, first.schema
        ) as writer:
            writer.write_batch(first)
            for batch in source:
                writer.write_batch(batch)
        target.unlink()

    return timed(lambda: timed(copy, time.process_time)[1])


def error_rate(path: Path) -> float:
    wrong = rows = 0
    for batch in batches(path):
        truth = np.array(list("abcde"))[(rows + np.arange(len(batch))) % CLASSES]
        wrong += np.count_nonzero(batch["label"].to_numpy(zero_copy_only=False) != truth)
        rows += len(batch)
    return wrong / rows


def peak_bytes_and_cpu_seconds(command: list[str]) -> tuple[int, float]:
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), usage.ru_utime + usage.ru_stime


def aside(work, *arguments):
    """In another process, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    print(
        "| Rows | File | Seconds | ÷ pyarrow's copy | CPU seconds | ÷ the copy's | Peak memory | Error |\n"
        + "|---" * 8
        + "|"
    )
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            table, output = (Path(folder, f"{name}.{arguments.format}") for name in ("table", "filled"))
            aside(make_table, table, rows)
            copy_cpu, copy = aside(copy_seconds, table)
            command = [
                sys.executable,
                "-m",
                "fewlabel",
                "fill",
                str(table),
                "-t",
                "label",
                "-o",
                str(output),
                "-q",
            ]
            (peak, cpu), seconds = timed(partial(peak_bytes_and_cpu_seconds, command + arguments.options))
            print(
                f"| {rows:,} | {table.stat().st_size / 1e6:,.0f} MB | {seconds:.1f} | {seconds / copy:.1f} "
                f"| {cpu:.1f} | {cpu / copy_cpu:.1f} "
                f"| {peak / 1e6:,.0f} MB | {aside(error_rate, output):.2%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
