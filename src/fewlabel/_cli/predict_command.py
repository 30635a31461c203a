"""`fewlabel predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewlabel._cli import option_groups, options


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
    *,
    resources: option_groups.Resources,
    results: option_groups.Results,
    files: option_groups.Files,
) -> None:
    """Label new rows with a saved model.

    Writes NAME.predicted.EXT. Columns are matched by name, and labels that the table has are kept.
    """
    from fewlabel._workflows.filling.predict import load_predictor, needed_columns, predict_table, target_name
    from fewlabel._workflows.passes.opening import open_job

    model = load_predictor(model_path)
    model.memory, model.device = resources.memory, resources.device or "cpu"
    with open_job(
        path,
        files.reading(target_name(model, target), needed_columns(model)),
        output,
        "predicted",
        resources,
        results,
        other_inputs=[model_path],
    ) as job:
        summary = predict_table(job, model, target, min_confidence)
    results.show(summary)
