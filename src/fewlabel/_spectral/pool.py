"""The rows that priors are fitted on."""

from dataclasses import dataclass, field, replace

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.layout import Layout
from fewlabel._compute.machine import Machine
from fewlabel._spectral.effort import LANDMARKS, Effort, Resolution
from fewlabel._spectral.randomness import RandomStreams
from fewlabel._spectral.rows import Links, Memo, Rows

_BYTES_PER_THREAD = 300 * 2**20
# Each space holds a copy of the pool, and a fit has about this many of full width.
_COPIES = 4


@dataclass(frozen=True, eq=False)
class Pool:
    """Every labeled row, then a bounded sample of the others. Both parts are in seeded random order."""

    rows: Rows
    positions: Ints  # where each row stands in the table
    n_labeled: int
    n_unlabeled: int
    layout: Layout
    links: Links | None  # among all of the table's rows
    machine: Machine
    effort: Effort
    resolution: Resolution
    rng: RandomStreams
    shared: Memo = field(default_factory=Memo, init=False)  # work that several priors need

    def __len__(self) -> int:
        return len(self.positions)

    def sample(self, size: int | None = None) -> Ints:
        """Up to `size` of the real rows, labeled or not. A larger sample contains a smaller one."""
        real = self.n_labeled + self.n_unlabeled
        order = self.shared("sample", lambda: self.rng("sample").permutation(real))
        return np.sort(order[: size or self.effort.sample_rows])

    def with_synthetic(self, matrix: Floats, sources: Ints) -> "Pool":
        """The pool, followed by rows that were made from its rows `sources`."""
        positions = np.r_[self.positions, self.positions[sources]]
        return replace(self, rows=self.rows.with_copies(sources, matrix), positions=positions)


def draw_pool(
    table: Rows,
    labeled: Ints,
    layout: Layout,
    seed: int,
    resolution: Resolution | None = None,
    effort: Effort | None = None,
) -> Pool:
    """Takes as many unlabeled rows as the effort asks for and memory allows."""
    resolution, effort, rng = (
        resolution or Resolution(),
        effort or Effort.named("default"),
        RandomStreams(seed),
    )
    # Fewer threads rather than fewer landmarks, so that the number of cores never changes a fit.
    machine = table.machine.shared_by(max(_BYTES_PER_THREAD, 16 * LANDMARKS * (len(labeled) + 2 * LANDMARKS)))
    bytes_per_row = _COPIES * table.bytes_per_row + table.content_bytes
    machine.require(len(labeled) * bytes_per_row, f"Learning from {len(labeled):,} labeled rows")
    wanted = max(effort.sample_rows, resolution.landmarks or 0, len(labeled) + effort.sample_rows // 5)
    size = int(np.clip(min(wanted, machine.memory // bytes_per_row), len(labeled), len(table)))
    stream = rng("pool")
    unlabeled = stream.choice(np.delete(np.arange(len(table)), labeled), size - len(labeled), replace=False)
    positions = np.concatenate([stream.permutation(labeled), unlabeled])
    rows = replace(table.subset(positions), machine=machine.worker)
    return Pool(
        rows, positions, len(labeled), len(unlabeled), layout, table.links, machine, effort, resolution, rng
    )
