"""Dates in SQL, as arithmetic on the ISO 8601 text of a typed value.

Dialects share no date function, and theirs depend on the session's time zone or fail on a value
that is not a date. The text has the UTC offset, if the type has one.
"""

from aml_learn.export.gregorian import (
    DAYS_PER_4_YEARS,
    DAYS_PER_5_MONTHS,
    DAYS_PER_400_YEARS,
    EPOCH_DAY,
    WEEKDAY_OFFSET,
)
from aml_learn.export.sql.builder import QueryBuilder, format_case
from aml_learn.preprocessing.calendar import DAY
from aml_learn.preprocessing.parsers.times import HOUR, MINUTE, SECOND

LOCAL_TEMPLATE, ZONE_TEMPLATE = "0000-00-00 00:00:00.000000000", "+00:00"
"""These pad the two parts of a text to a fixed width."""
PADDED_PATTERN = "####-##-##[ t]##:[0-5]#:[0-5]#[.]#########[-+][01]#:[0-5]#".replace("#", "[0-9]")
FIELD_SPANS = {
    "year": (1, 4),
    "month": (6, 2),
    "day": (9, 2),
    "hour": (12, 2),
    "minute": (15, 2),
    "second": (18, 2),
    "microsecond": (21, 6),
    "zone_hour": (31, 2),
    "zone_minute": (34, 2),
}
"""The first position and the length of each field in the padded text."""


def define_microseconds(query: QueryBuilder, text: str) -> str:
    """Return the microseconds from 1970 to the lower-case `text`, or NULL if it is not a date."""
    padded = _define_padded_text(query, text)
    year, month, day, hour, minute, second, microsecond, zone_hour, zone_minute = (
        query.define_alias(field, f"CAST(SUBSTRING({padded}, {start}, {length}) AS BIGINT)")
        for field, (start, length) in FIELD_SPANS.items()
    )
    is_leap_year = f"{year} % 4 = 0 AND ({year} % 100 <> 0 OR {year} % 400 = 0)"
    month_lengths = [
        (f"{month} IN (4, 6, 9, 11)", "30"),
        (f"{month} <> 2", "31"),
        (is_leap_year, "29"),
    ]
    is_valid = (
        f"{year} >= 1 AND {month} BETWEEN 1 AND 12 AND {hour} <= 23"
        f" AND {day} BETWEEN 1 AND {format_case(month_lengths, '28')}"
    )
    # Hinnant's days_from_civil.
    march_year = query.define_alias(
        "march_year", format_case([(f"{month} <= 2", f"{year} - 1")], year)
    )
    by_4, by_100, by_400 = (_format_quotient(march_year, period) for period in (4, 100, 400))
    month_start = _format_quotient(f"({DAYS_PER_5_MONTHS} * (({month} + 9) % 12) + 2)", 5)
    days = f"365 * {march_year} + {by_4} - {by_100} + {by_400} + {month_start} + {day} - 1"
    zone_sign = format_case([(f"{padded} LIKE '%-__:__'", "-1")], "1")
    microseconds = (
        f"({days} - {EPOCH_DAY}) * {DAY} + {hour} * {HOUR} + {minute} * {MINUTE}"
        f" + {second} * {SECOND} + {microsecond}"
        f" - {zone_sign} * ({zone_hour} * {HOUR} + {zone_minute} * {MINUTE})"
    )
    return query.define_alias("microseconds", format_case([(is_valid, microseconds)]))


def define_calendar_field(query: QueryBuilder, microseconds: str, field: str) -> str:
    """Return one of CALENDAR_FIELDS of the date `microseconds`."""
    time_of_day = query.define_alias("time_of_day", f"({microseconds} % {DAY} + {DAY}) % {DAY}")
    if field == "hour":
        return query.define_alias("utc_hour", _format_quotient(time_of_day, HOUR))
    days = query.define_alias(
        "days", f"CAST(({microseconds} - {time_of_day}) / {DAY} AS BIGINT) + {EPOCH_DAY}"
    )
    if field == "weekday":
        return query.define_alias("weekday", f"({days} + {WEEKDAY_OFFSET}) % 7 + 1")
    # Neri and Schneider's inverse of days_from_civil.
    day_of_century = _format_quotient(f"((4 * {days} + 3) % {DAYS_PER_400_YEARS})", 4)
    day_of_year = _format_quotient(f"((4 * {day_of_century} + 3) % {DAYS_PER_4_YEARS})", 4)
    months_from_march = _format_quotient(
        f"(5 * {query.define_alias('day_of_year', day_of_year)} + 2)", DAYS_PER_5_MONTHS
    )
    return query.define_alias("utc_month", f"({months_from_march} + 2) % 12 + 1")


def _define_padded_text(query: QueryBuilder, text: str) -> str:
    """Return `text` in the form of PADDED_PATTERN, or NULL if it has another form."""
    zone_lengths = [
        (f"{text} LIKE '%:%+__:__' OR {text} LIKE '%:%-__:__'", "6"),
        (f"{text} LIKE '%:%+__' OR {text} LIKE '%:%-__'", "3"),
        (f"{text} LIKE '%:__z' OR {text} LIKE '%:%.%z'", "1"),
    ]
    length = query.define_alias(
        "local_length", f"LENGTH({text}) - {format_case(zone_lengths, '0')}"
    )
    local = f"SUBSTRING({text}, 1, {length}) || SUBSTRING('{LOCAL_TEMPLATE}', {length} + 1)"
    zone = f"REPLACE(SUBSTRING({text}, {length} + 1), 'z', '')"
    padded = query.define_alias(
        "padded",
        f"SUBSTRING({local}, 1, {len(LOCAL_TEMPLATE)})"
        f" || {zone} || SUBSTRING('{ZONE_TEMPLATE}', LENGTH({zone}) + 1)",
    )
    # The text ends after the day, the minute, the second, or up to nine decimals.
    has_whole_fields = (
        f"({length} IN (10, 16, 19) OR {length} BETWEEN 21 AND {len(LOCAL_TEMPLATE)})"
    )
    matches = query.dialect.matches.format(text=padded, pattern=PADDED_PATTERN)
    return query.define_alias(
        "iso_text", format_case([(f"{has_whole_fields} AND {matches}", padded)])
    )


def _format_quotient(dividend: str, divisor: int) -> str:
    """Return the floor of a non-negative quotient, without FLOOR, which SQLite may lack."""
    return f"CAST(({dividend} - {dividend} % {divisor}) / {divisor} AS BIGINT)"
