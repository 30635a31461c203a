"""The passes that `fill`, `predict` and `embed` make over their table. A small table is one batch."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any, TypeVar

from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.sparse import Projection
from fewlabel._compute.machine import Machine
from fewlabel._compute.progress import Advance, progress
from fewlabel._io.formats import write_batches
from fewlabel._io.source import Source
from fewlabel._io.table import Table
from fewlabel._workflows.roles.added_columns import has_candidates
from fewlabel._workflows.roles.labels import Survey

Total = TypeVar("Total")
Rewrite = Callable[[Table], tuple[Table, Counter[str]]]  # also counts what it did

# A batch is held as bytes, as cells, and again as both on its way out.
_BATCHES_IN_MEMORY = 64
_FEWEST_BATCH_BYTES, _MOST_BATCH_BYTES = 2**16, 2**28
_MOST_ROWS_AT_ONCE = 2**17


@dataclass(frozen=True, eq=False)
class Job:
    source: Source
    output: Path = Path()
    memory: int = Machine().memory
    verbose: bool = False

    def gather(self, description: str, work: Callable[[Table], Total]) -> Total:
        """The sum of `work` on each batch, in order."""
        with progress(description, len(self.source), show=self.verbose) as advance:
            return reduce(add, map(work, _counting(self.source.batches(), advance)))

    def write(self, description: str, rewrite: Rewrite, step: int) -> tuple[Counter[str], list[str]]:
        """Rewrite up to `step` rows at a time into the output. Returns the counts' sum, and notices."""
        counts: Counter[str] = Counter()

        def batches() -> Generator[Table]:
            with progress(description, len(self.source), show=self.verbose) as advance:
                yield from _counting(rewritten(self.source.batches(), rewrite, step, counts), advance)

        with closing(batches()) as written:
            return counts, list(write_batches(written, self.output, verbose=self.verbose))

    def survey(self, target: str) -> Survey:
        if target not in self.source.empty.names and not has_candidates(self.source.empty, target):
            return Survey.of(self.source.empty, target)
        return self.gather("Looking for labels", partial(Survey.of, target=target))

    def for_batches(self, model: Any) -> Any:
        """A copy of `model` that shows no progress of its own."""
        quiet = copy(model)
        quiet.verbose = False
        return quiet

    def step(self, featurizer: Featurizer | Projection, outputs: int) -> int:
        """How many rows' features and results fit in a quarter of the budget."""
        bytes_per_row = 8 * len(featurizer.layout.source) + 32 * outputs
        return min(max(self.memory // 4 // bytes_per_row, 1), _MOST_ROWS_AT_ONCE)

    def in_memory(self) -> tuple["Job", Table]:
        table = self.source.whole()
        return replace(self, source=Source.of(table, self.source.path)), table


def batch_bytes(memory: int) -> int:
    return min(max(memory // _BATCHES_IN_MEMORY, _FEWEST_BATCH_BYTES), _MOST_BATCH_BYTES)


def rewritten(batches: Iterable[Table], rewrite: Rewrite, step: int, counts: Counter[str]) -> Iterator[Table]:
    for batch in batches:
        for part in batch.split(step):
            table, done = rewrite(part)
            counts.update(done)
            yield table


def _counting(batches: Iterable[Table], advance: Advance) -> Iterator[Table]:
    for batch in batches:
        yield batch
        advance(len(batch))
