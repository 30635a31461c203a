import copy
import pickle

import pytest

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
