"""`fewlabel compare`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewlabel._cli import option_groups, options
from fewlabel._errors import InputError

Embeddings = Annotated[
    list[Path] | None,
    Argument(
        metavar="[EMBEDDING]...",
        help="Each a .npy file or a table of numbers, with a row for each row of TABLE.",
        readable=False,
    ),
]
Target = Annotated[
    str | None,
    Option("--target", "-t", metavar="COL", help="The column of labels. It is not used as a feature."),
]
Labels = Annotated[int, Option(metavar="N", min=2, max=2000, help="How many labels you plan to have.")]
Plot = Annotated[Path | None, Option(metavar="FILE.png", help="Also draw the comparison.", readable=False)]


def compare(
    path: options.TablePath,
    embeddings: Embeddings = None,
    target: Target = None,
    task: options.TaskChoice = None,
    labels: Labels = 200,
    plot: Plot = None,
    seed: options.Seed = 0,
    *,
    results: option_groups.Results,
    columns: option_groups.Columns,
    files: option_groups.Files,
) -> None:
    """Rank embeddings of a table's rows, without labels.

    Yours are ranked beside PCA and the built-in priors. With --target, a linear probe's error is shown too.
    """
    from fewlabel._io.atomic import replacing
    from fewlabel._io.formats import read_table
    from fewlabel._workflows.passes.outputs import check_outputs
    from fewlabel._workflows.unlabeled.comparing import compare_embeddings

    if plot is not None and plot.suffix.lower() != ".png":
        raise InputError(f"--plot writes a PNG image, so {plot} must end in .png.")
    embeddings = embeddings or []
    table = read_table(path, files.reading(target))
    check_outputs([plot], [path, *embeddings], force=results.force)
    rules = columns.rules(table)

    summary = compare_embeddings(
        table,
        embeddings,
        None if target is None else table.require(target, "--target"),
        rules,
        task=task.value if task else None,
        labels=labels,
        seed=seed,
        verbose=results.verbose,
    )

    if plot is not None:
        from fewlabel._report.plots.compare_plot import plot_comparison

        with replacing(plot) as file:
            plot_comparison(summary.ranking, summary.labels, file)
        summary = replace(summary, plot=str(plot))
    results.show(summary)
