"""`scheduler=`: the same passes over a table, made by Dask's workers, which read and write the files."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from importlib.metadata import version
from itertools import chain
from operator import add
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from fewlabel._compute.machine import Machine, slices
from fewlabel._compute.progress import progress
from fewlabel._dask import dask_module, reusing_memory, sent_once
from fewlabel._io.conversion import Numerals
from fewlabel._io.folders import Listing, join_parts
from fewlabel._io.formats import open_file, open_part
from fewlabel._io.parquet import write_numbers, write_parquet
from fewlabel._io.safe_writing import part_name, replacing, replacing_folder
from fewlabel._io.source import Piece
from fewlabel._io.table import ReadOptions, Table, format_of
from fewlabel._jobs.job import Job, Rewrite, Total, Written, batch_bytes, rewritten
from fewlabel._messages import InputError

_SECONDS_TO_CONNECT = 5
# Each run of pieces sends on a whole sample, so there are few. Dask spreads two a thread less evenly.
_RUNS_PER_THREAD = 4
# The terminal sends it to local workers too, and each would print a traceback. This process stops them.
_DEAF_TO_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


@dataclass(frozen=True, eq=False)
class ClusterJob(Job):
    output: Path = Path()
    client: Any = None

    n_jobs: ClassVar[int | None] = 1  # Dask runs a task on each core.

    def _summed(self, description: str, work: Callable[[Table], Total]) -> Total:
        pieces, sent = self.source.pieces, self._sent(work)
        n_runs = _RUNS_PER_THREAD * max(sum(self.client.nthreads().values()), 1)
        runs = [pieces[run] for run in slices(len(pieces), -(-len(pieces) // n_runs))]
        totals = tasks = [self.client.submit(partial(_gather, run), sent, pure=False) for run in runs]
        while len(totals) > 1:
            pairs = (totals[pair] for pair in slices(len(totals), 2))
            totals = [self.client.submit(_sum, *pair, pure=False) for pair in pairs]
        list(_finished(self.client, description, tasks, verbose=self.verbose))
        return totals[0].result()

    def write(self, description: str, rewrite: Rewrite, step: int) -> Written:
        pieces, sent = self.source.pieces, self._sent(rewrite)
        each = partial(_on_each, self.client, verbose=self.verbose)
        with replacing_folder(self.output) as draft, _explained():
            paths = [draft / part_name(at, len(pieces)) for at in range(len(pieces))]
            works = [partial(_write, piece, path, step) for piece, path in zip(pieces, paths, strict=True)]
            counts: list[Any] = []
            numerals: dict[str, Numerals] = {}
            for _, (done, seen) in each(description, works, sent):
                counts += done
                numerals = {name: numerals[name] + own for name, own in seen.items()} if numerals else seen
            if types := {name: seen.type() for name, seen in numerals.items()}:
                decimal = self.source.empty.dialect.decimal
                list(each("Writing", [partial(_retype, path, types, decimal) for path in paths]))
        return Written(_sum(*counts), [], None)

    def _sent(self, work: Any) -> Any:
        return self.client.compute(sent_once((work, self.source.empty)))


@contextmanager
def cluster_job(
    address: str, listing: Listing, options: ReadOptions, output: Path, memory: int, *, verbose: bool
) -> Iterator[Job]:
    if len(listing.parts) <= 1 and len(listing.photos) > len(listing.parts):
        raise InputError("`scheduler=`: give a table that lists every photo, not the photos' folder.")
    if format_of(listing.parts[0]) == "xlsx":
        raise InputError("`scheduler=`: a workbook is read whole, by one process. Leave out `scheduler=`.")
    # The workers have folders of their own to work in.
    listing = replace(listing, path=listing.path.absolute(), parts=(*map(Path.absolute, listing.parts),))
    with _connected(address) as client, _explained():
        _check_workers(client, verbose=verbose)
        opener = open_part if listing.is_folder else open_file
        works = [partial(opener, part, options, batch_bytes(memory)) for part in listing.parts]
        found = dict(_on_each(client, "Checking the rows", works, verbose=verbose))
        parts = [found[at] for at in range(len(works))]
        source = join_parts(listing, parts, options.may_lack) if listing.is_folder else parts[0]
        yield ClusterJob(source.placed(), output, memory, verbose, client=client)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    distributed = dask_module("distributed")
    with ExitStack() as stack:
        if address == "local":
            stack.enter_context(reusing_memory())
            local = distributed.LocalCluster(
                n_workers=Machine.from_settings(1, None).threads,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,  # `memory=` is the budget, and the workers hold nothing to spill.
                silence_logs=logging.CRITICAL,  # They would print a traceback for each `InputError`.
                preload=_DEAF_TO_CTRL_C,
            )
            address = stack.enter_context(local).scheduler_address
        # Made in two steps, so that one that fails to connect is closed now. At exit, that would hang.
        client = object.__new__(distributed.Client)
        stack.callback(client.close)
        try:
            client.__init__(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"`scheduler=`: no Dask scheduler answers at {address!r} ({error}). Give the address that "
                "`dask scheduler` prints, such as tcp://HOST:8786, or the word local."
            ) from None
        yield client


def _check_workers(client: Any, *, verbose: bool) -> None:
    versions = client.run(version, "fewlabel", on_error="return")
    for worker, theirs in versions.items():
        if theirs != version("fewlabel"):
            raise InputError(
                f"`scheduler=`: the worker at {worker} does not have fewlabel {version('fewlabel')}. "
                "Install that version on the scheduler and on every worker."
            )
    if verbose and not versions:
        print("The scheduler has no worker yet. Waiting for one.", file=sys.stderr)


@contextmanager
def _explained() -> Iterator[None]:
    distributed = dask_module("distributed")
    try:
        yield
    except distributed.KilledWorker:
        raise InputError(
            "`scheduler=`: one piece of the table ended several workers in turn, so nothing was written. "
            "If they ran out of memory, lower `memory=`, which holds for each of their threads."
        ) from None
    except (CancelledError, distributed.comm.CommClosedError):
        raise InputError(
            "`scheduler=`: the scheduler went away or cancelled the work, so nothing was written. Try again."
        ) from None


def _on_each(
    client: Any, description: str, works: Sequence[Callable[..., Any]], *given: Any, verbose: bool
) -> Iterator[tuple[int, Any]]:
    """Each work's index and result, as they come. It is then let go, so no lost worker makes it run again."""
    tasks = {client.submit(work, *given, pure=False): at for at, work in enumerate(works)}
    try:
        for task in _finished(client, description, list(tasks), verbose=verbose):
            yield tasks[task], task.result()
            task.release()
    finally:
        for task in tasks:
            task.release()


def _finished(client: Any, description: str, tasks: list[Any], *, verbose: bool) -> Iterator[Any]:
    """Leaves the results with the workers, but raises their errors."""
    with progress(description, len(tasks), show=verbose) as advance:
        for task in dask_module("distributed").as_completed(tasks, loop=client.loop):
            if task.status != "finished":
                task.result()
            advance(1)
            yield task


def _sum(*totals: Total) -> Total:
    return reduce(add, totals)


def _gather(pieces: Sequence[Piece], sent: tuple[Callable[[Table], Total], Table]) -> Total:
    work, like = sent
    return reduce(add, map(work, chain.from_iterable(piece.batches(like) for piece in pieces)))


def _write(
    piece: Piece, path: Path, step: int, sent: tuple[Rewrite, Table]
) -> tuple[list[Any], dict[str, Numerals]]:
    rewrite, like = sent
    counts: list[Any] = []
    with replacing(path) as file:
        return counts, write_parquet(rewritten(piece.batches(like), rewrite, step, counts), file)


def _retype(path: Path, types: dict[str, pa.DataType | None], decimal: str) -> None:
    with replacing(path) as file, path.open("rb") as draft:
        write_numbers(draft, file, types, decimal)
