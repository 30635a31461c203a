import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fewlabel import InputError
from fewlabel._compute import progress
from fewlabel._compute.machine import Machine, _BlasLimit


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2**31), ("1.5 mib", 3 * 2**19), ("64k", 2**16), (1000, 1000)]
)
def test_memory_is_read_as_people_write_it(text, size):
    assert Machine.from_settings(text, 1).memory == size


@pytest.mark.parametrize(("memory", "n_jobs"), [("lots", 1), ("0GB", 1), (-5, 1), ("1GB", 0), ("1GB", 1.5)])
def test_bad_settings_are_refused(memory, n_jobs):
    with pytest.raises(InputError, match=r"memory must|n_jobs must"):
        Machine.from_settings(memory, n_jobs)


def test_blas_is_held_at_one_thread_until_its_last_user_leaves():
    limit = _BlasLimit()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with limit():
            with pytest.raises(ZeroDivisionError), limit():
                Machine(threads=2).map(lambda number: 1 / number, range(3))
            assert set(blas_threads()) == {1}
        assert blas_threads() == before


@pytest.mark.parametrize("n_rows", [0, 1, 63, 1000])
def test_tiles_cover_each_row_once(n_rows):
    seen = []
    Machine(threads=2).for_tiles(lambda tile: seen.extend(range(tile.start, tile.stop)), n_rows, 7)
    assert sorted(seen) == list(range(n_rows))


def test_only_long_work_shows_progress(capsys, monkeypatch):
    with progress.progress("Quick", 1, show=True) as advance:
        advance(1)
    assert capsys.readouterr() == ("", "")

    lines, written = [], threading.Event()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress.Console, "is_terminal", False)
    monkeypatch.setattr(
        progress.Console, "out", lambda self, line: (lines.append((self.stderr, line)), written.set())
    )
    with progress.progress("Slow", 1, show=True):
        written.wait(30)
    assert lines[0][0]
    assert lines[0][1].startswith("Slow: 0%")


def test_a_refusal_shows_that_the_budget_lacks_a_unit():
    with pytest.raises(InputError, match=r"needs about 1\.5 MB, but the memory budget leaves 500 bytes"):
        Machine.from_settings("500", 1).require(3 * 2**19, "This")
