"""`aml sql`: export a short model as one SELECT statement."""

import sys
from typing import Annotated

from typer import Option

from aml_learn.cli import output
from aml_learn.cli.options import DecisionOptions, KeepOption, ModelArgument, expand_option_groups

DIALECT_HELP = (
    "sqlite, duckdb, postgres or mysql; or, untested, bigquery, databricks, snowflake, spark or "
    "trino."
)


@expand_option_groups
def run_sql(
    model_path: ModelArgument,
    *,
    table: Annotated[str, Option(metavar="NAME", help="The table or view to predict.")] = "data",
    schema: Annotated[str | None, Option(metavar="NAME", help="The table's schema.")] = None,
    keep: KeepOption = None,
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help=DIALECT_HELP, show_default="both SQLite and DuckDB"),
    ] = None,
    reasons: Annotated[
        int, Option(metavar="N", help="Add each row's N leading reasons as columns.", min=0)
    ] = 0,
    decision_options: DecisionOptions,
) -> None:
    """Write a model that was fitted with --max-conditions as one SQL query."""
    from aml_learn.cli.inputs.decision import apply_decision_options
    from aml_learn.export.sql import build_query
    from aml_learn.serialization import load_model

    model = apply_decision_options(load_model(model_path), decision_options)
    qualified_table = table if schema is None else (schema, table)
    query = build_query(model, qualified_table, keep or (), dialect=dialect, reasons=reasons)
    # Escaping control characters would change the query.
    if sys.stdout.isatty() and output.CONTROL_CHARACTER.search(query.replace("\n", "")):
        raise ValueError("a name or a value has control characters; redirect the query to a file")
    print(query)
