"""Read Parquet, with the categorical types and the index that pandas or Arrow declared."""

import importlib.util
import json
import os
from pathlib import Path
from typing import IO, Any

import polars as pl

from aml_learn.exceptions import FileError
from aml_learn.io.limits import check_table_size
from aml_learn.io.options import ReadOptions
from aml_learn.io.streams import translate_read_errors
from aml_learn.io.table import FileTable
from aml_learn.preprocessing import SourceDType, format_list
from aml_learn.preprocessing.adapters.polars_frames import convert_arrow_table

INTERVAL_FIELDS = ["months", "days", "nanoseconds"]


def read_parquet(path: Path, options: ReadOptions) -> FileTable:
    """Read `path`. Its strings are declared categories."""
    # Otherwise polars rejects a zone such as +05:30. The instants do not depend on the zone.
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    # Otherwise polars panics at the schema of an INTERVAL column.
    os.environ["POLARS_IMPORT_INTERVAL_AS_STRUCT"] = "1"
    pl.Config.reload_env_vars()
    # An open file, so that polars takes the name for neither a glob pattern nor a URL.
    with translate_read_errors(path, "Parquet file"), path.open("rb") as file:
        scan = pl.scan_parquet(file)
        for name, dtype in scan.collect_schema().items():
            if isinstance(dtype, pl.Struct) and list(dtype.to_schema()) == INTERVAL_FIELDS:
                raise FileError(path, f"column {name!r} is an INTERVAL; write it as a number")
        check_table_size(path, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.drop(pl.selectors.matches(r"^__index_level_\d+__$")).collect()
        file.seek(0)  # On Windows, polars reads from the current position, which it has moved.
        pandas_metadata = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
        category_orders = _read_category_orders(file, frame.select(pl.col(pl.Categorical)).columns)
        # For a categorical of numbers, only the metadata shows that it is one.
        is_ordered = {
            column["field_name"]: column["metadata"]["ordered"]
            for column in pandas_metadata.get("columns", ())
            if column["pandas_type"] == "categorical"
        }
    categorical_names = [name for name, ordered in is_ordered.items() if not ordered]
    # Parquet stores the order only of categories that are text.
    ascending_orders = {
        column.name: column.drop_nulls().unique().sort().to_list()
        for column in frame.select(pl.selectors.numeric())
        if is_ordered.get(column.name)
    }
    category_orders |= ascending_orders
    frame = frame.with_columns(pl.col(pl.Datetime(time_zone="*")).cast(pl.Datetime("us")))
    frame = frame.with_columns(map(_decode_binary, frame.select(pl.col(pl.Binary))))
    categorical_names += [name for name, dtype in frame.schema.items() if dtype == pl.String]
    table = FileTable(path, frame)
    table.declare_dtypes(dict.fromkeys(categorical_names, SourceDType.CATEGORICAL))
    table.declare_dtypes(dict.fromkeys(category_orders, SourceDType.ORDERED_CATEGORICAL))
    table.category_orders = category_orders
    table.index_columns = pandas_metadata.get("index_columns", ())
    if ascending_orders:
        names = format_list(ascending_orders)
        table.notes.append(f"the file stores no order for {names}; read in ascending order")
    return table


def _read_category_orders(file: IO[bytes], names: list[str]) -> dict[str, list[Any]]:
    """Return the categories of the ordered columns among `names`. polars drops their order."""
    if not (names and importlib.util.find_spec("pyarrow")):
        return {}
    import pyarrow.parquet  # It is optional.

    return convert_arrow_table(pyarrow.parquet.read_table(file, columns=names)).category_orders


def _decode_binary(column: pl.Series) -> pl.Series:
    """Return bytes as text if they are UTF-8, as some writers store it, and otherwise as hex."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.ComputeError:
        return column.bin.encode("hex")
