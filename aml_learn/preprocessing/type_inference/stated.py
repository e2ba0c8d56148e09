"""Resolve an estimator's `column_types` parameter against the training table.

>>> table = apply_column_types([[1, 2]], {1: "category"})
>>> table.overrides.column_types
{'x1': 'category'}
"""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from aml_learn.preprocessing.adapters import RawTable, adapt_input
from aml_learn.preprocessing.column_types import COLUMN_TYPES
from aml_learn.preprocessing.names import format_list, make_unknown_name_error


def apply_column_types(X: Any, column_types: Any) -> Any:
    """Return X as a table whose overrides state `column_types`, or X itself if that is None."""
    if column_types is None:
        return X
    if not isinstance(column_types, Mapping):
        raise ValueError(
            "column_types must be a dict from a column's name or index to its kind, "
            f"not {column_types!r:.60}"
        )
    table = adapt_input(X)
    if not isinstance(table, RawTable):
        raise ValueError(f"column_types is for tables, but X has shape {table.shape}")
    names = table.list_column_names()
    kinds: dict[str, str] = {}
    for key, kind in column_types.items():
        name = resolve_column_key(table, names, key, "column_types")
        if not isinstance(kind, str) or kind not in COLUMN_TYPES:
            raise ValueError(
                f"column_types has {kind!r:.60} for column {name!r}; "
                f"the kinds are {format_list(COLUMN_TYPES, len(COLUMN_TYPES))}"
            )
        if kinds.setdefault(name, kind) != kind:
            raise ValueError(f"column_types makes column {name!r} both {kinds[name]} and {kind}")
    merged = {**table.overrides.column_types, **kinds}
    return table.with_overrides(replace(table.overrides, column_types=merged))


def resolve_column_key(table: RawTable, names: list[str], key: Any, parameter: str) -> str:
    """Return the one of `names` that `key` matches, or else the one at the index `key`.

    An error names the `parameter` that held `key`.
    """
    if str(key) in names:
        return str(key)
    if isinstance(key, Integral):
        if not 0 <= int(key) < len(names):
            raise ValueError(f"{parameter} has the index {key}, but X has {len(names):,} columns")
        return names[int(key)]
    (index,) = table.find_columns([str(key)])
    if index is None:
        raise ValueError(f"{parameter}: {make_unknown_name_error('column', str(key), names)}")
    return names[index]
