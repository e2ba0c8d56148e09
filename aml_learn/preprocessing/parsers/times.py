"""Parse dates and durations, as microseconds."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np

from aml_learn.preprocessing.parsers.values import INVALID, Number, ParseResult, resolve_parse

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
DATE_ORDERS = ("dmy", "mdy", "ymd")
CENTURY_PIVOT = 69
"""As in POSIX, a two-digit year from this one up is in the 1900s."""

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES, 1) for spelling in (name, name[:3])
}
_CLOCK = re.compile(
    r"(?P<first>\d{1,3}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>\.\d+)?"
    r"\s?(?P<meridiem>[ap]m)?"
)
_LONG_DURATION = re.compile(
    r"(?:(?P<days>-?\d{1,6}) days?,? \+?|(?P<minus>-))?"
    r"(?P<hours>\d{1,7}):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)"
)
_DURATION_UNITS = {
    "d|days?": DAY,
    "h|hrs?|hours?": HOUR,
    "m|mins?|minutes?": MINUTE,
    "s|secs?|seconds?": SECOND,
}
UNIT_DURATION = re.compile(
    "(?=.)" + "".join(rf"(?:(\d{{1,7}}(?:\.\d+)?) ?(?:{unit}),? ?)?" for unit in _DURATION_UNITS),
    re.IGNORECASE,
)
"""Such as 2h 50m or 1 day, 3 hours. It has a group for the amount of each unit."""
_DATE = re.compile(
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<first_separator>[-/ ]|\. ?)"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<second_separator>[-/ ]|[.,] ?)"
    r"(?P<third>\d{1,4})"
    r"(?:(?P<clock_separator>t|,? )(?P<clock>[\d:.]+(?:\s?[ap]m)?) ?"
    r"(?P<zone>z|utc|(?P<zone_sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)


def parse_date(value: Any) -> ParseResult:
    """Parse a date as microseconds since 1970. No time zone means UTC; a period is its start."""
    if isinstance(value, np.datetime64):
        return int(value.astype("M8[us]").astype(np.int64))
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            return _parse_date_text(value.lower())
    value = getattr(value, "start_time", value)
    if not isinstance(value, date):
        return INVALID
    instant = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (instant - (EPOCH.replace(tzinfo=UTC) if instant.tzinfo else EPOCH)) // MICROSECOND


def _parse_date_text(text: str) -> ParseResult:
    """Parse a lower-case text that is not ISO 8601 under each of DATE_ORDERS."""
    match = _DATE.fullmatch(text)
    if not match or (time_of_day := _parse_time_of_day(match)) is None:
        return INVALID
    first, second, third = match.group("first", "second", "third")
    year_month_day = {
        "dmy": (third, second, first),
        "mdy": (third, second, first) if second.isalpha() else (third, first, second),
        "ymd": (first, second, third),
    }
    by_order: dict[str, Number] = {}
    for order, (year, month, day) in year_month_day.items():
        if len(year) not in (2, 4):
            continue
        with suppress(ValueError):
            century = 0 if len(year) == 4 else 2000 if year < str(CENTURY_PIVOT) else 1900
            start = datetime(century + int(year), _MONTH_NUMBERS.get(month) or int(month), int(day))
            by_order[order] = (start - EPOCH) // MICROSECOND + time_of_day
    if by_order and _get_evident_order(first, second, third):
        return next(iter(by_order.values()))
    return by_order


def _get_evident_order(first: str, second: str, third: str) -> str | None:
    """Return the order of a date's fields if a month name or a four-digit year shows it."""
    if len(first) > 2:
        return "mdy" if first.isalpha() else "ymd"
    return "dmy" if second.isalpha() and len(third) == 4 else None


def _parse_time_of_day(date_match: re.Match[str]) -> Number | None:
    """Return a date's microseconds since midnight UTC, or None if its clock is invalid."""
    clock, sign = date_match.group("clock", "zone_sign")
    elapsed = resolve_parse(parse_duration(clock), "hm") if clock else 0
    if elapsed is None or not sign:
        return elapsed
    offset = int(date_match["zone_hours"]) * HOUR + int(date_match["zone_minutes"] or 0) * MINUTE
    return elapsed - offset if sign == "+" else elapsed + offset


def get_strptime_format(text: str, order: str) -> str | None:
    """Return the strptime format of the date `text`. `order` applies unless the text shows its own.

    Returns None if the order is unknown, or the text is no date or has a zone or a fraction.

    >>> get_strptime_format("01/02/24", "mdy"), get_strptime_format("1 Feb 2024 6:30 PM", "")
    ('%m/%d/%y', '%d %B %Y %I:%M %p')
    """
    match = _DATE.fullmatch(text.lower())
    if not match or match["zone"]:
        return None
    first, second, third = match.group("first", "second", "third")
    order = _get_evident_order(first, second, third) or order
    if order not in DATE_ORDERS:
        return None
    directives = {
        "d": "%d",
        "m": "%m" if (first + second).isdecimal() else "%B",
        "y": "%Y" if len(first if order == "ymd" else third) == 4 else "%y",
    }
    separators = (*match.group("first_separator", "second_separator"), "")
    date_format = "".join(
        directives[field] + separator for field, separator in zip(order, separators, strict=True)
    )
    if not match["clock"]:
        return date_format
    clock = _CLOCK.fullmatch(match["clock"])
    if not clock or clock["fraction"]:
        return None
    clock_format = "%H:%M:%S" if clock["third"] else "%H:%M"
    if clock["meridiem"]:
        clock_format = clock_format.replace("%H", "%I") + " %p"
    return date_format + match["clock_separator"].upper() + clock_format


def parse_duration(value: Any) -> ParseResult:
    """Parse a duration as microseconds. A time of day is the duration since midnight.

    A text such as 12:30 has two conventions: "hm" (hours, minutes) and "ms" (minutes, seconds).
    """
    if isinstance(value, np.timedelta64):
        return int(value.astype("m8[us]").astype(np.int64))
    if isinstance(value, time):
        return parse_date(datetime.combine(EPOCH, value, tzinfo=None))
    if isinstance(value, timedelta):
        return value // MICROSECOND
    if not isinstance(value, str):
        return INVALID
    if match := _LONG_DURATION.fullmatch(value):
        days, minus, hours, minutes, seconds = match.groups()
        elapsed = int(hours) * HOUR + int(minutes) * MINUTE + round(float(seconds) * SECOND)
        return int(days or 0) * DAY + (-elapsed if minus else elapsed)
    if match := UNIT_DURATION.fullmatch(value):
        amounts = zip(match.groups("0"), _DURATION_UNITS.values(), strict=True)
        return sum(round(float(amount) * unit) for amount, unit in amounts)
    return _parse_clock(value.lower())


def _parse_clock(text: str) -> ParseResult:
    """Parse a lower-case text such as 12:30, 1:02:00 or 6:00 pm."""
    if not (match := _CLOCK.fullmatch(text)):
        return INVALID
    first, second, third, fraction, meridiem = match.groups()
    leading = int(first)
    if meridiem:
        leading = leading % 12 + (12 if meridiem == "pm" else 0)
    microseconds = round(float(fraction or 0) * SECOND)
    as_hours = leading * HOUR + int(second) * MINUTE
    if third or meridiem:
        return as_hours + int(third or 0) * SECOND + microseconds
    as_minutes = leading * MINUTE + int(second) * SECOND + microseconds
    if leading > 24 or fraction:
        return {"ms": as_minutes}
    return {"hm": as_hours, "": as_hours, "ms": as_minutes}
