"""`fewlabel density`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from fewlabel._cli import option_groups, options
from fewlabel._errors import InputError

Columns = Annotated[
    list[str] | None, Option(metavar="A,B", help="The columns to model. By default, all that hold numbers.")
]
Plot = Annotated[Path | None, Option(metavar="FILE.png", help="Also draw the density.", readable=False)]
Sample = Annotated[
    int | None, Option(metavar="N", min=1, max=10**8, help="Write N synthetic rows instead of the table.")
]


def density(
    path: options.TablePath,
    columns: Columns = None,
    output: options.Output = None,
    plot: Plot = None,
    sample: Sample = None,
    seed: options.Seed = 0,
    *,
    results: option_groups.Results,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    decimal: options.Decimal = None,
    files: option_groups.Files,
) -> None:
    """Find unusual rows, or make synthetic ones.

    Writes NAME.density.EXT with a log_density column, in which unusual rows are lowest. With --sample it
    writes NAME.sample.EXT.
    """
    from fewlabel._io.folders import list_parts
    from fewlabel._io.formats import read_table, write_table
    from fewlabel._workflows.passes.outputs import check_outputs, check_room, table_output
    from fewlabel._workflows.unlabeled.densities import fit_table

    if plot is not None and plot.suffix.lower() != ".png":
        raise InputError(f"--plot writes a PNG image, so {plot} must end in .png.")
    table = read_table(path, files.reading())
    output = table_output(output, list_parts(path), "sample" if sample else "density")
    check_outputs([output, plot], list_parts(path).parts, force=results.force)
    if not sample:
        check_room(table, output)
    rules = option_groups.Columns(ignore, columns, None, missing, decimal).rules(table)

    fitted = fit_table(table, rules, seed=seed, verbose=results.verbose)

    notices: list[str] = [*write_table(fitted.synthetic(sample, seed) if sample else fitted.scored(), output)]
    notices += fitted.draw(plot) if plot else []
    summary = replace(fitted.summary(), output=str(output), plot=str(plot) if plot else None, sampled=sample)
    results.show(replace(summary, notices=(*summary.notices, *notices)))
