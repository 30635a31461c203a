"""Self-contained pages: on how good a model is, on a search, and on a table's themes."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from fewlabel._arrays import Ints
from fewlabel._compute.machine import single_threaded_blas
from fewlabel._compute.progress import progress
from fewlabel._estimators.few_labels import FewLabelEstimator
from fewlabel._io.safe_writing import check_writable, replacing
from fewlabel._learn.model.conclusions import bound_for
from fewlabel._learn.themes import ThemeSpace
from fewlabel._messages import InputError, for_either
from fewlabel._persist.model_files import replacing_from
from fewlabel._report import quality, rows, workings
from fewlabel._report.quality import Axis, Chart
from fewlabel._report.row_map import row_map, theme_map, with_columns
from fewlabel._report.shown_rows import ShownRows, Subject, draw_shown_rows
from fewlabel._target.label_arrays import check_row_order
from fewlabel._verdict.finding import Finding
from fewlabel._verdict.judge import judge
from fewlabel._verdict.themes import ThemesSummary
from fewlabel._verdict.totals import Tally
from fewlabel._verdict.verdict import Verdict, total_figures
from fewlabel._wording import group_name, share, shortened
from fewlabel.priors._spaces import clipped, compact, raw
from fewlabel.risks import Mean

_USUAL_BOUNDS = (0.02, 0.05, 0.1, 0.2)
_LONGEST_SENTENCE = 900
# Text from the table has its quotes escaped, so only the templates' own anchors match.
_ANCHOR = re.compile(r' (?:id="|href="#)')
_OPTION = re.compile(r"`|\bfewlabel [a-z]+ ")


def report(
    model: Any, X: Any, y: Any, path: str | os.PathLike[str], *, links: Any = None, units: Any = None
) -> None:
    """Write an HTML page on how good a fitted model is, what it got wrong, and what to label next.

    The page needs no network. It quotes a few rows, so share it only with those who may see the table.

    Parameters
    ----------
    model : SpectralClassifier, SpectralRegressor or SpectralTagger
        Fitted or loaded.
    X, y : table and array-like
        As they were given to `fit`.
    path : str or path
        The page. A file that is there is replaced only once the new one is whole.
    links, units : optional
        As they were given to `fit`.

    Examples
    --------
    >>> import fewlabel
    >>> X = [[0.1], [0.3], [0.2], [0.4], [5.1], [5.3], [5.2], [5.4]]
    >>> y = ["low", None, "low", None, "high", None, "high", None]
    >>> model = fewlabel.SpectralClassifier(effort="fast").fit(X, y)
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     fewlabel.report(model, X, y, f"{folder}/report.html")
    """
    if not isinstance(model, FewLabelEstimator):
        raise InputError(
            "report takes a SpectralClassifier, SpectralRegressor or SpectralTagger, "
            f"got a {type(model).__name__}. For a pipeline, pass its last step and the X that this step sees."
        )
    if not model.__sklearn_is_fitted__():
        raise InputError("The model is not fitted. Call fit first.")
    check_row_order(X=X, y=y, units=units)
    write_report([Subject(model, X, y, links, units)], path)


def write_report(subjects: Sequence[Subject], path: str | os.PathLike[str]) -> None:
    """One page, with a part for each subject."""
    check_writable(path)
    with progress("Writing the report", 1, show=subjects[0].estimator.verbose), single_threaded_blas():
        targets, parts = map(list, zip(*map(_part, subjects), strict=True))
    parts[1:] = [_ANCHOR.sub(rf"\g<0>t{at}-", part) for at, part in enumerate(parts[1:], 2)]
    with replacing_from([each.estimator for each in subjects], path) as file:
        file.write(_render("report.html", targets=targets, parts=list(map(Markup, parts))).encode())


def write_finding(finding: Finding, target: str, source: str | None, path: Path) -> None:
    chart = Chart(Axis.over(0, max(finding.read, 5)), Axis.over(0, max(finding.found, 5)), [*finding.curve])
    part = _render("finding.html", finding=finding, target=target, source=source, chart=chart)
    with replacing(path) as file:
        file.write(_render("report.html", targets=[target], parts=[Markup(part)]).encode())


def write_themes(
    summary: ThemesSummary, space: ThemeSpace, members: Ints, names: list[str], source: str | None, path: Path
) -> None:
    with single_threaded_blas():
        page = _render("themes.html", **vars(summary), map=theme_map(space, members, names), source=source)
    with replacing(path) as file:
        file.write(page.encode())


def _part(subject: Subject) -> tuple[str, str]:
    """The target's name, and its verdict with the evidence. A section that does not apply is None."""
    sample = draw_shown_rows(subject)
    model, task, judges = sample.model, sample.task, sample.model.labeled.judges()
    placed, order = with_columns(sample.pool)
    if model.precedents and model.reader.layout.embedded:
        points = model.precedents.likeness(sample.pool.rows)
    else:
        points = compact(clipped(raw(placed))).points[np.argsort(order)]
    candidates, influence = workings.blended_candidates(sample), workings.influence(sample)
    ranked = [position for position, _, _ in influence.columns] if influence else sample.pool.layout.positions
    quoted, blanks = rows.worth_quoting(sample, ranked), sample.answers[sample.unlabeled]
    verdict = subject.verdict or _verdict_on_sample(sample, getattr(subject.y, "name", None))
    judged = verdict.error is not None  # Else no other figure on quality holds either.
    bounds = [bound_for(model, most) for most in _USUAL_BOUNDS if judged and task.names and len(blanks)]
    return verdict.target, _render(
        "target.html",
        {"amount": task.amount},
        subject=subject,
        sample=sample,
        verdict=verdict,
        n_judges=len(judges),
        n_labels=dict(zip(task.names, map(int, task.sum_of_labels(model.labeled.labels)), strict=False)),
        fillable=[(bound, bound.share_safe(blanks)) for bound in bounds],
        by_links=placed is not sample.pool,  # The rows have no columns.
        map=row_map(sample, points),
        curve=quality.learning_curve(sample, candidates) if judged else None,
        confusion=quality.confusion(model) if judged and task.name == "classify" else None,
        residuals=quality.residuals(judges) if judged and not task.names else None,
        calibration=quality.calibration(judges, task) if judged else None,
        influence=influence,
        priors=workings.weighted_priors(model.assessment.weights),
        spectrum=workings.spectrum(sample, candidates),
        doubts=rows.doubts(sample, points),
        next=rows.next_rows(sample, placed, order, quoted),
        examples=rows.examples(sample),
        unfamiliar=rows.unfamiliar_rows(sample, quoted),
    )


def _verdict_on_sample(sample: ShownRows, name: object) -> Verdict:
    model, risk, known = sample.model, sample.risk, sample.known
    target = name if isinstance(name, str) else model.origin.target if model.origin else "Labels"
    tally = Tally.of_sample(model, sample.answers[sample.unlabeled], len(known), int((~known).sum()))
    verdict = judge(model, tally, target)
    return replace(
        verdict,
        risk="balanced" if sample.classify and risk._traits().by_groups else verdict.risk,
        neglected_class=verdict.neglected_class if risk == Mean() else None,
    )


def _render(template: str, filters: Mapping[str, Any] | None = None, /, **values: Any) -> str:
    pages = Environment(
        loader=PackageLoader("fewlabel._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        filters or {},
        commas="{:,}".format,
        figures=total_figures,
        group_name=group_name,
        name=_isolated,
        sentence=_sentence,
        share=share,
        shortened=shortened,
        without_options=_without_options,
    )
    return pages.get_template(template).render(
        values, today=date.today(), file_name=lambda path: Path(path).name
    )


def _sentence(text: str) -> Markup:
    """One of the verdict's, with its options as both doors spell them, and its commands set as code."""
    escaped = str(escape(shortened(for_either(text), _LONGEST_SENTENCE)))
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escaped))


def _without_options(text: str) -> str:
    """For a reader who runs no commands: up to the first sentence or clause that names one, or an option."""
    if not (option := _OPTION.search(text)):
        return text
    ends = [each.start() for each in re.finditer(r"[.:;] |, but ", text[: option.start()])]
    sentences = [end for end in ends if text[end] == "."]
    return f"{text[: (sentences or ends)[-1]]}." if ends else text


def _isolated(text: object, most: int = 40) -> Markup:
    """A name from the table. <bdi> keeps one in Arabic or Hebrew from reordering the words around it."""
    return Markup("<bdi>{}</bdi>").format(shortened(text, most))
