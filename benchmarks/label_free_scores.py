"""Does a label-free score pick a good encoder?

Every table gets the same encoders and their linear-probe errors. Tables alternate, in order of folder
and name, between the half on which `expected_error` was tuned and the half on which it is reported.
"""

import argparse
import pickle
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from tasks import RATIO_FLOOR, split

from fewlabel import metrics, priors
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._compute.machine import Machine
from fewlabel._estimators.comparison import (
    LARGEST,
    PRIORS,
    Eigenbasis,
    encoder_for,
    neighborhoods,
    table_prior,
)
from fewlabel.metrics._probe import probe_error

LABEL_COUNTS, LABEL_DRAWS = (50, 200), 8
VIEWED_ROWS, VIEWS, CORRUPTION = 500, 3, 0.3
SIZES = {"PCA": (4, 16, 64), "Gaussian": (4, 16, 64), "Random": (8,), "Views Corrupt": (16,), "Linear": ()}
USUAL_SIZES = (16, 64)
NEAR_ROWS = 1500
# The last was the best single encoder over the tuning half.
FIXED_PICKS = (("PCA", 16), ("PCA", 64), ("Matern whitened", 16))
HALVES = ("tuning", "held-out")


@dataclass
class Measured:
    """What no score can change: one table's encodings, and how good they proved."""

    matrix: np.ndarray
    eigenvalues: dict  # by family
    pool: dict  # by family: rows × dims
    corrupted: dict  # by family: rows × views × dims
    errors: pd.DataFrame  # (family, dims) × label count


def families(matrix):
    typical = np.median(pdist(matrix[:200]))
    widths = {"Gaussian narrow": 0.35 * typical, "Gaussian wide": 1.4 * typical}
    return PRIORS | {name: priors.Gaussian(width) for name, width in widths.items()}


def corrupted_rows(X, rng):
    """Views made in the table itself, so that every encoder can be re-run on them."""
    own = np.arange(min(VIEWED_ROWS, len(X))).repeat(VIEWS)
    swapped = rng.random((X.shape[1], len(own))) < CORRUPTION
    donors = np.where(swapped, rng.integers(len(X), size=swapped.shape), own)
    return pd.DataFrame({name: X[name].array.take(rows) for name, rows in zip(X, donors, strict=True)})


def measure(task):
    rng = np.random.default_rng(task.seed)
    everything = pd.concat([task.X, task.X_test, corrupted_rows(task.X, rng)], ignore_index=True)
    n_pool, n_rows = len(task.X), len(task.X) + len(task.X_test)
    matrix = fit_featurizer(task.X, "auto").transform(everything)
    encoded = {
        "PCA": PCA(min(LARGEST, matrix.shape[1]), random_state=0).fit(matrix[:n_pool]).transform(matrix),
        "Random": matrix @ rng.normal(size=(matrix.shape[1], min(8, matrix.shape[1]))),
    }
    eigenvalues = {}
    for family, prior in families(matrix).items():
        encoder = encoder_for(prior, n_jobs=1).set_params(n_components=max(SIZES.get(family) or [LARGEST]))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # too few eigenfunctions
            eigenvalues[family] = np.trim_zeros(encoder.fit(task.X).eigenvalues_)
        encoded[family] = encoder.transform(everything)[:, : len(eigenvalues[family])].astype(np.float32)

    y = pd.concat([task.truth, task.y_test])
    targets = (
        pd.get_dummies(y).to_numpy(float) if task.classify else (y / task.y_test.std()).to_numpy()[:, None]
    )
    draws = [rng.permutation(n_pool) for _ in range(LABEL_DRAWS)]

    def error(Z, labels):
        test = Z[n_pool:n_rows], targets[n_pool:]
        return np.mean([probe_error(Z[rows[:labels]], targets[rows[:labels]], test) for rows in draws])

    errors = {
        (family, dims): {labels: error(Z[:, :dims], labels) for labels in LABEL_COUNTS}
        for family, Z in encoded.items()
        for dims in sorted({min(size, Z.shape[1]) for size in SIZES.get(family, USUAL_SIZES)})
    }
    pool = {family: Z[:n_pool] for family, Z in encoded.items()}
    corrupted = {family: Z[n_rows:].reshape(-1, VIEWS, Z.shape[1]) for family, Z in encoded.items()}
    return Measured(matrix[:n_pool], eigenvalues, pool, corrupted, pd.DataFrame(errors).T)


def view_scores(views):
    """Signed so that lower is better, like the errors."""
    spectrum, information = metrics.view_spectrum(views), metrics.mutual_information(views)
    return {
        "ratio_trace": -metrics.ratio_trace(spectrum),
        "signal_to_noise (sum)": -metrics.signal_to_noise(spectrum).sum(),
        "lidar": -metrics.lidar(spectrum),
        "contexture_score": metrics.contexture_score(spectrum),
        "InfoNCE": -information.infonce,
        "Gaussian information": -min(information.gaussian, 1e3),
    }


def scored(table):
    """A row for each encoder and label count, with its error and every score."""
    bases = {family: Eigenbasis(values, table.pool[family]) for family, values in table.eigenvalues.items()}
    reference, near = table_prior(table.matrix, bases), neighborhoods(table.matrix, Machine())[:NEAR_ROWS]
    rows = []
    for (family, dims), errors in table.errors.iterrows():
        Z = table.pool[family][:, :dims]
        scores = {"more dimensions": -dims, "rankme": -metrics.rankme(Z)}
        for kind, views in ("neighbours", Z[near]), ("corrupted", table.corrupted[family][:, :, :dims]):
            scores |= {f"{name}, {kind}": value for name, value in view_scores(views).items()}
        for labels, error in errors.items():
            own = {"expected_error": metrics.expected_error(Z, reference, labels=labels)}
            rows.append({"labels": labels, "family": family, "dims": dims, "error": error} | own | scores)
    return pd.DataFrame(rows)


def cached(file, compute):
    if not file.exists():
        file.write_bytes(pickle.dumps(compute()))
    return pickle.loads(file.read_bytes())


def results(path, cache):
    def table():
        return Measured(**cached(cache / f"{path.stem}.pickle", lambda: vars(measure(split(path, 0, 0)))))

    return cached(cache / f"{path.stem}.scores.pickle", lambda: scored(table()))


def judged(encoders):
    """On one table at one label count: each score's correlations, and each way of picking's log regret."""
    error = encoders["error"]
    regret = np.log((error + RATIO_FLOOR) / (error.min() + RATIO_FLOOR))
    same_size = encoders["dims"] == 16

    def correlation(score, method, rows=slice(None)):
        return score[rows].corr(error[rows], method) if score[rows].nunique() > 1 else 0.0

    figures = {
        name: {
            "Spearman": correlation(score, "spearman"),
            "Pearson": correlation(score, "pearson"),
            "Spearman at 16 dims": correlation(score, "spearman", same_size),
            "regret": regret[score == score.min()].mean(),
        }
        for name, score in encoders.loc[:, "expected_error":].items()
    }
    figures["a random pick"] = {"regret": regret.mean()}
    for family, dims in FIXED_PICKS:
        eligible = (encoders["family"] == family) & (encoders["dims"] <= dims)
        figures[f"always {family}, up to {dims} dims"] = {"regret": regret[eligible].iloc[-1]}
    return pd.DataFrame(figures).T


def size_regrets(encoders):
    """Within each family that comes in several sizes: the log regret of three ways to choose the size."""
    for _, sizes in encoders.groupby("family"):
        if len(sizes) > 1:
            regret = np.log(sizes["error"] + RATIO_FLOOR) - np.log(sizes["error"].min() + RATIO_FLOOR)
            chosen, usual = sizes["expected_error"].idxmin(), sizes["dims"] <= 16
            yield {"by score": regret[chosen], "16": regret[usual].iloc[-1], "largest": regret.iloc[-1]}


def report(half, tables):
    for labels in LABEL_COUNTS:
        chosen = {name: rows[rows["labels"] == labels] for name, rows in tables.items()}
        figures = pd.concat({name: judged(rows) for name, rows in chosen.items()})
        by_score = figures.groupby(level=1, sort=False)
        summary = by_score.median().assign(regret=np.expm1(by_score["regret"].mean()))
        counts = [len(rows) for rows in chosen.values()]
        print(
            f"\n{half} half: {len(tables)} tables, {min(counts)} to {max(counts)} encoders, {labels} labels"
        )
        print(summary.to_string(float_format="{:.3f}".format, na_rep=""))
        sizes = pd.DataFrame([row for rows in chosen.values() for row in size_regrets(rows)])
        print("regret of the size within a family:", np.expm1(sizes.mean()).round(3).to_dict())
        own = figures.xs("expected_error", level=1)["Spearman"].sort_values()
        print("expected_error's Spearman:", ", ".join(f"{name} {value:.2f}" for name, value in own.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="folders of Parquet tables")
    parser.add_argument("--cache", type=Path, required=True, help="keeps results; empty it after a change")
    parser.add_argument("--halves", nargs="+", choices=HALVES, default=HALVES)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    folders = sorted(arguments.folders, key=lambda folder: folder.name)
    paths = [path for folder in folders for path in sorted(folder.glob("*.parquet"))]
    for half in arguments.halves:
        report(half, {path.stem: results(path, arguments.cache) for path in paths[HALVES.index(half) :: 2]})


if __name__ == "__main__":
    main()
