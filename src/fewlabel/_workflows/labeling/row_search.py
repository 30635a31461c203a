"""Finding rows by their words, or by their likeness to one row."""

import time
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.featurizer import Featurizer, fit_featurizer
from fewlabel._columns.rules import ColumnRules
from fewlabel._compute.machine import Machine
from fewlabel._io.conversion import as_text
from fewlabel.priors._parts.embeddings import unit_length

_FITTED_ROWS = 2_000
_FIRST_CHUNK, _SECONDS_PER_CHUNK = 32, 0.5


class WordSearch:
    def __init__(self, features: pa.Table) -> None:
        self._features = features

    @cached_property
    def _texts(self) -> pa.ChunkedArray:
        columns = [as_text(each).cast(pa.large_string()) for each in self._features.columns]
        return pc.utf8_lower(pc.binary_join_element_wise(*columns, pa.scalar("\n", pa.large_string())))

    def having(self, words: str) -> Bools:
        """The rows that hold each of the words, in any case."""
        found = np.ones(self._features.num_rows, dtype=bool)
        for word in pc.utf8_lower(
            pa.array(words.encode(errors="replace").decode().split(), pa.string())
        ).to_pylist():
            found &= pc.match_substring(self._texts, word).to_numpy(zero_copy_only=False)
        return found


class EncodedRows:
    """The table's rows as points, encoded a little at a time. That also fills the encoders' cache.

    One thread grows it, and any may search it.
    """

    def __init__(
        self, features: pa.Table, rules: ColumnRules, seed: int, machine: Machine, *, photos: bool
    ) -> None:
        self._features, self._rules, self._seed, self._machine = features, rules, seed, machine
        self._order = np.random.default_rng(seed).permutation(features.num_rows)
        self._fitted_rows = _FIRST_CHUNK if photos else _FITTED_ROWS  # Fitting would encode every photo.
        self._chunks: list[Floats] = []
        self._chunk_rows = _FIRST_CHUNK
        self.count, self.most = 0, features.num_rows

    @cached_property
    def featurizer(self) -> Featurizer:
        sample = self._features.take(np.sort(self._order[: self._fitted_rows]))
        return fit_featurizer(sample, self._rules, None, self._seed)

    def rows(self, most: int) -> Ints:
        """A random sample."""
        return self._order[: min(self.count, most)]

    def grow(self) -> None:
        """By about half a second's work."""
        started = time.monotonic()
        points = self._points(self._order[self.count :][: self._chunk_rows])
        self._chunks.append(points)
        self.count += len(points)
        self.most = min(self.most, max(self._machine.memory // 4 // points[0].nbytes, self.count))
        fitting = int(len(points) * _SECONDS_PER_CHUNK / max(time.monotonic() - started, 1e-3))
        self._chunk_rows = int(np.clip(fitting, _FIRST_CHUNK, 4 * self._chunk_rows))

    def nearest(self, row: int) -> Ints:
        """The rows encoded so far, from the most alike."""
        if not (chunks := list(self._chunks)):
            return self._order[:0]
        point = self._points(np.array([row]))[0]
        distances = np.concatenate([np.square(points - point).sum(axis=1) for points in chunks])
        return self._order[np.argsort(distances, kind="stable")]

    def _points(self, rows: Ints) -> Floats:
        """Where rows have texts or photos, those are what a person means by alike."""
        X, featurizer = self._features.take(rows), self.featurizer
        if not (sources := featurizer.layout.embedded):
            return featurizer.transform(X)
        contents = featurizer.contents(X)
        return np.hstack([unit_length(source.vectors(contents, self._machine)) for source in sources])
