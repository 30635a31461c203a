"""The totals as a slide: bars with their intervals, or a trend where the groups are periods."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from fewlabel._learn.model.conclusions import ClassTotal, QuantityTotal
from fewlabel._messages import for_either
from fewlabel._report.plots import COLORS, drawing
from fewlabel._verdict.grouping import place_in_time
from fewlabel._verdict.totals import GroupTotals, figures_of, total_name
from fewlabel._verdict.verdict import Verdict, total_figures
from fewlabel._wording import group_name, shortened

_SLIDE = 13.33, 7.5
_MOST_BARS, _MOST_PANELS, _MOST_LINES, _MOST_TICKS = 20, 6, 6, 6
_PLAIN, _MARKED, _INK = "#8fb1e3", "#f0a35e", "#1b2330"
_ARROWS = {"higher": "▲", "lower": "▼"}

Total = ClassTotal | QuantityTotal


def _percent(value: float, _: object) -> str:
    return f"{100 * value:.3g}%" if 0 <= value <= 1 else ""


def plot_totals(verdicts: Sequence[Verdict], path: Path) -> list[str]:
    """Returns notices."""
    texts = [(each.target, each.by, each.target_task.names) for each in verdicts]
    size = _SLIDE[0], _SLIDE[1] * max(1, 0.7 * len(verdicts))
    groups = [group_name(group.values) for each in verdicts for group in each.totals_by]
    with drawing(path, repr((texts, groups)), size, font_size=13) as (figure, notices):
        figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.12)
        for part, verdict in zip(figure.subfigures(len(verdicts), squeeze=False).flat, verdicts, strict=True):
            _draw(part, verdict)
    return notices


def _draw(figure: SubFigure, verdict: Verdict) -> None:
    periods, totals, groups = verdict.periods, verdict.totals, verdict.totals_by
    by = [periods.get(name) or shortened(name) for name in verdict.by_columns]
    title = (
        f"{'Share of rows with each' if verdict.target_task.names else 'Mean'} {shortened(verdict.target)}"
    )
    figure.suptitle(
        title + f", by {' and '.join(by)}" * bool(groups), size=20, weight="bold", x=0.01, ha="left"
    )
    notes = [f"{verdict.records:,} rows, {verdict.labeled:,} of them labeled.", verdict.totals_note]
    if totals and not groups:
        names = [shortened(total_name(each)) for each in totals]
        _draw_bars(figure.subplots(), names[:_MOST_BARS], totals[:_MOST_BARS], [""] * len(totals), whole=True)
        notes += [f"The {_MOST_BARS} commonest of {len(totals):,} are shown."] * (len(totals) > _MOST_BARS)
    elif totals:
        notes += _draw_groups(figure, verdict)
    if any(each.interval[0] < each.interval[1] for each in totals):
        notes.insert(1, "Lines and bands around a figure are 90% intervals.")
    if any(group.differs for group in groups):
        notes.append("▲ and ▼ mark groups that differ from the rest beyond chance.")
    text = textwrap.fill(for_either(" ".join(filter(None, notes))).replace("`", ""), 150 if totals else 90)
    figure.supxlabel(text, size=11 if totals else 16, x=0.01, ha="left", **{} if totals else {"y": 0.5})


def _draw_groups(figure: SubFigure, verdict: Verdict) -> list[str]:
    """A panel for each class. Returns what had to be left out."""
    shown: Sequence[Total] = verdict.totals[:_MOST_PANELS]
    groups = verdict.totals_by
    dated = [at for at, name in enumerate(verdict.by_columns) if name in verdict.periods]
    lines = _lines(groups, dated[0], verdict.periods[verdict.by_columns[dated[0]]]) if dated else {}
    n_rows = 1 + (bool(lines) and len(shown) > 3)
    panels = figure.subplots(n_rows, -(-len(shown) // n_rows), sharey=True, squeeze=False).ravel()
    drawn = [each for line in lines.values() for each in line.values()] or groups[:_MOST_BARS]
    for axes, overall in zip(panels, shown, strict=False):
        name = total_name(overall)
        axes.set_title(shortened(name, 22) * isinstance(overall, ClassTotal), loc="left", weight="bold")
        if lines:
            _draw_trend(axes, lines, dated[0], name)
            continue
        marks = [_ARROWS.get(each.differs.get(name, ""), "") for each in drawn]
        _draw_bars(
            axes, [group_name(each.values) for each in drawn], [each.total(name) for each in drawn], marks
        )
    for axes in panels[len(shown) :]:
        axes.set_axis_off()
    if not lines:  # One scale, or a rare class would look as common as any.
        limits = np.array([axes.get_xlim() for axes in panels])
        for axes in panels:
            axes.set_xlim(limits.min(), limits.max())
    elif len(lines) > 1:
        figure.legend(panels[0].get_lines(), list(lines), loc="outside right center", frameon=False)
    parts = (len(shown), len(verdict.totals), "commonest values"), (len(drawn), len(groups), "groups")
    return [f"It shows {count} {what} of {most:,}." for count, most, what in parts if count < most]


def _lines(groups: Sequence[GroupTotals], dated: int, period: str) -> dict[str, dict[int, GroupTotals]]:
    """For the largest groups of the other columns, theirs at each place in time."""
    lines: dict[str, dict[int, GroupTotals]] = {}
    for group in groups:
        if (place := place_in_time(group.values[dated], period)) is not None:
            others = group.values[:dated] + group.values[dated + 1 :]
            lines.setdefault(group_name(others), {})[place] = group
    largest = sorted(lines, key=lambda name: -sum(each.rows for each in lines[name].values()))
    return {name: dict(sorted(lines[name].items())) for name in largest[:_MOST_LINES]}


def _draw_trend(axes: Axes, lines: dict[str, dict[int, GroupTotals]], dated: int, name: str) -> None:
    for line, color in zip(lines.values(), COLORS, strict=False):
        totals = [group.total(name) for group in line.values()]
        mean, low, high = _ends(totals)
        axes.plot(list(line), mean, color=color, marker="o", markersize=4, linewidth=2)
        axes.fill_between(list(line), low, high, color=color, alpha=0.2 / len(lines) ** 0.5, linewidth=0)
        for (place, group), height in zip(line.items(), mean, strict=True):
            if arrow := _ARROWS.get(group.differs.get(name, "")):
                axes.annotate(
                    arrow,
                    (place, height),
                    (0, 7 if arrow == "▲" else -16),
                    textcoords="offset points",
                    ha="center",
                    color=color,
                )
    names = {place: str(group.values[dated]) for line in lines.values() for place, group in line.items()}
    ticks = sorted(names)[:: -(-len(names) // _MOST_TICKS)]
    axes.set_xticks(ticks, [names[each] for each in ticks], rotation=30, ha="right", size=11)
    axes.grid(axis="y", color="#e1e4ea")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    if isinstance(totals[0], ClassTotal):
        axes.yaxis.set_major_formatter(_percent)


def _draw_bars(
    axes: Axes, names: list[str], totals: Sequence[Total], marks: list[str], *, whole: bool = False
) -> None:
    """With `whole`, a bar also gives its count or sum."""
    (mean, low, high), places = _ends(totals), np.arange(len(totals))
    axes.barh(places, mean, 0.7, color=[_MARKED if mark else _PLAIN for mark in marks])
    axes.hlines(places, low, high, color=_INK, linewidth=1.2)
    for place, total, end, mark in zip(places, totals, high.clip(min=0), marks, strict=False):
        part, _, amount = total_figures(total)
        amount = f" ({amount} rows)" if isinstance(total, ClassTotal) else f" (sum {amount})"
        axes.annotate(
            f"{part}{amount * whole} {mark}", (end, place), (5, 0), textcoords="offset points", va="center"
        )
    axes.set_yticks(places, names)
    axes.set_ylim(max(len(totals), 3) - 0.5, -0.5)
    axes.margins(x=0.2 if whole else 0.45)
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(7 if whole else 3, steps=[1, 2, 5, 10]))
    if isinstance(totals[0], ClassTotal):
        axes.xaxis.set_major_formatter(_percent)


def _ends(totals: Sequence[Total]) -> np.ndarray:
    return np.array([figures_of(each) for each in totals]).T
