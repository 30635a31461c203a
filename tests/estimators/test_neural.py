"""NeuralEncoder as users meet it: tables, training's outcomes, their own networks, files and mistakes.

The default device is "auto", so all of these train on CUDA where it is present.
"""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array, eye_array
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn

import fewlabel
from fewlabel import InputError, NeuralEncoder, priors
from fewlabel._neural import batch_losses
from fewlabel._neural.run_settings import OBJECTIVES
from fewlabel.augment import Mask, Noise

RNG = np.random.default_rng(0)
KIND = np.arange(240) % 3
X = RNG.normal(KIND[:, None], 0.4, size=(240, 4))
TABLE = pd.DataFrame(
    {
        "height": X[:, 0],
        "mass": np.where(RNG.random(240) < 0.2, np.nan, np.exp(X[:, 1])),
        "site": np.array(["north", "south", None])[KIND],
    }
)


def tiny(objective="spectral_contrastive", **settings):
    defaults = {"n_components": 3, "hidden": (16,), "max_steps": 12, "batch_size": 64, "n_jobs": 1}
    return NeuralEncoder(objective, **defaults | settings)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([tiny(max_steps=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:Training never")
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_mixed_table_gives_white_ordered_outputs_that_survive_saving(objective, torch_device, tmp_path):
    encoder = tiny(objective, device=torch_device)
    encoded = encoder.fit_transform(TABLE)
    fewlabel.save(encoder, tmp_path / "model")
    strange = pd.DataFrame({"height": [1e300, np.nan], "mass": [-1e300, 1], "site": ["east", None]})

    np.testing.assert_allclose(encoded.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(np.cov(encoded.T, bias=True), np.eye(3), atol=1e-6)
    assert ((encoded**3).mean(axis=0) > 0).all()
    assert (np.diff(encoder.eigenvalues_) <= 0).all()
    assert np.isfinite(encoder.transform(strange)).all()
    np.testing.assert_array_equal(fewlabel.load(tmp_path / "model").transform(TABLE), encoded)
    # So many rows are encoded in float32.
    np.testing.assert_allclose(encoder.transform(pd.concat([TABLE] * 3))[:240], encoded, atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_two_rows_and_two_members_are_enough(objective):
    members = {"prior": [priors.Gaussian(), priors.Laplace()]}
    members = members if "kernel" in objective else {"augmentation": [Noise(0.5), Mask(0.2)]}

    encoder = tiny(objective, max_steps=3, preprocess=None, **members).fit(X[:2])

    assert np.isfinite(encoder.transform(X)).all()
    assert encoder.weights_.shape == (2,)


def test_a_columns_unit_changes_nothing():
    np.testing.assert_allclose(
        tiny().fit_transform(X * [1e6, 1, 1e-4, 1]), tiny().fit_transform(X), atol=0.01
    )


def test_the_seed_decides_even_on_several_threads_and_torch_is_left_as_it_was():
    encoders = [tiny(network=nn.Sequential(nn.Dropout(0.2)), random_state=seed) for seed in (1, 1, 2)]
    state, threads = torch.get_rng_state(), torch.get_num_threads()

    with ThreadPoolExecutor(3) as executor:
        first, again, other = executor.map(lambda encoder: encoder.fit_transform(X), encoders)

    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_it_trains_whatever_mode_torch_is_in():
    expected = tiny().fit_transform(X)

    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            np.testing.assert_array_equal(tiny().fit_transform(X), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_overfitting_stops_training_and_the_best_network_is_kept():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(120, 8))
    paired = np.c_[rows[:, 0], np.zeros((120, 7))] + 0.3 * rng.normal(size=(120, 8))

    def fit(patience):
        settings = {"max_steps": 300, "learning_rate": 0.01, "hidden": (32,), "patience": patience}
        return tiny("spectral_clip", **settings).fit(rows, paired=paired)

    stopped, finished = fit(3), fit(None)

    assert (stopped.stopped_, finished.stopped_) == ("patience", "max_steps")
    assert stopped.history_["held_out_loss"].argmin() == len(stopped.history_["step"]) - 1 - 3 > 0
    assert stopped.history_["step"][-1] < finished.history_["step"][-1] == 300
    assert finished.history_["loss"][-1] < stopped.history_["loss"][-1]
    np.testing.assert_array_equal(stopped.transform(rows), finished.transform(rows))


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_memorised_pairs_are_not_mistaken_for_divergence():
    wine = load_wine().data

    encoder = NeuralEncoder("spectral_clip", n_components=2, max_steps=200, n_jobs=1)

    assert encoder.fit(wine[:, :6], paired=wine[:, 6:]).stopped_ == "patience"
    assert encoder.history_["loss"][-1] < -1000
    assert encoder.eigenvalues_[0] > 0.6


def test_a_bar_shows_training_only_when_asked(monkeypatch):
    from fewlabel._neural import loop

    calls, progress = [], loop.progress
    monkeypatch.setattr(
        loop, "progress", lambda *a, show: calls.append((*a, show)) or progress(*a, show=show)
    )

    tiny(verbose=True).fit(X)
    tiny().fit(X)

    assert calls == [("Training", 12, True), ("Training", 12, False)]


class Brittle(nn.Module):
    """Gives NaN once it has been trained for 8 steps."""

    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, rows):
        self.steps += self.training
        return rows * (torch.nan if self.steps > 8 else 1)


def test_late_divergence_is_reported_and_undone():
    with pytest.warns(ConvergenceWarning, match="diverged by step 9, so the network is that of step 8"):
        encoder = tiny(network=Brittle()).fit(X)

    assert encoder.stopped_ == "diverged"
    assert np.isfinite(encoder.transform(X)).all()


def test_divergence_from_the_start_is_an_error_and_leaves_nothing_fitted():
    encoder = tiny().fit(X)

    with pytest.raises(InputError, match=r"diverged.*Lower learning_rate from 1000"):
        encoder.set_params(learning_rate=1000).fit(X)
    with pytest.raises(NotFittedError):
        encoder.transform(X)


def test_a_network_that_learned_nothing_is_reported():
    with pytest.warns(ConvergenceWarning, match="never lowered the held-out loss"):
        tiny(learning_rate=1e-30).fit(X)


@pytest.mark.filterwarnings("ignore:Training never")
@pytest.mark.parametrize("objective", ["barlow_twins", "spectral_clip", "kernel"])
@pytest.mark.parametrize(
    ("network", "alive"), [(nn.AdaptiveAvgPool1d(1), 1), (nn.Threshold(1e9, 0.3), 0)], ids=["narrow", "dead"]
)
def test_collapse_is_reported_and_gives_zeros(objective, network, alive):
    with pytest.warns(ConvergenceWarning, match=f"collapsed to {alive} of 3 dimensions"):
        encoder = tiny(objective, network=network).fit(X)

    np.testing.assert_allclose(encoder.transform(X).var(axis=0), np.arange(3) < alive, atol=1e-5)
    assert not encoder.eigenvalues_[alive:].any()


def test_a_copy_of_the_users_network_is_trained(tmp_path):
    network = nn.Sequential(nn.Unflatten(1, (1, 4)), nn.Conv1d(1, 5, 2), nn.BatchNorm1d(5), nn.Tanh())
    before = network[1].weight.clone()

    encoder = tiny(network=network, preprocess=None, average_views=False).fit(X)

    assert torch.equal(network[1].weight, before)
    assert encoder.history_["held_out_loss"][-1] < encoder.history_["held_out_loss"][0]
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(encoder)).transform(X[:1]), encoder.transform(X)[:1], 1e-3
    )
    with pytest.raises(InputError, match="network is a Sequential"):
        fewlabel.save(encoder, tmp_path / "model")


def test_each_tower_may_have_its_own_network_and_table():
    encoder = tiny("spectral_clip", network=(nn.Linear(4, 8), None), max_steps=40).fit(X, paired=TABLE)

    assert np.corrcoef(encoder.transform(X)[:, 0], encoder.transform_paired(TABLE)[:, 0])[0, 1] > 0.8
    with pytest.raises(InputError, match="in that order"):
        encoder.transform_paired(TABLE[["mass", "height", "site"]])
    with pytest.raises(InputError, match="Only 'spectral_clip'"):
        tiny().fit(X).transform_paired(X)


WITHOUT_TORCH = """
import sys
import numpy as np

class NoTorch:
    def find_spec(self, name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoTorch())
import fewlabel

X = np.load("rows.npy")
np.save("predicted.npy", fewlabel.load("model").predict_proba(X))
try:
    fewlabel.NeuralEncoder().fit(X)
except ImportError as error:
    print(error)
"""


def test_it_feeds_a_predictor_that_then_needs_no_torch(tmp_path):
    y = np.where(np.arange(240) < 12, KIND, None)
    model = fewlabel.SpectralClassifier(priors.Encoded(tiny("scarf", max_steps=40)), n_jobs=1).fit(X, y)
    fewlabel.save(model, tmp_path / "model")
    np.save(tmp_path / "rows.npy", X)

    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH], cwd=tmp_path, text=True)

    assert np.mean(model.predict(X) == KIND) > 0.9
    np.testing.assert_allclose(np.load(tmp_path / "predicted.npy"), model.predict_proba(X), atol=1e-6)
    assert "pip install 'fewlabel[torch]'" in printed


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"objective": "barlow"}, {}, "Did you mean 'barlow_twins'"),
        ({"n_components": 0}, {}, "n_components must be a whole number, at least 1, got 0"),
        ({"batch_size": 1}, {}, "batch_size must be"),
        ({"learning_rate": np.nan}, {}, "learning_rate must be a finite number, above 0"),
        ({"validation_fraction": 1}, {}, "validation_fraction must be"),
        ({"hidden": 64}, {}, r"such as \(128, 128\), got 64"),
        ({"temperature": 0.1}, {}, "has no temperature"),
        ({"device": "cuda:99"}, {}, "not available.*Use .device='cpu'"),
        ({"device": "gpu"}, {}, "device must be"),
        ({"memory": "50KB", "device": "cpu"}, {}, "Training on batches of 64 needs"),
        ({"network": "mlp"}, {}, "must be a torch.nn.Module"),
        ({"network": nn.Linear(9, 2)}, {}, r"shape \(rows, 4\)"),
        ({"augmentation": Noise}, {}, "augmentation must be"),
        ({"augmentation": []}, {}, "empty list"),
        ({"augmentation": lambda X, rng: X[:1]}, {}, "in X's shape"),
        ({"prior": priors.Gaussian()}, {}, "learns from augmentation alone, but got prior"),
        ({}, {"paired": X}, "but got paired"),
        ({"objective": "spectral_clip"}, {"paired": X[:5]}, "paired has 5"),
        ({"objective": "spectral_clip", "column_sets": [0, 1]}, {}, "two lists of columns"),
        ({"objective": "spectral_clip", "column_sets": ([0, 1], [1])}, {}, "'x1' is in both"),
        ({"objective": "spectral_clip", "column_sets": ([0], [1])}, {"paired": X}, "column_sets and paired"),
        ({"objective": "kernel", "prior": priors.Trees()}, {}, "learns from labels"),
        ({"objective": "kernel"}, {"kernel": np.eye(3)}, r"shape \(3, 3\), but X has 240 rows"),
        ({"objective": "kernel"}, {"kernel": np.dot}, "priors.Custom"),
        ({"objective": "kernel"}, {"kernel": np.full((240, 240), np.nan)}, "pass a sparse matrix"),
        ({"objective": "kernel"}, {"kernel": eye_array(240)}, "no pair of two different rows"),
        ({"objective": "kernel_walk"}, {"kernel": np.eye(240)}, "cannot move"),
        ({"objective": "kernel_walk"}, {"kernel": csr_array(X @ X.T)}, "Use objective='kernel'"),
        ({"objective": "kernel_walk", "prior": priors.Linear()}, {}, "Use objective='kernel'"),
    ],
)
def test_mistakes_are_named(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        tiny(**settings).fit(X, **arguments)


def spectral(a, b):
    return batch_losses.spectral_beside_constant(a, b)


@pytest.mark.filterwarnings("ignore:Training never")
@pytest.mark.parametrize(
    ("name", "function", "settings"),
    [
        ("vicreg", batch_losses.vicreg, {"augmentation": [Noise(0.3), Mask(0.2)]}),
        ("spectral_clip", spectral, {"column_sets": ([0, 1], [2, 3])}),
        ("kernel_walk", batch_losses.barlow_twins, {"prior": priors.Gaussian()}),
    ],
)
def test_a_restated_objective_gives_the_same_encoder_and_is_not_needed_once_saved(
    name, function, settings, tmp_path
):
    fewlabel.save(tiny(function, **settings).fit(X), tmp_path / "model")
    found = fewlabel.load(tmp_path / "model").transform(X)
    np.testing.assert_allclose(found, tiny(name, **settings).fit_transform(X), atol=1e-5)


@pytest.mark.parametrize(
    ("function", "message"),
    [(torch.sub, "returned shape"), (lambda a, b: a.sum().item(), "without a gradient")],
)
def test_a_bad_objective_is_named(function, message):
    with pytest.raises(InputError, match=message):
        tiny(function).fit(X)


@pytest.mark.filterwarnings("ignore:Training never")
@pytest.mark.parametrize("form", [np.asarray, np.triu])
def test_a_dense_and_a_sparse_kernel_give_the_same_walk(form):
    kernel = np.exp(-np.square(X[:, None] - X).sum(axis=2))
    kernel[kernel < 0.05] = kernel[5] = kernel[:, 5] = 0
    dense, sparse = (tiny("kernel_walk").fit(X, kernel=kind(form(kernel))) for kind in (np.array, csr_array))
    np.testing.assert_allclose(dense.transform(X), sparse.transform(X), atol=1e-5)
