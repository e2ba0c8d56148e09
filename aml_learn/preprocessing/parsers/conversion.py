"""Convert a long column of text with polars, once the parsers have established its format.

Nothing here infers a format or rejects a value. If polars leaves any value unconverted, the result
is None, and the parsers decide about the whole column.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from aml_learn.arrays import Floats, Mask
from aml_learn.preprocessing.parsers.numbers import GROUPED_NUMBER
from aml_learn.preprocessing.parsers.times import CENTURY_PIVOT, get_strptime_format
from aml_learn.preprocessing.parsers.values import NUMERIC_MISSING_MARKERS, NumberLiteral

SAMPLE_SIZE = 32
MIN_CONVERTED_ROWS = 2 * SAMPLE_SIZE + 1
MIN_POLARS_ROWS = 5000
"""Below this row count, slicing or factorizing in polars is slower than in Python."""


@dataclass(frozen=True)
class TextSeries:
    """A polars column of strings with at least MIN_CONVERTED_ROWS rows."""

    texts: pl.Series
    number_mask: Mask | None = None
    """The rows that the column's file declares to be numbers."""

    def get_sample(self) -> list[str | None]:
        """Return at least SAMPLE_SIZE evenly spaced values."""
        step = len(self.texts) // SAMPLE_SIZE
        is_short = len(self.texts) < MIN_POLARS_ROWS
        sample = self.texts.to_list()[::step] if is_short else self.texts[::step].to_list()
        if self.number_mask is None:
            return sample
        pairs = zip(sample, self.number_mask[::step], strict=True)
        return [NumberLiteral(text) if is_number else text for text, is_number in pairs]

    def convert_numbers(
        self, decimal_mark: str, unit: str, missing_markers: Sequence[str]
    ) -> Floats | None:
        """Return the texts as numbers, or None. With no `decimal_mark`, only integers convert."""
        if decimal_mark == "," and self.number_mask is not None:
            return None  # A declared number has a decimal point under any convention.
        texts = self._mask_markers(missing_markers)
        literals = _strip_unit(texts, unit) if unit else texts
        if not decimal_mark:
            return _to_floats_if_complete(literals.cast(pl.Int64, strict=False), texts)
        if decimal_mark == ",":
            literals = literals.str.replace_many([",", "."], [".", ","])
        numbers = _to_floats_if_complete(literals.cast(pl.Float64, strict=False), texts)
        if numbers is not None:
            return numbers
        is_grouped = literals.str.contains(f"^{GROUPED_NUMBER['.'].pattern}$").fill_null(False)
        literals = literals.str.replace_all("[, ']", "").zip_with(is_grouped, literals)
        return _to_floats_if_complete(literals.cast(pl.Float64, strict=False), texts)

    def convert_dates(self, order: str, missing_markers: Sequence[str]) -> Floats | None:
        """Return the texts as microseconds since 1970, in the first date's format, or None."""
        texts = self._mask_markers(missing_markers)
        formats = (get_strptime_format(text, order) for text in texts[:SAMPLE_SIZE].drop_nulls())
        if (date_format := next(filter(None, formats), None)) is None:
            return None
        dates = texts.str.to_datetime(date_format, time_unit="us", strict=False, cache=False)
        # polars accepts a two-digit year for %Y, and its century pivot is one year later.
        years = dates.dt.year()
        is_misread = ((years < 1000) | (years == 2000 + CENTURY_PIVOT)).fill_null(False)
        return _to_floats_if_complete(dates.to_physical().set(is_misread, None), texts)

    def _mask_markers(self, missing_markers: Sequence[str]) -> pl.Series:
        """Return the texts with null in place of each of `missing_markers`."""
        texts = self.texts.alias("")  # polars would take a name such as ^a$ for a pattern.
        return texts.replace(list(set(missing_markers)), None) if missing_markers else texts


def _strip_unit(texts: pl.Series, unit: str) -> pl.Series:
    """Remove a leading or trailing `unit`. A percentage without its sign becomes null."""
    if unit == "%":
        texts = texts.set(~texts.str.contains("%").fill_null(True), None)
    texts = texts.str.replace(rf"^(-?){pl.escape_regex(unit)}", "$1")
    return texts.str.strip_suffix(unit).str.strip_chars()


def _to_floats_if_complete(converted: pl.Series, texts: pl.Series) -> Floats | None:
    """Return `converted` as floats if it is null only where `texts` has a missing value."""
    if converted.count() < texts.count():
        unconverted = texts.filter(converted.is_null()).unique()
        if not all(text is None or text.lower() in NUMERIC_MISSING_MARKERS for text in unconverted):
            return None
    return converted.to_numpy().astype(np.float64, copy=False)
