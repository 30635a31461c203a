"""The time and memory of every job, through the command and Python, beside a plain fill of the same table.

Each table is drawn to each number of rows. Rows that have to repeat get a little noise or a number, so that
none is a copy. Every command is a process of its own, and texts are encoded once, before any is timed.
"""

import argparse
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scale import peak_bytes_and_cpu_seconds
from tasks import read, timed

import fewlabel

LABELS = 200
FILL = "fill table.csv -t target"
COMMANDS = {
    "fill": FILL,
    "--effort fast": f"{FILL} --effort fast",
    "--model": f"{FILL} --model saved.model",
    "predict": "predict saved.model table.csv",
    "--report": f"{FILL} --report report.html",
    "--reasons": f"{FILL} --reasons",
    "--audit": f"{FILL} --audit",
    "--by, --totals": f"{FILL} --by site --totals totals.csv",
    "--groups": f"{FILL} --groups site",
    "--risk": f"{FILL} --groups site --risk worst-group",
    "--outliers": f"{FILL} --outliers 0.1",
    "--unit": f"{FILL} --unit site",
    "to .xlsx": f"{FILL} -o filled.xlsx",
    "from .xlsx": "fill table.xlsx -t target",
    "from .parquet": "fill table.parquet -t target",
    "from .jsonl": "fill table.jsonl -t target",
    "suggest": "suggest table.csv -t target",
    "themes": "themes table.csv --ignore target",
    "embed": "embed table.csv --ignore target",
    "compare": "compare table.csv -t target",
    "density": "density table.csv --columns amount",
}
FOR_CLASSES = {
    "--max-error": f"{FILL} --max-error 0.1",
    "--hints": "fill hinted.csv -t target --hints guess",
    "--find": FILL + " --find {rarest} --recall 0.95",
    "tags": "fill tagged.csv -t target --task tags",
}


def drawn(path: Path, rows: int) -> tuple[pd.DataFrame, pd.Series]:
    """With a column to group by and one of numbers, which some of the jobs need."""
    (X, truth), rng = read(path), np.random.default_rng(0)
    order = np.resize(rng.permutation(len(X)), rows)
    again = pd.Series(np.arange(rows) >= len(X))
    X, truth = (part.take(order).reset_index(drop=True) for part in (X, truth))
    for name, cells in X.items():
        if cells.dtype.kind == "f":
            X[name] = (cells + again * 0.02 * cells.std() * rng.normal(size=rows)).round(4)
        elif cells.dtype.kind == "O" and cells[~again].nunique() > 0.5 * (~again).sum():
            X[name] = cells.mask(again, cells + " #" + X.index.astype(str))
    sites = [f"site {number}" for number in range(30)]
    return X.assign(site=rng.choice(sites, rows), amount=rng.lognormal(size=rows).round(2)), truth


def write_tables(table: pd.DataFrame, truth: pd.Series) -> None:
    table.to_csv("table.csv", index=False)
    table.to_parquet("table.parquet")
    table.to_excel("table.xlsx", index=False)
    table.to_json("table.jsonl", orient="records", lines=True)
    guess = truth.where(truth.index % 4 > 0, truth.shift(-1))
    table.assign(guess=guess).to_csv("hinted.csv", index=False)
    if truth.dtype.kind != "f":
        table.assign(target=table.target + np.where(table.amount > 1, "; large", "")).to_csv(
            "tagged.csv", index=False
        )


def python_calls(table: pd.DataFrame, classify: bool) -> dict:
    X, y = table.drop(columns="target"), table.target
    model = fewlabel.SpectralClassifier() if classify else fewlabel.SpectralRegressor()
    return {
        "fewlabel.fill": partial(fewlabel.fill, table, "target", quiet=True),
        "fit": partial(model.fit, X, y),
        "model.predict": partial(model.predict, X),
        "fewlabel.predict": partial(fewlabel.predict, model, X, quiet=True),
        "fewlabel.save": partial(fewlabel.save, model, "python.model"),
        "fewlabel.load": partial(fewlabel.load, "python.model"),
        "fewlabel.report": partial(fewlabel.report, model, X, y, "python.html"),
        "fewlabel.suggest": partial(fewlabel.suggest, X, y, 20),
        "fewlabel.themes": partial(fewlabel.themes, X, quiet=True),
        "KernelEncoder": partial(fewlabel.KernelEncoder().fit_transform, X),
    }


def prepare(path: Path, rows: int) -> dict[str, list[str]]:
    """Writes the tables, and gives each command's words."""
    X, truth = drawn(path, rows)
    write_tables(table := X.assign(target=truth.where(truth.index < LABELS)), truth)
    fewlabel.KernelEncoder().fit_transform(X)  # This fills the cache of vectors.
    lines, rarest = (
        COMMANDS | ({} if truth.dtype.kind == "f" else FOR_CLASSES),
        table.target.value_counts().idxmin(),
    )
    return {job: [word.format(rarest=rarest) for word in line.split()] for job, line in lines.items()}


def python_seconds(only: list[str] | None) -> dict[str, float]:
    warnings.simplefilter("ignore")
    table = pd.read_parquet("table.parquet")
    fewlabel.fill(table[: 2 * LABELS], "target", quiet=True)  # for the imports
    calls = python_calls(table, table.target.dtype.kind != "f")
    wanted = ["fewlabel.fill", "fit", *(only or calls)]
    return {job: timed(call, time.process_time)[1] for job, call in calls.items() if job in wanted}


def afresh(work, *arguments):
    """In a new process, since a command's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def time_jobs(path: Path, rows: int, only: list[str] | None):
    for job, words in afresh(prepare, path, rows).items():
        if job == "fill" or job in (only or [job]):
            quietly = ["--quiet"] + ["--force"] * (job != "compare")
            peak, seconds = peak_bytes_and_cpu_seconds([sys.executable, "-m", "fewlabel", *words, *quietly])
            print(f"{path.stem}, {rows} rows, {job}: {seconds:.2f} CPU s, {peak / 1e6:.0f} MB", flush=True)
            yield "command", job, seconds
    for job, seconds in afresh(python_seconds, only).items():
        print(f"{path.stem}, {rows} rows, {job}: {seconds:.2f} CPU s", flush=True)
        yield "Python", job, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+", help="Parquet or CSV files with a column `target`")
    parser.add_argument("--rows", type=int, nargs="+", default=(1000, 100_000))
    parser.add_argument("--only", type=lambda names: names.split(";"), help="jobs, joined by semicolons")
    given, found = parser.parse_args(), []
    for path, rows in product([path.resolve() for path in given.tables], given.rows):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            found += [(path.stem, rows, *each) for each in time_jobs(path, rows, given.only)]
    times = pd.DataFrame(found, columns=["table", "rows", "way", "job", "seconds"])
    times["ratio"] = times.seconds / times.groupby(["table", "rows", "way"]).seconds.transform("first")
    print(times.pivot_table("ratio", ["way", "job"], ["table", "rows"], sort=False).round(1).to_string())


if __name__ == "__main__":
    main()
