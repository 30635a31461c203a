"""The passes that a job makes over its table. A small table is one batch."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from fewlabel._compute.machine import Machine
from fewlabel._compute.progress import Advance, progress
from fewlabel._io.formats import write_batches, write_table
from fewlabel._io.safe_writing import current_run, replacing
from fewlabel._io.source import Source, joined
from fewlabel._io.table import Table, format_of
from fewlabel._io.workbook.sheet_writer import check_fits_sheet
from fewlabel._jobs.added_columns import has_candidates
from fewlabel._jobs.frames import UserFrame
from fewlabel._jobs.labels import Survey
from fewlabel._messages import Notice

if TYPE_CHECKING:
    from fewlabel._io.workbook.kept_workbook import KeptWorkbook

Total = TypeVar("Total")
Rewrite = Callable[[Table], tuple[Table, Any]]  # also counts what it did, in a value that can be added up

# A batch is held as bytes, as cells, and again as both on its way out.
_BATCHES_IN_MEMORY = 64
_FEWEST_BATCH_BYTES, _MOST_BATCH_BYTES = 2**16, 2**28


class Each(tuple[Total, ...]):
    """Several values, such as one for each target. Adding two adds them up one by one."""

    def __add__(self, later: Any) -> "Each[Total]":
        return Each(map(add, self, later))


@dataclass(frozen=True, eq=False)
class Written:
    counts: Any  # the sum of the batches'
    notices: Sequence[str]
    table: Table | None  # None if it was streamed to the output


@dataclass(frozen=True, eq=False)
class Job:
    source: Source
    output: Path | None = None  # None keeps the result in memory
    memory: int = Machine().memory
    verbose: bool = False
    frame: UserFrame | None = None  # if the table came as one
    inputs: tuple[Path, ...] = ()  # files that must not be overwritten
    workbook: "KeptWorkbook | None" = None  # if the output is a copy of it

    n_jobs: ClassVar[int | None] = None  # threads for the work on one batch

    @property
    def name(self) -> str | None:
        """Of the table's file or folder."""
        return None if self.frame else self.source.path.absolute().name

    def gather(self, description: str, *works: Callable[[Table], Any]) -> Each[Any]:
        """For each of the `works`, the sum of what it gives for the batches. They share one pass."""
        return self._summed(description, partial(_each, works))

    def _summed(self, description: str, work: Callable[[Table], Total]) -> Total:
        with progress(description, len(self.source), show=self.verbose) as advance:
            return reduce(add, map(work, _counting(self.source.batches(), advance)))

    def write(self, description: str, rewrite: Rewrite, step: int) -> Written:
        """Rewrite up to `step` rows at a time, into the output if there is one."""
        counts: list[Any] = []
        current_run().check_inputs()

        def batches() -> Generator[Table]:
            with progress(description, len(self.source), show=self.verbose) as advance:
                yield from _counting(rewritten(self.source.batches(), rewrite, step, counts), advance)

        with closing(batches()) as rewritten_batches:
            if self.output is not None and self.frame is None and format_of(self.output) != "xlsx":
                notices = write_batches(rewritten_batches, self.output)
                return Written(counts[0], notices, None)
            table = joined(list(rewritten_batches))
        return Written(counts[0], self.save(table), table)

    def save(self, table: Table) -> list[Notice]:
        """Write a whole table to the output, if there is one."""
        if self.output is None:
            return []
        table = table if self.frame is None else self.frame.for_file(table)
        if format_of(self.output) == "xlsx":
            check_fits_sheet(table)
            if self.workbook is not None:
                with replacing(self.output) as file:
                    return self.workbook.write(table, file)
        return write_table(table, self.output, verbose=self.verbose)

    def surveys(self, targets: Sequence[str], *, always: bool = False) -> Sequence[Survey]:
        """A table with no sign of these targets takes no pass."""
        empty = self.source.empty
        works = [partial(Survey.of, target=each, targets=targets) for each in targets]
        if always or any(target in empty.names or has_candidates(empty, target) for target in targets):
            return self.gather("Looking for labels", *works)
        return _each(works, empty)

    def on(self, table: Table) -> "Job":
        """The same job on a table in memory, such as its own with more labels."""
        return replace(self, source=Source.of(table, self.source.path))

    def in_memory(self) -> tuple["Job", Table]:
        table = self.source.whole()
        return self.on(table), table


def _each(works: Iterable[Callable[[Table], Total]], table: Table) -> Each[Total]:
    return Each(work(table) for work in works)


def batch_bytes(memory: int) -> int:
    return min(max(memory // _BATCHES_IN_MEMORY, _FEWEST_BATCH_BYTES), _MOST_BATCH_BYTES)


def rewritten(batches: Iterable[Table], rewrite: Rewrite, step: int, total: list[Any]) -> Iterator[Table]:
    """The sum of the counts so far is the one entry of `total`."""
    for batch in batches:
        for part in batch.split(step):
            table, done = rewrite(part)
            total[:] = [reduce(add, [*total, done])]
            if table.format == "xlsx":
                from fewlabel._io.workbook.kept_workbook import without_stale_results

                table = without_stale_results(part, table)
            yield table


def _counting(batches: Iterable[Table], advance: Advance) -> Iterator[Table]:
    for batch in batches:
        yield batch
        advance(len(batch))
