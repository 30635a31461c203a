"""All columns of numbers together, a block at a time, so that wide tables cost no Python loop per cell."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.encode.scaling import z_scores
from fewlabel._columns.frame import Frame
from fewlabel._columns.parse.number_text import NumberFormat, without_marks
from fewlabel._stored import fitted

_FIT_CELLS = 2**21  # whole columns, 16 MB
_TRANSFORM_CELLS = 2**16  # whole rows, within the cache


@fitted("Quantities")
class Quantities:
    positions: Ints  # in the table
    formats: tuple[NumberFormat, ...]
    mean: Floats
    scale: Floats
    gap_share: Floats  # 0 for a column without a gap flag
    destinations: Ints  # in the matrix; a gap flag follows its column

    def write(self, table: Frame, missing: Sequence[str], out: Floats) -> None:
        """Fill these columns' part of the matrix `out`."""
        for rows, part, block in self._blocks(table, missing):
            flagged, destinations = self.gap_share[part] > 0, self.destinations[part]
            if flagged.any():
                flags = ~np.isfinite(block[:, flagged]) - self.gap_share[part][flagged]
                out[rows, destinations[flagged] + 1] = flags
            out[rows, _as_slice(destinations)] = z_scores(block, self.mean[part], self.scale[part])

    def _blocks(self, table: Frame, missing: Sequence[str]) -> Iterator[tuple[slice, slice, Floats]]:
        if table.matrix is None or not len(self.positions):
            for part, block in column_blocks(table, self.positions, self.formats, missing):
                yield slice(None), part, block
            return
        step, columns = max(1, _TRANSFORM_CELLS // len(self.positions)), _as_slice(self.positions)
        for start in range(0, table.n_rows, step):
            rows = slice(start, start + step)
            yield rows, slice(None), without_marks(table.matrix[rows, columns].astype(np.float64), missing)


def column_blocks(
    table: Frame, positions: Ints, formats: Sequence[NumberFormat], missing: Sequence[str]
) -> Iterator[tuple[slice, Floats]]:
    """Slices of `positions`, each with a fresh float64 (rows, columns) block of those columns."""
    step = max(1, _FIT_CELLS // table.n_rows)
    for start in range(0, len(positions), step):
        part = slice(start, start + step)
        if table.matrix is not None:
            yield part, without_marks(table.matrix[:, _as_slice(positions[part])].astype(np.float64), missing)
        else:
            chosen = zip(positions[part], formats[part], strict=True)
            yield part, np.array([read_numbers(table, j, form, missing) for j, form in chosen]).T


def read_numbers(table: Frame, position: int, form: NumberFormat, missing: Sequence[str]) -> Floats:
    """One column as float64, with NaN for gaps."""
    if table.holds_numbers(position):
        return without_marks(np.asarray(table.sources[position], dtype=np.float64), missing)
    return form.read(table.column(position), table.names[position], missing)


def _as_slice(ascending: Ints) -> Ints | slice:
    """A run of consecutive indices as a slice, which NumPy copies faster."""
    first, last = int(ascending[0]), int(ascending[-1])
    return slice(first, last + 1) if last - first + 1 == len(ascending) else ascending
