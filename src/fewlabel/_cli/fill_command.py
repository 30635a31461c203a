"""`fewlabel fill`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from fewlabel._cli import option_groups, options
from fewlabel._errors import InputError


def fill(
    path: options.TablePath,
    target: options.Target,
    output: options.Output = None,
    task: options.TaskChoice = None,
    unit: Annotated[
        str | None,
        Option(
            metavar="COL", help="Rows that share it, such as one patient's visits, are held out together."
        ),
    ] = None,
    min_confidence: options.MinConfidence = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Also save the model, for `predict`.", readable=False)
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page with plots.", readable=False)
    ] = None,
    groups: options.Groups = None,
    risk: options.RiskName = options.RiskValue.mean,
    outliers: options.Outliers = 0.0,
    edges: options.Edges = None,
    id_column: options.NodeId = None,
    effort: options.EffortChoice = options.EffortValue.default,
    seed: options.Seed = 0,
    *,
    resources: option_groups.Resources,
    results: option_groups.Results,
    columns: option_groups.Columns,
    files: option_groups.Files,
) -> None:
    """Fill in the blank cells of one column, and estimate the error.

    Writes NAME.filled.EXT. Correct or add labels there, and fill that file again.
    """
    from fewlabel._persist.model_files import save
    from fewlabel._workflows.filling.fill import write_page
    from fewlabel._workflows.filling.fit import fit_table
    from fewlabel._workflows.filling.risk_choice import RiskChoice
    from fewlabel._workflows.filling.summary import summarize
    from fewlabel._workflows.filling.summary_text import fill_lines
    from fewlabel._workflows.passes.opening import open_job
    from fewlabel._workflows.passes.outputs import check_report
    from fewlabel._workflows.roles.edges import check_graph_options, read_graph

    check_graph_options(edges, id_column, model)
    if edges and resources.scheduler:
        raise InputError("--edges needs the whole graph in one process. Leave out --scheduler.")
    check_report(report)
    with open_job(
        path,
        files.reading(target),
        output,
        "filled",
        resources,
        results,
        other_inputs=[edges],
        other_outputs=[model, report],
    ) as job:
        graph = None
        if edges:
            job, nodes = job.in_memory()
            graph = read_graph(nodes, id_column or "", edges, files.encoding)
        fitted = fit_table(
            job,
            target,
            columns.rules(job.source.empty),
            task=task.value if task else None,
            unit=unit,
            graph=graph,
            choice=RiskChoice(risk.value, outliers, groups or ()),
            min_confidence=min_confidence,
            settings={
                "effort": effort.value,
                "memory": resources.memory,
                "device": resources.device or "cpu",
            },
            seed=seed,
        )
        counts, notices = fitted.filler.fill(job)

    summary = summarize(fitted, counts)
    if model is not None:
        save(fitted.fits.model, model)
    if report is not None:
        write_page(fitted, summary, report, path.absolute().name)
    summary = replace(
        summary,
        output=str(job.output),
        model=str(model) if model else None,
        report=str(report) if report else None,
        notices=(*summary.notices, *notices),
    )
    results.show(summary, fill_lines(summary))
