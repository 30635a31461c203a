"""Fitting each target on the sample, and all that the fit can tell the user."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, issparse

from fewlabel import risks
from fewlabel._arrays import Bools, Ints
from fewlabel._columns.cells import quoted, read_cells
from fewlabel._columns.column_types import TypeInference
from fewlabel._columns.frame import as_frame, plain_array
from fewlabel._columns.rules import ColumnRules
from fewlabel._estimators.few_labels import FewLabelEstimator, fitted_model
from fewlabel._estimators.tagger import ESTIMATORS
from fewlabel._fill.audit import Audit, check_room, wrong_labels
from fewlabel._fill.filler import Filler, suited_options
from fewlabel._fill.new_rows import added_clusters, cluster_warnings
from fewlabel._fill.ties import find_ties
from fewlabel._fill.writing import Speller
from fewlabel._io.conversion import as_text
from fewlabel._io.table import Table
from fewlabel._jobs.added_columns import why_tags
from fewlabel._jobs.features import read_units
from fewlabel._jobs.labels import LabelColumn, LabelReader
from fewlabel._jobs.options import FillOptions
from fewlabel._jobs.prompting import Replies
from fewlabel._jobs.sample import Sample
from fewlabel._learn.assess.error_bound import ErrorBound
from fewlabel._learn.model.conclusions import most_doubtful
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._learn.model.ratings import OnScale
from fewlabel._learn.model.row_reader import SharedTable
from fewlabel._learn.select.training import IDLE_WEIGHTS, idle_weights
from fewlabel._messages import InputError, Notice, silenced, with_code
from fewlabel._report.shown_rows import Subject
from fewlabel._target.label_arrays import named_groups
from fewlabel._target.label_style import Origin
from fewlabel._target.target_column import Target, class_keys, label_cells, read_target
from fewlabel._verdict.grouping import Group
from fewlabel._verdict.judge import judge
from fewlabel._verdict.totals import Tally, sums_by_group
from fewlabel._verdict.verdict import GROUP_RISKS, Asked, DoubtfulLabel, NewCluster, Verdict
from fewlabel._wording import listed

_ALWAYS_ALLOWED_GROUPS, _COPIES_NAMED = 10, 3


@dataclass(frozen=True, eq=False)
class FittedTarget:
    sample: Sample
    read: LabelReader
    labels: LabelColumn
    target: Target
    options: FillOptions  # those that suit its task
    X: Any  # the columns, or the links where no column is usable
    links: csr_array | None  # to blend with the columns
    units: Ints | None
    estimator: FewLabelEstimator
    plain: FittedModel | None  # for the mean error, if `estimator` is not
    replies: Replies | None = None  # of a language model
    asked: Asked | None = None

    @property
    def model(self) -> FittedModel:
        return fitted_model(self.estimator)

    @cached_property
    def label_checker(self) -> FittedModel:
        """Whose doubts count. A fit that favours small classes would doubt right labels of large ones."""
        model = self.plain if self.plain and _serves_classes(self.options, self.target) else self.model
        if (first := self.labels.added.first_labels()) is None:
            return model
        settled = [first[row] is not None for row in model.labeled.positions]  # They had their second look.
        return replace(model, labeled=replace(model.labeled, doubt=np.where(settled, 0, model.labeled.doubt)))

    @cached_property
    def filler(self) -> Filler:
        """For the table that it was fitted on."""
        sample = self.sample
        options = self.options
        speller = Speller(self.model.task, self.target.style, self.read)
        columns = {} if issparse(self.X) else {name: name for name in self.X.column_names}
        links = sample.graph.links if sample.graph else None
        audit = Audit.of(self.label_checker, sample.table) if options.audit else None
        return Filler(
            self.model, speller, columns, links, options, sample.grouping, True, audit, self.replies
        ).prepared()

    def verdict_on_fills(self, tally: Tally) -> Verdict:
        """The fit has read every label already, so the `tally` of the pass that filled has added up none."""
        model, (names, at) = self.model, self._groups
        sums = sums_by_group(model.task, names, (model.labeled.labels, at), (model.no_answers(), at[:0]))
        clusters = added_clusters(self.filler, self.sample.table, self.labels, tally.blank)
        return self.verdict(Tally(sums=sums) + tally, self.filler.bound, clusters)

    def verdict(
        self, tally: Tally, bound: ErrorBound | None = None, clusters: Sequence[NewCluster] = ()
    ) -> Verdict:
        """`tally` is over the whole table."""
        sample, model, options, graph = self.sample, self.model, self.options, self.sample.graph
        groups = [self._groups[0][at] for at in self._groups[1]]
        found = judge(
            model,
            tally,
            self.read.name,
            by=sample.grouping,
            label_groups=groups,
            bound=bound,
            plain=self.plain,
        )
        warnings = [*self.labels.warnings, *self.target.warnings, *(graph.warnings if graph else ())]
        # The estimators' remedy for idle weights is an argument that `fill` lacks.
        warnings += [idle_weights() if with_code([each], IDLE_WEIGHTS) else each for each in found.warnings]
        notices = [*sample.table.notices, *self.labels.notices(tally), *self.target.notices, *found.notices]
        if len(sample.table) < sample.n_rows - self.read.survey.continuing.n_rows:
            notices.append(
                f"The model was fitted on every labeled row and a sample of {(~self.labels.given).sum():,} "
                "of the others. Notes on the columns are about those rows."
            )
        notices += graph.notices if graph else ()
        if (hints := sample.hints) and self.target.task != "classify":
            text = f"`hints=` is for classes, so {self.read.name!r} has {quoted(hints)} as plain columns."
            notices.append(Notice("hints-unread", text))
        notices += self._conflicting_copies()
        if issparse(self.X):
            notices.append("No other column is usable, so the predictions come from the links alone.")
        return replace(
            found,
            task_reason=self.target.reason + ", taken in order" * isinstance(model.predictor.scores, OnScale),
            links=graph.links.nnz // 2 if graph else None,
            risk=options.risk,
            outliers=options.outliers,
            llm=self.asked,
            new_clusters=tuple(clusters),
            doubtful=self._doubtful_labels(),
            wrong_labels=wrong_labels(self.label_checker, found.baseline_error) if options.audit else None,
            warnings=(*warnings, *cluster_warnings(clusters)),
            notices=tuple(each for each in notices if each not in warnings),
        )

    def subject(self, verdict: Verdict, source: str | None) -> Subject:
        """For the report. `source` is the file's name."""
        fitted_on = self.X, self.target.values, self.links, self.units
        return Subject(
            self.estimator, *fitted_on, verdict, self.sample.table.rows, self.label_checker, source
        )

    @cached_property
    def _groups(self) -> tuple[list[Group], Ints]:
        """Those of `by=`, and each label's index among them."""
        names, at = self.sample.grouping(self.sample.table)
        return names, at[self.model.labeled.positions]

    def _conflicting_copies(self) -> list[Notice]:
        """Copies are held out together, except where most rows have one and so may well disagree."""
        labeled, columns = self.model.labeled, self.model.reader.featurizer.columns
        if labeled.units is None or issparse(self.X):
            return []
        labeled = labeled[np.bincount(labeled.units)[labeled.units] > 1]
        cells = (
            as_text(self.X[each.name].take(labeled.positions)).to_pylist() for each in columns if each.used
        )
        copies: dict[tuple[str, ...], list[int]] = {}
        for at, row in enumerate(zip(*cells, strict=True)):
            copies.setdefault(row, []).append(at)
        # Of each set, a row for each label.
        sets = ({labeled.labels[at].tobytes(): at for at in own[::-1]}.values() for own in copies.values())
        numbers = self.sample.table.rows[labeled.positions]
        named = [" and ".join(str(numbers[at]) for at in sorted(own)[:2]) for own in sets if len(own) > 1]
        text = f"Identical rows have different labels: rows {listed(named, _COPIES_NAMED)}. Check them."
        return [Notice("conflicting-copies", text)] * bool(named)

    def _doubtful_labels(self) -> tuple[DoubtfulLabel, ...]:
        model = self.label_checker
        labeled, doubted = model.labeled, most_doubtful(model.labeled)
        differs = labeled.held_out[doubted] != labeled.labels[doubted]
        doubted = doubted[differs if differs.ndim == 1 else differs.any(axis=1)]
        rows = labeled.positions[doubted]
        given = as_text(self.labels.column.take(rows)).to_pylist()
        likelier = as_text(model.task.spell(labeled.held_out[doubted], self.target.style)).to_pylist()
        return tuple(
            DoubtfulLabel(int(self.sample.table.rows[row]), typed.strip(), value, round(float(doubt), 3))
            for row, typed, value, doubt in zip(rows, given, likelier, labeled.doubt[doubted], strict=True)
        )


def fit_targets(sample: Sample, options: FillOptions) -> list[FittedTarget]:
    """Every target's labels are checked before any is fitted, and the columns are encoded once for all."""
    labels = [read(sample.table) for read in sample.readers]
    targets = [
        checked_target(sample.table, *each, options) for each in zip(sample.readers, labels, strict=True)
    ]
    own_options = suited_options(
        options, {each.name: own.task for each, own in zip(labels, targets, strict=True)}
    )
    shared = SharedTable(sample.X, np.stack([each.given for each in labels])) if len(labels) > 1 else None
    fits = [
        _fit(sample, shared, *each) for each in zip(sample.readers, labels, targets, own_options, strict=True)
    ]
    for fit, ties in zip(fits, find_ties({fit.read.name: fit.model for fit in fits}).values(), strict=True):
        if ties and fit.model.origin:
            fit.estimator.origin_ = replace(fit.model.origin, ties=ties)
    return fits


def checked_target(table: Table, read: LabelReader, labels: LabelColumn, options: FillOptions) -> Target:
    if options.audit:
        check_room(labels)
    tags = why_tags(table, read.name, read.task)
    task = "tags" if tags else read.task
    classes = None if options.classes is None else list(options.classes.beside(read.survey.cells))
    if classes is None and options.hints and task in (None, "classify"):
        from_hints = len({*class_keys(label_cells(labels.column, labels.rules).values)}) < 2
        classes = [] if from_hints else None
    target = read_target(labels.column, read.name, task, labels.rules, table.rows, classes)
    if classes == []:
        target = replace(target, reason="the hints name classes")
    needing_labels = options.given(("report", "groups", "risk", "outliers", "audit"))
    if classes is not None and needing_labels and len({*target.values} - {None}) < 2:
        raise InputError(
            f"`{needing_labels[0]}=` needs labels of two classes or more. Add some, or leave it out."
        )
    if read.name not in table.names:
        added = Notice("target-added", f"The table had no column {read.name!r}, so it was added.")
        target = replace(target, notices=(added,))
    return replace(target, reason=tags or target.reason)


def _fit(
    sample: Sample,
    shared: SharedTable | None,
    read: LabelReader,
    labels: LabelColumn,
    target: Target,
    options: FillOptions,
) -> FittedTarget:
    table, rules, X = sample.table, sample.rules, sample.X
    graph = sample.graph if options.edges is not None else None
    links, risk = graph.links if graph else None, _risk(options, read.name, target.task == "classify")
    groups = _read_groups(table, sample.groups, labels.given, rules) if options.groups else None
    units = None if sample.unit is None else read_units(table, sample.unit, rules)
    settings: dict[str, Any] = options.settings(rules) | {"effort": options.effort}
    if target.classes and options.classes:
        described = options.classes.describing(target.classes)
        settings["classes"] = dict(described) if any(described.values()) else target.classes
    if sample.hints and target.task == "classify":
        settings["hints"] = sample.hints
    if graph and not _any_usable(X, rules, labels.given, options.seed):
        X, links, shared, settings["prior"] = links, None, None, "precomputed"

    def fitted(groups: Any, **risk: Any) -> FewLabelEstimator:
        with silenced("minus-one", IDLE_WEIGHTS):  # The verdict says both.
            return ESTIMATORS[target.task](**settings, **risk).fit(
                shared or X,
                target.values,
                sensitive_features=groups,
                units=units,
                links=links,
                chosen=labels.chosen | np.isin(np.arange(len(table)), sample.examples),
                spot_checks=labels.added.spot_checks(),
                first_labels=labels.added.first_labels(),
            )

    plain_groups = groups
    if _serves_classes(options, target):  # The risk parts each group by class, so the plain fit must too.
        groups = pa.table({"": pa.repeat("", len(table))}) if groups is None else groups
        classes = pa.array(target.values, pa.string(), from_pandas=True)
        plain_groups = groups.append_column(read.name, classes)
    estimator, plain = fitted(plain_groups), None
    if risk is not None:
        estimator, plain = fitted(groups, risk=risk), fitted_model(estimator)
    precedents = fitted_model(estimator).precedents
    estimator.origin_ = Origin(
        read.name,
        target.style,
        id_column=graph.id_column if graph else None,
        node_ids=graph.ids.to_numpy(zero_copy_only=False) if graph else None,
        row_numbers=None if precedents is None else table.rows[precedents.positions],
        record_column=read.survey.continuing.column(),
    )
    sample = replace(sample, graph=graph)
    return FittedTarget(sample, read, labels, target, options, X, links, units, estimator, plain)


def _serves_classes(options: FillOptions, target: Target) -> bool:
    return options.risk in GROUP_RISKS and target.task == "classify"


def _risk(options: FillOptions, target: str, classify: bool) -> risks.Risk | None:
    """None for the plain mean."""
    if options.risk in GROUP_RISKS and not (classify or options.groups):
        raise InputError(
            f"`risk={options.risk!r}` needs `groups=`, because {target!r} is a quantity and has no classes. "
            "Without groups, `risk='cvar'` looks after the worst rows."
        )
    risk: risks.Risk = {
        "mean": risks.Mean(),
        "cvar": risks.CVaR(0.5),
        "chi2": risks.ChiSquare(),
        "balanced": risks.ImportanceWeighted(per_class=classify),
        "worst-group": risks.GroupDRO(per_class=classify),
    }[options.risk]
    if options.outliers:
        return risks.Trimmed(risk, options.outliers)
    return None if options.risk == "mean" else risk


def _read_groups(table: Table, names: list[str], labeled: Bools, rules: ColumnRules) -> pa.Table:
    groups = pa.table({name: _spelt_alike(table, name, rules) for name in names})
    n_labels = int(labeled.sum())
    count = len(named_groups(groups.filter(labeled), n_labels)[0])
    if count > max(n_labels / 2, _ALWAYS_ALLOWED_GROUPS):
        raise InputError(
            f"`groups=`: {quoted(names)} makes {count:,} groups of the {n_labels:,} labeled rows, so most "
            "could not be judged. Choose columns with a few values, such as bands of age."
        )
    return groups


def _spelt_alike(table: Table, name: str, rules: ColumnRules) -> pa.Array:
    """Values that differ only in case are one group, under the first spelling."""
    cells = read_cells(plain_array(table.cells[name], name), rules.missing)
    lowered = pc.utf8_lower(cells.values)
    spellings = cells.values.take(pc.index_in(lowered, lowered))
    return spellings.take(pa.array(np.maximum(cells.index, 0), mask=~cells.filled))


def _any_usable(X: pa.Table, rules: ColumnRules, labeled: Bools, seed: int) -> bool:
    return any(each.encoder for each in TypeInference(as_frame(X), rules, labeled, seed).column_types())
