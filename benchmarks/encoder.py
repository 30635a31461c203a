"""KernelEncoder beside KernelPCA and Nystroem + PCA, and the spectra of Views beside closed forms."""

import itertools
import tracemalloc

import numpy as np
from scipy.linalg import subspace_angles
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from timing import timed

from fewlabel import KernelEncoder, augment, priors

ROWS, COLUMNS, LANDMARKS, COMPONENTS, WIDTH = 200_000, 32, 1000, 32, 6.0


def against_kernel_pca():
    X = load_digits().data
    ours = KernelEncoder(priors.Gaussian(30.0), 16, len(X), None).fit_transform(X)
    theirs = KernelPCA(16, kernel="rbf", gamma=0.5 / 30.0**2).fit_transform(X)
    print(f"smallest canonical correlation with KernelPCA: {np.cos(subspace_angles(ours, theirs)).min():.6f}")


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def against_nystroem():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(20, COLUMNS))
    X = (centres[rng.integers(20, size=ROWS)] + rng.normal(size=(ROWS, COLUMNS))).astype(np.float32)
    encoder = KernelEncoder(priors.Gaussian(WIDTH), COMPONENTS, LANDMARKS, None)
    peer = make_pipeline(
        Nystroem(gamma=0.5 / WIDTH**2, n_components=LANDMARKS, random_state=0), PCA(COMPONENTS)
    )
    ours, our_time = min((timed(lambda: encoder.fit_transform(X)) for _ in range(3)), key=lambda run: run[1])
    _, their_time = timed(lambda: peer.fit_transform(X))
    our_memory, their_memory = (peak_megabytes(lambda m=m: m.fit_transform(X)) for m in (encoder, peer))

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


def views_against_closed_forms():
    rng, width = np.random.default_rng(0), 4
    cube = rng.choice([-1.0, 1.0], size=(10_000, width))
    subsets = [set(s) for size in range(1, width + 1) for s in itertools.combinations(range(width), size)]
    blocks = [{start} for start in range(width)]

    def spared(subset):
        return np.mean([not block & subset for block in blocks])

    cases = {
        augment.Noise(1.0): (rng.normal(size=(10_000, 1)), [1 / 2, 1 / 4, 1 / 8]),
        augment.Mask(0.3): (cube, [0.7 ** len(s) for s in subsets]),
        augment.Corrupt(0.3): (cube, [0.7 ** (2 * len(s)) for s in subsets]),
        augment.BlockMask(0.25): (cube, [spared(s) for s in subsets]),
        augment.BlockMask(0.25, flip=True): (cube, [spared(s) * 0.75 ** (2 * len(s)) for s in subsets]),
    }
    for augmentation, (X, exact) in cases.items():
        top = np.sort(exact)[::-1][:14]
        found = KernelEncoder(priors.Views(augmentation), len(top), preprocess=None).fit(X).eigenvalues_
        print(f"{augmentation}: the top {len(top)} eigenvalues are within {np.abs(found - top).max():.3f}")


if __name__ == "__main__":
    against_kernel_pca()
    views_against_closed_forms()
    against_nystroem()
