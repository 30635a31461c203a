"""Whether texts are English, judged by their script and their small words, without any model."""

import re
import unicodedata
from collections.abc import Sequence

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
