"""What `themes` found: its summary, and that in print."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fewlabel._columns.cells import counted
from fewlabel._columns.featurizer import ColumnReport
from fewlabel._verdict.printed import aligned, fact_lines, left_out, on_columns
from fewlabel._wording import group_name, listed, share, shortened

_MOST_THEMES, _MOST_GROUPS, _WIDTH = 15, 6, 100


@dataclass(frozen=True)
class TypicalRow:
    row: int  # as a spreadsheet shows it
    text: str


@dataclass(frozen=True)
class ThemeCount:
    name: str
    rows: int
    share: float  # of all rows
    description: str
    telling: tuple[str, ...]
    typical: tuple[TypicalRow, ...]


@dataclass(frozen=True)
class GroupThemes:
    group: str | tuple[str | None, ...] | None
    rows: int
    themes: dict[str, int]  # rows by theme
    no_theme: int


@dataclass(frozen=True)
class ThemesSummary:
    column: str
    rows: int
    sampled: int  # the rows that the themes were found in
    themes: tuple[ThemeCount, ...]  # the largest first
    no_theme: int
    by: tuple[str, ...]
    themes_by: tuple[GroupThemes, ...]
    columns: tuple[ColumnReport, ...]
    output: str | None
    codebook: str | None
    report: str | None
    notices: tuple[str, ...]

    def lines(self, *, verbose: bool = False) -> Iterator[str]:
        files = [path for path in (self.output, self.codebook, self.report) if path]
        found = f"Found {counted(len(self.themes), 'theme')} in {counted(self.rows, 'row')}."
        yield found + f" Wrote {listed(files, 3)}" * bool(files)
        yield ""
        shown = self.themes if verbose else self.themes[:_MOST_THEMES]
        names = [shortened(theme.name, 80 if verbose else 42) for theme in shown]
        groups = self.themes_by if verbose else self._main_groups()
        yield from self._by_group(shown, names, groups) if self.by else self._with_examples(shown, names)
        yield from left_out(theme=len(self.themes) - len(shown), group=len(self.themes_by) - len(groups))
        yield ""
        misfits = f"{counted(self.no_theme, 'row')} ({share(self.no_theme / self.rows)})"
        no_theme = f"{misfits}, left blank in {self.column!r}" * bool(self.no_theme)
        yield from fact_lines([("No theme", no_theme), *on_columns(self.columns)])

    def _main_groups(self) -> list[GroupThemes]:
        largest = sorted(self.themes_by, key=lambda group: -group.rows)[:_MOST_GROUPS]
        return [group for group in self.themes_by if group in largest]

    def _with_examples(self, themes: Sequence[ThemeCount], names: list[str]) -> Iterator[str]:
        width = max(map(len, [*names, "Theme"]))
        yield f"  Share  {'Theme':<{width}}  A typical row"
        for theme, name in zip(themes, names, strict=True):
            example = shortened(theme.typical[0].text, max(_WIDTH - width - 11, 40)) if theme.typical else ""
            yield f"  {share(theme.share):>5}  {name:<{width}}  {example}"

    def _by_group(
        self, themes: Sequence[ThemeCount], names: list[str], groups: Sequence[GroupThemes]
    ) -> Iterator[str]:
        table = [
            ["Theme", "All", *(shortened(group_name(group.group), 12) for group in groups)],
            *(
                [name, share(theme.share), *(share(each.themes[theme.name] / each.rows) for each in groups)]
                for theme, name in zip(themes, names, strict=True)
            ),
            ["Rows", f"{self.rows:,}", *(f"{group.rows:,}" for group in groups)],
        ]
        return aligned(table)
