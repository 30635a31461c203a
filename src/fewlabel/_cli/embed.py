"""`fewlabel embed`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from fewlabel._cli import options, terminal


class Method(StrEnum):
    gaussian = "gaussian"
    laplace = "laplace"
    matern = "matern"
    linear = "linear"
    neighbors = "neighbors"
    clusters = "clusters"
    views = "views"
    scarf = "scarf"
    vicreg = "vicreg"
    barlow_twins = "barlow-twins"
    spectral_contrastive = "spectral-contrastive"
    global_contrastive = "global-contrastive"
    reconstruction = "reconstruction"


_METHODS = (
    "A kernel: gaussian, laplace, matern, linear, neighbors, clusters or views. Or, with PyTorch, a network: "
    "scarf, vicreg, barlow-twins, spectral-contrastive, global-contrastive or reconstruction."
)


def embed(
    path: options.TablePath,
    output: options.Output = None,
    dims: Annotated[int, Option(metavar="D", min=1, max=256, help="How many numbers for each row.")] = 16,
    method: Annotated[Method, Option(metavar="NAME", help=_METHODS)] = Method.gaussian,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw a map, as .png, .svg or .pdf.", readable=False)
    ] = None,
    color: Annotated[
        str | None, Option(metavar="COL", help="Color the map by this column, and do not learn from it.")
    ] = None,
    memory: options.Memory = "2GB",
    device: options.Device = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    categorical: options.Categorical = None,
    missing: options.Missing = None,
    decimal: options.Decimal = None,
    day_first: options.DayFirst = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    header_row: options.HeaderRow = None,
) -> None:
    """Describe each row by a few numbers, without labels.

    Writes NAME.embedded.EXT: the table, with the columns embed_1, embed_2 and so on.
    """
    from fewlabel._cli.embedding import check_plot, draw_map, embed_table
    from fewlabel._cli.inputs import column_rules
    from fewlabel._cli.job import open_job
    from fewlabel._files.table import ReadOptions

    check_plot(plot, color, dims)
    with open_job(
        path,
        ReadOptions(encoding, delimiter, sheet, header_row, (color,) if color else (), color),
        output,
        "embedded",
        other_outputs=[plot],
        force=force,
        memory=memory,
        device=device,
        scheduler=scheduler,
        verbose=not quiet,
    ) as job:
        rules = column_rules(job.source.empty, ignore, keep, categorical, missing, decimal, day_first)
        color = None if color is None else job.source.empty.require(color, "--color")
        settings = {"memory": memory} | ({"device": device} if device else {})
        embedded = embed_table(job, rules, color, method.value, dims, settings, seed)

    summary = embedded.summary
    if plot is not None:
        notices = draw_map(embedded, rules, color, plot, seed)
        summary = replace(summary, plot=str(plot), notices=(*summary.notices, *notices))
    terminal.show(summary, as_json=json, quiet=quiet)
