"""The base class of the column types."""

import itertools
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from aml_learn.preprocessing.adapters import RawTable, SourceDType
from aml_learn.preprocessing.adapters.arrays import ArrayTable
from aml_learn.preprocessing.parsers import Number

EQUALITY_RELATIONS = frozenset({"is", "is not"})
ORDER_RELATIONS = frozenset({"<", "<=", ">", ">="})


class SlopeUnit(NamedTuple):
    """The unit of a column per which a slope is reported."""

    name: str
    size: float
    """In encoded values."""


@dataclass(frozen=True)
class Column(ABC):
    """How one column of the training table is encoded. Inference is over once it exists.

    The fields are those of a column's record in a model file, so every type has all of them.
    Subclasses differ in their class attributes and methods.

    Attributes
    ----------
    name : str
        The column's name in the training table.
    kind : str
        The name of the column's type, such as "number" or "category".
    categories : tuple of str
        The values that have a code. They ascend in an ordinal column.
    convention : str
        The decimal mark, the order of a date's fields, or the meaning of 12:30.
    unit : str or None
        The unit of a number. None if the model file records neither this nor `convention`.
    """

    name: str
    _: KW_ONLY
    categories: tuple[str, ...] = ()
    convention: str = ""
    unit: str | None = ""
    has_missing: bool = False
    """Whether any training value was missing."""
    missing_markers: tuple[str, ...] = ()
    """Additional texts that denote a missing value."""
    has_infrequent: bool = False
    """Whether training had infrequent categories, which are not stored."""
    rank_thresholds: tuple[Number, ...] = ()
    """For integers that floats would merge: a value is encoded as the count of those below it."""
    words: tuple[str, ...] = ()
    """The terms of a text that are stored as text: words, pairs, and stems such as refu*."""
    buckets: tuple[int, ...] = ()
    """The hash buckets of its other terms, as far as training used them."""
    salt: str = ""
    """Precedes each term that is hashed."""
    coerces_invalid: bool = False
    """Whether a value that cannot be parsed is missing, where it would be an error."""
    pandas_null_category: str = ""
    """In a model of format 1 or 2, the category that a null in a pandas frame is read as."""
    is_sparse: bool = False
    """Whether the numbers are stored in `EncodedTable.sparse_features`."""

    kind: ClassVar[str]
    conventions: ClassVar[tuple[str, ...]] = ()
    """The values that `convention` may have, besides ""."""
    is_ordered: ClassVar[bool] = False
    """Whether values are encoded as floats whose order is meaningful."""
    is_nominal: ClassVar[bool] = False
    """Whether values are encoded in `EncodedTable.codes`."""
    is_tokenized: ClassVar[bool] = False
    """Whether values are encoded as one sparse feature for each of `term_names`."""
    is_boolean: ClassVar[bool] = False
    is_integer_valued: ClassVar[bool] = True
    """Whether every encoded value of this type is an integer."""
    time_dtype: ClassVar[str | None] = None
    """The NumPy dtype whose integer representation is the encoded value, for a type of times."""
    slope_unit: ClassVar[SlopeUnit] = SlopeUnit("", 1)
    has_calendar: ClassVar[bool] = False
    """Whether calendar features can be derived from the encoded values."""
    allows_sparse: ClassVar[bool] = False
    warns_when_dropped: ClassVar[bool] = False
    """Whether the user may expect the model to use a column that it drops."""

    @property
    def is_used(self) -> bool:
        """Whether the model reads the column."""
        return True

    @property
    def value_description(self) -> str:
        """The noun for a valid value in error messages."""
        return self.kind

    @property
    def relations(self) -> frozenset[str]:
        """The relations with which a rule may compare the column to a value."""
        return EQUALITY_RELATIONS | ORDER_RELATIONS

    @property
    def term_names(self) -> tuple[str, ...]:
        """The name of each sparse feature of a tokenized type."""
        return ()

    @property
    def level_names(self) -> tuple[str, ...]:
        """The name of each encoded value from 0 up, if the values have names."""
        return ()

    @property
    def level_count(self) -> int | None:
        """The number of encoded values if they are 0 to `level_count - 1`, and otherwise None."""
        return len(self.level_names) or None

    @property
    def is_continuous(self) -> bool:
        """Whether encoded values are measured on a scale, unlike levels and ranks."""
        return self.is_ordered and self.level_count is None and not self.rank_thresholds

    @property
    def missing_numbers(self) -> list[Number]:
        """The numbers that `missing_markers` denote, so that -999 also matches -999.0."""
        return []

    @property
    def passthrough_dtypes(self) -> frozenset[SourceDType]:
        """The source types whose values need no encoding but a cast to float64."""
        return frozenset()

    @property
    def is_invertible(self) -> bool:
        """Whether `restore_value` returns a value as the user wrote it."""
        return False

    @abstractmethod
    def encode(self, table: RawTable, index: int, unseen_counts: Counter[str] | None = None) -> Any:
        """Encode column `index` of `table`, and add its unseen values to `unseen_counts[name]`.

        An ordered type returns floats and a nominal one codes, with shape (n_rows,). A tokenized
        type returns a CSR array of shape (n_rows, len(term_names)).
        """

    def encode_value(self, value: Any) -> Number:
        """Encode one raw value of an ordered type as a float, or a category as its code."""
        table = ArrayTable(np.fromiter([value], object)[None])
        try:
            encoded: Number = self.encode(table, 0).item()
        except ValueError:
            raise ValueError(
                f"column {self.name!r} needs a {self.value_description}, not {value!r}"
            ) from None
        return encoded

    def encode_literal(self, text: str) -> float:
        """Encode a value as a rule spells it. Raises ValueError if it is missing or unknown."""
        raise self._make_literal_error(text)

    def decode_threshold(self, threshold: float) -> Any:
        """Return a raw value that splits the raw values as `threshold` splits the encoded ones."""
        return threshold

    def decode_value(self, value: float) -> Any:
        """Return a raw value whose encoding is `value`."""
        return self.decode_threshold(value)

    def restore_value(self, value: float) -> Any:
        """Return the raw value behind the encoded `value`. Requires `is_invertible`."""
        return value

    def validate(self) -> None:
        """Raise ValueError unless inference could have given these fields."""
        is_ascending = all(low < high for low, high in itertools.pairwise(self.rank_thresholds))
        is_distinct = all(
            len(set(texts)) == len(texts) for texts in (self.categories, self.term_names)
        )
        if not (is_ascending and is_distinct):
            raise ValueError(f"column {self.name!r} repeats a value, or has unsorted thresholds")
        if (
            ((self.words or self.buckets) and not self.is_tokenized)
            or (self.coerces_invalid and not self.is_ordered)
            or self.pandas_null_category not in ("", *self.categories)
            or (self.is_sparse and not self.allows_sparse)
            or (self.unit is None and not self.conventions)
            or self.convention not in ("", *self.conventions)
        ):
            raise ValueError(f"column {self.name!r} has a field that does not fit its kind")

    def get_missing_markers(self, table: RawTable) -> tuple[str, ...]:
        """Return the column's own missing-value markers and those stated for `table`."""
        return self.missing_markers + table.overrides.missing_markers

    def _make_literal_error(self, text: str) -> ValueError:
        """Return the error for a rule that compares the column with the invalid value `text`."""
        return ValueError(f"column {self.name!r} cannot be compared with {text!r}")


def get_level[T](levels: tuple[T, ...], threshold: float) -> T:
    """Return the item of `levels` at `threshold`, rounded down and clipped to a valid index."""
    return levels[int(min(max(threshold, 0), len(levels) - 1))]
