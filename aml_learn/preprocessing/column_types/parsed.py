"""The base class of the ordered types whose values are parsed: numbers, booleans and times."""

import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.preprocessing.adapters import FactorizedColumn, RawTable, SourceDType
from aml_learn.preprocessing.column_types.base import Column
from aml_learn.preprocessing.parsers import (
    NUMERIC_MISSING_MARKERS,
    Number,
    ParseResult,
    is_missing,
)
from aml_learn.preprocessing.parsers.numbers import NUMBER_START
from aml_learn.preprocessing.parsers.values import INVALID

if TYPE_CHECKING:
    from aml_learn.preprocessing.parsers.conversion import TextSeries


@dataclass(frozen=True)
class ValueSample:
    """Some distinct values of a column, from which inference picks the types to try."""

    texts: list[str]
    objects: list[Any]
    """The values that are neither strings nor missing."""
    may_be_codes: bool
    """Whether the column has few distinct values, and its author chose to make them strings."""

    @cached_property
    def is_mostly_numeric(self) -> bool:
        """Whether the values may be numbers or times."""
        is_integer_text = (re.fullmatch(r"-?\d+", text) for text in self.texts)
        if self.may_be_codes and self.texts and all(is_integer_text):
            return False
        word_count = sum(
            not NUMBER_START.search(text) and text.strip().lower() not in NUMERIC_MISSING_MARKERS
            for text in self.texts
        )
        return bool(self.objects) or 2 * word_count <= len(self.texts)


class ParsedColumn(Column):
    """An ordered column whose raw values a parser converts to numbers.

    A subclass implements `parse_value`. The other hooks have defaults.
    """

    is_ordered = True
    source_dtypes: ClassVar[tuple[SourceDType, ...]] = ()
    """The declared types that imply this type."""
    convention_override: ClassVar[str] = ""
    """The field of `SchemaOverrides` that states the convention, if any."""
    has_fixed_convention: ClassVar[bool] = False
    """Whether a later value must follow the training convention even if it has one meaning."""
    converts_text: ClassVar[bool] = False
    """Whether the type implements `convert_text`."""
    tolerates_invalid: ClassVar[bool] = True
    """Whether inference takes a few invalid values for errors in a column of this type."""
    may_be_identifier: ClassVar[bool] = False

    @abstractmethod
    def parse_value(self, value: Any) -> ParseResult:
        """Parse one raw value that is not missing. A string has no surrounding whitespace."""

    def parse_values(self, values: Any, missing_markers: Collection[str]) -> list[ParseResult]:
        """Parse each of `values`. A missing value gives None."""

        def parse_or_skip(value: Any) -> ParseResult:
            if not isinstance(value, str):
                return None if is_missing(value) else self.parse_value(value)
            text = value.strip()
            is_marker = text.lower() in NUMERIC_MISSING_MARKERS or text in missing_markers
            return None if is_marker else self.parse_value(text)

        return list(map(parse_or_skip, values))

    def convert_text(
        self, series: TextSeries, convention: str, missing_markers: Sequence[str]
    ) -> Floats | None:
        """Convert a whole column with polars, or return None if the parser is needed."""
        return None

    def encode(
        self, table: RawTable, index: int, unseen_counts: Counter[str] | None = None
    ) -> Floats:
        """Return column `index` of `table` as floats, with NaN for missing values."""
        if (encoded := self._encode_vectorized(table, index)) is not None:
            return encoded
        raw = table.get_column(index)
        results = self.parse_values(raw.values, self.get_missing_markers(table))
        if self.coerces_invalid and unseen_counts is not None and INVALID in results:
            is_invalid = (result == INVALID for result in results)
            unseen_counts[self.name] += sum(compress(raw.counts, is_invalid))
        return self.convert_to_floats(self.resolve_values(table, raw, results))[raw.inverse]

    def _encode_vectorized(self, table: RawTable, index: int) -> Floats | None:
        """Encode the column without parsing each value in Python, or return None."""
        return None

    def get_stated_convention(self, table: RawTable) -> str | None:
        """Return the convention that the overrides of `table` state for this type."""
        return getattr(table.overrides, self.convention_override, None)

    def resolve_values(
        self,
        table: RawTable,
        raw: FactorizedColumn,
        results: list[ParseResult],
        require_convention: bool = False,
    ) -> list[Any]:
        """Return the one number, or None, that each of `results` denotes.

        A value that violates the column's convention shows that the table has another one. Then
        only values with a single meaning are accepted, unless the convention is required.
        Raises ValueError for an invalid or ambiguous value.
        """
        if self.coerces_invalid:
            results = [None if result == INVALID else result for result in results]
        stated_convention = self.get_stated_convention(table)
        convention = stated_convention or self.convention
        unresolved = {i: result for i, result in enumerate(results) if isinstance(result, dict)}
        applies_convention = (
            require_convention
            or self.has_fixed_convention
            or bool(stated_convention)
            or all(convention in meanings for meanings in unresolved.values())
        )
        values = list(results)
        # Invalid values come first, since their error is the more useful one.
        for index, meanings in sorted(unresolved.items(), key=lambda item: bool(item[1])):
            if applies_convention and convention in meanings:
                values[index] = meanings[convention]
            elif not applies_convention and len(set(meanings.values())) == 1:
                values[index] = next(iter(meanings.values()))
            elif meanings and not applies_convention:
                raise self.make_ambiguity_error(table, raw, index, list(filter(None, meanings)))
            else:
                problem = "is not written as the other values or the flags say" if meanings else ""
                row, value = raw.find_first_row(index), raw.values[index]
                raise table.make_parse_error(self.name, self.value_description, row, value, problem)
        return values

    def make_ambiguity_error(
        self, table: RawTable, raw: FactorizedColumn, value_index: int, conventions: Sequence[str]
    ) -> ValueError:
        """Return the error for `raw.values[value_index]`, which differs under `conventions`."""
        row, value = raw.find_first_row(value_index), raw.values[value_index]
        return table.make_ambiguity_error(
            self.name, self.value_description, row, value, self.convention_override, conventions
        )

    def convert_to_floats(self, values: list[Number | None]) -> Floats:
        """Encode resolved `values`. None becomes NaN."""
        return np.array(values, np.float64)

    def mask_missing_numbers(self, table: RawTable, values: Floats) -> Floats:
        """Return `values` with NaN in place of the numbers that denote a missing value."""
        return values

    def encode_literal(self, text: str) -> float:
        """Encode a rule's value, in Python's notation or else in the column's own."""
        value = self._parse_python_literal(text)
        if math.isnan(value):
            value = self.encode_value(text)
        if not math.isfinite(value):
            raise self._make_literal_error(text)
        return float(value)

    def _parse_python_literal(self, text: str) -> float:
        """Return the encoding of a value as Python prints it, or NaN if `text` is not one."""
        return math.nan

    # The remaining methods are the hooks of type inference.

    @classmethod
    def may_parse(cls, sample: ValueSample) -> bool:
        """Return whether inference should try this type on the column that gave `sample`."""
        return sample.is_mostly_numeric

    @classmethod
    def infer_unit(cls, values: Any) -> str:
        """Return the unit that most of the raw `values` have, or ""."""
        return ""

    @classmethod
    def narrow_conventions(
        cls, conventions: list[str], values: Any, results: list[ParseResult]
    ) -> list[str]:
        """Return the plausible ones among several `conventions` that parse equally many values."""
        return conventions

    @classmethod
    def is_exact(cls, values: Floats) -> bool:
        """Return whether the floats `values` keep all distinctions that the type needs."""
        return True

    def fit_encoding(self, values: list[Number | None]) -> Self:
        """Return the column with any fields that encoding the training `values` needs."""
        return self
