"""Detect numeric identifiers. Only its name tells one from a measurement that never repeats."""

import re

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.preprocessing.column_types import ParsedColumn
from aml_learn.preprocessing.names import separate_words
from aml_learn.preprocessing.privacy import PERSON_NOUNS, PHONE_NOUNS

MIN_IDENTIFIER_ROWS = 10
MIN_DISTINCT_FRACTION = 0.9

_ENTITY_NOUNS = f"{PERSON_NOUNS}|subject|order|record|row|case|sample"
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(({_ENTITY_NOUNS})?(id|no|nr)|uuid|ssn|{PHONE_NOUNS})"
    r"|id .*|index( level \d+)?|row ?(number)?|unnamed 0|"
)
_ROW_COUNTER_NAME = re.compile(
    rf"(.* )?({_ENTITY_NOUNS})?(num|number|#|idx|index|key|seq|serial|ident|code)"
    rf"|{_ENTITY_NOUNS}|obs|rownames|column 1|level 0"
)
"""Names that a measurement may also have, so the values must count the rows."""


def has_identifier_name(name: str) -> bool:
    """Return whether the whole words of `name` suggest an identifier.

    >>> [has_identifier_name(name) for name in ("PassengerId", "row #", "paid", "year_no")]
    [True, True, False, False]
    """
    words = separate_words(name)
    is_match = _IDENTIFIER_NAME.fullmatch(words) or _ROW_COUNTER_NAME.fullmatch(words)
    return bool(is_match) and "year" not in words.split()


def is_numeric_identifier(column: ParsedColumn, values: Floats) -> bool:
    """Return whether `column` has an identifier's name, and `values` are distinct integers."""
    if not (column.may_be_identifier and has_identifier_name(column.name)):
        return False
    observed = values[~np.isnan(values)]
    distinct = np.unique(observed)
    if len(distinct) < MIN_IDENTIFIER_ROWS or len(distinct) <= MIN_DISTINCT_FRACTION * len(
        observed
    ):
        return False
    if not (np.isfinite(distinct) & (distinct == distinct.round())).all():
        return False
    if _IDENTIFIER_NAME.fullmatch(separate_words(column.name)):
        return True
    is_row_counter = len(distinct) == len(values) and np.ptp(distinct) < 2 * len(distinct)
    return bool(is_row_counter) and not column.rank_thresholds  # Ranks are always consecutive.
