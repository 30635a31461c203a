"""A table of edges, turned into links between the rows of another table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import counted, positions, quoted, read_cells
from fewlabel._columns.frame import plain_array
from fewlabel._columns.number_text import guess_number_format
from fewlabel._columns.rules import ColumnRules
from fewlabel._compute.machine import slices
from fewlabel._io.conversion import as_text
from fewlabel._io.formats import read_table
from fewlabel._io.table import ReadOptions, Table
from fewlabel._jobs.declaring import is_path
from fewlabel._jobs.frames import UserFrame
from fewlabel._messages import InputError, nearest_names

_ENDS = ("source", "target")
_EDGES_AT_ONCE = 2**21
_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,40}(\.0*)?", re.ASCII)


@dataclass(frozen=True, eq=False)
class EdgeList:
    id_column: str
    ids: pa.Array  # of the rows
    links: csr_array  # rows × rows, symmetric, without loops
    notices: tuple[str, ...]
    warnings: tuple[str, ...]


def read_graph(nodes: Table, id_column: str, given: Any, encoding: str | None) -> EdgeList:
    """`given` is the path of the edges, or a frame of them."""
    id_column = nodes.require(id_column, "`id=`")
    return _read_edges(_node_ids(nodes, id_column), id_column, repr(id_column), given, encoding)


def read_new_nodes(
    nodes: Table, id_column: str, fitted: pa.Array, given: Any, encoding: str | None
) -> EdgeList:
    """The links from the table's rows to a model's nodes, whose ids are `fitted`. A row may be one."""
    id_column = nodes.require(id_column, "`id=`")
    ids = _node_ids(nodes, id_column)
    fitted = fitted.cast(ids.type)
    places = positions(pc.index_in(ids, fitted, skip_nulls=True)).copy()
    new = places < 0
    places[new] = len(fitted) + np.arange(new.sum())
    both = pa.concat_arrays([fitted, ids.filter(new)])
    graph = _read_edges(both, id_column, f"the model lacks and {id_column!r}", given, encoding)
    own = graph.links[places]
    links, notices = own[:, : len(fitted)], list(graph.notices)
    if among_new := own[new][:, len(fitted) :].nnz // 2:
        notices.append(
            f"Left out {counted(among_new, 'edge')} between new nodes. To use those too, add the new rows to "
            "the table that the model was fitted on, and run `fill` again."
        )
    if len(alone := np.flatnonzero(np.diff(links.indptr) == 0)):
        notices.append(
            f"No edge leads from {counted(len(alone), 'row')}, such as row {nodes.rows[alone[0]]}, to a "
            "node of the model, so the links say nothing there."
        )
    return replace(graph, ids=ids, links=links, notices=(*notices,))


def _read_edges(ids: pa.Array, id_column: str, lacking: str, given: Any, encoding: str | None) -> EdgeList:
    if is_path(given):
        edges, where = read_table(Path(given), ReadOptions(encoding, expected=_ENDS)), str(given)
    else:
        edges, where = UserFrame.of(given, "`edges=`").table, "the table of edges"
    names = [_end_column(edges, end, where) for end in _ENDS]
    # In parts, since long ids take far more room as text than the graph does.
    parts = (_trimmed(edges, name, rows) for name in names for rows in slices(len(edges), _EDGES_AT_ONCE))
    found, notices = _find(parts, ids)
    ends, weights = found.reshape(2, -1), _weights(edges, where)

    warnings = []
    if (stray := (ends < 0).any(axis=0)).any():
        first = int(stray.argmax())
        example = _cell(edges, names[int(ends[0, first] >= 0)], first)
        problem = (
            f"{stray.sum():,} of the {counted(len(edges), 'edge')} in {where} name an id that {lacking} "
            f"lacks, such as {quoted([example])} in row {edges.rows[first]}."
        )
        if stray.mean() > 0.5:
            raise InputError(f"{problem} Its ids are {quoted(ids.drop_null()[:4].to_pylist())}. Check `id=`.")
        warnings.append(f"{problem} They were left out.")
    if (loops := ~stray & (ends[0] == ends[1])).any():
        notices.append(f"Left out {counted(loops.sum(), 'edge')} from a node to itself.")
    if not (kept := ~stray & ~loops & (weights > 0)).any():
        raise InputError(
            f"{where} has no edge of positive weight between two nodes. Add some, or drop `edges=`."
        )
    links, repeats = _adjacency(ends[:, kept], weights[kept], len(ids))
    if repeats:
        notices.append(
            f"{counted(repeats, 'edge')} repeated another, in either direction. Each pair counts once, "
            "at its largest weight."
        )
    return EdgeList(
        id_column, ids, links, (*(f"{where}: {each}" for each in edges.notices), *notices), (*warnings,)
    )


def _trimmed(table: Table, name: str, rows: slice = slice(None)) -> pa.Array:
    """Null for a blank. "NA" is an id like any other."""
    text = pc.utf8_trim_whitespace(plain_array(as_text(plain_array(table.cells[name][rows], name)), name))
    return pc.if_else(pc.equal(text, ""), None, text)


def _cell(table: Table, name: str, row: int) -> str:
    return _trimmed(table, name, slice(row, row + 1))[0].as_py() or ""


def _node_ids(nodes: Table, name: str) -> pa.Array:
    ids = _trimmed(nodes, name)
    first = positions(pc.index_in(ids, ids, skip_nulls=True))
    if len(again := np.flatnonzero((first >= 0) & (first != np.arange(len(ids))))):
        row = again[0]
        raise InputError(
            f"`id=`: column {name!r} has {quoted([ids[row]])} in row {nodes.rows[first[row]]} and again in "
            f"row {nodes.rows[row]}. Give each node one row, and an id of its own."
        )
    return ids


def _end_column(edges: Table, wanted: str, where: str) -> str:
    if (name := edges.find(wanted)) is None:
        raise InputError(
            f"`edges=`: {where} has no column {wanted!r}. Name its columns source, target and, optionally, "
            f"weight. {nearest_names(wanted, edges.names)}"
        )
    return name


def _find(parts: Iterable[pa.Array], ids: pa.Array) -> tuple[Ints, list[str]]:
    """Each id's row, or -1. A spelling that no node has may still mean exactly one of them."""
    exact, others = [], []
    for typed in parts:
        exact.append(positions(pc.index_in(typed, ids, skip_nulls=True)))
        others.append(typed.filter(exact[-1] < 0))
    found, unmatched = np.concatenate(exact), pa.concat_arrays(others).dictionary_encode()
    if not len(unmatched.dictionary):
        return found, []
    rows: dict[str, int] = {}
    for row, text in enumerate(ids.to_pylist()):
        if text is not None:
            key = _loosely(text)
            rows[key] = -1 if key in rows else row
    spellings = unmatched.dictionary.to_pylist()
    meant = np.array([*(rows.get(_loosely(text), -1) for text in spellings), -1])
    found[found < 0] = meant[positions(unmatched.indices)]
    if meant.max() < 0:
        return found, []
    at = int((meant >= 0).argmax())
    example = f"{quoted([spellings[at]])} as {quoted([ids[meant[at]]])}"
    return found, [
        f"Read {counted((meant >= 0).sum(), 'id')} of the edges as the table spells them: {example}."
    ]


def _loosely(text: str) -> str:
    """The same for 7, 007 and 7.0, and for A1 and a1."""
    return str(int(Decimal(text))) if _WHOLE_NUMBER.fullmatch(text) else text.casefold()


def _weights(edges: Table, where: str) -> Floats:
    if (name := edges.find("weight")) is None:
        return np.ones(len(edges))
    cells = read_cells(plain_array(edges.cells[name], name), ())
    rules = ColumnRules(decimal="." if cells.typed else edges.dialect.decimal)
    values = guess_number_format(cells, rules)[1].values if len(cells.values) else np.zeros(0)
    weights = cells.spread(values, np.nan)
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        typed = _cell(edges, name, int(bad[0]))
        raise InputError(
            f"`edges=`: {where}, column {name!r}, row {edges.rows[bad[0]]} is "
            f"{quoted([typed]) if typed else 'blank'}, but a weight must be a number, 0 or more. "
            "Correct it, or remove the column to weigh all edges alike."
        )
    return weights


def _adjacency(ends: Ints, weights: Floats, size: int) -> tuple[csr_array, int]:
    """Also counts the edges that repeat a pair."""
    pairs, pair_of = np.unique(
        ends.min(axis=0).astype(np.int64) * size + ends.max(axis=0), return_inverse=True
    )
    largest = np.zeros(len(pairs))
    # Only ratios matter, and sums of huge weights would overflow.
    np.maximum.at(largest, pair_of, weights / weights.max())
    upper = csr_array((largest, np.divmod(pairs, size)), shape=(size, size))
    return csr_array(upper + upper.T), len(weights) - len(pairs)
