"""Fashion-MNIST's 60,000 training images with 100 labels, beside LabelSpreading."""

import argparse
import gzip
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.semi_supervised import LabelSpreading
from timing import timed

import fewlabel

LABELS = 100
MODELS = {
    "fewlabel": lambda: fewlabel.SpectralClassifier(unlabeled=-1),
    "LabelSpreading": lambda: LabelSpreading(kernel="knn"),
}


def read_idx(path, header_bytes):
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def run(name, folder, seed):
    truth = read_idx(folder / "train-labels-idx1-ubyte.gz", 8).astype(int)
    X = read_idx(folder / "train-images-idx3-ubyte.gz", 16).reshape(len(truth), -1) / np.float32(255)
    y = np.where(np.random.default_rng(seed).permutation(len(truth)) < LABELS, truth, -1)
    model = MODELS[name]()
    filled, seconds = timed(lambda: model.fit(X, y).transduction_)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{name:15} error {np.mean((filled != truth)[y < 0]):.3f}, {seconds:.1f} s, peak {gigabytes:.2f} GB"
    )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with train-images-idx3-ubyte.gz and its labels")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor:
        ours, theirs = (executor.submit(run, name, args.folder, args.seed).result() for name in MODELS)
    print(f"{theirs / ours:.1f} times faster")


if __name__ == "__main__":
    main()
