"""`fewlabel suggest`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from fewlabel._cli import options, terminal


def suggest(
    path: options.TablePath,
    target: options.Target,
    count: Annotated[int, Option("-n", "--rows", metavar="N", min=1, help="How many rows to mark.")] = 20,
    output: options.Output = None,
    task: options.TaskChoice = None,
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
    """Mark the rows whose labels would teach the most.

    Writes NAME.suggested.EXT. It needs no labels to start, and adds the target column if there is none.
    """
    from fewlabel._cli.inputs import column_rules
    from fewlabel._cli.outputs import check_outputs, check_room, table_output
    from fewlabel._cli.suggesting import mark_rows
    from fewlabel._files.folders import list_parts
    from fewlabel._files.formats import read_table, write_table
    from fewlabel._files.table import ReadOptions

    table = read_table(path, ReadOptions(encoding, delimiter, sheet, header_row, expected=(target,)))
    output = table_output(output, list_parts(path), "suggested")
    check_outputs([output], list_parts(path).parts, force=force)
    check_room(table, output)
    rules = column_rules(table, ignore, keep, categorical, missing, decimal, day_first)

    marked, summary = mark_rows(
        table, target, rules, count, task=task.value if task else None, seed=seed, verbose=not quiet
    )

    notices = write_table(marked, output, verbose=not quiet)
    summary = replace(summary, output=str(output), notices=(*summary.notices, *notices))
    terminal.show(summary, as_json=json, quiet=quiet)
