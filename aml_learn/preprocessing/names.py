"""Compare the names of columns, and format them for messages."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

POSITIONAL_PREFIX = "column "
"""Precedes the position, counted from 1, in the name of a file's column that has no header."""
NUMBERING_PREFIXES = (POSITIONAL_PREFIX, "column_", "")
"""The prefixes of the generated column names of our readers, of polars and of pandas."""
MAX_COMPARED_LENGTH = 200
_NAME_PART = re.compile(r"[^\W\d_]+|\d+|#")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=Id$)")
_PADDED_DECIMAL = re.compile(r"-?[1-9]\d{0,2}\.\d{3}0")
"""A saved model may have the name 1.1250 for a workbook's numeric header 1.125."""


def normalize_name(name: str) -> str:
    """Return `name` without case, spaces, underscores and Unicode compatibility forms.

    >>> normalize_name(" Body  MASS"), normalize_name("body_mass")
    ('bodymass', 'bodymass')
    """
    if _PADDED_DECIMAL.fullmatch(name):
        return name.removesuffix("0")
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def separate_words(name: str) -> str:
    """Return the words and numbers of a column's `name`, in lower case with spaces between them.

    >>> separate_words("billingAddress_2"), separate_words("No."), separate_words("headphone")
    ('billing address 2', 'no', 'headphone')
    """
    return " ".join(_NAME_PART.findall(_CAMEL_CASE_BOUNDARY.sub(" ", name))).lower()


def get_numbering_prefix(names: Iterable[Any]) -> str | None:
    """Return the common prefix if all `names` are generated from positions, and otherwise None.

    >>> get_numbering_prefix(["column_1", "column_2"]), get_numbering_prefix([0, 1])
    ('column_', '')
    """
    texts = list(map(str, names))
    for prefix in NUMBERING_PREFIXES:
        if all(text.startswith(prefix) and text.removeprefix(prefix).isdecimal() for text in texts):
            return prefix
    return None


def format_list(
    names: Iterable[str], max_count: int = 10, format_item: Callable[[str], str] = repr
) -> str:
    """Join the first `max_count` names for a message. The default quoting escapes them.

    >>> print(format_list("abcd", max_count=2))
    'a', 'b' and 2 more
    """
    names = list(names)
    text = ", ".join(map(format_item, names[:max_count]))
    return f"{text} and {len(names) - max_count:,} more" if len(names) > max_count else text


def suggest_name(name: str, candidates: Iterable[str]) -> str:
    """Return a question that names the candidate closest to `name`, or "" if none is close."""
    originals = {normalize_name(candidate): candidate for candidate in candidates}
    matches = difflib.get_close_matches(normalize_name(name), originals, n=1)
    return f"did you mean {originals[matches[0]]!r}?" if matches else ""


def make_unknown_name_error(description: str, name: str, candidates: Iterable[str]) -> ValueError:
    """Return the error for a `name` that is not among `candidates`, with the nearest one.

    >>> make_unknown_name_error("column", "Incme", ["age", "income"])
    ValueError("there is no column 'Incme'; the nearest is 'income'")
    """
    originals = {candidate.casefold(): candidate for candidate in candidates}
    query = name.casefold()[:MAX_COMPARED_LENGTH]
    matches = difflib.get_close_matches(query, originals, n=1, cutoff=0)
    hint = f"; the nearest is {originals[matches[0]]!r}" if matches else ""
    return ValueError(f"there is no {description} {name!r}{hint}")
