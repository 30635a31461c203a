"""The pictures that `compare`, `density` and `embed` draw."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.ticker import NullLocator, StrMethodFormatter

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._estimators.comparison import Ranked
from fewlabel._estimators.psd_density import PSDDensity
from fewlabel._io.safe_writing import replacing
from fewlabel._report.row_map import flatten
from fewlabel._wording import shortened

# A picture of a comparison: score against dimension, spectra, and likeness.

_LONGEST_NAME = 28


def plot_comparison(ranking: Sequence[Ranked], labels: int, path: Path) -> list[str]:
    """Given embeddings are drawn bold. Returns notices."""
    names = "".join(_path_end(one.name) for one in ranking)
    with drawing(path, names, (14, max(4.2, 0.3 * len(ranking)))) as (figure, notices):
        scores, spectra, likeness = figure.subplots(1, 3)
        _draw_curves(scores, spectra, ranking, labels)
        alike, places = np.array([one.likeness for one in ranking]), np.arange(len(ranking))
        figure.colorbar(likeness.imshow(alike, vmin=0, vmax=1, cmap="Blues"))
        likeness.set(title="Likeness (linear CKA)", xticks=places, yticks=places)
        likeness.set(xticklabels=places + 1, yticklabels=places + 1)
        figure.legend(loc="outside left upper", frameon=False)
    return notices


def _draw_curves(scores: Axes, spectra: Axes, ranking: Sequence[Ranked], labels: int) -> None:
    for place, one in enumerate(ranking):
        style: dict[str, Any] = {
            "color": f"C{place % 10}",
            "linewidth": 1.2 if one.built_in else 2.8,
            "linestyle": "-" if place < 10 else "--",
        }
        scores.plot(one.tried_dims, one.tried_scores, label=f"{place + 1}  {_path_end(one.name)}", **style)
        chosen = one.tried_scores[one.tried_dims.index(one.suggested_dims)]
        scores.plot(one.suggested_dims, chosen, "o", color=style["color"])
        spectra.plot(np.arange(len(one.spectrum)) + 1, one.spectrum, marker=".", markersize=3, **style)
    scores.set(
        title=f"Score with {labels:,} labels (lower is better)", xlabel="dimensions kept; dot: suggested"
    )
    spectra.set(title="Correlation between neighbouring rows", xlabel="direction")
    for axes in scores, spectra:
        axes.set_xscale("log", base=2)
        axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())


def _path_end(name: str) -> str:
    """The end of a path tells it from the others."""
    name = " ".join(name.encode(errors="replace").decode().split())
    return name if len(name) <= _LONGEST_NAME else "..." + name[3 - _LONGEST_NAME :]


# A picture of a density beside its rows: each column alone, and each pair of columns.

_MOST_COLUMNS = 5
_MOST_POINTS = 2000
_GRID_STEPS = 90
_ENCLOSED = (0.99, 0.9, 0.5)  # the share of the rows inside each contour
_MODEL, _ROWS, _UNUSUAL = "#0072b2", "#b0b0b0", "#d55e00"


def plot_density(model: PSDDensity, rows: Floats, unusual: Ints, path: Path) -> list[str]:
    """The `unusual` ones of `rows` are marked. Returns notices."""
    names = [shortened(" ".join(name.split()), 24) for name in model.columns_[:_MOST_COLUMNS]]
    side = max(2.2 * len(names), 5)
    with drawing(path, "".join(names), (side, side if len(names) > 1 else 3.5)) as (figure, notices):
        panels = figure.subplots(len(names), len(names), sharex="col", squeeze=False)
        for at, name in enumerate(names):
            _draw_column(panels[at, at], model.marginal(at), rows[:, at], unusual)
            panels[-1, at].set_xlabel(name)
            panels[at, 0].set_ylabel(name if at else "density")
        for pair in combinations(range(len(names)), 2):
            _draw_pair(panels[pair[::-1]], model.marginal(pair), rows[:, pair], unusual)
            panels[pair].set_axis_off()
        figure.suptitle("Blue: the density. Grey: the rows. Orange: the least likely.", fontsize=10)
    cut = f"The plot shows only the first {_MOST_COLUMNS} columns; `columns=` sets their order."
    return notices + [cut] * (len(model.columns_) > _MOST_COLUMNS)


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


# A picture of an embedding.

MOST_DOTS = 5000

COLORS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9", "navy")  # C7 is a grey
_OTHER, _BLANK = "#8b929c", "#d9dce1"
_FONT = "DejaVu Sans"

# Per row, an index into the names with -1 for a blank; or a quantity with NaN, and no names.
Coloring = tuple[Ints, list[str]] | tuple[Floats, None]


def plot_embedding(points: Floats, coloring: Coloring | None, name: str, path: Path, seed: int) -> list[str]:
    """Draws two coordinates as they are, and lays more out flat. Returns notices."""
    flat = points.shape[1] <= 2
    rng, machine = np.random.default_rng(seed), Machine.from_settings("2GB", None)
    places = np.pad(points, ((0, 0), (0, 2 - points.shape[1]))) if flat else flatten(points, rng, machine)
    commonest = _commonest(*coloring) if coloring and coloring[1] is not None else {}
    with drawing(path, shortened(name) + "".join(commonest.values()), (8, 6)) as (figure, notices):
        axes = figure.add_subplot()
        _draw(axes, places, coloring, commonest, shortened(name))
        axes.set_title(f"{len(points):,} rows; those that are alike lie close together", loc="left")
        if flat:
            axes.set(xlabel="Dimension 1", ylabel="Dimension 2")
        else:
            axes.set(xticks=[], yticks=[], xlabel=f"All {points.shape[1]} dimensions, laid out flat")
    return notices


@contextmanager
def drawing(
    path: Path, text: str, size: tuple[float, float], font_size: int = 10
) -> Iterator[tuple[Figure, list[str]]]:
    """A figure that shows the user's `text` as it is and is saved at the end, and the notices about it."""
    fonts, lacking = _fonts_for(text)
    style: Any = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    style |= {"font.family": fonts, "font.size": font_size}
    remedy = "Install a font that has them, or plot to an .svg file."
    wanting = bool(lacking) and path.suffix.lower() != ".svg"
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size, dpi=150, layout="constrained")
        yield figure, [f"No installed font has {lacking[:10]!r}, so the plot shows boxes. {remedy}"] * wanting
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())


def _draw(axes: Axes, places: Floats, coloring: Coloring | None, named: dict[int, str], title: str) -> None:
    def scatter(rows: Bools, among: Bools, **style: Any) -> PathCollection:
        size = min(max(12_000 / (1 + int(among.sum())), 5), 30)
        return axes.scatter(places[rows, 0], places[rows, 1], s=size, linewidths=0, **style)

    every = np.ones(len(places), bool)
    if coloring is None:
        scatter(every, every, alpha=0.7)
        return
    values, names = coloring
    blank = np.isnan(values) if names is None else values < 0
    behind = scatter(blank, every, color=_BLANK)
    if names is None:
        low, high = np.quantile(values[~blank], [0.01, 0.99])
        axes.figure.colorbar(scatter(~blank, ~blank, c=values[~blank], vmin=low, vmax=high), label=title)
        return
    rest = ~blank & ~np.isin(values, list(named))
    entries = [(scatter(rest, ~blank, color=_OTHER), "(others)")] * bool(rest.any())
    entries[:0] = [
        (scatter(values == code, ~blank, color=color, alpha=0.85), text)
        for (code, text), color in zip(named.items(), COLORS, strict=False)
    ]
    handles, texts = zip(*entries, *[(behind, "(blank)")] * bool(blank.any()), strict=True)
    legend = axes.legend(handles, [" "] * len(texts), title=title, loc="upper left", bbox_to_anchor=(1, 1))
    legend.set_frame_on(False)
    # Set afterwards, because Matplotlib would hide a name that starts with an underscore.
    for entry, handle, text in zip(legend.get_texts(), legend.legend_handles, texts, strict=True):
        entry.set_text(text)
        handle.set(sizes=[40])  # type: ignore[union-attr]


def _commonest(codes: Ints, names: list[str]) -> dict[int, str]:
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    kept = [code for code in np.argsort(-counts, kind="stable")[: len(COLORS)].tolist() if counts[code]]
    return {code: shortened(names[code], 24) for code in sorted(kept, key=names.__getitem__)}


def _fonts_for(text: str) -> tuple[list[str], str]:
    """Installed fonts that between them have these characters, and the characters that none has."""
    fonts: list[str] = []
    lacking = set(text)
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != _FONT, font.name)):
        plain = font.style == "normal" and font.weight in (400, "normal") and "Last Resort" not in font.name
        if plain and (lacking or not fonts) and Path(font.fname).is_file():
            glyphs = FT2Font(font.fname).get_charmap()
            found = {character for character in lacking if ord(character) in glyphs}
            fonts += [font.name] * bool(found or not fonts)
            lacking -= found
    return fonts, "".join(sorted(lacking))
