"""Nothing that users or their files rely on changes unnoticed, and nothing released is taken back."""

import runpy
from pathlib import Path

import pytest

HERE = Path(__file__).parent
snapshot = runpy.run_path(str(HERE / "snapshot.py"))
take, parsed = snapshot["take"], snapshot["parsed"]
RELEASES = pytest.mark.parametrize(
    "release", sorted(path.parent for path in HERE.glob("released/*/stored.txt")), ids=lambda path: path.name
)
RENEW = "If that is meant, run `python tests/persist/snapshot.py` and commit the result."
ADVICE = {
    "stored": f"A stored class changed: see 'Changing what is stored' in docs/model-files.md. {RENEW}",
    "interface": f"A public name, parameter or flag changed. {RENEW}",
}


def breaks(before, after):
    """What would stop a program that was written against `before`."""
    for item, (how, default) in before.items():
        if item not in after:
            yield f"{item} is gone"
        elif after[item][0] != how or default not in ("", after[item][1]):
            yield f"{item} was {how, default} and is {after[item]}"
    for item, (how, default) in after.items():
        if item not in before and item.endswith(")") and item.rpartition("(")[0] in before:
            if how.startswith("position"):
                yield f"{item} is new, so it must be keyword-only"
            elif not default and how not in ("any keywords", "the rest"):
                yield f"{item} is new, so it needs a default"


@pytest.mark.parametrize("name", ADVICE)
def test_the_snapshot_is_current(name):
    recorded = set((HERE / "snapshots" / f"{name}.txt").read_text("utf-8").splitlines())
    changes = sorted(recorded ^ set(take(name).splitlines()))

    assert not changes, "\n".join(
        [ADVICE[name], *(f"{'-' if one in recorded else '+'} {one}" for one in changes)]
    )


@RELEASES
def test_a_program_written_against_a_release_still_runs(release):
    found = list(breaks(parsed((release / "interface.txt").read_text("utf-8")), parsed(take("interface"))))

    assert not found, "\n".join(["Released names, places and defaults must stay:", *found])


@RELEASES
def test_a_released_default_of_a_stored_field_stays(release):
    before, after = parsed((release / "stored.txt").read_text("utf-8")), parsed(take("stored"))
    changed = [
        item
        for item, (_, default) in before.items()
        if default and after.get(item, (0, default))[1] != default
    ]

    assert not changed, "Files that lack these fields rely on their defaults. Pass the new value in fitting."


@pytest.mark.parametrize(
    ("after", "fault"),
    [
        ("f(a): position 0 = 0\nf(b): keyword = 1\nf(c): keyword = 2\ng: callable\ng(a): position 0", ""),
        ("f(a): position 0", "is gone"),
        ("f(a): keyword\nf(b): keyword = 1", "f(a) was"),
        ("f(a): position 0\nf(b): keyword = 2", "f(b) was"),
        ("f(a): position 0\nf(b): keyword = 1\nf(c): position 1 = 0", "keyword-only"),
        ("f(a): position 0\nf(b): keyword = 1\nf(c): keyword", "needs a default"),
    ],
)
def test_which_changes_count_as_breaks(after, fault):
    before = parsed("f: callable\nf(a): position 0\nf(b): keyword = 1")
    found = list(breaks(before, parsed(f"f: callable\n{after}")))

    assert [fault in each for each in found] == [True] * bool(fault)
