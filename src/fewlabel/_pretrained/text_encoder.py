"""From texts to vectors, with a pretrained encoder that is named exactly."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._compute.machine import Machine
from fewlabel._pretrained.vector_cache import cached_vectors
from fewlabel._pretrained.weights import (
    INSTALL_MODELS,
    ONE_AT_A_TIME,
    MissingEncoder,
    Weights,
    best_device,
    quietly,
    require_models_extra,
)
from fewlabel._stored import setting

Runtime = Literal["onnx", "torch"]

# A batch's activations then stay in the core's own cache.
_TOKENS_PER_BATCH = 512
_USUAL_LENGTH, _GREATEST_LENGTH = 256, 512
_LOADING = threading.Lock()


@dataclass(frozen=True)
class TextNetwork:
    """A loaded encoder, on ONNX Runtime or on PyTorch."""

    tokenizer: Any  # of the `tokenizers` library; it neither pads nor cuts
    length: int  # the most tokens that the network reads at once, its own marks included
    embed: Callable[[Sequence[str], Machine, str], Floats]  # the last is a prefix for each text


def load_network(weights: Weights, runtime: Runtime) -> TextNetwork:
    with _LOADING:
        return _load(weights, runtime)


@lru_cache(maxsize=3)  # as many as one model may have
def _load(weights: Weights, runtime: Runtime) -> TextNetwork:
    if runtime == "torch":
        require_models_extra(weights.source)
    folder = weights.folder()
    files = {name: folder / name for name, _ in weights.sha256}
    try:
        network = _on_torch(folder) if runtime == "torch" else _on_onnx(files)
        network.embed(["a"], Machine(), "")
    except Exception as error:  # Each library has its own, and the files may be anyone's.
        cause = str(error).partition("\n")[0]
        cause = "it needs code of its own, which is never run" if "trust_remote_code" in str(error) else cause
        raise MissingEncoder(f"The encoder {weights.source} cannot be loaded: {cause}") from error
    return network


def _on_torch(folder: Path) -> TextNetwork:
    from sentence_transformers import SentenceTransformer

    with quietly():
        model = SentenceTransformer(
            str(folder),
            device=best_device(),
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True},
        ).float()

    def embed(texts: Sequence[str], machine: Machine, prefix: str) -> Floats:
        with ONE_AT_A_TIME:
            return model.encode(list(texts), prompt=prefix or None, show_progress_bar=False)

    tokenizer = _tokenizer(getattr(model.tokenizer, "backend_tokenizer", model.tokenizer).to_str())
    return TextNetwork(tokenizer, int(min(model.max_seq_length or _USUAL_LENGTH, _GREATEST_LENGTH)), embed)


def _on_onnx(files: dict[str, Path]) -> TextNetwork:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the user's program imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Threads take a batch each, which is faster than sharing one.
    graph = next(path for path in files.values() if path.suffix == ".onnx")
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    wanted, first_token = [one.name for one in session.get_inputs()], _pools_first_token(files)
    length = _settings(files, "sentence_bert_config.json").get("max_seq_length") or _USUAL_LENGTH
    length = min(length, _GREATEST_LENGTH)
    whole, cutting = (_tokenizer(files["tokenizer.json"].read_text("utf-8")) for _ in range(2))
    cutting.enable_truncation(length)

    def run(sequences: Sequence[list[int]]) -> Floats:
        lengths = np.array([len(sequence) for sequence in sequences])
        mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        tokens = np.zeros_like(mask)
        tokens[mask > 0] = np.concatenate(sequences)
        inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
        states = session.run(None, {name: inputs[name] for name in wanted})[0]
        if states.ndim == 2:
            return states
        shares = (mask / lengths[:, None]).astype(np.float32)
        return states[:, 0] if first_token else np.einsum("rt,rtd->rd", shares, states)

    def embed(texts: Sequence[str], machine: Machine, prefix: str) -> Floats:
        sequences = [cutting.encode(prefix + text).ids for text in texts]
        order = np.argsort([len(sequence) for sequence in sequences], kind="stable")
        return np.vstack(machine.map(run, _batches([sequences[i] for i in order])))[np.argsort(order)]

    return TextNetwork(whole, length, embed)


def _tokenizer(description: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(description)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _settings(files: dict[str, Path], name: str) -> Any:
    return json.loads(files[name].read_bytes()) if name in files else {}


def default_prompt(files: dict[str, Path]) -> str:
    """What the model's own settings put before every text."""
    settings = _settings(files, "config_sentence_transformers.json")
    return (settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or ""


def _pools_first_token(files: dict[str, Path]) -> bool:
    """Whether a text's vector is that of its first token, as opposed to the mean of all."""
    pooling = _settings(files, "1_Pooling/config.json")
    modes = {name.split("_")[2] for name, on in pooling.items() if name.startswith("pooling_mode_") and on}
    modes = modes or {str(pooling.get("pooling_mode", "mean"))}
    steps = {step["type"].rpartition(".")[2] for step in _settings(files, "modules.json")}
    skips_prompt = default_prompt(files) and not pooling.get("include_prompt", True)
    if modes not in ({"cls"}, {"mean"}) or skips_prompt or steps - {"Transformer", "Pooling", "Normalize"}:
        raise ValueError(f"its last steps need more packages: {INSTALL_MODELS}.")
    return modes == {"cls"}


def _batches(sequences: list[list[int]]) -> Iterator[list[list[int]]]:
    """The sequences are sorted by length, so little of a batch is padding."""
    start = 0
    for end, sequence in enumerate(sequences):
        if end > start and (end + 1 - start) * len(sequence) > _TOKENS_PER_BATCH:
            yield sequences[start:end]
            start = end
    yield sequences[start:]


@setting("TextEncoder")
class TextEncoder:
    """A long text is read in up to `max_windows` windows of `window` tokens, whose vectors are averaged.

    A still longer one loses its middle, since texts tend to come to the point at the start or the end.
    """

    weights: Weights
    runtime: Runtime
    dims: int
    window: int
    max_windows: int = 8
    characters_per_token: int = 16  # bounds what the tokenizer is given
    prefix: str = ""  # goes before each window

    @property
    def name(self) -> str:
        return self.weights.source

    @property
    def max_tokens(self) -> int:
        return self.window * self.max_windows

    def encode(self, texts: Sequence[str | None], machine: Machine | None = None) -> Floats:
        """A float32 vector of unit length per text, and zeros for one that is None or blank."""
        filled = [text if text and not text.isspace() else "" for text in texts]
        return cached_vectors(
            (self.weights.sha256, self.window, self.max_windows, self.characters_per_token, self.prefix),
            [text.encode(errors="replace") for text in filled],
            self.dims,
            lambda absent: self._compute([filled[at] for at in absent], machine or Machine()),
            "Encoding texts",
            at_once=512,
        )

    def count_cut(self, texts: Sequence[str | None]) -> int:
        """How many of the texts are longer than `max_tokens`, and so lose their middle."""
        long = (text for text in texts if text and len(text) > self.max_tokens)
        return sum(
            len(text) > self.max_tokens * self.characters_per_token
            or len(self._tokenized(self._readable(text))) > self.max_tokens
            for text in long
        )

    def unknown_share(self, texts: Sequence[str]) -> float:
        """The share of the texts' tokens that the encoder's vocabulary lacks."""
        tokenizer = load_network(self.weights, self.runtime).tokenizer
        unknown = [tokenizer.token_to_id(mark) for mark in ("[UNK]", "<unk>")]
        tokens = [token for text in texts for token in self._tokenized(self._readable(text)).ids]
        return sum(token in unknown for token in tokens) / max(len(tokens), 1)

    def _compute(self, texts: Sequence[str], machine: Machine) -> Floats:
        windows = [self._windows(self._readable(text)) for text in texts]
        network = load_network(self.weights, self.runtime)
        vectors = network.embed([window for own in windows for window in own], machine, self.prefix)
        sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, windows[:-1])]))
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)

    def _readable(self, text: str) -> str:
        half = self.max_tokens * self.characters_per_token // 2
        text = text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}"
        return text.encode(errors="replace").decode()  # A lone surrogate would stop the tokenizer.

    def _tokenized(self, text: str) -> Any:
        return load_network(self.weights, self.runtime).tokenizer.encode(text, add_special_tokens=False)

    def _windows(self, text: str) -> list[str]:
        if len(text.encode()) <= self.window or len(spans := self._tokenized(text).offsets) <= self.window:
            return [text]
        half = self.max_tokens // 2
        windows = []
        for part in [spans] if len(spans) <= self.max_tokens else [spans[:half], spans[-half:]]:
            for own in np.array_split(part, -(-len(part) // self.window)):
                windows.append(text[own[0, 0] : own[-1, 1]])
        return windows
