"""Read table files as the command does, and decode the inferred columns for comparison."""

import math
from datetime import datetime

from aml_learn.io import ReadOptions, read_file
from aml_learn.preprocessing import fit_schema, make_strict_overrides

CLEAN_CSV = """when,size,city,label
2024-01-15,1234.5,Málaga,yes
2024-02-03,-12.25,New York,no
2023-12-25,,Málaga,yes
2024-03-01,0.5,New York,no
"""
CLEAN_COLUMNS = {
    "when": [datetime(*day) for day in [(2024, 1, 15), (2024, 2, 3), (2023, 12, 25), (2024, 3, 1)]],
    "size": [1234.5, -12.25, None, 0.5],
    "city": ["Málaga", "New York"] * 2,
    "label": ["yes", "no"] * 2,
}


def read_table(path, *, decimal_mark=None, date_order=None, **options):
    """Read `path`, with overrides that make ambiguous and invalid values errors."""
    table = read_file(path, ReadOptions(**options))
    return table.with_overrides(
        make_strict_overrides(
            separator=table.separator, decimal_mark=decimal_mark, date_order=date_order
        )
    )


def decode_columns(schema, encoded):
    """Return each used column's values by name: times, category names, or the encoded floats."""
    decoded = {}
    for index, values in zip(schema.numeric_indices, encoded.numeric.T.tolist(), strict=True):
        column = schema.columns[index]
        decode = column.decode_value if column.time_dtype else float
        decoded[index] = [None if math.isnan(value) else decode(value) for value in values]
    for index, codes in zip(schema.categorical_indices, encoded.codes.T.tolist(), strict=True):
        categories = schema.columns[index].categories
        decoded[index] = [None if code < 0 else categories[code] for code in codes]
    return {schema.columns[index].name: decoded[index] for index in sorted(decoded)}


def infer_values(table):
    """Fit a schema on `table`, and return its decoded columns."""
    return decode_columns(*fit_schema(table))
