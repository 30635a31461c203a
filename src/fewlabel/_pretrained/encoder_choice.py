"""Which encoder reads a table's texts, or its photos."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from fewlabel._compute.machine import Machine
from fewlabel._messages import Notice
from fewlabel._pretrained.photo_encoder import PhotoEncoder
from fewlabel._pretrained.text_encoder import Runtime, TextEncoder, default_prompt, load_network
from fewlabel._pretrained.weights import (
    INSTALL_MODELS,
    MissingEncoder,
    OutOfReach,
    Weights,
    cached_file,
    fetch_latest,
    has_models_extra,
    require_models_extra,
)

# Whether texts are English, judged by their script and their small words, without any model.

_ENGLISH = """the and of to for with is are was were it this that you my your our not have has from at be can
how what why when will would but or by we they he she his her there about please i on in a"""
# The commonest words of other languages in Latin script, less those that English text also holds.
_OTHER = """de el en que por para con una es del la le se lo muy pero como mi tu su ya hay más
não uma com um os da na você meu minha foi
les des et est une du pour pas je qui dans sur avec au ne mon vous nous ce
der das und ist nicht ich ein eine für mit zu auf von dem sich wir kein keine mein meine bitte wird bei
il di che non sono della gli ho alla questo
het een ik niet voor zijn dat mijn ook naar wordt
och att är på jag inte det og ikke jeg som til av har
nie się jest że jak czy jsem není nem az egy hogy ja ei ole että olen și este nu în
bir ve bu için çok değil yang dan tidak saya untuk dengan ini và của không là ang ng mga kwa"""
_ENGLISH_WORDS, _OTHER_WORDS = frozenset(_ENGLISH.split()), frozenset(_OTHER.split())
_LAST_LATIN, _VIETNAMESE = 0x24F, range(0x1E00, 0x1F00)
_CHARACTERS = 400


def foreign_share(texts: Sequence[str]) -> float:
    """The share of the texts that an English encoder would misread. One without a sign is English."""
    return sum(_is_foreign(text[:_CHARACTERS]) for text in texts) / max(len(texts), 1)


def _is_foreign(text: str) -> bool:
    text = unicodedata.normalize("NFKC", text)
    signs = [ord(sign) for sign in text if sign.isalpha() or unicodedata.category(sign) == "So"]  # or emoji
    if sum(sign > _LAST_LATIN and sign not in _VIETNAMESE for sign in signs) > 0.3 * len(signs):
        return True
    # Two capitals are more often a place or a product than a word: LA, DE, SE.
    words = {word.lower() for word in re.findall(r"[^\W_]+", text) if len(word) > 2 or not word.isupper()}
    accented = sum(not word.isascii() for word in words)
    return len(words & _OTHER_WORDS) + accented > max(len(words & _ENGLISH_WORDS), 0.1 * len(words))


# The encoders that are chosen automatically, each fixed by its commit and its files' digests.


def _digests(listing: str) -> tuple[tuple[str, str], ...]:
    return tuple((name, digest) for digest, name in map(str.split, listing.strip().splitlines()))


# The hub is first asked for the first file, so that is a small one.
_ENGLISH_FILES = """
da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0  tokenizer.json
759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e  onnx/model.onnx
"""
_MULTILINGUAL_FILES = """
6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e  config.json
b8c64b5cece00d8424b4896ea75b512b6008576088497609dfeb6bd63e6d36b8  config_sentence_transformers.json
8f4b264b80206c830bebbdcae377e137925650a433b689343a63bdc9b3145460  modules.json
70f4448f31320443fe3557cacea5abf2dcc4915dda8c80646bec9f3bb0aa5a1f  sentence_bert_config.json
378eb3bf733eb16e65792d7e3fda5b8a4631387ca04d2015199c4d4f22ae554d  special_tokens_map.json
2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8  tokenizer.json
5036ea374ffedd706e3bef33e2e0d6953cb868ef8a490e76e32ba0faa37a6b9b  tokenizer_config.json
4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23  1_Pooling/config.json
eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b  model.safetensors
"""
_E5_FILES = """
987f7a67a38fa564c849bb5d277c52ab9088a84368fc0be31a354125aebb12a0  1_Pooling/config.json
5dfb0363cd0243be179c03bcaafd1542d0fbb95e8cbcf575fff3e229342adc2f  config.json
45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1  model.safetensors
c6e29747481e8b5dd2b58401966aeac910de39092f90cda9a704b1545f902b04  modules.json
948201d8329907aae938fa62f9ceeed53f5694dacc2b87b9f3b78b37ee986529  sentence_bert_config.json
b6d346be366a7d1d48332dbc9fdf3bf8960b5d879522b7799ddba59e76237ee3  special_tokens_map.json
d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66  tokenizer.json
ae83fa6ca0333117ff12606020af925d648667ef70d92ff7f27d781ba0ca4544  tokenizer_config.json
07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3  vocab.txt
"""
_MPNET_FILES = """
a37f83ada23e7887be6b88f4998927dbeac0038af301553c7cd5461413bf1a56  1_Pooling/config.json
d46a3e04ded82bba22528424480697d394eeda6a27484e08c5bb2bdf5906cfa0  config.json
061ca9d39661d6c6d6de5ba27f79a1cd5770ea247f8d46412a68a498dc5ac9f3  config_sentence_transformers.json
78c0197b6159d92658e319bc1d72e4c73a9a03dd03815e70e555c5ef05615658  model.safetensors
84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf  modules.json
cabfacded9272091a06ff595a46ef027a76ddf4ac9e77d0fcf11c605748f1667  sentence_bert_config.json
9ef40e9c160511bf3f46ceb71f1471dafa1e9473d5120bb816c36b2efa75f8ba  special_tokens_map.json
b8be2c30ba5dd723a6d5ee26d013da103d5408d92ddcb23747622f9e48f1d842  tokenizer.json
67f2ff7e223518e729869bb3a70f0caf8368fe549383fc11cfe2dfb42fffc268  tokenizer_config.json
dbd90cb94e2247bd4d4ccaecbf616d2290e66691d7d5e5bb81f063c2d0649ada  vocab.txt
"""
_PHOTO_FILES = """
1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d  config.json
ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1  model.safetensors
"""

ENGLISH = TextEncoder(
    Weights("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9", _digests(_ENGLISH_FILES)),
    runtime="onnx",
    dims=384,
    window=254,
)
MULTILINGUAL = TextEncoder(
    Weights(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        _digests(_MULTILINGUAL_FILES),
    ),
    runtime="torch",
    dims=384,
    window=126,
    max_windows=16,
)
# Beside `ENGLISH` at the best effort. They cost far more a token, so of a long text they read only the ends.
_ENDS = partial(TextEncoder, runtime="torch", window=126, max_windows=2)
FURTHER = (
    _ENDS(
        Weights("intfloat/e5-small-v2", "ffb93f3bd4047442299a41ebb6fa998a38507c52", _digests(_E5_FILES)),
        dims=384,
        prefix="query: ",
    ),
    _ENDS(
        Weights(
            "sentence-transformers/all-mpnet-base-v2",
            "e8c3b32edf5434bc2275fc9bab85f82640a19130",
            _digests(_MPNET_FILES),
        ),
        dims=768,
    ),
)
PHOTOS = PhotoEncoder(
    Weights("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", _digests(_PHOTO_FILES)),
    dims=384,
    side=224,
)


# The encoder that the user named: a folder, or a model on the hub. Its files are pinned as found.

_PINNED = {
    ENGLISH.name: ENGLISH,
    "sentence-transformers/all-MiniLM-L6-v2": ENGLISH,
    MULTILINGUAL.name: MULTILINGUAL,
}
# Settings, vocabularies and plain arrays: neither code nor pickles.
_PATTERNS: dict[Runtime, tuple[str, ...]] = {
    "torch": ("*.json", "*.txt", "*.model", "*model.safetensors", "model-*.safetensors"),
    "onnx": (
        *("config.json", "tokenizer.json", "modules.json", "sentence_bert_config.json"),
        *("config_sentence_transformers.json", "1_Pooling/config.json", "onnx/model.onnx", "model.onnx"),
    ),
}
_IGNORED = (".*", "onnx/*.json", "onnx/*.txt", "onnx/*.model", "openvino/*", "eval/*", "*/*/*")
_MARKS = 2  # the tokens that a network puts around a text
_E5_NAME = re.compile(r"(?i)(?!.*instruct)(.*[\W_])?e5([\W_]|$)")
_E5_CARD = b'should start with "query: "'


def named_encoder(wanted: str) -> TextEncoder:
    runtimes: list[Runtime] = ["torch", "onnx"] if has_models_extra() else ["onnx"]
    folder = Path(wanted).expanduser()
    if folder.is_dir():
        found = _pin(str(folder.resolve()), None, folder, runtimes)
    elif folder.is_absolute() or wanted.startswith(".") or folder.exists() or wanted.count("/") > 1:
        raise MissingEncoder(f"`encoder=`: there is no folder {wanted}. Name one, or a model on the hub.")
    else:
        found = _from_hub(wanted if "/" in wanted else f"sentence-transformers/{wanted}", runtimes)
    if found is None:
        others = "model.safetensors" if "torch" in runtimes else f"others need {INSTALL_MODELS}"
        raise MissingEncoder(
            f"`encoder=`: {wanted} holds no weights that can be used. Those are tokenizer.json with "
            f"onnx/model.onnx, {'or' if 'torch' in runtimes else 'and'} {others}."
        )
    return found


def _from_hub(repository: str, runtimes: Sequence[Runtime]) -> TextEncoder | None:
    if repository in _PINNED:
        return _PINNED[repository]
    # `config.json` lies in a folder that is named after the commit.
    config = cached_file(repository, None, "config.json")
    with suppress(MissingEncoder):  # An interrupted download leaves some of the files.
        if config and (found := _pin(repository, config.parent.name, config.parent, runtimes)):
            return found
    for runtime in runtimes:
        folder = fetch_latest(repository, _PATTERNS[runtime], _IGNORED)
        if found := _pin(repository, folder.name, folder, [runtime]):
            return found
    return None


def _pin(source: str, commit: str | None, folder: Path, runtimes: Sequence[Runtime]) -> TextEncoder | None:
    files = [path for path in (*folder.glob("*"), *folder.glob("*/*")) if path.is_file()]
    present = [path.relative_to(folder).as_posix() for path in files]
    for runtime in runtimes:
        names = [name for name in present if _any(name, _PATTERNS[runtime]) and not _any(name, _IGNORED)]
        arrays = [name for name in names if name.endswith((".onnx", ".safetensors"))]
        if arrays and (runtime == "torch" or "tokenizer.json" in names):
            weights = _as_published(Weights.of(source, commit, folder, names), folder)
            network = load_network(weights, runtime)
            prefix = default_prompt({name: folder / name for name in names}) or _e5_prefix(source, folder)
            window = network.length - _MARKS - len(network.tokenizer.encode(prefix, add_special_tokens=False))
            dims, windows = network.embed(["a"], Machine(), "").shape[1], ENGLISH.max_tokens // window
            return TextEncoder(weights, runtime, dims, window, 2 * max(windows // 2, 1), prefix=prefix)
    return None


def _e5_prefix(source: str, folder: Path) -> str:
    """E5's settings do not declare it. Its card asks for this one wherever vectors serve as features."""
    name = folder.parents[1].name if folder.parent.name == "snapshots" else Path(source).name
    card = folder / "README.md"
    return "query: " if _E5_NAME.match(name) or (card.is_file() and _E5_CARD in card.read_bytes()) else ""


def _as_published(weights: Weights, folder: Path) -> Weights:
    """The hub's cache links a large file to one that is named after its digest, which shows damage."""
    if weights.commit is None:
        return weights
    digests = dict(weights.sha256)
    for name, digest in weights.sha256:
        if (folder / name).is_symlink() and len(published := (folder / name).readlink().name) == len(digest):
            digests[name] = published
    return replace(weights, sha256=tuple(digests.items()))


def _any(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


# Which encoder reads a table's texts, or its photos.

NOT_ENGLISH, ENCODER_MISSING = "not-english", "encoder-missing"
WITHOUT_ENCODER = (NOT_ENGLISH, ENCODER_MISSING)  # These cost accuracy, so they are part of the verdict.

_SAMPLED_TEXTS = 300
# The multilingual encoder reads English well enough to be the better one long before half is foreign.
_SOME_FOREIGN, _MOSTLY_FOREIGN = 0.25, 0.5
_MANY_UNKNOWN = 0.2
_WORDS_PER_TOKEN = 0.75


@dataclass(frozen=True)
class EncoderChoice:
    encoder: TextEncoder | None  # None leaves the texts to n-grams
    notices: tuple[Notice, ...] = ()


def choose_encoder(wanted: str, texts: Sequence[str | None]) -> EncoderChoice:
    """The encoder for `ColumnRules.encoder` and these texts, ready to run, with what the user should know.

    One that the user named must be there. An automatic one that is out of reach gives way to n-grams.
    """
    if wanted == "none":
        return EncoderChoice(None)
    filled = [text for text in texts if text and not text.isspace()]
    sample = filled[:: len(filled) // _SAMPLED_TEXTS + 1]
    if wanted == "auto":
        encoder, notices = _automatic(foreign_share(sample))
    else:
        encoder = _ready(named_encoder(wanted))
        notices = list(_unknown_tokens(encoder, sample))
    return EncoderChoice(encoder, (*notices, *(_cut_texts(encoder, filled) if encoder else ())))


def further_encoders(first: TextEncoder | None) -> tuple[list[TextEncoder], list[Notice]]:
    """Those that join an automatic choice at the best effort, ready to run. Any out of reach is left out."""
    if first != ENGLISH:
        return [], []
    if not has_models_extra():
        text = f"`effort='best'` had one encoder, which is less accurate than its three: {INSTALL_MODELS}."
        return [], [Notice(ENCODER_MISSING, text)]
    found, notices = [], []
    for encoder in FURTHER:
        try:
            found.append(_ready(encoder))
        except OutOfReach as error:
            text = f"`effort='best'` went without a further encoder, which is less accurate. {error}"
            notices.append(Notice(ENCODER_MISSING, text))
        except MissingEncoder as error:
            raise MissingEncoder(f"{error} To do without it: `effort='default'`.") from error
    return found, notices


def photo_encoder() -> PhotoEncoder:
    require_models_extra(PHOTOS.name)
    PHOTOS.weights.folder()
    return PHOTOS


def _automatic(foreign: float) -> tuple[TextEncoder | None, list[Notice]]:
    notices = []
    if foreign >= _SOME_FOREIGN and not has_models_extra():
        text = (
            f"{'most' if foreign >= _MOSTLY_FOREIGN else 'some'} of the text is not English, so its spelling "
            f"is compared, not its meaning. For an encoder of 50 languages: {INSTALL_MODELS}."
        )
        notices.append(Notice(NOT_ENGLISH, text))
    candidates = [MULTILINGUAL] * (foreign >= _SOME_FOREIGN and has_models_extra())
    for encoder in candidates + [ENGLISH] * (foreign < _MOSTLY_FOREIGN):
        try:
            return _ready(encoder), notices
        except OutOfReach as error:
            lost = "text" if encoder is ENGLISH else "text that is not English"
            text = f"n-grams stood in for the meaning of {lost}, which is less accurate. {error}"
            notices.append(Notice(ENCODER_MISSING, text))
        except MissingEncoder as error:
            raise MissingEncoder(f"{error} To do without it, less accurately: `encoder='none'`.") from error
    return None, notices


def _ready(encoder: TextEncoder) -> TextEncoder:
    if encoder.runtime == "torch":
        require_models_extra(encoder.name)
    encoder.weights.folder()
    return encoder


def _unknown_tokens(encoder: TextEncoder, sample: Sequence[str]) -> Iterator[Notice]:
    if (share := encoder.unknown_share(sample)) > _MANY_UNKNOWN:
        text = (
            f"the encoder {encoder.name} does not know {share:.0%} of the text's tokens. Name one for its "
            "language with `encoder=`, or leave that out."
        )
        yield Notice("unknown-tokens", text)


def _cut_texts(encoder: TextEncoder, texts: Sequence[str]) -> Iterator[Notice]:
    if count := encoder.count_cut(texts):
        words = round(encoder.max_tokens * _WORDS_PER_TOKEN, -2)
        text = (
            f"{count:,} of {len(texts):,} texts {'is' if count == 1 else 'are'} longer than "
            f"{encoder.max_tokens:,} tokens (about {words:,.0f} words). The encoder skips their middle."
        )
        yield Notice("texts-cut", text)
