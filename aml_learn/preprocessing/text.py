"""Split free text into terms: words, pairs of adjacent words, and the stems of words.

>>> sorted(extract_terms("No refund! Mail ann@example.org, or call 555 0100 123"))
['call', 'mail', 'no', 'no refund', 'or', 'or call', 'refund', 'refund mail']
>>> sorted(extract_terms("很好吃")), extract_terms("सही")
(['吃', '好', '好吃', '很', '很好'], {'सही'})
>>> get_stem("refunded"), get_stem("no"), get_stem("no refund")
('refu*', None, None)
"""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from aml_learn.preprocessing import privacy
from aml_learn.preprocessing.parsers import MISSING_MARKERS, format_category

MAX_TEXT_LENGTH = 131_072
SAMPLE_SIZE = 200
MIN_MEAN_WORDS = 3.5
"""Columns whose texts have fewer words on average are not free text."""
STEM_LENGTH = 4
STEM_SUFFIX = "*"
END_OF_MARKS = 0x1F000
"""The code points from here up have no combining marks but variation selectors."""

TOKEN = re.compile(r"\w\w+")
"""scikit-learn's default `token_pattern`, which cuts a word at each combining mark."""
# Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED_RUN = re.compile("([\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff]+)")
# A token with an @, a web address, and five digits or more, even in groups.
_CONTACT_DETAIL = re.compile(r"(?<!\S)\S*?(?:@|://|www\.)\S*|\d(?:[ ().,/-]{0,2}\d){4,}")


def convert_to_text(value: Any) -> str:
    """Return `value` as text, or "" if it is missing. Raises ValueError if it is too long."""
    text = format_category(value) or ""
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    return "" if text in MISSING_MARKERS else text


def extract_terms(text: str, token: re.Pattern[str] | None = None) -> set[str]:
    """Return the words and word pairs of `text`. Without spaces, each character is a word.

    `token` matches a word. By default, that includes its combining marks.
    """
    terms: set[str] = set()
    token = token or _get_token_pattern(text)
    runs = [text] if text.isascii() else _UNSPACED_RUN.split(unicodedata.normalize("NFKC", text))
    spaced_runs, unspaced_runs = runs[::2], runs[1::2]
    for run in unspaced_runs:
        terms.update(run, map(str.__add__, run, run[1:], strict=False))
    for run in spaced_runs:
        for segment in _CONTACT_DETAIL.split(run.lower()):
            words = token.findall(segment)
            terms.update(words, map("{} {}".format, words, words[1:], strict=False))
    return terms


def list_cased_words(text: str) -> list[str]:
    """Return the words of `text` in the letter case in which they are written."""
    return _get_token_pattern(text).findall(unicodedata.normalize("NFKC", text))


def get_stem(term: str) -> str | None:
    """Return the term that a word shares with its inflections. A pair or a short word has none."""
    if len(term) < STEM_LENGTH or " " in term:
        return None
    return term[:STEM_LENGTH] + STEM_SUFFIX


def is_free_text(name: str, texts: Sequence[str]) -> bool:
    """Return whether the distinct `texts` of column `name` are sentences, not ids or names."""
    sample = sorted(texts)[:: len(texts) // SAMPLE_SIZE + 1]
    # Two characters of a script without spaces make about one word.
    word_counts = [
        len(text.split()) + sum(map(len, _UNSPACED_RUN.findall(text))) / 2 for text in sample
    ]
    mean_words = sum(word_counts) / len(word_counts)
    return mean_words >= MIN_MEAN_WORDS and not privacy.is_personal(name, sample)


def _get_token_pattern(text: str) -> re.Pattern[str]:
    """Return the pattern of a word with its combining marks, which ASCII does not have."""
    return TOKEN if text.isascii() else _compile_marked_token()


@functools.cache
def _compile_marked_token() -> re.Pattern[str]:
    """Return TOKEN with the combining marks and zero-width joiners, for which `re` has no class."""
    characters = map(chr, range(END_OF_MARKS))
    marks = "".join(mark for mark in characters if unicodedata.category(mark).startswith("M"))
    return re.compile(rf"\w[\w{marks}\u200c\u200d]+")
