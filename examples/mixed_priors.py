"""When do priors need each other, and when do minimax weights beat uniform ones?"""

import numpy as np
from sklearn.linear_model import LinearRegression

from fewlabel import KernelEncoder, SpectralRegressor
from fewlabel.priors import Gaussian, Linear, Mixture

rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 6))


def two_halves():
    """The target adds two effects. Each prior sees one of them, and the mixture sees both."""
    truth = np.sin(2 * X[:, 0]) + np.cos(2 * X[:, 1])
    y = np.where(np.arange(len(X)) < 60, truth, np.nan)
    first, second = Gaussian(columns=[0]), Gaussian(columns=[1])
    for name, prior in {"first": first, "second": second, "mixture": Mixture([first, second])}.items():
        print(f"{name:8} R² {SpectralRegressor(prior).fit(X, y).score(X[60:], truth[60:]):.2f}")


def outvoted():
    """Six priors repeat two beliefs, and one stands alone. With four outputs, uniform weights forget it."""
    majority = [Gaussian(width, columns=[column]) for width in (0.8, 1.0, 1.2) for column in (0, 1)]
    priors = [*majority, Linear(columns=[2, 3])]
    for weights in ("uniform", "minimax"):
        encoded = KernelEncoder(Mixture(priors, weights), n_components=4).fit_transform(X)
        scores = [LinearRegression().fit(encoded, target).score(encoded, target) for target in X.T[:4]]
        print(
            f"{weights:8} R² of a linear probe for each column that a prior cares about:", np.round(scores, 2)
        )


if __name__ == "__main__":
    two_halves()
    outvoted()
