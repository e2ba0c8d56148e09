"""Parse numbers and booleans, and give any scalar its canonical text as a category."""

import math
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from aml_learn.preprocessing.parsers.values import (
    BOOLEAN_TYPES,
    DURATION_TYPES,
    INVALID,
    NUMBER_TYPES,
    Number,
    ParseResult,
    is_missing,
)

BOOLEAN_LITERALS = {"true": 1, "false": 0}
EXACT_INTEGER_LIMIT = 2**53
"""float64 represents every integer below this magnitude exactly."""
INTEGER_DIGIT_LIMIT = 300
"""Digit strings of this length or more are parsed as floats, which may be infinite."""
GROUP_SEPARATORS = {".": ",", ",": "."}
"""The thousands separator that goes with each decimal mark."""
ASCII_TRANSLATION = {ord("−"): ord("-")} | {
    ord("！") + offset: ord("!") + offset for offset in range(ord("~") - ord("!") + 1)
}
"""Maps the minus sign and full-width forms to ASCII. NFKC would also turn 10³ into 103."""

NUMBER_START = re.compile(r"(?<![a-zA-Z\d])\d")
"""A digit that is not the tail of a code such as a1."""
GROUPED_NUMBER = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{separator}\s'’]\d{{3}})+([{mark}]\d*)?")
    for mark, separator in GROUP_SEPARATORS.items()
}
"""A number with thousands separators, by decimal mark."""
_ACCOUNTING_NEGATIVE = re.compile(r"\(([\d.,\s]+)\)|([\d.,\s]+)-")
_UNIT = re.compile(
    r"^[-+−(]?([$€£¥₹])"
    r"|\d(?:\s?([$€£¥₹%]|°[CF]?|[km]?g|lbs?|[kcm]m|ml)|\s([^\W\d_][^\s\d()]{0,9}))\)?$"
)


def find_unit(text: str) -> str | None:
    """Return the currency before or the unit after the number in `text`, if there is one."""
    match = _UNIT.search(text)
    return match[match.lastindex or 0] if match else None


def parse_number(value: Any, unit: str = "") -> ParseResult:
    """Parse a number, and keep integers exact.

    `unit` may be absent from the value, unless it is %: then 0.9 could mean 90%.
    """
    if isinstance(value, str) and unit and unit in value:
        before, _, after = value.partition(unit)
        is_inside_number = before.strip("-+−(") and after.strip(")-")
        value = value if is_inside_number else (before + after).strip()
    elif unit == "%":
        return 0 if parse_number(value) == 0 else INVALID
    if isinstance(value, str):
        return _parse_number_text(value)
    if isinstance(value, DURATION_TYPES) or not isinstance(value, NUMBER_TYPES):
        return INVALID
    if isinstance(value, float | np.floating) or abs(value) == math.inf or value != int(value):
        return float(value)
    return int(value) if abs(int(value)) <= sys.float_info.max else INVALID


def _parse_number_text(text: str) -> ParseResult:
    """Parse a text that has no unit under both decimal marks."""
    if text.isdecimal() and len(text) < INTEGER_DIGIT_LIMIT:
        return int(text)
    if not text.isascii():
        text = text.translate(ASCII_TRANSLATION)
    if text.endswith((")", "-")) and (negative := _ACCOUNTING_NEGATIVE.fullmatch(text)):
        text = "-" + (negative[1] or negative[2]).strip()
    by_mark: dict[str, Number] = {}
    for mark, separator in GROUP_SEPARATORS.items():
        is_grouped = GROUPED_NUMBER[mark].fullmatch(text)
        literal = re.sub(rf"[{separator}\s'’]", "", text) if is_grouped else text
        if separator in literal or "_" in literal:  # Python would parse the code 1_2 as twelve.
            continue
        is_integer = literal.lstrip("+-").isdecimal() and len(literal) < INTEGER_DIGIT_LIMIT
        with suppress(ValueError):
            by_mark[mark] = int(literal) if is_integer else float(literal.replace(",", "."))
    if "." not in text and "," not in text:
        return by_mark.get(".", BOOLEAN_LITERALS.get(text.lower(), INVALID))
    if "," not in text and "." in by_mark:
        by_mark[""] = by_mark["."]  # A point is the default decimal mark.
    return by_mark


def parse_boolean(value: Any) -> ParseResult:
    """Parse a boolean as 1 or 0. Any other number is invalid."""
    result = parse_number(value)
    numbers = set(result.values()) if isinstance(result, dict) else {result}
    return numbers.pop() if numbers in ({0}, {1}) else INVALID


def format_category(value: Any) -> str | None:
    """Return the text that identifies `value` as a category, or None if it is missing.

    Raises ValueError for a collection or a complex number.

    >>> format_category(3), format_category(3.0), format_category("3")
    ('3', '3', '3')
    """
    if isinstance(value, str):
        return str.__str__(value)  # A subclass, such as an enum, may override __str__.
    if is_missing(value):
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Collection | complex):
        raise ValueError(f"a category must be a scalar, not {value!r:.60}")
    if isinstance(value, NUMBER_TYPES) and not isinstance(value, BOOLEAN_TYPES + DURATION_TYPES):
        number = parse_number(value)
        if number == INVALID:  # It is too large for a float.
            return str(value)
        return str(int(number) if isinstance(number, float) and number.is_integer() else number)
    return str(value)
