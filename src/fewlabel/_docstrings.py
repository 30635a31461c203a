"""A parameter that several classes or methods share is described once, on their base."""

import re
from collections.abc import Iterable
from inspect import Parameter, cleandoc, signature
from typing import Any

_SECTION = re.compile(r"(?m)^(?=\w[\w ]*\n-+$)")
_ENTRY = re.compile(r"(?m)^(\w[\w, ]*).*\n(?: .*\n)+")
_LATER_SECTIONS = ("Parameters", "Attributes", "Returns", "Raises", "Notes", "Examples")


def sections_of(thing: Any) -> dict[str, str]:
    """Of its docstring, by their first lines, which they include."""
    return {part.partition("\n")[0]: part for part in _SECTION.split(cleandoc(thing.__doc__ or "") + "\n")}


def whole_docstring(thing: Any, parameters: dict[str, str], **added: Iterable[str]) -> str:
    """With an entry for each parameter that it takes, and the `added` entries under their titles."""
    own, taken = sections_of(thing), signature(thing).parameters
    parameters = parameters | entries_in("Parameters", [own])
    added["Parameters"] = [_with_default(parameters[n], taken[n].default) for n in taken if n in parameters]
    for title, texts in added.items():
        if text := "".join(dict.fromkeys(texts)):
            own[title] = f"{title}\n{'-' * len(title)}\n{text}"
    sections = [next(iter(own.values())), *filter(None, map(own.get, _LATER_SECTIONS))]
    return "\n\n".join(map(str.strip, sections))


def entries_in(title: str, docstrings: list[dict[str, str]]) -> dict[str, str]:
    """By name, the first entry under that title. One entry may describe several names."""
    found: dict[str, str] = {}
    for sections in docstrings:
        for entry in _ENTRY.finditer(sections.get(title, "")):
            for name in entry[1].strip().split(", "):
                found.setdefault(name, entry[0])
    return found


def _with_default(entry: str, default: Any) -> str:
    heading, _, text = entry.partition("\n")
    if default is Parameter.empty or not re.fullmatch(r"\w+ : (?!.*(default|optional)).*", heading):
        return entry
    return f"{heading}, default={default!r}".replace("'", '"') + f"\n{text}"
