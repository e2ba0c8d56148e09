"""Write the values of a sheet as the text that the parsers read."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

SERIAL_ZERO_BY_YEAR = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}
"""By its first year, day 0 of each of Excel's date systems."""
FIRST_DAY_AFTER_LEAP_BUG = datetime(1900, 3, 1)
_ISO_DURATION = re.compile(r"^(-?)PT(\d+)H(\d\d)M([\d.]+)S$")


def format_column(values: Sequence[Any], is_open_document: bool) -> list[str]:
    """Return each of a column's `values` as stripped text.

    calamine returns a serial number below 1 as a time and any other as a date, whichever of the
    two its format shows. So the rest of the column decides.
    """
    value_types = set(map(type, values))
    if not value_types.isdisjoint((date, datetime)) and time in value_types:
        if any(type(value) is time and value != time.min for value in values):
            values = list(map(_convert_early_date, values))
        else:
            values = ["" if value == time.min else value for value in values]
    formatters = _OPEN_DOCUMENT_FORMATTERS if is_open_document else _FORMATTERS
    if len(value_types) == 1:
        return list(map(formatters[value_types.pop()], values))
    return [formatters[type(value)](value) for value in values]


def _convert_early_date(value: Any) -> Any:
    """Return a date in a year of SERIAL_ZERO_BY_YEAR as the duration since that serial number 0.

    A spreadsheet stores a duration as such a date. Any other `value` is returned unchanged.
    """
    if not isinstance(value, date) or value.year not in SERIAL_ZERO_BY_YEAR:
        return value
    instant = datetime.fromisoformat(value.isoformat())
    # Excel counts a 29 February 1900.
    leap_days = int(value.year == 1900 and instant >= FIRST_DAY_AFTER_LEAP_BUG)
    return instant - SERIAL_ZERO_BY_YEAR[value.year] + timedelta(leap_days)


def _format_float(number: float) -> str:
    """Return the shortest text of `number` that has all its digits and no exponent."""
    text = repr(number)
    return np.format_float_positional(number, trim="-") if "e" in text else text.removesuffix(".0")


def _format_time(value: datetime | time) -> str:
    """Return `value` with milliseconds unless they are 0."""
    return value.isoformat(timespec="milliseconds").replace("T", " ").removesuffix(".000")


def _format_duration(duration: timedelta) -> str:
    """Return `duration` as hours, minutes and seconds, such as -36:00:01.500."""
    minutes, milliseconds = divmod(round(abs(duration) / timedelta(milliseconds=1)), 60_000)
    seconds = f"{milliseconds / 1000:06.3f}".removesuffix(".000")
    sign = "-" if duration < timedelta() else ""
    return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds}"


# Saved models have these spellings as column names, categories and classes.
_FORMATTERS: dict[type, Callable[[Any], str]] = {
    str: str.strip,
    int: str,
    float: _format_float,
    bool: lambda value: str(value).lower(),
    date: lambda value: f"{value} 00:00:00",
    datetime: _format_time,
    time: _format_time,
    timedelta: _format_duration,
}
_OPEN_DOCUMENT_FORMATTERS: dict[type, Callable[[Any], str]] = _FORMATTERS | {
    date: date.isoformat,
    datetime: datetime.isoformat,
    # calamine returns a duration of a day or more as ISO 8601 text.
    str: lambda text: _ISO_DURATION.sub(r"\1\2:\3:\4", text.strip()),
}
