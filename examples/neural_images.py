"""Train a small convolutional network on 8×8 digits without labels, then classify them with 50 labels."""

import numpy as np
from sklearn.datasets import load_digits
from torch import nn

from fewlabel import NeuralEncoder, SpectralClassifier, priors

LABELS = 50


def jitter(X, rng):
    """Moves each image by a fraction of a pixel, turns and stretches it a little, and adds noise."""
    grid = np.indices((8, 8)).reshape(2, 64) - 3.5
    maps = np.eye(2) + rng.normal(0, 0.12, (len(X), 2, 2))
    places = (maps @ grid + rng.normal(0, 0.4, (len(X), 2, 1)) + 3.5).astype(np.float32)
    # Bilinear weights along each axis: (images, axis, new pixel, old line).
    weights = (1 - np.abs(places[..., None] - np.arange(8, dtype=np.float32))).clip(0)
    moved = (weights[:, 0] @ X.reshape(-1, 8, 8) * weights[:, 1]).sum(axis=2)
    return moved + rng.normal(0, 0.1, X.shape)


network = nn.Sequential(
    nn.Unflatten(1, (1, 8, 8)),
    nn.Conv2d(1, 16, 3),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, stride=2),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(128, 128),
    nn.ReLU(),
)

images, digits = load_digits(return_X_y=True)
order = np.random.default_rng(0).permutation(len(images))
X, digits = (images[order] / 16).astype(np.float32), digits[order]
y = np.where(np.arange(len(X)) < LABELS, digits, None)

encoder = NeuralEncoder(
    "global_contrastive",
    jitter,
    network=network,
    max_steps=600,
    average_views=False,
    preprocess=None,
    n_jobs=1,
).fit(X)
print("Top eigenvalues:", encoder.eigenvalues_[:5].round(2))

for name, prior in [("pixels", priors.Matern()), ("learned features", priors.Encoded(encoder))]:
    predicted = SpectralClassifier(prior, preprocess=None, n_jobs=1).fit(X, y).predict(X[LABELS:])
    print(f"Accuracy from {LABELS} labels and {name}: {np.mean(predicted == digits[LABELS:]):.1%}")
