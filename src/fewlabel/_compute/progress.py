"""A progress bar on stderr that appears only once the work has proved long."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

Advance = Callable[[int], None]

_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LOG_LINES = 10.0
_SHOW_INNER = ContextVar("show_inner", default=False)


@contextmanager
def showing_inner_progress(show: bool) -> Iterator[None]:
    token = _SHOW_INNER.set(show)
    try:
        yield
    finally:
        _SHOW_INNER.reset(token)


def inner_progress(description: str, total: int) -> AbstractContextManager[Advance]:
    """For a step deep inside a job. It shows if the job asked for that, and no other bar is up."""
    return progress(description, total, show=_SHOW_INNER.get() and total > 0)


@contextmanager
def progress(description: str, total: int, *, show: bool) -> Iterator[Advance]:
    """Yields a function, safe to call from any thread, that counts finished steps."""
    if not show:
        yield lambda steps: None
        return
    console = Console(stderr=True)
    columns = TextColumn(description, markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(description, total=total)
    finished, started = threading.Event(), time.monotonic()

    def display() -> None:
        if finished.wait(_QUIET_SECONDS):
            return
        if console.is_terminal:
            with bar:
                finished.wait()
            return
        # A log file cannot redraw a bar.
        while not finished.is_set():
            seconds = time.monotonic() - started
            console.out(f"{description}: {bar.tasks[0].percentage:.0f}% after {seconds:.0f} s")
            finished.wait(_SECONDS_BETWEEN_LOG_LINES)

    watcher = threading.Thread(target=display, daemon=True)
    watcher.start()
    try:
        with showing_inner_progress(False):
            yield lambda steps: bar.advance(task, steps)
    finally:
        finished.set()
        watcher.join()
