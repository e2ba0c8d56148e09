"""Convert --counterfactual and --mutable to the arguments of `find_counterfactuals`."""

import csv
from typing import Any

from typer import BadParameter

from aml_learn.model import Model
from aml_learn.preprocessing import Column, make_unknown_name_error, normalize_name

RANGE_SEPARATOR = ".."


def parse_target(model: Model, text: str) -> Any:
    """Return a regressor's range LOW..HIGH as a pair, and a class or a bound unchanged."""
    if model.task.is_classification or text.lstrip().startswith(("<", ">")):
        return text
    try:
        low, high = (float(bound) if bound else None for bound in text.split(RANGE_SEPARATOR))
    except ValueError:
        raise BadParameter(
            f"--counterfactual needs a bound such as '>=100' or a range such as 100..200 for a "
            f"regressor, not {text!r}"
        ) from None
    return low, high


def parse_mutable(model: Model, texts: list[str] | None) -> dict[str, Any] | None:
    """Return the allowed values by column name, or None if --mutable was not given."""
    if not texts:
        return None
    columns, mutable = model.schema.require_table("--mutable").columns, {}
    for text in texts:
        column, values = _split_column(text, columns)
        if column.name in mutable:
            raise BadParameter(f"--mutable names the column {column.name!r} twice")
        mutable[column.name] = None if values is None else _parse_values(column, values)
    return mutable


def _split_column(text: str, columns: tuple[Column, ...]) -> tuple[Column, str | None]:
    """Return the column of COLUMN[=VALUES] and its values. A name or a value may contain "="."""
    by_name = {str(position): column for position, column in enumerate(columns, 1)}
    by_name |= {normalize_name(column.name): column for column in columns}
    by_name |= {column.name: column for column in columns}
    parts = text.split("=")
    for count in range(len(parts), 0, -1):
        name = "=".join(parts[:count])
        if column := by_name.get(name) or by_name.get(normalize_name(name)):
            return column, "=".join(parts[count:]) if count < len(parts) else None
    raise make_unknown_name_error("column", parts[0], (column.name for column in columns))


def _parse_values(column: Column, text: str) -> Any:
    """Return LOW..HIGH as a pair, with None for an omitted end, and a CSV list as a set."""
    if text in column.categories:
        return {text}
    if column.is_ordered and RANGE_SEPARATOR in text:
        return tuple(bound.strip() or None for bound in text.split(RANGE_SEPARATOR))
    return set(next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), []))
