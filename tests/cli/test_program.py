"""The program as a whole."""

import re
import subprocess
import sys
from importlib.metadata import version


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
