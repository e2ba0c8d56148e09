"""From the argument `mutable`, in the user's names and units, to a `Domain` for each column."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.constraints.resolution import NameResolver
from aml_learn.features.distribution import FLOAT32_EPSILON
from aml_learn.inspection.counterfactuals.domains import Domain, Grid, ValueSet
from aml_learn.model import Model
from aml_learn.preprocessing import Column, EncodedTable, make_unknown_name_error

MAX_HEURISTIC_COLUMNS = 64
"""Of a wide table, a full model searches only the columns that it tests most often."""


def resolve_domains(model: Model, mutable: Any, table: EncodedTable) -> list[Domain]:
    """Return the domain of each column of `mutable` that is searched, in the order of the columns.

    `table` holds the rows to change. Raises ValueError for an invalid name, range or value.
    """
    schema = model.schema.require_table()
    dense_columns = [*schema.numeric_indices, *schema.categorical_indices]
    features: dict[int, int] = {}
    for feature, index in enumerate(dense_columns):
        if not schema.columns[index].rank_thresholds:
            features.setdefault(index, feature)  # A date's calendar features follow its own.
    allowed_values = dict.fromkeys(features) if mutable is None else _resolve_keys(model, mutable)
    for index in allowed_values.keys() - features.keys():
        if (column := schema.columns[index]).is_used:
            raise ValueError(
                f"column {column.name!r} cannot be mutable, since it is free text, is sparse, or "
                "has integers too large for floats"
            )
    indices = sorted(allowed_values.keys() & features.keys())
    usage = np.bincount(dense_columns, _count_feature_uses(model)[: len(dense_columns)])
    searched = sorted((index for index in indices if usage[index]), key=lambda i: -usage[i])
    searched = searched if model.is_distilled else searched[:MAX_HEURISTIC_COLUMNS]
    # Stated values are validated even in a column that is not searched.
    domains = {
        index: _build_domain(model, schema.columns[index], features[index], allowed, table)
        for index in indices
        if (allowed := allowed_values[index]) is not None or index in searched
    }
    return [domains[index] for index in sorted(searched)]


def _resolve_keys(model: Model, mutable: Any) -> dict[int, Any]:
    """Return the allowed values of `mutable`, a dict or a list of columns, by column index."""
    if isinstance(mutable, str) or not isinstance(mutable, Collection):
        raise ValueError(
            f"mutable must be a list of columns, or a dict of their ranges, not {mutable!r:.60}"
        )
    if not len(mutable):
        raise ValueError("no column is mutable: name a numeric, date or categorical one")
    resolver, allowed_values = NameResolver(model.schema.require_table(), model.task), {}
    for key in mutable:
        index = resolver.resolve_column_key(key)
        if index in allowed_values:
            raise ValueError(f"mutable names the column {model.schema.column_names[index]!r} twice")
        allowed_values[index] = mutable[key] if isinstance(mutable, Mapping) else None
    return allowed_values


def _count_feature_uses(model: Model) -> Floats:
    """Return the number of conditions and projections that read each feature.

    A feature of a linear term or of a rule constraint gets infinity, so it is always searched.
    """
    layout = model.embedding.layout
    projected = layout.projections.columns[layout.projections.weights != 0]
    features = np.append(model.embedding.conditions.feature, projected)
    counts = np.bincount(features, minlength=layout.feature_count).astype(np.float64)
    constrained = [test.feature for rule in model.constraints.rules for test in rule.comparisons]
    counts[[*model.linear_terms.features, *constrained]] = np.inf
    return counts


def _build_domain(
    model: Model, column: Column, feature: int, allowed: Any, table: EncodedTable
) -> Domain:
    """Return the domain of `column` for `allowed`: None, a range as a tuple, or listed values."""
    if isinstance(allowed, str | Mapping) or not isinstance(allowed, Collection | None):
        raise ValueError(
            f"mutable needs None, a tuple (low, high) or a set of values for column "
            f"{column.name!r}, not {allowed!r:.60}"
        )
    if column.is_nominal:
        codes = np.arange(len(column.categories), dtype=np.float64)
        values = codes if allowed is None else _encode_values(column, allowed)
        return ValueSet(column, feature=feature, scale=None, values=values)

    lower, upper = _get_training_range(model, feature)
    scale = upper - lower or 1.0
    if allowed is not None and not isinstance(allowed, tuple):
        if isinstance(allowed, list | np.ndarray) and len(allowed) == 2 and column.is_continuous:
            raise ValueError(
                f"{allowed!r:.80} is ambiguous for column {column.name!r}: write a range as a "
                "tuple, and two values as a set"
            )
        values = _encode_values(column, allowed)
        return ValueSet(column, feature=feature, scale=scale, values=values)

    assert model.feature_steps is not None
    step = float(model.feature_steps[feature])
    grid = Grid(column, feature=feature, scale=scale, lower=lower, upper=upper, step=step)
    grid = _match_precision(grid, np.append(table.numeric[:, feature], [lower, upper]))
    if allowed is not None:
        if len(allowed) != 2:
            raise ValueError(f"the range of column {column.name!r} is not a pair: {allowed!r:.80}")
        lower = lower if allowed[0] is None else _encode_value(column, allowed[0])
        upper = upper if allowed[1] is None else _encode_value(column, allowed[1])
    first, last = float(grid.round_up(np.array(lower))), float(grid.round_down(np.array(upper)))
    if first > last and allowed is None:  # The training values lie within one step.
        return ValueSet(column, feature=feature, scale=scale, values=np.unique([lower, upper]))
    if first > last:
        low, high = column.decode_value(lower), column.decode_value(upper)
        reason = "is empty" if lower > upper else "has no value as round as the training values"
        raise ValueError(f"the range of column {column.name!r}, from {low} to {high}, {reason}")
    return replace(grid, lower=first, upper=last)


def _get_training_range(model: Model, feature: int) -> tuple[float, float]:
    """Return the range of a numeric feature. A stored quantile replaces an infinite end."""
    assert model.feature_ranges is not None
    values = np.array([model.feature_ranges.lower[feature], model.feature_ranges.upper[feature]])
    if not np.isfinite(values).all() and model.distribution is not None:
        events = model.distribution.inputs.events
        values = np.append(values, events.value[(events.feature == feature) & events.is_threshold])
    finite = values[np.isfinite(values)].tolist() or [0.0]
    return min(finite), max(finite)


def _match_precision(grid: Grid, values: Floats) -> Grid:
    """Return `grid` in float32 if any of the column's `values` shows that precision's rounding."""
    magnitude = max(abs(grid.lower), abs(grid.upper))
    if grid.step >= 1 or not 0 < magnitude < 1 / FLOAT32_EPSILON:
        return grid
    values = values[np.abs(values) <= magnitude]
    if not ((values.astype(np.float32) == values) & (grid.round_up(values) != values)).any():
        return grid
    min_step = 10.0 ** math.ceil(math.log10(FLOAT32_EPSILON * magnitude))
    return replace(grid, step=max(grid.step, min_step), is_float32=True)


def _encode_values(column: Column, values: Collection[Any]) -> Floats:
    """Return the distinct encodings of the listed `values`, ascending."""
    if not len(values):
        raise ValueError(f"mutable allows no value for column {column.name!r}")
    return np.unique([_encode_value(column, value) for value in values])


def _encode_value(column: Column, value: Any) -> float:
    """Return the encoding of a value or a bound, or raise ValueError unless it has a finite one."""
    if isinstance(value, str):
        return float(column.encode_literal(value))
    encoded = float(column.encode_value(value))
    if column.categories and not encoded >= 0:
        description = f"category in column {column.name!r} called"
        raise make_unknown_name_error(description, str(value), column.categories)
    if not math.isfinite(encoded):
        raise ValueError(
            f"column {column.name!r} cannot take the value {value!r}; "
            "None as a bound means the end of the training range"
        )
    return encoded
