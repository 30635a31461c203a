"""The program as a whole."""

import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import typer

from fewlabel._cli.app import app


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fewlabel", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "fill" in result.stdout
    assert not re.findall(r"\| +(numpy|pyarrow|scipy|sklearn)$", result.stderr, re.MULTILINE)


def test_version(run):
    assert run("--version").out == f"fewlabel {version('fewlabel')}\n"


def test_the_demo_beats_a_forest(run):
    summary = run("demo --json").json
    assert (summary["rows"], summary["labeled"]) == (1797, 50)
    assert summary["true_error"] < summary["forest_error"]


def test_the_reference_has_every_command_and_option():
    reference = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        assert f"## `fewlabel {name}" in reference
        for option in (opt for parameter in command.params for opt in parameter.opts if opt.startswith("-")):
            assert re.search(rf"`{option}\b", reference), option
