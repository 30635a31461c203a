"""A loaded text encoder: its tokenizer, and the network that turns tokens into a vector."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewlabel._arrays import Floats, Ints

if TYPE_CHECKING:
    from tokenizers import Tokenizer

ONNX_FILES = ("tokenizer.json", "onnx/model.onnx")


@dataclass(frozen=True)
class TextNetwork:
    tokenizer: "Tokenizer"
    run: Callable[[Ints, Ints], Floats]  # from padded token numbers and their mask, a vector per row


def read_tokenizer(folder: Path) -> "Tokenizer":
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def onnx_network(folder: Path) -> TextNetwork:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the user's program imported it first
    options = onnxruntime.SessionOptions()
    # Threads take a batch each, which is faster than sharing one.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / ONNX_FILES[1], options, ["CPUExecutionProvider"])
    wanted = [one.name for one in session.get_inputs()]

    def run(tokens: Ints, mask: Ints) -> Floats:
        inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
        states = session.run(None, {name: inputs[name] for name in wanted})[0]
        shares = (mask / mask.sum(axis=1, keepdims=True)).astype(np.float32)
        return np.einsum("rt,rtd->rd", shares, states)

    return TextNetwork(read_tokenizer(folder), run)
