"""How an option is declared: the kinds of value, the sections of `--help`, and the base of the options."""

import os
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Self

from fewlabel._arguments import check_choice, check_count, check_number
from fewlabel._messages import InputError


@dataclass(frozen=True)
class Kind:
    """`check(value, name)` refuses a value or returns it in its usual form, which must pass again."""

    metavar: str | None
    check: Callable[[Any, str], Any] = lambda given, name: given
    typed_as: Any = str  # what the command line makes of the text; a list if the flag may be repeated
    choices: tuple[str, ...] = ()


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def as_names(given: object) -> tuple[str, ...]:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(map(str, several))


def names(metavar: str) -> Kind:
    return Kind(metavar, lambda given, name: as_names(given), list[str])


def word(metavar: str) -> Kind:
    """Python may give a number for it."""
    return Kind(metavar, lambda given, name: str(given))


def whole_number(least: int, most: float = float("inf")) -> Kind:
    def check(given: Any, name: str) -> int:
        check_count(given, f"`{name}=`", least, most)
        return int(given)

    return Kind("N", check, int)


def number(metavar: str, example: str = "", **limits: float) -> Kind:
    def check(given: Any, name: str) -> float:
        check_number(given, f"`{name}=`, {example}," if example else f"`{name}=`", **limits)
        return float(given)

    return Kind(metavar, check, float)


def one_of(*choices: str, metavar: str | None = None) -> Kind:
    """The first choice may be "auto", which becomes None."""

    def check(given: Any, name: str) -> str | None:
        check_choice(given, f"`{name}=`", choices)
        return None if given == "auto" else str(given)

    return Kind(metavar or "|".join(choices), check, choices=choices)


def file(*suffixes: str) -> Kind:
    def check(given: Any, name: str) -> Path:
        if not is_path(given):
            raise InputError(f"`{name}=` must be the path of a file, got a {type(given).__name__}.")
        if suffixes and Path(given).suffix.lower() not in suffixes:
            raise InputError(f"`{name}=`: {given} does not end in {' or '.join(suffixes)}. Add that.")
        return Path(given)

    return Kind("FILE" + "".join(suffixes[:1]), check, Path)


def _switch(given: Any, name: str) -> bool:
    if given not in (True, False):
        raise InputError(f"`{name}=` must be True or False, got {given!r}.")
    return bool(given)


def _column(given: object, name: str) -> str:
    """A pandas column may be named by a number."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        raise InputError(f"`{name}=` must be the name of one column, got a {type(given).__name__}.")
    return str(given)


def _output(given: Any, name: str) -> Path | bool | None:
    return True if given is True else file().check(given, name) if given else None


def _delimiter(given: object, name: str) -> str:
    given = "\t" if given in ("tab", r"\t") else given
    if not isinstance(given, str) or len(given) != 1 or not given.isascii() or given in '"\r\n':
        raise InputError(f"`{name}=`: give one character, such as ';', or the word tab.")
    return given


def _address(given: object, name: str) -> str:
    if not isinstance(given, str) or not given.strip():
        raise InputError(f"`{name}=`: give an address such as tcp://HOST:8786, or the word local.")
    return given


SWITCH, OUTPUT = Kind(None, _switch, bool), Kind("FILE", _output, Path)
COLUMN, COLUMNS = Kind("COL", _column), names("COL")
DELIMITER, ADDRESS = Kind("CHAR", _delimiter), Kind("ADDRESS", _address)


class Section(StrEnum):
    """The headings of `--help`, in order. Keep MAIN for the few options that a newcomer needs."""

    MAIN = "Options"
    RESULT = "What to write and report"
    LEARNING = "How to learn"
    COLUMNS = "How to read the columns"
    FILE = "How to read the file"
    RUNNING = "How to run"

    def __call__(self, default: Any, kind: Kind, help: str, short: str | None = None) -> Any:
        """The field for an option that is listed here."""
        return field(default=default, metadata={Option: Option(default, kind, self, help, short)})


@dataclass(frozen=True)
class Option:
    default: Any
    kind: Kind
    section: Section
    help: str  # names other options as messages do, such as `edges=`
    short: str | None = None  # a second flag of one letter


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checked values. Each field of a subclass is made by a `Section`."""

    not_taken: ClassVar[tuple[str, ...]] = ()  # inherited options that mean nothing to this job

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {each.name: each.metadata[Option] for each in fields(cls) if each.name not in cls.not_taken}

    @classmethod
    def like(cls, name: str, help: str = "") -> Any:
        """The field for the same option of another job."""
        own = cls.declared()[name]
        return own.section(own.default, own.kind, help or own.help, own.short)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From those of a front door's arguments that are options. None leaves the default."""
        return cls(**{name: given[name] for name in cls.declared() if given.get(name) is not None})

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, declared.kind.check(given, name))

    def given(self, among: Container[str] | None = None) -> list[str]:
        """The options that differ from their defaults."""
        return [
            name
            for name, declared in self.declared().items()
            if (among is None or name in among) and (value := getattr(self, name)) is not None
            if declared.default is None or value != declared.default  # A frame cannot be compared.
        ]
