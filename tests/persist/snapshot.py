"""What users and their files rely on, as sorted lines of `item: how it is given = its default`.

`python tests/persist/snapshot.py` renews `snapshots/`. At a release, copy those to `released/COMMIT`.
"""

import dataclasses
import enum
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import typer

import fewlabel
from fewlabel._cli.app import app
from fewlabel._stored import STORED_CLASSES

CURRENT = Path(__file__).parent / "snapshots"
NO_DEFAULT = inspect.Parameter.empty


def line(item, how, default=NO_DEFAULT):
    return f"{item}: {how}" if default is NO_DEFAULT else f"{item}: {how} = {shown(default)}"


def parsed(text):
    """For each item, how it is given, and its default or ""."""
    entries = (entry.partition(": ") for entry in text.splitlines())
    return {item: rest.partition(" = ")[::2] for item, _, rest in entries}


def shown(value):
    """Like `repr`, but free of Python's names for private classes and of the order of sets."""
    if tag := next((tag for tag, cls in STORED_CLASSES.items() if cls is type(value)), None):
        return f"{tag}({', '.join(f'{name}={shown(part)}' for name, part in vars(value).items())})"
    if isinstance(value, set | frozenset):
        return repr(sorted(value))
    return repr(value.value if isinstance(value, enum.Enum) else value)


def every_stored_class():
    for module in pkgutil.walk_packages(fewlabel.__path__, "fewlabel."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    return STORED_CLASSES


def stored():
    for tag, cls in every_stored_class().items():
        yield line(tag, "class")
        if dataclasses.is_dataclass(cls):
            for field in dataclasses.fields(cls):
                default = field.default_factory() if callable(field.default_factory) else field.default
                yield line(
                    f"{tag}.{field.name}", "field", NO_DEFAULT if default is dataclasses.MISSING else default
                )
            continue
        parameters = inspect.signature(cls).parameters
        yield from (line(f"{tag}.{name}", "parameter", one.default) for name, one in parameters.items())
        ours = [base for base in cls.__mro__ if base.__module__.startswith("fewlabel")]
        for name in {name for base in ours for name in inspect.get_annotations(base)} - set(parameters):
            if not hasattr(default := getattr(cls, name, NO_DEFAULT), "__get__"):
                yield line(f"{tag}.{name}", "field", default)


def signature(name, function):
    yield line(name, "callable")
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for place, one in enumerate(parameters):
        how = {one.KEYWORD_ONLY: "keyword", one.VAR_KEYWORD: "any keywords", one.VAR_POSITIONAL: "the rest"}
        yield line(f"{name}({one.name})", how.get(one.kind, f"position {place}"), one.default)


def public(name, thing):
    if inspect.ismodule(thing):
        for member in thing.__all__:
            yield from public(f"{name}.{member}", getattr(thing, member))
    elif not inspect.isclass(thing):
        yield from signature(name, thing) if callable(thing) else [line(name, "value")]
    elif issubclass(thing, Exception):
        yield line(name, "exception")
    else:
        yield from signature(name, thing)
        ours = [base for base in thing.__mro__ if base.__module__.startswith("fewlabel")]
        for member in {member for base in ours for member in vars(base) if not member.startswith("_")}:
            value = getattr(thing, member)
            if getattr(value, "__module__", "").startswith("fewlabel") and inspect.isroutine(value):
                yield from signature(f"{name}.{member}", value)


def command(name, thing):
    yield line(name, "command")
    arguments = [one for one in thing.params if one.param_type_name == "argument"]
    for one in thing.params:
        default = NO_DEFAULT if one.required else one.default
        if one in arguments:
            yield line(f"{name}({arguments.index(one)})", "argument", default)
            continue
        for flag in one.opts + one.secondary_opts:
            yield line(f"{name}({flag})", "switch" if one.is_flag else "option", default)
        usage = (one.get_help_record(typer.Context(thing)) or [""])[0]
        for word in re.findall(r"[\w-]+(?=\|)|(?<=\|)[\w-]+", usage):
            yield line(f"{name} {one.opts[0]} {word}", "choice")
    for word, inner in getattr(thing, "commands", {}).items():
        yield from command(f"{name} {word}", inner)


def interface():
    yield from public("fewlabel", fewlabel)
    yield from command("$ fewlabel", typer.main.get_command(app))


def take(name):
    return "".join(f"{entry}\n" for entry in sorted({"stored": stored, "interface": interface}[name]()))


if __name__ == "__main__":
    for name in ("stored", "interface"):
        (CURRENT / f"{name}.txt").write_text(take(name), "utf-8")
