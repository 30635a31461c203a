"""Which encoder reads a table's texts."""

from collections.abc import Sequence
from dataclasses import dataclass

from fewlabel._messages import Notice
from fewlabel._pretrained.text_encoder import TextEncoder
from fewlabel._pretrained.weights import MissingEncoder, Weights

ENGLISH = TextEncoder(
    Weights(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        (
            ("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
            ("onnx/model.onnx", "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"),
        ),
    ),
    runtime="onnx",
    dims=384,
    window=254,
)


@dataclass(frozen=True)
class EncoderChoice:
    encoder: TextEncoder | None  # None leaves the texts to n-grams
    notices: tuple[Notice, ...] = ()


def choose_encoder(wanted: str, texts: Sequence[str | None]) -> EncoderChoice:
    """The encoder for `ColumnRules.encoder` and these texts, ready to run, with what the user should know."""
    if wanted == "none":
        return EncoderChoice(None)
    try:
        ENGLISH.weights.folder()
    except MissingEncoder as error:
        return EncoderChoice(None, (Notice("encoder-missing", f"{error} Text is read as n-grams alone."),))
    return EncoderChoice(ENGLISH, _cut_notices(ENGLISH, texts))


def _cut_notices(encoder: TextEncoder, texts: Sequence[str | None]) -> tuple[Notice, ...]:
    if not (count := encoder.count_cut(texts)):
        return ()
    text = (
        f"{count:,} of {len(texts):,} texts are longer than {encoder.max_tokens:,} tokens (about "
        f"{round(encoder.max_tokens * 0.75, -2):,.0f} words). The encoder reads their start and their end."
    )
    return (Notice("texts-cut", text),)
