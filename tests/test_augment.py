import numpy as np
import pytest

from fewlabel import InputError
from fewlabel.augment import BlockMask, Corrupt, Mask, Noise, _Stage, _views

RNG = np.random.default_rng(0)
# Two quantities, and a category with three levels between them.
ROWS = np.c_[RNG.uniform(1, 2, 4000), np.eye(3)[np.arange(4000) % 3] - 1 / 3, RNG.uniform(1, 2, 4000)]
STAGE = _Stage(ROWS, np.array([0, 1, 1, 1, 2]), np.array([True, False, False, False, True]))


@pytest.mark.parametrize(
    "augmentation", [Noise(1), Mask(0.5), Corrupt(0.5), BlockMask(0.3, flip=True)], ids=repr
)
def test_a_category_stays_a_whole_code_or_unknown(augmentation):
    views = _views(augmentation, ROWS, STAGE, RNG)
    valid = {tuple(code) for code in ROWS[:3, 1:4]} | {(0, 0, 0)}
    assert {tuple(code) for code in views[:, 1:4]} <= valid
    assert not np.array_equal(views, ROWS)


def test_rates_and_sizes():
    X = RNG.uniform(1, 2, size=(4000, 10))
    assert np.std(Noise(0.3)(X, 0) - X) == pytest.approx(0.3, abs=0.01)
    assert np.mean(Mask(0.2)(X, 0) == 0) == pytest.approx(0.2, abs=0.01)

    corrupted = Corrupt(0.6)(X, 0)
    assert np.mean(corrupted != X) == pytest.approx(0.6, abs=0.01)
    assert np.isin(corrupted[:, 3], X[:, 3]).all()

    blocked = BlockMask(0.3, flip=True)(X, 0)
    masked = np.nonzero(blocked == 0)[1].reshape(4000, 3)
    assert (np.diff(masked) == 1).all()
    assert set(masked[:, 0]) == set(range(8))
    assert np.mean(blocked[blocked != 0] < 0) == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize(("kind", "value"), [(Noise, 0), (Mask, 1), (Corrupt, -0.1), (BlockMask, 30)])
def test_bad_settings_are_refused(kind, value):
    with pytest.raises(InputError, match="must be"):
        kind(value)


@pytest.mark.parametrize(
    ("X", "message"), [([[1, np.nan], [1, 2]], "row 0, column 1"), ([1, 2], "rows × dims")]
)
def test_rows_that_have_no_views_are_refused(X, message):
    with pytest.raises(InputError, match=message):
        Corrupt(0.1)(X)
