"""How close do trained networks come to eigenfunctions that are known by other means?"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist, pdist
from sklearn.preprocessing import StandardScaler

from fewlabel import KernelEncoder, NeuralEncoder, metrics, priors
from fewlabel.augment import Noise

EXACT = np.array([1 / 2, 1 / 4, 1 / 8])
TABLE_ROWS = 3000


def mehler(X, Z):
    """The kernel of unit Gaussian noise on x ~ N(0, 1): Σ 2⁻ʲ Heⱼ(x) Heⱼ(z) / j!."""
    return np.exp((4 * X * Z.T - X**2 - Z.T**2) / 6) / np.sqrt(3 / 4)


SOURCES = {
    "spectral_contrastive": {"augmentation": Noise(1.0)},
    "barlow_twins": {"augmentation": Noise(1.0)},
    "spectral_clip": {"augmentation": Noise(1.0)},
    # A step from x has ρ² = 1 / (1 + h² + h⁴) with x, so this bandwidth h is as strong as unit noise.
    "kernel_walk": {"prior": priors.Gaussian(bandwidth=np.sqrt((np.sqrt(5) - 1) / 2))},
    "kernel": {"prior": priors.Custom(mehler)},
    # These minimise something else, so nothing says that they should find the polynomials.
    "vicreg": {"augmentation": Noise(1.0)},
    "scarf": {"augmentation": Noise(1.0)},
    "global_contrastive": {"augmentation": Noise(1.0)},
    "reconstruction": {"augmentation": Noise(1.0)},
}


def hermite(objectives, n_rows, seeds):
    print("| Objective | Seed | Eigenvalues | Largest error | Mean canonical correlation |")
    for objective in objectives:
        for seed in seeds:
            X, new = np.split(np.random.default_rng(seed).normal(size=(n_rows + 20_000, 1)), [n_rows])
            settings = {"n_components": 3, "preprocess": None, "random_state": seed, "n_jobs": 1}
            encoder = NeuralEncoder(objective, **SOURCES[objective], **settings).fit(X)
            found, match = encoder.eigenvalues_, metrics.cca(encoder.transform(new), new ** [1, 2, 3])
            values = ", ".join(f"{value:.3f}" for value in found)
            print(
                f"| {objective} | {seed} | {values} | {abs(found - EXACT).max():.3f} | {match:.3f} |",
                flush=True,
            )


def against_kernel_encoder(path):
    """Both are fitted on the same rows of the table's numeric columns, and compared on the other rows."""
    frame = pd.read_parquet(path).drop(columns="target").select_dtypes("number").dropna()
    rng = np.random.default_rng(0)
    rows = StandardScaler().fit_transform(rng.permutation(frame.to_numpy(float)))
    X, new = np.split(rows, [min(TABLE_ROWS, len(rows) * 2 // 3)])
    width = 0.7 * np.median(pdist(X[:500]))
    prior, settings = priors.Gaussian(bandwidth=width), {"preprocess": None, "n_jobs": 1}
    reference = KernelEncoder(prior, **settings).fit(X)
    gram = np.exp(-cdist(X, X, "sqeuclidean") / (2 * width**2))
    known = np.nonzero(np.triu(rng.random(gram.shape) < 0.1, 1))
    encoders = {
        "all": NeuralEncoder("kernel", prior=prior, **settings).fit(X),
        "10%": NeuralEncoder("kernel", **settings).fit(X, kernel=coo_array((gram[known], known), gram.shape)),
    }
    for pairs, encoder in encoders.items():
        match = metrics.cca(encoder.transform(new), reference.transform(new))
        error = np.abs(encoder.eigenvalues_ / reference.eigenvalues_ - 1).max()
        print(f"| {path.stem} | {pairs} | {match:.3f} | {error:.1%} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", type=Path, nargs="*", help="Parquet files; without any, the Hermite problem"
    )
    parser.add_argument("--objectives", nargs="+", default=list(SOURCES), choices=SOURCES)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=(0, 1))
    given = parser.parse_args()
    if given.tables:
        print("| Table | Pairs known | Mean canonical correlation | Largest error of an eigenvalue |")
        for table in given.tables:
            against_kernel_encoder(table)
    else:
        hermite(given.objectives, given.rows, given.seeds)
