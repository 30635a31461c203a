"""MkDocs hooks. The README is the home page and its last table the menu; `__all__` gives the API pages."""

import inspect
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import reference
from mkdocs.structure.files import File, Files
from typer.main import get_command

import fewlabel
from fewlabel._cli.app import app

README = Path(__file__).parents[2] / "README.md"


def on_config(config: Any) -> None:
    rows = re.findall(r"^\| (.+?) \| (.*\]\(docs/.*) \|$", README.read_text("utf-8"), re.MULTILINE)
    menu = {title: re.findall(r"\]\(docs/([^)#]+)", links) for title, links in rows}
    for page in sorted(Path(config.docs_dir).glob("*.md")):
        if not any(page.name in pages for pages in menu.values()):
            # `benchmarks-scale.md` goes where `benchmarks.md` is.
            parent = f"{page.stem.partition('-')[0]}.md"
            title = next((title for title, pages in menu.items() if parent in pages), "More")
            menu.setdefault(title, []).append(page.name)
    api = [{title: path} for path, (title, _) in _api_pages().items()]
    config.nav = [{"Home": "index.md"}, *({title: pages} for title, pages in menu.items()), {"API": api}]


def on_files(files: Files, config: Any) -> None:
    pages = {path: text for path, (_, text) in _api_pages().items()}
    pages["index.md"] = README.read_text("utf-8").replace("](docs/", "](")
    for path, text in pages.items():
        files.append(File.generated(config, path, content=text))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """A public name in backticks becomes a link to its entry."""
    here = page.file.src_uri

    def link(match: re.Match[str]) -> str:
        if match["name"] not in _addresses():
            return match[0]
        address = posixpath.relpath(_addresses()[match["name"]], posixpath.dirname(here) or ".")
        return f"[{match[0]}]({address})"

    if here == "api.md":
        markdown += _index()
    if here == "commands.md":
        markdown += "\n".join(_options())
    code_block, heading, other_link = r"^```(?s:.*?)^```", r"^#.*", r"\[[^\]\n]*\]\("
    name = r"`(?P<name>[\w.]+)(?:\([^`]*\))?`(?! : )"
    return re.sub(f"(?m){code_block}|{heading}|{other_link}|{name}|`[^`]*`", link, markdown)


def _page_of(name: str) -> str:
    return f"api/{name.partition('.')[0]}.md"


@cache
def _addresses() -> dict[str, str]:
    """A plain word, such as `fill`, may mean a command or a parameter, so it needs its module."""
    found = {name: f"api/results.md#{name}" for name in reference.result_classes()}
    for name in reference.public_objects():
        short = name.rpartition(".")[2]
        spellings = [f"fewlabel.{name}", *(one for one in (name, short) if re.search(r"[A-Z_.]", one))]
        found |= dict.fromkeys(spellings, f"{_page_of(name)}#{name}")
    return found


@cache
def _api_pages() -> dict[str, tuple[str, str]]:
    """By path, the title and text: a page for each function, class and module of `fewlabel`."""
    pages = {}
    for name in sorted(fewlabel.__all__, key=_order):
        thing = getattr(fewlabel, name)
        if inspect.ismodule(thing):
            blocks = [f"# `{name}`", reference.docstring(thing)]
            for own in thing.__all__:
                path = f"{name}.{own}"
                blocks += reference.markdown(path, getattr(thing, own), 2, called_as=path)
        else:
            blocks = list(reference.markdown(name, thing, 1, called_as=f"fewlabel.{name}"))
        pages[_page_of(name)] = name, "\n\n".join(blocks)
    blocks = ["# Results", "Functions and estimators give these objects. Their classes are not for import."]
    for name, thing in sorted(reference.result_classes().items()):
        blocks += reference.markdown(name, thing, 2, called_as=None)
    return pages | {"api/results.md": ("Results", "\n\n".join(blocks))}


def _index() -> str:
    lines = ["", "| Name | Summary |", "|---|---|"]
    for name in sorted(fewlabel.__all__, key=_order):
        summary = reference.docstring(getattr(fewlabel, name)).partition("\n\n")[0].replace("\n", " ")
        lines.append(f"| [`{name}`]({_page_of(name)}) | {summary} |")
    return "\n".join(lines)


def _options() -> Iterator[str]:
    """What `--help` says, as a table for each command."""
    program = get_command(app)
    for name, command in program.commands.items():
        context = command.context_class(command, info_name=name)
        yield from (
            "",
            "",
            f"## `fewlabel {name}`",
            "",
            command.help,
            "",
            "| Option | Meaning |",
            "|---|---|",
        )
        for option in command.params:
            usage, meaning = option.get_help_record(context)
            yield f"| `{usage}` | {meaning} |"


def _order(name: str) -> tuple[bool, bool, str]:
    """Functions, then classes, then modules."""
    thing = getattr(fewlabel, name)
    return inspect.ismodule(thing), inspect.isclass(thing), name
