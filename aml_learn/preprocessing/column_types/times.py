"""Columns of dates and of durations. Both are encoded as microseconds."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.preprocessing.adapters import RawTable, SourceDType
from aml_learn.preprocessing.column_types.base import SlopeUnit
from aml_learn.preprocessing.column_types.parsed import ParsedColumn, ValueSample
from aml_learn.preprocessing.parsers import (
    EPOCH,
    MICROSECOND,
    ParseResult,
    parse_date,
    parse_duration,
)
from aml_learn.preprocessing.parsers.times import DATE_ORDERS, HOUR, MINUTE, SECOND, UNIT_DURATION

if TYPE_CHECKING:
    from aml_learn.preprocessing.parsers.conversion import TextSeries

YEAR_FIRST_SPAN_RATIO = 4
"""The year may come first only if another order spreads the dates this many times as widely."""
STOPWATCH_LIMIT = 6 * HOUR
"""If every value with seconds is below this, 23:10 means minutes and seconds."""
_PYTHON_DURATION = re.compile(r"(?:(-?\d{1,9}) days?,? ?)?(?:(\d{1,9}):(\d\d):(\d\d(?:\.\d+)?))?")


class TemporalColumn(ParsedColumn):
    """Times, encoded as the microseconds since `origin`."""

    time_dtype: ClassVar[str]
    origin: ClassVar[datetime | timedelta]
    slope_unit = SlopeUnit("days", 24 * HOUR)

    def _encode_vectorized(self, table: RawTable, index: int) -> Floats | None:
        """Cast a column that is a NumPy array of this type's times."""
        if table.dtypes[index] not in self.source_dtypes:
            return None
        values = table.get_column(index).values
        if not isinstance(values, np.ndarray):
            return None
        times = values.astype(self.time_dtype)
        return np.where(np.isnat(times), np.nan, times.astype(np.int64))

    def decode_threshold(self, threshold: float) -> Any:
        """Return the time at `threshold`, rounded down to a microsecond."""
        microseconds = math.floor(threshold)
        try:
            return self.origin + microseconds * MICROSECOND
        except OverflowError:  # Python's calendar ends at the year 9999.
            return np.array(microseconds, self.time_dtype)[()]


class DateColumn(TemporalColumn):
    """Dates, timestamps and periods."""

    kind = "date"
    conventions = DATE_ORDERS
    convention_override = "date_order"
    source_dtypes = (SourceDType.DATETIME,)
    time_dtype = "M8[us]"
    origin = EPOCH
    has_calendar = True
    converts_text = True

    def parse_value(self, value: Any) -> ParseResult:
        """Parse a date."""
        return parse_date(value)

    def convert_text(
        self, series: TextSeries, convention: str, missing_markers: Sequence[str]
    ) -> Floats | None:
        """Convert a whole column whose field order is `convention`."""
        return series.convert_dates(convention, missing_markers)

    def _encode_vectorized(self, table: RawTable, index: int) -> Floats | None:
        """Convert a long column of text, or cast an array of dates."""
        if series := table.get_text_series(index):
            order = self.get_stated_convention(table) or self.convention
            return self.convert_text(series, order, self.get_missing_markers(table))
        return super()._encode_vectorized(table, index)

    @classmethod
    def narrow_conventions(
        cls, conventions: list[str], values: Any, results: list[ParseResult]
    ) -> list[str]:
        """Drop the year-first order of dates such as 10/03/04, unless it makes them much closer."""
        by_order = [result for result in results if isinstance(result, dict)]
        if "ymd" not in conventions or not any("ymd" in dates for dates in by_order):
            return conventions
        spans = {
            order: np.ptp([dates[order] for dates in by_order if order in dates])
            for order in conventions
        }
        if YEAR_FIRST_SPAN_RATIO * spans["ymd"] < max(spans.values()):
            return conventions
        return [order for order in conventions if order != "ymd"]


class DurationColumn(TemporalColumn):
    """Durations and times of day."""

    kind = "duration"
    conventions = ("hm", "ms")
    has_fixed_convention = True
    source_dtypes = (SourceDType.DURATION,)
    time_dtype = "m8[us]"
    origin = timedelta(0)

    def parse_value(self, value: Any) -> ParseResult:
        """Parse a duration."""
        return parse_duration(value)

    def _parse_python_literal(self, text: str) -> float:
        """Return the microseconds of a text such as "2 days" or "2 days, 1:30:00", or NaN."""
        if not text or not (match := _PYTHON_DURATION.fullmatch(text)):
            return math.nan
        days, hours, minutes, seconds = (float(group or 0) for group in match.groups())
        return ((days * 24 + hours) * 60 + minutes) * MINUTE + round(seconds * SECOND)

    @classmethod
    def may_parse(cls, sample: ValueSample) -> bool:
        """Return False if all values have one and the same unit, since 5m and 80s are ambiguous."""
        matches = filter(None, (UNIT_DURATION.fullmatch(text.strip()) for text in sample.texts))
        units = {unit for match in matches for unit, amount in enumerate(match.groups()) if amount}
        has_clock = any(":" in text for text in sample.texts)
        return sample.is_mostly_numeric and (len(units) != 1 or has_clock)

    @classmethod
    def narrow_conventions(
        cls, conventions: list[str], values: Any, results: list[ParseResult]
    ) -> list[str]:
        """Choose minutes and seconds beside short durations, and otherwise hours and minutes."""
        unambiguous = [
            result
            for value, result in zip(values, results, strict=True)
            if isinstance(value, str) and isinstance(result, int)
        ]
        return ["ms" if unambiguous and max(unambiguous) < STOPWATCH_LIMIT else "hm"]
