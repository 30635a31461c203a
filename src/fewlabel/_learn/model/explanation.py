"""Why a row got its prediction: the labeled rows most like it, and the columns or words that decided."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.layout import JoinedText, Layout
from fewlabel._columns.text import UNSPACED
from fewlabel._learn.assess.novelty import TextLimit
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._learn.model.precedents import Precedents
from fewlabel._learn.model.predictor import ClassPredictor, in_batches
from fewlabel._learn.model.row_reader import LazyRows, in_chunks
from fewlabel._spectral.rows import Rows
from fewlabel._target.tasks import Tags

_SIMILAR, _DECIDING = 2, 3
_MOST_TRIED, _MOST_WORDS = 24, 60
_LEAST_SAY = 0.05  # N-grams count a word whatever it means.
_LEAST_SHARE, _ROUNDING = 0.3, 1e-3  # of the largest effect; of a score
_WordScores = dict[str | None, Floats]  # of each word as a text of its own, and of no text


@dataclass(frozen=True)
class Explanation:
    similar: list[int]  # indices into the model's precedents, the nearest first; none for a blank row
    columns: list[int]  # indices into the columns in use, the most decisive first
    words: list[str]  # where a text is among those columns
    blank: bool = False  # the row has nothing to read
    hints: tuple[tuple[str, str], ...] = ()  # each column with a hint for the row, and the class it names


def explain(rows: Rows, model: FittedModel, precedents: Precedents | None) -> NDArray[np.object_]:
    """An `Explanation` per row. A model from the classes' names has no precedents, and only words decide."""
    explained = partial(_explained, model=model, precedents=precedents, alone={})
    found = in_batches(explained, rows, model.task.n_outputs, np.empty(len(rows), object))
    for column in compress(model.hints.guesses.columns, model.hints.guesses.own) if model.hints else ():
        name, guesses = model.reader.featurizer.columns[column.position].name, column.guesses(rows)
        for row in np.flatnonzero(guesses >= 0):
            found[row] = replace(found[row], hints=(*found[row].hints, (name, column.classes[guesses[row]])))
    return found


def _explained(
    rows: Rows, model: FittedModel, precedents: Precedents | None, alone: _WordScores
) -> NDArray[np.object_]:
    """A column decided as far as the prediction weakens when the column is made average, or blank."""
    layout, scores = model.reader.layout, model.predictor.scores(rows)  # Probabilities would saturate.
    texts = layout.text.columns if layout.text else ()
    words: Sequence[list[str]] = [[]] * len(rows)
    if layout.text and rows.links is None:
        words = _deciding_words(model, layout.text, rows, scores, alone)
    blank, nothing = _blank(rows, model.reader.layout), Explanation([], [], [], blank=True)
    if precedents is None:
        return np.where(blank, np.array(nothing), np.array([Explanation([], [*texts[:1]], w) for w in words]))
    others = [int(at) for at in np.argsort(-precedents.relevance, kind="stable") if at not in texts]
    factors = [*([texts] if texts else []), *((at,) for at in others[:_MOST_TRIED])]
    won, effects = _winning(model, scores), np.ones((len(rows), len(factors)))
    for at, factor in enumerate(factors if len(factors) > 1 else ()):
        change = scores - model.predictor.scores(_without(rows, factor, model, precedents))
        effects[:, at] = (
            change.max(axis=1, where=won, initial=-np.inf) if model.task.names else np.abs(change[:, 0])
        )
    found = np.empty(len(rows), object)
    predicted = model.decide(rows) if model.task.names else None
    for row, similar in enumerate(precedents.nearest(rows, _SIMILAR, predicted)):
        found[row] = Explanation(similar, [factors[at][0] for at in _largest(effects[row])], words[row])
    if isinstance(model.predictor, ClassPredictor):
        for row in np.flatnonzero(model.predictor.copies(rows)).tolist():  # Their twins decided.
            found[row] = replace(found[row], columns=[], words=[])
    found[blank] = nothing
    return found


def _blank(rows: Rows, layout: Layout) -> Bools:
    """Whether a row has nothing to read, in a table of only texts, photos and vectors."""
    blank = np.full(len(rows), not layout.plain_positions and rows.links is None)
    if layout.text and blank.any():
        blank &= pc.equal(layout.text.texts(rows.contents), "").to_numpy(zero_copy_only=False)
    for source in layout.vectors if blank.any() else ():
        blank &= ~rows.vectors(source).any(axis=1)
    return blank


def _winning(model: FittedModel, scores: Floats) -> Bools:
    """Per row, the outputs to explain: the highest, and that of any other tag that the row is given."""
    highest = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    return highest | (scores > 0.5) if isinstance(model.task, Tags) else highest


def _without(rows: Rows, columns: Sequence[int], model: FittedModel, precedents: Precedents) -> Rows:
    layout, contents = model.reader.layout, rows.contents
    for name in set(map(str, columns)) & set(contents.column_names):
        blank = pa.nulls(len(rows), contents[name].type)
        is_text = layout.text and int(name) in layout.text.columns
        contents = contents.set_column(
            contents.column_names.index(name), name, blank.fill_null("") if is_text else blank
        )
    matrix = np.where(np.isin(layout.source, columns), precedents.average, rows.matrix)
    changed = rows.with_matrix(matrix.astype(rows.matrix.dtype))
    return changed if contents is rows.contents else replace(changed, contents=contents)


def _deciding_words(
    model: FittedModel, text: JoinedText, rows: Rows, scores: Floats, alone: _WordScores
) -> list[list[str]]:
    """Each distinct word is predicted once, as a text of its own. Leaving words out of every text in turn
    would multiply the encoder's work by their length.
    """
    spaced = pc.replace_substring_regex(pc.utf8_lower(text.texts(rows.contents)), r"[^\pL\pN\pM'’]+", " ")
    spaced = pc.replace_substring_regex(spaced, f"[{UNSPACED}]{{1,2}}", r" \0 ")
    by_row = [list(dict.fromkeys(each.split()))[:_MOST_WORDS] for each in spaced.to_pylist()]
    index = {word: at for at, word in enumerate(dict.fromkeys(word for each in by_row for word in each))}
    if not index:
        return by_row
    if new := [word for word in (*index, None) if word not in alone]:
        alone.update(zip(new, _scores_of_texts(model, text, new, rows), strict=True))
    effects = np.array([alone[word] for word in index]) - alone[None]
    places = [[index[word] for word in words] for words in by_row]
    # For a quantity, the words that pull the same way as the whole row.
    signs = np.ones(len(rows)) if model.task.names else np.sign(scores[:, 0])
    says, outputs = _says(model, text, rows, list(index), places), _winning(model, scores)
    return [
        [words[at] for at in _largest(sign * say * effects[own][:, output].max(axis=1))]
        for words, own, say, sign, output in zip(by_row, places, says, signs, outputs, strict=True)
    ]


def _scores_of_texts(model: FittedModel, text: JoinedText, texts: list[str | None], rows: Rows) -> Floats:
    """With every other cell blank."""
    featurizer = model.reader.featurizer
    cells = [pa.nulls(len(texts)) for _ in featurizer.columns]
    cells[featurizer.layout.positions[text.columns[0]]] = pa.array(texts, pa.large_string())
    table = pa.table(cells, names=[column.name for column in featurizer.columns])
    lazy = LazyRows(table, len(texts), featurizer, rows.machine)
    outputs = model.task.n_outputs + isinstance(model.task, Tags)
    return in_chunks(partial(in_batches, model.predictor.scores, outputs=outputs), lazy, featurizer)


def _says(
    model: FittedModel, text: JoinedText, rows: Rows, words: list[str], places: list[list[int]]
) -> list[Floats]:
    """Per row, its words' weights. Even "the" is nearest some class, but has little say in a text."""
    if text.encoder is None:
        rarities = _rarities(model, words)
        return [rarities[own] for own in places]
    # Rarity would mislead here: the word that marks a class is among the table's commonest.
    vectors, wholes = text.encoder.encode(words, rows.machine), rows.vectors(text, rows.machine)
    return [(vectors[own] @ whole).clip(min=_LEAST_SAY) for own, whole in zip(places, wholes, strict=True)]


def _rarities(model: FittedModel, words: list[str]) -> Floats:
    checks = model.predictor.novelty.checks if model.predictor.novelty else ()
    for check in checks:
        if isinstance(check, TextLimit):
            return check.wording(pa.array(words))[:, 0].clip(max=4)
    return np.ones(len(words))


def _largest(effects: Floats) -> Ints:
    order = np.argsort(-effects, kind="stable")[:_DECIDING]
    return order[effects[order] > max(_LEAST_SHARE * effects.max(initial=0), _ROUNDING)]
