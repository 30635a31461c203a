"""Asking a language model about the rows where its guesses teach most, in rounds."""

from dataclasses import replace
from itertools import count

import numpy as np

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import quoted
from fewlabel._compute.machine import single_threaded_blas
from fewlabel._compute.progress import progress
from fewlabel._fill.fit import FittedTarget, checked_target, fit_targets
from fewlabel._jobs import prompting
from fewlabel._jobs.codebook import Codebook
from fewlabel._jobs.features import read_units
from fewlabel._jobs.options import FillOptions
from fewlabel._jobs.prompting import Replies
from fewlabel._jobs.sample import Sample
from fewlabel._learn.batch_choice import MOST_SUGGESTIONS, ChoiceSpace, choose_among
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._learn.model.hinted import ASKED_HINTS
from fewlabel._learn.model.row_reader import RowReader, featurized
from fewlabel._messages import InputError, Notice
from fewlabel._pretrained.language_model import LanguageModel
from fewlabel._spectral.pool import Effort, Pool, draw_pool
from fewlabel._verdict.verdict import Asked

_ROUNDS = 3
_JUDGING_SHARE = 0.25  # of the rows that are asked about, the most that are labeled
_NOT_FOR_A_PROMPT = ("photo", "vector", "hints")


def fit_asking(sample: Sample, options: FillOptions) -> FittedTarget:
    """Whatever can be refused is refused before the first request."""
    server = LanguageModel(options.llm, options.llm_model or "") if isinstance(options.llm, str) else None
    if len(sample.readers) > 1:
        raise InputError("`llm=` asks about one target. Fill the targets one at a time.")
    labels = (read := sample.readers[0])(sample.table)
    target = checked_target(sample.table, read, labels, options)
    if target.task != "classify":
        raise InputError(
            f"`llm=` is for one class a row, but {labels.name!r} is not read so: {target.reason}. "
            "Leave it out, or add `task='classify'`."
        )
    given, classes = target.labeled, target.classes or sorted({*target.values} - {None})
    if len(classes) < 2:
        raise InputError("`llm=` needs the classes. Name them in `classes=`, or label rows of two.")
    # The fit without hints also finds the columns that give the label away, which no prompt may hold.
    plain = fit_targets(sample, options)[0] if len({*target.values} - {None}) > 1 else None
    pool, columns = _pool_and_columns(sample, given, plain, options)
    texts = prompting.row_texts(sample.X, columns).to_pylist()

    shown, not_judging = list[int](), np.zeros(0, int)
    if server is None:
        ask = prompting.asking_function(options.llm)
    else:
        units = read_units(sample.table, sample.unit, sample.rules) if sample.unit else np.arange(len(texts))
        shown, not_judging = prompting.choose_examples(texts, target.values, given, labels.chosen, units)
        codebook = (options.classes or Codebook()).describing(sorted(classes))
        ask = prompting.asking_server(server, codebook, {texts[row]: target.values[row] for row in shown})

    labeled, free = _candidates(pool, texts, not_judging, labels.chosen, options.llm_rows)
    budget = min(options.llm_rows - len(labeled), len(free))
    if not budget and plain is not None:  # There is no blank to ask about.
        return plain
    rounds = 1 if budget == len(free) else min(budget, max(_ROUNDS, -(-budget // MOST_SUGGESTIONS)))
    prompted = replace(sample, examples=not_judging.tolist())
    name = next(each for n in count() if not sample.table.find(each := ASKED_HINTS + f" {n + 1}" * bool(n)))
    replies, fit = Replies(name, columns, {}), plain
    asked: Ints = np.arange(pool.n_labeled)
    with single_threaded_blas():
        points = ChoiceSpace.fit(pool, classes=True)(pool.rows)
    with progress("Asking the language model", len(labeled) + budget, show=options.progress) as advance:
        for turn, size in enumerate(map(len, np.array_split(np.arange(budget), rounds))):
            picks: Ints = np.arange(size)
            if size < len(free):
                margins = _margins(fit, pool.positions[free])
                with single_threaded_blas():
                    picks = choose_among(points[free], points[asked], margins, size, pool.machine)
            now = free[picks] if turn else np.r_[labeled, free[picks]]
            asked, free = np.r_[asked, free[picks]], np.delete(free, picks)
            wanted = [texts[row] for row in pool.positions[now]]
            said = ask(wanted, advance)
            named = dict(zip(wanted, prompting.named_classes(said, classes), strict=True))
            replies = replace(replies, classes={**replies.classes, **named})
            if not turn and not any(named[text] for text in wanted[len(labeled) :]):
                return _without_hints(plain, said)
            fit = fit_targets(_with_hints(prompted, replies), replace(options, quiet=True))[0]
    assert fit is not None
    counts = len(replies.classes), replies.unusable, len(shown)
    told = Asked(options.llm_model, name, *counts, _error_if_all(fit.model, options))
    return replace(fit, options=options, replies=replies, asked=told)


def _error_if_all(model: FittedModel, options: FillOptions) -> float | None:
    if model.hints is None or (error := model.hints.hinted_error) is None or np.isnan(model.assessment.error):
        return None
    if options.classes is not None:
        return error
    sizes = np.bincount(model.labeled.labels)  # It cannot name a class that no label has.
    return min(error + float(np.sum(sizes == 1) / sizes.sum()), 1.0)


def _pool_and_columns(
    sample: Sample, given: Bools, plain: FittedTarget | None, options: FillOptions
) -> tuple[Pool, tuple[str, ...]]:
    """The rows that a fit learns from, and the columns that it uses and that can be written out."""
    machine = options.machine()
    rules = replace(sample.rules, ignore=[*sample.rules.ignore, *sample.hints])
    featurizer = (
        plain.model.reader if plain else RowReader.fit(sample.X, rules, given, options.seed, machine)[0]
    ).featurizer
    columns = tuple(
        each.name for each in featurizer.columns if each.used and each.kind not in _NOT_FOR_A_PROMPT
    )
    if not columns:
        raise InputError("`llm=` needs a column to show the model, and none is in use. Name one in `text=`.")
    rows, effort = featurized(sample.X, featurizer, machine), Effort.named(options.effort)
    return draw_pool(rows, np.flatnonzero(given), featurizer.layout, options.seed, effort=effort), columns


def _candidates(pool: Pool, texts: list[str], examples: Ints, chosen: Bools, most: int) -> tuple[Ints, Ints]:
    """In the pool: the labeled rows to ask about, whose replies judge the model, and the others to pick from.

    One row stands for its copies.
    """
    firsts = {texts[row]: at for at, row in reversed(list(enumerate(pool.positions))) if texts[row].strip()}
    places = np.sort(np.fromiter(firsts.values(), int))
    places = places[~np.isin(pool.positions[places], examples)]
    labeled, free = places[places < pool.n_labeled], places[places >= pool.n_labeled]
    random_first = np.argsort(chosen[pool.positions[labeled]], kind="stable")
    return labeled[random_first][: max(int(_JUDGING_SHARE * most), most - len(free))], free


def _margins(fit: FittedTarget | None, rows: Ints) -> Floats | None:
    if fit is None or fit.model.reader.linked_rows:
        return None
    return fit.model.task.margins(fit.estimator.predict_proba(fit.X.take(rows)))


def _with_hints(sample: Sample, replies: Replies) -> Sample:
    """Ignored as a plain column, since one that the labeled rows fill more often would pass for a leak."""
    return replace(
        sample,
        X=sample.X.append_column(replies.name, replies.hints(sample.X)),
        rules=replace(sample.rules, ignore=[*sample.rules.ignore, replies.name]),
        hints=[*sample.hints, replies.name],
    )


def _without_hints(plain: FittedTarget | None, said: list[str]) -> FittedTarget:
    text = (
        "The language model named no class for a blank row, so it was asked no more. It replied "
        f"{quoted(dict.fromkeys(said[-3:]))}. Try another model, or describe the classes in `classes=`."
    )
    if plain is None:
        raise InputError(text)
    warnings = (*plain.target.warnings, Notice("llm-unusable", text))
    return replace(plain, target=replace(plain.target, warnings=warnings))
