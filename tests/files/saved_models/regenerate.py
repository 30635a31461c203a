"""Write the fixtures that every later release must open: `python regenerate.py [NAME]...`.

With no name it writes only those that are absent, as a released fixture must never change.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fewlabel
from fewlabel import augment, filters, priors, risks

HERE = Path(__file__).parent
MANY_KERNELS = [
    priors.Neighbors(columns="height"),
    priors.Clusters(columns="height"),
    priors.Views(augment.Noise(0.5), columns="height"),
    priors.Convolution(priors.Laplace(space="ranks"), priors.Linear(space="curves")),
]
# name: (estimator, the column it learns, the method whose output is kept)
MODELS = {
    "classifier": (fewlabel.SpectralClassifier(), "species", "predict_proba"),
    "encoder": (fewlabel.KernelEncoder(MANY_KERNELS, 3, n_landmarks=20), "mass", "transform"),
    "robust_classifier": (
        fewlabel.SpectralClassifier(
            [priors.Relevance(columns="leaf"), priors.Trees(columns="height")],
            filters.InverseLaplacian(0.5),
            risk=risks.Trimmed(risks.CVaR(0.5), 0.1),
            loss="logistic",
        ),
        "species",
        "predict_proba",
    ),
    "neural": (
        fewlabel.NeuralEncoder(n_components=2, hidden=(8,), max_steps=20, n_jobs=1),
        "mass",
        "transform",
    ),
    "psd_density": (fewlabel.PSDDensity(columns=["leaf"], n_centres=8), "mass", "score_samples"),
    "psd_quantiles": (fewlabel.PSDQuantileRegressor(n_centres=6, ridge=0.01), "mass", "predict"),
    "psd_regressor": (fewlabel.PSDRegressor("poisson", n_centres=6), "mass", "predict"),
    "regressor": (fewlabel.SpectralRegressor(), "mass", "predict"),
}


def plants(n_rows: int, seed: int) -> tuple[pa.Table, dict[str, np.ndarray]]:
    """A table with a column of every kind, and targets of which half are blank."""
    rng = np.random.default_rng(seed)
    kind = np.arange(n_rows) % 3
    height = rng.normal(50 + 20 * kind, 8)
    table = {
        "id": np.arange(n_rows),
        "height": [f"{value:.1f}".replace(".", ",") for value in height],
        "leaf": pa.array(rng.normal(kind, 1), mask=rng.random(n_rows) < 0.2),
        "site": rng.choice(["Évora", "Zürich"], n_rows),
        "sampled": [f"{day}/05/2024" for day in rng.integers(1, 32, n_rows)],
        "note": [" ".join(rng.choice(["dry", "wet", "sun"], 4)) for _ in range(n_rows)],
    }
    labeled = np.arange(n_rows) < n_rows / 2
    targets = {
        "species": np.where(labeled, np.array(["ash", "birch", "oak"], dtype=object)[kind], None),
        "mass": np.where(labeled, height**2 * rng.lognormal(0, 0.1, n_rows), np.nan),
    }
    return pa.table(table), targets


def write(name: str) -> None:
    estimator, target, method = MODELS[name]
    table, targets = plants(48, seed=0)
    fewlabel.save(estimator.fit(table, targets[target]), HERE / f"{name}.fewlabel")
    expected = getattr(estimator, method)(pq.read_table(HERE / "rows.parquet"))
    np.savez(HERE / f"{name}.npz", **{method: expected})


if __name__ == "__main__":
    if not (HERE / "rows.parquet").exists():
        pq.write_table(plants(8, seed=1)[0], HERE / "rows.parquet")
    for name in sys.argv[1:] or [name for name in MODELS if not (HERE / f"{name}.fewlabel").exists()]:
        write(name)
