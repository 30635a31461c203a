"""The encoders that are chosen automatically, each fixed by its commit and its files' digests."""

from fewlabel._pretrained.photo_encoder import PhotoEncoder
from fewlabel._pretrained.text_encoder import TextEncoder
from fewlabel._pretrained.weights import Weights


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
PHOTOS = PhotoEncoder(
    Weights("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", _digests(_PHOTO_FILES)),
    dims=384,
    side=224,
)
