"""`fewlabel suggest`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from fewlabel._cli import option_groups, options


def suggest(
    path: options.TablePath,
    target: options.Target,
    count: Annotated[int, Option("-n", "--rows", metavar="N", min=1, help="How many rows to mark.")] = 20,
    output: options.Output = None,
    task: options.TaskChoice = None,
    seed: options.Seed = 0,
    *,
    results: option_groups.Results,
    columns: option_groups.Columns,
    files: option_groups.Files,
) -> None:
    """Mark the rows whose labels would teach the most.

    Writes NAME.suggested.EXT. It needs no labels to start, and adds the target column if there is none.
    """
    from fewlabel._io.folders import list_parts
    from fewlabel._io.formats import read_table, write_table
    from fewlabel._workflows.passes.outputs import check_outputs, check_room, table_output
    from fewlabel._workflows.unlabeled.suggesting import mark_rows

    table = read_table(path, files.reading(target))
    output = table_output(output, list_parts(path), "suggested")
    check_outputs([output], list_parts(path).parts, force=results.force)
    check_room(table, output)
    rules = columns.rules(table)

    marked, summary = mark_rows(
        table, target, rules, count, task=task.value if task else None, seed=seed, verbose=results.verbose
    )

    notices = write_table(marked, output, verbose=results.verbose)
    summary = replace(summary, output=str(output), notices=(*summary.notices, *notices))
    results.show(summary)
