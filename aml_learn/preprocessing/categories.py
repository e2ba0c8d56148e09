"""Decide which raw values are the same category, however they are spelled.

>>> encoder = CategoryEncoder(("007", "Male", "AA", "aa", "TRUE"))
>>> [encoder.encode(value) for value in (7.0, " MALE", "aA", 1, "?")]
[0, 1, -2, 4, -1]
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from aml_learn.preprocessing.encoded import MISSING, UNSEEN
from aml_learn.preprocessing.parsers import BOOLEAN_LITERALS, MISSING_MARKERS, format_category
from aml_learn.preprocessing.parsers.numbers import ASCII_TRANSLATION

_NUMERIC_LITERAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?")
_UPPERCASE_WORDS = "NO|OK|YES|TRUE|FALSE|HIGH|LOW|MALE|PASS|FAIL|GOOD|BAD|POS|NEG|SPAM|HAM"
_ABBREVIATION = re.compile(rf"(?!({_UPPERCASE_WORDS})$)[A-Z]{{2,5}}")

type _KeyFunction = Callable[[str], Hashable]


class CategoryEncoder:
    """Maps a raw value to the only one of `categories` that it can denote."""

    def __init__(self, categories: Sequence[str]) -> None:
        self.codes = {category: code for code, category in enumerate(categories)}

    def encode(self, value: Any, missing_markers: Collection[str] = ()) -> int:
        """Return the index of the value's category, MISSING or UNSEEN."""
        text = value if type(value) is str else format_category(value)
        if text is None or (missing_markers and _is_marker(text, missing_markers)):
            return MISSING
        if text in self.codes or (text := text.strip()) in self.codes:
            return self.codes[text]
        if text in MISSING_MARKERS:
            return MISSING
        for get_key, codes in self._inexact_lookups.items():
            if (code := codes.get(get_key(text))) is not None:
                return code
        return MISSING if text == "None" else UNSEEN  # pandas reads None as missing.

    @cached_property
    def _inexact_lookups(self) -> dict[_KeyFunction, dict[Hashable, int | None]]:
        """For each normalization, strictest first, the code by key; None if the key is shared."""
        lookups: dict[_KeyFunction, dict[Hashable, int | None]] = {}
        for get_key in _normalize_spelling, _normalize_value:
            codes = lookups[get_key] = {}
            for category, code in self.codes.items():
                key = get_key(category)
                codes[key] = None if key in codes else code
        return lookups


def merge_spellings(
    counts: Mapping[str, int], missing_markers: Collection[str], *, is_declared: bool
) -> Counter[str]:
    """Return the row count of each category, under its most frequent spelling.

    `counts` has the row count of each text. Declared categories are not merged, and among them
    only `missing_markers` are missing.

    >>> merge_spellings({"Yes": 2, "YES ": 1, "aa": 1, "AA": 1, "?": 1}, (), is_declared=False)
    Counter({'Yes': 3, 'AA': 1, 'aa': 1})
    """
    if missing_markers:
        counts = {
            text: count for text, count in counts.items() if not _is_marker(text, missing_markers)
        }
    if is_declared:
        return Counter(counts)
    stripped: Counter[str] = Counter()
    for text, count in counts.items():
        stripped[text.strip()] += count
    markers = MISSING_MARKERS - {"NA"} if _has_abbreviations(stripped) else MISSING_MARKERS
    merged: Counter[str] = Counter()
    canonical_spellings: dict[str, str] = {}
    for text in sort_by_frequency(stripped.keys() - markers, stripped):
        merged[canonical_spellings.setdefault(_normalize_spelling(text), text)] += stripped[text]
    return merged


def sort_by_frequency(texts: Collection[str], counts: Mapping[str, int]) -> list[str]:
    """Return `texts` in descending order of `counts`, with ties in alphabetical order."""
    return sorted(texts, key=lambda text: (-counts[text], text))


def _has_abbreviations(texts: Collection[str]) -> bool:
    """Return whether `texts` are codes such as EU or APAC, among which NA is a category."""
    values = [text for text in texts if text not in MISSING_MARKERS]
    lengths = [len(text) for text in values if _ABBREVIATION.fullmatch(text)]
    return 2 * len(lengths) > len(values) or len("NA") in lengths


def _is_marker(text: str, markers: Collection[str]) -> bool:
    """Return whether `text` equals one of `markers`, as text or as a number."""
    return _to_decimal_if_numeric(text.strip()) in map(_to_decimal_if_numeric, markers)


def _to_decimal_if_numeric(text: str) -> str | Decimal:
    """Return a numeric literal as a Decimal, and any other text unchanged."""
    return Decimal(text) if _NUMERIC_LITERAL.fullmatch(text) else text


def _normalize_text(text: str) -> str:
    """Return `text` without case, extra spaces, full-width forms and a final period."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(ASCII_TRANSLATION)
    return " ".join(text.casefold().split()).removesuffix(".")


def _normalize_spelling(text: str) -> str:
    """Return the key under which training merges texts. It keeps aa from AA, and 01 from 1."""
    if text.isalpha() and text.isascii() and text.islower():
        return text
    normalized = _normalize_text(text)
    if normalized.endswith("0") and (integer := re.fullmatch(r"(-?\d+)\.0+", normalized)):
        return integer[1]
    has_regular_case = text in (text.lower(), text.upper(), text.title(), text.capitalize())
    is_short_code = len(normalized) <= 2 and normalized != "no" and not normalized.isdecimal()
    return normalized if has_regular_case and not is_short_code else text


def _normalize_value(text: str) -> str | Decimal:
    """Return a key that also ignores all case and leading zeros, and equates true with 1."""
    normalized = _normalize_text(text)
    return _to_decimal_if_numeric(str(BOOLEAN_LITERALS.get(normalized, normalized)))
