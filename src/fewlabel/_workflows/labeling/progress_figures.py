"""What the page says of a fit: how wrong, how many of each, how much is safe, and whether to go on."""

from dataclasses import dataclass

from fewlabel._workflows.labeling.answers_file import Estimate
from fewlabel._workflows.labeling.outlook import Outlook


@dataclass(frozen=True)
class Figures:
    estimate: Estimate | None
    baseline_error: float | None


def figures_of(outlook: Outlook, max_error: float) -> Figures:
    estimate = outlook.estimate()
    return Figures(estimate, outlook.fit.model.assessment.baseline_error if estimate else None)
