"""Infer whether a column that is not parsed holds categories, free text or identifiers.

Infrequent values are not stored, since they may identify a person.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from aml_learn.arrays import Indices
from aml_learn.preprocessing import privacy
from aml_learn.preprocessing.adapters import FactorizedColumn, RawTable, SourceDType
from aml_learn.preprocessing.adapters.base import SCALAR_DESCRIPTION
from aml_learn.preprocessing.categories import merge_spellings, sort_by_frequency
from aml_learn.preprocessing.column_types import (
    CategoryColumn,
    Column,
    ConstantColumn,
    EmptyColumn,
    IdentifierColumn,
    OrdinalColumn,
    TextColumn,
)
from aml_learn.preprocessing.column_types.categorical import CategoricalColumn
from aml_learn.preprocessing.column_types.text import WHOLE_WORDS
from aml_learn.preprocessing.parsers import format_category
from aml_learn.preprocessing.text import is_free_text
from aml_learn.preprocessing.type_inference.identifiers import (
    MIN_DISTINCT_FRACTION,
    MIN_IDENTIFIER_ROWS,
)
from aml_learn.preprocessing.vocabulary import build_vocabulary

MAX_CATEGORIES = 1000
MAX_MERGED_TEXTS = 10 * MAX_CATEGORIES
"""The spellings of more texts than this are not merged if nearly all rows are distinct."""
MAX_LOW_CARDINALITY = 20
"""A column with more distinct values than this stores only its frequent ones."""
MIN_CATEGORY_ROWS = 5
MAX_NEARLY_UNIQUE_CATEGORIES = 50
"""Where values hardly repeat, a stored one must fill at least one over this of the rows."""
MIN_IDENTIFIER_VALUES = 3
MAX_UNCHECKED_CARDINALITY = 5
"""A column with no more distinct values than this is not checked for personal data."""


class InferredColumn(NamedTuple):
    """A column's type, with its encoded training values if inference computed them."""

    column: Column
    encoded: Any = None


def infer_unordered_column(
    table: RawTable,
    index: int,
    name: str,
    raw: FactorizedColumn,
    required_values: Collection[str] | None,
) -> InferredColumn:
    """Infer the type of column `index`, whose values are `raw`.

    `required_values` are stored even if they are infrequent. Unless it is None, the column is kept
    even if it is constant.
    """
    stated_kind = table.overrides.column_types.get(name)
    if stated_kind == TextColumn.kind:
        return InferredColumn(_fit_text_column(table, name, raw, required_values or ()))
    dtype, row_count = table.dtypes[index], len(raw.inverse)
    is_ordinal = dtype is SourceDType.ORDERED_CATEGORICAL and stated_kind != CategoryColumn.kind
    if stated_kind == OrdinalColumn.kind and not is_ordinal:
        raise ValueError(
            f"column {name!r} cannot have the kind 'ordinal', since it declares no order; "
            "give it an ordered categorical dtype"
        )
    counts = count_texts(table, name, raw)
    # Weights make a category frequent, but must not get identifiers stored as categories.
    is_unique = len(counts) >= max(MIN_IDENTIFIER_ROWS, MIN_DISTINCT_FRACTION * counts.total())
    if table.copy_counts is not None and not is_unique:
        counts = count_texts(table, name, raw, table.copy_counts)
        row_count = int(table.copy_counts.sum())
    if len(counts) <= max(MAX_MERGED_TEXTS, MIN_DISTINCT_FRACTION * row_count):
        markers = table.overrides.missing_markers
        counts = merge_spellings(counts, markers, is_declared=dtype.is_categorical)
    if not counts:
        return InferredColumn(EmptyColumn(name))

    observed_rows = counts.total()
    # An ordered scale of numbers or intervals identifies nobody.
    may_identify = not is_ordinal or any(isinstance(value, str) for value in raw.values)
    is_high_cardinality = may_identify and len(counts) > MAX_LOW_CARDINALITY
    is_identifier = (
        may_identify
        and row_count >= MIN_IDENTIFIER_ROWS
        and len(counts) >= max(MIN_IDENTIFIER_VALUES, MIN_DISTINCT_FRACTION * observed_rows)
    )
    drops_infrequent = (
        is_high_cardinality or is_identifier or (not stated_kind and _has_few_people(name, counts))
    )
    frequent = _select_storable_values(counts, drops_infrequent)
    is_mostly_infrequent = 2 * sum(counts[text] for text in frequent) < observed_rows
    if stated_kind:
        frequent = list(counts) if is_mostly_infrequent else frequent
    elif is_mostly_infrequent and is_free_text(name, list(counts)):
        return InferredColumn(_fit_text_column(table, name, raw, required_values or ()))
    elif (
        is_identifier
        or not frequent
        or (is_high_cardinality and privacy.is_personal(name, frequent))
    ):
        return InferredColumn(IdentifierColumn(name))

    stored = set(sort_by_frequency(frequent, counts)[:MAX_CATEGORIES])
    stored.update(text for text in required_values or () if text in counts)
    has_infrequent = len(stored) < len(counts)
    column_type: type[CategoricalColumn] = OrdinalColumn if is_ordinal else CategoryColumn
    column = column_type(
        name,
        categories=(
            _order_categories(table.get_category_order(index), stored, has_infrequent)
            if is_ordinal
            else tuple(sorted(stored))
        ),
        has_missing=observed_rows < row_count,
        missing_markers=table.overrides.missing_markers,
        has_infrequent=has_infrequent,
    )
    codes = column.compute_codes(table, raw)
    has_missing = bool(column.get_missing_mask(codes).any())
    if len(counts) == 1 and not has_missing and required_values is None:
        return InferredColumn(ConstantColumn(name))
    return InferredColumn(replace(column, has_missing=has_missing), column.convert_codes(codes))


def count_texts(
    table: RawTable, name: str, raw: FactorizedColumn, copy_counts: Indices | None = None
) -> Counter[str]:
    """Return the number of rows of column `name` that have each text. Nulls are not counted."""
    counts: Counter[Any]
    value_counts = raw.count_copies(copy_counts)
    if set(map(type, raw.values)) <= {str, type(None)}:
        counts = Counter(dict(zip(raw.values, value_counts, strict=True)))
    else:
        counts = Counter()
        texts = table.map_values(raw, format_category, name, SCALAR_DESCRIPTION)
        for text, count in zip(texts, value_counts, strict=True):
            counts[text] += count
    counts.pop(None, None)
    return counts


def _has_few_people(name: str, counts: Counter[str]) -> bool:
    """Return whether a column of low cardinality holds personal names or addresses."""
    is_checked = MAX_UNCHECKED_CARDINALITY < len(counts) <= MAX_LOW_CARDINALITY
    return is_checked and privacy.is_personal(name, list(counts))


def _select_storable_values(counts: Counter[str], drops_infrequent: bool) -> list[str]:
    """Return the texts that are no e-mail addresses and, with `drops_infrequent`, are frequent."""
    min_count: float = MIN_CATEGORY_ROWS if drops_infrequent else 1
    # Where values hardly repeat, the few that do are identifiers too, such as a family's ticket.
    if drops_infrequent and 2 * len(counts) > counts.total():
        min_count = max(min_count, counts.total() / MAX_NEARLY_UNIQUE_CATEGORIES)
    return [
        text
        for text, count in counts.items()
        if count >= min_count and not privacy.EMAIL_ADDRESS.search(text)
    ]


def _fit_text_column(
    table: RawTable, name: str, raw: FactorizedColumn, required_terms: Collection[str]
) -> TextColumn:
    """Return a text column with the vocabulary of `raw`. Duplicate rows count once."""
    distinct_texts = sorted(set(TextColumn(name).read_texts(table, raw)))
    words, buckets, salt = build_vocabulary(
        distinct_texts, required_terms, uses_hashing=table.overrides.hashes_terms
    )
    return TextColumn(name, convention=WHOLE_WORDS, words=words, buckets=buckets, salt=salt)


def _order_categories(
    declared_order: list[Any], stored: set[str], has_infrequent: bool
) -> tuple[str, ...]:
    """Return the categories of an ordinal column, in `declared_order`.

    A short scale is stored whole, so that a level that is absent from training has a rank.
    """
    levels = [text for text in map(format_category, declared_order) if text is not None]
    if has_infrequent or len(levels) > max(MAX_LOW_CARDINALITY, len(stored)):
        levels = [level for level in levels if level in stored]
    return tuple(dict.fromkeys(levels))
