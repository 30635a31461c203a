"""One sitting of labeling, as a class that needs no browser. Any thread may call it."""

import sys
import threading
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel._answers.answered_table import AnsweredTable, checked_label
from fewlabel._answers.answers_file import Answer, FileFault, RowOrigin, Step
from fewlabel._answers.search_steps import page_reading, record_step
from fewlabel._arguments import check_choice, check_number
from fewlabel._arrays import Bools
from fewlabel._columns.photos_and_vectors import UNREAD_PHOTOS
from fewlabel._fill.result import FillResult
from fewlabel._jobs.codebook import Codebook
from fewlabel._jobs.features import photo_columns
from fewlabel._jobs.options import TASKS, FillOptions
from fewlabel._label.finder import Finder
from fewlabel._label.finishing import Finisher, Outputs, Preview
from fewlabel._label.learner import SAMPLE_ROWS, LabelSnapshot, Learner
from fewlabel._label.rows import CellViewer, Guess, RowCard, WordSearch
from fewlabel._label.sample_fit import Figures
from fewlabel._label.status import Outcome, RowList, Status
from fewlabel._label.tabs import SPOT_CHECK_EVERY, Lender, Offer, with_keys
from fewlabel._label.theme_board import FEWEST_ROWS, ThemeBoard, ThemeCard
from fewlabel._learn.assess.judging import FEWEST_RANDOM
from fewlabel._learn.model.named_classes import reads_names
from fewlabel._messages import InputError, silenced
from fewlabel._pretrained.encoder_choice import WITHOUT_ENCODER
from fewlabel._pretrained.weights import DOWNLOADING
from fewlabel._target.target_column import Task

SCREENFUL = 24
_USUAL_MAX_ERROR = 0.05
_UNSTATED: Any = object()


class Labeling:
    """Rows are positions in the table. Nothing here waits for a model but `work` and Finish."""

    def __init__(self, path: Path, answered: AnsweredTable, outputs: Outputs, options: FillOptions) -> None:
        self.path, self.outputs, self.options = path, outputs, options
        self._answered, self._file = answered, answered.file
        self._lock, self._working, self.changed = threading.RLock(), threading.Lock(), threading.Event()
        # A seed of its own, so that the spot checks are not the rows that a fit samples first.
        order = np.random.default_rng([options.seed, 1]).permutation(len(answered.table))
        self._lender, self._outcomes = Lender(order), dict[tuple[str, int], Outcome]()
        # A person needs the photos even if the model is to do without them.
        photos = photo_columns(answered.table, replace(answered.rules, encoder="auto"))
        encodes = bool(photos) and answered.rules.encoder != "none"
        self._learner = Learner(answered.features, answered.rules, options, photos=encodes)
        cells = answered.table.cells.select(answered.features.column_names)  # with the paths as typed
        self.viewer, self._words = CellViewer(cells, photos, answered.rules.text), WordSearch(cells)
        self._figures: tuple[object, Figures | None] = (None, None)
        self._finder = None if options.find is None else Finder(answered, options.find, options)
        self._stale, self._refitting = True, False
        self._board: ThemeBoard | None = None
        self._has_themes, self._theme_of = len(answered.table) >= FEWEST_ROWS, dict[int, str]()
        self.configure(max_error=options.max_error)
        keys, counts = self._file.settings().get("keys", {}), answered.counts()
        classes = answered.classes
        if len(classes) > 10 and not answered.declared:  # There are only ten digits.
            classes = sorted(classes, key=lambda name: -counts[name])
        self._file.set(keys=with_keys({name: keys[name] for name in classes if name in keys}, classes))

    @property
    def answers_path(self) -> Path:
        return self._file.path

    @property
    def notices(self) -> list[str]:
        return [*self._answered.table.notices, *self._answered.notices]

    def status(self, tab: str = "", holding: Collection[int] = ()) -> Status:
        """For a tab that has the rows `holding` in hand."""
        with self._current() as answered:
            settings, counts, open = self._file.settings(), answered.counts(), self._open()
            max_error, only = self._max_error(), settings.get("only_spot_checks", False)
            given = [answer.origin for answer in answered.answers.values() if answer.label is not None]
            every = 2 if given.count("random") < FEWEST_RANDOM else SPOT_CHECK_EVERY
            if only or ((fit := self._learner.sample_fit) and fit.verdict.spot_checks_needed):
                every = 1
            if finder := self._finder:  # A search has no spot checks.
                offers, withdrawn = self._lender.lend(tab, holding, open & finder.started, sys.maxsize)
                finder.offered.update(offer.row for offer in offers)
            else:
                offers, withdrawn = self._lender.lend(tab, holding, open, every)
            if (keys := with_keys(settings.get("keys", {}), answered.classes)) != settings.get("keys"):
                self._file.set(keys=keys)
            return Status(
                table=self.path.absolute().name,
                target=answered.target,
                task=answered.task,
                task_is_open=self._task_is_open(),
                themes=("found" if self._board else "finding") if self._offers_themes() else None,
                rows=len(answered.table),
                columns_left_out=self.viewer.left_out,
                labeled=int(answered.labeled().sum()),
                spot_checks=given.count("random"),
                skipped=len(answered.answers) - len(given),
                open=int(open.sum()),
                answers=len(answered.answers),
                classes=[(name, counts[name]) for name in answered.classes],
                listed=bool(answered.declared),
                descriptions=answered.descriptions,
                keys={name: keys[name] for name in answered.classes if name in keys},
                upcoming=list(map(self._offer, offers)),
                withdrawn=withdrawn,
                only_spot_checks=only,
                max_error=max_error,
                figures=self._figures_at(max_error),
                sought=finder.sought.name if finder else None,
                finding=finder.shown if finder else None,
                curve=self._file.estimates(),
                doubtful=len(self._doubts()),
                refitting=self._stale or self._refitting,
                downloading=list(DOWNLOADING),
                encoded=self._learner.encoded.count,
                to_encode=0 if finder else self._learner.encoded.most,
                problem=self._learner.problem,
                notices=[*self.notices, *(finder or self._learner).notices],
            )

    def sync(
        self, tab: str, actions: Sequence[dict[str, Any]], holding: Collection[int]
    ) -> tuple[list[Outcome], Status]:
        """In one go, or a row that an undo has opened could be lent to another tab."""
        with self._lock:
            return [self.act(tab, **action) for action in actions], self.status(tab, holding)

    def leave(self, tab: str) -> None:
        with self._lock:
            self._lender.release(tab)

    def act(self, tab: str, id: int, kind: str, **fields: Any) -> Outcome:
        """Carries out a tab's action once, however often it is sent. `kind` names one of the methods below.

        An undo names the action that it takes back, so it never takes back another tab's.
        """
        with self._lock:
            if (tab, id) not in self._outcomes:
                if kind == "undo":
                    fields = {"step": self._outcomes.get((tab, fields["of"]), Outcome()).step}
                try:
                    step = getattr(self, kind)(**fields)
                    label = self._card(fields["rows"][0]).label if kind == "answer" else None
                    self._outcomes[tab, id] = Outcome(step, label)
                except FileFault:
                    raise
                except InputError as error:
                    self._outcomes[tab, id] = Outcome(refusal=str(error))
            return self._outcomes[tab, id]

    def answer(
        self,
        rows: Sequence[int],
        label: Sequence[str] | None,
        *,
        spot_check: bool = False,
        known: bool = False,
        was: Sequence[str] | None = _UNSTATED,
    ) -> int:
        """Give the rows one label, or skip or clear them with None. Gives the step, once it is on disk.

        A `known` label was picked from a list, so it must not bring back a class that has gone since.
        `was` is the label that the user saw on the rows, and the only one that this may replace.
        """
        with self._changing() as answered:
            self._check_rows(rows)
            for card in map(self._card, () if was is _UNSTATED else rows):
                if card.label != (None if was is None else tuple(was)):
                    now = "no label" if card.label is None else repr(", ".join(card.label))
                    raise InputError(f"Another tab has given row {card.number} {now}. History can change it.")
            if label is not None:
                if answered.task == "regress":
                    label = [_with_plain_digits(each).replace("٫", self._spelt(".")) for each in label]
                elif known:
                    self._check_classes(label)
                label = checked_label(label, answered.task, answered.classes, answered.typing_rules)
            first = rows[0] not in answered.answers
            step = answered.add({row: Answer(label, self._origin(row, spot_check)) for row in rows})
            if self._finder and first and len(rows) == 1 and rows[0] in self._finder.offered:
                record_step(answered, self._finder.find, step)
            return step.id

    def undo(self, step: int | None) -> None:
        """Take back a step, unless a later one rests on it."""
        with self._changing() as answered:
            ids = [each.id for each in answered.steps]
            if step in ids:
                taken, *later = answered.steps[ids.index(step) :]
                if any(_rests_on(each, taken) for each in later):
                    raise InputError("Another tab has changed that since, so it stays.")
                answered.undo(taken)

    def rename(self, old: str, new: str | None) -> int | None:
        """If another class has the new name, the two are merged. None deletes a class without labels."""
        with self._changing() as answered:
            self._check_classes([old])
            if self._finder and self._finder.sought.matches([old])[0]:
                raise InputError(f"{old!r} is the class that you are looking for, so it has to stay.")
            if new is None:
                if answered.counts()[old]:
                    raise InputError(f"Some rows have {old!r}. Change them, or merge it into another.")
                return answered.rename(old, None).id
            others = [name for name in answered.classes if name != old]
            if (new := checked_label([new], answered.task, others, answered.column.rules)[0]) == old:
                return None
            if new not in others and old in (keys := self._file.settings().get("keys", {})):
                self._file.set(keys=keys | {new: keys[old]})
            return answered.rename(old, new).id

    def configure(
        self,
        *,
        only_spot_checks: bool | None = None,
        max_error: float | None = None,
        task: Task | None = None,
        names: Sequence[str] | None = None,
        themes: Sequence[Sequence[int]] = (),
    ) -> None:
        """Each of `names` becomes a class, made of the `themes` with those ids."""
        if names is not None:
            self._adopt(names, themes)
        with self._current() as answered:
            if only_spot_checks is not None:
                self._file.set(only_spot_checks=bool(only_spot_checks))
            if max_error is not None:
                check_number(max_error, "The accepted error", above=0, below=1)
                self._file.set(max_error=max_error)
            if task not in (None, answered.task):
                check_choice(task, "`task=`", TASKS)
                if not self._task_is_open():
                    raise InputError("The kind of label cannot change once there are answers.")
                answered.record_settings(task)

    def themes(self, of: int | None = None) -> list[ThemeCard]:
        """The table's themes, or the two halves of one."""
        parts = self._open_board().parts(of)
        with self._current():
            return [replace(card, typical=list(map(self._card, rows.tolist()))) for card, rows in parts]

    def history(
        self, name: str | None = None, start: int = 0, words: str = "", *, skipped: bool = False
    ) -> RowList:
        """The answered rows from the newest, then those that the table labels. A change moves no row.

        `name` picks one class, `skipped` the rows without a label, and `words` those that hold them.
        """
        having = self._words.having(words)
        with self._current() as answered:
            given, label = answered.column.given, answered.label
            rows = [row for row in reversed(answered.answers) if not given[row] and having[row]]
            rows += np.flatnonzero(given & having).tolist()
            if skipped:
                rows = [row for row in rows if label(row) is None]
            return self._list([row for row in rows if name is None or name in (label(row) or ())], start)

    def doubtful(self, start: int = 0) -> RowList:
        """With the likelier labels, except for a spot check: taking the model's word would flatter it."""
        with self._current():
            doubts = {
                row: () if self._origin(row) == "random" else each for row, each in self._doubts().items()
            }
            found = self._list(list(doubts), start)
            return replace(found, cards=[replace(card, guesses=doubts[card.row]) for card in found.cards])

    def search(self, words: str, start: int = 0) -> RowList:
        """The unlabeled rows that hold these words."""
        having = self._words.having(words)
        with self._current() as answered:
            return self._list(np.flatnonzero(having & ~answered.labeled()).tolist(), start)

    def similar(self, row: int, start: int = 0) -> RowList:
        """Of the rows encoded so far, the unlabeled ones, from the most like this one."""
        self._check_rows([row])
        rows = (self._finder or self._learner.encoded).nearest(row)
        with self._current() as answered:
            return self._list(rows[~answered.labeled()[rows]].tolist(), start)

    def work(self) -> bool:
        """One bounded piece of the slow work: encoding more rows, or a refit. False if none was left."""
        with self._working, silenced(UNREAD_PHOTOS, *WITHOUT_ENCODER):  # The page shows those.
            if self._finder:
                return self._stale and self._rerank(self._finder)
            grew = self._learner.encode_more(urgent_only=self._stale)
            with self._lock:
                ready = self._learner.is_ready_for(int(self._answered.labeled().sum()))
            if refit := ready and (self._stale or self._learner.sample_has_grown()):
                self._refit()
            self._find_themes()
            return grew or refit

    def give_up_work(self) -> None:
        self._has_themes = False
        self._learner.problem = "The model has stopped, and the terminal says why. Answers are still saved."

    def preview(self) -> Preview:
        return self._finisher(safe=False).preview()

    def count_safe(self) -> int:
        with self._working:
            return self._finisher(safe=True).count_filled()

    def finish(
        self,
        *,
        report: bool = False,
        model: bool = False,
        safe: bool = False,
        force: bool = False,
        unmatched: int = 0,
    ) -> FillResult:
        with self._working:
            return self._finisher(safe=safe).write(
                report=report, model=model, force=force, unmatched=unmatched
            )

    def _finisher(self, *, safe: bool) -> Finisher:
        with self._current() as answered:
            max_error = self._max_error() if safe else None
            classes = None if self._finder else answered.listed_classes
            options = replace(self.options, task=answered.task, max_error=max_error, classes=classes)
            return Finisher(self.path, answered.target, self.answers_path, self.outputs, options)

    def _refit(self) -> None:
        try:
            with self._lock:
                self._stale, self._refitting = False, True
                (answered := self._answered).follow_file()
                free = self._open()
                free[list(self._lender.drawn)] = False
                table, classes = answered.edited(), answered.named_classes
                snapshot = LabelSnapshot(
                    table, answered.target, answered.task, classes, answered.labeled(), free
                )
            self._learner.fit(snapshot)
            if self._learner.sample_fit and (estimate := self._learner.sample_fit.estimate()):
                with self._lock:
                    self._file.add_estimate(estimate)
            choices = self._learner.choose(snapshot)
            with self._lock:
                self._lender.choices = choices
        except InputError as error:
            self._learner.problem = str(error)
        finally:
            self._refitting = False

    def _rerank(self, finder: Finder) -> bool:
        try:
            with self._current() as answered:
                self._stale, self._refitting = False, True
                snapshot = answered.edited(), answered.task, page_reading(answered, finder.find)
            self._lender.choices, self._learner.problem = finder.rank(*snapshot), None
        except InputError as error:
            self._learner.problem = str(error)
        finally:
            finder.started, self._refitting = True, False
        return True

    @contextmanager
    def _current(self) -> Iterator[AnsweredTable]:
        with self._lock:
            self._stale |= self._answered.follow_file()
            yield self._answered

    @contextmanager
    def _changing(self) -> Iterator[AnsweredTable]:
        with self._current() as answered:
            yield answered
            self._stale = True
        self.changed.set()

    def _max_error(self) -> float:
        return float(self._file.settings().get("max_error", _USUAL_MAX_ERROR))

    def _task_is_open(self) -> bool:
        answered = self._answered
        answers = (answer for step in answered.steps for answer in step.answers.values())
        begun = answered.column.given.any() or any(answer.label is not None for answer in answers)
        return not begun and not answered.declared

    def _offers_themes(self) -> bool:
        wanted = self._has_themes and not self._finder
        return wanted and self._answered.task == "classify" and self._task_is_open()

    def _find_themes(self) -> None:
        """Once the sample is encoded."""
        encoded = self._learner.encoded
        with self._lock:
            if self._board or not self._offers_themes() or encoded.count < min(encoded.most, SAMPLE_ROWS):
                return
        try:
            sample = encoded.rows(SAMPLE_ROWS)
            self._board = ThemeBoard(self._answered.features, encoded.featurizer, sample, self.options)
        except InputError:
            self._has_themes = False

    def _open_board(self) -> ThemeBoard:
        with self._current():
            if self._board is None or not self._offers_themes():
                raise InputError("The table has labels or classes by now, or its themes are not found yet.")
            return self._board

    def _adopt(self, names: Sequence[str], themes: Sequence[Sequence[int]]) -> None:
        """Themes of one name are one class."""
        with self._changing() as answered:
            board, ids = self._open_board(), dict[str, list[int]]()
            for typed, own in zip(names, themes, strict=False):
                [name] = checked_label([typed], "classify", list(ids), answered.column.rules)
                ids.setdefault(name, []).extend(own)
            if len(ids) < 2:
                raise InputError("Keep two themes or more, under different names.")
            answered.declare(Codebook({name: board.description(own) for name, own in ids.items()}))
            self._theme_of = {row: name for name, own in ids.items() for row in board.rows(own)}

    def _check_rows(self, rows: Sequence[int]) -> None:
        if not rows or not all(0 <= row < len(self._answered.table) for row in rows):
            raise InputError("That is no row of this table. Load the page again.")

    def _check_classes(self, names: Sequence[str]) -> None:
        if gone := [name for name in names if name not in self._answered.classes]:
            raise InputError(f"There is no class {gone[0]!r} any more. Another tab may have renamed it.")

    def _open(self) -> Bools:
        """The rows that have neither a label nor a skip."""
        open = self._answered.column.blank
        open[list(self._answered.answers)] = False
        return open

    def _origin(self, row: int, spot_check: bool = False) -> RowOrigin:
        """How a row first came up holds for good: a random row keeps judging when its label is changed."""
        if earlier := self._answered.answers.get(row):
            return earlier.origin
        if self._answered.column.given[row]:
            return "table"
        return "random" if spot_check and row in self._lender.drawn else "chosen"

    def _card(self, row: int, spot_check: bool = False) -> RowCard:
        number, label = int(self._answered.table.rows[row]), self._answered.label(row)
        if label and self._answered.task == "regress":
            label = (self._spelt(label[0]),)
        origin: RowOrigin = "random" if spot_check else self._origin(row)
        hints = list(self.options.hints)
        if origin == "random":  # A guess in view would sway the labels that judge.
            hints += self.viewer.likely_hints(self._answered.classes)
        return RowCard(row, number, self.viewer.cells(row, hints), origin, label)

    def _spelt(self, number: str) -> str:
        """As it would be typed, since it may be typed back."""
        return number.replace(".", self._answered.typing_rules.decimal or ".")

    def _offer(self, offer: Offer) -> RowCard:
        """The guess for a spot check never reaches the page."""
        if offer.random:
            return self._card(offer.row, spot_check=True)
        sample_fit = self._learner.sample_fit
        guesses = sample_fit.guesses(offer.row) if sample_fit else ()
        if theme := self._theme_of.get(offer.row):
            for old, new in filter(None, (step.renaming for step in self._answered.steps)):
                theme = new if theme == old else theme
            # A model that cannot read the names knows a class only from its labels.
            named = reads_names(self._learner.encoded.featurizer.layout)
            if theme and not (guesses and (named or self._answered.counts()[theme])):
                guesses = (Guess(theme),)
        return replace(self._card(offer.row), guesses=self._known(guesses))

    def _list(self, rows: Sequence[int], start: int) -> RowList:
        return RowList(list(map(self._card, rows[start : start + SCREENFUL])), len(rows))

    def _known(self, guesses: Sequence[Guess]) -> tuple[Guess, ...]:
        """A class may have been renamed since the fit."""
        if self._answered.task == "regress":
            return tuple(Guess(self._spelt(each.name)) for each in guesses)
        return tuple(each for each in guesses if each.name in self._answered.classes)

    def _doubts(self) -> dict[int, tuple[Guess, ...]]:
        """A label that was given twice has had its second look."""
        sample_fit, answered = self._learner.sample_fit, self._answered
        return {
            row: self._known(guesses)
            for row, guesses in (sample_fit.doubtful if sample_fit else {}).items()
            if row not in answered.reviewed and answered.label(row) is not None
        }

    def _figures_at(self, max_error: float) -> Figures | None:
        sample_fit = self._learner.sample_fit
        if self._figures[0] != (sample_fit, max_error):
            self._figures = (sample_fit, max_error), sample_fit.figures(max_error) if sample_fit else None
        return self._figures[1]


def _rests_on(later: Step, step: Step) -> bool:
    if step.renaming is None:
        return not step.answers.keys().isdisjoint(later.answers)
    names = [*(later.renaming or ()), *(name for each in later.answers.values() for name in each.label or ())]
    return any(name in names for name in filter(None, step.renaming))


def _with_plain_digits(typed: str) -> str:
    """From those of any script, without the Arabic mark between thousands."""
    return "".join(str(unicodedata.decimal(each, each)) for each in typed.replace("٬", ""))
