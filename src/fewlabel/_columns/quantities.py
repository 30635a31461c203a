"""Columns of numbers as z-scores, a block at a time, so that wide tables cost no Python loop per cell."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import Cells, read_cells
from fewlabel._columns.frame import Frame
from fewlabel._columns.notation import currency_keys
from fewlabel._columns.number_text import NumberFormat, PlainNumbers, without_marks
from fewlabel._compute.machine import slices
from fewlabel._stored import fitted

MAX_Z = 1e6  # keeps squared distances finite in float32
_OUTLIER_DISTANCE = 10  # in ranges of the other values
_SCREENED_ROWS = 1024
# Rows of nines, as surveys and instruments write for a gap. Beyond seven digits, float32 rounds them.
_NINES = ["-9", "-99.9", "-999.9", "-9999.9", "999.9", "9999.9"]
_NINES += [sign + "9" * digits for sign in ("", "-") for digits in range(2, 8)]
_GAP_CODES = {float(kind(code)): code for code in _NINES for kind in (np.float32, np.float64)}
_NEGATIVE_CODE_DISTANCE = 2  # -999 is far less often a true value than 999 is

_FIT_CELLS = 2**21  # whole columns, 16 MB
_TEXT_CELLS = 2**17  # likewise, where each cell is copied several times
_TRANSFORM_CELLS = 2**16  # whole rows, within the cache


@dataclass(frozen=True)
class ColumnStatistics:
    """Statistics per column. Those of a column without a finite value are NaN."""

    low: Floats
    high: Floats
    mean: Floats
    scale: Floats  # the standard deviation, or 0 for a constant
    gaps: Ints  # infinities included
    infinities: Ints
    outliers: dict[int, Floats]  # by column, the values kept out of `mean` and `scale`


def measure(block: Floats) -> ColumnStatistics:
    """Describe the columns of a (rows, columns) float64 block, which is overwritten."""
    n_rows, n_columns = block.shape
    low, high = block.min(axis=0), block.max(axis=0)
    gaps = infinities = np.zeros(n_columns, dtype=int)
    is_gap = None
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        is_gap = ~np.isfinite(block)
        gaps, infinities = is_gap.sum(axis=0), np.isinf(block).sum(axis=0)
        block[is_gap] = np.nan
        low, high = np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)

    outliers, floor, ceiling = {}, low.copy(), high.copy()
    for j in _may_have_outliers(block, low, high):
        floor[j], ceiling[j], outside = _ordinary_range(block[:, j])
        if len(outside):
            outliers[int(j)] = outside
            np.clip(block[:, j], floor[j], ceiling[j], out=block[:, j])

    # Moments of values moved into [-1, 1] neither overflow nor lose digits to an offset.
    middle, radius = floor / 2 + ceiling / 2, ceiling / 2 - floor / 2
    varies = radius > np.maximum(np.abs(middle) * np.finfo(float).eps, 1e-300)
    block -= middle
    block *= 1 / np.where(varies, radius, np.inf)
    if is_gap is not None:
        block[is_gap] = 0
    count = np.maximum(n_rows - gaps, 1)
    mean = block.sum(axis=0) / count
    variance = np.maximum(np.einsum("ij,ij->j", block, block) / count - mean**2, 0)
    return ColumnStatistics(
        low, high, middle + radius * mean, radius * np.sqrt(variance), gaps, infinities, outliers
    )


def z_scores(block: Floats, mean: Floats | float, scale: Floats | float) -> Floats:
    """Standardise a float64 block in place; gaps and infinities become 0."""
    is_gap = ~np.isfinite(block)
    with np.errstate(over="ignore"):
        block -= mean
        block /= scale
    if is_gap.any():
        block[is_gap] = 0
    return np.clip(block, -MAX_Z, MAX_Z, out=block)


def flagged_share(gaps: int, n_rows: int) -> float:
    """The share of gaps if they are common enough to get a flag of their own, else 0."""
    return gaps / n_rows if gaps >= max(3, 0.01 * n_rows) else 0.0


def find_gap_codes(low: float, high: float, read: Callable[[], Floats], kept: Sequence[str]) -> list[str]:
    """The codes such as -999 that lie far from all other values, but for those `kept` as values."""
    if low not in _GAP_CODES and high not in _GAP_CODES:
        return []
    values = np.unique(without_marks(read(), kept))
    is_code = np.isin(values, list(_GAP_CODES))
    codes, others = values[is_code], values[~is_code & np.isfinite(values)]
    if len(others) < 2:
        return []
    outside = np.maximum(others[0] / 2 - codes / 2, codes / 2 - others[-1] / 2)
    distance = np.where(codes < 0, _NEGATIVE_CODE_DISTANCE, _OUTLIER_DISTANCE)
    return [_GAP_CODES[code] for code in codes[outside / distance > others[-1] / 2 - others[0] / 2]]


def _may_have_outliers(block: Floats, low: Floats, high: Floats) -> Ints:
    """A cheap screen for outliers: a sample leaves much of the range empty, and has over two values."""
    sample = np.vstack([low, high, block[:: -(-len(block) // _SCREENED_ROWS)]]).T / 2
    steps = np.diff(np.sort(np.ascontiguousarray(sample), axis=1), axis=1)
    widest = np.fmax.reduce(steps, axis=1)
    return np.flatnonzero((widest > 0.15 * (high / 2 - low / 2)) & ((steps > 0).sum(axis=1) > 1))


def _ordinary_range(column: Floats) -> tuple[float, float, Floats]:
    """The ends of a column without its outliers, and those values.

    Outliers are a few distinct values, on a minority of rows, cut off by an empty stretch many times the
    others' range. A long tail has no such stretch, and the zeros of a mostly-zero column are no minority.
    """
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    start = len(values) - _count_ordinary(-values[::-1] / 2, counts[::-1])
    stop = _count_ordinary(values / 2, counts)
    if stop - start < 2:
        start, stop = 0, len(values)
    return values[start], values[stop - 1], np.concatenate([values[:start], values[stop:]])


def _count_ordinary(values: Floats, counts: Ints) -> int:
    """How many of the ascending `values` come before the outliers at their upper end."""
    few = max(1, len(values) // 10)
    last = np.arange(max(1, len(values) - 1 - few), len(values) - 1)
    # The other end may have outliers too, so the range starts a few values in.
    extent = values[last] - values[np.minimum(few, last // 3)]
    rows_beyond = counts.sum() - np.cumsum(counts)[last]
    far = (values[last + 1] - values[last]) / _OUTLIER_DISTANCE > extent
    cut = far & (rows_beyond <= 0.25 * counts.sum())
    return int(last[cut][0]) + 1 if cut.any() else len(values)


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
        coded = {i: form.gap_codes for i, form in enumerate(self.formats) if form.gap_codes}
        for start in range(0, table.n_rows, step):
            rows = slice(start, start + step)
            block = without_marks(table.matrix[rows, columns].astype(np.float64), missing)
            for i, codes in coded.items():
                block[:, i] = without_marks(block[:, i], codes)
            yield rows, slice(None), block


def column_blocks(
    table: Frame, positions: Ints, formats: Sequence[NumberFormat], missing: Sequence[str]
) -> Iterator[tuple[slice, Floats]]:
    """Slices of `positions`, each with a fresh float64 (rows, columns) block of those columns."""
    for part in slices(len(positions), max(1, _FIT_CELLS // table.n_rows)):
        if table.matrix is not None:
            yield part, without_marks(table.matrix[:, _as_slice(positions[part])].astype(np.float64), missing)
            continue
        forms = dict(zip(positions[part].tolist(), formats[part], strict=True))
        known = {
            j: without_marks(plain.values[i], forms[j].gap_codes)
            for columns, plain in plain_blocks(table, forms, missing)
            for i, j in enumerate(columns)
            if plain.fits(i, forms[j])
        }
        read = [
            known[j] if j in known else read_numbers(table, j, form, missing) for j, form in forms.items()
        ]
        yield part, np.array(read).T


def plain_blocks(
    table: Frame, positions: Iterable[int], missing: Sequence[str]
) -> Iterator[tuple[list[int], PlainNumbers]]:
    """Those of the columns that are text, a few positions at a time."""
    texts = table.texts(positions)
    columns = list(texts)
    for part in slices(len(columns), max(1, _TEXT_CELLS // table.n_rows)):
        yield columns[part], PlainNumbers([texts[j] for j in columns[part]], missing)


def read_numbers(table: Frame, position: int, form: NumberFormat, missing: Sequence[str]) -> Floats:
    """One column as float64, with NaN for gaps."""
    if table.holds_numbers(position):
        return without_marks(
            np.asarray(table.sources[position], dtype=np.float64), [*missing, *form.gap_codes]
        )
    return form.read(table.column(position), table.names[position], missing)


def _as_slice(ascending: Ints) -> Ints | slice:
    """A run of consecutive indices as a slice, which NumPy copies faster."""
    first, last = int(ascending[0]), int(ascending[-1])
    return slice(first, last + 1) if last - first + 1 == len(ascending) else ascending


@fitted("Amounts")
class Amounts:
    """Amounts in several currencies. No rate is known, so each is a z-score among those of its own.

    A centred flag per currency follows. A gap and a currency not seen in fitting have none.
    """

    form: NumberFormat
    currencies: tuple[str, ...]  # commonest first
    mean: Floats
    scale: Floats
    shares: Floats

    @property
    def continuous(self) -> list[bool]:
        return [True] + [False] * len(self.currencies)

    def encode(self, column: pa.Array, name: str, missing: Sequence[str]) -> Floats:
        values = self.form.read(column, name, missing)
        own = _places(read_cells(column, missing), values, self.currencies)
        scores = z_scores(np.where(own < 0, np.nan, values), self.mean[own], self.scale[own])
        return np.column_stack([scores, (own[:, None] == np.arange(len(self.currencies))) - self.shares])


def fit_amounts(cells: Cells, values: Floats, form: NumberFormat) -> Amounts:
    """`values` has one for each row."""
    keys = cells.spread(currency_keys(cells.values), "")[np.isfinite(values)]
    found, counts = np.unique(keys[keys != ""], return_counts=True)
    currencies = tuple(found[np.argsort(-counts, kind="stable")].tolist())
    members = _places(cells, values, currencies)[:, None] == np.arange(len(currencies))
    spread = measure(np.where(members, values[:, None], np.nan))
    scale = np.where(spread.scale > 0, spread.scale, np.inf)
    return Amounts(form, currencies, spread.mean, scale, members.mean(axis=0))


def _places(cells: Cells, values: Floats, currencies: Sequence[str]) -> Ints:
    """Per row, its place among `currencies`, or -1. A bare number is in the commonest."""
    index = {"": 0} | {currency: at for at, currency in enumerate(currencies)}
    places = np.array([index.get(key, -1) for key in currency_keys(cells.values)], dtype=int)
    return np.where(np.isfinite(values), cells.spread(places, -1), -1)
