"""The time that each step takes, beside a peer in the same run."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import peers
import pyarrow as pa
import pyarrow.csv
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from tasks import add_task_arguments, best_seconds, draw, read, run_study, table_files, timed

import fewlabel
from fewlabel import KernelEncoder, priors
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._compute.machine import Machine, slices
from fewlabel._compute.neighbors import nearest
from fewlabel._compute.tiles import kernel_product
from fewlabel._estimators.few_labels import fitted_model
from fewlabel._io.formats import read_table, write_table

REPEATS = 7


def start_up(parser):
    """A whole `fewlabel fill` process on a small table, beside importing scikit-learn and pyarrow."""
    parser.add_argument("table")
    parser.add_argument("--target", required=True)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fill = ["fill", given.table, "-t", given.target, "-o", Path(folder, "filled.csv"), "--force"]
        runs = [
            partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
            for arguments in (["-m", "fewlabel", *fill], ["-c", "import sklearn.ensemble, pyarrow"])
        ]
        # In turns, so that both meet the same machine.
        ours, peer = map(median, zip(*([timed(run)[1] for run in runs] for _ in range(REPEATS)), strict=True))
    print(f"fill {ours:.2f} s, the imports {peer:.2f} s: {ours / peer:.2f} times as long")


def numbers(n_rows: int, n_columns: int) -> pd.DataFrame:
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, n_columns)).round(4)).add_prefix("c")
    return X.assign(target=np.where(X.c0 + X.c1 * X.c2 > 0, "yes", "no"))


def cpu_of_children() -> float:
    return os.times().children_user + os.times().children_system


def shapes(parser):
    """CPU time of `fewlabel fill` on a wide table and on texts, beside 20,000 rows of 20 numbers.

    The texts are the first columns of the tables, and a text's class is the table that it comes from.
    """
    parser.add_argument("tables", type=Path, nargs="+")
    texts = pd.concat(
        pd.DataFrame({"text": read(path)[0].iloc[:, 0], "target": path.stem})
        for path in parser.parse_args().tables
    )
    jobs = {
        "20,000 × 20 numbers": (numbers(20_000, 20), 500),
        "400 × 5,000 numbers": (numbers(400, 5000), 100),
        "20,000 texts, no encoder": (texts.sample(20_000, random_state=0, ignore_index=True), 500),
    }
    seconds = []
    for name, (table, labels) in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            table.loc[labels:, "target"] = None
            table.to_csv(path := Path(folder, "table.csv"), index=False)
            fill = [sys.executable, "-m", "fewlabel", "fill", path, "-t", "target", "--encoder", "none"]
            run = partial(subprocess.run, fill, check=True, capture_output=True)
            seconds.append(timed(run, cpu_of_children)[1])
        print(f"{name}: {seconds[-1]:.1f} s, {seconds[-1] / seconds[0]:.1f} times the first", flush=True)


def one_row(parser):
    """CPU time to predict one new text from Python, beside encoding it."""
    parser.add_argument("table", type=Path)
    os.environ["FEWLABEL_CACHE"] = "off"
    task = draw("", *read(parser.parse_args().table), 0, 150, 1500)
    model = fewlabel.SpectralClassifier(n_jobs=1).fit(task.X, task.y)
    encode = fitted_model(model).reader.layout.text.encoder.encode
    # In turns, and on different texts, since a text's vector is remembered.
    runs = [
        (partial(model.predict, task.X_test[at : at + 1]), partial(encode, [task.X_test.iloc[at + 1, 0]]))
        for at in range(0, 200, 2)
    ]
    ours, peer = np.median([[timed(run, time.process_time)[1] for run in pair] for pair in runs], axis=0)
    print(f"predict {1000 * ours:.1f} ms, encoding {1000 * peer:.1f} ms: {ours / peer:.1f} times as long")


def make_csv(path: Path, rows: int) -> None:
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
def lap(seconds: dict[str, float], step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[step] = time.perf_counter() - start


def csv(parser):
    """Read, type and write a CSV of 20 columns, beside pandas.read_csv and to_csv."""
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    ours: dict[str, float] = {}
    peer: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "table.csv"), Path(folder, "out.csv")
        make_csv(source, rows)
        print(f"{rows:,} rows × 20 columns, {source.stat().st_size / 1e6:.0f} MB, {os.cpu_count()} cores")
        with lap(ours, "read"):
            table = read_table(source)
        with lap(ours, "type"):
            X = table.cells.drop_columns("label")
            fit_featurizer(X, "auto").transform(X)
        with lap(ours, "write"):
            write_table(table, output)
        with lap(peer, "read"):
            frame = pd.read_csv(source)
        pd.testing.assert_frame_equal(pd.read_csv(output), frame)
        with lap(peer, "write"):
            frame.to_csv(output, index=False)

    for name, seconds in (("fewlabel", ours), ("pandas", peer)):
        steps = ", ".join(f"{step} {spent:.2f}" for step, spent in seconds.items())
        print(f"{name:9}{sum(seconds.values()):6.2f} s  ({steps})")
    print(f"ratio    {sum(ours.values()) / sum(peer.values()):6.2f}")


ROWS, CENTRES, COLUMNS, OUTPUTS, WIDTH = 20_000, 2_000, 32, 16, 6.0


def tiles(parser):
    """CPU time of the Gaussian kernel product on one thread, beside scikit-learn and its own bare GEMMs."""
    parser.parse_args()
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(ROWS, COLUMNS)).astype(np.float32)
    centres = rng.normal(size=(CENTRES, COLUMNS)).astype(np.float32)
    coefficients = rng.normal(size=(CENTRES, OUTPUTS)).astype(np.float32)
    machine = Machine()

    def ours():
        return kernel_product("gaussian", [WIDTH], rows, centres, coefficients[None], machine)

    def blocked():
        X, Z, gamma = rows.astype(float), centres.astype(float), 0.5 / WIDTH**2
        return np.vstack(
            [rbf_kernel(X[block], Z, gamma=gamma) @ coefficients for block in slices(ROWS, 2000)]
        )

    def bare_gemms(tile_rows):
        transposed = np.ascontiguousarray(centres.T)
        machine.for_tiles(lambda tile: rows[tile] @ transposed @ coefficients, ROWS, tile_rows)

    reference = blocked()
    error = np.abs(ours() - reference).max() / np.abs(reference).max()
    tiled, peer = best_seconds(ours, 5, time.process_time), best_seconds(blocked, 2, time.process_time)
    floor = min(
        best_seconds(partial(bare_gemms, size), 3, time.process_time) for size in (64, 128, 256, 1024)
    )
    print(f"tile loop   {tiled:.3f} s, relative error {error:.1e}")
    print(f"rbf_kernel  {peer:.3f} s: the tile loop is {peer / tiled:.1f} times faster")
    print(f"bare GEMMs  {floor:.3f} s: the tile loop takes {tiled / floor:.1f} times as long")


ENCODED_ROWS, LANDMARKS, COMPONENTS = 200_000, 1000, 32


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def encoder(parser):
    """KernelEncoder beside Nystroem + PCA."""
    parser.parse_args()
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(20, COLUMNS))
    X = (centres[rng.integers(20, size=ENCODED_ROWS)] + rng.normal(size=(ENCODED_ROWS, COLUMNS))).astype(
        np.float32
    )
    model = KernelEncoder(priors.Gaussian(WIDTH), COMPONENTS, LANDMARKS, None)
    peer = make_pipeline(
        Nystroem(gamma=0.5 / WIDTH**2, n_components=LANDMARKS, random_state=0), PCA(COMPONENTS)
    )
    ours, our_time = min((timed(lambda: model.fit_transform(X)) for _ in range(3)), key=lambda run: run[1])
    _, their_time = timed(lambda: peer.fit_transform(X))
    our_memory, their_memory = (peak_megabytes(lambda m=m: m.fit_transform(X)) for m in (model, peer))

    # The variance of the peer's own features that our outputs explain, on a tenth of the rows.
    features = peer[0].transform(X[::10]).astype(float)
    features -= features.mean(axis=0)
    explained = [
        np.square(np.linalg.qr(output - output.mean(axis=0))[0].T @ features).sum()
        for output in (ours[::10], peer[1].transform(features))
    ]
    print(f"time     {our_time:.2f} s against {their_time:.2f} s: {their_time / our_time:.1f} times faster")
    print(
        f"memory   {our_memory:.0f} MB against {their_memory:.0f} MB: {our_memory / their_memory:.2f} of it"
    )
    print(f"variance {explained[0] / explained[1]:.4f} of what Nystroem + PCA captures")


POOL_ROWS, NEW_ROWS = 10_000, 50_000


def rates(task, effort):
    """Each is the better of two runs, taken in turns."""
    new, method = (
        task.X_test.sample(NEW_ROWS, replace=True, random_state=0),
        "predict" + "_proba" * task.classify,
    )
    kind = fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor
    model = kind(effort=effort, n_jobs=1).fit(task.X, task.y)
    catboost = peers.build("catboost", task).set_params(thread_count=1)
    catboost.fit(peers.gaps_as_text(task.X[: task.labels]), task.truth[: task.labels])
    runs = [
        partial(getattr(model, method), new),
        partial(getattr(catboost, method), peers.gaps_as_text(new), thread_count=1),
    ]
    return NEW_ROWS / np.min([[timed(run, time.process_time)[1] for run in runs] for _ in range(2)], axis=0)


def prediction(parser):
    """Rows of a DataFrame predicted per CPU second, beside CatBoost fitted on the same labels.

    A table with fewer rows than asked for is taken whole, once.
    """
    add_task_arguments(parser, seeds=(0,))
    parser.add_argument("--labels", type=int, nargs="+", default=(200, 1000))
    parser.add_argument("--rows", type=int, nargs="+", default=(POOL_ROWS,))
    parser.add_argument("--effort", default="default")
    given, found = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for path in (path for folder in given.folders for path in table_files(folder, given.only)):
        for rows, labels in product(given.rows, given.labels):
            task = draw(path.stem, *read(path), given.seeds[0], labels, rows)
            if (key := (task.table, len(task.X), labels, task.classify)) not in found:
                ours, peer = rates(task, given.effort)
                found[key] = np.log(ours / peer)
                print(*key[:3], f"{ours:,.0f} a second, {ours / peer:.2f} of CatBoost's rate", flush=True)
    logs = pd.Series(found).rename_axis(["table", "rows", "labels", "classes"])
    print(f"Geometric mean: {np.exp(logs.mean()):.2f}")
    print(np.exp(logs.groupby(["labels", "classes"]).mean()).round(2).to_string())


NODES, NEIGHBORS, CLASSES = 10_000, 11, 8


def curled_classes(n_rows, rng):
    """Classes that curl through the columns, so that distances and neighbours earn weight in a blend."""
    classes, along = rng.integers(CLASSES, size=n_rows), rng.uniform(0, 6, size=(n_rows, 1))
    speeds, phases = rng.normal(size=(2, CLASSES, COLUMNS))
    X = np.sin(along * speeds[classes] + phases[classes]) + 0.6 * rng.normal(size=(n_rows, COLUMNS))
    return X.astype(np.float32), classes


def compare(name, work, device, difference):
    """`work` takes a device's name."""
    differs = difference(work("cpu"), work(device))
    plain, there = (best_seconds(partial(work, each), 2) for each in ("cpu", device))
    print(f"| {name} | {plain:.2f} s | {there:.2f} s | {plain / there:.1f}× | {differs:.0e} |", flush=True)


def relative(expected, found):
    return np.abs(found - expected).max() / np.abs(expected).max()


def other_neighbors(expected, found):
    return (np.sort(expected) != np.sort(found)).any(axis=1).mean()


def device(parser):
    """Time the tile loop, the neighbour search and a whole prediction on a device, beside NumPy on all cores.

    Each time is the better of two after a warm-up, and includes the copies to and from the device.
    """
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--labels", type=int, default=1000)
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    rng, machine = np.random.default_rng(0), partial(Machine.from_settings, "2GB", given.threads)
    X, classes = curled_classes(given.rows, rng)
    centres = X[:CENTRES]
    coefficients = rng.normal(size=(1, len(centres), OUTPUTS))

    def product(shape, width, device):
        return kernel_product(shape, [width], X, centres, coefficients, machine(device))

    def search(device):
        return nearest(X, X[:NODES], NEIGHBORS, machine(device))

    def predict(model, device):
        return model.set_params(device=device).predict_proba(X)

    print(f"| | NumPy, {machine().threads} threads | {given.device} | Faster by | Differs by |")
    for shape, width in ("gaussian", 6.0), ("matern", 6.0), ("laplace", 30.0):
        compare(f"{shape} product", partial(product, shape, width), given.device, relative)
    compare("neighbour search", search, given.device, other_neighbors)
    y = np.where(np.arange(len(X)) < given.labels, classes, np.nan)
    for name, prior in ("the default blend", "auto"), ("Neighbors", fewlabel.priors.Neighbors()):
        model = fewlabel.SpectralClassifier(prior, n_jobs=given.threads).fit(X[:NODES], y[:NODES])
        compare(f"predict_proba, {name}", partial(predict, model), given.device, relative)
        print("   weights:", {name: round(w, 2) for name, w in model.assessment_.weights.items() if w})


if __name__ == "__main__":
    run_study(__doc__, start_up, shapes, one_row, csv, tiles, encoder, prediction, device)
