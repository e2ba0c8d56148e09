"""Calendar features of a date column, which let rules follow seasons. All are in UTC.

>>> times = np.array(["2024-02-29T13:30", "1969-12-31T23:59"], "M8[us]").astype(np.float64)
>>> {name: compute_calendar_values(name, times).tolist() for name in CALENDAR_FIELDS}
{'month': [2.0, 12.0], 'weekday': [4.0, 3.0], 'hour': [13.0, 23.0]}
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats
from aml_learn.preprocessing.parsers.times import HOUR

DAY = 24 * HOUR
YEAR = 365 * DAY
MIN_PERIOD_COUNT = 1.5
"""A field needs dates that span this many of its periods, or it could not be told from a trend."""
MAX_CALENDAR_TIME = 2.0**62
"""Encoded dates are limited to this, so that they can be cast to integers."""
EPOCH_WEEKDAY = 4
"""1970-01-01 was a Thursday, and Monday is 1."""


class CalendarField(NamedTuple):
    """A periodic function of a date. Its `period` is in microseconds."""

    period: int
    compute: Callable[[NDArray[np.datetime64]], NDArray[Any]]


class CalendarFeature(NamedTuple):
    """One of CALENDAR_FIELDS of the column at `column_index`."""

    column_index: int
    field: str


def _count_units(times: NDArray[np.datetime64], unit: str, period: str) -> NDArray[np.int64]:
    """Return the number of whole `unit`s since the start of each time's `period`."""
    return np.asarray(times.astype(f"M8[{unit}]") - times.astype(f"M8[{period}]")).astype(np.int64)


def _compute_weekdays(times: NDArray[np.datetime64]) -> NDArray[np.int64]:
    """Return each time's ISO weekday, from 1 for Monday to 7 for Sunday."""
    return (times.astype("M8[D]").astype(np.int64) + EPOCH_WEEKDAY - 1) % 7 + 1


CALENDAR_FIELDS = {
    "month": CalendarField(YEAR, lambda times: _count_units(times, "M", "Y") + 1),
    "weekday": CalendarField(7 * DAY, _compute_weekdays),
    "hour": CalendarField(DAY, lambda times: _count_units(times, "h", "D")),
}
"""The fields by their names in rules and model files."""


def compute_calendar_values(field: str, encoded: Floats) -> Floats:
    """Return the calendar `field` of each of the `encoded` dates, with NaN where it is missing."""
    microseconds = (
        np.nan_to_num(encoded).clip(-MAX_CALENDAR_TIME, MAX_CALENDAR_TIME).astype(np.int64)
    )
    values = CALENDAR_FIELDS[field].compute(microseconds.astype("M8[us]"))
    return np.where(np.isnan(encoded), np.nan, values)


def select_calendar_fields(encoded: Floats) -> list[str]:
    """Return the fields that vary, and that the span and resolution of the dates allow."""
    dates = np.unique(encoded[~np.isnan(encoded)])
    if len(dates) < 2:
        return []
    span, spacing = np.ptp(dates), np.diff(dates).min()
    return [
        name
        for name, field in CALENDAR_FIELDS.items()
        if span >= MIN_PERIOD_COUNT * field.period
        and spacing < field.period
        and np.ptp(compute_calendar_values(name, dates))
    ]
