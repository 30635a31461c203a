"""Fitting a density: place the bumps, choose the penalty on held-out rows, and solve for A."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import block_diag

from fewlabel._arrays import Floats
from fewlabel._compute.machine import Machine
from fewlabel._psd.bumps import Bumps
from fewlabel._psd.convex_problem import ConvexProblem, Penalty, Point
from fewlabel._psd.density import Density
from fewlabel._psd.design import Basis, Design
from fewlabel._psd.low_rank import solve
from fewlabel._psd.placement import Proposal, evenly_wide, least_variances, propose
from fewlabel._psd.search import best_along, held_out_masks, search_rows
from fewlabel._psd.settings import SEARCH_STEPS, SEARCH_TOLERANCE, PSDSettings, SolverReport

STAGES = 3
_SIZES = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128)
_SIZES_AT_ONCE = 5
_ROWS_PER_COMPONENT = 3
_MOST_BUMPS, _MOST_EVEN_BUMPS = 360, 100
_BUMPS_WORTH_COPYING, _MOST_COPIES = 160, 4
_PENALTIES = 0.5 ** np.arange(14)
_STANDARD_ERRORS = 1.0  # a density that is too sharp loses far more than one that is too smooth
_FLOAT64_CELLS = 2**20
_MOST_BROAD_SHARE = 1e-3
_BROAD_WIDTH = 1.5  # in standard deviations


@dataclass(frozen=True, eq=False)
class Background:
    """One broad Gaussian with a tiny share, for a row that is unlike all the training rows."""

    bump: Bumps
    share: float

    @classmethod
    def of(cls, rows: Floats) -> "Background":
        bump = Bumps(rows.mean(axis=0)[None], _BROAD_WIDTH**2 * rows.var(axis=0)[None])
        return cls(bump, min(1 / len(rows), _MOST_BROAD_SHARE))

    def mixed(self, logs: Floats, rows: Floats) -> Floats:
        broad = 2 * self.bump.logs(rows)[:, 0]
        return np.logaddexp(np.log1p(-self.share) + logs, np.log(self.share) + broad)


class DensitySolver:
    """Solves for A on fixed bumps, each time starting from the last solution."""

    def __init__(
        self, rows: Floats, proposal: Proposal, background: Background, even: bool, machine: Machine
    ):
        self._bumps, self._background = proposal.bumps, background
        overlaps = self._bumps.overlaps()
        # For equal widths H∘H is the kernel matrix. Bumps of many widths are plain features, with K = I.
        self._basis = Basis.of(overlaps, overlaps**2 if even else np.eye(len(overlaps)))
        # A row's features are scaled so that both parts of its density are of ordinary size.
        self._floors, self._log_scales = np.empty(len(rows)), np.empty(len(rows))

        def features(tile: slice) -> Floats:
            values, peaks = self._bumps.values(rows[tile])
            self._log_scales[tile] = scales = background.mixed(2 * peaks, rows[tile])
            self._floors[tile] = np.exp(background.mixed(np.full(len(peaks), -np.inf), rows[tile]) - scales)
            values *= np.exp((np.log1p(-background.share) + 2 * peaks - scales) / 2)[:, None]
            return np.where(values > 1e-15, values, 0)  # or float32 would hold slow denormals

        dtype = np.float64 if len(rows) * len(overlaps) <= _FLOAT64_CELLS else np.float32
        self._design = Design.build(features, len(rows), self._basis, machine, dtype)
        start = np.sqrt(proposal.weights) @ overlaps @ self._basis.directions
        self._point = Point(start[None, None], np.empty((0, len(start))))

    def _problem(self, penalty: Penalty) -> ConvexProblem:
        offset = float(self._log_scales.mean())

        def loss(outputs: Floats) -> tuple[float, Floats]:
            heights = outputs + self._floors + 1e-30
            return -float(np.log(heights).mean()) - offset, -1 / (heights.size * heights)

        return ConvexProblem(self._design, self._basis.roughness, loss, penalty, unit_trace=True)

    def fit(self, penalty: Penalty, tolerance: float, max_steps: int) -> tuple[Density, SolverReport]:
        """The density is of the standardised rows."""
        problem, share = self._problem(penalty), self._background.share
        solution = solve(problem, self._point, tolerance, max_steps)
        self._point = solution.point
        factor = np.sqrt(1 - share) * solution.point.factors[0] @ self._basis.directions.T
        bumps, n_columns = Bumps.joined([self._bumps, self._background.bump]), self._bumps.centres.shape[1]
        density = Density(bumps, block_diag(factor, np.sqrt(share)), np.zeros(n_columns), np.ones(n_columns))
        return density, SolverReport.of(problem, solution)


def fit_density(
    table: Floats,
    settings: PSDSettings,
    machine: Machine,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> tuple[Density, SolverReport]:
    """`table` has finite numbers and no constant column. `advance` counts the stages."""
    origin, units = _origin_and_units(table)
    rows = (table - origin) / units
    background, sample = Background.of(rows), rows[search_rows(len(rows), rng)]
    folds = [(sample[~held_out], sample[held_out]) for held_out in held_out_masks(len(sample))]
    even = settings.width is not None
    if settings.width is None:
        place = _chosen_placement(sample, folds, background, settings.n_centres or _MOST_BUMPS, rng)
    else:
        widths, size = settings.width * rows.std(axis=0), settings.n_centres or _MOST_EVEN_BUMPS

        def place(part: Floats) -> Proposal:
            return evenly_wide(part, size, widths, rng)

    proposal = place(sample)
    advance(1)
    trace = settings.trace
    if trace is None:
        solvers = [DensitySolver(train, place(train), background, even, machine) for train, _ in folds]

        def errors(trace: float) -> Floats:
            penalty = settings.penalty(trace, 0)
            fits = [solver.fit(penalty, SEARCH_TOLERANCE / 3, SEARCH_STEPS)[0] for solver in solvers]
            logs = [fit.log_density(test, machine) for fit, (_, test) in zip(fits, folds, strict=True)]
            return -np.concatenate(logs)

        # With n mixtures each bump has n near twins to share its weight, which divides tr(A) by n.
        trace = best_along(_PENALTIES * proposal.n_mixtures, errors, _STANDARD_ERRORS)[0]
    advance(1)
    solver = DensitySolver(rows, proposal, background, even, machine)
    density, report = solver.fit(settings.penalty(trace, 0), settings.tolerance, settings.max_steps)
    advance(1)
    return Density(density.bumps, density.factor, origin, units), report


def _origin_and_units(table: Floats) -> tuple[Floats, Floats]:
    """The median and the deviation, unless a few far rows have swollen that."""
    low, origin, high = np.quantile(table, [0.1, 0.5, 0.9], axis=0)
    extent = np.abs(table - origin).max(axis=0)
    deviation = extent * ((table - origin) / extent).std(axis=0)
    return origin, np.where(high > low, np.clip(high - low, 1e-30 * extent, deviation), deviation)


def _chosen_placement(
    rows: Floats,
    folds: Sequence[tuple[Floats, Floats]],
    background: Background,
    most: int,
    rng: np.random.Generator,
) -> Callable[[Floats], Proposal]:
    """Finds the run of mixture sizes whose average has the best held-out likelihood."""
    least = least_variances(rows)
    sizes = [size for size in _SIZES if size <= max(len(folds[0][0]) / _ROWS_PER_COMPONENT, 1)]
    runs = [sizes[max(stop - _SIZES_AT_ONCE, 0) : stop] for stop in range(1, len(sizes) + 1)]
    tests = np.vstack([test for _, test in folds])

    def copies(bumps: int) -> int:
        """Few rows make a mixture erratic, and several of them cheap."""
        affordable = min(_BUMPS_WORTH_COPYING, most) // bumps if len(folds) > 1 else 1
        return min(max(affordable, 1), _MOST_COPIES)

    @cache
    def held_out_logs(size: int) -> Floats:
        count = copies(3 * size)  # a run that ends at this size has about three times as many bumps
        return np.concatenate(
            [propose(train, size, count, least, rng).log_density(test) for train, test in folds]
        )

    def errors(run: list[int]) -> Floats:
        logs = np.logaddexp.reduce([held_out_logs(size) for size in run]) - np.log(len(run))
        return -background.mixed(logs, tests)

    # No leaning to the simpler side here: the penalty can tame spare bumps, but cannot supply missing ones.
    run = best_along([run for run in runs if sum(run) <= most], errors, standard_errors=0)[0]
    return lambda part: Proposal.joined([propose(part, size, copies(sum(run)), least, rng) for size in run])
