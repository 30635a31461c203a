"""Intervals for an error rate and for an RMSE. `reach` is their half-width in standard errors."""

import numpy as np


def rate_interval(rate: float, n: float, reach: float) -> tuple[float, float]:
    """Wilson's interval."""
    half = reach * np.sqrt(rate * (1 - rate) / n + (reach / n) ** 2 / 4)
    low, high = (rate + reach**2 / (2 * n) + np.array([-half, half])) / (1 + reach**2 / n)
    return float(np.clip(low, 0, rate)), float(np.clip(high, rate, 1))


def rmse_interval(mean_square: float, its_deviation: float, n: float, reach: float) -> tuple[float, float]:
    """Squared errors have a long tail that few rows tend to miss, so the interval leans upwards."""
    # Never narrower than it would be for normal errors.
    spread = reach * max(its_deviation / (mean_square or 1), np.sqrt(2 / n))
    return float(np.sqrt(mean_square * np.exp(-spread))), float(np.sqrt(mean_square * np.exp(1.3 * spread)))
