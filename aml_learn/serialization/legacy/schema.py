"""How earlier releases read tables, for their model files and their checkpoints."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from aml_learn.preprocessing import (
    CategoryColumn,
    ConstantColumn,
    FactorizedColumn,
    IdentifierColumn,
    RawTable,
    SourceDType,
    TableSchema,
)
from aml_learn.preprocessing.adapters.base import NUMERIC_DTYPES
from aml_learn.preprocessing.categories import sort_by_frequency
from aml_learn.preprocessing.column_types.parsed import ParsedColumn
from aml_learn.preprocessing.type_inference.formats import (
    FormatCandidate,
    choose_conventions,
    infer_format_from_sample,
    parse_as_type,
)
from aml_learn.preprocessing.type_inference.unordered import InferredColumn, count_texts

DTYPES_WITHOUT_FORMAT = NUMERIC_DTYPES | {SourceDType.DATETIME, SourceDType.DURATION}

# The first release's limits. They determine a checkpoint's hash, so they never follow today's.
MAX_CATEGORIES = 1000
MAX_LOW_CARDINALITY = 20
MIN_CATEGORY_ROWS = 5
MAX_NEARLY_UNIQUE_CATEGORIES = 50


class Format1TableSchema(TableSchema):
    """A schema that recorded no units or conventions, and so infers them from each table."""

    def resolve_formats(self, table: RawTable, indices: Sequence[int]) -> TableSchema:
        """Return this schema with the formats that the columns `indices` of `table` have."""
        candidates = {}
        for index, (column, source_index) in enumerate(zip(self.columns, indices, strict=True)):
            if not isinstance(column, ParsedColumn) or column.unit is not None:
                continue
            if table.dtypes[source_index] not in DTYPES_WITHOUT_FORMAT:
                candidates[index] = _infer_format(table, source_index, column)
        if not candidates:
            return self
        columns = list(self.columns)
        for index, inferred in choose_conventions(table, candidates).items():
            columns[index] = replace(
                columns[index], convention=inferred.convention, unit=inferred.unit
            )
        return replace(self, columns=tuple(columns))


def add_pandas_null_category(record: Any) -> Any:
    """Return a column's unvalidated `record` with the category that pandas' null was read as.

    That was NA or None, which `pandas.read_csv` makes null, if training had no missing value.
    """
    match record:
        case {"categories": list(categories)} if not record.get("gaps"):
            words = [word for word in ("NA", "None") if word in categories]
            if len(words) == 1:
                return record | {"pandas_null": words[0]}
    return record


def use_format_1_categories(table: RawTable) -> RawTable:
    """Return a copy of `table` whose categories `fit` infers as the first release did."""
    return table.with_overrides(replace(table.overrides, infer_unordered_column=_infer_categories))


def _infer_format(table: RawTable, index: int, column: ParsedColumn) -> FormatCandidate:
    """Return the format of column `index` of `table`, given that it has the type of `column`."""
    candidate = infer_format_from_sample(table, index, column.name, [type(column)])
    return candidate or parse_as_type(table, type(column), column.name, table.get_column(index))


def _infer_categories(
    table: RawTable,
    index: int,
    name: str,
    raw: FactorizedColumn,
    required_values: Collection[str] | None,
) -> InferredColumn:
    """Return a column that has each spelling as a category of its own. Free text is dropped."""
    counts = count_texts(table, name, raw)
    observed_rows = counts.total()
    texts = sort_by_frequency(counts, counts)
    if len(texts) > max(MAX_LOW_CARDINALITY, observed_rows / 2):
        min_count = max(MIN_CATEGORY_ROWS, observed_rows / MAX_NEARLY_UNIQUE_CATEGORIES)
        texts = [text for text in texts if counts[text] >= min_count]
    has_missing = observed_rows < len(raw.inverse)
    if not counts or (len(counts) == 1 and not has_missing):
        return InferredColumn(ConstantColumn(name))
    if not texts:
        return InferredColumn(IdentifierColumn(name))
    categories = tuple(sorted(texts[:MAX_CATEGORIES]))
    column = CategoryColumn(
        name,
        categories=categories,
        has_missing=has_missing,
        has_infrequent=len(categories) < len(counts),
    )
    return InferredColumn(column, column.compute_codes(table, raw))
