import numpy as np
import pytest

from fewlabel import InputError, augment, filters, metrics, risks, suggest, theory

VIEWS = np.random.default_rng(0).normal(size=(8, 2, 2))
TAKE_A_SHARE = {
    "sigma": augment.Noise,
    "rate": augment.Mask,
    "eta": filters.InverseLaplacian,
    "tail": risks.CVaR,
    "radius": risks.KL,
    "drop": lambda value: risks.Trimmed(risks.Mean(), value),
    "beta": lambda value: metrics.contexture_score(VIEWS, beta=value),
    "epsilon": lambda value: theory.approximation_floor([1, 0.5], 1, epsilon=value, norm=1),
}


@pytest.mark.parametrize("name", TAKE_A_SHARE)
def test_what_is_no_number_in_range_is_refused_by_name(name):
    TAKE_A_SHARE[name](np.float32(0.5))
    for value in ("0.5", None, [0.5], np.nan, np.inf, -1):
        with pytest.raises(InputError, match=f"{name} must be a finite number, .* got"):
            TAKE_A_SHARE[name](value)


def test_the_message_gives_the_range_or_the_choices():
    with pytest.raises(InputError, match=r"above 0 and at most 1, got 2\."):
        risks.CVaR(2)
    with pytest.raises(InputError, match=r"n must be a whole number from 1 to [\d,]+, got 0\."):
        suggest([[1]], None, 0)
    with pytest.raises(InputError, match=r"'classify', 'regress' or None, got \[\]"):
        metrics.by_group([1], [1], [0], task=[])
