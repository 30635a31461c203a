"""Options that always go together, which a command takes as one parameter."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

from fewlabel._cli import options, terminal

if TYPE_CHECKING:
    from fewlabel._columns.rules import ColumnRules
    from fewlabel._io.table import ReadOptions, Table


@dataclass(frozen=True)
class Resources:
    memory: options.Memory = "2GB"
    device: options.Device = None
    scheduler: options.Scheduler = None


@dataclass(frozen=True)
class Results:
    force: options.Force = False
    json: options.Json = False
    quiet: options.Quiet = False

    @property
    def verbose(self) -> bool:
        return not self.quiet

    def show(self, summary: Any, lines: Any = None) -> None:
        terminal.show(summary, lines or summary.lines(), as_json=self.json, quiet=self.quiet)


@dataclass(frozen=True)
class Columns:
    ignore: options.Ignore = None
    keep: options.Keep = None
    categorical: options.Categorical = None
    missing: options.Missing = None
    decimal: options.Decimal = None
    day_first: options.DayFirst = None

    def rules(self, table: "Table") -> "ColumnRules":
        """Where a column's own values leave the decimal mark open, the rest of the file settles it."""
        from fewlabel._columns.rules import ColumnRules

        decimal: Any = self.decimal or table.dialect.decimal
        named = self.ignore or (), self.keep or (), self.categorical or (), self.missing or ()
        return ColumnRules(*named, decimal, self.day_first)


@dataclass(frozen=True)
class Files:
    sheet: options.Sheet = None
    encoding: options.Encoding = None
    delimiter: options.Delimiter = None
    header_row: options.HeaderRow = None

    def reading(self, target: str | None = None, expected: tuple[str, ...] = ()) -> "ReadOptions":
        """The header is known by the `expected` names, or else by the target's."""
        from fewlabel._io.table import ReadOptions

        expected = expected or ((target,) if target else ())
        return ReadOptions(self.encoding, self.delimiter, self.sheet, self.header_row, expected, target)


def ungrouped(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer needs it, with a parameter for each option."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}

    @wraps(command)
    def flat(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*(given.pop(field.name) for field in fields(group)))
        command(**given)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for each in own
        for parameter in (
            inspect.signature(each.annotation).parameters.values() if each.name in groups else [each]
        )
    ]
    flat.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(flat)["__signature__"] = inspect.Signature(parameters)
    return flat
