"""`fewlabel predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewlabel._cli import options, terminal


def predict(
    model_path: Annotated[
        Path, Argument(metavar="MODEL", help="A file saved by `fill --model`.", readable=False)
    ],
    path: options.TablePath,
    output: options.Output = None,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COL", help="The column to fill or add. By default, the model's."),
    ] = None,
    min_confidence: options.MinConfidence = None,
    memory: options.Memory = "2GB",
    device: options.Device = None,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    header_row: options.HeaderRow = None,
) -> None:
    """Label new rows with a saved model.

    Writes NAME.predicted.EXT. Columns are matched by name, and labels that the table has are kept.
    """
    from fewlabel._cli.outputs import check_outputs, check_room, table_output
    from fewlabel._cli.predicting import load_predictor, needed_columns, predict_table
    from fewlabel._files.formats import read_table, write_table
    from fewlabel._files.table import ReadOptions

    model = load_predictor(model_path)
    table = read_table(path, ReadOptions(encoding, delimiter, sheet, header_row, needed_columns(model)))
    output = table_output(output, path, "predicted")
    check_outputs([output], [path, model_path], force=force)
    check_room(table, output)

    model.memory, model.device, model.verbose = memory, device or "cpu", not quiet
    predicted, summary = predict_table(model, table, target, min_confidence)

    notices = write_table(predicted, output, verbose=not quiet)
    summary = replace(summary, output=str(output), notices=(*summary.notices, *notices))
    terminal.show(summary, as_json=json, quiet=quiet)
