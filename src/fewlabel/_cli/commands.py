"""The commands. Each imports its job, and with it NumPy, only once it runs, so that help is instant."""

import gc
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Argument, Option

from fewlabel._cli import terminal
from fewlabel._cli.pipes import piped
from fewlabel._jobs.declaring import Section
from fewlabel._jobs.options import (
    CompareOptions,
    DensityOptions,
    EmbedOptions,
    FileOptions,
    FillOptions,
    LabelOptions,
    PredictOptions,
    SuggestOptions,
    ThemesOptions,
    tasks_by_target,
)


def _path(metavar: str, help: str) -> Any:
    return Argument(metavar=metavar, help=help, readable=False)  # The job says why it cannot be read.


def _target(help: str) -> Any:
    return Option("--target", "-t", metavar="COL", help=help)


Table = Annotated[
    Path, _path("TABLE", "A file such as .csv, .xlsx, .parquet, .jsonl, .ris or .sav, or a folder of parts.")
]
_TARGET = "The column of labels. A blank cell has no label yet."
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.", rich_help_panel=Section.RUNNING)]


def fill(
    path: Table,
    target: Annotated[list[str], _target(f"{_TARGET} Repeatable.")],
    json: Json = False,
    **given: Any,
) -> None:
    """Fill in the blank cells of a column, and estimate the error.

    Writes NAME.filled.EXT. Correct or add labels there, and fill that file again.
    """
    targets = tasks_by_target(target, given.pop("task"))
    with _quick_imports():
        from fewlabel._fill.fill import fill_table

    filled = fill_table(path, targets, FillOptions.of(given))
    terminal.show(filled.verdict, filled.lines, in_json=json, quiet=given["quiet"])


def label(path: Table, target: Annotated[str, _target(_TARGET)], **given: Any) -> None:
    """Label rows on a page in your browser, while a model learns from them.

    It needs no labels to start, and no target column. Each answer is saved at once, and the same command
    resumes. Finish writes NAME.filled.EXT.
    """
    from fewlabel._label.server import PageServer
    from fewlabel._label.starting import open_labeling, working

    options = LabelOptions.of(given)
    with open_labeling(path, target, options.for_fill(), options.listed) as labeling:
        server = PageServer(labeling, options.port, lambda done: terminal.show(done.verdict, done.lines))
        for notice in labeling.notices:
            terminal.tell(f"Note: {notice}")
        terminal.say(f"Label at {server.address}")
        terminal.tell(f"Each answer is saved in {labeling.answers_path}. Press Ctrl+C to stop.")
        if options.browser:  # A browser that runs in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=[server.single_use_address()], daemon=True).start()
        with suppress(KeyboardInterrupt), working(labeling):
            server.run()


def suggest(path: Table, target: Annotated[str, _target(_TARGET)], json: Json = False, **given: Any) -> None:
    """Mark the rows whose labels would teach the most, or the likeliest of one class.

    Writes NAME.suggested.EXT. It needs no labels to start, and adds the target column if there is none.
    """
    from fewlabel._explore.suggest import suggest_table

    options = SuggestOptions.of(given)
    summary = suggest_table(path, target, options)
    terminal.show(summary, summary.lines(options), in_json=json, quiet=options.quiet)


def predict(
    model: Annotated[Path, _path("MODEL", "A file saved by `fill --model`.")],
    path: Table,
    target: Annotated[
        list[str] | None, _target("The column to fill or add. By default, each that the model learned.")
    ] = None,
    json: Json = False,
    **given: Any,
) -> None:
    """Label new rows with a saved model.

    Writes NAME.predicted.EXT. Columns are matched by name, and labels that the table has are kept. With -
    for TABLE or --output, CSV or JSON Lines are read from stdin or written to stdout.
    """
    with _quick_imports():
        from fewlabel._fill.predict import predict_table
        from fewlabel._verdict.printed import summary_lines

    with piped(path, given) as (table, on_files):
        summary = predict_table(model, table, target, PredictOptions.of(on_files)).verdict
        summary = summary if on_files["output"] == given["output"] else replace(summary, output="-")
        lines = summary_lines(summary, verbose=given["verbose"])
        terminal.show(summary, lines, in_json=json, quiet=given["quiet"])


def themes(path: Table, json: Json = False, **given: Any) -> None:
    """Find the themes among the rows, without labels.

    Writes NAME.themes.EXT with a column theme, and NAME.codebook.csv, which --classes reads.
    """
    with _quick_imports():
        from fewlabel._explore.themes import find_themes

    found = find_themes(path, ThemesOptions.of(given | {"codebook": given["codebook"] or True}))
    terminal.show(found.verdict, found.lines, in_json=json, quiet=given["quiet"])


def embed(path: Table, json: Json = False, **given: Any) -> None:
    """Describe each row by a few numbers, without labels.

    Writes NAME.embedded.EXT: the table, with the columns embed_1, embed_2 and so on.
    """
    from fewlabel._explore.embed import embed_table

    summary = embed_table(path, EmbedOptions.of(given))
    terminal.show(summary, summary.lines(), in_json=json, quiet=given["quiet"])


def compare(
    path: Table,
    embeddings: Annotated[
        list[Path] | None,
        _path("[EMBEDDING]...", "Each a .npy file or a table of numbers, with a row for each row of TABLE."),
    ] = None,
    json: Json = False,
    **given: Any,
) -> None:
    """Rank embeddings of a table's rows, without labels.

    Yours are ranked beside PCA and the built-in priors. With --target, a linear probe's error is shown too.
    """
    from fewlabel._explore.compare import compare_embeddings

    summary = compare_embeddings(path, embeddings or [], CompareOptions.of(given))
    terminal.show(summary, summary.lines(), in_json=json, quiet=given["quiet"])


def density(path: Table, json: Json = False, **given: Any) -> None:
    """Find unusual rows, or make synthetic ones.

    Writes NAME.density.EXT with a log_density column, in which unusual rows are lowest. With --sample it
    writes NAME.sample.EXT.
    """
    from fewlabel._explore.density import model_density

    summary = model_density(path, DensityOptions.of(given))
    terminal.show(summary, summary.lines(), in_json=json, quiet=given["quiet"])


def demo(
    page: Annotated[
        bool, Option("--label", help="Instead, open the labeling page on made-up tickets.")
    ] = False,
    json: Json = False,
    **given: Any,
) -> None:
    """Label 1,797 handwritten digits from 50, and check the result."""
    seed, quiet = LabelOptions.of(given).seed, given["quiet"]
    if page:
        from fewlabel._label.example_tickets import TOPICS, write_example

        with TemporaryDirectory(prefix="fewlabel-demo-") as folder:
            write_example(path := Path(folder, "tickets.csv"), seed)
            terminal.tell("These tickets are made up, and the demo's files are deleted when it stops.")
            label(path, "topic", output=True, classes=",".join(TOPICS), **given)
        terminal.tell("Now on your own table: fewlabel label TABLE --target COLUMN")
        return
    from fewlabel._fill.demo import fill_digits

    summary, lines = fill_digits(seed, verbose=not quiet)
    lines += ["", "Now on your own table: fewlabel fill TABLE --target COLUMN"]
    terminal.show(summary, lines, in_json=json, quiet=quiet)


def _some(options: type[FileOptions], *names: str) -> dict[str, Any]:
    return {name: options.declared()[name] for name in names}


# Each command in the order of `--help`, with the options that arrive in its `**given`.
COMMANDS: dict[Any, dict[str, Any]] = {
    fill: FillOptions.declared(),
    label: LabelOptions.declared(),
    suggest: SuggestOptions.declared(),
    predict: PredictOptions.declared(),
    themes: ThemesOptions.declared(),
    embed: EmbedOptions.declared(),
    compare: CompareOptions.declared(),
    density: DensityOptions.declared(),
    demo: _some(FillOptions, "seed", "quiet") | _some(LabelOptions, "browser", "port"),
}


@contextmanager
def _quick_imports() -> Iterator[None]:
    """On a small table, most of the time goes to importing.

    Modules last as long as the process, so the garbage collector skips them: now, later and at exit.
    """
    collecting, loaded = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > loaded:
            gc.freeze()
        if collecting:
            gc.enable()
