"""What differs between databases, beyond the syntax that sqlglot translates.

A query does not know its table's column types, so every expression here must be valid for a column
of any type, and must not fail on any value.
"""

from dataclasses import dataclass, replace

NUMBER_PATTERN = (
    "^[-+]?([0-9]{1,50}([.][0-9]{0,50})?|[.][0-9]{1,50})(e[-+]?([01]?[0-9]{1,2}|2[0-4][0-9]))?$"
)
"""A decimal literal in lower case, of a size that cannot overflow a double."""
NUMBER_GLOBS = """
    LTRIM(RTRIM({text}, '0123456789'), '+-.0123456789') IN ('', 'e', 'e-', 'e+')
    AND ({text} GLOB '*[0-9]e*[0-9]' OR {text} GLOB '*[0-9]*' AND NOT {text} GLOB '*e*')
    AND NOT ({text} GLOB '*.*.*' OR {text} GLOB '*[-+.0-9][-+]*')"""
"""The same test without regular expressions, which SQLite lacks."""


@dataclass(frozen=True, kw_only=True)
class SqlDialect:
    """Templates in sqlglot's own dialect. `{value}` is a stored value, and `{text}` is a text."""

    sqlglot_name: str
    to_text: str = "CAST({value} AS TEXT)"
    """The result must compare byte by byte, whatever the column's collation."""
    to_double: str = "CAST({value} AS DOUBLE)"
    type_name: str = "LOWER(TYPEOF({value}))"
    """For a character type, the result must contain one of TEXT_TYPE_WORDS."""
    trim: str = "TRIM({text}, {whitespace})"
    whitespace: str = "CHR(32) || CHR(9) || CHR(10) || CHR(13) || CHR(160)"
    """Not translated. It has no control characters, which copying the query could change."""
    matches: str = "REGEXP_LIKE({text}, '^{pattern}$')"
    """`{pattern}` has only characters and character classes."""
    is_number: str = "REGEXP_LIKE({text}, '{pattern}')"
    """`{pattern}` is NUMBER_PATTERN."""
    inlines_subqueries: bool = False
    """Whether the optimizer would evaluate a subquery's expression again at each use."""
    probability_name: str = "p({label})"


TEXT_TYPE_WORDS = ("text", "char", "string")

PORTABLE_DIALECT = SqlDialect(
    sqlglot_name="",
    to_text='CAST({value} AS TEXT) COLLATE "binary"',
    # SQLite has only CHAR and DuckDB only CHR, but both decode JSON.
    whitespace=r"""'" \t\n\r\u00a0"' ->> '$'""",
    matches="{text} GLOB '{pattern}'",
    is_number=NUMBER_GLOBS,
    inlines_subqueries=True,
)
"""What SQLite and DuckDB both run."""

DIALECTS = {
    "sqlite": replace(PORTABLE_DIALECT, sqlglot_name="sqlite", whitespace="CHAR(32,9,10,13,160)"),
    "duckdb": SqlDialect(sqlglot_name="duckdb", to_text=PORTABLE_DIALECT.to_text),
    "postgres": SqlDialect(
        sqlglot_name="postgres",
        to_text='CAST({value} AS TEXT) COLLATE "C"',
        # A direct cast of a Boolean or a date is an error, even in a branch that no row takes.
        to_double="CAST(CAST({value} AS TEXT) AS DOUBLE)",
        type_name="CAST(PG_TYPEOF({value}) AS TEXT)",
        inlines_subqueries=True,
    ),
    "mysql": SqlDialect(
        sqlglot_name="mysql",
        to_text="CONVERT({value} USING utf8mb4) COLLATE utf8mb4_bin",
        type_name="CASE WHEN CHARSET({value}) = 'binary' THEN 'other' ELSE 'text' END",
        trim="REGEXP_REPLACE({text}, {whitespace}, '')",
        whitespace="'^[[:space:]]+|[[:space:]]+$'",
        # MariaDB has no REGEXP_LIKE.
        matches="REGEXP_INSTR({text}, '^{pattern}$') > 0",
        is_number="REGEXP_INSTR({text}, '{pattern}') > 0",
        inlines_subqueries=True,
    ),
    "bigquery": SqlDialect(
        sqlglot_name="bigquery",
        to_double="CAST(CAST({value} AS TEXT) AS DOUBLE)",
        probability_name="p_{label}",
    ),
    "databricks": SqlDialect(sqlglot_name="databricks"),
    "snowflake": SqlDialect(sqlglot_name="snowflake", type_name="LOWER(SYSTEM$TYPEOF({value}))"),
    "spark": SqlDialect(sqlglot_name="spark"),
    "trino": SqlDialect(sqlglot_name="trino"),
}


def get_dialect(name: str | None) -> SqlDialect:
    """Return the dialect called `name`, or PORTABLE_DIALECT for None."""
    if name is None:
        return PORTABLE_DIALECT
    if not isinstance(name, str) or name not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {name!r}")
    return DIALECTS[name]
