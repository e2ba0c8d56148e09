"""A query that is built from named expressions, and translated to a dialect by sqlglot.

Expressions are written in sqlglot's own dialect, from aliases and numbers only. A user's name or
value is bound to a placeholder, and so reaches the query only as a node that sqlglot quotes.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlglot
from sqlglot import exp

from aml_learn.export.sql.dialects import SqlDialect

MAX_DECIMAL_LITERAL_LENGTH = 15
"""A longer number without an exponent is parsed as a DECIMAL, and so would be rounded twice."""
MAX_ROW_COUNT = 2**63 - 1
TABLE_ALIAS = "t"


class QueryBuilder:
    """Builds a SELECT from expressions that refer to each other by their aliases.

    The query is a chain of *stages*: common table expressions that each add columns to the one
    before. An expression goes into the first stage after those of the aliases that it reads.
    """

    def __init__(self, dialect: SqlDialect, table_names: Sequence[str]) -> None:
        self.dialect = dialect
        self._table_names = table_names
        self._stages: list[list[exp.Expr]] = [[]]
        self._stage_indices: dict[str, int] = {}
        self._aliases: dict[str, str] = {}
        self._bound_nodes: dict[str, exp.Expr] = {}
        self.whitespace = self._bind_node(exp.var(dialect.whitespace))

    def define_alias(self, prefix: str, sql: str) -> str:
        """Return an alias for the expression `sql`. It starts with `prefix`, if `sql` is new."""
        if sql not in self._aliases:
            expression = sqlglot.parse_one(sql)
            indices = (self._stage_indices[node.name] for node in expression.find_all(exp.Column))
            stage_index = max(indices, default=-1) + 1
            if stage_index == len(self._stages):
                self._stages.append([])
            alias = self._aliases[sql] = f"{prefix}_{len(self._aliases) + 1}"
            self._stage_indices[alias] = stage_index
            self._stages[stage_index].append(
                self._resolve_placeholders(expression).as_(alias, copy=False)
            )
        return self._aliases[sql]

    def read_column(self, name: str) -> str:
        """Return an alias for the table's column `name`."""
        # Unqualified, SQLite would take the quoted name of an absent column for a string.
        return self.define_alias(
            "stored", self._bind_node(exp.column(_quote_name(name), TABLE_ALIAS))
        )

    def bind_value(self, value: Any) -> str:
        """Return an expression for a Boolean, a number, or any other value's text."""
        if isinstance(value, bool | int | float):
            return format_number(value)
        return self._bind_node(exp.Literal.string(_check_text(str(value))))

    def bind_list(self, values: Iterable[Any]) -> str:
        """Return `values`, sorted, as the parenthesized operand of IN."""
        return f"({', '.join(map(self.bind_value, sorted(values)))})"

    def generate_query(self, outputs: Mapping[str, str]) -> str:
        """Return a SELECT of the expressions `outputs`, by the names of the result columns."""
        # A stage with the table's name would hide the table.
        prefix = "step" if not self._table_names[-1].lower().startswith("step") else "stage"
        keys = ("this", "db", "catalog")
        table_parts = zip(keys, map(_quote_name, reversed(self._table_names)), strict=False)
        source = exp.Table(**dict(table_parts)).as_(TABLE_ALIAS)
        stages = exp.Select().select("*")
        for index, expressions in enumerate(self._stages):
            columns = (
                [exp.Star(), *expressions]
                if index
                else expressions or [exp.convert(1).as_("unused")]
            )
            stage = exp.select(*columns, copy=False).from_(source, copy=False)
            if self.dialect.inlines_subqueries:
                stage = stage.limit(MAX_ROW_COUNT, copy=False).offset(0, copy=False)
            source = exp.to_table(f"{prefix}{index + 1}")
            stages.with_(source.name, as_=stage, copy=False)
        results = (
            self._resolve_placeholders(sqlglot.parse_one(sql)).as_(_quote_name(name), copy=False)
            for name, sql in outputs.items()
        )
        # The WITH is in a subquery, so that the caller can put another before the query.
        subquery = stages.from_(source, copy=False).subquery("scored", copy=False)
        query = exp.select(*results, copy=False).from_(subquery, copy=False)
        return query.sql(
            self.dialect.sqlglot_name,
            pretty=True,
            copy=False,
            unsupported_level=sqlglot.ErrorLevel.RAISE,
        )

    def _bind_node(self, node: exp.Expr) -> str:
        """Return a placeholder that stands for `node`."""
        name = f"bound{len(self._bound_nodes)}"
        self._bound_nodes[name] = node
        return f":{name}"

    def _resolve_placeholders(self, expression: exp.Expr) -> exp.Expr:
        """Return `expression` with its bound node in place of each placeholder."""

        def resolve_node(node: exp.Expr) -> exp.Expr:
            is_placeholder = isinstance(node, exp.Placeholder)
            return self._bound_nodes[node.name].copy() if is_placeholder else node

        return expression.transform(resolve_node, copy=False)


def format_number(value: float) -> str:
    """Return a Boolean or a number as a literal.

    >>> print(*map(format_number, [True, 3, -2.5, 0.1 + 0.2]))
    TRUE 3 -2.5 0.30000000000000004e0
    """
    if isinstance(value, int):
        return str(value).upper()
    # Not every database has infinity.
    text = repr(math.nextafter(value, 0) if math.isinf(value) else float(value))
    return f"{text}e0" if len(text) > MAX_DECIMAL_LITERAL_LENGTH and "e" not in text else text


def format_case(branches: Iterable[tuple[str, str]], default: str = "") -> str:
    """Return a CASE expression with a WHEN for each (condition, result) pair in `branches`.

    >>> format_case([("x > 1", "2")], default="0"), format_case([])
    ('CASE WHEN x > 1 THEN 2 ELSE 0 END', 'NULL')
    """
    whens = " ".join(f"WHEN {condition} THEN {result}" for condition, result in branches)
    if not whens:
        return default or "NULL"
    return f"CASE {whens} ELSE {default} END" if default else f"CASE {whens} END"


def format_clip(alias: str, lower: float, upper: float) -> str:
    """Return the value of `alias` clipped to each of `lower` and `upper` that is finite."""
    branches = [
        (f"{alias} {operator} {format_number(bound)}", format_number(bound))
        for operator, bound in (("<", lower), (">", upper))
        if math.isfinite(bound)
    ]
    return format_case(branches, alias)


def _quote_name(name: str) -> exp.Identifier:
    """Return `name` as a quoted identifier."""
    return exp.Identifier(this=_check_text(name), quoted=True)


def _check_text(text: str) -> str:
    """Return `text`, or raise ValueError if SQL cannot hold it."""
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}")
    return text
