"""The file of answers: resuming from it, refusing others, and opening those of earlier releases."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fewlabel import InputError
from fewlabel._workflows.labeling.answers_file import FORMAT, usual_path

RELEASED = Path(__file__).parent / "released"


def by_tag(grove, labeling):
    return {grove.rows[card.row]["tag"]: (card.label, card.origin) for card in labeling.history().cards}


def test_a_sitting_resumes_on_a_table_that_was_sorted_cut_and_added_to(grove):
    first, rows = grove.open(), grove.rows
    gone = rows[grove.answer(first, 10)[0].row]
    answers = by_tag(grove, first)
    grown = [row for row in rows if row is not gone] + [row | {"tag": f"9{row['tag']}"} for row in rows[:20]]
    grove.save([row | {"note": "new"} for row in sorted(grown, key=lambda row: row["leaf"])])

    second = grove.open()
    assert by_tag(grove, second) == {tag: answer for tag, answer in answers.items() if tag != gone["tag"]}
    assert [notice.code for notice in second.notices] == ["answers-unmatched"]
    assert not {grove.rows[card.row]["tag"] for card in second.status().upcoming} & answers.keys()
    assert "1 answer cannot be matched" in " ".join(second.finish().summary.notices)
    grove.save(rows)
    assert by_tag(grove, grove.open()) == answers


def test_an_answer_overrules_a_label_typed_in_later_and_says_so(grove):
    grove.open().answer([0], ["oak"])
    grove.save([row | {"kind": "fir" * (at == 0)} for at, row in enumerate(grove.rows)])
    labeling = grove.open()
    assert (labeling.history().cards[0].label, labeling.notices[0].code) == (("oak",), "answers-overrule")


def test_of_identical_rows_an_answer_stays_with_a_blank_and_a_correction_with_a_label(grove):
    rows = [{"note": note, "kind": kind} for note in ("hello", "thanks") for kind in ("oak", "")]
    grove.save(rows)
    first = grove.open()
    first.answer([1], ["elm"])
    first.answer([2], ["ash"])
    grove.save([rows[at] for at in (1, 0, 3, 2)])
    second = grove.open()
    assert {card.row: card.label for card in second.history().cards} == {
        0: ("elm",),
        1: ("oak",),
        3: ("ash",),
    }
    assert second.notices == []
    grove.save([rows[0], rows[1] | {"kind": "elm"}, *rows[2:], rows[1]])  # The answer was copied in.
    assert grove.open().status().labeled == 3


def test_a_file_of_format_1_opens_whole(grove):
    """Never change the files in released/: add others beside them."""
    for name in ("shop.csv", "shop.topic.answers"):
        shutil.copy(RELEASED / name, grove.path.with_name(name))
    grove.path = grove.path.with_name("shop.csv")
    labeling = grove.open("topic")
    status = labeling.status()
    assert [(card.number, card.label, card.origin) for card in labeling.history().cards] == [
        (3, ("delivery",), "random"),
        (2, ("payments",), "table"),
        (7, None, "random"),
        (6, ("שלום",), "chosen"),
        (5, ("payments",), "chosen"),
        (4, ("payments",), "chosen"),
    ]
    assert (status.task, status.max_error, status.only_spot_checks) == ("classify", 0.1, True)
    assert [(point.labels, point.error, point.low, point.high) for point in status.curve] == [
        (5, 0.25, 0.125, 0.5)
    ]
    assert status.classes == [("delivery", 1), ("payments", 3), ("שלום", 1)]
    labeling.undo()
    assert labeling.status().classes[1] == ("billing", 3)


def test_the_usual_name_stays_beside_the_table():
    assert usual_path(Path("data/a.b.csv.gz"), "../Net price") == Path("data/a.b._net_price.answers")


def test_files_that_are_not_this_jobs_are_refused_and_left_alone(grove):
    labeling = grove.open()
    labeling.answer([0], ["oak"])
    answers, other = labeling.answers_path, grove.path.with_name("other")
    with pytest.raises(InputError, match="answers for 'kind', not 'price'"):
        grove.open("price", answers=answers)
    with pytest.raises(InputError, match="given for `task='classify'`"):
        grove.open(task="regress")
    with pytest.raises(InputError, match="overwrite the input"):
        grove.open(answers=grove.path)

    with closing(sqlite3.connect(other)) as database:
        database.execute("CREATE TABLE mine (a)")
    for content in (other.read_bytes(), b"some notes\n" * 50, answers.read_bytes()[:5000]):
        other.write_bytes(content)
        with pytest.raises(InputError, match="not a file of answers"):
            grove.open(answers=other)
        assert other.read_bytes() == content

    with closing(sqlite3.connect(answers)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(InputError, match="later release"):
        grove.open()
