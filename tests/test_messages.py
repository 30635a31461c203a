import ast
import copy
import pickle
import re
from pathlib import Path

import pytest

import fewlabel
from fewlabel._messages import Notice, for_command, for_either, silenced, warn


@pytest.mark.parametrize(
    ("option", "flag"),
    [
        ("`header_row=`", "--header-row"),
        ("`risk='balanced'`", "--risk balanced"),
        ("`force=True`", "--force"),
        ("`day_first=False`", "--month-first"),
        ("`missing=['-1']`", "--missing=-1"),
        ("`fewlabel suggest`", "`fewlabel suggest`"),
    ],
)
def test_an_option_becomes_its_flag(option, flag):
    assert for_command(f"Use {option}.") == f"Use {flag}."


def test_a_summary_names_both_spellings():
    assert for_either("Use `task='regress'`.") == "Use --task regress (task='regress' in Python)."


def test_a_notice_is_its_text_and_keeps_its_code_when_copied():
    notice = Notice("too-few-labels", "Label more rows.")
    for twin in (copy.deepcopy(notice), pickle.loads(pickle.dumps(notice))):
        assert (twin, twin.code) == ("Label more rows.", "too-few-labels")


def test_a_warning_is_silenced_by_its_code(recwarn):
    with silenced("one"):
        warn(Notice("one", "Hidden."))
        warn(Notice("other", "Shown."))
    warn(Notice("one", "Shown again."))
    assert [str(each.message) for each in recwarn] == ["Shown.", "Shown again."]
    assert {each.filename for each in recwarn} == {__file__}


def test_a_warning_points_to_the_callers_line_from_any_depth():
    with pytest.warns(UserWarning, match="column-vector") as caught:
        fewlabel.SpectralClassifier(effort="fast").fit([[0.1], [0.2], [5.1], [5.2]], [[0], [0], [1], [1]])
    assert {each.filename for each in caught} == {__file__}


def flags_in(source):
    """The flags that a module's strings name, docstrings aside."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return [flag for text in texts for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]+", str(text))]


def test_no_message_below_the_commands_names_a_flag():
    assert flags_in('"""Serves --risk."""\nerror = f"{path} exists. Add --force."') == ["--force"]
    package = Path(fewlabel.__file__).parent
    modules = [path for path in package.rglob("*.py") if "_cli" not in path.relative_to(package).parts]
    found = {str(path.relative_to(package)): flags_in(path.read_text("utf-8")) for path in modules}
    assert "_messages.py" in found
    assert not {module: flags for module, flags in found.items() if flags}
