"""The flags and the Python functions' keywords follow the one declaration of each option."""

import inspect
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pytest

import fewlabel
from fewlabel._cli.commands import COMMANDS
from fewlabel._jobs.declaring import Section, whole_number
from fewlabel._jobs.options import FileOptions, FillOptions, PredictOptions
from fewlabel._messages import for_command


def literals(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {value for part in get_args(annotation) for value in literals(part)}


@pytest.mark.parametrize(
    ("name", "options"), [("fill", FillOptions), ("predict", PredictOptions), ("read_table", FileOptions)]
)
def test_a_function_spells_out_the_declared_options(name, options):
    """That the docstring describes each parameter is tested with the other docstrings."""
    function, declared = getattr(fewlabel, name), options.declared()
    assert not hasattr(function, "__signature__"), "An editor reads only the source."
    keywords = {
        each.name: (each.default, literals(each.annotation))
        for each in inspect.signature(function).parameters.values()
        if each.kind != each.POSITIONAL_OR_KEYWORD and each.name != "target"
    }
    assert keywords == {name: (each.default, set(each.kind.choices)) for name, each in declared.items()}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.__name__)
def test_help_lists_each_option_in_its_section(run, command):
    blocks = [block.partition(":\n") for block in run(f"{command.__name__} --help").out.split("\n\n")]
    sections = {title: text.split() for title, _, text in blocks}
    for name, declared in COMMANDS[command].items():
        assert for_command(f"`{name}=`") in sections[declared.section]


def test_a_field_is_all_that_a_new_option_needs():
    @dataclass(frozen=True, kw_only=True)
    class Wider(FillOptions):
        top_rows: int = Section.RESULT(3, whole_number(1), "How many rows to show.")

    assert Wider.of({"top_rows": None}).top_rows == 3
    with pytest.raises(fewlabel.InputError, match="`top_rows=` must be a whole number, at least 1"):
        Wider(top_rows=0)


def test_values_take_their_usual_form_and_keep_it():
    options = FillOptions(
        ignore="id", seed=np.int64(3), delimiter="tab", report="a.html", classes="b, a", by=7
    )
    assert (options.ignore, options.delimiter, options.by) == (("id",), "\t", ("7",))
    assert (type(options.seed), options.report, tuple(sorted(options.classes))) == (
        int,
        Path("a.html"),
        ("a", "b"),
    )
    assert replace(options) == options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"force": "no"}, "`force=` must be True or False"),
        ({"missing": "NA", "not_missing": ["?", " na"]}, "both name ' na'"),
        ({"report": "page.txt"}, "does not end in .html"),
    ],
)
def test_python_refuses_before_it_reads(options, message):
    with pytest.raises(fewlabel.InputError, match=message):
        fewlabel.fill("absent.csv", "kind", **options)
