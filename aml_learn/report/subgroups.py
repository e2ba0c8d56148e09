"""Read the `subgroups` of a report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aml_learn.preprocessing import (
    CategoryColumn,
    Column,
    IgnoredColumn,
    RawTable,
    adapt_table,
    fit_schema,
)
from aml_learn.preprocessing.type_inference.stated import resolve_column_key
from aml_learn.report.bins import Bins, bin_column

MAX_CATEGORIES = 20
MAX_DISTINCT_NUMBERS = 10
QUANTILE_COUNT = 4


def read_subgroups(
    table: RawTable, subgroups: Iterable[str | int] | Mapping[str, Any]
) -> dict[str, Bins]:
    """Return the bins of each of `subgroups` by name: columns of `table`, or named values."""
    if isinstance(subgroups, Mapping):
        return {
            str(name): _bin_subgroup(_convert_to_table(name, values, table.shape[0]), 0, str(name))
            for name, values in subgroups.items()
        }
    names, keys = table.list_column_names(), list(subgroups)
    if isinstance(subgroups, str):
        keys = [subgroups]
    elif len(keys) == table.shape[0] > len(names):
        raise ValueError(
            "subgroups has a value for each row, so it needs a name, as in {'sex': values}"
        )
    selected = [resolve_column_key(table, names, key, "subgroups") for key in keys]
    return {name: _bin_subgroup(table, names.index(name), name) for name in selected}


def _convert_to_table(name: str, values: Any, row_count: int) -> RawTable:
    """Return `values` as a table of one column. A series keeps its type."""
    if np.shape(values) != (row_count,):
        raise ValueError(
            f"X has {row_count:,} rows, but subgroups[{name!r}] has the shape {np.shape(values)}"
        )
    if hasattr(values, "to_frame"):
        return adapt_table(values.to_frame())
    return adapt_table(np.asarray(values, None if hasattr(values, "dtype") else object)[:, None])


def _bin_subgroup(table: RawTable, index: int, name: str) -> Bins:
    """Return the bins of one column, even if the model ignores it or takes it for an identifier."""
    kind = table.overrides.column_types.get(table.list_column_names()[index])
    column = _infer_column(table, index, None if kind == IgnoredColumn.kind else kind)
    if not (column.is_ordered or column.is_nominal):
        column = _infer_column(table, index, CategoryColumn.kind)
    if column.is_used:
        max_levels = MAX_CATEGORIES if column.level_names else MAX_DISTINCT_NUMBERS
        bins = bin_column(
            column, table, index, max_levels=max_levels, quantile_count=QUANTILE_COUNT
        )
        if np.count_nonzero(np.bincount(bins.indices) > 1) > 1:
            return bins
    raise ValueError(
        f"{name!r} does not divide the rows into subgroups: fewer than two of its values repeat"
    )


def _infer_column(table: RawTable, index: int, kind: str | None) -> Column:
    """Return the type of column `index` alone, which is `kind` unless that is None."""
    names = table.list_column_names()
    kinds = {name: IgnoredColumn.kind for name in names if name != names[index]}
    if kind is not None:
        kinds[names[index]] = kind
    schema, _ = fit_schema(table.with_overrides(replace(table.overrides, column_types=kinds)))
    return schema.columns[index]
