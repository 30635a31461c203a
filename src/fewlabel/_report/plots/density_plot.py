"""A picture of a density beside its rows: each column alone, and each pair of columns."""

import warnings
from itertools import combinations
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewlabel._arrays import Floats, Ints
from fewlabel._estimators.psd.psd_density import PSDDensity

MOST_COLUMNS = 5
_MOST_POINTS = 2000
_GRID_STEPS = 90
_ENCLOSED = (0.99, 0.9, 0.5)  # the share of the rows inside each contour
_MODEL, _ROWS, _UNUSUAL = "#0072b2", "#b0b0b0", "#d55e00"


def plot_density(model: PSDDensity, rows: Floats, unusual: Ints, file: BinaryIO) -> None:
    """Write a PNG of the first `MOST_COLUMNS` columns, with the `unusual` ones of `rows` marked."""
    names = model.columns_[:MOST_COLUMNS]
    side = max(2.2 * len(names), 5)
    figure = Figure(figsize=(side, side if len(names) > 1 else 3.5), layout="constrained")
    panels = figure.subplots(len(names), len(names), sharex="col", squeeze=False)
    for at, name in enumerate(names):
        _draw_column(panels[at, at], model.marginal(at), rows[:, at], unusual)
        panels[-1, at].set_xlabel(_short(name), parse_math=False)
        panels[at, 0].set_ylabel(_short(name) if at else "density", parse_math=False)
    for pair in combinations(range(len(names)), 2):
        _draw_pair(panels[pair[::-1]], model.marginal(pair), rows[:, pair], unusual)
        panels[pair].set_axis_off()
    figure.suptitle("Blue: the density. Grey: the rows. Orange: the least likely.", fontsize=10)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="png", dpi=110)


def _draw_column(axes: Axes, model: PSDDensity, values: Floats, unusual: Ints) -> None:
    grid = _grid(values, 4 * _GRID_STEPS)
    axes.hist(values, bins=int(np.clip(2 * np.sqrt(len(values)), 10, 60)), density=True, color=_ROWS)
    axes.plot(grid, np.exp(_log_density(model, grid[:, None])), color=_MODEL)
    axes.plot(values[unusual], np.zeros(len(unusual)), "o", color=_UNUSUAL, markersize=4, clip_on=False)


def _draw_pair(axes: Axes, model: PSDDensity, rows: Floats, unusual: Ints) -> None:
    shown = rows[:: -(-len(rows) // _MOST_POINTS)]
    across, up = np.meshgrid(*(_grid(column, _GRID_STEPS) for column in rows.T))
    heights = _log_density(model, np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    levels = np.unique(np.quantile(_log_density(model, shown), 1 - np.array(_ENCLOSED)))
    axes.scatter(shown[:, 0], shown[:, 1], s=5, color=_ROWS, linewidths=0)
    axes.contour(across, up, heights, levels, colors=_MODEL, linewidths=1, linestyles="solid")
    axes.scatter(rows[unusual, 0], rows[unusual, 1], s=18, color=_UNUSUAL, zorder=3)


def _log_density(model: PSDDensity, rows: Floats) -> Floats:
    return model.score_samples(pa.table(list(rows.T), names=model.columns_))


def _grid(values: Floats, steps: int) -> Floats:
    margin = 0.08 * np.ptp(values)
    return np.linspace(values.min() - margin, values.max() + margin, steps)


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= 24 else name[:21] + "..."
