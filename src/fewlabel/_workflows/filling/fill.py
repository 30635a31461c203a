"""`fewlabel.fill`."""

from pathlib import Path

from fewlabel._estimators.few_labels import fitted_model
from fewlabel._report.contents import Context
from fewlabel._report.page import write_report
from fewlabel._report.wording import group_name
from fewlabel._workflows.filling.fit import Fitted
from fewlabel._workflows.filling.summary import FillSummary


def write_page(fitted: Fitted, summary: FillSummary, path: Path, source: str) -> None:
    problem = fitted.problem
    context = Context(
        target=summary.target,
        source=source,
        n_rows=fitted.n_rows,
        row_numbers=fitted.table.rows,
        warnings=summary.warnings,
        notices=summary.notices,
        label_checker=fitted_model(fitted.fits.judge),
        plain_error=summary.plain_error,
        plain_scores={group_name(each.group): each.plain_score for each in summary.groups},
    )
    y = problem.target.values
    write_report(fitted.fits.model, problem.X, y, path, context, links=problem.links, units=problem.units)
