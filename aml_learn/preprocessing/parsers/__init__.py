"""Parse one raw value as a number, a boolean, a date, a duration or the name of a category.

A parser returns a `ParseResult`. A text whose meaning depends on a convention, such as the decimal
mark, gives a dict of its value under each convention that can parse it. The key "" applies to a
column that has no convention. An empty dict means that the value is invalid.

>>> parse_number("2"), parse_number("1,234"), parse_number("(2,5 kg)", "kg"), parse_number("10³")
(2, {'.': 1234, ',': 1.234}, {',': -2.5}, {})
>>> parse_date("1970-01-01T01:00:01+01:00"), parse_date("13/01/1970")
(1000000, {'dmy': 1036800000000})
"""

from aml_learn.preprocessing.parsers.numbers import (
    BOOLEAN_LITERALS,
    format_category,
    parse_boolean,
    parse_number,
)
from aml_learn.preprocessing.parsers.times import EPOCH, MICROSECOND, parse_date, parse_duration
from aml_learn.preprocessing.parsers.values import (
    MISSING_MARKERS,
    NUMERIC_MISSING_MARKERS,
    Number,
    ParseResult,
    is_missing,
    resolve_parse,
)

__all__ = [
    "BOOLEAN_LITERALS",
    "EPOCH",
    "MICROSECOND",
    "MISSING_MARKERS",
    "NUMERIC_MISSING_MARKERS",
    "Number",
    "ParseResult",
    "format_category",
    "is_missing",
    "parse_boolean",
    "parse_date",
    "parse_duration",
    "parse_number",
    "resolve_parse",
]
