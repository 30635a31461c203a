"""The scripts in `examples/` run to their end."""

import re
import runpy
from pathlib import Path

import pytest
import torch

from fewlabel import NeuralEncoder

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The numbers on each line that a script prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["example"])
    threads = torch.get_num_threads()

    def run(name):
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        lines = capsys.readouterr().out.splitlines()
        return [[float(number) for number in re.findall(r"\d+\.\d*", line)] for line in lines]

    yield run
    torch.set_num_threads(threads)


@pytest.fixture
def short_training(monkeypatch):
    fit = NeuralEncoder.fit
    monkeypatch.setattr(NeuralEncoder, "fit", lambda self, X: fit(self.set_params(max_steps=8), X))


def test_mixed_priors_shows_what_it_claims(run):
    first, second, mixture, uniform, minimax = map(min, run("mixed_priors.py"))
    assert max(first, second) < 0.6 < 0.95 < mixture
    assert uniform < 0.1 < 0.4 < minimax


def test_hypercube_draws_its_plots(run, tmp_path):
    run("hypercube.py")
    assert {path.name for path in tmp_path.iterdir()} == {"hypercube-complexity.png", "hypercube-error.png"}


def test_neural_reweighting_shows_that_only_a_penalty_keeps_wide_networks_apart(run):
    (_, *plain), (_, *penalised) = (numbers[:5] for numbers in run("neural_reweighting.py"))
    assert plain[-1] < min(plain[0], penalised[-1]) / 3


@pytest.mark.usefixtures("short_training")
def test_neural_width_finds_no_network_better_than_the_ideal_encoder(run):
    *trained, ideal = (gap for gap, _ in run("neural_width.py"))
    assert ideal == 0.125 <= min(trained)


@pytest.mark.usefixtures("short_training")
def test_neural_images_beats_guessing(run):
    _, (pixels,), (learned,) = run("neural_images.py")
    assert min(pixels, learned) > 30
