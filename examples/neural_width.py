"""Does a bigger network come closer to the ideal encoder? Writes neural-width.png.

Rows are the corners of a cube, and a view masks each coordinate with probability 1/2. The eigenfunctions
are then the products of coordinates, with eigenvalue 2^-degree, and every expectation is a finite sum.
"""

import warnings
from itertools import combinations, product

import numpy as np
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV

from fewlabel import NeuralEncoder, theory
from fewlabel.augment import Mask

SIDES, RATE, WIDTHS, LABELS = 6, 0.5, (4, 8, 16, 24, 32, 64, 128), 100

corners = np.array(list(product([-1.0, 1.0], repeat=SIDES)))
joint, views = theory.joint_table(corners, Mask(RATE))
eigenvalues = theory.augmentation_spectrum(joint).eigenvalues
subsets = [subset for degree in (1, 2) for subset in combinations(range(SIDES), degree)]


def ideal(points):
    return np.column_stack([points[:, subset].prod(axis=1) for subset in subsets])


def judge(encode):
    """The trace gap, and the squared error of a probe on targets made of the top eigenfunctions."""
    moments = theory.encoder_moments(np.c_[np.ones(len(views)), encode(views)], joint)
    features = moments.row_features[:, 1:]
    rng, errors = np.random.default_rng(0), []
    for _ in range(30):
        target = ideal(corners) @ (rng.normal(size=len(subsets)) * np.sqrt(eigenvalues[1 : len(subsets) + 1]))
        target /= target.std()
        rows = rng.integers(len(corners), size=LABELS)
        probe = RidgeCV(np.logspace(-3, 2, 6)).fit(features[rows], target[rows] + rng.normal(0, 0.3, LABELS))
        errors.append(np.mean((probe.predict(features) - target) ** 2))
    return theory.trace_gap(moments.eigenvalues, eigenvalues), np.mean(errors)


def trained(width):
    encoder = NeuralEncoder(
        "barlow_twins",
        Mask(RATE),
        n_components=len(subsets),
        hidden=(width, width),
        max_steps=600,
        learning_rate=0.01,
        average_views=False,  # so that `transform` is the encoder of views
        preprocess=None,
        n_jobs=1,
    )
    # A network narrower than its outputs must collapse.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return encoder.fit(np.tile(corners, (80, 1))).transform


best, found = judge(ideal), np.array([judge(trained(width)) for width in WIDTHS])
for name, (gap, error) in [*zip(WIDTHS, found, strict=True), ("ideal", best)]:
    print(f"{name:>5}: trace gap {gap:.3f}, probe error {error:.3f}")

figure = Figure(figsize=(8, 3), layout="constrained")
titles = "Trace gap τ²", f"Probe's squared error, {LABELS} labels"
for axes, title, values, floor in zip(figure.subplots(1, 2), titles, found.T, best, strict=True):
    axes.semilogx(WIDTHS, values, "o-", label="trained network")
    axes.axhline(floor, color="gray", linestyle="--", label="ideal encoder")
    axes.set(title=title, xlabel="Width of the two hidden layers", ylim=(0, None))
    axes.set_xticks(WIDTHS, WIDTHS)
    axes.minorticks_off()
axes.legend(frameon=False)
figure.savefig("neural-width.png", dpi=90)
