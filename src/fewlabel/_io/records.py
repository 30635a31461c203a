"""Tables that come as records: JSON, labeling tools' exports, references, and SPSS and Stata files."""

import gzip
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._io import limits
from fewlabel._io.conversion import as_text, cell_text, python_values
from fewlabel._io.delimited import TextFile
from fewlabel._io.table import Dialect, Format, JsonShape, NoRows, ReadOptions, Table, clean_names, find_name
from fewlabel._messages import InputError, Notice

Columns = dict[str, list[Any]]

_RIS_SYNONYMS = {"primary_title": "title", "notes_abstract": "abstract", "first_authors": "authors"}
_ANSWER_KEYS = ("choices", "taxonomy", "rating", "number", "text")  # of Label Studio, for a whole task


def read_records(path: Path, format: Format, options: ReadOptions) -> Table:
    limits.check_unpacked_size(path.stat().st_size, limits.MAX_RECORD_BYTES)
    if format in ("spss", "stata"):
        return replace(table_of(_statistics(path, format, options.encoding)), dialect=Dialect(bom=True))
    with TextFile(path, options.encoding).open() as file:
        content = file.read(limits.MAX_RECORD_BYTES + 1)
        limits.check_unpacked_size(len(content), limits.MAX_RECORD_BYTES)
        text = content.decode()
    if format == "ris":
        return replace(table_of(columns_of(_references(text))), dialect=Dialect(bom=True))
    records = list(_objects(text))
    lone = format == "json" and len(records) == 1 and text.rstrip().endswith("}")
    if all(isinstance(each.get("data"), dict) and "annotations" in each for each in records):
        records = _annotated_tasks(records)
    elif lone and set(map(type, records[0].values())) <= {list, dict}:
        raise InputError(
            "it holds one object, and not one for each row. Save the rows as an array of objects, as pandas "
            "does with to_json(orient='records')."
        )
    return _json_table(columns_of(records), options)


def columns_of(records: Sequence[Mapping[Any, Any]]) -> Columns:
    """A key that a record lacks is a blank."""
    keys = dict.fromkeys(key for record in records for key in record)
    limits.check_shape(len(records), len(keys))
    return {key: [record.get(key) for record in records] for key in keys}


def table_of(columns: Columns) -> Table:
    """A column that mixes kinds of values becomes text."""
    if not (n_rows := max(map(len, columns.values()), default=0)):
        raise NoRows("it has no rows.")
    header, arrays, literals = list(map(str, columns)), [], set[tuple[str, str]]()
    names = clean_names(header, range(len(header)))
    for name, given in zip(names, columns.values(), strict=True):
        values = [None if isinstance(each, float) and math.isnan(each) else each for each in given]
        try:
            if (array := _of_one_kind(values)) is None:
                texts = [None if each is None else cell_text(each) for each in values]
                typed = zip(texts, values, strict=True)
                literals |= {(name, text) for text, each in typed if text and not isinstance(each, str)}
                array = pa.array(texts, pa.string())
        except UnicodeError:
            raise InputError(f"column {name!a} holds half of a Unicode character. Correct it.") from None
        arrays.append(array)
    typed_names = {name: typed for name, typed in zip(names, header, strict=True) if name != typed}
    table = Table(pa.table(arrays, names=names), np.arange(n_rows) + 1, "parquet", typed_names=typed_names)
    return replace(table, json_shape=JsonShape(literals=frozenset(literals)))


def _of_one_kind(values: list[Any]) -> pa.Array | None:
    """Arrow would turn true into 1 beside numbers, and give each object the keys of all the others."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        kinds = set(map(type, chain.from_iterable(filter(None, values)))) - {type(None)}
    if not kinds & {dict, list} and not (len(kinds) > 1 and kinds & {bool, str}):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return None


# JSON


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """One on each line, or an array of them, whatever the suffix says: programs mix the two up."""
    decode, start = json.JSONDecoder().raw_decode, re.compile(r"[^\s\ufeff]")
    end = 0
    while found := start.search(text, end):
        try:
            value, end = decode(text, found.start())
            if not all(isinstance(each, dict) for each in (value if isinstance(value, list) else [value])):
                raise json.JSONDecodeError("Expecting an object", text, found.start())
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", text.count("\n", 0, found.start()) + 1)
            raise InputError(
                f"line {line} is not the JSON of a row ({getattr(error, 'msg', error)}). Each row must be an "
                'object, such as {"text": "Late again", "topic": null}.'
            ) from None
        yield from value if isinstance(value, list) else [value]


def _annotated_tasks(tasks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Label Studio's tasks as rows: their data, and a column for each question. Predictions are left out."""
    answers = []
    for number, task in enumerate(tasks, 1):
        try:
            done = [each for each in task["annotations"] or () if not each.get("was_cancelled")]
            # The one marked as ground truth counts, or else the latest.
            done.sort(key=lambda each: (bool(each.get("ground_truth")), each.get("updated_at") or ""))
            results = [each for each in done[-1]["result"] if "from_name" in each] if done else []
            answers.append(
                {
                    each["from_name"]: each["value"][key]
                    for each in results
                    for key in _ANSWER_KEYS
                    if key in each["value"] and not {"start", "x"} & set(each["value"])  # not of a region
                }
            )
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"task {number} is not as Label Studio exports it. Export it again.") from None
    for name, values in columns_of(answers).items():
        lists = [each for each in values if isinstance(each, list)]
        for each in lists:  # A taxonomy's choices are paths.
            each[:] = [" > ".join(map(str, item)) if isinstance(item, list) else item for item in each]
        for own in answers if all(len(each) <= 1 for each in lists) else ():
            if isinstance(own.get(name), list):
                own[name] = next(iter(own[name]), None)
    return [{"id": task.get("id"), **task["data"], **own} for task, own in zip(tasks, answers, strict=True)]


def _json_table(columns: Columns, options: ReadOptions) -> Table:
    flat = dict(_flattened({(name,): values for name, values in columns.items()}, options.may_lack))
    paths = {".".join(path): path for path in flat}
    if len(paths) < len(flat):  # "a.b" stands beside {"a": {"b": ...}}.
        paths = {}
    else:
        columns = {name: flat[path] for name, path in paths.items()}
    listed, notices = set(), []
    for name, values in columns.items():
        given = [each for each in values if each is not None]
        if not (
            find_name(name, options.may_lack) and given and all(isinstance(each, list) for each in given)
        ):
            continue
        # doccano gives every row a list, which is empty until the row is labeled.
        if len(given) == len(values) and [] in given and f"{name}_source" not in columns:
            values[:] = [each or None for each in values]
            text = "[] is taken as no label yet, since no row has null. Beside null, it means no tags."
            notices.append(Notice("empty-lists", text).about(f"Column {name!r}"))
        filled_as_tags = any(isinstance(each, list) for each in columns.get(f"{name}_predicted", ()))
        alone = all(each is None or len(each) == 1 for each in values)
        if alone and not filled_as_tags and not find_name(name, options.tags):
            values[:] = [each and each[0] for each in values]
            listed.add(name)
    table = table_of(columns)
    shape = replace(table.json_shape, paths=paths, listed=frozenset(listed))
    return replace(table, json_shape=shape, notices=tuple(notices))


def _flattened(
    columns: Mapping[tuple[str, ...], list[Any]], targets: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """An object's keys become columns, as in `meta.source`, unless they differ from row to row."""
    for path, values in columns.items():
        given = [each for each in values if each is not None]
        if len(path) < 5 and all(isinstance(each, dict) for each in given):
            keys = {key for each in given for key in each}
            regular = 0 < len(keys) * len(given) <= 4 * sum(map(len, given))
            if regular and not find_name(".".join(path), targets):
                inner = columns_of([each or {} for each in values])
                yield from _flattened({(*path, key): own for key, own in inner.items()}, targets)
                continue
        yield path, values


def write_json_lines(batches: Iterable[Table], file: BinaryIO | gzip.GzipFile) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=cell_text).encode
    for batch in batches:
        records = [dict[str, Any]() for _ in range(len(batch))]
        for name in batch.names:
            *outer, key = batch.json_shape.paths.get(name, (name,))
            owners = records
            for each in outer:
                owners = [owner.setdefault(each, {}) for owner in owners]
            for owner, value in zip(owners, _json_values(batch, name), strict=True):
                owner[key] = value
        file.write("".join(encode(each) + "\n" for each in records).encode())


def _json_values(table: Table, name: str) -> list[Any]:
    column, shape = table.cells[name], table.json_shape
    if pa.types.is_temporal(column.type):
        column = pc.if_else(column.is_valid(), as_text(column), None)
    elif pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast("double")
    values = python_values(column)
    if any(own == name for own, _ in shape.literals):
        for at, value in enumerate(values):
            if isinstance(value, str) and (name, value) in shape.literals:
                with suppress(ValueError):
                    values[at] = json.loads(value)
    if name in shape.listed:
        values = [each if each is None or isinstance(each, list) else [each] for each in values]
    return values if set(map(type, values)) <= {str, int, bool, type(None)} else list(map(_in_json, values))


def _in_json(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, list | tuple):
        return list(map(_in_json, value))
    if isinstance(value, dict):
        return {key: _in_json(each) for key, each in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)
    return value


# References and statistics packages


def _references(text: str) -> list[dict[str, str]]:
    import rispy

    lines = [line for line in re.split(r"[\r\n\ufeff]+", text) if line.strip()]
    lines = [re.sub(r"^([A-Z][A-Z\d])\s\s[-–](\s|$)", r"\1  - ", line) for line in lines]  # from a web page
    # As a list, a tag keeps all its lines, and not only the first.
    entries = rispy.RisParser(list_tags=[*rispy.TAG_KEY_MAPPING]).parse_lines(iter(lines))
    if (n_started := sum(line.startswith("TY  -") for line in lines)) != len(entries) or not entries:
        raise InputError(
            f"{n_started:,} of its references start with 'TY  -', and {len(entries):,} end with 'ER  -'. "
            "Each needs both lines. Export it again as RIS."
        )
    several = {rispy.TAG_KEY_MAPPING[tag] for tag in rispy.LIST_TYPE_TAGS}
    records = []
    for entry in entries:
        entry |= entry.pop("unknown_tag", {})
        record: dict[str, str] = {}
        for key, value in entry.items():
            usual = _RIS_SYNONYMS.get(key, key)
            joined = value if isinstance(value, str) else ("; " if key in several else " ").join(value)
            record[str(key if usual in entry else usual)] = joined
        records.append(record)
    return records


def _statistics(path: Path, format: Format, encoding: str | None) -> Columns:
    """Codes give way to their value labels, unless only some have one, as the ends of a scale do."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError("SPSS and Stata files need an extra: pip install 'fewlabel[stats]'.") from None
    read = pyreadstat.read_sav if format == "spss" else pyreadstat.read_dta
    try:
        about = read(path, metadataonly=True, encoding=encoding, output_format="dict")[1]
        limits.check_shape(about.number_rows or 0, about.number_columns or 0)
        found, about = read(path, encoding=encoding, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(f"it is damaged, or needs another `encoding=` ({error}). Save it again.") from None
    columns = {}
    for name, cells in found.items():
        values = [None if each != each or each == "" else each for each in cells]
        given, labels = set(values) - {None}, about.variable_value_labels.get(name, {})
        if given <= labels.keys():
            values = [None if each is None else labels[each] for each in values]
        elif all(isinstance(each, float) and each.is_integer() for each in given):
            values = [None if each is None else int(each) for each in values]
        columns[name] = values
    return columns
