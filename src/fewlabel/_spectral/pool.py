"""The rows that priors are fitted on, and the labels that heads are fitted to."""

from dataclasses import dataclass, fields, replace
from zlib import crc32

import numpy as np

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.layout import Layout
from fewlabel._spectral.effort import Effort
from fewlabel._spectral.rows import Memo, Rows

LANDMARKS = 1000
# With more labels than this, unlabeled rows add nothing, two folds tell as much as five, and a scale
# learned for each column cannot flatter leave-one-out, unless the labels come in far fewer units.
MANY_LABELS = 8000
_BYTES_PER_THREAD = 300 * 2**20


@dataclass(frozen=True)
class Resolution:
    """How finely a kernel's eigenfunctions are wanted."""

    components: int = 16
    landmarks: int | None = None  # None: all of a small pool, else the labeled rows and a few hundred more
    rank: int | None = None  # the landmarks' directions to keep; None for all


class Pool:
    """Every labeled row, then a bounded sample of the others. Both parts are in seeded random order."""

    def __init__(
        self,
        table: Rows,
        labeled: Ints,
        layout: Layout,
        seed: int,
        resolution: Resolution | None = None,
        effort: Effort | None = None,
    ) -> None:
        self.resolution, self.effort = resolution or Resolution(), effort or Effort.named("default")
        self.layout, self.seed, self.links = layout, seed, table.links
        # Fewer threads rather than fewer landmarks, so that the number of cores never changes a fit.
        self.machine = table.machine.shared_by(
            max(_BYTES_PER_THREAD, 16 * LANDMARKS * (len(labeled) + 2 * LANDMARKS))
        )
        rng = self.rng("pool")
        others = np.delete(np.arange(len(table)), labeled)
        # Each space holds a float64 copy of the pool, and a fit has about four of full width.
        bytes_per_row = 4 * 8 * max(table.matrix.shape[1], 1)
        self.machine.require(len(labeled) * bytes_per_row, f"Learning from {len(labeled):,} labeled rows")
        rows = self.effort.sample_rows
        wanted = max(rows, self.resolution.landmarks or 0, len(labeled) + rows // 5)
        room = min(wanted, self.machine.memory // bytes_per_row) - len(labeled)
        extra = rng.choice(others, min(max(room, 0), len(others)), replace=False)
        #: Where each of the pool's rows stands in the table.
        self.positions: Ints = np.concatenate([rng.permutation(labeled), extra])
        self.n_labeled, self.n_unlabeled = len(labeled), len(extra)
        self.rows = replace(table.subset(self.positions), machine=self.machine.worker)
        #: Set by a prior that will need the user's own X again.
        self.reads_table = False
        self._order = self.rng("sample").permutation(len(self))
        #: Work that several priors need, such as the neighbour search.
        self.shared = Memo()

    def __len__(self) -> int:
        return len(self.positions)

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that the order in which threads run changes nothing."""
        return np.random.default_rng([self.seed, crc32(purpose.encode())])

    def sample(self, size: int | None = None) -> Ints:
        """Up to `size` of the pool's rows, labeled or not."""
        return np.sort(self._order[: size or self.effort.sample_rows])

    def append(self, matrix: Floats, sources: Ints) -> Ints:
        """Adds synthetic rows, which no prior samples, before any prior has run. Returns their positions."""
        added = np.arange(len(matrix)) + len(self)
        self.positions = np.r_[self.positions, self.positions[sources]]
        matrix = np.vstack([self.rows.matrix, matrix], dtype=self.rows.matrix.dtype)
        self.rows = replace(self.rows, matrix=matrix, picked=self.positions)
        return added


@dataclass(frozen=True)
class Labels:
    """What is known about some labeled rows."""

    rows: Ints  # positions in the pool
    targets: Floats  # (n, classes) one-hot, or (n, 1) standardised
    weights: Floats  # positive, with mean 1
    units: Ints  # rows that share one are held out together
    folds: Ints  # for learners that have no leave-one-out shortcut; never splits a unit
    margin_factors: Floats  # a classifier must clear a row's margin by the inverse of this

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def classify(self) -> bool:
        return self.targets.shape[1] > 1

    @property
    def counted(self) -> Bools:
        """The rows whose weight is not vanishingly small."""
        return self.weights > 1e-6

    def __getitem__(self, kept: Ints | slice) -> "Labels":
        part = Labels(*(getattr(self, field.name)[kept] for field in fields(self)))
        return part.weighted(part.weights)

    def weighted(self, weights: Floats) -> "Labels":
        return replace(self, weights=weights / weights.mean())

    def sample(self, size: int, rng: np.random.Generator) -> "Labels":
        """About `size` rows that stand for all: heavier rows are drawn more often, and then weigh less."""
        if len(self) <= size:
            return self
        chances = np.minimum(self.weights * size / len(self), 1)
        # Systematic sampling, which is random because the rows are.
        marks = np.floor(np.cumsum(chances) + rng.random())
        return self.weighted(self.weights / chances)[np.flatnonzero(np.diff(marks, prepend=0))]


def free_outputs(targets: Floats) -> int:
    """One-hot columns add up to 1, so one of them says nothing new."""
    return max(targets.shape[1] - 1, 1)
