"""A picture of an embedding."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._io.atomic import replacing
from fewlabel._report.sections.likeness import flatten
from fewlabel._report.wording import shortened

MOST_DOTS = 5000

_COLORS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9", "navy")  # C7 is a grey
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
    fonts, lacking = _fonts_for(shortened(name) + "".join(commonest.values()))
    style: Any = {
        "text.parse_math": False,
        "text.usetex": False,
        "font.family": fonts,
        "svg.fonttype": "none",
    }
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(8, 6), dpi=150, layout="constrained")
        axes = figure.add_subplot()
        _draw(axes, places, coloring, commonest, shortened(name))
        axes.set_title(f"{len(points):,} rows; those that are alike lie close together", loc="left")
        if flat:
            axes.set(xlabel="Dimension 1", ylabel="Dimension 2")
        else:
            axes.set(xticks=[], yticks=[], xlabel=f"All {points.shape[1]} dimensions, laid out flat")
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())
    remedy = "Install a font that has them, or plot to an .svg file."
    wanting = lacking and path.suffix.lower() != ".svg"
    return [f"No installed font has {lacking[:10]!r}, so the plot shows boxes. {remedy}"] if wanting else []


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
        for (code, text), color in zip(named.items(), _COLORS, strict=False)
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
    kept = [code for code in np.argsort(-counts, kind="stable")[: len(_COLORS)].tolist() if counts[code]]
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
