"""Augmentation complexity and the error bound on the hypercube {-1, 1}⁸, where everything is exact.

Run `python examples/hypercube.py FOLDER` to write two plots there.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fewlabel import augment, theory

COLUMNS = 8
CUBE = np.array(list(product([-1.0, 1.0], repeat=COLUMNS)))
RATE, NOISE, TRIALS = 0.5, 0.5, 20
# The share of the target's square in the parities of 0, 1, 2 and 3 columns.
SHARES = (0.2, 0.6, 0.15, 0.05)

# Each with its closed form for κ², at rates that mask a whole number of columns.
AUGMENTATIONS = {
    "random mask": (augment.Mask, lambda rate: (2 - rate) ** COLUMNS),
    "block mask": (augment.BlockMask, lambda rate: 2 ** (COLUMNS * (1 - rate))),
    "block mask and flips": (
        lambda rate: augment.BlockMask(rate, flip=True),
        lambda rate: (rate**2 - 2 * rate + 2) ** (COLUMNS * (1 - rate)),
    ),
}


def plot_complexity() -> Figure:
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    axes = figure.subplots()
    rates, smooth = np.arange(COLUMNS) / COLUMNS, np.linspace(0, 1)
    for name, (at_rate, squared) in AUGMENTATIONS.items():
        kappas = [theory.complexity(theory.joint_table(CUBE, at_rate(rate))[0]) for rate in rates]
        (line,) = axes.plot(smooth, np.sqrt(squared(smooth)), label=name)
        axes.plot(rates, kappas, "o", color=line.get_color())
    axes.set(xlabel="masking ratio", ylabel="κ", yscale="log", title="Dots: computed. Lines: closed form.")
    axes.legend(frameon=False)
    return figure


class Experiment:
    """Probes on the top eigenfunctions of random masking, for one random target of norm 1."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.joint = theory.joint_table(CUBE, augment.Mask(RATE))[0]
        self.spectrum, self.kappa = theory.augmentation_spectrum(self.joint), theory.complexity(self.joint)
        # Eigenvalues are tied, so the target is drawn on the parities and not on a basis that LAPACK chose.
        parities = np.array([CUBE[:, chosen > 0].prod(axis=1) for chosen in CUBE])
        self.target = np.zeros(len(CUBE))
        for degree, share in enumerate(SHARES):
            own = parities[(CUBE > 0).sum(axis=1) == degree]
            self.target += self.rng.choice([-1, 1], len(own)) @ own * np.sqrt(share / len(own))
        self.epsilon = theory.isometry(self.target, self.spectrum, 0).least_epsilon

    def terms(self, dims: int, labels: int) -> dict[str, float]:
        encoder = theory.encoder_moments(self.spectrum.view_functions[:, :dims], self.joint)
        features, known = encoder.row_features, {"norm": 1, "epsilon": self.epsilon}
        parts = []
        for rows in self.rng.integers(len(CUBE), size=(TRIALS, labels)):
            y = self.target[rows] + NOISE * self.rng.normal(size=labels)
            weights = theory.constrained_probe(features[rows], y, encoder.G, **known)
            parts.append(theory.error_decomposition(self.target, features @ weights, features, self.spectrum))
        gap = theory.trace_gap(encoder.eigenvalues, self.spectrum.eigenvalues)
        bound = theory.error_bound_terms(
            self.spectrum.eigenvalues, dims, gap=gap, kappa=self.kappa, labels=labels, noise=NOISE, **known
        )
        return {
            "measured error": np.mean([part.total for part in parts]),
            "measured approximation": parts[0].approximation,
            "bound's approximation term": bound.approximation,
            "measured estimation": np.mean([part.estimation for part in parts]),
            "bound's estimation term, without c₀": bound.estimation_without_constant,
        }


def plot_errors() -> Figure:
    experiment, figure = Experiment(), Figure(figsize=(9, 4), layout="constrained")
    by_dims, by_labels = figure.subplots(1, 2, sharey=True)
    # Masking has 1, 8, 28 and 56 equal eigenvalues, so these dimensions take whole groups.
    dims, labels = [1, 9, 37, 93], [25, 50, 100, 200, 400, 800, 1600]
    sweeps = [
        (by_dims, dims, [experiment.terms(size, 100) for size in dims], "dimension (100 labels)"),
        (by_labels, labels, [experiment.terms(37, count) for count in labels], "labels (37 dimensions)"),
    ]
    for axes, steps, terms, name in sweeps:
        for key, style in zip(terms[0], ("ko-", "C0.-", "C0.--", "C1.-", "C1.--"), strict=True):
            values = np.array([term[key] for term in terms])
            axes.loglog(steps, np.where(values > 1e-12, values, np.nan), style, label=key)
        axes.set_xticks(steps, map(str, steps))
        axes.set(xlabel=name)
        axes.set_xticks([], minor=True)
    by_dims.set_ylabel("mean squared error")
    figure.legend(*by_dims.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(f"Random masking at {RATE}: κ = {experiment.kappa:.1f}, ε = {experiment.epsilon:.2f}")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path())
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, plot in {
        "hypercube-complexity.png": plot_complexity,
        "hypercube-error.png": plot_errors,
    }.items():
        plot().savefig(folder / name, dpi=90)
        print(f"Wrote {folder / name}")
