"""Columns of categories, with and without an order.

>>> CategoryColumn("color", categories=("blue", "red")).encode_value("RED")
1
"""

from abc import abstractmethod
from collections import Counter
from functools import cached_property, partial
from typing import Any

import numpy as np

from aml_learn.arrays import Floats, Ints, Mask
from aml_learn.preprocessing.adapters import FactorizedColumn, RawTable
from aml_learn.preprocessing.categories import CategoryEncoder
from aml_learn.preprocessing.column_types.base import EQUALITY_RELATIONS, Column, get_level
from aml_learn.preprocessing.encoded import INFREQUENT, MISSING, UNSEEN
from aml_learn.preprocessing.names import make_unknown_name_error

PLACEHOLDER_CATEGORY = "another value"


class CategoricalColumn(Column):
    """A column whose values are looked up in `categories`."""

    @property
    def value_description(self) -> str:
        """The noun for a valid value in error messages."""
        return "category"

    @property
    def level_names(self) -> tuple[str, ...]:
        """The categories."""
        return self.categories

    @cached_property
    def _encoder(self) -> CategoryEncoder:
        """The lookup of `categories`."""
        return CategoryEncoder(self.categories)

    def encode(self, table: RawTable, index: int, unseen_counts: Counter[str] | None = None) -> Any:
        """Encode column `index` of `table`, and add its unseen values to `unseen_counts[name]`."""
        codes = self.compute_codes(table, table.get_column(index))
        if unseen_counts is not None and (count := np.count_nonzero(codes == UNSEEN)):
            unseen_counts[self.name] += int(count)
        return self.convert_codes(codes)

    def compute_codes(self, table: RawTable, raw: FactorizedColumn) -> Ints:
        """Return each row's index in `categories`, MISSING, UNSEEN or INFREQUENT."""
        encode = partial(self._encoder.encode, missing_markers=self.get_missing_markers(table))
        codes = table.map_values(raw, encode, self.name, self.value_description)
        if self.has_infrequent:
            codes = [INFREQUENT if code == UNSEEN else code for code in codes]
        if self.pandas_null_category and table.nullifies_markers:
            null_code = self._encoder.codes[self.pandas_null_category]
            codes = [null_code if code == MISSING else code for code in codes]
        return np.array(codes, np.int32).take(raw.inverse)

    @abstractmethod
    def convert_codes(self, codes: Ints) -> Any:
        """Return the encoding of the result of `compute_codes`."""

    @abstractmethod
    def get_missing_mask(self, codes: Ints) -> Mask:
        """Return a mask of the `codes` that are encoded as missing."""

    def encode_literal(self, text: str) -> float:
        """Return the index of the category that a rule names."""
        if (code := self._encoder.encode(text)) < 0:
            description = f"category in column {self.name!r} called"
            raise make_unknown_name_error(description, text, self.categories)
        return code

    def decode_threshold(self, threshold: float) -> str:
        """Return the last category whose index is at most `threshold`."""
        return get_level(self.categories, threshold)


class CategoryColumn(CategoricalColumn):
    """Unordered categories, encoded as integer codes."""

    kind = "category"
    is_nominal = True

    @property
    def relations(self) -> frozenset[str]:
        """Only equality."""
        return EQUALITY_RELATIONS

    def convert_codes(self, codes: Ints) -> Ints:
        """Return `codes` unchanged."""
        return codes

    def get_missing_mask(self, codes: Ints) -> Mask:
        """Return a mask of the `codes` that are MISSING."""
        return np.asarray(codes == MISSING)

    def decode_value(self, value: float) -> str:
        """Return the category with the code `value`, or an unknown one for a negative code."""
        if value >= 0:
            return self.decode_threshold(value)
        if PLACEHOLDER_CATEGORY not in self.categories:
            return PLACEHOLDER_CATEGORY
        return PLACEHOLDER_CATEGORY + "*" * max(map(len, self.categories))


class OrdinalColumn(CategoricalColumn):
    """Ordered categories, encoded as their ranks. An unknown category is missing."""

    kind = "ordinal"
    is_ordered = True

    def convert_codes(self, codes: Ints) -> Floats:
        """Return `codes` as floats, with NaN for those that have no rank."""
        return np.where(self.get_missing_mask(codes), np.nan, codes)

    def get_missing_mask(self, codes: Ints) -> Mask:
        """Return a mask of the `codes` that have no rank."""
        return codes < 0
