"""The `fewlabel` program: flags made from the declared options, their help, and how a run ends."""

import inspect
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import wraps
from typing import Annotated, Any, get_origin

import typer
from typer.core import TyperCommand, TyperOption

from fewlabel._cli import terminal
from fewlabel._cli.commands import COMMANDS
from fewlabel._io.safe_writing import guarded_run
from fewlabel._jobs.declaring import Option, Section
from fewlabel._messages import InputError, for_command


def _flag(name: str, option: Option) -> inspect.Parameter:
    """The parameter from which Typer makes the option's flag. The job checks the value."""
    kind, flag = option.kind, for_command(f"`{name}=`")
    is_switch, repeatable = kind.typed_as is bool, get_origin(kind.typed_as) is list
    if is_switch and option.default is not False:
        flag += "/" + for_command(f"`{name}=False`")
    described = typer.Option(
        *filter(None, [flag, option.short]),
        metavar=kind.metavar,
        help=for_command(option.help) + " Repeatable." * (option.default == ()),
        show_default=bool(option.default) and not is_switch,
        readable=False,
        rich_help_panel=option.section,
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if repeatable else option.default,
        annotation=Annotated[kind.typed_as | None, described],
    )


def _with_flags(command: Callable[..., None], options: Mapping[str, Option]) -> Callable[..., None]:
    """`command` as Typer needs it, with a parameter for each option in place of `**given`."""

    @wraps(command)
    def run(**given: Any) -> None:
        if "output" in given:  # A command always writes its result.
            given["output"] = given["output"] or True
        command(**given)

    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters = [*own, *map(_flag, options, options.values())]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(run)["__signature__"] = inspect.Signature(parameters)
    return run


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Lists the options under their sections' headings."""
        sections: dict[str, list[Any]] = {title: [] for title in ("Arguments", *Section)}
        for each in self.get_params(ctx):
            title = "Arguments" if each.param_type_name == "argument" else Section.MAIN
            title = (
                Section.RUNNING if each.name == "help" else getattr(each, "rich_help_panel", None) or title
            )
            sections[title].append(each.get_help_record(ctx))
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuses two values for an option that takes one. Typer would keep the last and drop the other."""
        collecting = copy(self)
        collecting.params = list(map(copy, self.params))
        single = [each for each in collecting.params if isinstance(each, TyperOption) and not each.multiple]
        for option in single:
            option.multiple = True
        given = collecting.make_parser(ctx).parse_args(list(args))[0]
        for option in single:
            if len(values := dict.fromkeys(given.get(option.name or "", ()))) > 1:
                name, got = max(option.opts, key=len), " and ".join(map(repr, values))
                raise InputError(
                    f"{name} and {option.secondary_opts[0]} contradict each other. Give one of them."
                    if option.secondary_opts
                    else f"{name} takes one value here, but got {got}. Give it once."
                )
        return super().parse_args(ctx, args)


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": terminal.WIDEST},
)
for command, declared in COMMANDS.items():
    app.command(cls=_Command)(_with_flags(command, declared))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        terminal.say(f"fewlabel {version('fewlabel')}")
        raise typer.Exit


@app.callback(epilog="Start with: fewlabel fill TABLE --target COLUMN")
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Fill in a table's missing labels from a few known ones, and say how far to trust them."""


def main(arguments: Sequence[str] | None = None) -> None:
    # Python's default on these is to die without unwinding, which would leave scratch files behind.
    endings = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    earlier = {each: signal.getsignal(each) for each in endings if signal.getsignal(each) != signal.SIG_IGN}
    for each in earlier:
        signal.signal(each, lambda number, frame: sys.exit(128 + number))
    try:
        with guarded_run() as run:
            app(arguments, prog_name="fewlabel")
    except InputError as error:
        terminal.tell(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        terminal.tell(
            f"Error: this machine ran out of memory. Try fewer rows or columns.{run.what_was_written()}"
        )
        sys.exit(1)
    except OSError as error:  # Files explain their own, so this is stdout or the like.
        where = f" ({error.filename})" if error.filename else ""
        terminal.tell(f"Error: {error.strerror or error}{where}.{run.what_was_written()}")
        sys.exit(1)
    finally:
        terminal.drop_unprintable()
        for each, handler in earlier.items():
            signal.signal(each, handler)
