"""A progress bar on stderr that appears only once the work has proved long."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

Advance = Callable[[int], None]

_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LOG_LINES = 10.0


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
        yield lambda steps: bar.advance(task, steps)
    finally:
        finished.set()
        watcher.join()
