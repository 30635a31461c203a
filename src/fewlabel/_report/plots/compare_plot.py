"""A picture of a comparison: score against dimension, spectra, and likeness."""

import warnings
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from fewlabel._estimators.comparison import Ranked

_LONGEST_NAME = 28


def plot_comparison(ranking: Sequence[Ranked], labels: int, file: BinaryIO) -> None:
    """Write a PNG. Given embeddings are drawn bold."""
    figure = Figure(figsize=(14, max(4.2, 0.3 * len(ranking))), layout="constrained")
    scores, spectra, likeness = figure.subplots(1, 3)
    for place, one in enumerate(ranking):
        style: dict[str, Any] = {
            "color": f"C{place % 10}",
            "linewidth": 1.2 if one.built_in else 2.8,
            "linestyle": "-" if place < 10 else "--",
        }
        scores.plot(one.tried_dims, one.tried_scores, label=f"{place + 1}  {_short(one.name)}", **style)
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
    _draw_likeness(likeness, ranking)
    for text in figure.legend(loc="outside left upper", frameon=False).get_texts():
        text.set_parse_math(False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="png", dpi=90)


def _draw_likeness(axes: Axes, ranking: Sequence[Ranked]) -> None:
    alike, places = np.array([one.likeness for one in ranking]), np.arange(len(ranking))
    axes.figure.colorbar(axes.imshow(alike, vmin=0, vmax=1, cmap="Blues"))
    axes.set(title="Likeness (linear CKA)", xticks=places, yticks=places)
    axes.set(xticklabels=places + 1, yticklabels=places + 1)


def _short(name: str) -> str:
    """The end of a path tells it from the others."""
    name = " ".join(name.encode(errors="replace").decode().split())
    return name if len(name) <= _LONGEST_NAME else "..." + name[3 - _LONGEST_NAME :]
