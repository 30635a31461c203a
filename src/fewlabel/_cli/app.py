"""The `fewlabel` program. Commands import NumPy and the rest only once they run, so help is instant."""

import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from fewlabel._cli import (
    compare_command,
    demo_command,
    density_command,
    embed_command,
    fill_command,
    label_command,
    predict_command,
    suggest_command,
    terminal,
)
from fewlabel._cli.option_groups import ungrouped
from fewlabel._errors import InputError
from fewlabel._io.run_guard import guarded_run

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    fill_command.fill,
    label_command.label,
    suggest_command.suggest,
    predict_command.predict,
    embed_command.embed,
    compare_command.compare,
    density_command.density,
    demo_command.demo,
):
    app.command()(ungrouped(command))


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
