"""`fewlabel predict`."""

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
    scheduler: options.Scheduler = None,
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
    from fewlabel._cli.job import open_job
    from fewlabel._cli.predicting import load_predictor, needed_columns, predict_table, target_name
    from fewlabel._files.table import ReadOptions

    model = load_predictor(model_path)
    model.memory, model.device = memory, device or "cpu"
    with open_job(
        path,
        ReadOptions(
            encoding, delimiter, sheet, header_row, needed_columns(model), target_name(model, target)
        ),
        output,
        "predicted",
        other_inputs=[model_path],
        force=force,
        memory=memory,
        device=device,
        scheduler=scheduler,
        verbose=not quiet,
    ) as job:
        summary = predict_table(job, model, target, min_confidence)
    terminal.show(summary, as_json=json, quiet=quiet)
