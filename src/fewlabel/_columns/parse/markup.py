"""The message in a cell that also holds HTML or a quoted reply."""

import html

import pyarrow as pa
import pyarrow.compute as pc

# Arrow's regular expressions take linear time, whatever a cell holds.
_IS_HTML = (
    r"(?i)<(?:!doctype|!--|/?(?:html|head|body|style|script|div|p|br|span|table|tr|td|a|b|i|u|ul|ol|li|"
    r"h[1-6]|img|font|strong|em|blockquote)(?:\s[^<>=]*=[^<>]*|\s*)/?>)|&(?:amp|lt|gt|quot|nbsp|#\d+);"
)
_UNSEEN = r"(?is)<!--.*?-->|<style\b.*?</style\s*>|<script\b.*?</script\s*>"
_TAG = r"<[!/]?[a-zA-Z][^<>]*>"
_QUOTED = r"(?ms)^>[^\n]*|^On [^\n]{5,200}wrote:\s*$|^-{2,} ?Original Message ?-{2,}.*"
# A reply as short as "Yes, please" says what it is about only in what it quotes.
_SHORTEST_REPLY = 30


def plain_text(texts: pa.Array) -> pa.Array:
    """Each text without its markup, on one line. One that is all markup stays as it is."""
    plain, is_html = texts, pc.match_substring_regex(texts, _IS_HTML).fill_null(False)
    if pc.any(is_html).as_py():
        bare = pc.replace_substring_regex(texts.filter(is_html), _UNSEEN, " ")
        bare = pc.replace_substring_regex(bare, _TAG, " ")
        plain = pc.replace_with_mask(
            texts, is_html, pa.array(map(html.unescape, bare.to_pylist()), texts.type)
        )
    reply, plain = _one_line(pc.replace_substring_regex(plain, _QUOTED, " ")), _one_line(plain)
    plain = pc.if_else(pc.less(pc.utf8_length(reply), _SHORTEST_REPLY), plain, reply)
    return pc.if_else(pc.equal(plain, ""), texts, plain)


def _one_line(texts: pa.Array) -> pa.Array:
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(texts))
    return pc.binary_join(words, pa.scalar(" ", texts.type))
