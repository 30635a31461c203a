"""From texts to vectors, with a pretrained encoder that is named exactly."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._compute.machine import Machine
from fewlabel._pretrained.text_networks import TextNetwork, onnx_network
from fewlabel._pretrained.vector_cache import cache_key, cached_vectors
from fewlabel._pretrained.weights import Weights
from fewlabel._stored import setting

# A batch's activations then stay in the core's own cache.
_TOKENS_PER_BATCH = 512
_LOADING = threading.Lock()


@setting("TextEncoder")
class TextEncoder:
    """A long text is read in up to `max_windows` windows of `window` tokens, whose vectors are averaged.

    A still longer one loses its middle, since texts tend to come to the point at the start or the end.
    """

    weights: Weights
    runtime: Literal["onnx", "torch"]
    dims: int
    window: int
    max_windows: int = 8
    characters_per_token: int = 16  # bounds what the tokenizer is given

    @property
    def name(self) -> str:
        return self.weights.source

    @property
    def max_tokens(self) -> int:
        return self.window * self.max_windows

    def encode(self, texts: Sequence[str | None], machine: Machine | None = None) -> Floats:
        """A float32 vector of unit length per text, and zeros for one that is None or blank."""
        distinct = sorted({text for text in texts if text and not text.isspace()}, key=lambda t: (len(t), t))
        recipe = (self.weights.sha256, self.window, self.max_windows, self.characters_per_token)
        digest = hashlib.sha256(repr(recipe).encode()).digest()
        vectors = cached_vectors(
            [cache_key(digest, text.encode(errors="replace")) for text in distinct],
            self.dims,
            lambda absent: self._compute([distinct[i] for i in absent], machine or Machine()),
        )
        position: dict[str | None, int] = {text: i for i, text in enumerate(distinct)}
        with_blank = np.vstack([vectors, np.zeros((1, self.dims), dtype=np.float32)])
        return with_blank[[position.get(text, -1) for text in texts]]

    def count_cut(self, texts: Sequence[str | None]) -> int:
        """How many of the texts are longer than `max_tokens`, and so lose their middle."""
        long = [text for text in texts if text and len(text) > self.max_tokens]
        return sum(
            self._shortened(text) != text or len(self._tokens([text])[0]) > self.max_tokens for text in long
        )

    def _network(self) -> TextNetwork:
        with _LOADING:
            return _load(self.weights, self.runtime)

    def _shortened(self, text: str) -> str:
        half = self.max_tokens * self.characters_per_token // 2
        return text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}"

    def _tokens(self, texts: Sequence[str]) -> list[list[int]]:
        tokenizer = self._network().tokenizer
        # A lone surrogate, as a bad decoding leaves it, would stop the tokenizer.
        valid = (self._shortened(text).encode(errors="replace").decode() for text in texts)
        return [tokenizer.encode(text, add_special_tokens=False).ids for text in valid]

    def _windows(self, tokens: list[int]) -> list[list[int]]:
        if len(tokens) > self.max_tokens:
            tokens = tokens[: self.max_tokens // 2] + tokens[-(self.max_tokens // 2) :]
        count = max(-(-len(tokens) // self.window), 1)
        return [tokens[len(tokens) * i // count : len(tokens) * (i + 1) // count] for i in range(count)]

    def _compute(self, texts: Sequence[str], machine: Machine) -> Floats:
        network = self._network()
        before, after = _special_tokens(network)
        windows = [
            (row, before + window + after)
            for row, tokens in enumerate(self._tokens(texts))
            for window in self._windows(tokens)
        ]
        windows.sort(key=lambda entry: len(entry[1]))
        rows, sequences = zip(*windows, strict=True)

        def run(batch: slice) -> Floats:
            lengths = np.array([len(sequence) for sequence in sequences[batch]])
            mask = np.arange(lengths.max()) < lengths[:, None]
            tokens = np.zeros(mask.shape, dtype=np.int64)
            tokens[mask] = np.concatenate(sequences[batch])
            return network.run(tokens, mask.astype(np.int64))

        sums = np.zeros((len(texts), self.dims), dtype=np.float32)
        np.add.at(sums, list(rows), np.vstack(machine.map(run, _batches(sequences, _TOKENS_PER_BATCH))))
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)


def _special_tokens(network: TextNetwork) -> tuple[list[int], list[int]]:
    """The tokens that the network expects before and after a text."""
    sample = network.tokenizer.encode("a")
    own = [i for i, sequence in enumerate(sample.sequence_ids) if sequence is not None]
    return sample.ids[: own[0]], sample.ids[own[-1] + 1 :]


def _batches(sequences: Sequence[list[int]], tokens: int) -> Iterator[slice]:
    """Runs of sequences, which are sorted by length, that hold about `tokens` tokens once padded."""
    start = 0
    for end, sequence in enumerate(sequences):
        if end > start and (end + 1 - start) * len(sequence) > tokens:
            yield slice(start, end)
            start = end
    yield slice(start, len(sequences))


@lru_cache(maxsize=2)
def _load(weights: Weights, runtime: str) -> TextNetwork:
    return onnx_network(weights.folder())
