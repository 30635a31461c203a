"""Whole jobs on the page, and the slips of ordinary use, in a browser."""

import random
import re
import sqlite3
from contextlib import closing
from itertools import cycle

import numpy as np
import pytest
from PIL import Image

from fewlabel._jobs.codebook import Codebook
from fewlabel._label.rows import Guess
from fewlabel._label.sample_fit import SampleFit

expect = pytest.importorskip("playwright.sync_api").expect

KINDS = ["oak", "elm", "ash"]
ROWS = 90


def trees(**more):
    noise = np.random.default_rng(0).normal(size=(2, ROWS))
    height, leaf = (10 + 10 * (np.arange(ROWS) % 3) + noise).round(2)
    return {"height": height, "leaf": leaf, **{name: np.resize(cells, ROWS) for name, cells in more.items()}}


def shown_row(page):
    return int(page.locator("article").get_attribute("data-row"))


def type_label(page, text):
    """Gives the row, once its answer is saved and the next is shown."""
    row = shown_row(page)
    page.evaluate("clock += 1000")  # The row was read first.
    page.keyboard.type(text)
    page.keyboard.press("Enter")
    moved_on(page, row)
    return row


def press(page, key):
    row = shown_row(page)
    page.keyboard.press(key)
    moved_on(page, row)
    return row


def moved_on(page, row):
    expect(page.locator("article")).not_to_have_attribute("data-row", str(row))
    expect(page.locator("#saved")).to_have_text("Saved")


def hold(page):
    """Keeps the page's requests from the server. Gives a function that lets them go on."""
    page.evaluate("network.hold()")
    return lambda: page.evaluate("network.release()")


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def settle(served):
    while served.labeling.work():
        pass


def to_a_guess(page):
    while page.locator("article .spot").count():
        press(page, "ArrowRight")
    return shown_row(page)


def names(served):
    return [name for name, _ in served.labeling.status().classes]


def test_from_no_labels_to_a_filled_table_by_keyboard(serve, visit):
    served = serve(trees(), learning=True)
    page, keys = visit(served), {}
    for _ in range(24):
        kind = KINDS[shown_row(page) % 3]
        press(page, keys[kind]) if kind in keys else type_label(page, kind)
        keys.setdefault(kind, str(len(keys) + 1))
    assert all(label == (KINDS[row % 3],) for row, label in served.labels().items())
    settle(served)
    page.reload()  # The row in view may have its guess from an early model.
    expect(page.locator("aside")).to_contain_text("24 labeled")
    expect(page.locator("aside .big")).to_have_text("0%")

    seen = set()
    while len(seen) < 2:
        row = shown_row(page)
        if page.locator("article .spot").count():
            assert page.locator("article .chance").count() == 0
            press(page, keys[KINDS[row % 3]])
            seen.add("spot check")
        elif page.locator("article .chance").count():
            expect(page.locator("article .option").first).to_contain_text(KINDS[row % 3])
            press(page, "Enter")
            seen.add("guess")
        else:
            press(page, keys[KINDS[row % 3]])

    while served.labeling.status().skipped < 4:
        press(
            page, "ArrowRight" if page.locator("article .spot").count() else keys[KINDS[shown_row(page) % 3]]
        )
    expect(page.locator("aside")).to_contain_text(re.compile("skipped 4.*History"))

    answers = served.labels()
    page.get_by_role("button", name="Finish").press("Enter")
    page.get_by_label("Also save the model").press("Space")
    page.get_by_label("Also write the report").press("Space")
    release = hold(page)
    page.get_by_role("button", name="Write the table").press("Enter")
    page.keyboard.press("1")  # Its button is disabled, and keys must not reach the row.
    release()
    result = page.locator("#view-result")
    expect(result).to_contain_text(f"Filled {ROWS - len(answers) + 4} blanks")
    assert not re.search(r"--rows|suggest|`", result.text_content())
    files = [
        page.request.get(served.server.address + each.get_attribute("href")).body()
        for each in result.get_by_role("link").all()
    ]
    assert files == [path.read_bytes() for path in vars(served.labeling.outputs).values()]
    assert served.labels() == answers
    assert [row["kind"] for row in served.filled()] == KINDS * 30
    assert served.labeling.outputs.model.exists()
    page.get_by_role("button", name="Finish").click()
    expect(page.get_by_label("Bring the report up to date")).to_be_checked()
    expect(page.get_by_label("Replace")).not_to_be_checked()
    expect(page.get_by_role("button", name="Write the table")).to_be_disabled()
    page.get_by_label("Replace").evaluate("box => box.click()")  # As in Safari, where it gets no focus.
    expect(page.get_by_role("button", name="Write the table")).to_be_enabled()


def test_skip_undo_history_search_and_merge(serve, visit):
    served = serve(trees(town=["Bath", "Leeds", "York"]))
    page = visit(served)
    first, second = type_label(page, "oak"), type_label(page, "oka")
    skipped = press(page, "ArrowRight")
    assert served.labels() == {first: ("oak",), second: ("oka",), skipped: None}
    press(page, "Control+z")
    assert (shown_row(page), len(served.labels())) == (skipped, 2)
    expect(page.locator("#last")).to_contain_text(f"Took back: Row {skipped + 2}: skipped")
    press(page, "Control+Shift+Z")
    page.get_by_role("link", name="History").click()
    page.get_by_label("Which answers").select_option("Skipped")
    expect(page.locator("#view-history li")).to_have_count(1)
    page.get_by_label("Which answers").select_option("All")
    page.get_by_role("link", name="Label", exact=True).click()
    expect(page.locator("article")).to_be_visible()
    press(page, "ArrowLeft")

    page.keyboard.type("n/a")
    page.keyboard.press("Enter")
    expect(page.locator("#alert")).to_contain_text(f"Not saved: Row {skipped + 2}: n/a")
    expect(page.locator("#saved")).to_have_text("Not saved")
    page.get_by_role("button", name="Dismiss").click()

    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name=f"Row {first + 2},").click()
    page.keyboard.type("fir")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name=f"fir Row {first + 2},")).to_be_focused()
    expect(page.locator("#view-history li").last).to_contain_text("fir")

    page.get_by_role("link", name="Classes").click()
    page.get_by_label("Name of oka").fill("Oak")
    page.get_by_role("button", name="Merge").click()
    expect(page.locator("#last")).to_contain_text("Merged oka into")
    saved(page)
    assert served.labels() == {first: ("fir",), second: ("oak",)}

    page.get_by_role("link", name="Search").click()
    page.get_by_role("searchbox").fill("leeds")
    expect(page.get_by_role("button", name="Label 24 rows")).to_be_enabled()
    page.locator("#view-search li input").first.uncheck()
    for turn in ("Next", "Previous"):
        page.get_by_role("button", name=turn).click()
        expect(page.get_by_role("button", name=turn)).to_be_disabled()
    page.get_by_role("button", name="Label 23 rows").click()
    page.keyboard.press("1")
    expect(page.locator("#last")).to_contain_text("23 rows: oak")
    saved(page)
    assert {row % 3 for row in served.labels()} - {second % 3} <= {1}
    assert served.labeling.status().labeled == 25
    expect(page.locator("#view-search li")).to_have_count(
        30 - 23 - sum(row % 3 == 1 for row in (first, second))
    )
    expect(page.locator("#view-search li input").first).not_to_be_checked()


def test_a_list_waits_for_the_answers_before_it_and_history_clears_one(serve, visit):
    served = serve(trees(), classes=KINDS)
    release = hold(page := visit(served))
    row = shown_row(page)
    page.keyboard.press("2")
    page.get_by_role("link", name="History").click()
    expect(page.locator("#view-history")).to_be_visible()
    release()
    page.locator("#view-history").get_by_role("button", name="elm").click()
    page.get_by_role("button", name="Clear the label").click()
    expect(page.locator("#view-history li")).to_contain_text("skipped")
    assert served.labels() == {row: None}


def test_review_shows_no_guess_for_a_spot_check(serve, visit):
    own = ["elm" if row == 3 else KINDS[row % 3] * (row < 60) for row in range(ROWS)]
    labeling = (served := serve(trees(kind=own))).labeling
    drawn = labeling.status().upcoming[0].row
    labeling.answer([drawn], [KINDS[drawn % 3 - 1]], spot_check=True)
    settle(served)
    page = visit(served)
    page.get_by_role("link", name="Review").click()
    slip, spot_check = (page.locator(f'#view-review [data-row="{row}"]') for row in (3, drawn))
    expect(spot_check.get_by_role("button")).to_have_text([f"Keep {KINDS[drawn % 3 - 1]}", "Change…"])
    slip.get_by_role("button", name="Change to oak").click()
    expect(slip).to_have_count(0)
    assert served.labels()[3] == ("oak",)


def test_any_of_200_classes_by_typing_and_awkward_text_on_a_phone(serve, visit):
    names = [f"topic {at}" for at in range(196)] + ["2024 plan", "s", "<img src=x>", "W" * 150]
    texts = [f"مرحبا، أين طلبي رقم {at}؟ <script>alert(1)</script> {'x' * 700}" for at in range(260)]
    served = serve({"<b>text</b>": texts, "kind": names + [""] * 60})
    page = visit(served)
    page.set_viewport_size({"width": 360, "height": 700})
    shown = page.locator("article .text")
    assert shown.text_content() == texts[shown_row(page)]
    assert shown.evaluate("node => getComputedStyle(node).direction") == "rtl"
    keys = page.locator("article .option kbd").all_text_contents()
    assert len(keys) == len(set(keys)) == 9  # The 2 starts a name.

    wanted = {
        "topic 19": "topic 19",
        "Topic_١٩٥": "topic 195",
        "s": "s",
        "/2024 pla": "2024 plan",
        "<im": "<img src=x>",
    }
    rows = {type_label(page, typed): (name,) for typed, name in wanted.items()}
    assert rows.items() <= served.labels().items()
    page.get_by_role("button", name="Show the whole row").click()
    page.get_by_role("button", name="Show 190 more").click()
    page.locator("article .option").last.click()
    expect(page.locator("article h2")).to_be_in_viewport()
    page.get_by_role("button", name="Show 190 more").click()
    for view in ("Label", "History", "Classes"):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator(f"#view-{view.lower()}")).to_contain_text(re.compile("topic 1|1 label"))
        assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
    assert page.locator("main img, main script").count() == 0


def test_a_quantity(serve, visit):
    columns = trees()
    served = serve(columns)
    page = visit(served)
    page.get_by_role("button", name="A number").click()
    expect(page.get_by_placeholder("Type a number")).to_be_focused()
    rows = [type_label(page, str(columns["height"][shown_row(page)])) for _ in range(3)]
    assert {row: float(label[0]) for row, label in served.labels().items()} == {
        row: columns["height"][row] for row in rows
    }


def test_tags(serve, visit):
    served = serve(trees(), task="tags", classes=["tall", "bare"])
    page = visit(served)
    for key in "212":
        page.keyboard.press(key)
    expect(page.get_by_role("checkbox", name="tall")).to_be_checked()
    page.keyboard.type("old")
    page.keyboard.press("Shift+Enter")
    assert served.labels() == {}
    first = press(page, "Enter")
    assert {first: ("tall", "old"), press(page, "Enter"): ()} == served.labels()


def test_photos_are_shown_upright_and_no_other_file_is(serve, visit, tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (40, 20), "red").save(tmp_path / "wide.jpg", exif=turned)
    (tmp_path / "notes.png").write_text("a private remark")
    columns = {"photo": ["wide.jpg", "notes.png", "gone.jpg"], "other": ["wide.jpg", "a", "b"]}
    served = serve(columns, encoder="none")
    page = visit(served)
    page.get_by_role("link", name="Search").click()
    expect(page.locator("#view-search").get_by_text("cannot be read")).to_have_count(2)
    page.get_by_role("button", name="Row 2").click()
    page.locator("#dialog").get_by_title("Enlarge the photo").click()
    expect(page.locator("#enlarged img")).to_have_js_property("naturalWidth", 20)
    asked = ["1?column=photo", "0?column=other", "3?column=photo", "0"]
    assert [page.request.get(f"{served.server.address}photos/{each}").status for each in asked] == [404] * 4


def test_a_launched_page_can_be_reloaded(serve, visit):
    served = serve(trees())
    page = visit(served, served.server.single_use_address())
    first = type_label(page, "oak")
    page.reload()
    expect(page.locator("#last")).to_contain_text("Resumed, with your 1 earlier answer")
    assert (page.url, served.labels()) == (f"{served.server.address}#label", {first: ("oak",)})
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("What is a spot check?")


def test_a_download_is_announced(serve, visit, monkeypatch):
    monkeypatch.setattr("fewlabel._label.state.DOWNLOADING", ["an/encoder"])
    expect(visit(serve(trees())).locator("#download")).to_contain_text("Downloading the model an/encoder")


def test_damage_to_the_answers_file_is_named_on_the_page(serve, visit):
    served = serve(trees())
    served.labeling.answer([0], ["oak"])
    page = visit(served)
    with closing(sqlite3.connect(served.labeling.answers_path)) as database, database:
        database.execute("UPDATE answers SET label = '7'")
    expect(page.locator("#alert")).to_contain_text("is damaged: the label in step 1")


# Slips of ordinary use, none of which may save a label that was not meant.


def test_every_key_acts_in_order_while_replies_are_slow(serve, visit):
    served = serve(trees(kind=["Business", "Sports"] + [""] * (ROWS - 2)))
    page, rows = visit(served), []
    page.evaluate("network.delay = 300")
    for keys in ("2", "ArrowLeft", "bus\n", "Cooking\n", "Weather\n", "coo\n"):
        rows.append(shown_row(page))
        page.keyboard.press(keys) if keys == "ArrowLeft" else page.keyboard.type(keys)
    saved(page)
    assert rows[0] == rows[2]
    assert [served.labels()[row][0] for row in rows[2:]] == ["Business", "Cooking", "Weather", "Cooking"]


@pytest.mark.parametrize("other", ["not spam", "spam filter", "antispam"])
def test_part_of_a_name_is_not_taken_for_it_unasked(serve, visit, other):
    served = serve(trees())
    page = visit(served)
    first, second = type_label(page, other), shown_row(page)
    page.keyboard.type("spam\n\n")
    expect(page.locator("article .option .name")).to_have_text([other, "New class spam"])
    assert (shown_row(page), served.labels()) == (second, {first: (other,)})
    for key in ("ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    press(page, "Enter")
    assert served.labels()[second] == ("spam",)


@pytest.mark.parametrize(("task", "button"), [("classify", "elm"), ("tags", "No tags"), ("tags", "Skip")])
def test_a_double_click_answers_one_row(serve, visit, task, button):
    served = serve(trees(), classes=KINDS, task=task)
    page = visit(served)
    row = shown_row(page)
    page.get_by_role("button", name=button).dblclick()
    saved(page)
    assert list(served.labels()) == [row]


def test_two_tabs_get_different_rows_and_undo_their_own(serve, visit):
    served = serve(trees(), classes=KINDS)
    one, other = visit(served), visit(served)
    wanted = {press(page, key): (KINDS[int(key) - 1],) for page, key in [(one, "1"), (other, "2")] * 5}
    assert (len(wanted), served.labels()) == (10, wanted)
    press(one, "ArrowLeft")
    assert (wanted.pop(shown_row(one)), served.labels()) == (("oak",), wanted)

    served.labeling.answer([row := shown_row(one)], ["ash"])  # as from another tab's Search
    one.keyboard.press("1")
    expect(one.locator("#alert")).to_contain_text(f"Another tab has given row {row + 2} 'ash'")
    assert served.labels()[row] == ("ash",)


def test_arrows_move_in_a_list_of_two_columns(serve, visit):
    served = serve(trees(), classes=list("abcdefgh"))
    page = visit(served)
    first, row = press(page, "1"), shown_row(page)
    for key, name in [("Down", "a"), ("Right", "b"), ("Down", "d"), ("Left", "c")]:
        page.keyboard.press(f"Arrow{key}")
        expect(page.get_by_role("button", name=name, exact=True)).to_be_focused()
    press(page, "Enter")
    assert served.labels() == {first: ("a",), row: ("c",)}


def test_a_key_never_changes_its_meaning(serve, visit):
    served = serve(trees(), classes=["5", "3", "1"])
    page, wanted = visit(served), {}
    for text in ("unsure", "10", "2FA"):
        wanted[row := shown_row(page)] = (text,)
        page.keyboard.type(f"{text}\n")
        assert (shown_row(page), page.get_by_role("textbox").input_value()) == (row, text)
        press(page, "Shift+Enter")
        if text == "unsure":
            wanted[press(page, "1")] = ("1",)
            page.evaluate("clock += 400")  # to read the next row, or the digits would be one number
    wanted |= {type_label(page, "1"): ("1",), type_label(page, "10"): ("10",), press(page, "3"): ("3",)}
    assert served.labels() == wanted


def test_a_name_that_starts_with_a_key_leaves_no_answer_behind(serve, visit):
    served = serve(trees(), classes=["oak", "fault", "stars"])
    page = visit(served)
    row = shown_row(page)
    for text in ("2FA", "2factor", "3 stars", "1st", "12h", "321 go", "27"):
        page.keyboard.press("Escape")
        page.keyboard.type(f"{text}\n")
        saved(page)
        assert (shown_row(page), page.get_by_role("textbox").input_value()) == (row, text)
        assert served.labels() == {}
    press(page, "Shift+Enter")
    assert served.labels() == {row: ("27",)}


def test_descriptions_are_in_view_and_guesses_in_the_table_are_not(serve, visit):
    book = Codebook(dict.fromkeys(KINDS, "") | {"oak": "It bears acorns"})
    page = visit(serve(trees(guess=KINDS), classes=book))
    expect(page.get_by_text("It bears acorns")).to_be_visible()
    expect(page.locator("article .spot")).to_be_visible()
    expect(guess := page.locator("article dd", has_text=KINDS[shown_row(page) % 3])).to_be_hidden()
    page.get_by_text("Folded away").click()
    expect(guess).to_be_visible()


def test_history_keeps_the_focus_when_its_list_comes_while_a_row_is_open(serve, visit):
    page = visit(serve(trees(), classes=KINDS))
    press(page, "1")
    page.get_by_role("link", name="History").click()
    expect(item := page.locator("#view-history .item")).to_be_visible()
    release = hold(page)
    page.get_by_label("Which answers").select_option("oak")
    page.get_by_label("Which answers").select_option("All")
    item.press("Enter")
    with page.expect_response(lambda reply: "history" in reply.url and "oak" not in reply.request.post_data):
        release()
    page.keyboard.press("2")
    expect(item).to_contain_text("elm")
    expect(item).to_be_focused()


def test_a_price_makes_the_page_ask_whether_it_is_a_number(serve, visit):
    served = serve(trees())
    page = visit(served)
    first = shown_row(page)
    page.keyboard.type("12.50\n")
    expect(page.locator(".asking")).to_contain_text("Is kind a number")
    page.get_by_role("button", name="The number 12.50").click()
    second = type_label(page, "13")
    assert (served.labeling.status().task, served.labels()) == (
        "regress",
        {first: ("12.5",), second: ("13",)},
    )


@pytest.mark.parametrize("mark", [",", "."])
def test_a_guess_that_is_typed_back_is_stored_as_it_was_meant(serve, visit, mark):
    sizes = 1250 + np.arange(ROWS) / 8
    prices = [str(size) * (at % 3 == 0) for at, size in enumerate(sizes)]
    columns = {"size": map(str, sizes), "kind": prices}
    served = serve(
        {name: [x.replace(".", mark) for x in cells] for name, cells in columns.items()},
        delimiter=";",
        task="regress",
    )
    settle(served)
    row = to_a_guess(page := visit(served))
    type_label(page, page.locator(".picker b").text_content())
    [stored] = served.labels()[row]
    assert float(stored.replace(mark, ".")) == pytest.approx(sizes[row], abs=2)
    expect(page.locator("#last-text")).to_have_text(f"Row {row + 2}: {stored}")


def test_a_typed_tag_and_a_guessed_one_are_saved(serve, visit, monkeypatch):
    monkeypatch.setattr(SampleFit, "guesses", lambda fit, row: (Guess("tall", 0.98), Guess("bare", 0.1)))
    served = serve(trees(kind=["tall", "bare", "tall; bare"] * 4 + [""] * (ROWS - 12)), task="tags")
    settle(served)
    guessed = to_a_guess(page := visit(served))
    expect(page.get_by_role("checkbox", name="tall")).to_be_checked()
    press(page, "Enter")
    typed = shown_row(page)
    page.keyboard.type("old")
    page.get_by_role("button", name="Save").click()
    saved(page)
    assert (served.labels()[guessed], served.labels()[typed][-1]) == (("tall",), "old")


def test_beside_listed_classes_a_new_one_is_deliberate_and_an_empty_one_can_go(serve, visit):
    served = serve(trees(), classes=["top up", "refund"])
    page = visit(served)
    first = type_label(page, "topup")
    for slip in ("7\n", "refnud\n"):
        page.keyboard.type(slip)
        expect(page.locator(".asking")).to_contain_text("What do you mean")
        page.keyboard.press("Escape")
    page.get_by_role("link", name="Classes").click()
    page.get_by_role("button", name="Delete").click()
    saved(page)
    assert (served.labels(), names(served)) == ({first: ("top up",)}, ["top up"])
    page.get_by_role("button", name="Undo").click()
    saved(page)
    assert names(served) == ["top up", "refund"]


def test_an_input_method_types_a_name(serve, visit):
    served = serve(trees(), classes=["東京", "大阪"])
    page = visit(served)
    field, row = page.get_by_role("textbox"), shown_row(page)
    expect(field).to_be_focused()
    page.keyboard.insert_text("大阪")
    for composing in ({"isComposing": True}, {"keyCode": 229}):
        field.dispatch_event("keydown", {"key": "Enter", **composing})
    assert shown_row(page) == row
    press(page, "Enter")
    second = shown_row(page)
    field.dispatch_event("keydown", {"key": "١"})
    saved(page)
    assert served.labels() == {row: ("大阪",), second: ("東京",)}


def test_unsaved_rows_are_named_and_tried_again(serve, visit):
    served = serve(trees(), classes=KINDS)
    page, rows = visit(served), []
    page.evaluate("network.faults = ['request', 'reply']")
    release = hold(page)
    for key in "12":
        rows.append(shown_row(page))
        page.keyboard.press(key)
    expect(page.locator("#alert")).to_contain_text(f"Row {rows[0] + 2}: oak; Row {rows[1] + 2}: elm")
    expect(page.locator("#saved")).to_have_text("Not saved")
    expect(page.locator("article")).to_be_visible()
    release()
    saved(page)
    assert served.labels() == {rows[0]: ("oak",), rows[1]: ("elm",)}

    served.server.stop()
    expect(page.locator("#saved")).to_have_text("Offline")
    row = shown_row(page)
    page.keyboard.press("3")
    expect(page.locator("#alert")).to_contain_text(re.compile(f"Row {row + 2}: ash.*not answering"))


def test_finish_asks_about_answers_whose_rows_were_edited_and_counts_what_is_safe(serve, visit):
    served = serve(trees(), max_error=0.2)
    for _ in range(41):
        row = served.labeling.status().upcoming[0].row
        served.labeling.answer([row], [KINDS[row % 3]], spot_check=True)
    page, lines = visit(served), served.path.read_text().splitlines()
    for row in list(served.labels())[:5]:
        lines[row + 1] += "01"
    served.path.write_text("\n".join(lines))
    page.get_by_role("button", name="Finish").click()
    expect(page.get_by_role("dialog")).to_contain_text("5 of your 41 answers no longer match")
    expect(page.get_by_role("button", name="Write the table")).to_be_disabled()
    page.get_by_label("without them").check()
    page.get_by_label("only what is safe").check()
    count = int(page.get_by_text("That fills").text_content().split()[2])
    page.get_by_role("button", name="Write the table").click()
    expect(page.locator("#view-result")).to_contain_text(f"Filled {count} blanks")
    assert count == sum(row["kind_source"] == "predicted" for row in served.filled()) > 0


class Person:
    """At one tab, with a model of what that tab's actions should have stored."""

    def __init__(self, page, wanted):
        self.page, self.wanted, self.done, self.undone = page, wanted, [], []
        self.spots = cycle(range(50, 500, 20))  # Two quick clicks on one spot would be a double click.

    def answer(self, draw):
        row, at = shown_row(self.page), draw.randrange(3)
        assert row not in self.wanted
        how, keyboard = draw.choice(["digit", "name", "click", "double", "skip"]), self.page.keyboard
        if how in ("click", "double"):
            box = self.page.locator("article .option", has_text=KINDS[at]).bounding_box()
            self.page.mouse.click(
                box["x"] + next(self.spots), box["y"] + 20, click_count=1 + (how == "double")
            )
        elif how == "skip":
            keyboard.press("ArrowRight")
        else:
            keyboard.type(str(at + 1) if how == "digit" else f"{KINDS[at]}\n")
        self.wanted[row] = None if how == "skip" else (KINDS[at],)
        assert self.page.locator(f'article[data-row="{row}"]').is_hidden(), how
        self.done.append(row)
        self.undone.clear()

    def undo(self, draw):
        self.page.keyboard.press(draw.choice(["ArrowLeft", "Control+z"]))
        if self.done:
            self.undone.append((row := self.done.pop(), self.wanted.pop(row)))
            assert shown_row(self.page) == row

    def redo(self, draw):
        self.page.keyboard.press("Control+y")
        if self.undone:
            row, self.wanted[row] = self.undone.pop()
            self.done.append(row)

    def upset_the_network(self, draw):
        state = {"delay": draw.choice([0, 30, 200]), "faults": draw.choice([[], ["request"], ["reply"]])}
        self.page.evaluate("state => void Object.assign(network, state)", state)


@pytest.mark.parametrize("seed", range(2))
def test_random_use_of_two_tabs_stores_what_was_meant(serve, visit, seed):
    served, draw, wanted = serve(trees(), classes=KINDS), random.Random(seed), {}
    people = [Person(visit(served), wanted) for _ in range(2)]
    moves = [Person.answer, Person.undo, Person.redo, Person.upset_the_network]
    for turn in range(70):
        if turn % 20 == 10:
            settle(served)  # New choices of the model take the places of rows that were lent.
        person = draw.choice(people)
        expect(person.page.locator("article")).to_be_visible()
        draw.choices(moves, [6, 3, 1, 2])[0](person, draw)
    for person in people:
        saved(person.page)
    assert served.labels() == wanted
    assert len(wanted) > 10
