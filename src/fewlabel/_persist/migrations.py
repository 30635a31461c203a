"""One step per format version, which rewrites the records of the version before.

A step knows tags and stored field names only, never today's classes. Once released, it stays as it is.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewlabel._columns.text import ngram_hashes
from fewlabel._persist.archive import VERSION, Damaged

# A file's objects before their classes are built, and the edits that a migration makes to them.


@dataclass(eq=False)
class Record:
    """A stored object. Its fields hold arrays, plain values and other records."""

    tag: str
    fields: dict[str, Any]
    undeclared: list[str] = field(default_factory=list)  # set on an estimator, but no part of its class

    def rename(self, **new_names: str) -> None:
        """`rename(old="new")`."""
        self.fields = {new_names.get(name, name): value for name, value in self.fields.items()}

    def drop(self, *names: str) -> None:
        self.fields = {name: value for name, value in self.fields.items() if name not in names}

    def regroup(self, into: str, tag: str, /, **new_names: str) -> None:
        """Move fields, given as `old="new"`, to a new record with `tag`, which the field `into` holds.

        Absent fields stay absent, so an estimator that is not fitted gets no such record.
        """
        if moved := {new: self.fields.pop(old) for old, new in new_names.items() if old in self.fields}:
            self.fields[into] = Record(tag, moved)


def replace_records(value: Any, convert: Callable[[Record, dict[str, Any]], Any]) -> Any:
    """A copy of `value` with `convert(record, its converted fields)` for each record.

    What was shared is converted once, and stays shared.
    """
    done: dict[int, Any] = {}

    def visit(part: Any) -> Any:
        if type(part) in (list, tuple):
            return type(part)(map(visit, part))
        if type(part) is dict:
            return {visit(key): visit(item) for key, item in part.items()}
        if type(part) is not Record and not (type(part) is np.ndarray and part.dtype == object):
            return part
        if id(part) not in done:
            done[id(part)] = (
                convert(part, visit(part.fields))
                if isinstance(part, Record)
                else np.fromiter(map(visit, part.flat), object, part.size).reshape(part.shape)
            )
        return done[id(part)]

    return visit(value)


def records_in(value: Any) -> list[Record]:
    """Each record once, after those that it holds."""
    found: list[Record] = []
    replace_records(value, lambda record, _: found.append(record))
    return found


_READER = {"_featurizer": "featurizer", "_linked_rows": "linked_rows", "_sparse_links": "sparse_links"}
# After a fit on Dask, no array with an entry per row was stored.
_NO_ROWS = dict.fromkeys(["positions", "labels", "held_out"], np.zeros(0, int)) | {"doubt": np.zeros(0)}


def _to_format_2(record: Record) -> None:
    """In format 1, a fit lay spread over the estimator's attributes."""
    if record.tag == "ClassPredictor":
        record.rename(reach="support", misses="conformal")
    elif record.tag == "QuantityPredictor":
        record.rename(spread="error_scale", misses="conformal")
    elif record.tag == "KernelEncoder":
        record.regroup("_reader", "RowReader", **_READER)
    elif record.tag in ("SpectralClassifier", "SpectralRegressor") and "_predictor" in record.fields:
        _gather_fitted_model(record)
    record.undeclared = list(record.fields)  # format 1 did not tell these apart


def _gather_fitted_model(estimator: Record) -> None:
    fields = estimator.fields
    estimator.regroup("_reader", "RowReader", **_READER)
    classes, on_dask = fields.pop("classes_", None), fields.get("_on_dask", False)
    fields["_model"] = Record(
        "FittedModel",
        {
            "reader": fields.pop("_reader"),
            "predictor": fields.pop("_predictor"),
            "classes": classes,
            "assessment": fields.pop("assessment_"),
            "labeled": Record("LabeledRows", dict(_NO_ROWS) if on_dask else _labeled_rows(fields, classes)),
            "transduction": None if on_dask else Record("Transduction", {"values": fields["_filled"]}),
            "origin": fields.pop("origin_", None),
        },
    )
    estimator.drop("_filled", "_unfilled", "_on_dask", "_held_out_scores", "held_out_", "label_doubt_")


def _labeled_rows(fields: dict[str, Any], classes: Any) -> dict[str, Any]:
    positions = np.flatnonzero(~np.isnan(fields["label_doubt_"]))
    held_out = fields["held_out_"][positions]
    if classes is not None:
        index = {name: at for at, name in enumerate(classes.astype(object))}
        held_out = np.array([index[name] for name in held_out], int)
    return {
        "positions": positions,
        "labels": fields["_filled"][positions],
        "held_out": held_out,
        "doubt": fields["label_doubt_"][positions],
        "probabilities": None if classes is None else fields["_held_out_scores"],
    }


def _to_format_3(record: Record) -> None:
    """In format 2, tags had a model of their own. The fields that are new default to what older files did."""
    if record.tag in ("Origin", "TagOrigin"):
        record.tag = "Origin"
        record.drop("typed_as_text")  # Where the labels came from no longer decides what is escaped.
    elif record.tag == "NumberFormat":
        record.drop("full_width", "dashed_cents")  # Every model reads １２ and 12,- as 12.
    elif record.tag == "Categories" and not record.fields.pop("unescapes", False):
        # Every model reads '+ve as +ve, so that is the level's name, unless another has it.
        levels = record.fields["levels"]
        bare = (re.sub(r"^' ?(?=[-=+@])", "", level) for level in levels)
        taken = set(levels)
        record.fields["levels"] = tuple(
            old if new in taken else new for old, new in zip(levels, bare, strict=True)
        )
    elif record.tag == "Text":
        fields, hashes = record.fields, ngram_hashes(record.fields.pop("ngrams"))
        order = np.argsort(hashes)
        known = {"hashes": hashes[order].view(np.int64), "idf": fields.pop("idf")[order]}
        fields |= {"ngrams": Record("Vocabulary", known), "directions": fields["directions"][order]}
        fields["shortest"] = fields.pop("ngram_range", (3, 4))[0]
    elif record.tag == "FittedModel":
        classes = record.fields.pop("classes")
        record.fields["task"] = (
            Record("Quantity", {}) if classes is None else Record("Classes", {"classes": classes})
        )
    elif record.tag == "SpectralTagger" and "_model" in record.fields:
        _gather_tag_model(record.fields)


def _gather_tag_model(tagger: dict[str, Any]) -> None:
    model, rows = tagger["_model"], tagger.pop("_labeled").fields
    has, probabilities, chosen = rows["has"], rows["probabilities"], rows["chosen"]
    held_out = probabilities > 0.5
    held_out[np.arange(len(has)), probabilities.argmax(axis=1)] |= model.fields["never_empty"]
    labeled = {
        "positions": rows["positions"],
        "labels": has,
        "held_out": held_out,
        "doubt": (np.abs(has - probabilities) * (has.sum(axis=0) > 1)).max(axis=1),
        "probabilities": probabilities,
        "chosen": chosen if chosen.any() else None,
    }
    unknown = {"labels_only_error": np.nan, "unlabeled_helped": "unclear", "by_group": None}
    assessment = tagger.pop("assessment_").fields | unknown | {"n_chosen": int(chosen.sum())}
    model.tag = "FittedModel"
    model.regroup("task", "Tags", tags="tags", never_empty="never_empty")
    model.regroup(
        "predictor",
        "TagPredictor",
        scores="scores",
        calibration="calibration",
        shares="shares",
        support="support",
    )
    model.fields |= {
        "assessment": Record("Assessment", assessment),
        "labeled": Record("LabeledRows", labeled),
        "origin": tagger.pop("origin_", None),
    }


# A step is given each record once, after the records that it holds.
STEPS: dict[int, Callable[[Record], None]] = {2: _to_format_2, 3: _to_format_3}


def migrate(model: object, version: int) -> None:
    """Bring the records of a model that was stored in that format up to the current one."""
    for later in range(version + 1, VERSION + 1):
        try:
            for record in records_in(model):
                STEPS[later](record)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise Damaged(f"its fields are not those of format {version}") from error
