"""What was filled and how far to trust it: the figures, their sentences and their cautions."""

import shlex
from dataclasses import dataclass, field

from fewlabel._columns.cells import counted
from fewlabel._columns.featurizer import ColumnReport
from fewlabel._learn.assess.assessment import SKIPPED, Doubling
from fewlabel._learn.assess.error_bound import ErrorBound
from fewlabel._learn.assess.judging import PYTHON_REMEDY, SPOT_CHECK_ROWS, random_labels_lacking
from fewlabel._learn.model.conclusions import ClassTotal, QuantityTotal, RareRows, Totals
from fewlabel._learn.model.hinted import HintResult
from fewlabel._learn.model.named_classes import UNASSESSED
from fewlabel._messages import for_command, with_code
from fewlabel._target.tasks import TargetTask
from fewlabel._verdict.totals import GroupTotals
from fewlabel._wording import NULL_IF_EMPTY, Standing, figure, listed, share, shortened, standing, to_step

COVERAGE = 0.9  # of COLUMN_low to COLUMN_high
AS_LABELED = "as labeled"  # in place of an interval, where no row is estimated
GROUP_RISKS = ("balanced", "worst-group")

_MANY_UNFAMILIAR = 0.1  # of the blanks
_TOO_FEW = "The labels are too few."
_MUCH_BETTER, _WORTH_ASKING = 0.75, 0.03  # a ratio of errors, and their difference
_MOST_MARKED, _COLUMNS_NAMED = 1000, 5


@dataclass(frozen=True)
class DoubtfulLabel:
    row: int  # in the input, as a spreadsheet numbers it
    given: str
    likelier: str
    doubt: float


@dataclass(frozen=True)
class WrongLabels:
    share: float | None  # None where only a limit can be told, or not even that
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class LabelCheck:
    """A saved model's error on the labels of another table."""

    labels: int  # that were scored
    seen: int  # labeled rows that the model was fitted on, which are left out
    chosen: bool  # only labels that are known to be no fair sample were at hand
    error: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class NewCluster:
    rows: int
    telling: tuple[str, ...]  # words or columns
    examples: tuple[int, ...]  # rows of the input, as a spreadsheet numbers them


@dataclass(frozen=True)
class GroupResult:
    group: tuple[str | None, ...]  # a value for each column of `groups=`, then the class if the risk has it
    labeled: int
    score: float  # held-out accuracy, or RMSE
    interval: tuple[float, float]
    plain_score: float | None


@dataclass(frozen=True)
class Asked:
    """What a language model was asked."""

    model: str | None  # None for a function
    column: str  # its name among the hints
    rows: int
    unusable: int  # replies that named no class
    examples: int  # labels that the prompt showed
    error_if_all: float | None  # of the fills, had every row been asked about


@dataclass(frozen=True)
class TagCount:
    labeled: int
    filled: int


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """On one target. Each field but the last three is a key of the JSON summary.

    A sentence is empty where there is nothing to say.
    """

    output: str | None = None
    model: str | None = None
    report: str | None = None
    totals_file: str | None = None
    target: str
    task: str
    task_reason: str = "as in the model"
    rows: int
    labeled: int
    filled: int
    left_blank: int
    chosen: int  # of the model's labels; the others are random
    skipped: int  # rows of a spot check that have no label
    unfamiliar: int  # predicted rows that are unlike any labeled row
    by_student: int  # predicted rows that the encoder did not read
    links: int | None = None
    withheld: str | None  # why there are no figures
    # An error is a share of the predicted rows, or their RMSE.
    error: float | None
    interval: tuple[float, float] | None
    typical_error: float | None  # for a quantity, the median size of an error
    baseline_error: float | None
    labels_only_error: float | None
    unlabeled_helped: str
    totals: Totals = field(metadata=NULL_IF_EMPTY)
    by: str | tuple[str, ...] | None  # a tuple only for several columns
    periods: dict[str, str]  # of those that hold dates
    totals_by: tuple[GroupTotals, ...]
    bound: ErrorBound | None
    rare: RareRows | None  # where guessing the commonest class would meet the bound
    doubling: Doubling | None
    risk: str = "mean"
    outliers: float = 0.0
    plain_error: float | None  # with neither `risk=` nor `outliers=`, if one was given
    groups: tuple[GroupResult, ...]  # worst first
    neglected_class: str | None
    recall: dict[str, float | None]
    precision: dict[str, float | None]  # this and the next four are for tags
    overall_precision: float | None
    overall_recall: float | None
    tags: dict[str, TagCount]  # commonest first
    no_tags: int  # of the filled rows
    weights: dict[str, float]
    columns: tuple[ColumnReport, ...]
    hints: tuple[HintResult, ...]
    hinted_classes: tuple[str, ...]  # those that only hints name
    llm: Asked | None = None
    doubtful: tuple[DoubtfulLabel, ...] = ()
    wrong_labels: WrongLabels | None = None  # with `audit=True`
    label_check: LabelCheck | None = None
    new_clusters: tuple[NewCluster, ...] = ()
    warnings: tuple[str, ...]
    notices: tuple[str, ...]

    target_task: TargetTask = field(repr=False)
    own_table: bool = field(repr=False)  # the model was fitted on this table
    bare_estimator: bool = field(repr=False)  # so remedies name its arguments, and no option

    @property
    def blanks(self) -> int:
        return self.filled + self.left_blank

    @property
    def records(self) -> int:
        """The rows that can have a label, of which the totals are."""
        return self.labeled + self.blanks

    @property
    def standing(self) -> Standing:
        return standing(self.error, self.interval[1] if self.interval else None, self.baseline_error)

    @property
    def spot_checks_needed(self) -> int:
        """Before there can be figures."""
        return random_labels_lacking(self.labeled, self.chosen) if self.withheld else 0

    @property
    def by_columns(self) -> tuple[str, ...]:
        return (self.by,) if isinstance(self.by, str) else self.by or ()

    @property
    def done(self) -> str:
        if not self.blanks:
            return f"Every row of {self.target!r} has a label, so there was nothing to fill."
        left = f" and left {self.left_blank:,} for review" * bool(self.left_blank)
        return f"Filled {counted(self.filled, 'blank')} in {self.target!r}{left}."

    @property
    def how_wrong(self) -> str:
        amount = self.target_task.amount
        if with_code(self.warnings, UNASSESSED):
            source = "the hints" if self.hints else "the names of the classes"
            return f"There is no error estimate yet: no label has checked {source}."
        if self.error is None:
            figures = "error estimate" if self.totals else "error estimate and no totals"
            return f"There is no {figures}. {self.withheld or _TOO_FEW}"
        text = f"Estimated error{' on rows like those of the fit' * (not self.own_table)}: "
        text += self._stated(self.error, self.interval, ", counting those left blank" * bool(self.left_blank))
        if self.typical_error is not None:
            text += f"; half of the predictions are within {figure(self.typical_error)}"
        if self.baseline_error is not None:
            rank = "beats" if self.standing == "better" else f"is {self.standing} than"
            text += (
                f". That {rank} always guessing {self.target_task.guessing} ({amount(self.baseline_error)})"
            )
            if self.standing != "better" and self.risk in GROUP_RISKS:
                text += ", but `risk=` trades overall error for the small groups"
        if self.overall_precision is not None:
            text += (
                f". Of the tags given, about {share(self.overall_precision)} are right (precision), and they "
                f"are {share(self.overall_recall)} of those that belong (recall)"
            )
        return f"{text}."

    @property
    def on_hints(self) -> str:
        if not (self.hints and self.own_table):
            return ""
        parts = []
        for each in self.hints:
            asked = self.llm and each.column == self.llm.column
            who = "the language model" if asked else f"your column {shortened(each.column)!r}"
            parts.append(f"{who} is {'unchecked' if each.error is None else f'{share(each.error)} wrong'}")
        parts += [f"the fills are {share(self.error)} wrong"] * (self.error is not None)
        text = f"Hints: {'; '.join(parts)}."
        if self.llm:
            text += f" Asked about {counted(self.llm.rows, 'row')}"
            text += f"; {self.llm.unusable:,} got no class." if self.llm.unusable else "."
        if self.hinted_classes:
            names = listed([repr(shortened(each)) for each in self.hinted_classes], _COLUMNS_NAMED)
            text += f" Only they name {names}; `classes=` closes the list."
        return text

    @property
    def on_labels(self) -> str:
        """How a saved model does on the labels that this table has."""
        if (check := self.label_check) is None:
            return ""
        if check.error is None:
            return "This table's labels are no test of the model, which may have been fitted on those rows."
        unseen = " that the model has not seen" * bool(check.seen)
        text = f"Error on {counted(check.labels, 'label')} of this table{unseen}: "
        text += f"{self._stated(check.error, check.interval)}."
        if check.chosen:
            return f"{text} They are corrections or chosen rows, and so no fair sample."
        return text + " It holds for the blanks if those rows were picked at random." * bool(self.blanks)

    def _stated(self, error: float, interval: tuple[float, float] | None, aside: str = "") -> str:
        amount = self.target_task.amount
        text = f"{amount(error)} {_ERROR_OF[self.task]}{aside}"
        return text if interval is None else f"{text} (90% interval {' to '.join(map(amount, interval))})"

    @property
    def promise(self) -> str:
        """What `max_error=` came to."""
        if self.bound is None or not self.blanks:
            return ""
        most = f"{100 * self.bound.max_error:g}%"
        if self.bound.min_confidence is None and self.error is None:
            return f"Without an estimate, an error of at most {most} cannot be promised."
        if self.bound.min_confidence is None:
            return f"An error of at most {most} cannot be promised{_obstacle(self.bound, self.blanks)}"
        if not self.filled:
            return f"No prediction is sure enough for an error of at most {most}."
        which = f"Of the filled cells, those with a confidence of {self.bound.min_confidence:g} or more,"
        text = f"{which} at most {most} are wrong, with 90% confidence."
        if (rare := self.rare) is None:
            return text
        (low, high), names = rare.interval, listed([repr(shortened(name)) for name in rare.classes], 2)
        count = f"about {rare.count:,} ({low:,} to {high:,})" if rare.count else f"up to {high:,}"
        return f"{text} Guessing would meet that too: {count} of them are likely to be {names}."

    @property
    def audit(self) -> str:
        if (wrong := self.wrong_labels) is None:
            return ""
        if wrong.interval is None:
            why = "takes more random labels" if self.target_task.names else "cannot be told for a quantity"
            return f"Audit: each label has its doubt. The share of wrong ones {why}."
        low, high = map(share, wrong.interval)
        if wrong.share is None:
            return f"Audit: at most {high} of the labels look wrong. The model is too weak to say more."
        return f"Audit: about {share(wrong.share)} of the labels look wrong (90% interval {low} to {high})."

    @property
    def how_many(self) -> str:
        if not self.totals:
            return ""
        exact = all(total.interval[0] == total.interval[1] for total in self.totals)
        rows = "the one row" if self.rows == 1 else f"all {self.rows:,} rows"
        if self.records < self.rows:
            rows = f"the {self.records:,} rows that can have a label"
        text = f"{'Totals' if exact else 'Estimated totals'} of {rows}"
        if isinstance(total := self.totals[0], QuantityTotal):
            mean, interval, whole = total_figures(total)
            text += f": mean {mean}{f' (90% interval {interval})' * (not exact)}, sum {whole}"
        text += "."
        return f"{text} {self.totals_note}".rstrip()

    @property
    def totals_note(self) -> str:
        """What must go with the totals wherever they are handed on, or stand in their place."""
        if not self.totals:
            return f"There are no totals. {self.withheld or _TOO_FEW}"
        if not self.blanks:
            return "The labels are counted as they stand, so any wrong ones are too."
        return "They assume rows like those of the fit." * (not self.own_table)

    @property
    def next_step(self) -> str:
        bound, doubling, blanks = self.bound, self.doubling, self.blanks
        check_all = f"only {blanks:,} of the rows lack a label, so you could check them all."
        if blanks and self.withheld:
            if blanks <= SPOT_CHECK_ROWS and not with_code([self.withheld], SKIPPED):
                return check_all
            if self.bare_estimator and self.own_table:
                return PYTHON_REMEDY
            then = "fill again" if self.own_table else "run `fill` on it"
            return f"label a spot check, and {then}: {self._spot_check(min(SPOT_CHECK_ROWS, blanks))}"
        if not blanks or not self.own_table:
            return ""
        if bound is not None and bound.labels_needed is not None:
            count = min(bound.labels_needed, _MOST_MARKED)
            if bound.effective_labels is not None and not bound.within_reach:
                count = SPOT_CHECK_ROWS
            if count >= blanks:
                return "accept a larger `max_error=`, or check the guesses."
            return f"label a spot check: {self._spot_check(count)}"
        if_all = self.llm.error_if_all if self.llm and self.llm.rows < blanks else None
        if (
            if_all is not None
            and self.error
            and if_all < min(_MUCH_BETTER * self.error, self.error - _WORTH_ASKING)
        ):
            hope = f"about {share(if_all)}" if if_all else "few"
            return f"raise `llm_rows=`. Asking about all {blanks:,} blanks would leave {hope} of them wrong."
        if blanks <= self.labeled:
            return check_all
        if doubling is None:
            return ""
        if self.unfamiliar > _MANY_UNFAMILIAR * blanks:
            return "label some rows that are unlike the labeled ones, which `fewlabel suggest` picks."
        if doubling.worth_it:
            return f"label more rows, which `fewlabel suggest` picks. {self.outlook}"
        return f"more labels will change little. {self.outlook}"

    def _spot_check(self, count: int) -> str:
        flag, flags = for_command("`target=`"), for_command(f"`random=True` `rows={count}`")
        table, target = shlex.quote(self.output or "TABLE"), shlex.quote(self.target)
        return f"fewlabel suggest {table} {flag} {target} {flags}"

    @property
    def outlook(self) -> str:
        """What twice the labels would buy."""
        if (doubling := self.doubling) is None:
            return ""
        if (worst := doubling.worst_class) is not None:
            return f"Most rows of {shortened(worst)!r} are missed, so it needs more labels above all."
        start = f"Doubling the labels to {doubling.labels:,}"
        if not doubling.error[1]:
            return f"No held-out prediction was wrong. {start} would mainly narrow the interval."
        (least, most), (low, high) = doubling.gain, map(self.target_task.amount, doubling.error)
        reached = f"about {low}" if low == high else f"between {low} and {high}"
        if not doubling.worth_it:  # A large share of a small error would sound like a lot.
            return f"{start} is likely to leave an error {'of ' * (low == high)}{reached}."
        cut = f"{least:.0%} to {most:.0%}" if least else f"up to {most:.0%}"
        return f"{start} is likely to remove {cut} of the error, leaving {reached}."

    @property
    def cautions(self) -> tuple[str, ...]:
        others = tuple(each for each in self.warnings if each != self.withheld)
        if self.neglected_class is None:
            return others
        remedy = "add `risk='balanced'`"
        if self.bare_estimator:
            remedy = "fit with risk=ImportanceWeighted() and sensitive_features=y"
        neglected = f"The class {shortened(self.neglected_class)!r} is hardly ever predicted."
        return (*others, f"{neglected} If it matters as much as the others, {remedy}.")


_ERROR_OF = {
    "classify": "of predictions wrong",
    "regress": "as root mean square",
    "tags": "of rows with a tag too many or missing",
}


def total_figures(total: ClassTotal | QuantityTotal) -> tuple[str, str, str]:
    """The share or the mean, its interval, and the count or the sum."""
    low, high = total.interval
    if isinstance(total, ClassTotal):
        interval = AS_LABELED if low == high else f"{share(low)} to {share(high)}"
        return share(total.share), interval, f"{total.count:,}"
    if low == high:
        return f"{total.mean:,.6g}", AS_LABELED, f"{total.sum:,.12g}"
    step = (high - low) / 10
    interval = f"{to_step(low, step)} to {to_step(high, step)}"
    return to_step(total.mean, step), interval, to_step(total.sum, step * abs(total.sum / (total.mean or 1)))


def _obstacle(bound: ErrorBound, n_blank: int) -> str:
    needed = f"{'about' if bound.within_reach else 'at least'} {bound.labels_needed:,} more random labels"
    if (bound.labels_needed or 0) > n_blank:
        needed = "more random labels than there are blanks"
    if bound.effective_labels is not None:
        # With so few groups, labels from all over the table dissolve them sooner than they outweigh them.
        remedy = f"That needs {needed}, on" if bound.within_reach else "Label random"
        return (
            f" yet: the labels count as only about {bound.effective_labels:,}, since near copies and the "
            f"rows of one unit are held out together. {remedy} rows that are not like each other."
        )
    if bound.within_reach:
        return f" yet. That needs {needed}."
    return f": even the surest predictions are wrong too often. That needs {needed}, and may be out of reach."
