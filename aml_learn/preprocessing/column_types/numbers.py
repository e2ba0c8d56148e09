"""Columns of numbers and of booleans.

>>> NumberColumn("weight", convention=",", unit="kg").encode_value("1.200,5 kg")
1200.5
"""

import itertools
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.preprocessing.adapters import FactorizedColumn, RawTable, SourceDType
from aml_learn.preprocessing.adapters.base import NUMERIC_DTYPES
from aml_learn.preprocessing.column_types.base import EQUALITY_RELATIONS, get_level
from aml_learn.preprocessing.column_types.parsed import ParsedColumn, ValueSample
from aml_learn.preprocessing.names import make_unknown_name_error
from aml_learn.preprocessing.parsers import (
    BOOLEAN_LITERALS,
    Number,
    ParseResult,
    parse_boolean,
    parse_number,
    resolve_parse,
)
from aml_learn.preprocessing.parsers.numbers import EXACT_INTEGER_LIMIT, NUMBER_START, find_unit
from aml_learn.preprocessing.parsers.values import BOOLEAN_TYPES, NumberLiteral, PercentLiteral

if TYPE_CHECKING:
    from aml_learn.preprocessing.parsers.conversion import TextSeries


class NumberColumn(ParsedColumn):
    """Numbers, with an optional unit. Integers that floats would merge are encoded by rank."""

    kind = "number"
    conventions = (".", ",")
    convention_override = "decimal_mark"
    source_dtypes = (SourceDType.FLOAT, SourceDType.INTEGER)
    is_integer_valued = False
    allows_sparse = True
    converts_text = True
    may_be_identifier = True

    @property
    def value_description(self) -> str:
        """The noun for a valid value, with the unit."""
        return f"number in {self.unit!r}" if self.unit else "number"

    @property
    def relations(self) -> frozenset[str]:
        """All relations, or for ranks only those that a threshold decides."""
        return frozenset({"<=", ">"}) if self.rank_thresholds else super().relations

    @property
    def level_count(self) -> int | None:
        """The number of ranks, or None if the numbers are encoded as themselves."""
        return len(self.rank_thresholds) + 1 if self.rank_thresholds else None

    @property
    def missing_numbers(self) -> list[Number]:
        """The numbers that `missing_markers` denote."""
        return self._parse_markers(self.missing_markers)

    @property
    def passthrough_dtypes(self) -> frozenset[SourceDType]:
        """The numeric types, unless values must be ranked, masked or written with %."""
        needs_encoding = self.rank_thresholds or self.missing_markers or self.unit == "%"
        return frozenset() if needs_encoding else NUMERIC_DTYPES

    @property
    def is_invertible(self) -> bool:
        """Whether the encoding keeps the number and there is no unit to show."""
        return not (self.rank_thresholds or self.unit)

    def parse_value(self, value: Any) -> ParseResult:
        """Parse a number in the column's unit."""
        return parse_number(value, self.unit or "")

    def parse_values(self, values: Any, missing_markers: Collection[str]) -> list[ParseResult]:
        """Parse each of `values`. The point in a `NumberLiteral` never separates thousands."""
        texts = list(map(_format_percent_literal, values)) if self.unit == "%" else values
        results = super().parse_values(texts, missing_markers)
        for value, result in zip(values, results, strict=True):
            if isinstance(value, NumberLiteral) and isinstance(result, dict) and "," in result:
                del result[","]
        return results

    def convert_text(
        self, series: TextSeries, convention: str, missing_markers: Sequence[str]
    ) -> Floats | None:
        """Convert a whole column whose decimal mark is `convention`."""
        return series.convert_numbers(convention, self.unit or "", missing_markers)

    def _encode_vectorized(self, table: RawTable, index: int) -> Floats | None:
        """Cast a numeric column, or convert a long column of text."""
        if self.rank_thresholds:
            return None
        values = None
        if self.unit != "%" and table.dtypes[index].is_numeric:
            values = table.get_numeric_block([index])[:, 0]
        elif series := table.get_text_series(index):
            decimal_mark = self.get_stated_convention(table) or self.convention or "."
            values = self.convert_text(series, decimal_mark, self.get_missing_markers(table))
        return None if values is None else self.mask_missing_numbers(table, values)

    def resolve_values(
        self,
        table: RawTable,
        raw: FactorizedColumn,
        results: list[ParseResult],
        require_convention: bool = False,
    ) -> list[Any]:
        """Resolve `results`, and replace the numbers that denote a missing value by None."""
        values = super().resolve_values(table, raw, results, require_convention)
        if markers := set(self._parse_markers(self.get_missing_markers(table))):
            return [None if value in markers else value for value in values]
        return values

    def mask_missing_numbers(self, table: RawTable, values: Floats) -> Floats:
        """Return `values` with NaN in place of the numbers that denote a missing value."""
        markers = self._parse_markers(self.get_missing_markers(table))
        return np.where(np.isin(values, markers), np.nan, values) if markers else values

    def _parse_markers(self, markers: Sequence[str]) -> list[Number]:
        """Return the values of those `markers` that are numbers under the column's convention."""
        numbers = (resolve_parse(parse_number(marker), self.convention) for marker in markers)
        return [number for number in numbers if number is not None]

    def convert_to_floats(self, values: list[Number | None]) -> Floats:
        """Encode resolved `values` as themselves, or as their ranks."""
        if thresholds := self.rank_thresholds:
            values = [None if value is None else bisect_left(thresholds, value) for value in values]
        return super().convert_to_floats(values)

    def encode_literal(self, text: str) -> float:
        """Encode a rule's number. In a column of ranks it must be one of `rank_thresholds`."""
        if not self.rank_thresholds:
            return super().encode_literal(text)
        literals = list(map(str, self.rank_thresholds))
        if text not in literals:
            description = f"stored value in column {self.name!r} called"
            raise make_unknown_name_error(description, text, literals)
        return literals.index(text)

    def _parse_python_literal(self, text: str) -> float:
        """Return `float(text)`, or NaN."""
        return _parse_float(text)

    def decode_threshold(self, threshold: float) -> Any:
        """Return `threshold`, or the raw number that separates the same ranks."""
        return get_level(self.rank_thresholds, threshold) if self.rank_thresholds else threshold

    def decode_value(self, value: float) -> Any:
        """Return a raw number whose encoding is `value`, as an int where that is exact."""
        number = self.decode_threshold(value)
        if self.rank_thresholds and value >= len(self.rank_thresholds):
            return number + 1
        if isinstance(number, float) and number.is_integer() and abs(number) < EXACT_INTEGER_LIMIT:
            number = int(number)
        return f"{number}%" if self.unit == "%" else number

    @classmethod
    def infer_unit(cls, values: Any) -> str:
        """Return the unit that over half of the texts with a number have, or ""."""
        if {type(value) for value in values if isinstance(value, NumberLiteral)} == {
            PercentLiteral
        }:
            return "%"
        texts = [value.strip() for value in values if isinstance(value, str)]
        numeric_texts = list(filter(NUMBER_START.search, texts))
        counts = Counter(filter(None, map(find_unit, numeric_texts)))
        return next((unit for unit, count in counts.items() if 2 * count > len(numeric_texts)), "")

    @classmethod
    def is_exact(cls, values: Floats) -> bool:
        """Return whether no value is so large that floats may have merged integers."""
        return not (np.abs(values) >= EXACT_INTEGER_LIMIT).any()

    def fit_encoding(self, values: list[Number | None]) -> Self:
        """Return the column with `rank_thresholds` if floats would merge any of `values`."""
        distinct = {value for value in values if value is not None}
        if len(set(map(float, distinct))) == len(distinct):
            return self
        thresholds = (
            (low + high) // 2 if isinstance(low + high, int) else low
            for low, high in itertools.pairwise(sorted(distinct))
        )
        return replace(self, rank_thresholds=tuple(thresholds))


class BooleanColumn(ParsedColumn):
    """Booleans, encoded as 0 and 1."""

    kind = "boolean"
    source_dtypes = (SourceDType.BOOLEAN,)
    is_boolean = True
    tolerates_invalid = False

    @property
    def relations(self) -> frozenset[str]:
        """Only equality."""
        return EQUALITY_RELATIONS

    @property
    def level_names(self) -> tuple[str, ...]:
        """The names of 0 and 1."""
        return ("False", "True")

    @property
    def passthrough_dtypes(self) -> frozenset[SourceDType]:
        """The boolean type, unless values must be masked."""
        return frozenset(() if self.missing_markers else self.source_dtypes)

    @property
    def is_invertible(self) -> bool:
        """Always True."""
        return True

    def parse_value(self, value: Any) -> ParseResult:
        """Parse a boolean."""
        return parse_boolean(value)

    def _encode_vectorized(self, table: RawTable, index: int) -> Floats | None:
        """Cast a numeric column that holds only 0, 1 and missing values."""
        if not table.dtypes[index].is_numeric:
            return None
        values = table.get_numeric_block([index])[:, 0]
        return values if ((values == 0) | (values == 1) | np.isnan(values)).all() else None

    def encode_literal(self, text: str) -> float:
        """Encode a rule's boolean as 0 or 1."""
        value = super().encode_literal(text)
        if value not in (0, 1):
            raise self._make_literal_error(text)
        return value

    def _parse_python_literal(self, text: str) -> float:
        """Return `float(text)`, or NaN."""
        return _parse_float(text)

    def decode_value(self, value: float) -> bool:
        """Return `value` as a bool."""
        return bool(value)

    def restore_value(self, value: float) -> bool:
        """Return `value` as a bool."""
        return self.decode_value(value)

    @classmethod
    def may_parse(cls, sample: ValueSample) -> bool:
        """Return whether any value is a boolean, or spells one."""
        return any(text.strip().lower() in BOOLEAN_LITERALS for text in sample.texts) or any(
            isinstance(value, BOOLEAN_TYPES) for value in sample.objects
        )


def _format_percent_literal(value: Any) -> Any:
    """Return a `PercentLiteral` as its file shows it, and any other value unchanged."""
    return f"{Decimal(value).scaleb(2):f}%" if isinstance(value, PercentLiteral) else value


def _parse_float(text: str) -> float:
    """Return `float(text)`, or NaN if `text` is not a float literal."""
    try:
        return float(text)
    except ValueError:
        return math.nan
