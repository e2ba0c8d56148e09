"""Read JSON Lines.

polars' reader needs memory exponential in the nesting depth, and its errors name no line.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import from_json

from aml_learn.exceptions import FileError
from aml_learn.io.limits import check_sparsity
from aml_learn.io.options import ReadOptions
from aml_learn.io.streams import read_text
from aml_learn.io.table import FileTable
from aml_learn.preprocessing import format_list, suggest_name


def read_json_lines(path: Path, options: ReadOptions) -> FileTable:
    """Read `path`, with one column for each key that any line has, or that a model needs."""
    line_numbers: list[int] = []
    columns: defaultdict[str, list[Any]] = defaultdict(list)
    value_count = 0
    for line_number, line in enumerate(read_text(path, options.encoding).split("\n"), 1):
        if not line.strip():
            continue
        record, row = _parse_record(path, line_number, line), len(line_numbers)
        line_numbers.append(line_number)
        value_count += len(record)
        for key, value in record.items():
            column = columns[key]
            if len(column) < row:
                column += [None] * (row - len(column))
            column.append(value)
        check_sparsity(path, (row + 1, len(columns)), value_count, "most lines lack most keys")
    absent_names = _find_absent_names(list(columns), options)
    columns |= {name: [] for name in absent_names}
    series = [_build_series(name, values, len(line_numbers)) for name, values in columns.items()]
    table = FileTable(path, pl.DataFrame(series), line_numbers)
    if absent_names:
        table.notes.append(f"no line has {format_list(absent_names)}; read as missing values")
    return table


def _parse_record(path: Path, line_number: int, line: str) -> dict[str, Any]:
    """Return the object in `line`. The parser rejects over 200 levels of nesting."""
    try:
        record = from_json(line, allow_inf_nan=False)
    except ValueError as error:
        cause = str(error).replace("line 1 ", "").replace("recursion", "nesting")
        raise FileError(path, f"line {line_number} is not valid JSON ({cause})") from error
    if not isinstance(record, dict):
        raise FileError(path, f"line {line_number} is not a JSON object")
    return record


def _find_absent_names(keys: list[str], options: ReadOptions) -> list[str]:
    """Return a model's columns that no line has, unless `keys` suggest a mistake."""
    required = options.required_names if options.schema else ()
    absent_names = [name for name in required if name not in keys]
    if len(absent_names) == len(required):
        return []
    unknown_keys = set(keys).difference(options.expected_names)
    return [name for name in absent_names if not suggest_name(name, unknown_keys)]


def _build_series(name: str, values: list[Any], row_count: int) -> pl.Series:
    """Return `values`, padded with nulls, in the type that holds them all."""
    values += [None] * (row_count - len(values))
    value_types = set(map(type, values)) - {type(None)}
    if not value_types.isdisjoint((list, dict)):
        return pl.Series(name, values, pl.Object)
    series = pl.Series(name, values, strict=False)
    if series.null_count() > values.count(None):  # An integer exceeds 128 bits.
        return pl.Series(name, [None if value is None else str(value) for value in values])
    if series.dtype == pl.String and float in value_types:
        # Among text, 2.0 and 2 are one category.
        values = [int(x) if type(x) is float and x.is_integer() else x for x in values]
        return pl.Series(name, values, strict=False)
    return series
