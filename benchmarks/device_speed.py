"""Time the tile loop, the neighbour search and a whole prediction on a device, beside NumPy on all cores.

Each time is the better of two after a warm-up, and includes the copies to and from the device.
"""

import argparse
from functools import partial

import numpy as np
from timing import best_seconds

import fewlabel
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest
from fewlabel._compute.tiles import kernel_product

COLUMNS, CENTRES, OUTPUTS, NODES, NEIGHBORS, CLASSES = 32, 2000, 16, 10_000, 11, 8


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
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
    main()
